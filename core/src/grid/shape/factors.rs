//! Primes, divisors, and the cheapest way to write a number as a product.

use crate::grid::Few;

/// No number below 2^31 has more divisors than the 1,600 of 2,095,133,040.
type PerDivisor<T> = heapless::Vec<T, 1600>;

/// The prime factors of `n`, with repeats, in rising order.
pub(super) fn primes(mut n: u32) -> Few<u32> {
    let mut trial = 2;
    core::iter::from_fn(|| {
        while n > 1 && !n.is_multiple_of(trial) {
            trial = if trial * trial > n { n } else { (trial + 1) | 1 };
        }
        (n > 1).then(|| {
            n /= trial;
            trial
        })
    })
    .collect()
}

/// The divisors of the product of `primes`. Their exponents are the digits of their index, so
/// the index of a quotient is the difference of the indices.
pub(super) fn divisors(primes: &[u32]) -> PerDivisor<u32> {
    let mut divisors = PerDivisor::from_iter([1]);
    for power in primes.chunk_by(|a, b| a == b) {
        for index in 0..divisors.len() * power.len() {
            let next = divisors[index] * power[0];
            divisors.extend([next]);
        }
    }
    divisors
}

/// Writes `n` as one factor for each item of `factors`, such that the sum of `cost(index, factor)`
/// is least. A cost of `None` rules a factor out, and ties go to larger factors first.
pub(super) fn cheapest(
    mut n: u32,
    factors: &mut [u32],
    cost: impl Fn(usize, u32) -> Option<u128>,
) -> Option<()> {
    const NEVER: u128 = u128::MAX;
    let count = factors.len();
    // A table of every choice would not fit on the stack, so each factor has a pass of its own.
    for (first, factor) in factors.iter_mut().enumerate() {
        let divisors = divisors(&primes(n));
        // The least cost of each divisor as a product of the factors from some index on.
        let mut least: PerDivisor<u128> =
            divisors.iter().map(|&divisor| if divisor == 1 { 0 } else { NEVER }).collect();
        let choose = |least: &[u128], index, whole: usize| {
            (0..=whole)
                .filter(|&part| least[whole - part] != NEVER)
                .filter(|&part| divisors[whole].is_multiple_of(divisors[part]))
                .filter_map(|part| {
                    let total = cost(index, divisors[part])? + least[whole - part];
                    Some((total, core::cmp::Reverse(divisors[part])))
                })
                .min()
        };
        for index in (first + 1..count).rev() {
            for whole in (0..divisors.len()).rev() {
                least[whole] = choose(&least, index, whole).map_or(NEVER, |(total, _)| total);
            }
        }
        *factor = choose(&least, first, divisors.len() - 1)?.1.0;
        n /= *factor;
    }
    (n == 1).then_some(())
}
