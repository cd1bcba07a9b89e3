//! The shape that follows a machine.

use super::balanced::even_factors;
use super::factors::{cheapest, primes};
use super::{fill, free_share};
use crate::grid::{Error, Few, MAX_FACTORS, Machine};

impl Machine {
    /// Fills the entries of `dims` that are 0 so that all multiply to `ranks`, in the shape of
    /// the part of this machine that the ranks occupy.
    ///
    /// Adjacent axes are folded together for fewer dimensions, and the longest are split for
    /// more. Where the ranks do not fill a box, the result is the [`balanced`] one. Unlike that,
    /// it is in general neither even nor sorted.
    ///
    /// [`balanced`]: crate::grid::balanced
    pub fn dims(&self, ranks: u32, dims: &mut [u32]) -> Result<(), Error> {
        let (share, free) = free_share(ranks, dims)?;
        let Some(mut axes) = self.occupied(ranks).filter(|_| share > 1) else {
            return super::balanced(ranks, dims);
        };
        let whole = reshape(axes.clone(), ranks, dims.len());
        let padded = || whole.iter().copied().chain(core::iter::repeat(1));
        if dims.iter().zip(padded()).all(|(&fixed, len)| fixed == 0 || fixed == len) {
            dims.iter_mut().zip(padded()).for_each(|(dim, len)| *dim = len);
        } else {
            dims.iter().filter(|&&len| len != 0).for_each(|&len| set_aside(&mut axes, len));
            fill(dims, &reshape(axes, share, free));
        }
        Ok(())
    }

    /// The box that `ranks` fill, if they do. Each of its positions has equally many of them.
    fn occupied(&self, ranks: u32) -> Option<Few<u32>> {
        let mut axes = self.outline();
        let each = self.cores() / axes.iter().product::<u32>() * ranks.div_ceil(self.cores());
        let mut left = ranks.is_multiple_of(each).then_some(ranks / each)?;
        for len in axes.iter_mut().rev() {
            *len = left.min(*len);
            left = left.is_multiple_of(*len).then_some(left / *len)?;
        }
        Some(axes)
    }
}

/// Takes a fixed dimension out of `axes`: a whole axis if one has its length, or else whatever
/// factors they have in common with it.
fn set_aside(axes: &mut Few<u32>, fixed: u32) {
    if let Some(index) = axes.iter().position(|&len| len == fixed) {
        axes.remove(index);
        return;
    }
    for prime in primes(fixed) {
        if let Some(len) = axes.iter_mut().find(|len| len.is_multiple_of(prime)) {
            *len /= prime;
        }
    }
}

/// Turns `axes` into `count` lengths that multiply to `ranks`. Ones may be left off the end.
fn reshape(mut axes: Few<u32>, ranks: u32, count: usize) -> Few<u32> {
    let count = count.min(MAX_FACTORS);
    if axes.len() != count {
        axes.retain(|&len| len > 1);
        axes = if axes.len() > count { fold(&axes, count) } else { split(&axes, count) };
        axes.extend(core::iter::repeat_n(1, count - axes.len()));
    }
    // The ranks that share a position form a block, which evens the grid out as far as it can.
    let block = &mut [1; MAX_FACTORS][..count];
    let each = ranks / axes.iter().product::<u32>();
    cheapest(each, block, |dim, factor| Some(u128::from(axes[dim] * factor)));
    axes.iter().zip(block).map(|(len, factor)| len * *factor).collect()
}

/// Multiplies runs of adjacent axes, such that `count` are left and their sum is least.
fn fold(axes: &[u32], count: usize) -> Few<u32> {
    // Bit `i` of `starts` says that axis `i` begins a run.
    let runs = |starts: u32| {
        let mut runs = Few::new();
        for (index, &len) in axes.iter().enumerate() {
            match runs.last_mut() {
                Some(run) if starts >> index & 1 == 0 => *run *= len,
                _ => runs.extend([len]),
            }
        }
        runs
    };
    (0..1 << axes.len())
        .rev()
        .map(runs)
        .filter(|runs| runs.len() == count)
        .min_by_key(|runs| runs.iter().sum::<u32>())
        .unwrap_or_default()
}

/// Splits whichever axis has the longest piece once more, until there are `count` pieces or all
/// are prime.
fn split(axes: &[u32], count: usize) -> Few<u32> {
    let mut pieces = [1; MAX_FACTORS];
    for _ in axes.len()..count {
        let longest = (0..axes.len())
            .rev()
            .filter(|&axis| pieces[axis] < primes(axes[axis]).len())
            .max_by_key(|&axis| even_factors(axes[axis], pieces[axis])[0]);
        let Some(axis) = longest else { break };
        pieces[axis] += 1;
    }
    axes.iter().zip(pieces).flat_map(|(&len, pieces)| even_factors(len, pieces)).collect()
}
