//! What each predefined operation does to two values.

use core::marker::PhantomData;

use super::register::{Element, Lane, Register};

/// An operation on packed values of one type, for which every bit pattern is valid.
pub(super) trait Combine {
    type Value: Copy;
    /// Whether vector registers hold its values.
    const VECTOR: bool;
    fn combine(left: Self::Value, right: Self::Value) -> Self::Value;
    /// The same for each lane of two registers, if [`Combine::VECTOR`].
    #[cfg_attr(not(all(target_arch = "x86_64", target_feature = "sse2")), allow(dead_code))]
    fn combine_lanes<R: Register>(_left: R, _right: R) -> R {
        unreachable!("no register holds its values")
    }
}

pub(super) trait Number: Element + Copy {
    fn add(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
}

pub(super) trait Ordered: Number + PartialOrd {
    fn least(self, other: Self) -> Self;
    fn greatest(self, other: Self) -> Self;
}

pub(super) trait Float: Ordered {
    fn neg(self) -> Self;
}

macro_rules! integers {
    ($($integer:ty = $lane:ident),+) => {$(
        impl Element for $integer {
            const LANE: Lane = Lane::$lane;
        }

        impl Number for $integer {
            #[inline(always)]
            fn add(self, other: Self) -> Self {
                self.wrapping_add(other)
            }
            #[inline(always)]
            fn mul(self, other: Self) -> Self {
                self.wrapping_mul(other)
            }
        }

        impl Ordered for $integer {
            #[inline(always)]
            fn least(self, other: Self) -> Self {
                self.min(other)
            }
            #[inline(always)]
            fn greatest(self, other: Self) -> Self {
                self.max(other)
            }
        }
    )+};
}

integers!(i8 = I8, i16 = I16, i32 = I32, i64 = I64, i128 = None);
integers!(u8 = U8, u16 = U16, u32 = U32, u64 = U64, u128 = None);

macro_rules! floats {
    ($($float:ty = $lane:ident),+) => {$(
        impl Element for $float {
            const LANE: Lane = Lane::$lane;
        }

        impl Number for $float {
            #[inline(always)]
            fn add(self, other: Self) -> Self {
                self + other
            }
            #[inline(always)]
            fn mul(self, other: Self) -> Self {
                self * other
            }
        }

        impl Ordered for $float {
            /// The two picks differ only for a NaN or for two zeros. They are then the two
            /// operands, whose bits together make a NaN, or -0 if either is.
            #[inline(always)]
            fn least(self, other: Self) -> Self {
                let pick = |a: Self, b: Self| if a < b { a } else { b }.to_bits();
                Self::from_bits(pick(self, other) | pick(other, self))
            }
            #[inline(always)]
            fn greatest(self, other: Self) -> Self {
                -(-self).least(-other)
            }
        }

        impl Float for $float {
            #[inline(always)]
            fn neg(self) -> Self {
                -self
            }
        }
    )+};
}

floats!(f32 = F32, f64 = F64);

/// A real and an imaginary part.
impl<T: Float> Element for [T; 2] {
    const LANE: Lane = match T::LANE {
        Lane::F32 => Lane::ComplexF32,
        Lane::F64 => Lane::ComplexF64,
        _ => Lane::None,
    };
}

impl<T: Float> Number for [T; 2] {
    #[inline(always)]
    fn add(self, [c, d]: Self) -> Self {
        [self[0].add(c), self[1].add(d)]
    }
    #[inline(always)]
    fn mul(self, [c, d]: Self) -> Self {
        let [a, b] = self;
        [a.mul(c).add(b.mul(d).neg()), a.mul(d).add(b.mul(c))]
    }
}

/// An unsigned integer as a truth value.
pub(super) trait Truth: Number + PartialEq + From<bool> {
    #[inline(always)]
    fn holds(self) -> bool {
        self != false.into()
    }
}

impl<T: Number + PartialEq + From<bool>> Truth for T {}

/// Each row gives the result for two values, and then for two registers.
macro_rules! operations {
    ($($name:ident<T: $bound:path>($a:ident, $b:ident) = $result:expr, $lanes:expr;)+) => {$(
        pub(super) struct $name<T>(PhantomData<T>);

        impl<T: Number + $bound> Combine for $name<T> {
            type Value = T;
            const VECTOR: bool = !matches!(T::LANE, Lane::None);
            #[inline(always)]
            fn combine($a: T, $b: T) -> T {
                $result
            }
            #[inline(always)]
            fn combine_lanes<R: Register>($a: R, $b: R) -> R {
                $lanes
            }
        }
    )+};
}

operations! {
    Max<T: Ordered>(a, b) = a.greatest(b), a.greatest::<T>(b);
    Min<T: Ordered>(a, b) = a.least(b), a.least::<T>(b);
    Sum<T: Number>(a, b) = a.add(b), a.add::<T>(b);
    Prod<T: Number>(a, b) = a.mul(b), a.product::<T>(b);
    LogicalAnd<T: Truth>(a, b) = (a.holds() & b.holds()).into(), a.truth::<T>().and(b.truth::<T>());
    LogicalOr<T: Truth>(a, b) = (a.holds() | b.holds()).into(), a.or(b).truth::<T>();
    LogicalXor<T: Truth>(a, b) = (a.holds() ^ b.holds()).into(), a.truth::<T>().xor(b.truth::<T>());
    BitAnd<T: core::ops::BitAnd<Output = T>>(a, b) = a & b, a.and(b);
    BitOr<T: core::ops::BitOr<Output = T>>(a, b) = a | b, a.or(b);
    BitXor<T: core::ops::BitXor<Output = T>>(a, b) = a ^ b, a.xor(b);
}

/// A value and its index, as they are packed.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub(super) struct Located<V, I>(V, I);

/// MAXLOC if `MAX`, else MINLOC.
pub(super) struct Locate<V, I, const MAX: bool>(PhantomData<(V, I)>);

impl<V: Ordered, I: Ordered, const MAX: bool> Combine for Locate<V, I, MAX> {
    type Value = Located<V, I>;
    const VECTOR: bool = false;

    #[inline(always)]
    fn combine(left: Self::Value, right: Self::Value) -> Self::Value {
        let (Located(a, i), Located(b, j)) = (left, right);
        let is_nan = |value: V| value.partial_cmp(&value).is_none();
        let merit = match a.partial_cmp(&b) {
            Some(order) if MAX => order,
            Some(order) => order.reverse(),
            None => is_nan(a).cmp(&is_nan(b)),
        };
        if merit.is_gt() || merit.is_eq() && i <= j { left } else { right }
    }
}
