//! Collective algorithms, each written once as a pure generator of one rank's rounds.

mod call;
mod nodes;
mod plan;
mod step;

pub use call::{Call, Collective, Edge};
pub use nodes::{Nodes, virtual_node};
pub use plan::Plan;
pub use step::{MAX_STEPS, Order, Peers, Place, Round, Span, Step};

/// A generator of one rank's rounds. Every method is given the same `call`.
pub trait Schedule {
    /// The bytes of [`Place::Scratch`] that the rounds use. Asked before the first round.
    fn scratch(&self, call: &Call) -> u64;

    /// Fills `round`, which arrives empty and may stay so. Returns false, having pushed nothing,
    /// once the schedule has finished.
    fn next(&mut self, call: &Call, round: &mut Round) -> bool;
}
