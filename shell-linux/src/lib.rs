//! MPI for Rust programs on Linux.

#[doc(hidden)]
pub mod hardware;
#[doc(hidden)]
pub mod job;
#[doc(hidden)]
pub mod settings;

pub mod profile;

mod memory;
mod node;
mod start;
mod wait;

pub use rondo_core::{Error, Status, Tag};
pub use start::{Linux, StartError};

/// What Rondo's own C library and command need. It may change in any release.
#[doc(hidden)]
pub mod raw {
    pub use rondo_core::runtime::*;

    pub use crate::start::{Process, Runtime};
}
