//! The Rust API on real processes.

mod allocation;
mod collectives;
mod communicators;
mod elements;
mod files;
mod forms;
mod messages;
mod schedules;
mod threads;
mod vectors;
mod views;
mod window_hangs;
mod windows;
