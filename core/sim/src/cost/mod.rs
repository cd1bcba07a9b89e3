//! What a schedule costs: exact counts for one rank, and a predicted time for all.

mod agenda;
mod events;
mod tally;

use std::fmt::{self, Formatter};
use std::str::FromStr;

use rondo_core::schedule::{Call, Schedule};

use crate::case::{Case, CaseError};
pub use tally::{Tally, rounds};

/// The most steps, over all ranks, that a prediction simulates.
pub const MAX_SIMULATED_STEPS: u64 = 200_000_000;

/// The largest parameter of a model: 1,000 seconds, so that no sum of them overflows.
const MAX_PARAMETER: f64 = 1e12;

/// The LogGP parameters of one level, in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Link {
    /// L: the time that the first byte takes to arrive.
    pub latency: f64,
    /// o: the time that a rank spends on sending a message, or on receiving one.
    pub overhead: f64,
    /// g: the least time between two messages through a port.
    pub gap: f64,
    /// G: the time that a byte occupies a port.
    pub per_byte: f64,
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{},{},{},{}", self.latency, self.overhead, self.gap, self.per_byte)
    }
}

/// Reads `L,o,g,G`.
impl FromStr for Link {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let times: Result<Vec<f64>, _> = text.split(',').map(|time| time.trim().parse()).collect();
        match times.as_deref() {
            Ok(&[latency, overhead, gap, per_byte]) => {
                Ok(Self { latency, overhead, gap, per_byte })
            }
            _ => Err("write four numbers of nanoseconds, such as 1000,200,20,0.08"),
        }
    }
}

/// A two-level LogGP model. A lone message takes o + L + nG + o.
///
/// Inside a node a rank's port is its own core, which copies both in and out, and it copies a
/// message for many readers once and a direct one not at all. Between nodes, all ranks of a node
/// share one outgoing and one incoming port. Every rank has a core, and sends are buffered.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Model {
    /// Between the ranks of a node.
    pub intra: Link,
    /// Between nodes.
    pub inter: Link,
    /// The nanoseconds to reduce a byte.
    pub reduce_per_byte: f64,
    /// The nanoseconds to copy a byte within a rank.
    pub copy_per_byte: f64,
}

impl Default for Model {
    /// Round figures for a current server on a 100 Gbit/s network.
    fn default() -> Self {
        Self {
            intra: Link { latency: 70.0, overhead: 30.0, gap: 10.0, per_byte: 0.06 },
            inter: Link { latency: 1000.0, overhead: 200.0, gap: 20.0, per_byte: 0.08 },
            reduce_per_byte: 0.03,
            copy_per_byte: 0.03,
        }
    }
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
    /// let (case, model) = (Case::new(Collective::Barrier, 1024, 0), Model::default());
    /// let prediction = model.predict(&case, |call| Plan::select(call, &Collectives::default()))?;
    /// let hop = model.intra.latency + 2.0 * model.intra.overhead;
    /// assert_eq!(prediction.nanoseconds, 10.0 * hop);
    /// # Ok::<(), rondo_sim::cost::Error>(())
    /// ```
    pub fn predict<S: Schedule>(
        &self,
        case: &Case,
        make: impl Fn(&Call) -> S,
    ) -> Result<Prediction, Error> {
        let times = |link: Link| [link.latency, link.overhead, link.gap, link.per_byte];
        let local = [self.reduce_per_byte, self.copy_per_byte];
        let mut times = times(self.intra).into_iter().chain(times(self.inter)).chain(local);
        if !times.all(|time| (0.0..=MAX_PARAMETER).contains(&time)) {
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
        events::simulate(self, &calls, make)
    }
}
