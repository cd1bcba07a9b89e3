//! The elements of a slice that a list of indices picks.

use core::fmt;
use core::marker::PhantomData;

use super::slices::Source;
use super::slices::sealed::{self, Layout};
use crate::store::Heap;
use crate::{Error, ViewError};

/// The elements of a slice at a list of indices, which travel in the order of that list. `B` is the
/// borrow that it stands for: `&[T]` or `&mut [T]`. It can go wherever a [`View`](super::View) can.
///
/// ```
/// use rondo_core::{Indexed, Tag};
///
/// rondo_sim::run(1, |world| {
///     world.send_view(Indexed::new(b"abcdef", &[4, 0, 4])?, 0, Tag(0))?;
///     let mut text = *b".....";
///     world.recv_view(Indexed::new_mut(&mut text, &[3, 1, 0])?, 0, Tag(0))?;
///     assert_eq!(&text, b"ea.e.");
///     Ok(())
/// });
/// ```
#[derive(Clone, Copy)]
pub struct Indexed<'i, B> {
    /// The start of the slice.
    start: *mut u8,
    /// Each is below the length of the slice.
    indices: &'i [usize],
    borrow: PhantomData<B>,
}

// SAFETY: it gives no access that its borrow does not.
unsafe impl<B: Send> Send for Indexed<'_, B> {}
// SAFETY: as above.
unsafe impl<B: Sync> Sync for Indexed<'_, B> {}

impl<'i, 'a, T> Indexed<'i, &'a [T]> {
    /// The elements of `data` at `indices`, which may repeat.
    pub fn new(data: &'a [T], indices: &'i [usize]) -> Result<Self, Error> {
        Self::checked(data.as_ptr().cast_mut().cast(), data.len(), indices)
    }
}

impl<'i, 'a, T> Indexed<'i, &'a mut [T]> {
    /// As [`Indexed::new`], for elements that may be written. If an index repeats, the call that is to
    /// write them gives [`ViewError::Repeated`].
    pub fn new_mut(data: &'a mut [T], indices: &'i [usize]) -> Result<Self, Error> {
        Self::checked(data.as_mut_ptr().cast(), data.len(), indices)
    }
}

impl<'i, B> Indexed<'i, B> {
    fn checked(start: *mut u8, len: usize, indices: &'i [usize]) -> Result<Self, Error> {
        match indices.iter().find(|index| **index >= len) {
            Some(&index) => Err(ViewError::Index { index, len }.into()),
            None => Ok(Self { start, indices, borrow: PhantomData }),
        }
    }

    fn elements(&self, are_written: bool) -> Source<'_> {
        let indices = self.indices;
        (self.start, indices.len(), Some(Layout::Indices { indices, are_written }))
    }
}

/// The parts of a buffer are written in any order, and a collective may read them back.
pub(super) fn check_distinct(heap: Heap, indices: &[usize]) -> Result<(), Error> {
    if indices.is_sorted_by(|a, b| a < b) {
        return Ok(());
    }
    let mut sorted = heap.array(indices.iter().copied())?;
    sorted.sort_unstable();
    let repeated = sorted.windows(2).find(|pair| pair[0] == pair[1]);
    repeated.map_or(Ok(()), |pair| Err(ViewError::Repeated(pair[0]).into()))
}

impl<'b, T> sealed::Input<'b, T> for Indexed<'_, &'b [T]> {
    fn source(&self) -> Option<Source<'_>> {
        Some(self.elements(false))
    }
}

impl<'b, T> sealed::OutputView<'b, T> for Indexed<'_, &'b mut [T]> {
    fn target(&self) -> Source<'_> {
        self.elements(true)
    }
}

impl<B> fmt::Debug for Indexed<'_, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Indexed").field("indices", &self.indices).finish_non_exhaustive()
    }
}
