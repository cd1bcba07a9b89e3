//! How a body takes its arguments. It picks a type for each, and gets it checked and converted.
//!
//! | In C | In a body |
//! |---|---|
//! | any integer, handle or pointer | the same; `int\|MPI_Count` is `i64` |
//! | a count that cannot be negative | `u64` |
//! | a handle | `&T` or `&Named<T>`, or `Option<&T>` where it may be null |
//! | `T *` | [`Out<T>`]; `Out<*mut c_void>` for a `void *` that receives an address |
//! | `int\|MPI_Count *` | [`OutCount`] |
//! | `const T []`, `T []` | [`List<T>`], [`OutList<T>`] |
//! | `int\|MPI_Count []` | [`Counts`] |
//! | `const char *`, `char *` | `&CStr`, [`OutText`] |
//! | `MPI_Status *` | `&Status`, `&mut Status`, or [`OutStatus`] where it may be ignored |
//! | a callback | its alias in `rondo_abi`, in an `Option` where it may be null |
//!
//! Accepting a pointer is the unsafe step: there the library takes the program's word that it
//! points to what the standard says. A body then asks a list for the length that the standard says.

use std::ffi::{CStr, c_void};
use std::slice;

use rondo_abi::*;

use super::{Error, Named, Object, Result, ensure, error};

/// A type in which a body can take an argument whose C type is `C`.
pub(crate) trait Argument<C>: Sized {
    /// # Safety
    /// A pointer must be null, or valid as the standard demands until the call returns.
    unsafe fn accept(value: C, name: &'static str) -> Result<Self>;
}

macro_rules! arguments {
    ($($(@[$($generics:tt)*])? $c:ty => $type:ty = |$value:ident, $name:pat_param| $convert:expr;)*) => {$(
        impl<$($($generics)*)?> Argument<$c> for $type {
            #[inline(always)]
            unsafe fn accept($value: $c, $name: &'static str) -> Result<Self> {
                $convert
            }
        }
    )*};
}
pub(crate) use arguments;

macro_rules! unchanged {
    ($($type:ty),*) => {
        arguments! { $($type => $type = |value, _| Ok(value);)* }
    };
}

macro_rules! callbacks {
    ($($type:ty),*) => {
        unchanged!($(Option<$type>),*);
        arguments! { $(Option<$type> => $type = |value, name| value.ok_or_else(|| null(name));)* }
    };
}

unchanged!(i32, i64, usize, CommHandle, DatatypeHandle, ErrhandlerHandle, GroupHandle, InfoHandle);
unchanged!(MessageHandle, OpHandle, RequestHandle);
callbacks!(CommErrhandlerFunction, CommErrhandlerFunctionX, CopyFunction, DeleteFunction);
callbacks!(DestructorFunction, GrequestCancelFunction, GrequestFreeFunction, GrequestQueryFunction);
callbacks!(UserFunction, UserFunctionC, UserFunctionX);

arguments! {
    @[T] *const T => *const T = |value, _| Ok(value);
    @[T] *mut T => *mut T = |value, _| Ok(value);
    i32 => i64 = |value, _| Ok(value.into());
    i32 => u64 = |value, name| count(value.into(), name);
    i64 => u64 = |value, name| count(value, name);
    i32 => KeyvalHandle = |value, _| Ok(KeyvalHandle(value.cast_unsigned()));

    @[T: Object] T::Handle => &T = |handle, name| Ok(T::get(handle, name)?);
    @[T: Object] T::Handle => &Named<T> = |handle, name| T::get(handle, name);
    @[T: Object] T::Handle => Option<&T> = |handle, name| {
        Ok(if handle == T::Handle::NULL { None } else { Some(T::get(handle, name)?) })
    };

    @[T] *mut T => Out<T> = |place, name| Out::new(place, name);
    *mut c_void => Out<*mut c_void> = |place, name| Out::new(place.cast(), name);
    *mut i32 => Out<KeyvalHandle> = |place, name| Out::new(place.cast(), name);
    @[C: Into<Integers>] C => OutCount = |place, name| Ok(match place.into() {
        Integers::Narrow(place) => OutCount::Narrow(Out::new(place, name)?),
        Integers::Wide(place) => OutCount::Wide(Out::new(place, name)?),
    });
    *mut u8 => OutText = |place, name| Out::new(place, name).map(OutText);
    *mut u8 => Option<OutText> = |place, name| Ok((!place.is_null()).then_some(OutText(Out { place, name })));
    *mut Status => OutStatus = |place, name| Out::new(place, name).map(|_| OutStatus(place));

    @[T] *const T => List<T> = |start, name| Ok(List { start, name });
    @[T] *mut T => List<T> = |start, name| Ok(List { start, name });
    @[T] *const T => Slots<T> = |start, name| Ok(Slots(List { start, name }));
    @[T] *mut T => Slots<T> = |start, name| Ok(Slots(List { start, name }));
    *mut Status => OutStatuses = |start, name| Ok(OutStatuses(List { start, name }));
    @[T] *mut T => OutList<T> = |start, name| Ok(OutList(List { start, name }));
    @[C: Into<Integers>] C => Counts = |start, name| Ok(Counts { start: start.into(), name });

    *const u8 => &CStr = |text, name| {
        Out::new(text.cast_mut(), name)?;
        // SAFETY: the caller vouches for a pointer that is not null.
        Ok(unsafe { CStr::from_ptr(text.cast()) })
    };
    // SAFETY: as above.
    *const Status => &Status = |status, name| Ok(unsafe { &*real_status(status.cast_mut(), name)? });
    // SAFETY: as above.
    *mut Status => &mut Status = |status, name| Ok(unsafe { &mut *real_status(status, name)? });
}

#[inline(always)]
fn count(value: i64, name: &'static str) -> Result<u64> {
    u64::try_from(value).map_err(|_| error!(ERR_COUNT, "{name} is {value}, and cannot be negative"))
}

pub(crate) fn real_status(status: *mut Status, name: &'static str) -> Result<*mut Status> {
    ensure!(status.addr() > STATUS_IGNORE, ERR_ARG, "{name} is null or MPI_STATUS_IGNORE");
    Ok(status)
}

#[cold]
fn null(name: &'static str) -> Error {
    error!(ERR_ARG, "{name} is a null pointer")
}

/// A pointer whose target is `int` in a function and 64 bits in its large-count twin.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) enum Integers {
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

/// A variable of the program's. It may be the same one as another argument.
#[derive(Clone, Copy)]
pub(crate) struct Out<T> {
    place: *mut T,
    name: &'static str,
}

impl<T> Out<T> {
    #[inline(always)]
    fn new(place: *mut T, name: &'static str) -> Result<Self> {
        if place.is_null() { Err(null(name)) } else { Ok(Self { place, name }) }
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> T {
        // SAFETY: promised when the argument was accepted.
        unsafe { self.place.read() }
    }

    #[inline(always)]
    pub(crate) fn set(&self, value: impl Into<T>) {
        // SAFETY: promised when the argument was accepted.
        unsafe { self.place.write(value.into()) }
    }

    #[inline(always)]
    pub(crate) fn name(&self) -> &'static str {
        self.name
    }
}

/// A variable of either width.
#[derive(Clone, Copy)]
pub(crate) enum OutCount {
    Narrow(Out<i32>),
    Wide(Out<i64>),
}

impl OutCount {
    pub(crate) fn get(self) -> i64 {
        match self {
            Self::Narrow(place) => place.get().into(),
            Self::Wide(place) => place.get(),
        }
    }

    /// Stores `value`, or `MPI_UNDEFINED` if it does not fit.
    pub(crate) fn set(self, value: impl TryInto<i64>) {
        let value = value.try_into().unwrap_or(UNDEFINED.into());
        match self {
            Self::Narrow(place) => place.set(i32::try_from(value).unwrap_or(UNDEFINED)),
            Self::Wide(place) => place.set(value),
        }
    }
}

/// Room for a string.
pub(crate) struct OutText(Out<u8>);

impl OutText {
    /// Stores as much of `text` as fits in `room` bytes with its terminator, and returns how much.
    pub(crate) fn set(&self, text: impl AsRef<[u8]>, room: i32) -> i32 {
        let Ok(most) = usize::try_from(room.saturating_sub(1)) else { return 0 };
        let text = text.as_ref();
        let length = text.len().min(most);
        // SAFETY: the program has `room` bytes there.
        unsafe {
            self.0.place.copy_from(text.as_ptr(), length);
            self.0.place.add(length).write(0);
        }
        length as i32
    }
}

/// A status or an array of them, which the program may ignore.
#[derive(Clone, Copy)]
pub(crate) struct OutStatus(*mut Status);

impl OutStatus {
    /// Leaves the error field alone, as a call must that returns its error (MPI 4.1, 3.2.5).
    #[inline(always)]
    pub(crate) fn set(self, mut status: Status) {
        if self.0.addr() != STATUS_IGNORE {
            // SAFETY: promised when the argument was accepted.
            status.error = unsafe { (*self.0).error };
            self.set_with_error(status);
        }
    }

    #[inline(always)]
    pub(crate) fn set_with_error(self, status: Status) {
        if self.0.addr() != STATUS_IGNORE {
            // SAFETY: promised when the argument was accepted.
            unsafe { self.0.write(status) }
        }
    }

    /// One of an array.
    #[inline(always)]
    pub(crate) fn at(self, index: usize) -> Self {
        if self.0.addr() == STATUS_IGNORE { self } else { Self(self.0.wrapping_add(index)) }
    }
}

/// An array of statuses, which the program may ignore.
pub(crate) struct OutStatuses(List<Status>);

impl OutStatuses {
    #[inline(always)]
    pub(crate) fn checked(self, length: u64) -> Result<OutStatus> {
        Ok(OutStatus(self.0.checked(length as usize)?.cast_mut()))
    }
}

/// An array whose elements are read and written one at a time, because callbacks run in between.
#[derive(Clone, Copy)]
pub(crate) struct Slots<T>(List<T>);

impl<T> Slots<T> {
    #[inline(always)]
    pub(crate) fn each(self, length: u64) -> Result<impl Iterator<Item = Out<T>> + Clone> {
        let name = self.0.name;
        let start = self.0.checked(length as usize)?.cast_mut();
        Ok((0..length as usize).map(move |index| Out { place: start.wrapping_add(index), name }))
    }
}

/// An array of the program's. It may be null if none of it is needed.
#[derive(Clone, Copy)]
pub(crate) struct List<T> {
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
        let name = self.name;
        let fits = length <= isize::MAX as usize / size_of::<T>();
        ensure!(fits, ERR_COUNT, "{name} cannot have {length} elements");
        match length {
            0 => Ok(std::ptr::dangling()),
            _ if self.start.is_null() => Err(null(name)),
            _ => Ok(self.start),
        }
    }
}

/// An array that the call fills. Read the other arrays first: they may be the same one.
pub(crate) struct OutList<T>(List<T>);

impl<T> OutList<T> {
    #[inline]
    pub(crate) fn write<'call>(self, length: usize) -> Result<&'call mut [T]> {
        // SAFETY: promised when the argument was accepted.
        Ok(unsafe { slice::from_raw_parts_mut(self.0.checked(length)?.cast_mut(), length) })
    }
}

/// An array of either width.
#[derive(Clone, Copy)]
pub(crate) struct Counts {
    start: Integers,
    name: &'static str,
}

impl Counts {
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
