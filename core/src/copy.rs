//! The one routine through which payload bytes move.

/// Copies bytes, choosing the instructions by size.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Copier {}

impl Copier {
    /// The routine with the switch points of `settings`.
    pub fn new(_settings: &crate::settings::Protocol) -> Self {
        Self {}
    }

    /// As [`Copier::copy`], for part of a message of `total` bytes that has reached its buffer.
    #[inline(always)]
    pub(crate) unsafe fn deliver(&self, to: *mut u8, from: *const u8, len: usize, _total: u64) {
        // SAFETY: the caller's contract.
        unsafe { self.copy(to, from, len) }
    }

    /// Copies `len` bytes. Neither pointer is used when `len` is 0.
    ///
    /// # Safety
    /// `from` must be readable and `to` writable for `len` bytes, and the two must not overlap.
    #[inline(always)]
    pub unsafe fn copy(&self, to: *mut u8, from: *const u8, len: usize) {
        // SAFETY: the caller's contract.
        unsafe { core::ptr::copy_nonoverlapping(from, to, len) }
    }
}
