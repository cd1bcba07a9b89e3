//! The machine's free memory. It is handed out for good, so there is nothing to keep track of.

use core::ops::Range;
use core::ptr::NonNull;

use spin::mutex::SpinMutex;

use crate::{Failure, Result};

/// Far more than the ranges of usable memory in any firmware's map.
pub(crate) const MAX_RANGES: usize = 128;

/// Keeps the pieces of different cores off each other's pairs of cache lines.
const MIN_ALIGN: usize = 128;

/// Ranges of addresses that are mapped and that nothing uses.
pub(crate) struct Free(SpinMutex<heapless::Vec<Range<usize>, MAX_RANGES>>);

pub(crate) static FREE: Free = Free::new();

impl Free {
    const fn new() -> Self {
        Self(SpinMutex::new(heapless::Vec::new()))
    }

    /// # Safety
    /// The range is writable, does not start at 0, and is used by nothing else.
    pub(crate) unsafe fn add(&self, range: Range<usize>) {
        self.0.lock().extend([range]);
    }

    pub(crate) fn bytes(&self) -> usize {
        self.0.lock().iter().map(Range::len).sum()
    }

    /// Takes `bytes` uninitialized bytes, from the last range that has room.
    pub(crate) fn take(&self, bytes: usize, align: usize) -> Result<NonNull<u8>> {
        let (mut ranges, align) = (self.0.lock(), align.max(MIN_ALIGN));
        let taken = ranges.iter_mut().rev().find_map(|range| {
            let start = range.start.checked_next_multiple_of(align)?;
            range.start = start.checked_add(bytes).filter(|&end| end <= range.end)?;
            NonNull::new(core::ptr::with_exposed_provenance_mut(start))
        });
        let largest = ranges.iter().map(Range::len).max().unwrap_or(0);
        taken.ok_or(Failure::Memory { wanted: bytes, largest })
    }

    pub(crate) fn take_zeroed(&self, bytes: usize, align: usize) -> Result<NonNull<u8>> {
        // SAFETY: the bytes were free.
        self.take(bytes, align).inspect(|start| unsafe { start.write_bytes(0, bytes) })
    }

    /// Moves `value` to where it stays for good.
    pub(crate) fn place<T>(&self, value: T) -> Result<&'static mut T> {
        let mut place = self.take(size_of::<T>(), align_of::<T>())?.cast::<T>();
        // SAFETY: the place was free, and fits a `T`.
        unsafe {
            place.write(value);
            Ok(place.as_mut())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_are_aligned_apart_and_within_the_ranges() {
        let free = Free::new();
        for range in [0x1010..0x4000, 0x9000..0x9200] {
            // SAFETY: nothing is written.
            unsafe { free.add(range) };
        }
        let take = |bytes, align| free.take(bytes, align).map(|start| start.addr().get());
        assert_eq!(take(1, 1), Ok(0x9000));
        assert_eq!(take(0x180, 8), Ok(0x9080));
        assert_eq!(take(1, 0x1000), Ok(0x2000));
        for wanted in [0x1f81, usize::MAX] {
            assert_eq!(take(wanted, 1), Err(Failure::Memory { wanted, largest: 0x1fff }));
        }
        assert_eq!((take(0x1f80, 1), free.bytes()), (Ok(0x2080), 0));
    }
}
