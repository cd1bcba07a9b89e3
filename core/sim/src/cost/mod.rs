//! What a schedule costs: exact counts for one rank, and a predicted time for all.
//!
//! A prediction is a discrete-event simulation. `rounds` takes each rank through its schedule,
//! `messages` takes each message through its protocol, and `transfer` says what the parts of that
//! cost. `sweep` holds the selection table to it, and for large jobs also uses `estimate`.

mod agenda;
mod estimate;
mod messages;
mod parameters;
mod rounds;
#[doc(hidden)]
pub mod sweep;
mod tally;
mod transfer;

use std::fmt::{self, Formatter};

use rondo_core::schedule::{Call, Schedule};

use self::parameters::MAX_PARAMETER;
use self::rounds::{Bounds, Stop, Timeline};
use self::transfer::{Job, Place};
use crate::case::{Case, CaseError};
pub use parameters::{Link, Model};
pub use tally::{Tally, rounds};

/// The most steps, over all ranks, that a prediction simulates.
pub const MAX_SIMULATED_STEPS: u64 = 200_000_000;

/// How many ranks share a cache, a NUMA node and a socket on the machine that [`Model::default`] stands
/// for, as [`Case::share`] takes them.
pub const SHARING: [u32; 3] = [8, 32, 128];

/// What one rank asks of its transport.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// The packets that it sends. In shared memory, each is a cell.
    pub packets: u64,
    /// The fences after those cells, and after it has read a payload in another rank's bulk space.
    pub fences: u64,
    /// The payload that it writes, with the few words of each handshake.
    pub written: u64,
}

/// Messages and their total size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// The number of messages, counting each receiver.
    pub messages: u64,
    /// Their size.
    pub bytes: u128,
}

/// What the model says about a call that all ranks enter at once.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Prediction {
    /// The nanoseconds until the last rank has finished.
    pub nanoseconds: f64,
    /// What stays inside nodes.
    pub intra: Traffic,
    /// What crosses between nodes.
    pub inter: Traffic,
    /// The most of each that any rank has.
    pub most: Counts,
}

/// Why there is no prediction.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The case describes no call.
    Case(CaseError),
    /// A parameter of the model is negative, absurdly large or not a number.
    BadParameter,
    /// The schedules have more than [`MAX_SIMULATED_STEPS`] steps.
    TooLong,
    /// This rank waits for a message that is never sent, or names a rank that does not exist.
    Stuck(u32),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Case(error) => error.fmt(f),
            Self::BadParameter => {
                write!(f, "the model's times must be from 0 to {MAX_PARAMETER:e} nanoseconds")
            }
            Self::TooLong => write!(
                f,
                "the schedule has more than {MAX_SIMULATED_STEPS} steps; try fewer ranks, larger \
                 segments or a logarithmic algorithm"
            ),
            Self::Stuck(rank) => write!(f, "rank {rank} cannot finish; the verifier says why"),
        }
    }
}

rondo_core::impl_error!(Error);

impl Model {
    /// Predicts the time of the schedules that `make` gives the ranks of a case.
    ///
    /// ```
    /// use rondo_core::schedule::{Collective, Plan};
    /// use rondo_core::settings::Collectives;
    /// use rondo_sim::{case::Case, cost::Model};
    ///
    /// let (case, model) = (Case::new(Collective::Barrier, 2, 0), Model::default());
    /// let prediction = model.predict(&case, |call| Plan::select(call, &Collectives::default()))?;
    /// let hop = model.intra.latency + 2.0 * model.intra.overhead + model.fence;
    /// assert_eq!((prediction.nanoseconds, prediction.most.packets), (hop, 1));
    /// # Ok::<(), rondo_sim::cost::Error>(())
    /// ```
    pub fn predict<S: Schedule>(
        &self,
        case: &Case,
        make: impl Fn(&Call) -> S,
    ) -> Result<Prediction, Error> {
        self.predict_each(case, make).map(|(prediction, _)| prediction)
    }

    /// The same, and the counts of each rank.
    #[doc(hidden)]
    pub fn predict_each<S: Schedule>(
        &self,
        case: &Case,
        make: impl Fn(&Call) -> S,
    ) -> Result<(Prediction, Vec<Counts>), Error> {
        if !self.is_valid() {
            return Err(Error::BadParameter);
        }
        let calls = case.calls().map_err(Error::Case)?;
        // A few ranks show whether all are too long, before hours are spent on finding out.
        let ranks = calls.ranks().end;
        let share = MAX_SIMULATED_STEPS / u64::from(ranks);
        let is_long = |call: Call| {
            let mut steps = 0;
            rounds(&call, make(&call)).any(|round| {
                steps += round.len().max(1) as u64;
                steps > share
            })
        };
        if [ranks / 3, ranks / 2, ranks - 1]
            .map(|rank| calls.call(rank))
            .into_iter()
            .flatten()
            .all(is_long)
        {
            return Err(Error::TooLong);
        }
        let place = |rank| Place {
            node: calls.node(rank),
            pieces: case.pieces.get(rank as usize).copied().unwrap_or_default(),
        };
        let places = &Vec::from_iter(calls.ranks().map(place));
        let job =
            Job { model: self, places, first_group: case.size, call: &|rank| calls.call(rank) };
        let bounds = Bounds { steps: MAX_SIMULATED_STEPS, nanoseconds: f64::INFINITY };
        Timeline::run(job, bounds, make).map_err(|stop| match stop {
            Stop::Stuck(rank) => Error::Stuck(rank),
            Stop::TooLong | Stop::TooSlow => Error::TooLong,
        })
    }
}
