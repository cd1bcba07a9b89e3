//! The core of the Rondo MPI runtime. It never allocates, blocks or calls an operating system.
//!
//! A runtime is a [`seam::Shell`], a transport and some memory. This is one for a job of one rank:
//!
//! ```
//! use core::{mem::MaybeUninit, ptr::NonNull};
//! use rondo_core::runtime::{Runtime, Seat};
//! use rondo_core::seam::{NoProbe, Shell, Spin};
//! use rondo_core::shm::{Layout, OneAddressSpace, SharedMemory};
//! use rondo_core::{Comm, Tag, settings::Settings, store::Region};
//!
//! enum Cores {}
//! impl Shell for Cores {
//!     type Transport = SharedMemory<OneAddressSpace>;
//!     type Waiter = Spin;
//!     type Probe = NoProbe;
//! }
//!
//! let mut settings = Settings::default();
//! let pools = &mut settings.memory;
//! (pools.max_requests, pools.max_envelopes) = (64, 64);
//! (pools.eager_memory, pools.scratch_memory, pools.object_memory) = (4096, 16384, 4096);
//! let layout = Layout::new(1, &settings.protocol).unwrap();
//!
//! // Statics do as well as leaked boxes.
//! let lend = |bytes| Region::new(vec![MaybeUninit::uninit(); bytes].leak());
//! let zeros = vec![0u8; layout.bytes() + 128].leak();
//! let padding = zeros.as_ptr().align_offset(128);
//! let shared = NonNull::from(&mut zeros[padding..]).cast();
//! let own = lend(SharedMemory::<OneAddressSpace>::storage_bytes(&layout));
//! // SAFETY: the region is zeroed and aligned, and this is the only rank.
//! let transport = unsafe {
//!     SharedMemory::new(shared, &layout, 0, &settings.protocol, own, OneAddressSpace::new())?
//! };
//! let pools = lend(Runtime::<Cores>::storage_bytes(&settings.memory, 1));
//! let runtime = Runtime::<Cores>::new(&Seat::new(0, 1), &settings, pools, transport, Spin, NoProbe)?;
//!
//! let mut echo = [0u8; 5];
//! Comm::world(&runtime).sendrecv(b"hello", 0, &mut echo, 0, Tag(0))?;
//! assert_eq!(&echo, b"hello");
//! runtime.finish()?;
//! # Ok::<(), rondo_core::Error>(())
//! ```
//!
//! The other examples use `rondo_sim::run`, which runs a closure on simulated ranks.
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
//!
//! What this documentation shows is stable. Some items that only Rondo's own crates need are public
//! but hidden, and programs should not use them.
#![cfg_attr(not(test), no_std)]

#[cfg(not(target_has_atomic = "64"))]
compile_error!(
    "rondo-core needs 64-bit atomics, and this target has none: `rustc --print cfg --target NAME` \
     must list target_has_atomic=\"64\""
);

mod api;
mod atomic;
mod buffer;
mod catalog;
mod communicator;
mod engine;
mod error;
mod float;
mod group;
mod locality;
mod macros;
mod rank;
mod tag;
mod window;

#[doc(hidden)]
pub mod affinity;
#[doc(hidden)]
pub mod arguments;
pub mod copy;
pub mod cpu;
pub mod datatype;
pub mod grid;
#[doc(hidden)]
pub mod io;
pub mod net;
pub mod op;
#[doc(hidden)]
pub mod pmi;
pub mod pmu;
#[doc(hidden)]
pub mod rma;
pub mod runtime;
pub mod schedule;
pub mod seam;
pub mod settings;
pub mod shm;
pub mod store;

pub use api::*;
pub use datatype::element::Element;
#[doc(hidden)]
pub use datatype::element::{BuiltIn, FieldVisitor};
pub use engine::Status;
#[doc(hidden)]
pub use error::{Clash, SignatureError};
pub use error::{Error, ViewError, WindowError, WindowId};
pub use tag::Tag;
