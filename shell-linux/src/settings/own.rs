//! The settings of this process, which a tool may change until the runtime has been made.

use std::sync::Mutex;

use rondo_core::settings::{Setting, Settings};

use super::error::Problem;
use super::{Chosen, SettingsError};
use crate::thread::lock;

enum Own {
    /// What a tool has written. The program may still change its environment.
    Open(Vec<(&'static Setting, String)>),
    Fixed(Box<Settings>),
}

static OWN: Mutex<Own> = Mutex::new(Own::Open(Vec::new()));

impl Own {
    fn applied_to(&self, chosen: &Chosen) -> Settings {
        let mut settings = chosen.settings().clone();
        if let Self::Open(written) = self {
            // Each was found valid when it was written.
            written.iter().for_each(|(row, value)| _ = row.set(&mut settings, value));
        }
        settings
    }
}

/// The settings that the runtime has, or would have if it started now.
pub fn current() -> Result<Settings, SettingsError> {
    match &*lock(&OWN) {
        Own::Fixed(settings) => Ok((**settings).clone()),
        open => Ok(open.applied_to(&Chosen::load(None)?)),
    }
}

/// Whether a value for `row` can still take effect.
pub fn is_open(row: &Setting) -> bool {
    !row.is_for_launcher() && matches!(*lock(&OWN), Own::Open(_))
}

/// Overrides all other sources of a setting. Says whether that was [in time](is_open).
pub fn write(row: &'static Setting, value: &str) -> Result<bool, SettingsError> {
    let mut own = lock(&OWN);
    let (Own::Open(written), false) = (&mut *own, row.is_for_launcher()) else { return Ok(false) };
    if !row.set(&mut Settings::default(), value) {
        return Err(Problem::Invalid(row, value.into()).into());
    }
    written.retain(|(earlier, _)| earlier.name() != row.name());
    written.push((row, value.into()));
    Ok(true)
}

/// The settings for the runtime: those that were chosen, and what has been written over them.
pub(crate) fn fix(chosen: &Chosen) -> Settings {
    let mut own = lock(&OWN);
    let settings = own.applied_to(chosen);
    *own = Own::Fixed(Box::new(settings.clone()));
    settings
}
