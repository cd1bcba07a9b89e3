//! Collective algorithms, each written once as a pure generator of one rank's rounds.

mod call;
mod step;

pub use call::{Call, Collective, Edge};
pub use step::{MAX_STEPS, Order, Peers, Place, Round, Span, Step};
