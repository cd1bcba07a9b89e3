//! The Rust API on real processes.

mod allocation;
mod collectives;
mod forms;
mod messages;
