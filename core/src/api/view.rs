//! Parts of arrays that are not contiguous, and the calls that send and receive them where they lie.

use core::fmt;
use core::marker::PhantomData;
use core::ops::{Index, IndexMut, Range};

use super::collective::sealed::Form;
use super::slices::sealed::{self, Layout};
use super::slices::{Slice, Source};
use super::{Comm, Input, OutputView, Request, Scope};
use crate::runtime::SendMode;
use crate::seam::Shell;
use crate::{Element, Error, Status, Tag, ViewError};

/// A box of evenly spaced elements in an array of `AXES` axes, in which the last index changes fastest.
/// `B` is the borrow that it stands for: `&[T]` or `&mut [T]`.
///
/// Its elements travel in the order of their indices, so the other end may use a slice, or a view of
/// any other shape. One that is only read is an [`Input`], and one that may be written an [`OutputView`].
///
/// ```
/// use rondo_core::{Tag, View};
///
/// rondo_sim::run(1, |world| {
///     let matrix = *b"abcdefghijkl";
///     let column = View::new(&matrix, [3, 4])?.part([0..3, 1..2])?;
///     world.send_view(column, 0, Tag(0))?;
///
///     let mut text = *b"......";
///     world.recv_view(View::new_mut(&mut text, [6])?.step_by([2])?, 0, Tag(0))?;
///     assert_eq!(&text, b"b.f.j.");
///     Ok(())
/// });
/// ```
#[derive(Clone, Copy)]
pub struct View<B, const AXES: usize> {
    /// The element whose indices are all 0. Different indices give different elements.
    start: *mut u8,
    /// The length of each axis, and its stride in bytes.
    axes: [(usize, usize); AXES],
    borrow: PhantomData<B>,
}

// SAFETY: a view gives no access that its borrow does not.
unsafe impl<B: Send, const AXES: usize> Send for View<B, AXES> {}
// SAFETY: as above.
unsafe impl<B: Sync, const AXES: usize> Sync for View<B, AXES> {}

impl<'a, T, const AXES: usize> View<&'a [T], AXES> {
    /// All of `data`, as an array whose axes have the lengths in `shape`.
    pub fn new(data: &'a [T], shape: [usize; AXES]) -> Result<Self, Error> {
        Self::whole(data.as_ptr().cast_mut(), data.len(), shape)
    }
}

impl<'a, T, const AXES: usize> View<&'a mut [T], AXES> {
    /// As [`View::new`], for elements that may be written.
    pub fn new_mut(data: &'a mut [T], shape: [usize; AXES]) -> Result<Self, Error> {
        Self::whole(data.as_mut_ptr(), data.len(), shape)
    }

    /// Lends the elements for reading.
    pub fn as_ref(&self) -> View<&[T], AXES> {
        self.alias()
    }

    /// Lends the elements for writing.
    pub fn as_mut(&mut self) -> View<&mut [T], AXES> {
        self.alias()
    }
}

impl<B, const AXES: usize> View<B, AXES> {
    fn whole<T>(start: *mut T, len: usize, shape: [usize; AXES]) -> Result<Self, Error> {
        let (mut axes, mut count) = (shape.map(|len| (len, 0)), 1usize);
        for (own, stride) in axes.iter_mut().rev() {
            *stride = count.wrapping_mul(size_of::<T>());
            count = count.checked_mul(*own).ok_or(ViewError::Shape { len })?;
        }
        if count != len {
            return Err(ViewError::Shape { len }.into());
        }
        Ok(Self { start: start.cast(), axes, borrow: PhantomData })
    }

    /// The same elements under another borrow, which the caller must be able to give.
    fn alias<C>(&self) -> View<C, AXES> {
        View { start: self.start, axes: self.axes, borrow: PhantomData }
    }

    /// The length of each axis.
    pub fn shape(&self) -> [usize; AXES] {
        self.axes.map(|(len, _)| len)
    }

    /// The product wraps only on its way to 0.
    fn len(&self) -> usize {
        self.shape().into_iter().fold(1, usize::wrapping_mul)
    }

    /// The elements whose indices lie in `ranges`. They are counted from 0 again.
    pub fn part(self, ranges: [Range<usize>; AXES]) -> Result<Self, Error> {
        ranges
            .into_iter()
            .enumerate()
            .try_fold(self, |view, (axis, range)| view.narrow(axis, range))
    }

    /// The first element along each axis, and then each that is its step further on.
    pub fn step_by(mut self, steps: [usize; AXES]) -> Result<Self, Error> {
        for (axis, ((len, stride), step)) in self.axes.iter_mut().zip(steps).enumerate() {
            if step == 0 {
                return Err(ViewError::Step(axis).into());
            }
            *len = len.div_ceil(step);
            *stride = stride.wrapping_mul(if *len > 1 { step } else { 1 });
        }
        Ok(self)
    }

    /// The same elements with two axes exchanged, which changes the order that they travel in. For a
    /// matrix, `swap_axes(0, 1)` is the transpose.
    pub fn swap_axes(mut self, first: usize, second: usize) -> Result<Self, Error> {
        if first.max(second) >= AXES {
            return Err(ViewError::Axis(first.max(second)).into());
        }
        self.axes.swap(first, second);
        Ok(self)
    }

    /// The elements before `index` along `axis`, and the rest. One can be received into while the
    /// other is sent or computed on, although they are interleaved in memory.
    pub fn split_at(self, axis: usize, index: usize) -> Result<(Self, Self), Error> {
        let &(len, _) = self.axes.get(axis).ok_or(ViewError::Axis(axis))?;
        Ok((self.alias().narrow(axis, 0..index)?, self.narrow(axis, index..len)?))
    }

    fn narrow(mut self, axis: usize, Range { start, end }: Range<usize>) -> Result<Self, Error> {
        let (len, stride) = self.axes[axis];
        if start > end || end > len {
            return Err(ViewError::Range { axis, start, end, len }.into());
        }
        self.start = self.start.wrapping_add(start.wrapping_mul(stride));
        self.axes[axis].0 = end - start;
        Ok(self)
    }

    #[track_caller]
    fn address(&self, indices: [usize; AXES]) -> *mut u8 {
        let is_inside = indices.iter().zip(self.axes).all(|(index, (len, _))| *index < len);
        assert!(is_inside, "{indices:?} is outside a view of the shape {:?}", self.shape());
        let offsets = indices.iter().zip(self.axes).map(|(index, (_, stride))| index * stride);
        self.start.wrapping_add(offsets.sum())
    }
}

impl<'b, T, const AXES: usize> sealed::Input<'b, T> for View<&'b [T], AXES> {
    fn source(&self) -> Option<Source<'_>> {
        Some((self.start, self.len(), Some(Layout::Axes(&self.axes))))
    }
}

impl<'b, T, const AXES: usize> sealed::OutputView<'b, T> for View<&'b mut [T], AXES> {
    fn target(&self) -> Source<'_> {
        (self.start, self.len(), Some(Layout::Axes(&self.axes)))
    }
}

impl<T, const AXES: usize> Index<[usize; AXES]> for View<&[T], AXES> {
    type Output = T;

    fn index(&self, indices: [usize; AXES]) -> &T {
        // SAFETY: it is one of the borrowed elements.
        unsafe { &*self.address(indices).cast() }
    }
}

impl<T, const AXES: usize> Index<[usize; AXES]> for View<&mut [T], AXES> {
    type Output = T;

    fn index(&self, indices: [usize; AXES]) -> &T {
        // SAFETY: it is one of the borrowed elements.
        unsafe { &*self.address(indices).cast() }
    }
}

impl<T, const AXES: usize> IndexMut<[usize; AXES]> for View<&mut [T], AXES> {
    fn index_mut(&mut self, indices: [usize; AXES]) -> &mut T {
        // SAFETY: it is one of the borrowed elements, which no other view has.
        unsafe { &mut *self.address(indices).cast() }
    }
}

impl<B, const AXES: usize> fmt::Debug for View<B, AXES> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("View").field("shape", &self.shape()).finish_non_exhaustive()
    }
}

impl<S: Shell> Comm<'_, S> {
    /// As [`Comm::send`], from a [`View`] or an [`Indexed`](super::Indexed).
    pub fn send_view<'b, T: Element>(
        &self,
        data: impl Input<'b, T>,
        to: u32,
        tag: Tag,
    ) -> Result<(), Error> {
        let buffer = Slice::input(&data, self.runtime.heap()).whole()?;
        // SAFETY: the elements are borrowed until the send has completed.
        unsafe { self.runtime.send_as(&"send", (&self.inner, to, tag), &buffer) }
    }

    /// As [`Comm::recv`], into a [`View`] or an [`Indexed`](super::Indexed).
    pub fn recv_view<'b, T: Element>(
        &self,
        data: impl OutputView<'b, T>,
        from: impl Into<Option<u32>>,
        tag: impl Into<Option<Tag>>,
    ) -> Result<Status, Error> {
        let (from, tag) = (from.into(), tag.into());
        let buffer = Slice::output_view(&data, self.runtime.heap()).whole()?;
        // SAFETY: the elements are borrowed until the receive has completed.
        unsafe { self.runtime.recv_as(&"recv", (&self.inner, from, tag), &buffer) }?
            .check_elements(size_of::<T>())
    }
}

impl<'scope, S: Shell> Scope<'scope, '_, S> {
    /// As [`Scope::send`], from a [`View`] or an [`Indexed`](super::Indexed).
    pub fn send_view<T: Element>(
        &self,
        data: impl Input<'scope, T>,
        to: u32,
        tag: Tag,
    ) -> Result<Request<'scope, S>, Error> {
        let (comm, heap) = self.place();
        let buffer = Slice::input(&data, heap).whole()?;
        // SAFETY: the elements are borrowed until the scope has completed the request.
        self.begin(&"isend", |runtime| unsafe {
            runtime.isend(comm, to, tag, &buffer, SendMode::Standard)
        })
    }

    /// As [`Scope::recv`], into a [`View`] or an [`Indexed`](super::Indexed).
    pub fn recv_view<T: Element>(
        &self,
        data: impl OutputView<'scope, T>,
        from: impl Into<Option<u32>>,
        tag: impl Into<Option<Tag>>,
    ) -> Result<Request<'scope, S>, Error> {
        let ((comm, heap), from, tag) = (self.place(), from.into(), tag.into());
        let buffer = Slice::output_view(&data, heap).whole()?;
        // SAFETY: the elements are borrowed until the scope has completed the request.
        self.begin_receive::<T>(|runtime| unsafe { runtime.irecv(comm, from, tag, &buffer) })
    }
}
