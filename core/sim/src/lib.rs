//! The Rondo simulator.

pub mod job;
