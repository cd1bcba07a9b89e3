//! Slices as the buffers of a collective. Where C passes a count beside a buffer, Rust takes it from
//! a slice's length, and every slice must be exactly as long as the call needs.

use core::marker::PhantomData;

use crate::Error;
use crate::arguments::{Blocks, Side};
use crate::runtime::Buffer;
use crate::store::{Array, Heap};

/// A slice whose borrow the caller keeps, or [`InPlace`](super::InPlace).
pub(super) struct Slice<T> {
    /// The first element and the length.
    data: Option<(*const u8, usize)>,
    in_place: bool,
    count: usize,
    element: PhantomData<T>,
}

impl<T> Slice<T> {
    /// An input whose count is its length.
    #[inline(always)]
    pub(super) fn input(data: Option<&[T]>) -> Self {
        Self::new(data.map(|data| (data.as_ptr().cast(), data.len())))
    }

    /// An output whose count is its length.
    #[inline(always)]
    pub(super) fn output(data: &mut [T]) -> Self {
        Self::new(Some((data.as_mut_ptr().cast_const().cast(), data.len())))
    }

    #[inline(always)]
    fn new(data: Option<(*const u8, usize)>) -> Self {
        let count = data.map_or(0, |(_, len)| len);
        Self { data, in_place: data.is_none(), count, element: PhantomData }
    }

    #[inline(always)]
    pub(super) fn with_count(self, count: usize) -> Self {
        Self { count, ..self }
    }

    /// For the output of a scatter, where an empty slice stands for `MPI_IN_PLACE`.
    #[inline(always)]
    pub(super) fn in_place_if_empty(self) -> Self {
        Self { in_place: self.count == 0, ..self }
    }

    pub(super) fn cut(self, counts: Counts<'_>) -> Cut<'_, T> {
        Cut { whole: self, counts }
    }
}

impl<T> Side for Slice<T> {
    type Error = Error;

    #[inline(always)]
    fn is_in_place(&self) -> bool {
        self.in_place
    }

    #[inline(always)]
    fn count(&self) -> Result<u64, Error> {
        Ok(self.count as u64)
    }

    #[inline(always)]
    fn elements(&self, count: u64) -> Result<(Buffer, u64), Error> {
        let ((start, len), size) = (self.data.ok_or(Error::InPlace)?, size_of::<T>() as u64);
        if len as u64 == count {
            Ok((Buffer::contiguous(start, count * size), size))
        } else {
            Err(Error::Length { given: len as u64, needed: count })
        }
    }
}

/// The lengths of a slice's blocks.
#[derive(Clone, Copy)]
pub(super) enum Counts<'a> {
    Listed(&'a [usize]),
    /// All have this one.
    Each(usize),
    /// All have an equal share of this one.
    Shared(usize),
}

/// A slice that is cut into consecutive blocks, which must cover it.
pub(super) struct Cut<'a, T> {
    whole: Slice<T>,
    counts: Counts<'a>,
}

/// Refuses `counts` unless there are `n`.
pub(super) fn one_each(counts: &[usize], n: usize) -> Result<&[usize], Error> {
    let wrong = Error::Counts { given: counts.len() as u64, needed: n as u64 };
    if counts.len() == n { Ok(counts) } else { Err(wrong) }
}

impl<T> Blocks for Cut<'_, T> {
    type Error = Error;

    fn is_in_place(&self) -> bool {
        self.whole.in_place
    }

    fn cut(&self, heap: Heap, n: usize) -> Result<Array<Buffer>, Error> {
        let (listed, each) = match self.counts {
            Counts::Listed(counts) => (one_each(counts, n)?, 0),
            Counts::Each(count) => (&[][..], count),
            Counts::Shared(len) => (&[][..], len.div_ceil(n.max(1))),
        };
        let counts = (0..n).map(|block| listed.get(block).copied().unwrap_or(each));
        let (whole, _) =
            self.whole.elements(counts.clone().fold(0, usize::saturating_add) as u64)?;
        whole.blocks::<T>(heap, counts)
    }

    fn exact_count(&self, block: u32) -> Option<u64> {
        let Counts::Listed(counts) = self.counts else { return None };
        counts.get(block as usize).map(|&count| count as u64)
    }
}
