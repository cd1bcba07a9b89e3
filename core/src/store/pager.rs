//! Lent address space that has memory behind it only as far as a pool has grown.

use core::fmt;
use core::panic::RefUnwindSafe;
use core::ptr::NonNull;

/// How much a pool grows at a time, beyond what it needs.
pub(super) const GROWTH: usize = 256 << 10;

/// Puts memory behind a [reserved](super::Region::reserved) region as its pools grow, and takes it
/// back as they shrink. The ranges have any alignment, and may overlap earlier ones.
///
/// # Safety
/// Bytes that have been committed must stay writable, and keep their values until they are released.
pub unsafe trait Pager: Sync + RefUnwindSafe + fmt::Debug {
    /// Makes `len` bytes writable. Returns false if there is no memory, and the pool is then full.
    ///
    /// # Safety
    /// The bytes lie in a region that was reserved with this pager.
    unsafe fn commit(&self, start: NonNull<u8>, len: usize) -> bool;

    /// The values of these bytes are no longer needed. They are committed again before their next use.
    ///
    /// # Safety
    /// As for [`Pager::commit`], and nothing uses the bytes.
    unsafe fn release(&self, start: NonNull<u8>, len: usize);

    /// The most free bytes that a pool keeps at its end without releasing them.
    fn retained(&self) -> usize;
}

/// A region's pager, or none if all of the region is writable from the start.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Backing(pub(super) Option<&'static dyn Pager>);

impl Backing {
    /// Makes `count` values writable, and says whether it could.
    ///
    /// # Safety
    /// They lie in the region that this came from.
    pub(crate) unsafe fn commit<T>(self, start: NonNull<T>, count: usize) -> bool {
        // SAFETY: the caller's contract.
        self.0.is_none_or(|pager| unsafe { pager.commit(start.cast(), count * size_of::<T>()) })
    }
}
