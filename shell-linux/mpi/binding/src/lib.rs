//! The bodies of MPI's C and Fortran functions, and the objects that only those languages have:
//! handles, attributes, info, error codes and handlers.
//!
//! Nothing here knows an ABI's values. A *front end*, of which `rondo-mpi` has one for each ABI, is
//! generated from the table in `rondo-abi`. It decodes a call's arguments into the types of
//! [`frame`], calls one body in a chapter's module, and encodes the results. `info` is a small
//! chapter to read first.
//!
//! The crate is no interface for other programs.
// A body has the parameters that the standard gives its function, and the standard documents it.
#![allow(clippy::too_many_arguments, missing_docs)]
// A pointer is vouched for where its argument is accepted.
#![allow(clippy::not_unsafe_ptr_arg_deref)]

pub mod frame;

pub mod attribute;
pub mod collective;
pub mod comm;
pub mod datatype;
pub mod dynamic;
pub mod environment;
pub mod errors;
pub mod file;
pub mod group;
pub mod info;
pub mod memory;
pub mod op;
pub mod p2p;
pub mod profiling;
pub mod request;
pub mod section;
pub mod session;
pub mod standard_abi;
pub mod status;
pub mod tools;
pub mod topology;
pub mod window;
