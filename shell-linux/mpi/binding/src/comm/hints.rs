//! A communicator's info (MPI 4.1, 7.4.4).

use super::Comm;
use crate::frame::*;
use crate::info::{BOOLEAN, Info, Promise};

/// Promises that a program can make. Matching is no faster for them, so they are only remembered.
const ASSERTIONS: [Promise; 5] = [
    ("mpi_assert_no_any_tag", BOOLEAN),
    ("mpi_assert_no_any_source", BOOLEAN),
    ("mpi_assert_exact_length", BOOLEAN),
    ("mpi_assert_allow_overtaking", BOOLEAN),
    ("mpi_assert_strict_persistent_collective_ordering", BOOLEAN),
];

/// The hints that have been set. A duplicate does not inherit them.
pub(super) type Hints = Info;

impl Comm {
    /// Takes the hints in `info` that are known, and ignores the others.
    pub(super) fn adopt(&self, info: Option<&Info>) {
        self.hints.adopt(&ASSERTIONS, info);
    }
}

pub fn comm_set_info(comm: &Comm, info: Option<&Info>) -> Result {
    comm.adopt(info);
    // The standard has no call that names a region, and these hints do no harm on another MPI.
    let named = |key| info.and_then(|info| info.text(key));
    named("rondo_end_region").inspect(|name| rondo::profile::end_region(name));
    named("rondo_begin_region").inspect(|name| rondo::profile::begin_region(name));
    Ok(())
}

pub fn comm_get_info(comm: &Comm, handle: Out<InfoHandle>) -> Result {
    comm.hints.hand_out_hints(&ASSERTIONS, comm.session, handle)
}
