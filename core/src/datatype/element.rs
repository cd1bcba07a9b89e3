//! Rust's types as the elements of messages.
//!
//! An element is packed as it lies in memory, so its size is the same in both places. A type with
//! padding, or with a byte that only some values are valid for, is a leaf of its own kind in the tree of
//! datatypes. That leaf is never dense, so every transfer goes through the two routines below:
//!
//! ```text
//!   memory    | f64 | bool | padding |     pack:   copies the fields, and writes zeros between them
//!   packed    | f64 | bool | 0 0 ... |     unpack: copies all bytes, and replaces an invalid one
//! ```
//!
//! Each byte is made valid on its own. So an element is valid after every fragment of a message, and a
//! receive that is truncated, cancelled or abandoned has nothing to repair. That is also why `char` and
//! wider enums are no elements.

use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ops::Range;
use core::ptr::NonNull;

use bytemuck::{CheckedBitPattern, Pod};

use super::node::{Codec, Node};
use super::{Datatype, Primitive, TypeError};
use crate::store::Heap;

/// A type that messages and collectives can carry: a number, a `bool`, any other [`Pod`], or a struct
/// or enum with `#[derive(Element)]`.
///
/// An element travels as it lies in memory, with zeros for its padding. Whatever the sender's type was,
/// a receive gives valid values: a byte other than 0 is `true`, and one that stands for no variant of an
/// enum gives the first variant.
///
/// # Safety
/// Only the derive may implement it. The hidden items must describe the type's layout truly.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an element of a message",
    label = "not an `Element`",
    note = "elements are numbers, arrays of numbers, `bool`, and types with `#[derive(Clone, Copy, Element)]`",
    note = "a derived struct may also have arrays and tuples of elements, if no type alias hides them",
    note = "send a `String`, a `Vec`, an `Option` or an enum with fields as a serde value, with `send_value`"
)]
pub unsafe trait Element: Copy + 'static {
    /// Whether it has no padding, and any bytes are a value.
    #[doc(hidden)]
    const IS_POD: bool;

    /// Shows `visitor` all but the padding of a value that lies `at` some offset.
    #[doc(hidden)]
    fn visit(at: usize, visitor: &mut impl FieldVisitor);
}

/// What the code of `#[derive(Element)]` describes a type to.
#[doc(hidden)]
pub trait FieldVisitor {
    /// Bytes that may have any value.
    fn bytes(&mut self, at: usize, len: usize);

    /// A byte that is one of `values`, which are one byte each. The first replaces any other.
    fn one_of<V>(&mut self, at: usize, values: &[V]);
}

/// The elements that are not derived. Rust refuses an implementation for `bool` beside one for every
/// `Pod`, in case `bool` becomes one. The parameter keeps the two apart: only a `Pod` is its own bits.
#[doc(hidden)]
pub trait BuiltIn<Bits>: sealed::BuiltIn<Bits> {}

impl<T: sealed::BuiltIn<Bits>, Bits> BuiltIn<Bits> for T {}

mod sealed {
    #[expect(unnameable_types, reason = "it seals")]
    pub trait BuiltIn<Bits> {
        const IS_BOOL: bool;
    }
}

impl<T: Pod> sealed::BuiltIn<T> for T {
    const IS_BOOL: bool = false;
}

impl sealed::BuiltIn<u8> for bool {
    const IS_BOOL: bool = true;
}

// SAFETY: the type is a `Pod` or `bool`.
#[diagnostic::do_not_recommend]
unsafe impl<T: CheckedBitPattern + BuiltIn<T::Bits> + 'static> Element for T {
    const IS_POD: bool = !T::IS_BOOL;

    #[inline(always)]
    fn visit(at: usize, visitor: &mut impl FieldVisitor) {
        match Self::IS_POD {
            true => visitor.bytes(at, size_of::<T>()),
            false => visitor.one_of(at, &[true, false]),
        }
    }
}

/// Copies the fields, as far as they lie in `range` of one element.
struct Packer {
    element: *const u8,
    range: Range<usize>,
    /// Where the start of the range goes.
    to: *mut u8,
}

impl FieldVisitor for Packer {
    #[inline(always)]
    fn bytes(&mut self, at: usize, len: usize) {
        let (start, end) = (at.max(self.range.start), (at + len).min(self.range.end));
        if start < end {
            // SAFETY: the bytes are in the range, for which `pack` has its caller vouch.
            unsafe {
                let to = self.to.add(start - self.range.start);
                to.copy_from_nonoverlapping(self.element.add(start), end - start);
            }
        }
    }

    #[inline(always)]
    fn one_of<V>(&mut self, at: usize, _: &[V]) {
        self.bytes(at, 1);
    }
}

/// Replaces the invalid bytes in `range` of one element.
struct Validator {
    element: *mut u8,
    range: Range<usize>,
}

impl FieldVisitor for Validator {
    #[inline(always)]
    fn bytes(&mut self, _: usize, _: usize) {}

    #[inline(always)]
    fn one_of<V>(&mut self, at: usize, values: &[V]) {
        if self.range.contains(&at) {
            // SAFETY: each value is one initialized byte, and `unpack` has just written the other.
            unsafe {
                let values =
                    core::slice::from_raw_parts(values.as_ptr().cast::<u8>(), values.len());
                let byte = self.element.add(at);
                #[expect(clippy::manual_contains, reason = "that would call memchr for each byte")]
                let is_valid = values.iter().any(|value| *value == *byte);
                *byte = if is_valid { *byte } else { values[0] };
            }
        }
    }
}

/// Gives `each` the offset of every element that `skip..skip + len` overlaps, and its range of that
/// one. The bytes are whole elements, or else lie within the first.
#[inline(always)]
fn for_each<T>(skip: usize, len: usize, mut each: impl FnMut(usize, Range<usize>)) {
    let size = size_of::<T>();
    match len.checked_div(size) {
        Some(0) | None => each(0, skip..skip + len),
        Some(count) => (0..count).for_each(|index| each(index * size, 0..size)),
    }
}

/// # Safety
/// As for [`Datatype::pack`], with a range that [`for_each`] takes.
#[inline]
unsafe fn pack<T: Element>(base: *mut u8, skip: usize, to: *mut u8, len: usize) {
    for_each::<T>(skip, len, |offset, range| {
        // SAFETY: the caller's contract.
        unsafe {
            to.add(offset).write_bytes(0, range.len());
            T::visit(0, &mut Packer { element: base.add(offset), range, to: to.add(offset) });
        }
    });
}

/// # Safety
/// As for [`Datatype::unpack`], with a range that [`for_each`] takes.
#[inline]
unsafe fn unpack<T: Element>(base: *mut u8, skip: usize, from: *mut u8, len: usize) {
    // SAFETY: the caller's contract. Nothing reads the bytes as a `T` until they are valid.
    unsafe {
        base.add(skip).copy_from_nonoverlapping(from, len);
        for_each::<T>(skip, len, |offset, range| {
            T::visit(0, &mut Validator { element: base.add(offset), range });
        });
    }
}

/// The element that some packed bytes stand for.
///
/// # Safety
/// `from` is readable for the size of a `T`.
#[inline(always)]
pub(crate) unsafe fn read_packed<T: Element>(from: *const u8) -> T {
    let mut element = MaybeUninit::<T>::uninit();
    // SAFETY: the caller's contract, and all bytes are then written and valid.
    unsafe {
        unpack::<T>(element.as_mut_ptr().cast(), 0, from.cast_mut(), size_of::<T>());
        element.assume_init()
    }
}

/// # Safety
/// `to` is writable for the size of a `T`.
#[inline(always)]
pub(crate) unsafe fn write_packed<T: Element>(mut element: T, to: *mut u8) {
    // SAFETY: the caller's contract.
    unsafe { pack::<T>((&raw mut element).cast(), 0, to, size_of::<T>()) }
}

/// The element that is packed as zeros, to fill a buffer with.
pub fn blank<T: Element>() -> T {
    // SAFETY: the zeros have the size of a `T`.
    unsafe { read_packed(MaybeUninit::<T>::zeroed().as_ptr().cast()) }
}

struct Leaf<T>(PhantomData<T>);

impl<T: Element> Leaf<T> {
    const NODE: &'static Node =
        &Node::coded(size_of::<T>() as u64, Codec { pack: pack::<T>, unpack: unpack::<T> });
}

impl Datatype {
    /// The leaf of `T`, unless its bytes can be copied as they are.
    #[inline(always)]
    pub(crate) fn leaf<T: Element>() -> Option<Self> {
        (!T::IS_POD && size_of::<T>() != 0).then(|| Self(NonNull::from_ref(Leaf::<T>::NODE)))
    }

    /// The type of a `T`, to build others on. Like `MPI_PACKED`, it matches every signature.
    pub(crate) fn of_element<T: Element>(heap: Heap) -> Result<Self, TypeError> {
        let bytes = || Self::of(Primitive::Packed).contiguous(heap, size_of::<T>() as u64);
        Self::leaf::<T>().map_or_else(bytes, Ok)
    }
}
