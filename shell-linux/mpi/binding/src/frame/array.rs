//! The arrays among a call's arguments. One may be null if none of it is needed.

use std::slice;

use super::*;

arguments! {
    @[T] *const T => List<T> = |start, name| Ok(List { start, name });
    @[T] *mut T => List<T> = |start, name| Ok(List { start, name });
    @[T] *mut T => OutList<T> = |start, name| Ok(OutList(List { start, name }));
    @[T: Copy] *mut T => Slots<T> = |start, name| Ok(Slots { start: Pointer::new::<Unchanged<T>>(start), name });
    @[T] Pointer<T> => Slots<T> = |start, name| Ok(Slots { start, name });
    Integers => Counts = |start, name| Ok(Counts { start, name });
    *const i32 => Counts = |start, name| Ok(Counts { start: start.into(), name });
    *mut i32 => Counts = |start, name| Ok(Counts { start: start.into(), name });
    *const i64 => Counts = |start, name| Ok(Counts { start: start.into(), name });
    *mut i64 => Counts = |start, name| Ok(Counts { start: start.into(), name });
}

/// Refuses an array of `length` elements of `size` bytes that cannot be at `start`.
#[inline(always)]
pub(super) fn check_array(
    start: *const u8,
    length: usize,
    size: usize,
    name: &'static str,
) -> Result {
    let fits = length.checked_mul(size).is_some_and(|bytes| bytes <= isize::MAX as usize);
    ensure!(fits, ERR_COUNT, "{name} cannot have {length} elements");
    if length > 0 && start.is_null() { Err(null(name)) } else { Ok(()) }
}

/// An array whose elements are decoded and encoded one at a time. Callbacks may run in between.
#[derive(Clone, Copy)]
pub struct Slots<T: 'static> {
    start: Pointer<T>,
    name: &'static str,
}

impl<T> Slots<T> {
    pub(crate) fn name(&self) -> &'static str {
        self.name
    }

    #[inline(always)]
    pub(crate) fn each(
        self,
        length: usize,
    ) -> Result<impl ExactSizeIterator<Item = Out<T>> + Clone> {
        let Self { start: Pointer { address, access }, name } = self;
        check_array(address, length, access.size, name)?;
        Ok((0..length).map(move |index| {
            Out::unchecked(
                Pointer { address: address.wrapping_add(index * access.size), access },
                name,
            )
        }))
    }

    #[inline(always)]
    pub(crate) fn read(self, length: usize) -> Result<impl ExactSizeIterator<Item = T> + Clone> {
        Ok(self.each(length)?.map(|slot| slot.get()))
    }

    /// Stores `values` at its start.
    pub(crate) fn fill(self, values: impl ExactSizeIterator<Item = impl Into<T>>) -> Result {
        self.each(values.len())?.zip(values).for_each(|(slot, value)| slot.set(value));
        Ok(())
    }
}

/// An array of plain numbers.
#[derive(Clone, Copy)]
pub struct List<T> {
    start: *const T,
    name: &'static str,
}

impl<T> List<T> {
    #[inline]
    pub(crate) fn read<'call>(self, length: usize) -> Result<&'call [T]> {
        // SAFETY: promised when the argument was accepted.
        Ok(unsafe { slice::from_raw_parts(self.checked(length)?, length) })
    }

    #[inline]
    fn checked(self, length: usize) -> Result<*const T> {
        check_array(self.start.cast(), length, size_of::<T>(), self.name)?;
        Ok(if length == 0 { std::ptr::dangling() } else { self.start })
    }
}

/// An array of plain numbers that the call fills. Read the other arrays first: they may be the same.
pub struct OutList<T>(List<T>);

impl<T> OutList<T> {
    #[inline]
    pub(crate) fn write<'call>(self, length: usize) -> Result<&'call mut [T]> {
        // SAFETY: promised when the argument was accepted.
        Ok(unsafe { slice::from_raw_parts_mut(self.0.checked(length)?.cast_mut(), length) })
    }
}

/// A pointer whose target is `int` in a function and 64 bits in its large-count twin.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum Integers {
    Narrow(*mut i32),
    Wide(*mut i64),
}

macro_rules! integers {
    ($($pointer:ty => $variant:ident),*) => {$(
        impl From<$pointer> for Integers {
            #[inline(always)]
            fn from(pointer: $pointer) -> Self {
                Self::$variant(pointer as _)
            }
        }
    )*};
}

integers!(*const i32 => Narrow, *mut i32 => Narrow, *const i64 => Wide, *mut i64 => Wide);

/// An array of either width.
#[derive(Clone, Copy)]
pub struct Counts {
    start: Integers,
    name: &'static str,
}

impl Counts {
    #[inline(always)]
    pub(crate) fn read(self, length: usize) -> Result<impl ExactSizeIterator<Item = i64> + Clone> {
        let name = self.name;
        let (narrow, wide): (&[i32], &[i64]) = match self.start {
            Integers::Narrow(start) => (List { start, name }.read(length)?, &[]),
            Integers::Wide(start) => (&[], List { start, name }.read(length)?),
        };
        Ok((0..length)
            .map(move |index| narrow.get(index).map_or_else(|| wide[index], |&n| n.into())))
    }

    /// Whether the call is a large-count twin.
    pub(crate) fn is_wide(self) -> bool {
        matches!(self.start, Integers::Wide(_))
    }
}
