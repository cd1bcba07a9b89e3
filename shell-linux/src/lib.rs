//! MPI for Rust programs on Linux.
//!
//! Start a program with `rondo run -n 4 PROGRAM`. Started on its own, it is a job of one rank.
//!
//! ```
//! use rondo::{Collectives, Sum, Tag};
//!
//! let world = rondo::init()?;
//! let (rank, size) = (world.rank(), world.size());
//!
//! // Pass a number round a ring.
//! let mut left = [0u32];
//! world.sendrecv(&[rank], (rank + 1) % size, &mut left, (rank + size - 1) % size, Tag(0))?;
//!
//! // Add the numbers up while doing something else. The scope waits at its end.
//! let mut total = [0u32];
//! world.scope(|scope| {
//!     scope.allreduce(&left, &mut total, Sum)?;
//!     println!("rank {rank} heard from rank {}", left[0]);
//!     Ok(())
//! })?;
//! assert_eq!(total[0], (0..size).sum());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | For | See |
//! |---|---|
//! | blocking sends, receives and probes | [`rondo_core::Comm`] |
//! | collectives, with closures as operations | [`Collectives`], [`Operator`] |
//! | non-blocking calls | [`rondo_core::Scope`] on borrowed buffers, [`Transfer`] on owned ones |
//! | large buffers that are sent with one copy | [`NodeBuffer`] |
//! | puts, gets and atomics on the memory of other ranks | [`rondo_core::Window`], [`rondo_core::Epoch`] |
//! | files that all ranks read and write | [`File`], [`Block`] |
//! | persistent collectives | [`rondo_core::Comm::persistent`] |
//! | process grids and halo exchanges | [`grid`], [`rondo_core::Comm::cartesian`], [`Neighborhood`] |
//!
//! Elements are [`Pod`]: numbers, arrays of them, and `#[repr(C)]` structs that derive it.
//! A rank makes its calls from the thread that called [`init`].

#[doc(hidden)]
pub mod counters;
#[doc(hidden)]
pub mod job;
#[doc(hidden)]
pub mod settings;

pub mod profile;
pub mod test;

mod connect;
mod file;
mod hardware;
mod helper;
mod memory;
mod network;
mod node;
mod node_buffer;
mod oversubscription;
mod owned;
mod process;
mod start;
mod thread;
mod wait;
mod world;

pub use bytemuck::Pod;
pub use file::{Block, File};
pub use network::NetworkError;
pub use node_buffer::NodeBuffer;
pub use owned::Transfer;
pub use rondo_core::op::Op;
pub use rondo_core::{
    ANY_SOURCE, ANY_TAG, Collectives, Commutative, Error, GroupError, Hardware, InPlace, Input,
    Max, Min, Operator, Prod, Status, Sum, Tag, WindowError,
};
pub use rondo_core::{Neighborhood, grid};
pub use start::{Linux, StartError};
pub use world::{World, init};

/// A communicator. Its methods are those of [`rondo_core::Comm`] and [`Collectives`].
pub type Comm = rondo_core::Comm<'static, Linux>;
/// A Cartesian communicator: see [`rondo_core::Grid`].
pub type Grid = rondo_core::Grid<'static, Linux>;
/// Starts non-blocking calls: see [`rondo_core::Scope`].
pub type Scope<'scope, 'env> = rondo_core::Scope<'scope, 'env, Linux>;
/// A non-blocking call: see [`rondo_core::Request`].
pub type Request<'scope> = rondo_core::Request<'scope, Linux>;
/// A persistent collective: see [`rondo_core::Persistent`].
pub type Persistent<'env, T> = rondo_core::Persistent<'env, T, Linux>;
/// Memory that other ranks access without its owner: see [`rondo_core::Window`].
pub type Window<T> = rondo_core::Window<'static, T, Linux>;
/// Puts, gets and atomics on a [`Window`]: see [`rondo_core::Epoch`].
pub type Epoch<'env, T> = rondo_core::Epoch<'env, T, Linux>;

/// What Rondo's own C library and command need. It may change in any release.
#[doc(hidden)]
pub mod raw {
    pub use rondo_core::runtime::*;

    pub use crate::connect::{ConnectClass, ConnectError, SocketBridge};
    pub use crate::file::background::BackgroundTransfer;
    pub use crate::file::{OpenFile, delete_file, explain_failure};
    pub use crate::node::{Notices, SpareLine};
    pub use crate::node_buffer::NodeBytes;
    pub use crate::process::Process;
    pub use crate::start::Runtime;
}
