//! Blocks of any size from a lent region: segregated free lists under a high-water mark.
//!
//! A freed block merges with its free neighbours, or lowers the mark, so no two free blocks touch
//! and none touches the mark. Both operations take constant time.

use core::ptr::{NonNull, null_mut};

use super::Backing;
use super::pager::GROWTH;
use super::region::{LINE, Region};

/// Precedes each block's bytes, at the end of a cache line, so that the bytes are line-aligned.
#[repr(C)]
struct BlockHeader {
    /// The distance from the block below, or 0 for the first.
    below: usize,
    /// The distance to the block above: a multiple of [`LINE`].
    size: usize,
    /// The neighbours in the free list. A block in use has itself as `previous`.
    next: *mut BlockHeader,
    previous: *mut BlockHeader,
}

const HEADER: usize = size_of::<BlockHeader>();

pub(crate) struct Arena {
    /// Where the next fresh block's header goes.
    mark: *mut BlockHeader,
    /// The size of the block below the mark.
    last: usize,
    /// The committed bytes above the mark, and how many of them are kept without a release.
    fresh: usize,
    retained: usize,
    /// The bytes above those.
    reserved: usize,
    backing: Backing,
    /// List `c` holds the free blocks whose size has `c` as its highest bit.
    lists: [*mut BlockHeader; usize::BITS as usize],
    /// Bit `c` is set when list `c` is not empty.
    occupied: usize,
}

// SAFETY: the arena owns its region.
unsafe impl Send for Arena {}

impl Arena {
    pub(crate) fn new(region: Region) -> Self {
        let backing = region.backing();
        let (start, len) = region.into_lines();
        Self {
            mark: start.as_ptr().wrapping_add(LINE - HEADER).cast(),
            last: 0,
            fresh: 0,
            retained: backing.0.map_or(usize::MAX, |pager| pager.retained().max(2 * GROWTH)),
            reserved: len.saturating_sub(LINE),
            backing,
            lists: [null_mut(); usize::BITS as usize],
            occupied: 0,
        }
    }

    /// `len` uninitialized bytes, aligned to a cache line.
    pub(crate) fn allocate(&mut self, len: usize) -> Option<NonNull<u8>> {
        let size = len.checked_add(HEADER)?.checked_next_multiple_of(LINE)?;
        // SAFETY: the lists hold only headers that this arena wrote, and a fresh block lies
        // within the region because `fresh` covers it.
        unsafe {
            let block = match self.fitting(size) {
                Some(block) => {
                    self.unlink(block);
                    self.trim(block, size);
                    block
                }
                None => {
                    if size > self.fresh {
                        self.grow(size)?;
                    }
                    self.fresh -= size;
                    let block = self.mark;
                    ((*block).below, (*block).size) = (self.last, size);
                    (self.mark, self.last) = (block.byte_add(size), size);
                    block
                }
            };
            (*block).previous = block;
            NonNull::new(block.add(1).cast())
        }
    }

    /// # Safety
    /// `bytes` came from this arena's [`Arena::allocate`], and is not used again.
    pub(crate) unsafe fn free(&mut self, bytes: NonNull<u8>) {
        // SAFETY: a header precedes the bytes, and its distances lead to other headers or the mark.
        unsafe {
            let mut block = bytes.as_ptr().cast::<BlockHeader>().sub(1);
            let mut size = (*block).size;
            let above = block.byte_add(size);
            let below = block.byte_sub((*block).below);
            if (*below).previous != below {
                self.unlink(below);
                size += (*below).size;
                block = below;
            }
            if above == self.mark {
                (self.mark, self.last) = (block, (*block).below);
                self.fresh += size;
                if self.fresh > self.retained {
                    self.shrink();
                }
                return;
            }
            if (*above).previous != above {
                self.unlink(above);
                size += (*above).size;
            }
            self.link(block, size);
        }
    }

    /// Commits enough for a fresh block of `size` bytes.
    #[cold]
    fn grow(&mut self, size: usize) -> Option<()> {
        let needed = Some(size - self.fresh).filter(|needed| *needed <= self.reserved)?;
        let more = needed.saturating_add(GROWTH).min(self.reserved);
        let top = NonNull::new(self.mark.cast::<u8>().wrapping_add(self.fresh))?;
        // SAFETY: the reserved bytes follow the fresh ones.
        unsafe { self.backing.commit(top, more) }.then(|| {
            (self.fresh, self.reserved) = (self.fresh + more, self.reserved - more);
        })
    }

    /// Releases all but half of what may be retained, so that the next free need not release again.
    #[cold]
    fn shrink(&mut self) {
        let kept = self.retained / 2;
        let top = NonNull::new(self.mark.cast::<u8>().wrapping_add(kept));
        if let (Some(pager), Some(top)) = (self.backing.0, top) {
            // SAFETY: nothing lies above the mark.
            unsafe { pager.release(top, self.fresh - kept) };
            (self.fresh, self.reserved) = (kept, self.reserved + self.fresh - kept);
        }
    }

    /// The head of the block's own list if it is large enough, or else any block of a higher list.
    unsafe fn fitting(&self, size: usize) -> Option<*mut BlockHeader> {
        let class = size.ilog2();
        let head = self.lists[class as usize];
        // SAFETY: a list's head is a free block.
        if !head.is_null() && unsafe { (*head).size } >= size {
            return Some(head);
        }
        let higher = self.occupied >> class >> 1;
        (higher != 0).then(|| self.lists[(class + 1 + higher.trailing_zeros()) as usize])
    }

    /// Gives back what an unlinked free block has beyond `size`.
    unsafe fn trim(&mut self, block: *mut BlockHeader, size: usize) {
        // SAFETY: the spare part lies within the block.
        unsafe {
            let spare = (*block).size - size;
            if spare != 0 {
                let rest = block.byte_add(size);
                ((*block).size, (*rest).below) = (size, size);
                self.link(rest, spare);
            }
        }
    }

    /// Makes `block` a free block of `size` bytes. A block in use lies above it.
    unsafe fn link(&mut self, block: *mut BlockHeader, size: usize) {
        let class = size.ilog2() as usize;
        let next = core::mem::replace(&mut self.lists[class], block);
        self.occupied |= 1 << class;
        // SAFETY: `block`, the block above it and `next` are headers of this arena.
        unsafe {
            ((*block).size, (*block).next, (*block).previous) = (size, next, null_mut());
            (*block.byte_add(size)).below = size;
            if !next.is_null() {
                (*next).previous = block;
            }
        }
    }

    unsafe fn unlink(&mut self, block: *mut BlockHeader) {
        // SAFETY: `block` is in a free list, and so are its neighbours.
        unsafe {
            let BlockHeader { size, next, previous, .. } = *block;
            if !next.is_null() {
                (*next).previous = previous;
            }
            if previous.is_null() {
                self.lists[size.ilog2() as usize] = next;
                self.occupied &= !(usize::from(next.is_null()) << size.ilog2());
            } else {
                (*previous).next = next;
            }
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn blocks_never_overlap_and_everything_comes_back(
            steps in prop::collection::vec((any::<bool>(), 0usize..3000), 0..200),
        ) {
            let mut arena = Arena::new(Region::new(Box::leak(Box::new_uninit_slice(1 << 16))));
            let whole = arena.reserved;
            let mut live: Vec<(NonNull<u8>, usize)> = Vec::new();
            for (allocate, n) in steps {
                if !allocate && !live.is_empty() {
                    // SAFETY: the block is live, and is forgotten here.
                    unsafe { arena.free(live.swap_remove(n % live.len()).0) };
                } else if let Some(block) = arena.allocate(n) {
                    let at = block.addr().get();
                    prop_assert_eq!(at % LINE, 0);
                    prop_assert!(live.iter().all(|(b, len)| at + n <= b.addr().get() || b.addr().get() + len <= at));
                    // SAFETY: the block has `n` bytes.
                    unsafe { block.write_bytes(0xff, n) };
                    live.push((block, n));
                }
            }
            for (block, _) in live {
                // SAFETY: the block is live.
                unsafe { arena.free(block) };
            }
            prop_assert_eq!((arena.fresh + arena.reserved, arena.occupied), (whole, 0));
            prop_assert!(arena.allocate(usize::MAX - 40).is_none());
        }
    }
}
