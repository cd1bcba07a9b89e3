//! How a body reaches the program's variables without knowing how they are laid out.
//!
//! A pointer travels with the functions that read and write its target. They are constants, so where
//! a body is inlined into its front end, a write compiles to a plain store.

use std::marker::PhantomData;

/// How an ABI writes one kind of value.
pub trait Codec {
    /// The program's type.
    type C: Copy;
    /// The library's.
    type Value: 'static;

    fn decode(value: Self::C) -> Self::Value;

    fn encode(value: Self::Value) -> Self::C;
}

/// The codec of what is the same in every ABI.
pub(super) struct Unchanged<T>(PhantomData<T>);

impl<T: Copy + 'static> Codec for Unchanged<T> {
    type C = T;
    type Value = T;

    #[inline(always)]
    fn decode(value: T) -> T {
        value
    }

    #[inline(always)]
    fn encode(value: T) -> T {
        value
    }
}

/// A codec, with the program's type forgotten.
pub struct Access<T> {
    pub(super) size: usize,
    pub(super) read: unsafe fn(*mut u8) -> T,
    pub(super) write: unsafe fn(*mut u8, T),
}

impl<T> Access<T> {
    pub const fn of<A: Codec<Value = T>>() -> Self {
        #[inline(always)]
        unsafe fn read<A: Codec>(place: *mut u8) -> A::Value {
            // SAFETY: the caller passes a variable of the codec's type.
            A::decode(unsafe { place.cast::<A::C>().read() })
        }

        #[inline(always)]
        unsafe fn write<A: Codec>(place: *mut u8, value: A::Value) {
            // SAFETY: as above.
            unsafe { place.cast::<A::C>().write(A::encode(value)) }
        }

        Self { size: size_of::<A::C>(), read: read::<A>, write: write::<A> }
    }
}

/// The address of a variable or an array of the program's, which has not been checked yet.
pub struct Pointer<T: 'static> {
    pub(super) address: *mut u8,
    pub(super) access: &'static Access<T>,
}

impl<T> Pointer<T> {
    #[inline(always)]
    pub fn new<A: Codec<Value = T>>(address: *const A::C) -> Self {
        Self { address: address.cast_mut().cast(), access: &const { Access::of::<A>() } }
    }
}

impl<T> Clone for Pointer<T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Pointer<T> {}
