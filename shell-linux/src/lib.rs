//! MPI for Rust programs on Linux.

#[doc(hidden)]
pub mod hardware;
#[doc(hidden)]
pub mod job;
#[doc(hidden)]
pub mod settings;

pub mod profile;
