//! Objects that outlive a call, in a lent region: datatypes, groups, communicators, topologies.
//!
//! The heap has a lock of its own, so a user's reduction can query and create objects while the
//! engine is busy calling it.

use core::fmt;
use core::mem::{MaybeUninit, offset_of};
use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;
use core::sync::atomic::{AtomicUsize, Ordering, fence};

use spin::mutex::SpinMutex;

use super::region::{LINE, Region};
use super::{Arena, OR_THE_LIMIT};

/// A [`Heap`] has no room for an object.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct OutOfMemory {
    /// The size of the object.
    pub bytes: usize,
}

impl fmt::Display for OutOfMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "no room for an object of {} bytes: free some, or raise object_memory{OR_THE_LIMIT}",
            self.bytes
        )
    }
}

crate::impl_error!(OutOfMemory);

/// A handle on an allocator that lives in a lent [`Region`].
#[derive(Clone, Copy)]
pub struct Heap(&'static SpinMutex<Arena>);

impl Heap {
    /// Takes about 640 bytes of `region` for itself.
    pub fn new(mut region: Region) -> Result<Self, OutOfMemory> {
        let bytes = size_of::<SpinMutex<Arena>>();
        let place = region.take_array::<SpinMutex<Arena>>(1).ok_or(OutOfMemory { bytes })?;
        // SAFETY: `place` is aligned and unused, and the region outlives all that is built on it.
        unsafe {
            place.write(SpinMutex::new(Arena::new(region)));
            Ok(Self(place.as_ref()))
        }
    }

    /// Collects `items`.
    pub fn array<T>(
        self,
        items: impl ExactSizeIterator<Item = T>,
    ) -> Result<Array<T>, OutOfMemory> {
        self.try_array(items.map(Ok))
    }

    /// Collects `items`, which it counts first.
    pub(crate) fn collect<T>(
        self,
        mut items: impl Iterator<Item = T> + Clone,
    ) -> Result<Array<T>, OutOfMemory> {
        let count = items.clone().count();
        self.array((0..count).map(|_| items.next().expect("a clone has as many items")))
    }

    /// Collects `items`, up to the first error.
    pub(crate) fn try_array<T, E: From<OutOfMemory>>(
        self,
        items: impl ExactSizeIterator<Item = Result<T, E>>,
    ) -> Result<Array<T>, E> {
        let capacity = items.len();
        let mut array = Array { start: self.allocate::<T>(capacity)?, len: 0, heap: self };
        for item in items.take(capacity) {
            // SAFETY: there is room for `capacity` items.
            unsafe { array.start.add(array.len).write(item?) };
            array.len += 1;
        }
        Ok(array)
    }

    /// An array of `len` copies of `value`.
    pub fn filled<T: Clone>(self, value: T, len: usize) -> Result<Array<T>, OutOfMemory> {
        self.array(core::iter::repeat_n(value, len))
    }

    /// An array of `len` items that have not been written, or touched.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    pub fn uninit<T>(self, len: usize) -> Result<Array<MaybeUninit<T>>, OutOfMemory> {
        Ok(Array { start: self.allocate(len)?, len, heap: self })
    }

    /// Moves `value` behind a counted reference.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    pub fn share<T>(self, value: T) -> Result<Shared<T>, OutOfMemory> {
        self.share_with_room(0, |_| value)
    }

    /// As [`Heap::share`], for a value that `make` gives `bytes` of room behind it, aligned for words.
    #[inline(always)]
    pub(crate) fn share_with_room<T>(
        self,
        bytes: usize,
        make: impl FnOnce(NonNull<u8>) -> T,
    ) -> Result<Shared<T>, OutOfMemory> {
        const { assert!(align_of::<T>() <= LINE) };
        let place = self.allocate::<u8>(bytes.saturating_add(size_of::<Counted<T>>()))?;
        let place = place.cast::<Counted<T>>();
        // SAFETY: `place` is fresh and begins a line. It fits the value, and the room.
        unsafe {
            let value = make(place.add(1).cast());
            place.write(Counted { references: AtomicUsize::new(1), heap: self, value });
        }
        Ok(Shared(place))
    }

    /// Whether some thread is allocating or freeing just now.
    pub(crate) fn is_locked(self) -> bool {
        self.0.is_locked()
    }

    fn allocate<T>(self, count: usize) -> Result<NonNull<T>, OutOfMemory> {
        const { assert!(align_of::<T>() <= LINE) };
        let bytes = count.saturating_mul(size_of::<T>());
        self.0.lock().allocate(bytes).map(NonNull::cast).ok_or(OutOfMemory { bytes })
    }
}

impl fmt::Debug for Heap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Heap")
    }
}

/// An owned slice in a [`Heap`], aligned to a cache line.
pub struct Array<T> {
    start: NonNull<T>,
    len: usize,
    heap: Heap,
}

// SAFETY: an array owns its items, and the heap is locked.
unsafe impl<T: Send> Send for Array<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Array<T> {}

impl<T> Deref for Array<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: `len` items are initialized.
        unsafe { NonNull::slice_from_raw_parts(self.start, self.len).as_ref() }
    }
}

impl<T> DerefMut for Array<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: `len` items are initialized, and the array owns them.
        unsafe { NonNull::slice_from_raw_parts(self.start, self.len).as_mut() }
    }
}

impl<T> Drop for Array<T> {
    fn drop(&mut self) {
        // SAFETY: the items and their block are the array's own. The items go first and without
        // the lock, because they may hold objects of the same heap.
        unsafe {
            core::ptr::drop_in_place::<[T]>(&mut **self);
            self.heap.0.lock().free(self.start.cast());
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

struct Counted<T> {
    references: AtomicUsize,
    heap: Heap,
    value: T,
}

/// A counted reference to a value in a [`Heap`].
#[cfg_attr(not(rondo_all_items), doc(hidden))]
pub struct Shared<T>(NonNull<Counted<T>>);

// SAFETY: the count is atomic and the heap is locked; any thread may read or drop the value.
unsafe impl<T: Send + Sync> Send for Shared<T> {}
// SAFETY: as above.
unsafe impl<T: Send + Sync> Sync for Shared<T> {}

impl<T> Shared<T> {
    /// Whether both refer to one object.
    pub fn same(a: &Self, b: &Self) -> bool {
        a.0 == b.0
    }

    /// # Safety
    /// There is no other reference to the object.
    #[inline(always)]
    pub(crate) unsafe fn get_mut(this: &mut Self) -> &mut T {
        // SAFETY: the caller's contract.
        unsafe { &mut this.0.as_mut().value }
    }

    /// Whether no other reference to the object is left.
    pub(crate) fn is_only(this: &Self) -> bool {
        Self::count(this) == 1
    }

    /// How many references the object has.
    pub(crate) fn count(this: &Self) -> usize {
        // Pairs with the `Release` in `drop`.
        this.counted().references.load(Ordering::Acquire)
    }

    /// The address of the value, which keeps the reference until [`Shared::from_raw`].
    pub(crate) fn into_raw(self) -> NonNull<T> {
        // SAFETY: the value lies within the object.
        unsafe {
            core::mem::ManuallyDrop::new(self).0.byte_add(offset_of!(Counted<T>, value)).cast()
        }
    }

    /// # Safety
    /// `value` came from [`Shared::into_raw`], and its reference has not been taken back yet.
    pub(crate) unsafe fn from_raw(value: NonNull<T>) -> Self {
        // SAFETY: the value lies within its object.
        Self(unsafe { value.byte_sub(offset_of!(Counted<T>, value)) }.cast())
    }

    #[inline]
    fn counted(&self) -> &Counted<T> {
        // SAFETY: this reference keeps the object alive.
        unsafe { self.0.as_ref() }
    }

    #[cold]
    fn destroy(&mut self) {
        // Pairs with the `Release` in `drop`: every other owner has finished with the value.
        fence(Ordering::Acquire);
        let heap = self.counted().heap;
        // SAFETY: this was the last reference.
        unsafe {
            self.0.drop_in_place();
            heap.0.lock().free(self.0.cast());
        }
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.counted().value
    }
}

impl<T> Clone for Shared<T> {
    #[inline]
    fn clone(&self) -> Self {
        self.counted().references.fetch_add(1, Ordering::Relaxed);
        Self(self.0)
    }
}

impl<T> Drop for Shared<T> {
    #[inline]
    fn drop(&mut self) {
        // Pairs with the `Acquire` in `destroy`. Nobody can add to the count of an only reference.
        let references = &self.counted().references;
        if references.load(Ordering::Relaxed) == 1
            || references.fetch_sub(1, Ordering::Release) == 1
        {
            self.destroy();
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for Shared<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
