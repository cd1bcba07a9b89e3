//! Memory for messages (MPI 4.1, 9.2).

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::Mutex;

use rondo::raw::NodeBytes;

use crate::frame::*;
use crate::info::Info;

/// A cache line, so that two buffers never share one.
const ALIGNMENT: usize = 64;

/// What is allocated, by the address that the program was given.
static BLOCKS: Mutex<BTreeMap<usize, Box<dyn Send>>> = Mutex::new(BTreeMap::new());

/// Memory that the node's other ranks can read if there is some left, and otherwise the process's
/// own. It lasts as long as the second value.
fn allocate(bytes: usize) -> Option<(*mut u8, Box<dyn Send>)> {
    if let Some(mut shared) = NodeBytes::new(bytes) {
        return Some((shared.as_mut_ptr(), Box::new(shared)));
    }
    let mut private = Vec::<u8>::new();
    private.try_reserve_exact(bytes).ok()?;
    Some((private.as_mut_ptr(), Box::new(private)))
}

pub(crate) const ALIGNMENT_HINT: &str = "mpi_minimum_memory_alignment";

/// The alignment of memory that is allocated with `info`.
pub(crate) fn alignment(info: Option<&Info>) -> usize {
    let hint = info.and_then(|info| info.value(ALIGNMENT_HINT));
    let hint = hint.and_then(|text| str::from_utf8(&text).ok()?.trim().parse().ok());
    hint.filter(|&hint: &usize| hint.is_power_of_two()).unwrap_or(1).max(ALIGNMENT)
}

pub fn alloc_mem(size: i64, info: Option<&Info>, base: Out<*mut c_void>) -> Result {
    ensure!(size >= 0, ERR_ARG, "size is {size}, and cannot be negative");
    let alignment = alignment(info);
    let block = (size as usize).checked_add(alignment).and_then(allocate);
    let (start, owner) =
        block.ok_or_else(|| error!(ERR_NO_MEM, "there is no room for {size} bytes"))?;
    let start = start.map_addr(|address| address.next_multiple_of(alignment));
    lock(&BLOCKS).insert(start.addr(), owner);
    base.set(start.cast::<c_void>());
    Ok(())
}

pub fn free_mem(base: *mut c_void) -> Result {
    let known = lock(&BLOCKS).remove(&base.addr()).is_some();
    ensure!(known || base.is_null(), ERR_BASE, "base {base:p} is not from MPI_Alloc_mem");
    Ok(())
}
