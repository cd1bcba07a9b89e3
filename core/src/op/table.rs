//! Which kernel serves each operation and type (MPI 4.1, sections 6.9.2 and 6.9.4).
//!
//! Types share a kernel where the bits are the same: signed and unsigned sums, for example, and
//! bitwise operations of every width.

use super::Op;
use super::kernel::{Kernel, kernel};
use super::scalar::{self as s, Float, Locate, Number, Ordered, Truth};
use crate::cpu::Simd;
use crate::datatype::Primitive;
use crate::float::{Bf16, F16, F80, F128};

/// A kernel for each of [`Op::PREDEFINED`].
type Kernels = [Option<Kernel>; Op::PREDEFINED.len()];

static KERNELS: [[Kernels; Primitive::ALL.len()]; Simd::ALL.len()] = {
    let mut table = [[[None; _]; _]; _];
    let mut i = 0;
    while i < Simd::ALL.len() * Primitive::ALL.len() * Op::PREDEFINED.len() {
        let (row, op) = (i / Op::PREDEFINED.len(), &Op::PREDEFINED[i % Op::PREDEFINED.len()]);
        let (simd, primitive) = (row / Primitive::ALL.len(), row % Primitive::ALL.len());
        table[simd][primitive][column(op)] = choose(op, Primitive::ALL[primitive], Simd::ALL[simd]);
        i += 1;
    }
    table
};

#[inline(always)]
pub(super) fn look_up(op: &Op, primitive: Primitive, simd: Simd) -> Option<Kernel> {
    *KERNELS[simd as usize][primitive as usize].get(column(op))?
}

#[inline(always)]
pub(super) const fn column(op: &Op) -> usize {
    match op {
        Op::Max => 0,
        Op::Min => 1,
        Op::Sum => 2,
        Op::Prod => 3,
        Op::LogicalAnd => 4,
        Op::LogicalOr => 5,
        Op::LogicalXor => 6,
        Op::BitAnd => 7,
        Op::BitOr => 8,
        Op::BitXor => 9,
        Op::MaxLoc => 10,
        Op::MinLoc => 11,
        Op::User(_) => 12,
    }
}

const fn choose(op: &Op, primitive: Primitive, simd: Simd) -> Option<Kernel> {
    use Primitive as P;
    match primitive {
        P::Byte | P::Packed => bitwise(op, simd),
        // The standard leaves out `char`, but other libraries take it, and programs rely on that.
        P::I8 | P::Char => integer::<i8, u8>(op, simd),
        P::I16 => integer::<i16, u16>(op, simd),
        P::I32 => integer::<i32, u32>(op, simd),
        P::I64 | P::Long => integer::<i64, u64>(op, simd),
        P::I128 => integer::<i128, u128>(op, simd),
        P::U8 => integer::<u8, u8>(op, simd),
        P::U16 => integer::<u16, u16>(op, simd),
        P::U32 => integer::<u32, u32>(op, simd),
        P::U64 | P::UnsignedLong => integer::<u64, u64>(op, simd),
        P::U128 => integer::<u128, u128>(op, simd),
        P::F16 => ordered::<F16, F16>(op, simd),
        P::Bf16 => ordered::<Bf16, Bf16>(op, simd),
        P::F32 => ordered::<f32, f32>(op, simd),
        P::F64 => ordered::<f64, f64>(op, simd),
        P::F80 => ordered::<F80, F80>(op, simd),
        P::F128 => ordered::<F128, F128>(op, simd),
        P::ComplexF16 => complex::<F16>(op, simd),
        P::ComplexF32 => complex::<f32>(op, simd),
        P::ComplexF64 => complex::<f64>(op, simd),
        P::ComplexF80 => complex::<F80>(op, simd),
        P::ComplexF128 => complex::<F128>(op, simd),
        P::Bool8 => logical::<u8>(op, simd),
        P::Bool16 => logical::<u16>(op, simd),
        P::Bool32 => logical::<u32>(op, simd),
        P::Bool64 => logical::<u64>(op, simd),
        P::Bool128 => logical::<u128>(op, simd),
        P::ShortInt => pair::<i16, i32>(op, simd),
        P::IntInt => pair::<i32, i32>(op, simd),
        P::LongInt => pair::<i64, i32>(op, simd),
        P::FloatInt => pair::<f32, i32>(op, simd),
        P::DoubleInt => pair::<f64, i32>(op, simd),
        P::LongDoubleInt => pair::<F80, i32>(op, simd),
        P::FloatFloat => pair::<f32, f32>(op, simd),
        P::DoubleDouble => pair::<f64, f64>(op, simd),
        P::WideChar | P::LowerMarker | P::UpperMarker => None,
    }
}

const fn integer<T: Ordered, Bits: Truth>(op: &Op, simd: Simd) -> Option<Kernel> {
    match op {
        Op::LogicalAnd | Op::LogicalOr | Op::LogicalXor => logical::<Bits>(op, simd),
        Op::BitAnd | Op::BitOr | Op::BitXor => bitwise(op, simd),
        _ => ordered::<T, Bits>(op, simd),
    }
}

/// Compares as `T`, and adds and multiplies as `N`.
const fn ordered<T: Ordered, N: Number>(op: &Op, simd: Simd) -> Option<Kernel> {
    Some(match op {
        Op::Max => kernel::<s::Max<T>>(simd),
        Op::Min => kernel::<s::Min<T>>(simd),
        Op::Sum => kernel::<s::Sum<N>>(simd),
        Op::Prod => kernel::<s::Prod<N>>(simd),
        _ => return None,
    })
}

const fn complex<T: Float>(op: &Op, simd: Simd) -> Option<Kernel> {
    Some(match op {
        Op::Sum => kernel::<s::Sum<T>>(simd),
        Op::Prod => kernel::<s::Prod<[T; 2]>>(simd),
        _ => return None,
    })
}

const fn logical<T: Truth>(op: &Op, simd: Simd) -> Option<Kernel> {
    Some(match op {
        Op::LogicalAnd => kernel::<s::LogicalAnd<T>>(simd),
        Op::LogicalOr => kernel::<s::LogicalOr<T>>(simd),
        Op::LogicalXor => kernel::<s::LogicalXor<T>>(simd),
        _ => return None,
    })
}

const fn bitwise(op: &Op, simd: Simd) -> Option<Kernel> {
    Some(match op {
        Op::BitAnd => kernel::<s::BitAnd<u8>>(simd),
        Op::BitOr => kernel::<s::BitOr<u8>>(simd),
        Op::BitXor => kernel::<s::BitXor<u8>>(simd),
        _ => return None,
    })
}

const fn pair<V: Ordered, I: Ordered>(op: &Op, simd: Simd) -> Option<Kernel> {
    Some(match op {
        Op::MaxLoc => kernel::<Locate<V, I, true>>(simd),
        Op::MinLoc => kernel::<Locate<V, I, false>>(simd),
        _ => return None,
    })
}
