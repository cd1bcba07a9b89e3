//! The loops of the `rondo` command that are timed, or that run for long.
//!
//! The rest of the command parses and prints, and is built without optimization to keep the build
//! short. Generic code is compiled as part of its caller, so a call of the typed API or of the cost
//! model would be slow there too. Nothing that is public here is generic.

mod bench;
pub mod sweep;
mod timing;

use rondo_core::schedule::Plan;
use rondo_core::settings::Collectives;
use rondo_sim::case::Case;
use rondo_sim::cost::{self, Model, Prediction};

pub use bench::{Bench, BenchCase};
pub use timing::{Sample, median};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// What `model` predicts for the algorithm that these settings choose.
#[inline(never)]
pub fn predict(
    model: &Model,
    case: &Case,
    settings: &Collectives,
) -> std::result::Result<Prediction, cost::Error> {
    model.predict(case, |call| Plan::select(call, settings))
}
