//! Why a setting is refused.

use std::fmt;

use rondo_core::settings::{Setting, Settings};

use super::SettingSource;

/// A setting or a settings file that cannot be used, and where it was found.
pub struct SettingsError {
    source: Option<SettingSource>,
    fault: Problem,
}

#[derive(Debug)]
pub(super) enum Problem {
    Unknown(String),
    Invalid(&'static Setting, String),
    NoValue(String),
    File(String),
    /// The values on this rank and on rank 0.
    Differs(&'static Setting, [String; 2]),
}

impl Problem {
    pub fn at(self, source: SettingSource) -> SettingsError {
        SettingsError { source: Some(source), fault: self }
    }
}

impl From<Problem> for SettingsError {
    fn from(fault: Problem) -> Self {
        Self { source: None, fault }
    }
}

impl fmt::Display for SettingsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source.iter().try_for_each(|source| write!(f, "{source}: "))?;
        match &self.fault {
            Problem::Unknown(name) => write!(
                f,
                "there is no setting {name:?}; the nearest is {} (`rondo info` lists them all)",
                Settings::nearest(name).name()
            ),
            Problem::Invalid(row, value) => {
                write!(f, "{} cannot be {value:?}: it must be {}", row.name(), row.expected())?;
                row.nearest(value).map_or(Ok(()), |valid| write!(f, "; the nearest is {valid}"))
            }
            Problem::NoValue(text) => write!(f, "{text:?} has no value: write NAME=VALUE"),
            Problem::Differs(row, [own, first]) => write!(
                f,
                "{} is {own} on this rank and {first} on rank 0: give all ranks the same settings",
                row.name()
            ),
            Problem::File(problem) => f.write_str(problem.trim_end()),
        }
    }
}

rondo_core::impl_error!(SettingsError);
