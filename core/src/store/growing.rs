//! A list in a heap that can get longer.

use core::ops::{Deref, DerefMut};

use super::{Array, Heap, OutOfMemory};

/// It takes no memory while it is new. The places past its end hold defaults.
#[derive(Default)]
pub(crate) struct Growing<T> {
    places: Option<Array<T>>,
    len: usize,
}

impl<T: Default> Growing<T> {
    pub(crate) fn insert(&mut self, heap: Heap, index: usize, item: T) -> Result<(), OutOfMemory> {
        if self.places.as_ref().is_none_or(|places| places.len() == self.len) {
            let mut wider = heap.array((0..(2 * self.len).max(2)).map(|_| T::default()))?;
            wider[..self.len].swap_with_slice(self);
            self.places = Some(wider);
        }
        self.len += 1;
        let moved = &mut self[index..];
        moved.rotate_right(1);
        moved[0] = item;
        Ok(())
    }

    /// Gives the item's index.
    pub(crate) fn push(&mut self, heap: Heap, item: T) -> Result<usize, OutOfMemory> {
        self.insert(heap, self.len, item).map(|()| self.len - 1)
    }

    pub(crate) fn remove(&mut self, index: usize) {
        let moved = &mut self[index..];
        moved[0] = T::default();
        moved.rotate_left(1);
        self.len -= 1;
    }
}

impl<T> Deref for Growing<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        self.places.as_ref().map_or(&[], |places| &places[..self.len])
    }
}

impl<T> DerefMut for Growing<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        self.places.as_mut().map_or(&mut [], |places| &mut places[..self.len])
    }
}
