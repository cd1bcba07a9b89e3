//! The Rondo simulator.

pub mod conformance;
pub mod job;
pub mod case;
pub mod cost;
pub mod print;
pub mod verify;
