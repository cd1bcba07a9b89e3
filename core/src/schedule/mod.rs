//! Collective algorithms, each written once as a pure generator of one rank's rounds.
//!
//! A [`Call`] describes one rank's part in a collective. [`Plan::select`] chooses an algorithm for
//! it, and the plan, like any other [`Schedule`], yields one [`Round`] of [`Step`]s after another.
//! Steps name bytes by [`Span`] and hold no pointers, so the executor, the verifier, the cost
//! model and the printer all consume the one definition.
//!
//! The engine also runs a schedule of your own: see
//! [`Collectives::with_schedule`](crate::Collectives::with_schedule).

mod algorithms;
mod call;
mod check;
mod cut;
mod domains;
mod nodes;
mod plan;
mod regular;
mod rules;
mod script;
mod select;
mod step;
mod team;
mod tree;
mod variant;

pub use call::Call;
pub use check::Error;
#[doc(hidden)]
pub use domains::{Domains, Pieces};
pub use nodes::{Nodes, virtual_node};
pub use plan::Plan;
pub use rules::Flaw;
#[doc(hidden)]
pub use rules::{Breach, MAX_ROUNDS};
pub use step::{MAX_STEPS, Order, Peers, Place, Round, Span, Step};
pub use variant::Variant;

pub use crate::catalog::{Algorithm, Collective, Edge, Options};

/// A generator of one rank's rounds. Every method is given the same `call`.
pub trait Schedule {
    /// The bytes of [`Place::Scratch`] that the rounds use. Asked before the first round.
    fn scratch(&self, call: &Call) -> u64;

    /// Fills `round`, which arrives empty and may stay so. Returns false, having pushed nothing,
    /// once the schedule has finished.
    fn next(&mut self, call: &Call, round: &mut Round) -> bool;
}
