//! A hash table of the entries of a slab, which keeps those with equal keys in order.

use core::ptr::NonNull;

use super::{EXACT, Pattern};
use crate::store::{Backing, Linked, List, Region, Slab, Slot, bytes_for};

pub(super) trait Keyed {
    fn pattern(&self) -> &Pattern;
}

/// Chains that double in number, within lent room, whenever the entries outnumber them. A job
/// with few outstanding messages touches a cache line or two.
///
/// The key of an entry is its pattern with the wildcards of `KIND`, which also numbers the link that it uses.
pub(super) struct Table<T, const KIND: usize = EXACT> {
    chains: NonNull<List<T, KIND>>,
    mask: usize,
    len: usize,
    backing: Backing,
}

impl<T: Keyed + Linked<KIND>, const KIND: usize> Table<T, KIND> {
    /// Enough for the entries of a full slab never to outnumber the chains.
    fn room(slab_capacity: u32) -> usize {
        (slab_capacity as usize).next_power_of_two()
    }

    pub(super) fn storage_bytes(slab_capacity: u32) -> usize {
        bytes_for::<List<T, KIND>>(Self::room(slab_capacity))
    }

    pub(super) fn new(region: &mut Region, slab: &Slab<T>) -> Option<Self> {
        let (chains, backing) =
            (region.reserve_array(Self::room(slab.capacity()))?, region.backing());
        // SAFETY: there is room for at least one chain.
        unsafe { backing.commit(chains, 1).then(|| chains.write(List::EMPTY)) }?;
        Some(Self { chains, mask: 0, len: 0, backing })
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn key(entry: &T) -> Pattern {
        entry.pattern().widened(KIND)
    }

    #[inline(always)]
    fn chain(&mut self, pattern: &Pattern) -> &mut List<T, KIND> {
        // SAFETY: the chains up to the mask are initialized.
        unsafe { self.chains.add(pattern.hash() & self.mask).as_mut() }
    }

    #[inline(always)]
    pub(super) fn insert(&mut self, slab: &mut Slab<T>, slot: Slot<T>) {
        if self.len > self.mask {
            self.grow(slab);
        }
        self.len += 1;
        self.chain(&Self::key(&slab[slot])).push(slab, slot);
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, slab: &mut Slab<T>, slot: Slot<T>) {
        self.len -= 1;
        self.chain(&Self::key(&slab[slot])).remove(slab, slot);
    }

    #[inline(always)]
    pub(super) fn find(
        &mut self,
        slab: &Slab<T>,
        pattern: &Pattern,
        wanted: impl Fn(&T) -> bool,
    ) -> Option<Slot<T>> {
        self.chain(pattern).find(slab, |entry| Self::key(entry) == *pattern && wanted(entry))
    }

    /// Deals each chain, in order, between itself and its new twin. Without memory for the twins,
    /// the chains just get longer.
    #[cold]
    fn grow(&mut self, slab: &mut Slab<T>) {
        let count = self.mask + 1;
        // SAFETY: the slab holds more than `count` entries, so there is room for twice that.
        if !unsafe { self.backing.commit(self.chains.add(count), count) } {
            return;
        }
        self.mask += count;
        for index in 0..count {
            // SAFETY: as above.
            let mut old = unsafe {
                self.chains.add(index + count).write(List::EMPTY);
                self.chains.add(index).replace(List::EMPTY)
            };
            while let Some(slot) = old.pop(slab) {
                self.chain(&Self::key(&slab[slot])).push(slab, slot);
            }
        }
    }
}
