//! The Rust API on real processes.

mod allocation;
mod collectives;
mod files;
mod forms;
mod messages;
