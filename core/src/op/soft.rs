//! The predefined operations on the floats that are computed in software.

use core::cmp::Ordering;

use super::register::{Element, Lane};
use super::scalar::{Float, Number, Ordered};
use crate::float::Soft;

impl<const B: usize, const E: u32, const P: u32> Element for Soft<B, E, P> {
    const LANE: Lane = Lane::None;
}

impl<const B: usize, const E: u32, const P: u32> Number for Soft<B, E, P> {
    fn add(self, other: Self) -> Self {
        self.sum(other)
    }

    fn mul(self, other: Self) -> Self {
        self.product(other)
    }
}

impl<const B: usize, const E: u32, const P: u32> Ordered for Soft<B, E, P> {
    fn least(self, other: Self) -> Self {
        self.pick(other, Ordering::Less)
    }

    fn greatest(self, other: Self) -> Self {
        self.pick(other, Ordering::Greater)
    }
}

impl<const B: usize, const E: u32, const P: u32> Float for Soft<B, E, P> {
    fn neg(self) -> Self {
        self.negated()
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::float::{F80, F128};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    type Double = Soft<8, 11, 53>;

    fn assert_same(soft: Double, hard: f64) {
        let soft = f64::from_bits(soft.to_bits() as u64);
        assert!(
            soft.to_bits() == hard.to_bits() || soft.is_nan() && hard.is_nan(),
            "{soft} {hard}"
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 50_000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]
        /// The same code, given the parameters of a format that the processor has.
        #[test]
        fn agrees_with_the_processor(a in prop::num::f64::ANY, b in prop::num::f64::ANY, scale in -4.0..4.0f64) {
            for b in [b, a * scale, -a, scale * 1e-308 / a] {
                let [x, y] = [a, b].map(|it| Double::from_bits(it.to_bits().into()));
                assert_same(x.add(y), a + b);
                assert_same(x.mul(y), a * b);
                assert_same(x.least(y), a.least(b));
                assert_same(x.greatest(y), a.greatest(b));
                assert_same(y.convert::<Soft<4, 8, 24>>().convert(), f64::from(b as f32));
                assert_same(y.convert::<F80>().convert::<F128>().convert(), b);
                prop_assert_eq!(x.partial_cmp(&y), a.partial_cmp(&b));
            }
        }
    }
}
