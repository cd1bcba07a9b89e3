//! Memory for messages (MPI 4.1, 9.2).

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::Mutex;

use crate::frame::*;
use crate::info::Info;

/// A cache line, so that two buffers never share one.
const ALIGNMENT: usize = 64;

/// What is allocated, by address.
static BLOCKS: Mutex<BTreeMap<usize, Layout>> = Mutex::new(BTreeMap::new());

/// Null if there is no room.
///
/// # Safety
/// The layout must not be empty.
unsafe fn allocate(layout: Layout) -> *mut u8 {
    // SAFETY: the caller's contract.
    unsafe { alloc::alloc(layout) }
}

/// # Safety
/// The block must come from [`allocate`] with this layout, and not be used again.
unsafe fn release(block: *mut u8, layout: Layout) {
    // SAFETY: the caller's contract.
    unsafe { alloc::dealloc(block, layout) }
}

pub(crate) fn alloc_mem(size: i64, info: Option<&Info>, base: Out<*mut c_void>) -> Result {
    ensure!(size >= 0, ERR_ARG, "size is {size}, and cannot be negative");
    let hint = info.and_then(|info| info.value("mpi_minimum_memory_alignment"));
    let hint = hint.and_then(|text| str::from_utf8(&text).ok()?.trim().parse().ok());
    let alignment = hint.filter(|&hint: &usize| hint.is_power_of_two()).unwrap_or(1).max(ALIGNMENT);
    let no_room = || error!(ERR_NO_MEM, "there is no room for {size} bytes");
    let layout = Layout::from_size_align(size.max(1) as usize, alignment).map_err(|_| no_room())?;
    // SAFETY: the layout has at least one byte.
    let block = unsafe { allocate(layout) };
    if block.is_null() {
        return Err(no_room());
    }
    lock(&BLOCKS).insert(block.addr(), layout);
    base.set(block.cast::<c_void>());
    Ok(())
}

pub(crate) fn free_mem(base: *mut c_void) -> Result {
    match lock(&BLOCKS).remove(&base.addr()) {
        // SAFETY: the block was allocated with this layout, and the program is done with it.
        Some(layout) => unsafe { release(base.cast(), layout) },
        None => ensure!(base.is_null(), ERR_BASE, "base {base:p} is not from MPI_Alloc_mem"),
    }
    Ok(())
}
