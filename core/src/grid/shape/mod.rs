//! The three ways to choose the dimensions of a grid. Each keeps the entries of `dims` that are
//! not 0, fills in the others, and changes nothing when it fails.

mod balanced;
mod factors;
mod halo;
mod hardware;

pub use balanced::balanced;
pub use halo::least_halo;

use super::{Error, MAX_RANKS};

/// What the free dimensions must multiply to, and how many there are.
fn free_share(ranks: u32, dims: &[u32]) -> Result<(u32, usize), Error> {
    if !(1..=MAX_RANKS).contains(&ranks) {
        return Err(Error::Ranks(ranks));
    }
    let (mut left, mut free) = (ranks, 0);
    for (dim, &len) in dims.iter().enumerate() {
        match len {
            0 => free += 1,
            _ if left.is_multiple_of(len) => left /= len,
            _ => return Err(Error::Indivisible { dim, len, left }),
        }
    }
    if free == 0 && left != 1 {
        return Err(Error::Product { product: ranks / left, ranks });
    }
    Ok((left, free))
}

/// Gives `lengths` to the free dimensions in order, and 1 to any that remain.
fn fill(dims: &mut [u32], lengths: &[u32]) {
    let mut lengths = lengths.iter().copied();
    for dim in dims.iter_mut().filter(|dim| **dim == 0) {
        *dim = lengths.next().unwrap_or(1);
    }
}
