//! The core of the Rondo MPI runtime. It never allocates, blocks or calls an operating system.
//!
//! From the top down:
//!
//! - [`Comm`] is the typed API that programs use, on any shell.
//! - [`runtime`] is one rank's engine behind its guard, with calls on raw buffers for bindings.
//! - The engine, which is private, matches messages, runs the protocols and executes schedules.
//! - [`schedule`] has the collective algorithms, [`op`] the reductions, [`datatype`] the layouts
//!   of data, and [`copy`] the one routine that moves it.
//! - [`seam`] has the traits that a shell implements, [`shm`] a ready transport for shared
//!   memory, [`net`] one for a network, and [`store`] the memory that a shell lends.
//! - [`settings`] names every threshold. [`grid`] and [`pmu`] are pure calculations.
#![cfg_attr(not(test), no_std)]

mod api;
mod buffer;
mod communicator;
mod engine;
mod error;
mod group;

pub mod copy;
pub mod cpu;
pub mod datatype;
pub mod grid;
pub mod net;
pub mod op;
pub mod pmi;
pub mod pmu;
pub mod runtime;
pub mod schedule;
pub mod seam;
pub mod settings;
pub mod shm;
pub mod store;

pub use api::*;
pub use communicator::Tag;
pub use engine::Status;
pub use error::Error;
