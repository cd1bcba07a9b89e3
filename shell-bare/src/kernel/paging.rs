//! The one address space: an identity map, with holes that catch null pointers and stack overflows.
//!
//! Only the first core changes it, before it starts the others.

use core::ops::Range;

use x86::controlregs::cr3;

use crate::Result;
use crate::memory::FREE;

pub(super) const PAGE: usize = 1 << 12;
const LARGE_PAGE: usize = 1 << 21;
/// The addresses below this are mapped before any Rust runs.
pub(super) const MAPPED_AT_BOOT: usize = 1 << 32;

const PRESENT_WRITABLE: usize = 0b11;
const LARGE: usize = 1 << 7;

/// The entry that maps the `span` bytes around `address`. On the way down, a missing table is
/// made, and a large page is split.
fn entry(address: usize, span: usize) -> Result<*mut usize> {
    // SAFETY: this is ring 0. Tables lie in mapped memory, and no other core runs yet.
    unsafe {
        let (mut table, mut covered) = (cr3() as usize, 1 << 39);
        loop {
            let entry = ((table & !(PAGE - 1)) as *mut usize).add(address / covered % 512);
            if covered == span {
                return Ok(entry);
            }
            if *entry == 0 || *entry & LARGE != 0 {
                let below = FREE.take_zeroed(PAGE, PAGE)?.cast::<[usize; 512]>().as_mut();
                if *entry != 0 {
                    let first = address & !(LARGE_PAGE - 1) | PRESENT_WRITABLE;
                    *below = core::array::from_fn(|nth| first + nth * PAGE);
                }
                entry.write_volatile(below.as_ptr().expose_provenance() | PRESENT_WRITABLE);
            }
            (table, covered) = (*entry, covered / 512);
        }
    }
}

/// Maps what the boot code has left out of `range`.
pub(super) fn map(range: Range<usize>) -> Result {
    let first = range.start.max(MAPPED_AT_BOOT) & !(LARGE_PAGE - 1);
    for page in (first..range.end).step_by(LARGE_PAGE) {
        let entry = entry(page, LARGE_PAGE)?;
        // SAFETY: a page that was not mapped is mapped to itself.
        unsafe {
            if *entry == 0 {
                entry.write_volatile(page | LARGE | PRESENT_WRITABLE);
            }
        }
    }
    Ok(())
}

/// Makes any access to a page fault.
///
/// # Safety
/// Nothing uses the page.
pub(super) unsafe fn unmap(page: usize) -> Result {
    // SAFETY: the caller's contract, and this is ring 0.
    unsafe {
        entry(page, PAGE)?.write_volatile(0);
        x86::tlb::flush_all();
    }
    Ok(())
}

/// Takes a stack with a hole below it, and gives its top.
pub(super) fn stack(bytes: usize) -> Result<usize> {
    let bytes = PAGE + bytes.next_multiple_of(PAGE);
    let hole = FREE.take(bytes, PAGE)?.expose_provenance().get();
    // SAFETY: the page was free.
    unsafe { unmap(hole) }.and(Ok(hole + bytes))
}
