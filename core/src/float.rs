//! The floating-point formats that stable Rust lacks, in software, rounding to nearest even.

use core::cmp::Ordering;

/// A float in `BYTES` bytes, with `EXPONENT` bits of exponent and `PRECISION` of significand.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Soft<const BYTES: usize, const EXPONENT: u32, const PRECISION: u32>([u8; BYTES]);

pub(crate) type F16 = Soft<2, 5, 11>;
pub(crate) type Bf16 = Soft<2, 8, 8>;
pub(crate) type F80 = Soft<16, 15, 64>;
pub(crate) type F128 = Soft<16, 15, 113>;

/// A number in no particular format: whether it is negative, and its magnitude.
#[derive(Clone, Copy)]
pub(crate) struct Exact(bool, Magnitude);

/// In ascending order.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Magnitude {
    Zero,
    /// `significand * 2^(exponent - TOP)`, where bit `TOP` is the significand's highest. Its lowest
    /// is set when bits below it were lost, which is all that rounding needs to know of them.
    Finite {
        exponent: i32,
        significand: u128,
    },
    Infinite,
    Nan,
}

use Magnitude::{Finite, Infinite, Nan, Zero};

/// Leaves a bit above for a carry, and 14 below the widest significand for rounding.
const TOP: u32 = 126;

/// Shifts right, and notes in the lowest bit whether anything was lost.
fn shift_down(value: u128, by: u32) -> u128 {
    let kept = value.unbounded_shr(by);
    kept | u128::from(kept.unbounded_shl(by) != value)
}

fn normalized(exponent: i32, significand: u128) -> Magnitude {
    let Some(top) = significand.checked_ilog2() else { return Zero };
    let significand =
        if top > TOP { shift_down(significand, 1) } else { significand << (TOP - top) };
    Finite { exponent: exponent + top as i32 - TOP as i32, significand }
}

impl Exact {
    #[inline]
    fn add(self, other: Self) -> Self {
        let (Self(negative, large), Self(sign, small)) =
            if self.1 < other.1 { (other, self) } else { (self, other) };
        let subtract = negative != sign;
        match (large, small) {
            (Infinite, Infinite) if subtract => Self(false, Nan),
            _ if subtract && large == small => Self(false, if large == Nan { Nan } else { Zero }),
            (Finite { exponent, significand: a }, Finite { exponent: lower, significand }) => {
                let b = shift_down(significand, exponent.abs_diff(lower));
                Self(negative, normalized(exponent, if subtract { a - b } else { a + b }))
            }
            _ => Self(negative, large),
        }
    }

    #[inline]
    fn mul(self, other: Self) -> Self {
        let magnitude = match (self.1, other.1) {
            (Nan, _) | (_, Nan) | (Zero, Infinite) | (Infinite, Zero) => Nan,
            (Infinite, _) | (_, Infinite) => Infinite,
            (Zero, _) | (_, Zero) => Zero,
            (Finite { exponent: e, significand: a }, Finite { exponent: f, significand: b }) => {
                let (low, high) = a.carrying_mul(b, 0);
                normalized(e + f + (u128::BITS - TOP) as i32, high | u128::from(low != 0))
            }
        };
        Self(self.0 != other.0, magnitude)
    }

    /// Orders numbers, with -0 below +0.
    fn order(self, other: Self) -> Option<Ordering> {
        let magnitudes =
            self.1.partial_cmp(&other.1).filter(|_| self.1 != Nan && other.1 != Nan)?;
        Some(other.0.cmp(&self.0).then(if self.0 { magnitudes.reverse() } else { magnitudes }))
    }
}

impl<const BYTES: usize, const EXPONENT: u32, const PRECISION: u32>
    Soft<BYTES, EXPONENT, PRECISION>
{
    /// The width of the stored significand. Only x87's format stores the leading bit.
    const STORED: u32 = if PRECISION == 64 { PRECISION } else { PRECISION - 1 };
    const LEADING: u128 = 1 << (PRECISION - 1);
    const SIGN: u32 = Self::STORED + EXPONENT;
    /// The biased exponent of infinities and NaNs.
    const SPECIAL: i32 = (1 << EXPONENT) - 1;
    const BIAS: i32 = Self::SPECIAL / 2;
    /// How far an exact significand reaches below this format's.
    const EXTRA: u32 = TOP + 1 - PRECISION;

    pub(crate) fn from_bits(bits: u128) -> Self {
        Self(core::array::from_fn(|i| bits.to_le_bytes()[i]))
    }

    pub(crate) fn to_bits(self) -> u128 {
        let mut bytes = [0; 16];
        bytes[..BYTES].copy_from_slice(&self.0);
        u128::from_le_bytes(bytes)
    }

    /// The nearest number of another format.
    pub(crate) fn convert<Other: From<Exact>>(self) -> Other {
        self.exact().into()
    }

    #[inline]
    fn exact(self) -> Exact {
        let bits = self.to_bits();
        let (biased, fraction) =
            ((bits >> Self::STORED) as i32 & Self::SPECIAL, bits % Self::LEADING);
        let magnitude = match biased {
            0 => normalized(1 - Self::BIAS, fraction << Self::EXTRA),
            _ if biased < Self::SPECIAL => Finite {
                exponent: biased - Self::BIAS,
                significand: (Self::LEADING | fraction) << Self::EXTRA,
            },
            _ if fraction == 0 => Infinite,
            _ => Nan,
        };
        Exact(bits >> Self::SIGN & 1 == 1, magnitude)
    }

    #[inline]
    pub(crate) fn sum(self, other: Self) -> Self {
        self.exact().add(other.exact()).into()
    }

    #[inline]
    pub(crate) fn product(self, other: Self) -> Self {
        self.exact().mul(other.exact()).into()
    }

    pub(crate) fn negated(self) -> Self {
        Self::from_bits(self.to_bits() ^ (1 << Self::SIGN))
    }

    /// The operand that is `wanted` of the other, or a NaN.
    pub(crate) fn pick(self, other: Self, wanted: Ordering) -> Self {
        let (a, b) = (self.exact(), other.exact());
        a.order(b).map_or(Exact(false, Nan), |order| if order == wanted { a } else { b }).into()
    }
}

impl<const B: usize, const E: u32, const P: u32> From<Exact> for Soft<B, E, P> {
    #[inline]
    fn from(Exact(negative, magnitude): Exact) -> Self {
        let infinity = Self::SPECIAL as u128 * Self::LEADING;
        // The biased exponent above the fraction, so that rounding up carries into it.
        let joined = match magnitude {
            Zero => 0,
            Finite { exponent, significand } => {
                let biased = (exponent + Self::BIAS).min(Self::SPECIAL);
                let guarded = shift_down(significand, Self::EXTRA - 2 + (1 - biased).max(0) as u32);
                let rounded = (guarded + 1 + (guarded >> 2 & 1)) >> 2;
                ((biased - 1).max(0) as u128 * Self::LEADING + rounded).min(infinity)
            }
            Infinite => infinity,
            Nan => infinity + Self::LEADING / 2,
        };
        let biased = joined / Self::LEADING;
        let leading = if Self::STORED == P && biased != 0 { Self::LEADING } else { 0 };
        let sign = u128::from(negative) << Self::SIGN;
        Self::from_bits(sign | (biased << Self::STORED) | leading | (joined % Self::LEADING))
    }
}

impl<const B: usize, const E: u32, const P: u32> PartialEq for Soft<B, E, P> {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl<const B: usize, const E: u32, const P: u32> PartialOrd for Soft<B, E, P> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        match (self.exact(), other.exact()) {
            (Exact(_, Zero), Exact(_, Zero)) => Some(Ordering::Equal),
            (a, b) => a.order(b),
        }
    }
}
