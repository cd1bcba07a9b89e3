//! The most even shape, by branch and bound over the divisors.

use super::factors::{divisors, primes};
use super::{fill, free_share};
use crate::grid::{Error, Few};

/// Fills the entries of `dims` that are 0 so that all multiply to `ranks`: `MPI_Dims_create`.
///
/// The new entries do not increase, and their largest and smallest differ as little as possible.
/// Ties go to the largest smallest entry, then to the largest next smallest, and so on.
///
/// ```
/// let mut dims = [0, 3, 0];
/// rondo_core::grid::balanced(216, &mut dims)?;
/// assert_eq!(dims, [9, 3, 8]);
/// # Ok::<(), rondo_core::grid::Error>(())
/// ```
pub fn balanced(ranks: u32, dims: &mut [u32]) -> Result<(), Error> {
    let (share, free) = free_share(ranks, dims)?;
    fill(dims, &even_factors(share, free));
    Ok(())
}

/// The most even `count` factors of `n`, largest first. Factors of 1 may be left off the end.
pub(super) fn even_factors(n: u32, count: usize) -> Few<u32> {
    let mut factors = primes(n);
    // With room for every prime, merging two could only lower the least or raise the greatest.
    if count < factors.len() {
        let mut divisors = divisors(&factors);
        divisors.sort_unstable();
        let mut search = ShapeSearch {
            divisors: &divisors,
            primes: &factors,
            chosen: core::iter::repeat_n(1, count).collect(),
            best: Few::new(),
            spread: n,
        };
        search.choose(0, n);
        factors = search.best;
    }
    factors.reverse();
    factors
}

/// Visits rising lists of factors in the order in which ties are preferred, so only a smaller
/// spread replaces the best.
struct ShapeSearch<'a> {
    divisors: &'a [u32],
    primes: &'a [u32],
    chosen: Few<u32>,
    best: Few<u32>,
    spread: u32,
}

impl ShapeSearch<'_> {
    /// Tries each value of the factor at `index`, which with the later ones multiplies to `rest`.
    fn choose(&mut self, index: usize, rest: u32) {
        let later = (self.chosen.len() - index - 1) as u32;
        if later == 0 {
            self.chosen[index] = rest;
            if rest - self.chosen[0] < self.spread {
                self.spread = rest - self.chosen[0];
                self.best.clone_from(&self.chosen);
            }
            return;
        }
        // Some factor is a multiple of this prime, and all the others are at least the new one.
        let prime = self.primes.iter().copied().rfind(|&p| rest.is_multiple_of(p)).unwrap_or(1);
        let fits = |&factor: &u32| factor.saturating_pow(later) <= rest / factor.max(prime);
        let floor = index.checked_sub(1).map_or(1, |previous| self.chosen[previous]);
        let candidates = self.divisors[..self.divisors.partition_point(fits)].iter().rev();
        for &factor in candidates.take_while(|&&factor| factor >= floor) {
            self.chosen[index] = factor;
            // The greatest factor that a better list may have. A smaller `factor` only needs more.
            let ceiling = self.chosen[0] + self.spread - 1;
            if ceiling < prime || ceiling.saturating_pow(later) < rest / factor {
                break;
            }
            if rest.is_multiple_of(factor) {
                self.choose(index + 1, rest / factor);
            }
        }
    }
}
