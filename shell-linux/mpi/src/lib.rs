//! Rondo as a C library: `libmpi.so.12`, with the MPICH ABI.
//!
//! The crate only translates. `rondo_abi::table` lists every C function; the build script turns
//! each row into exports that check the library's state, convert the arguments, call one body in a
//! chapter's module, and hand its error to an error handler. `frame` has what those steps need, and
//! `info` is a small chapter to read first.
// A body has the parameters that the standard gives its function.
#![allow(clippy::too_many_arguments)]

mod frame;

mod attribute;
mod collective;
mod comm;
mod conversions;
mod datatype;
mod environment;
mod errors;
mod group;
mod info;
mod memory;
mod op;
mod p2p;
mod profiling;
mod request;
mod status;
mod topology;

#[allow(
    non_snake_case,
    unused_braces,
    unused_unsafe,
    clippy::all,
    clippy::undocumented_unsafe_blocks
)]
mod exports {
    use std::ffi::c_void;

    use rondo_abi::*;

    use crate::frame::*;

    include!(concat!(env!("OUT_DIR"), "/exports.rs"));
}
