//! The MPICH ABI (`libmpi.so.12`) as data: handle values, constants, the status layout, and the
//! [`table`] of functions from which the library's exports, `mpi.h` and the coverage page come.
//!
//! This crate is shared by `rondo-mpi`, its build script and the `rondo` command. It is no
//! interface for other programs.

mod callback;
mod class;
mod constants;
mod handle;
mod header;
mod status;
pub mod table;

pub use callback::*;
pub use class::*;
pub use constants::*;
pub use handle::*;
pub use header::header;
pub use status::Status;
