//! The predefined operations on a whole vector register.
//!
//! They are spelt out in the processor's own instructions. Left to vectorize a loop by itself, a
//! compiler may choose a form that is several times slower, such as gathers and scatters.

/// The kind of number that a register is full of.
#[derive(Clone, Copy)]
pub(super) enum Lane {
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
    ComplexF32,
    ComplexF64,
    /// No register holds such numbers.
    None,
}

/// A type of number, as far as registers care.
pub(super) trait Element {
    const LANE: Lane;
}

/// The contents of a vector register. A value exists only on a processor that has such registers.
pub(super) trait Register: Copy {
    /// A register that is full of these 16 bytes.
    fn splat(self, pattern: u128) -> Self;
    /// Rearranges the four 32-bit words of every 16 bytes. `ORDER` has two bits for each.
    fn shuffle<const ORDER: i32>(self) -> Self;
    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    /// Shifts each 64-bit word by the matching word of `other`.
    fn shift_right(self, other: Self) -> Self;
    fn add<T: Element>(self, other: Self) -> Self;
    fn mul<T: Element>(self, other: Self) -> Self;
    /// `if self < other { self } else { other }`
    fn min<T: Element>(self, other: Self) -> Self;
    fn max<T: Element>(self, other: Self) -> Self;

    /// A register that is full of one number of type `T`, which has these bits.
    #[inline(always)]
    fn full_of<T>(self, bits: u128) -> Self {
        self.splat(bits * const { u128::MAX / (u128::MAX >> (128 - 8 * lane_bytes::<T>())) })
    }

    /// 1 for each unsigned integer that is not 0.
    #[inline(always)]
    fn truth<T: Element>(self) -> Self {
        self.min::<T>(self.full_of::<T>(1))
    }

    /// [`Ordered::least`](super::scalar::Ordered::least) of each pair of lanes.
    #[inline(always)]
    fn least<T: Element>(self, other: Self) -> Self {
        match T::LANE {
            Lane::F32 | Lane::F64 => self.min::<T>(other).or(other.min::<T>(self)),
            _ => self.min::<T>(other),
        }
    }

    /// [`Ordered::greatest`](super::scalar::Ordered::greatest) of each pair of lanes.
    #[inline(always)]
    fn greatest<T: Element>(self, other: Self) -> Self {
        match T::LANE {
            Lane::F32 | Lane::F64 => {
                let sign = self.full_of::<T>(sign_bit::<T>());
                self.xor(sign).least::<T>(other.xor(sign)).xor(sign)
            }
            _ => self.max::<T>(other),
        }
    }

    /// The product of each pair of lanes, including those that no one instruction multiplies.
    #[inline(always)]
    fn product<T: Element>(self, other: Self) -> Self {
        match T::LANE {
            Lane::I8 | Lane::U8 => byte_product(self, other),
            Lane::ComplexF32 => complex_product::<f32, _, 0xa0, 0xf5, 0xb1>(self, other),
            Lane::ComplexF64 => complex_product::<f64, _, 0x44, 0xee, 0x4e>(self, other),
            _ => self.mul::<T>(other),
        }
    }
}

/// The size of a `T`. The limit keeps constants valid for the types that have no lanes.
const fn lane_bytes<T>() -> usize {
    if size_of::<T>() < 16 { size_of::<T>() } else { 16 }
}

const fn sign_bit<T>() -> u128 {
    1 << (8 * lane_bytes::<T>() - 1)
}

/// Multiplies the even bytes and the odd ones apart, as 16-bit numbers.
#[inline(always)]
fn byte_product<R: Register>(a: R, b: R) -> R {
    let (low, high) = (a.full_of::<u16>(0x00ff), a.full_of::<u16>(0xff00));
    let odd_of_b = b.shift_right(b.full_of::<u64>(8)).and(low);
    a.mul::<u16>(b).and(low).or(a.and(high).mul::<u16>(odd_of_b))
}

/// `[a, b] [c, d] = [a, a] * [c, d] + [-b, b] * [d, c]`. The three orders are the shuffles that
/// repeat the real part, repeat the imaginary part, and swap the two.
#[inline(always)]
fn complex_product<T: Element, R: Register, const RE: i32, const IM: i32, const SWAP: i32>(
    left: R,
    right: R,
) -> R {
    let crossed = left.shuffle::<IM>().mul::<T>(right.shuffle::<SWAP>());
    let real_sign = left.full_of::<[T; 2]>(sign_bit::<T>());
    left.shuffle::<RE>().mul::<T>(right).add::<T>(crossed.xor(real_sign))
}
