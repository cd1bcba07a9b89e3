//! The registers of AVX2 and AVX-512, and the instruction for each operation on each kind of lane.

#![expect(clippy::missing_transmute_annotations, reason = "each intrinsic has types of its own")]
#![expect(clippy::useless_transmute, reason = "as above")]

use core::arch::x86_64::*;
use core::mem::transmute;

use super::register::{Element, Lane::*, Register};

/// Applies an intrinsic of two registers, whichever kind of number it takes them to hold.
macro_rules! apply {
    ($intrinsic:ident($a:expr, $b:expr)) => {
        // SAFETY: a register exists only where its instructions do, and any bits are valid in one.
        unsafe { transmute($intrinsic(transmute($a.0), transmute($b.0))) }
    };
}

macro_rules! register {
    (
        $(#[$about:meta])*
        $name:ident($vector:ty), shuffle = $shuffle:ident, $($method:ident = $intrinsic:ident,)+;
        $($by_lane:ident { $($lanes:pat => $choice:ident,)+ })+
    ) => {
        $(#[$about])*
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub(super) struct $name($vector);

        impl Register for $name {
            #[inline(always)]
            fn splat(self, pattern: u128) -> Self {
                // SAFETY: any bits are valid in a register.
                unsafe { transmute([pattern; size_of::<$vector>() / 16]) }
            }

            #[inline(always)]
            fn shuffle<const ORDER: i32>(self) -> Self {
                // SAFETY: a register exists only where its instructions do.
                Self(unsafe { $shuffle::<ORDER>(self.0) })
            }

            $(#[inline(always)]
            fn $method(self, other: Self) -> Self {
                apply!($intrinsic(self, other))
            })+

            $(#[inline(always)]
            fn $by_lane<T: Element>(self, other: Self) -> Self {
                match T::LANE {
                    $($lanes => apply!($choice(self, other)),)+
                    _ => unreachable!("no kernel asks for it"),
                }
            })+
        }
    };
}

register! {
    /// A register of AVX2.
    Ymm(__m256i),
    shuffle = _mm256_shuffle_epi32,
    and = _mm256_and_si256,
    or = _mm256_or_si256,
    xor = _mm256_xor_si256,
    shift_right = _mm256_srlv_epi64,;
    add {
        I8 | U8 => _mm256_add_epi8,
        I16 | U16 => _mm256_add_epi16,
        I32 | U32 => _mm256_add_epi32,
        I64 | U64 => _mm256_add_epi64,
        F32 => _mm256_add_ps,
        F64 => _mm256_add_pd,
    }
    mul {
        I16 | U16 => _mm256_mullo_epi16,
        I32 | U32 => _mm256_mullo_epi32,
        I64 | U64 => mul_64,
        F32 => _mm256_mul_ps,
        F64 => _mm256_mul_pd,
    }
    min {
        I8 => _mm256_min_epi8,
        I16 => _mm256_min_epi16,
        I32 => _mm256_min_epi32,
        I64 => min_i64,
        U8 => _mm256_min_epu8,
        U16 => _mm256_min_epu16,
        U32 => _mm256_min_epu32,
        U64 => min_u64,
        F32 => _mm256_min_ps,
        F64 => _mm256_min_pd,
    }
    max {
        I8 => _mm256_max_epi8,
        I16 => _mm256_max_epi16,
        I32 => _mm256_max_epi32,
        I64 => max_i64,
        U8 => _mm256_max_epu8,
        U16 => _mm256_max_epu16,
        U32 => _mm256_max_epu32,
        U64 => max_u64,
    }
}

register! {
    /// A register of AVX-512.
    Zmm(__m512i),
    shuffle = _mm512_shuffle_epi32,
    and = _mm512_and_si512,
    or = _mm512_or_si512,
    xor = _mm512_xor_si512,
    shift_right = _mm512_srlv_epi64,;
    add {
        I8 | U8 => _mm512_add_epi8,
        I16 | U16 => _mm512_add_epi16,
        I32 | U32 => _mm512_add_epi32,
        I64 | U64 => _mm512_add_epi64,
        F32 => _mm512_add_ps,
        F64 => _mm512_add_pd,
    }
    mul {
        I16 | U16 => _mm512_mullo_epi16,
        I32 | U32 => _mm512_mullo_epi32,
        I64 | U64 => _mm512_mullo_epi64,
        F32 => _mm512_mul_ps,
        F64 => _mm512_mul_pd,
    }
    min {
        I8 => _mm512_min_epi8,
        I16 => _mm512_min_epi16,
        I32 => _mm512_min_epi32,
        I64 => _mm512_min_epi64,
        U8 => _mm512_min_epu8,
        U16 => _mm512_min_epu16,
        U32 => _mm512_min_epu32,
        U64 => _mm512_min_epu64,
        F32 => _mm512_min_ps,
        F64 => _mm512_min_pd,
    }
    max {
        I8 => _mm512_max_epi8,
        I16 => _mm512_max_epi16,
        I32 => _mm512_max_epi32,
        I64 => _mm512_max_epi64,
        U8 => _mm512_max_epu8,
        U16 => _mm512_max_epu16,
        U32 => _mm512_max_epu32,
        U64 => _mm512_max_epu64,
    }
}

/// Defines instructions on 64-bit integers that AVX2 lacks.
macro_rules! composed {
    ($($name:ident($a:ident, $b:ident) = $result:expr;)+) => {$(
        #[inline]
        #[target_feature(enable = "avx2")]
        fn $name($a: __m256i, $b: __m256i) -> __m256i {
            $result
        }
    )+};
}

composed! {
    high_by_low(a, b) = _mm256_mul_epu32(_mm256_srli_epi64::<32>(a), b);
    mul_64(a, b) = _mm256_add_epi64(
        _mm256_mul_epu32(a, b),
        _mm256_slli_epi64::<32>(_mm256_add_epi64(high_by_low(a, b), high_by_low(b, a))),
    );
    // Flipping the top bit turns the order of unsigned numbers into that of signed ones.
    above_u64(a, b) = {
        let top = _mm256_set1_epi64x(i64::MIN);
        _mm256_cmpgt_epi64(_mm256_xor_si256(a, top), _mm256_xor_si256(b, top))
    };
    min_i64(a, b) = _mm256_blendv_epi8(a, b, _mm256_cmpgt_epi64(a, b));
    max_i64(a, b) = _mm256_blendv_epi8(b, a, _mm256_cmpgt_epi64(a, b));
    min_u64(a, b) = _mm256_blendv_epi8(a, b, above_u64(a, b));
    max_u64(a, b) = _mm256_blendv_epi8(b, a, above_u64(a, b));
}
