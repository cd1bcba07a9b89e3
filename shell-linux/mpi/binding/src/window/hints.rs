//! A window's info (MPI 4.1, 12.2.1 to 12.2.3 and 12.2.7).

use rondo_core::rma::Memory;

use super::Window;
use crate::frame::*;
use crate::info::{BOOLEAN, Info, Promise};
use crate::memory::ALIGNMENT_HINT;

/// No path is faster for these, so they are only remembered.
const PROMISES: [Promise; 4] = [
    ("no_locks", BOOLEAN),
    ("accumulate_ops", ["same_op_no_op", "same_op"]),
    ("same_size", BOOLEAN),
    ("same_disp_unit", BOOLEAN),
];

const NONCONTIGUOUS: &str = "alloc_shared_noncontig";

/// Whether each part of a shared window must begin where the one before it ends.
pub(super) fn is_contiguous(info: Option<&Info>) -> bool {
    info.and_then(|info| info.value(NONCONTIGUOUS)).is_none_or(|it| it.trim_ascii() != b"true")
}

/// The hints in force for a new window.
pub(super) fn of_new(memory: &Memory, info: Option<&Info>) -> Info {
    let hints = Info::default();
    hints.adopt(&PROMISES, info);
    // Accumulates keep their order, and an element is atomic, whatever the program allows.
    hints.set("accumulate_ordering", "rar,raw,war,waw");
    hints.set("mpi_accumulate_granularity", "0");
    if let Memory::Allocated { alignment, .. } | Memory::Shared { alignment, .. } = memory {
        hints.set(ALIGNMENT_HINT, alignment.to_string());
    }
    if let Memory::Shared { is_contiguous, .. } = memory {
        hints.set(NONCONTIGUOUS, (!is_contiguous).to_string());
    }
    hints
}

pub fn win_set_info(window: &Window, info: Option<&Info>) -> Result {
    window.hints.adopt(&PROMISES, info);
    Ok(())
}

pub fn win_get_info(window: &Window, handle: Out<InfoHandle>) -> Result {
    window.hints.hand_out_hints(&PROMISES, handle)
}
