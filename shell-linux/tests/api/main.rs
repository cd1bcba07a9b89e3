//! The Rust API on real processes.

mod allocation;
mod collectives;
mod files;
mod forms;
mod messages;
mod window_hangs;
mod windows;
