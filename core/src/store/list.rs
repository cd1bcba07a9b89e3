//! First-in, first-out lists threaded through the entries of a slab.

use super::slab::{Slab, Slot};

/// An entry's place in one list.
pub(crate) struct Link<T> {
    next: Option<Slot<T>>,
    previous: Option<Slot<T>>,
}

impl<T> Link<T> {
    pub(crate) const NONE: Self = Self { next: None, previous: None };
}

/// An entry that can be in one list for each `LINK` that it implements.
pub(crate) trait Linked<const LINK: usize = 0>: Sized {
    fn link(&self) -> &Link<Self>;
    fn link_mut(&mut self) -> &mut Link<Self>;
}

pub(crate) struct List<T, const LINK: usize = 0> {
    first: Option<Slot<T>>,
    last: Option<Slot<T>>,
}

impl<T, const LINK: usize> Default for List<T, LINK> {
    fn default() -> Self {
        Self { first: None, last: None }
    }
}

impl<T: Linked<LINK>, const LINK: usize> List<T, LINK> {
    pub(crate) const EMPTY: Self = Self { first: None, last: None };

    #[inline(always)]
    pub(crate) fn first(&self) -> Option<Slot<T>> {
        self.first
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.first.is_none()
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, slab: &mut Slab<T>, slot: Slot<T>) {
        let previous = self.last.replace(slot);
        *slab[slot].link_mut() = Link { next: None, previous };
        match previous {
            Some(previous) => slab[previous].link_mut().next = Some(slot),
            None => self.first = Some(slot),
        }
    }

    /// `slot` must be in this list.
    #[inline(always)]
    pub(crate) fn remove(&mut self, slab: &mut Slab<T>, slot: Slot<T>) {
        let Link { next, previous } = *slab[slot].link();
        match previous {
            Some(previous) => slab[previous].link_mut().next = next,
            None => self.first = next,
        }
        match next {
            Some(next) => slab[next].link_mut().previous = previous,
            None => self.last = previous,
        }
    }

    #[inline(always)]
    pub(crate) fn pop(&mut self, slab: &mut Slab<T>) -> Option<Slot<T>> {
        let slot = self.first?;
        self.remove(slab, slot);
        Some(slot)
    }

    /// The entry that follows `slot` in its list.
    pub(crate) fn after(slab: &Slab<T>, slot: Slot<T>) -> Option<Slot<T>> {
        slab[slot].link().next
    }

    /// The entry that `slot` follows in its list.
    pub(crate) fn before(slab: &Slab<T>, slot: Slot<T>) -> Option<Slot<T>> {
        slab[slot].link().previous
    }

    /// The earliest entry that is `wanted`.
    #[inline(always)]
    pub(crate) fn find(&self, slab: &Slab<T>, wanted: impl Fn(&T) -> bool) -> Option<Slot<T>> {
        let mut slot = self.first?;
        while !wanted(&slab[slot]) {
            slot = slab[slot].link().next?;
        }
        Some(slot)
    }
}
