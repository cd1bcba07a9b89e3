//! Collectives: runs a schedule's steps as messages and local work.
//!
//! A small call of any form is a [`replay`]: it follows a [`recording`] from the [`cache`], and its messages
//! take no requests. A non-blocking one is [`paused`] whenever it has to wait. A [`run`] can do anything, and
//! is advanced by polls ([`execute`]). Both send the same packets. [`check`] compares calls across the ranks. A
//! user's schedule is a run that takes its rounds from a [`listing`].
//!
//! All of it goes through the calls that [`super::messages`] lists.

mod cache;
mod check;
mod execute;
mod listing;
mod operation;
mod paused;
mod plans;
mod recording;
mod replay;
mod run;
mod tables;

pub(crate) use self::check::CallMode;
pub(super) use self::check::{has_checked, start_check};
pub(super) use self::execute::resume_ready;
pub use self::operation::{Operation, Root};
pub(crate) use self::replay::Replayed;
pub(super) use self::run::collective_of;

use self::cache::Recordings;
use self::paused::Paused;
use self::plans::Plans;
use crate::settings::{Collectives, Memory, Settings};
use crate::store::Region;

/// The multiplier of the hashes by which calls are found again.
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// What the collectives keep between calls. A run in progress lies in temporary memory instead.
pub(super) struct Executor {
    recordings: Recordings,
    plans: Plans,
    /// Counts the communicators that either cache has seen.
    serials: u64,
    paused: Option<Paused>,
    settings: Collectives,
}

impl Executor {
    pub(super) fn storage_bytes(memory: &Memory, job_size: u32) -> usize {
        Recordings::storage_bytes(memory, job_size)
    }

    pub(super) fn new(region: &mut Region, settings: &Settings, job_size: u32) -> Option<Self> {
        let recordings = Recordings::new(region, settings, job_size)?;
        Some(Self {
            recordings,
            plans: Plans::default(),
            serials: 0,
            paused: None,
            settings: settings.collectives.clone(),
        })
    }
}
