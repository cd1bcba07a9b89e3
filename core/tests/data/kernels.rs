//! Checks a random reduction, with random aliasing and alignment, against a scalar loop.

use arbitrary::{Result, Unstructured};
use rondo_core::cpu::Simd;
use rondo_core::datatype::{Datatype, Primitive};
use rondo_core::op::{Op, Reduction, UserOp};

use crate::typemap::{generate, with_heap};

pub fn check(u: &mut Unstructured) -> Result<()> {
    match u.int_in_range(0..=15)? {
        0 => closure(u),
        1 | 2 => user_function(u),
        _ => predefined(u),
    }
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line(#[expect(dead_code, reason = "only takes up room")] [u8; 64]);

/// Applies `reduction` to `count` elements. `right_result(left, right, result)` judges each, and
/// all other bytes must stay as they were.
fn apply(
    u: &mut Unstructured,
    reduction: &Reduction,
    count: usize,
    right_result: impl Fn(&[u8], &[u8], &[u8]) -> bool,
) -> Result<()> {
    let size = reduction.element() as usize;
    let (len, room) = (count * size, (count * size + 128).next_multiple_of(64));
    let mut starts = [0, room, 2 * room];
    for start in &mut starts {
        *start += if u.arbitrary()? { 0 } else { u.int_in_range(0..=63)? };
    }
    let [left, right, out] = [starts[0], *u.choose(&starts[..2])?, *u.choose(&starts)?];

    // Runs of a few telling bytes make zeros, ties, extremes, infinities and NaNs common.
    let mut before = vec![0; 3 * room];
    let mut state = u.arbitrary::<u64>()?;
    let sparseness = u.int_in_range(0..=3)?;
    for byte in &mut before {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        let telling = [(state >> 40) as u8, 0xff, 0x80, 0x7f, 0xf0, 1, 0xff, 0x80];
        *byte = *telling.get((state >> 58 >> (5 - 2 * sparseness).max(0)) as usize).unwrap_or(&0);
    }

    let mut after = before.clone();
    let mut scratch = vec![Line([0; 64]); reduction.scratch() / 64];
    let base = after.as_mut_ptr();
    // SAFETY: each buffer has a room of its own, or is the same as another.
    unsafe {
        reduction.apply(
            base.add(left),
            base.add(right),
            base.add(out),
            len,
            scratch.as_mut_ptr().cast(),
        )
    };
    for at in (0..count).map(|i| i * size) {
        let (a, b) = (&before[left + at..][..size], &before[right + at..][..size]);
        let result = &after[out + at..][..size];
        assert!(right_result(a, b, result), "{reduction:?} of {a:?} and {b:?} gave {result:?}");
    }
    assert!(after[..out] == before[..out] && after[out + len..] == before[out + len..]);
    Ok(())
}

fn predefined(u: &mut Unstructured) -> Result<()> {
    let (op, primitive) = (u.choose(Op::PREDEFINED)?, *u.choose(Primitive::ALL)?);
    let reduction = |simd| Reduction::limited_to(simd, op, &Datatype::of(primitive));
    let Ok(narrow) = reduction(Simd::Baseline) else { return Ok(()) };
    let alone = |a: &[u8], b: &[u8], result: &[u8]| {
        let mut expected = b.to_vec();
        let out = expected.as_mut_ptr();
        // SAFETY: each is one element.
        unsafe { narrow.apply(a.as_ptr(), out, out, a.len(), std::ptr::null_mut()) };
        expected == result
    };
    for &simd in Simd::ALL {
        let count = u.int_in_range(0..=300)?;
        apply(u, &reduction(simd).unwrap(), count, |a, b, result| {
            // The formats that Rust lacks have tests of their own; here, position must not matter.
            scalar(op, primitive, [a, b, result]).unwrap_or_else(|| alone(a, b, result))
        })?;
    }
    Ok(())
}

/// Whether the third is the result for the first two, where Rust's own arithmetic can tell.
fn scalar(op: &Op, primitive: Primitive, values: [&[u8]; 3]) -> Option<bool> {
    macro_rules! read {
        ($type:ty, $at:expr) => {
            values.map(|v| <$type>::from_le_bytes(*v[$at..].first_chunk().unwrap()))
        };
    }
    macro_rules! integer {
        ($type:ty) => {{
            let [a, b, result] = read!($type, 0);
            result
                == match op {
                    Op::Max => a.max(b),
                    Op::Min => a.min(b),
                    Op::Sum => a.wrapping_add(b),
                    Op::Prod => a.wrapping_mul(b),
                    Op::LogicalAnd => (a != 0 && b != 0).into(),
                    Op::LogicalOr => (a != 0 || b != 0).into(),
                    Op::LogicalXor => ((a != 0) != (b != 0)).into(),
                    Op::BitAnd => a & b,
                    Op::BitOr => a | b,
                    _ => a ^ b,
                }
        }};
    }
    macro_rules! real {
        ($type:ty) => {{
            let [a, b, result] = read!($type, 0);
            let expected = match op {
                Op::Sum => a + b,
                Op::Prod => a * b,
                _ if a.is_nan() || b.is_nan() => <$type>::NAN,
                Op::Max => std::cmp::max_by(a, b, <$type>::total_cmp),
                _ => std::cmp::min_by(a, b, <$type>::total_cmp),
            };
            same(result.into(), expected.into())
        }};
    }
    macro_rules! complex {
        ($type:ty) => {{
            let ([a, c, real], [b, d, imaginary]) =
                (read!($type, 0), read!($type, size_of::<$type>()));
            let (x, y) =
                if let Op::Sum = op { (a + c, b + d) } else { (a * c - b * d, a * d + b * c) };
            same(real.into(), x.into()) && same(imaginary.into(), y.into())
        }};
    }
    macro_rules! pair {
        ($type:ty) => {{
            let ([a, b, _], [i, j, _]) = (read!($type, 0), read!(i32, size_of::<$type>()));
            let (a_nan, b_nan) = (a.partial_cmp(&a).is_none(), b.partial_cmp(&b).is_none());
            let better = if let Op::MaxLoc = op { a > b } else { a < b };
            let left = if a == b || a_nan && b_nan { i <= j } else { a_nan || better };
            values[2] == values[usize::from(!left)]
        }};
    }
    use Primitive as P;
    Some(match primitive {
        P::I8 | P::Char => integer!(i8),
        P::I16 => integer!(i16),
        P::I32 => integer!(i32),
        P::I64 | P::Long => integer!(i64),
        P::I128 => integer!(i128),
        P::U8 | P::Byte | P::Packed | P::Bool8 => integer!(u8),
        P::U16 | P::Bool16 => integer!(u16),
        P::U32 | P::Bool32 => integer!(u32),
        P::U64 | P::UnsignedLong | P::Bool64 => integer!(u64),
        P::U128 | P::Bool128 => integer!(u128),
        P::F32 => real!(f32),
        P::F64 => real!(f64),
        P::ComplexF32 => complex!(f32),
        P::ComplexF64 => complex!(f64),
        P::ShortInt => pair!(i16),
        P::IntInt => pair!(i32),
        P::LongInt => pair!(i64),
        P::FloatInt => pair!(f32),
        P::DoubleInt => pair!(f64),
        _ => return None,
    })
}

fn same(a: f64, b: f64) -> bool {
    a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan()
}

/// Tells its operands apart, and changes when applied twice.
fn mix(left: u8, right: u8) -> u8 {
    left.wrapping_mul(3).wrapping_sub(right).wrapping_add(1)
}

fn is_mixed(a: &[u8], b: &[u8], result: &[u8]) -> bool {
    a.iter().zip(b).map(|(&a, &b)| mix(a, b)).eq(result.iter().copied())
}

fn closure(u: &mut Unstructured) -> Result<()> {
    let closure = |a: [u8; 3], b: [u8; 3]| [0, 1, 2].map(|i| mix(a[i], b[i]));
    // SAFETY: the closure outlives the reduction.
    let reduction = unsafe { Reduction::from_closure(&closure, false) };
    let count = u.int_in_range(0..=300)?;
    apply(u, &reduction, count, is_mixed)
}

/// What the user's function knows of its type.
struct Layout {
    offsets: Vec<i64>,
    extent: i64,
    alignment: usize,
}

unsafe fn mix_unpacked([layout, _]: [usize; 2], left: *const u8, right: *mut u8, count: u64) {
    // SAFETY: the state is a live layout, and the buffers hold `count` elements of it.
    unsafe {
        let Layout { offsets, extent, alignment } = &*(layout as *const Layout);
        assert!(left != right && (left.addr() | right.addr()).is_multiple_of(*alignment));
        for at in
            (0..count as i64).flat_map(|i| offsets.iter().map(move |at| (i * extent + at) as isize))
        {
            *right.wrapping_offset(at) = mix(*left.wrapping_offset(at), *right.wrapping_offset(at));
        }
    }
}

fn user_function(u: &mut Unstructured) -> Result<()> {
    with_heap(|heap| {
        let (datatype, map) = generate(u, heap, 2)?;
        let count = u.int_in_range(0..=20_000 / datatype.size().max(8))?;
        // A type whose entries overlap cannot be received into.
        let mut offsets = map.blocks([(0, count)]).bytes();
        offsets.sort_unstable();
        if offsets.windows(2).any(|pair| pair[0] == pair[1]) {
            return Ok(());
        }
        let layout =
            Layout { offsets: map.bytes(), extent: map.extent(), alignment: datatype.alignment() };
        // SAFETY: the layout outlives the operation, and is that of the type.
        let op = unsafe { UserOp::new(mix_unpacked, [&raw const layout as usize, 0], false) };
        apply(u, &Reduction::new(&Op::User(op), &datatype).unwrap(), count as usize, is_mixed)
    })
}
