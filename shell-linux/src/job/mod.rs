//! Starting, joining and ending a job.
//!
//! A rank joins with [`Job`], by PMI-1, whichever launcher started it. [`Launch`] is Rondo's own
//! launcher for one node.

mod error;
mod hang;
mod launch;
pub(crate) mod os;
mod rank;

pub use error::JobError;
pub(crate) use hang::TICK;
pub use launch::{JobOutcome, Launch, Program};
pub(crate) use rank::HangMonitor;
pub use rank::Job;

/// The reason with which Rondo's launcher refuses a second process of one rank. PMI-1 has no room
/// for a sentence, so the rank makes one of it.
const RANK_TAKEN: &str = "another_process_has_this_rank";
