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
pub use launch::{Launch, Outcome, Program};
pub use rank::Job;
pub(crate) use rank::Watch;
