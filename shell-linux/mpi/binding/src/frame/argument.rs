//! How a body takes its arguments. It picks a type for each, and gets it checked.
//!
//! | In the table | In a body |
//! |---|---|
//! | an integer, or an `{opaque}` pointer | the same; `int\|MPI_Count` is `i64` |
//! | a count that cannot be negative | `u64` |
//! | `{logical}`, `{code}`, `{PROC_NULL ...}` | `bool`, [`Code`], [`Int`] |
//! | `{flags ...}`, `{DISPLACEMENT_CURRENT}` | [`Flags`], and `Option<i64>` |
//! | a buffer | [`Choice`] |
//! | a handle | itself, `&T`, `&Named<T>`, `Option<&T>` if it may be null, [`Lookup`] if anything |
//! | a pointer to one of those | [`Out<T>`]; [`OutCount`] for a `{count}` |
//! | an array of integers | [`List<T>`], [`OutList<T>`]; [`Counts`] for `int\|MPI_Count` |
//! | any other array | [`Slots<T>`] |
//! | `const char *`, `char *` | `&CStr`, [`OutText`] |
//! | `MPI_Status *` | [`StatusFields`], or [`OutStatus`] where it may be ignored |
//! | a callback | its alias of [`Callback`], in an `Option` where it may be null |
//!
//! A collective call that must go on with a bad string, status or pointer takes that in a `Result`.
//!
//! Accepting a pointer is the unsafe step: there the library takes the program's word that it
//! points to what the standard says. A body then asks an array for the length that the standard says.

use std::ffi::CStr;

use super::*;

/// A type in which a body can take an argument that a front end has decoded to `D`.
pub trait Argument<D>: Sized {
    /// # Safety
    /// A pointer must be null, or valid as the standard demands until the call returns.
    unsafe fn accept(value: D, name: &'static str) -> Result<Self>;
}

macro_rules! arguments {
    ($($(@[$($generics:tt)*])? $decoded:ty => $type:ty = |$value:ident, $name:pat_param| $convert:expr;)*) => {$(
        impl<$($($generics)*)?> Argument<$decoded> for $type {
            #[inline(always)]
            unsafe fn accept($value: $decoded, $name: &'static str) -> Result<Self> {
                $convert
            }
        }
    )*};
}
pub(crate) use arguments;

arguments! {
    @[T] T => T = |value, _| Ok(value);
    i32 => i64 = |value, _| Ok(value.into());
    i32 => u64 = |value, name| count(value.into(), name);
    i64 => u64 = |value, name| count(value, name);

    @[T: Object] Handle<T::Kind> => &T = |handle, name| Ok(T::get(handle, name)?);
    @[T: Object] Handle<T::Kind> => &Named<T> = |handle, name| T::get(handle, name);
    @[T: Object] Handle<T::Kind> => Option<&T> = |handle, name| {
        Ok(if handle.is_null() { None } else { Some(T::get(handle, name)?) })
    };
    @[T: Object] Handle<T::Kind> => Lookup<'_, T> = |handle, name| Ok(Lookup::new(handle, name));
    @[A, R] Option<Callback<A, R>> => Callback<A, R> = |function, name| function.ok_or_else(|| null(name));

    @[T] Pointer<T> => Out<T> = |place, name| Out::new(place, name);
    @[T: Copy] *mut T => Out<T> = |place, name| Out::new(Pointer::new::<Unchanged<T>>(place), name);
    @[T: Copy] *mut T => Result<Out<T>> = |place, name| Ok(Out::new(Pointer::new::<Unchanged<T>>(place), name));
    @[T] Pointer<T> => Result<Out<T>> = |place, name| Ok(Out::new(place, name));
    Pointer<Option<i64>> => OutCount = |place, name| Out::new(place, name).map(OutCount);
    TextPointer => OutText = |text, name| (!text.start.is_null()).then_some(OutText(text)).ok_or_else(|| null(name));
    TextPointer => Option<OutText> = |text, _| Ok((!text.start.is_null()).then_some(OutText(text)));
    *const u8 => &CStr = |text, name| match text.is_null() {
        true => Err(null(name)),
        // SAFETY: the caller vouches for a pointer that is not null.
        false => Ok(unsafe { CStr::from_ptr(text.cast()) }),
    };
    // SAFETY: the caller's contract is the same.
    *const u8 => Result<&CStr> = |text, name| Ok(unsafe { Argument::accept(text, name) });
}

#[inline(always)]
pub(crate) fn count(value: i64, name: &'static str) -> Result<u64> {
    u64::try_from(value).map_err(|_| error!(ERR_COUNT, "{name} is {value}, and cannot be negative"))
}

#[cold]
pub(super) fn null(name: &'static str) -> Error {
    error!(ERR_ARG, "{name} is a null pointer")
}

/// A variable of the program's. It may be the same one as another argument.
#[derive(Clone, Copy)]
pub struct Out<T: 'static> {
    place: Pointer<T>,
    name: &'static str,
}

impl<T> Out<T> {
    #[inline(always)]
    fn new(place: Pointer<T>, name: &'static str) -> Result<Self> {
        if place.address.is_null() { Err(null(name)) } else { Ok(Self { place, name }) }
    }

    /// Part of an argument that has been accepted.
    #[inline(always)]
    pub(super) fn unchecked(place: Pointer<T>, name: &'static str) -> Self {
        Self { place, name }
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> T {
        // SAFETY: promised when the argument was accepted.
        unsafe { (self.place.access.read)(self.place.address) }
    }

    #[inline(always)]
    pub(crate) fn set(&self, value: impl Into<T>) {
        // SAFETY: promised when the argument was accepted.
        unsafe { (self.place.access.write)(self.place.address, value.into()) }
    }

    #[inline(always)]
    pub(crate) fn name(&self) -> &'static str {
        self.name
    }
}

/// A count of either width. `None` is `MPI_UNDEFINED`, which its codec also writes for a number that
/// does not fit.
#[derive(Clone, Copy)]
pub struct OutCount(Out<Option<i64>>);

impl OutCount {
    #[inline]
    pub(crate) fn get(self) -> i64 {
        self.0.get().unwrap_or(-1)
    }

    #[inline]
    pub(crate) fn set(self, value: impl TryInto<i64>) {
        self.0.set(value.try_into().ok())
    }

    #[inline]
    pub(crate) fn set_undefined(self) {
        self.0.set(None)
    }
}

/// The address of room for a string, which has not been checked yet.
#[derive(Clone, Copy)]
pub struct TextPointer {
    pub start: *mut u8,
    /// The bytes that the table promises, terminator included, or 0 if another argument says.
    pub room: i32,
}

/// Room for a string.
pub struct OutText(TextPointer);

impl OutText {
    /// Stores as much of `text` as fits with its terminator, and returns how much.
    pub(crate) fn set(&self, text: impl AsRef<[u8]>) -> i32 {
        self.set_within(text, self.0.room)
    }

    /// As [`OutText::set`], where the program has said that it has `room` bytes.
    pub(crate) fn set_within(&self, text: impl AsRef<[u8]>, room: i32) -> i32 {
        let Ok(most) = usize::try_from(room.saturating_sub(1)) else { return 0 };
        let text = text.as_ref();
        let length = text.len().min(most);
        // SAFETY: the program has `room` bytes there.
        unsafe {
            self.0.start.copy_from(text.as_ptr(), length);
            self.0.start.add(length).write(0);
        }
        length as i32
    }
}
