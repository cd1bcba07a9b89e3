//! Storage lent by the caller, and the pools that the core carves from it.
//!
//! Creating a pool touches almost none of its memory, so a shell may lend far more address space
//! than a job will use.

mod arena;
mod heap;
mod list;
mod region;
mod slab;

pub(crate) use arena::Arena;
pub use heap::{Array, Heap, OutOfMemory, Shared};
pub(crate) use list::{Link, Linked, List};
pub use region::Region;
pub(crate) use region::{LINE, Lent, bytes_for, lendable};
pub(crate) use slab::{MAX_ENTRIES, Slab, Slot};
