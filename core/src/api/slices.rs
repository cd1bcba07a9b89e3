//! Slices as the buffers of a collective. Where C passes a count beside a buffer, Rust takes it from
//! a slice's length, and every slice must be exactly as long as the call needs.

use core::marker::PhantomData;

use self::sealed::Layout;
use super::indexed::check_distinct;
use crate::arguments::{Blocks, Side};
use crate::datatype::{Datatype, TypeError};
use crate::runtime::Buffer;
use crate::store::Heap;
use crate::{Element, Error};

/// An address, the number of elements, and how they lie from there unless they are consecutive.
pub(super) type Source<'a> = (*const u8, usize, Option<Layout<'a>>);

#[expect(unnameable_types, reason = "they seal")]
pub(super) mod sealed {
    #[derive(Clone, Copy)]
    pub enum Layout<'a> {
        /// The length of each axis, and its stride in bytes.
        Axes(&'a [(usize, usize)]),
        /// The index of each element.
        Indices { indices: &'a [usize], are_written: bool },
    }

    pub trait OutputView<'b, T> {
        /// Elements that are borrowed for `'b`, and by nothing else.
        fn target(&self) -> super::Source<'_>;
    }

    pub trait Input<'b, T> {
        /// Elements that are borrowed for `'b`, or `None` in place.
        fn source(&self) -> Option<super::Source<'_>>;
    }
}

/// The input of a collective: a reference to a slice, array or vector, a [`View`](super::View), an
/// [`Indexed`](super::Indexed), or [`InPlace`].
pub trait Input<'b, T>: sealed::Input<'b, T> {}

impl<'b, T, I: sealed::Input<'b, T>> Input<'b, T> for I {}

/// What a call can receive into where it takes a view: a [`View`](super::View) or an
/// [`Indexed`](super::Indexed) that was made with `new_mut`.
pub trait OutputView<'b, T>: sealed::OutputView<'b, T> {}

impl<'b, T, O: sealed::OutputView<'b, T>> OutputView<'b, T> for O {}

/// Says that this rank's input lies in its output already, where the result for it will be.
#[derive(Clone, Copy, Debug)]
pub struct InPlace;

impl<T> sealed::Input<'_, T> for InPlace {
    #[inline(always)]
    fn source(&self) -> Option<Source<'_>> {
        None
    }
}

impl<'b, T, A: AsRef<[T]> + ?Sized> sealed::Input<'b, T> for &'b A {
    #[inline(always)]
    fn source(&self) -> Option<Source<'_>> {
        let slice = A::as_ref(*self);
        Some((slice.as_ptr().cast(), slice.len(), None))
    }
}

/// Elements whose borrow the caller keeps, or [`InPlace`].
pub(super) struct Slice<'a, T> {
    /// The first element and the length.
    data: Option<(*const u8, usize)>,
    /// The layout of a view, and where to make its datatype.
    view: Option<(Layout<'a>, Heap)>,
    in_place: bool,
    count: usize,
    element: PhantomData<T>,
}

impl<'a, T> Slice<'a, T> {
    /// An input whose count is its length.
    #[inline(always)]
    pub(super) fn input<'b>(input: &'a impl Input<'b, T>, heap: Heap) -> Self {
        let Some(source) = input.source() else { return Self::new(None) };
        Self::laid_out(source, heap)
    }

    /// An output whose count is its number of elements.
    pub(super) fn output_view<'b>(output: &'a impl OutputView<'b, T>, heap: Heap) -> Self {
        Self::laid_out(output.target(), heap)
    }

    #[inline(always)]
    fn laid_out((start, len, layout): Source<'a>, heap: Heap) -> Self {
        Self { view: layout.map(|layout| (layout, heap)), ..Self::new(Some((start, len))) }
    }

    /// An input that can only be a slice.
    #[inline(always)]
    pub(super) fn of(data: &[T]) -> Self {
        Self::new(Some((data.as_ptr().cast(), data.len())))
    }

    /// An output whose count is its length.
    #[inline(always)]
    pub(super) fn output(data: &mut [T]) -> Self {
        Self::new(Some((data.as_mut_ptr().cast_const().cast(), data.len())))
    }

    #[inline(always)]
    fn new(data: Option<(*const u8, usize)>) -> Self {
        let count = data.map_or(0, |(_, len)| len);
        Self { data, view: None, in_place: data.is_none(), count, element: PhantomData }
    }

    /// The length, unless it is in place.
    #[inline(always)]
    pub(super) fn len(&self) -> Option<usize> {
        self.data.map(|(_, len)| len)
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

    pub(super) fn cut(self, counts: Counts<'a>) -> Cut<'a, T> {
        Cut { whole: self, counts }
    }
}

impl<T: Element> Slice<'_, T> {
    /// All of it, for a send or a receive.
    pub(super) fn whole(&self) -> Result<Buffer, Error> {
        Ok(self.elements(self.count as u64)?.0)
    }
}

impl<T: Element> Side for Slice<'_, T> {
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
        match self.view {
            _ if len as u64 != count => Err(Error::Length { given: len as u64, needed: count }),
            None => Ok((Buffer::elements(start.cast::<T>(), len), size)),
            Some((layout, heap)) => Ok((scattered::<T>(heap, (start, len), layout)?, size)),
        }
    }
}

/// The buffer of a view that has `len` elements.
fn scattered<T: Element>(
    heap: Heap,
    (start, len): (*const u8, usize),
    layout: Layout<'_>,
) -> Result<Buffer, Error> {
    if size_of::<T>() == 0 || len == 0 {
        return Ok(Buffer::EMPTY);
    }
    if let Layout::Indices { indices, are_written: true } = layout {
        check_distinct(heap, indices)?;
    }
    let datatype = Datatype::of_element::<T>(heap).and_then(|one| match layout {
        Layout::Axes(axes) => axes
            .iter()
            .try_rfold(one, |row, &(len, stride)| row.hvector(heap, len as u64, 1, stride as i64)),
        Layout::Indices { indices, .. } => {
            one.hindexed(heap, indices.iter().map(|index| ((index * size_of::<T>()) as i64, 1)))
        }
    });
    match datatype {
        Ok(datatype) => Buffer::new(start, 1, &datatype),
        Err(TypeError::Memory(error)) => Err(error.into()),
        Err(_) => Err(Error::TooLarge),
    }
}

/// The send side and the receive side.
pub(super) type Sides<'a, T> = (Slice<'a, T>, Slice<'a, T>);

/// An input and an output that have one count.
#[inline(always)]
pub(super) fn with_count<'a, T>(
    count: usize,
    input: Slice<'a, T>,
    output: &mut [T],
) -> Sides<'a, T> {
    (input.with_count(count), Slice::output(output).with_count(count))
}

/// The sides of a reduction, whose count is the length of the operands.
#[inline(always)]
pub(super) fn vectors<'a, T>(input: Slice<'a, T>, output: &mut [T]) -> Sides<'a, T> {
    with_count(input.len().unwrap_or(output.len()), input, output)
}

/// The lengths of a slice's blocks.
#[derive(Clone, Copy)]
pub(super) enum Counts<'a> {
    Listed(&'a [usize]),
    /// All have this one.
    Each(usize),
}

/// A slice that is cut into consecutive blocks, which must cover it.
pub(super) struct Cut<'a, T> {
    whole: Slice<'a, T>,
    counts: Counts<'a>,
}

/// Refuses `counts` unless there are `n`.
pub(super) fn one_each(counts: &[usize], n: usize) -> Result<&[usize], Error> {
    let wrong = Error::Counts { given: counts.len() as u64, needed: n as u64 };
    if counts.len() == n { Ok(counts) } else { Err(wrong) }
}

impl<T: Element> Blocks for Cut<'_, T> {
    type Error = Error;

    fn is_in_place(&self) -> bool {
        self.whole.in_place
    }

    fn cut(&self, blocks: &mut [Buffer]) -> Result<(), Error> {
        let n = blocks.len();
        let (listed, each) = match self.counts {
            Counts::Listed(counts) => (one_each(counts, n)?, 0),
            Counts::Each(count) => (&[][..], count),
        };
        let counts = (0..n).map(|block| listed.get(block).copied().unwrap_or(each));
        let (whole, _) =
            self.whole.elements(counts.clone().fold(0, usize::saturating_add) as u64)?;
        let mut end = 0;
        for (block, count) in blocks.iter_mut().zip(counts) {
            let bytes = (count * size_of::<T>()) as u64;
            *block = whole.slice(end, bytes);
            end += bytes;
        }
        Ok(())
    }

    fn exact_count(&self, block: u32) -> Option<u64> {
        let Counts::Listed(counts) = self.counts else { return None };
        counts.get(block as usize).map(|&count| count as u64)
    }
}
