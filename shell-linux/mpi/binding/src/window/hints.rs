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

/// The orders that the program relies on. Accumulates keep all of them, whatever it says.
const ORDERING: &str = "accumulate_ordering";
const ORDERS: [&str; 4] = ["rar", "raw", "war", "waw"];

fn adopt(hints: &Info, info: Option<&Info>) {
    hints.adopt(&PROMISES, info);
    let given = info.and_then(|info| info.value(ORDERING)).unwrap_or_default();
    let given = String::from_utf8_lossy(&given);
    let orders: Vec<_> = given.split(',').map(str::trim).collect();
    if orders == ["none"] || orders.iter().all(|order| ORDERS.contains(order)) {
        hints.set(ORDERING, orders.join(","));
    }
}

const NONCONTIGUOUS: &str = "alloc_shared_noncontig";

/// Whether each part of a shared window must begin where the one before it ends.
pub(super) fn is_contiguous(info: Option<&Info>) -> bool {
    info.and_then(|info| info.value(NONCONTIGUOUS)).is_none_or(|it| it.trim_ascii() != b"true")
}

/// The hints in force for a new window.
pub(super) fn of_new(memory: &Memory, info: Option<&Info>) -> Info {
    let hints = Info::default();
    hints.set(ORDERING, ORDERS.join(","));
    adopt(&hints, info);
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
    adopt(&window.hints, info);
    Ok(())
}

pub fn win_get_info(window: &Window, handle: Out<InfoHandle>) -> Result {
    window.hints.hand_out_hints(&PROMISES, window.session, handle)
}
