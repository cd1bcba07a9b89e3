//! Finds deadlocks, and explains them and other hangs.
//!
//! The launcher sends every rank a [`Query`]. A rank reads it only when it is idle inside MPI, at
//! most once a [`TICK`], so a rank that computes, communicates or is stopped pays nothing and says
//! nothing. A sleeping rank answers with the word that it sleeps on, which changes whenever it is
//! woken. The next query goes out once all have answered. If every rank gives the same word twice,
//! then all were asleep when the second query went out, with no wake-up due, and none can ever move.

mod epochs;
mod hints;
mod kind;
mod report;
mod rounds;
mod state;

use std::time::Duration;

pub use report::list;
pub(super) use report::{RankStatus, report};
pub(super) use rounds::{Reason, Rounds};
pub(super) use state::{Answer, Query};

/// The exit status of a job that has deadlocked.
pub(super) const DEADLOCKED: u8 = 125;
/// What the report on a deadlock begins with.
pub(super) const DEADLOCK: &str = "deadlock: every rank waits in MPI, and no message is in flight";

/// How often an idle rank checks for a query. A deadlock takes at most four queries to report.
pub(crate) const TICK: Duration = Duration::from_millis(200);
