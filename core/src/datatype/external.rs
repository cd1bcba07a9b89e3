//! The portable `external32` representation (MPI 4.1, section 14.5.2): big-endian, with fixed sizes.

use super::node::{Node, Shape};
use super::primitive::Composition;
use super::{Datatype, Primitive};
use crate::float::{F80, F128};

impl Datatype {
    /// The bytes of one element in external32.
    pub fn external_size(&self) -> u64 {
        external_size(self.node())
    }

    /// Writes `count` elements in external32. Integers that it stores in fewer bytes are cut.
    ///
    /// # Safety
    /// The elements at `base` must be readable, and `to` writable for their external size.
    pub unsafe fn pack_external(&self, base: *const u8, count: u64, mut to: *mut u8) {
        each_scalar(self.node(), 0, count, self.extent(), &mut |scalar, offset| {
            let (size, mut bytes) = (stored_size(scalar), [0; 16]);
            // SAFETY: the scalar is part of the elements, and `to` has room for all of them.
            unsafe {
                let from = base.wrapping_offset(offset as isize);
                from.copy_to(bytes.as_mut_ptr(), scalar.size() as usize);
                let value = match (scalar, u128::from_le_bytes(bytes)) {
                    (Primitive::F80, bits) => F80::from_bits(bits).convert::<F128>().to_bits(),
                    (_, bits) => bits,
                };
                to.copy_from(value.to_be_bytes()[16 - size..].as_ptr(), size);
                to = to.add(size);
            }
        });
    }

    /// Reads `count` elements from external32.
    ///
    /// # Safety
    /// The elements at `base` must be writable, and `from` readable for their external size.
    pub unsafe fn unpack_external(&self, base: *mut u8, count: u64, from: *const u8) {
        // SAFETY: the caller's contract.
        unsafe { self.unpack_external_part(base, count, (from, u64::MAX)) };
    }

    /// As [`Datatype::unpack_external`], as far as `len` bytes go. Gives the bytes that it has filled.
    ///
    /// # Safety
    /// The elements at `base` must be writable, and `from` readable for `len` of their bytes.
    #[doc(hidden)]
    pub unsafe fn unpack_external_part(
        &self,
        base: *mut u8,
        count: u64,
        (mut from, len): (*const u8, u64),
    ) -> u64 {
        let (mut left, mut filled) = (Some(len), 0);
        each_scalar(self.node(), 0, count, self.extent(), &mut |scalar, offset| {
            let (size, mut bytes) = (stored_size(scalar), [0; 16]);
            left = left.and_then(|left| left.checked_sub(size as u64));
            if left.is_none() {
                return;
            }
            filled += scalar.size();
            // SAFETY: the scalar is part of the elements, and `from` holds all of them.
            unsafe {
                from.copy_to(bytes[16 - size..].as_mut_ptr(), size);
                from = from.add(size);
                let value = match (scalar, u128::from_be_bytes(bytes)) {
                    (Primitive::F80, bits) => F128::from_bits(bits).convert::<F80>().to_bits(),
                    (Primitive::Long, bits) => bits as i32 as u128,
                    (_, bits) => bits,
                };
                let to = base.wrapping_offset(offset as isize);
                to.copy_from(value.to_le_bytes().as_ptr(), scalar.size() as usize);
            }
        });
        filled
    }
}

fn stored_size(primitive: Primitive) -> usize {
    match primitive {
        Primitive::Long | Primitive::UnsignedLong => 4,
        Primitive::WideChar => 2,
        _ => primitive.size() as usize,
    }
}

fn external_size(node: &Node) -> u64 {
    match node.shape {
        Shape::Primitive(basic) if node.elements == 1 => stored_size(basic) as u64,
        _ => node.shape.parts().map(|part| part.count * external_size(part.node)).sum(),
    }
}

/// Visits the scalars of `count` elements in type-map order, each with its offset.
fn each_scalar(
    node: &Node,
    mut at: i64,
    count: u64,
    stride: i64,
    visit: &mut impl FnMut(Primitive, i64),
) {
    if node.size == 0 {
        return;
    }
    for _ in 0..count {
        match node.shape {
            Shape::Primitive(basic) if node.elements == 1 => match basic.composition() {
                Composition::Complex(half) => {
                    each_scalar(Node::of(half), at, 2, node.extent / 2, visit)
                }
                _ => visit(basic, at),
            },
            _ => node.shape.parts().for_each(|part| {
                each_scalar(
                    part.node,
                    at.wrapping_add(part.offset),
                    part.count,
                    part.stride,
                    visit,
                );
            }),
        }
        at = at.wrapping_add(stride);
    }
}
