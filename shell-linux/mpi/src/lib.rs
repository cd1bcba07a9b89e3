//! Rondo as a C library with the MPICH ABI: `libmpi.so.12`.
//!
//! This is a front end, and has no function bodies. The build script turns each row of
//! `rondo_abi::table` into exports that decode their arguments and call one body in `rondo-binding`.
//! The modules are the codec: how this ABI writes handles, integers, statuses, special addresses and
//! callbacks.

mod address;
mod callback;
mod handle;
mod integer;
mod language;
mod rare;
mod status;

use rondo_binding::frame::entry::{self, Abi};
use rondo_binding::frame::{Class, Codec, Error, Result};

static ABI: Abi = Abi {
    constant: integer::value_of,
    code: integer::Codes::encode,
    version: None,
    prepare: || refuse_open_mpi().map(|()| address::tell_fortran()),
};

/// Run by the loader.
#[used]
#[unsafe(link_section = ".init_array")]
static LOAD: extern "C" fn() = {
    extern "C" fn load() {
        entry::load(&ABI);
    }
    load
};

/// The launcher cannot see into a script or a Python module, so the library looks for Open MPI too.
fn refuse_open_mpi() -> Result {
    // SAFETY: the name is terminated.
    if unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"ompi_mpi_comm_world".as_ptr()) }.is_null() {
        return Ok(());
    }
    Err(Error::new(Class::ERR_OTHER, || {
        "this program was built against Open MPI, and Rondo has MPICH's ABI: rebuild it with \
         \"$(rondo prefix)/bin/mpicc\", or install its build for MPICH"
    }))
}

#[allow(
    non_camel_case_types,
    non_snake_case,
    unused_braces,
    unused_unsafe,
    clippy::all,
    clippy::undocumented_unsafe_blocks
)]
mod exports {
    use std::ffi::c_void;

    use rondo_binding::frame::*;

    use crate::handle::{FileHandles, Handles};
    use crate::integer::*;
    use crate::status::CStatus;
    use crate::{address, callback, language, rare, status};

    include!(concat!(env!("OUT_DIR"), "/exports.rs"));
}
