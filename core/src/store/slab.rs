//! A pool of equal entries with a high-water mark, a free list and generations.

use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ops::{Index, IndexMut};
use core::ptr::NonNull;

use super::pager::GROWTH;
use super::{Backing, Region};

/// The position of a live entry. Only a slab makes one, and whoever removes the entry forgets
/// every copy first. What comes from outside the engine is a handle, which is checked.
pub(crate) struct Slot<T>(core::num::NonZeroU32, PhantomData<fn() -> T>);

impl<T> Clone for Slot<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Slot<T> {}

impl<T> PartialEq for Slot<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

/// A handle is a position in the low bits, and the entry's generation above them.
const INDEX_BITS: u32 = 24;
/// As many as leave a handle within the 26 bits that the C interface has for one.
const GENERATIONS: u32 = 4;
/// Positions count from 1, so that no handle is 0.
pub(crate) const MAX_ENTRIES: u32 = (1 << INDEX_BITS) - 1;

struct SlabEntry<T> {
    value: MaybeUninit<T>,
    next_free: Option<Slot<T>>,
    /// Counts its insertions and removals. So it is odd while the entry is live, and half of it is the generation.
    changes: u32,
}

impl<T> SlabEntry<T> {
    #[inline(always)]
    fn is_live(&self) -> bool {
        self.changes % 2 == 1
    }
}

pub(crate) struct Slab<T> {
    entries: NonNull<SlabEntry<T>>,
    capacity: u32,
    /// Entries up to here have been used, and no other has been touched.
    mark: u32,
    /// Entries up to here are writable.
    committed: u32,
    free: Option<Slot<T>>,
    backing: Backing,
}

impl<T> Slab<T> {
    pub(crate) fn storage_bytes(capacity: u32) -> usize {
        super::bytes_for::<SlabEntry<T>>(capacity as usize)
    }

    pub(crate) fn new(region: &mut Region, capacity: u32) -> Option<Self> {
        let capacity = capacity.min(MAX_ENTRIES);
        let (entries, backing) = (region.reserve_array(capacity as usize)?, region.backing());
        Some(Self { entries, capacity, mark: 0, committed: 0, free: None, backing })
    }

    /// Makes more entries writable, and says whether it could.
    #[cold]
    fn grow(&mut self) -> bool {
        let more =
            (self.capacity - self.mark).min(GROWTH.div_ceil(size_of::<SlabEntry<T>>()) as u32);
        // SAFETY: the entries are within the capacity.
        if unsafe { self.backing.commit(self.entries.add(self.mark as usize), more as usize) } {
            self.committed += more;
        }
        self.mark < self.committed
    }

    pub(crate) fn capacity(&self) -> u32 {
        self.capacity
    }

    /// The most entries that it has had at once.
    pub(crate) fn peak(&self) -> u32 {
        self.mark
    }

    #[inline(always)]
    fn entry(&self, slot: Slot<T>) -> *mut SlabEntry<T> {
        self.entries.as_ptr().wrapping_add(slot.0.get() as usize).wrapping_sub(1)
    }

    /// Builds a value in place, unless the slab is full.
    #[inline(always)]
    pub(crate) fn insert(&mut self, make: impl FnOnce() -> T) -> Option<Slot<T>> {
        // SAFETY: a free entry is below the mark, and the mark stays within what is committed.
        unsafe {
            let slot = match self.free {
                Some(slot) => {
                    self.free = (*self.entry(slot)).next_free;
                    slot
                }
                None => {
                    if self.mark == self.committed && !self.grow() {
                        return None;
                    }
                    self.mark += 1;
                    let slot = Slot(self.mark.try_into().ok()?, PhantomData);
                    let value = MaybeUninit::uninit();
                    self.entry(slot).write(SlabEntry { value, next_free: None, changes: 0 });
                    slot
                }
            };
            let entry = &mut *self.entry(slot);
            entry.value.write(make());
            entry.changes += 1;
            Some(slot)
        }
    }

    #[inline(always)]
    pub(crate) fn remove(&mut self, slot: Slot<T>) {
        // SAFETY: a slot names a live entry.
        unsafe {
            let entry = &mut *self.entry(slot);
            debug_assert!(entry.is_live());
            entry.changes = entry.changes.wrapping_add(1);
            entry.next_free = self.free.replace(slot);
            entry.value.assume_init_drop();
        }
    }

    #[inline(always)]
    pub(crate) fn handle(&self, slot: Slot<T>) -> u32 {
        // SAFETY: a slot names a live entry.
        slot.0.get() | (unsafe { (*self.entry(slot)).changes } / 2 % GENERATIONS) << INDEX_BITS
    }

    /// The live entry that `handle` names.
    #[inline(always)]
    pub(crate) fn find(&self, handle: u32) -> Option<Slot<T>> {
        self.live(handle & MAX_ENTRIES).filter(|slot| self.handle(*slot) == handle)
    }

    /// The highest position that has ever been live.
    pub(crate) fn most_used(&self) -> u32 {
        self.mark
    }

    #[inline(always)]
    pub(crate) fn live(&self, position: u32) -> Option<Slot<T>> {
        let slot = Slot(position.try_into().ok()?, PhantomData);
        // SAFETY: entries up to the mark are initialized.
        (position <= self.mark && unsafe { (*self.entry(slot)).is_live() }).then_some(slot)
    }

    /// Every live value, in time proportional to the most that there have ever been.
    pub(crate) fn values(&self) -> impl Iterator<Item = &T> {
        (1..=self.mark).filter_map(|position| self.live(position)).map(|slot| &self[slot])
    }
}

impl<T> Index<Slot<T>> for Slab<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, slot: Slot<T>) -> &T {
        // SAFETY: a slot names a live entry.
        unsafe {
            debug_assert!((*self.entry(slot)).is_live());
            (*self.entry(slot)).value.assume_init_ref()
        }
    }
}

impl<T> IndexMut<Slot<T>> for Slab<T> {
    #[inline(always)]
    fn index_mut(&mut self, slot: Slot<T>) -> &mut T {
        // SAFETY: a slot names a live entry.
        unsafe {
            debug_assert!((*self.entry(slot)).is_live());
            (*self.entry(slot)).value.assume_init_mut()
        }
    }
}
