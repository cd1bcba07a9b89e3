//! Starting, joining and ending a job.
//!
//! A rank joins with [`Job`], by PMI-1 or PMIx, whichever its launcher speaks. [`Launch`] is Rondo's
//! own launcher for one node.

mod error;
mod hang;
mod launch;
mod order;
pub(crate) mod os;
mod rank;

pub use error::JobError;
pub(crate) use hang::TICK;
#[doc(hidden)]
pub use hang::list as list_ranks;
pub use launch::{JobOutcome, Launch, Program};
#[doc(hidden)]
pub use launch::{RankSetup, count_pieces};
pub(crate) use order::Order;
#[doc(hidden)]
pub use rank::HandedRank;
pub(crate) use rank::HangMonitor;
pub use rank::{Gathered, Job};

/// The variables of a spawned job: its family with the port of its parents, and the launcher's number
/// for its rank 0.
const PARENT: &str = "_RONDO_PARENT";
const FIRST_NUMBER: &str = "_RONDO_FIRST_NUMBER";

/// The variable with the process id of Rondo's launcher.
const LAUNCHER_ID: &str = "_RONDO_LAUNCHER_ID";

/// In place of the launcher's number, for a process that it does not watch.
pub(crate) const UNWATCHED: u32 = u32::MAX - 1;

/// The reason with which Rondo's launcher refuses a second process of one rank. PMI-1 has no room
/// for a sentence, so the rank makes one of it.
const RANK_TAKEN: &str = "another_process_has_this_rank";
