//! Storage lent by the caller, and the pools that the core carves from it.
//!
//! Creating a pool touches almost none of its memory, so a shell may lend far more address space
//! than a job will use. With a [`Pager`], the rest need not even be accessible.

mod arena;
mod growing;
mod heap;
mod list;
mod pager;
mod region;
mod slab;

pub(crate) use arena::Arena;
pub(crate) use growing::Growing;
pub use heap::{Array, Heap, OutOfMemory, Shared};
pub(crate) use list::{Link, Linked, List};
pub(crate) use pager::Backing;
pub use pager::Pager;
pub use region::Region;
pub(crate) use region::{LINE, Lent, bytes_for, lendable};
pub(crate) use slab::{MAX_ENTRIES, Slab, Slot};

/// Ends the advice to raise a pool's setting, which is no help where a shell had to shrink the pool.
pub(crate) const OR_THE_LIMIT: &str = " (under `ulimit -v`, raise that instead)";
