//! Storage lent by the caller, and the pools that the core carves from it.
//!
//! Creating a pool touches almost none of its memory, so a shell may lend far more address space
//! than a job will use.

mod arena;
mod heap;
mod region;

pub(crate) use arena::Arena;
pub use heap::{Array, Heap, OutOfMemory, Shared};
pub use region::Region;
