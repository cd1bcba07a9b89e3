//! Limits, and reductions that other libraries have got wrong.

use std::fmt::Debug;

use rondo_core::copy::Copier;
use rondo_core::cpu::Simd;
use rondo_core::datatype::{Datatype, Field, MAX_DEPTH, Primitive, TypeError};
use rondo_core::op::{Op, Reducible, Reduction};

use crate::typemap::with_heap;

/// Checks `a op b` both ways round, in each kernel's vector body and in its tail.
fn assert_reduces<T: Reducible + Debug>(op: Op, a: T, b: T, holds: impl Fn(T) -> bool) {
    for (&simd, count) in Simd::ALL.iter().flat_map(|simd| [1, 8, 16, 300].map(|n| (simd, n))) {
        let reduction = Reduction::limited_to(simd, &op, &Datatype::of(T::PRIMITIVE)).unwrap();
        for (left, mut right) in [(a, b), (b, a)].map(|(a, b)| (vec![a; count], vec![b; count])) {
            // SAFETY: both have `count` elements.
            unsafe {
                reduction.apply_typed(left.as_ptr().cast(), right.as_mut_ptr().cast(), count as u64)
            };
            assert!(right.iter().all(|&x| holds(x)), "{op:?} of {a:?} and {b:?}: {right:?}");
        }
    }
}

#[test]
fn sums_wrap() {
    assert_reduces(Op::Sum, 5u8, 253, |x| x == 2);
    assert_reduces(Op::Sum, i16::MAX, 1, |x| x == i16::MIN);
}

#[test]
fn a_nan_wins_and_minus_zero_is_below_plus_zero() {
    for op in [Op::Min, Op::Max] {
        for other in [f64::NEG_INFINITY, -1.0, 0.0, f64::INFINITY, -f64::NAN] {
            assert_reduces(op, f64::NAN, other, f64::is_nan);
            assert_reduces(op, f32::NAN, other as f32, f32::is_nan);
        }
    }
    assert_reduces(Op::Min, 0.0f64, -0.0, |x| x == 0.0 && x.is_sign_negative());
    assert_reduces(Op::Max, 0.0f32, -0.0, |x| x == 0.0 && x.is_sign_positive());
}

#[test]
fn an_undefined_operation_names_itself_and_the_type() {
    let error = Reduction::new(&Op::BitAnd, &Datatype::of(Primitive::F64)).unwrap_err();
    assert!(error.to_string().starts_with("BAND is not defined on F64"), "{error}");
}

#[test]
fn sizes_and_bounds_that_overflow_are_refused() {
    with_heap(|heap| {
        let double = Datatype::of(Primitive::F64);
        let huge = double.contiguous(heap, 1 << 59).unwrap();
        assert_eq!(huge.size(), 1 << 62);
        for refused in [
            huge.contiguous(heap, 2),
            huge.hvector(heap, 4, 1, 0),
            double.vector(heap, 2, 1, i64::MAX / 4),
            double.hindexed(heap, [(i64::MIN, 1), (8, 1)].into_iter()),
            double.resized(heap, i64::MAX, 1),
        ] {
            assert_eq!(refused.unwrap_err(), TypeError::TooLarge);
        }
    });
}

#[test]
fn the_deepest_type_packs_and_a_deeper_one_is_refused() {
    with_heap(|heap| {
        let byte = Datatype::of(Primitive::Byte);
        let grow = |inner: &Datatype| {
            let field = |offset, datatype: &Datatype| Field {
                offset,
                count: 1,
                datatype: datatype.clone(),
            };
            Datatype::structure(heap, &[field(2, inner), field(0, &byte)])
        };
        let chain: Vec<_> = std::iter::successors(Some(byte.clone()), |t| grow(t).ok()).collect();
        let (deepest, depth) = (chain.last().unwrap(), usize::from(MAX_DEPTH));
        assert_eq!((chain.len(), grow(deepest).unwrap_err()), (depth + 1, TypeError::TooDeep));

        let memory: Vec<_> = (0..=2 * depth).map(|i| i as u8).collect();
        let mut packed = vec![0; depth + 1];
        // SAFETY: the type takes every other byte of `memory`.
        unsafe {
            deepest.pack(memory.as_ptr(), 0, packed.as_mut_ptr(), depth + 1, &Copier::default())
        };
        assert!(memory.into_iter().step_by(2).rev().eq(packed));
    });
}
