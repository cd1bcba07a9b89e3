//! The copy routine where the x86-64 one does not apply: every method is the platform's own.

pub(super) const VECTOR_MIN: usize = 0;

pub(super) fn string_min() -> Option<u64> {
    None
}

pub(super) use self::{string_min as stream_min, words as string};

#[inline(always)]
pub(super) unsafe fn words(to: *mut u8, from: *const u8, len: usize) {
    // SAFETY: the caller gives two ranges of `len` bytes that do not overlap.
    unsafe { core::ptr::copy_nonoverlapping(from, to, len) }
}

pub(super) unsafe fn vectors<const STREAM: bool>(
    to: *mut u8,
    from: *const u8,
    len: usize,
    _ahead: usize,
) {
    // SAFETY: as above.
    unsafe { words(to, from, len) }
}
