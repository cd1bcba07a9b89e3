//! A stretch of memory on loan.

use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ops::{Index, IndexMut};
use core::ptr::NonNull;

use super::{Backing, Pager};

/// The size of a cache line, and the alignment of everything that is cut from a [`Region`].
pub(crate) const LINE: usize = 64;

/// Memory lent to the core. It need not be initialized or aligned.
#[derive(Debug)]
pub struct Region {
    start: NonNull<u8>,
    len: usize,
    backing: Backing,
}

// SAFETY: a region is the only way to its bytes, like the `&mut` that it stands for.
unsafe impl Send for Region {}

impl Region {
    /// Lends `bytes` for good.
    pub fn new(bytes: &'static mut [MaybeUninit<u8>]) -> Self {
        Self { len: bytes.len(), start: NonNull::from(bytes).cast(), backing: Backing(None) }
    }

    /// Lends `len` bytes at `start`.
    ///
    /// # Safety
    /// The bytes must stay writable, and be used by nothing else, until everything that was built
    /// on them has been dropped.
    pub unsafe fn from_raw(start: NonNull<u8>, len: usize) -> Self {
        Self { start, len, backing: Backing(None) }
    }

    /// Lends `len` bytes of address space at `start`, which `pager` makes writable as they are needed.
    ///
    /// # Safety
    /// As for [`Region::from_raw`], except that only committed bytes have to be writable.
    pub unsafe fn reserved(start: NonNull<u8>, len: usize, pager: &'static dyn Pager) -> Self {
        Self { start, len, backing: Backing(Some(pager)) }
    }

    /// What commits the parts that are cut from this region.
    pub(crate) fn backing(&self) -> Backing {
        self.backing
    }

    /// Cuts `len` bytes from the front, aligned to a cache line.
    pub(crate) fn take(&mut self, len: usize) -> Option<Self> {
        let padding = self.start.align_offset(LINE);
        let rest = self.len.checked_sub(padding)?.checked_sub(len)?;
        // SAFETY: `padding + len` is within the region.
        let (start, end) = unsafe { (self.start.add(padding), self.start.add(padding + len)) };
        (self.start, self.len) = (end, rest);
        Some(Self { start, len, backing: self.backing })
    }

    /// Cuts writable room for `count` values from the front.
    pub(crate) fn take_array<T>(&mut self, count: usize) -> Option<NonNull<T>> {
        // SAFETY: the room lay in this region.
        self.reserve_array(count).filter(|start| unsafe { self.backing.commit(*start, count) })
    }

    /// Cuts room for `count` values from the front, which the caller commits as it needs them.
    pub(crate) fn reserve_array<T>(&mut self, count: usize) -> Option<NonNull<T>> {
        const { assert!(align_of::<T>() <= LINE) };
        Some(self.take(count.checked_mul(size_of::<T>())?)?.start.cast())
    }

    /// Cuts a slice from the front, and fills it.
    pub(crate) fn take_slice<T, I>(
        &mut self,
        len: usize,
        mut make: impl FnMut(usize) -> T,
    ) -> Option<Lent<T, I>> {
        let start = self.take_array::<T>(len)?;
        // SAFETY: there is room for `len` values.
        (0..len).for_each(|index| unsafe { start.add(index).write(make(index)) });
        Some(Lent(NonNull::slice_from_raw_parts(start, len), PhantomData))
    }

    /// The whole cache lines that are left: their start, and their length in bytes.
    pub(crate) fn into_lines(mut self) -> (NonNull<u8>, usize) {
        match self.take(0) {
            Some(front) => (front.start, self.len / LINE * LINE),
            None => (self.start, 0),
        }
    }
}

/// What `count` values take from a region, padding included.
pub(crate) fn bytes_for<T>(count: usize) -> usize {
    count * size_of::<T>() + LINE
}

/// A pool's size, cut to where the sum of a few cannot overflow.
pub(crate) fn lendable(bytes: u64) -> usize {
    bytes.min(usize::MAX as u64 / 8) as usize
}

/// A slice in a region, indexed by numbers of type `I`. Its values are never dropped.
pub(crate) struct Lent<T, I = u32>(NonNull<[T]>, PhantomData<I>);

impl<T, I: Into<u32>> Lent<T, I> {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// Moves the values to the front of `region`, and makes more after them until there are `len`.
    pub(crate) fn grow(
        &mut self,
        region: &mut Region,
        len: u32,
        make: impl FnMut(usize) -> T,
    ) -> Option<()> {
        let more = (len as usize).checked_sub(self.len())?;
        // SAFETY: the place is fresh, and has room for all of them.
        unsafe { self.extend_into(region.take_array(len as usize)?, more, make) };
        Some(())
    }

    /// Moves the values to `place`, and makes `more` after them.
    ///
    /// # Safety
    /// `place` is aligned and has room for all of them, and is used by nothing else from now on.
    pub(crate) unsafe fn extend_into(
        &mut self,
        place: NonNull<T>,
        more: usize,
        mut make: impl FnMut(usize) -> T,
    ) {
        let len = self.len();
        // SAFETY: the caller's contract. The old values are not used again.
        unsafe {
            place.copy_from_nonoverlapping(self.0.cast(), len);
            (len..len + more).for_each(|index| place.add(index).write(make(index)));
        }
        self.0 = NonNull::slice_from_raw_parts(place, len + more);
    }

    /// An empty slice.
    pub(crate) const NONE: Self =
        Self(NonNull::slice_from_raw_parts(NonNull::dangling(), 0), PhantomData);

    #[inline(always)]
    pub(crate) fn get(&self, index: I) -> Option<&T> {
        // SAFETY: the slice is initialized, and this is the only way to it.
        unsafe { self.0.as_ref().get(index.into() as usize) }
    }
}

impl<T, I: Into<u32>> Index<I> for Lent<T, I> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: I) -> &T {
        // SAFETY: the slice is initialized, and this is the only way to it.
        unsafe { &self.0.as_ref()[index.into() as usize] }
    }
}

impl<T, I: Into<u32>> IndexMut<I> for Lent<T, I> {
    #[inline(always)]
    fn index_mut(&mut self, index: I) -> &mut T {
        // SAFETY: the slice is initialized, and this is the only way to it.
        unsafe { &mut self.0.as_mut()[index.into() as usize] }
    }
}
