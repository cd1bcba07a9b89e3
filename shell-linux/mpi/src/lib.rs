//! Rondo as a library for C and Fortran: `libmpi.so.12`.
//!
//! These are the front ends, and have no function bodies. The build script turns each row of
//! `rondo_abi::table` into entries that decode their arguments and call one body in `rondo-binding`.
//! The modules are the codecs: how each ABI writes handles, integers, statuses, special addresses and
//! callbacks.
//!
//! MPICH's entries are exported under their own names. The others have a prefix, and are reached
//! through the libraries of `rondo_abi::library`.

mod address;
mod callback;
mod fortran;
mod front_end;
mod handle;
mod integer;
mod language;
mod load;
mod objects;
mod predefined;
mod rare;
mod status;
mod tools;

#[allow(
    non_camel_case_types,
    non_snake_case,
    unused_braces,
    unused_imports,
    unused_unsafe,
    clippy::all,
    clippy::undocumented_unsafe_blocks
)]
mod exports {
    use std::ffi::c_void;

    use rondo_binding::frame::*;

    use crate::front_end::*;
    use crate::handle::{FileHandles, Handles, Keyvals};
    use crate::integer::*;
    use crate::{address, callback, fortran, language, rare, status, tools};

    include!(concat!(env!("OUT_DIR"), "/exports.rs"));
}
