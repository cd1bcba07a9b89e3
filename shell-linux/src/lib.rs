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
//! | structs, enums and `bool` as elements | [`Element`](trait@Element), and [its derive](derive@Element) |
//! | rows, columns and boxes of arrays, and lists of elements | [`View`], [`Indexed`] |
//! | messages and gathers of unknown length | [`Vectors`] |
//! | strings, maps and other serde values | `Values`, with the feature `serde` |
//! | collectives, with closures as operations | [`Collectives`], [`Operator`] |
//! | non-blocking calls | [`rondo_core::Scope`] on borrowed buffers, [`Transfer`] on owned ones |
//! | large buffers that are sent with one copy | [`NodeBuffer`] |
//! | puts, gets and atomics on the memory of other ranks | [`rondo_core::Window`], [`rondo_core::Epoch`] |
//! | files that all ranks read and write | [`File`], [`Block`] |
//! | persistent collectives | [`rondo_core::Comm::persistent`] |
//! | process grids and halo exchanges | [`grid`], [`rondo_core::Comm::cartesian`], [`Neighborhood`] |
//! | groups, graphs and intercommunicators | [`rondo_core::Group`], [`rondo_core::GraphComm`], [`rondo_core::InterComm`] |
//! | names of communicators, for reports and profiles | [`Named`] |
//! | threads and async code | [`init_threaded`], [`Shared`] |
//! | tests on several ranks | [`test`](mod@test) |
//!
//! `docs/rust.md` in the repository has a tour, and a table for those who know rsmpi.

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
#[cfg(feature = "serde")]
mod values;
mod vectors;
mod wait;
mod world;

pub use bytemuck::Pod;
pub use file::{Block, File};
pub use job::JobError;
pub use network::NetworkError;
pub use node_buffer::NodeBuffer;
pub use owned::Transfer;
/// The core, which has the types that are generic over a shell, and the details of each [`Error`].
pub use rondo_core;
#[doc(hidden)]
pub use rondo_core::FieldVisitor;
pub use rondo_core::op::{Op, Reducible};
pub use rondo_core::seam::Shell;
pub use rondo_core::{
    ANY_SOURCE, ANY_TAG, AnyThread, Collectives, Commutative, Element, Error, GroupError, Hardware,
    InPlace, Indexed, Input, Max, Min, Operator, OutputView, Prod, Similarity, Status, Sum, Tag,
    View, ViewError, WindowError,
};
pub use rondo_core::{Neighborhood, Recorded, Recorder, Scheduled, grid, schedule};
pub use rondo_derive::Element;
pub use start::{Linux, StartError};
#[cfg(feature = "serde")]
pub use values::{ValueError, Values};
pub use vectors::Vectors;
pub use world::{Named, Shareable, Shared, World, init, init_threaded};

/// A communicator. Its methods are those of [`rondo_core::Comm`] and [`Collectives`].
pub type Comm = rondo_core::Comm<'static, Linux>;
/// A Cartesian communicator: see [`rondo_core::Grid`].
pub type Grid = rondo_core::Grid<'static, Linux>;
/// A communicator with a graph: see [`rondo_core::GraphComm`].
pub type GraphComm = rondo_core::GraphComm<'static, Linux>;
/// An intercommunicator: see [`rondo_core::InterComm`].
pub type InterComm = rondo_core::InterComm<'static, Linux>;
/// An ordered set of processes: see [`rondo_core::Group`].
pub type Group = rondo_core::Group<'static>;
/// A message that has been claimed: see [`rondo_core::Message`].
pub type Message = rondo_core::Message<'static, Linux>;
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
    pub use crate::file::{Descriptor, OpenFile, delete_file, explain_failure};
    pub use crate::network::NetworkTransport;
    pub use crate::node::{LinuxHost, Notices, SpareLine};
    pub use crate::node_buffer::NodeBytes;
    pub use crate::process::Process;
    pub use crate::start::Runtime;
    pub use crate::wait::Futex;
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/rust.md")]
struct Manual;

#[cfg(doctest)]
#[doc = include_str!("../tests/api/refused.md")]
struct Refused;
