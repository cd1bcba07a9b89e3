//! Reduction operations (MPI 4.1, section 6.9).
//!
//! An [`Op`] and a datatype make a [`Reduction`], which computes `out = left op right` on packed
//! bytes. `out` may be either operand, both or neither, and the operands are never swapped.
//!
//! ```
//! use rondo_core::datatype::{Datatype, Primitive};
//! use rondo_core::op::{Op, Reduction};
//!
//! let sum = Reduction::new(&Op::Sum, &Datatype::of(Primitive::U8))?;
//! let (left, mut right) = ([5u8, 1], [253u8, 2]);
//! let out = right.as_mut_ptr();
//! // SAFETY: both have two elements, and a predefined operation needs no scratch.
//! unsafe { sum.apply(left.as_ptr(), out, out, 2, std::ptr::null_mut()) };
//! assert_eq!(right, [2, 3]);
//! # Ok::<(), rondo_core::op::OpError>(())
//! ```

mod kernel;
mod reduction;
#[cfg_attr(not(all(target_arch = "x86_64", target_feature = "sse2")), allow(dead_code))]
mod register;
mod scalar;
mod soft;
mod table;
mod user;
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
mod x86;

pub(crate) use kernel::Kernel;
pub(crate) use reduction::Pieces;
pub use reduction::Reduction;
pub use user::{Callback, UserOp};

use crate::cpu::Simd;
use crate::datatype::Primitive;
pub use crate::error::OpError;

/// An associative operation.
///
/// Integers wrap. `Min` and `Max` of floats give a NaN if either operand is one, and order -0
/// below +0. `MinLoc` and `MaxLoc` also prefer a NaN, and break ties by the lower index.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Op {
    /// The greater.
    Max,
    /// The lesser.
    Min,
    /// The sum.
    Sum,
    /// The product.
    Prod,
    /// 1 if neither is 0, else 0.
    LogicalAnd,
    /// 1 unless both are 0.
    LogicalOr,
    /// 1 if exactly one is 0, else 0.
    LogicalXor,
    /// The bitwise and.
    BitAnd,
    /// The bitwise or.
    BitOr,
    /// The bitwise exclusive or.
    BitXor,
    /// The pair with the greater value.
    MaxLoc,
    /// The pair with the lesser value.
    MinLoc,
    /// A function of the user's.
    User(UserOp),
}

impl Op {
    /// Every operation but [`Op::User`].
    pub const PREDEFINED: &[Self] = {
        use Op::*;
        &[
            Max, Min, Sum, Prod, LogicalAnd, LogicalOr, LogicalXor, BitAnd, BitOr, BitXor, MaxLoc,
            MinLoc,
        ]
    };

    /// Whether operands may be combined out of rank order.
    #[inline]
    pub fn is_commutative(&self) -> bool {
        !matches!(self, Self::User(user) if !user.commutative)
    }

    /// Its place in [`Op::PREDEFINED`].
    #[inline(always)]
    pub(crate) const fn place(&self) -> u8 {
        table::column(self) as u8
    }

    /// The kernel of a predefined operation for this processor, and the operation's place.
    #[inline(always)]
    pub(crate) fn kernel(&self, primitive: Primitive) -> Result<(Kernel, u8), OpError> {
        match table::look_up(self, primitive, Simd::best()) {
            Some(kernel) => Ok((kernel, self.place())),
            None => Err(self.undefined(Some(primitive))),
        }
    }

    #[cold]
    fn undefined(&self, primitive: Option<Primitive>) -> OpError {
        let (op, takes) = self.describe();
        OpError::Undefined { op, takes, primitive }
    }

    /// The operation's name, and the types that it takes.
    fn describe(&self) -> (&'static str, &'static str) {
        const ORDERED: &str = "integers or real numbers";
        const NUMBERS: &str = "integers, real or complex numbers";
        const TRUTHS: &str = "integers or truth values";
        const BITS: &str = "integers or bytes";
        const PAIRS: &str = "pairs of a value and an index";
        match self {
            Self::Max => ("MAX", ORDERED),
            Self::Min => ("MIN", ORDERED),
            Self::Sum => ("SUM", NUMBERS),
            Self::Prod => ("PROD", NUMBERS),
            Self::LogicalAnd => ("LAND", TRUTHS),
            Self::LogicalOr => ("LOR", TRUTHS),
            Self::LogicalXor => ("LXOR", TRUTHS),
            Self::BitAnd => ("BAND", BITS),
            Self::BitOr => ("BOR", BITS),
            Self::BitXor => ("BXOR", BITS),
            Self::MaxLoc => ("MAXLOC", PAIRS),
            Self::MinLoc => ("MINLOC", PAIRS),
            Self::User(_) => ("a user's operation", "any type"),
        }
    }
}

/// A Rust number that the predefined operations work on.
///
/// # Safety
/// The type must be laid out as `PRIMITIVE` is packed.
pub unsafe trait Reducible: bytemuck::Pod {
    /// The predefined type that it is.
    const PRIMITIVE: Primitive;
}

macro_rules! reducible {
    ($($number:ty = $primitive:ident),+) => {$(
        // SAFETY: the primitive is defined as this number.
        unsafe impl Reducible for $number {
            const PRIMITIVE: Primitive = Primitive::$primitive;
        }
    )+};
}

reducible!(i8 = I8, i16 = I16, i32 = I32, i64 = I64, i128 = I128, f32 = F32, f64 = F64);
reducible!(u8 = U8, u16 = U16, u32 = U32, u64 = U64, u128 = U128);
#[cfg(target_pointer_width = "64")]
reducible!(isize = I64, usize = U64);
#[cfg(feature = "complex")]
reducible!(num_complex::Complex<f32> = ComplexF32, num_complex::Complex<f64> = ComplexF64);
