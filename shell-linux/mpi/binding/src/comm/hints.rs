//! A communicator's info (MPI 4.1, 7.4.4).

use super::Comm;
use crate::frame::*;
use crate::info::Info;

/// Promises that a program can make. Matching is no faster for them, so they are only remembered.
const ASSERTIONS: [&str; 5] = [
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
    "mpi_assert_strict_persistent_collective_ordering",
];

/// The kind of hardware that a communicator was split by.
pub(super) const HARDWARE: &str = "mpi_hw_resource_type";

/// The hints that have been set. A duplicate does not inherit them.
pub(super) type Hints = Info;

impl Comm {
    /// Takes the hints in `info` that are known, and ignores the others.
    pub(super) fn adopt(&self, info: Option<&Info>) {
        for key in ASSERTIONS {
            let value = info.and_then(|info| info.value(key)).unwrap_or_default();
            if let value @ (b"true" | b"false") = value.trim_ascii() {
                self.hints.set(key, value);
            }
        }
    }
}

pub fn comm_set_info(comm: &Comm, info: Option<&Info>) -> Result {
    comm.adopt(info);
    Ok(())
}

pub fn comm_get_info(comm: &Comm, handle: Out<InfoHandle>) -> Result {
    let info = comm.hints.clone();
    for key in ASSERTIONS.into_iter().filter(|key| comm.hints.value(key).is_none()) {
        info.set(key, "false");
    }
    info.set("mpi_memory_alloc_kinds", crate::environment::MEMORY_KINDS);
    handle.set(info.register()?);
    Ok(())
}
