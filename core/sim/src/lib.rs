//! The Rondo simulator.

mod run;

pub mod case;
pub mod conformance;
pub mod cost;
pub mod job;
pub mod print;
pub mod verify;

pub use run::{run, run_seeded};
