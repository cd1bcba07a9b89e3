//! The members of a regular group, as arithmetic.
//!
//! A regular group is a box in a grid of peers: a row, a column, a plane, or the whole grid with its
//! dimensions in another order. A rank has one digit for each dimension, and each digit moves the
//! peer by a fixed stride. This is a plane of a grid of 2 × 2 × 3 peers:
//!
//! ```text
//!   rank    0  1  2    3  4  5          period  len  stride
//!   peer    3  4  5    9 10 11               1    3       1
//!                                            3    2       6
//! ```

use core::cmp::Reverse;

use crate::rank::{Peer, Rank};

/// Enough for a grid of four dimensions that has been cut into tiles.
const MAX_DIMENSIONS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Dimension {
    /// Every so many ranks, the digit goes up by one.
    period: u32,
    /// How many values the digit takes.
    len: u32,
    /// How far that moves the peer.
    pub stride: i64,
    /// The part of the stride that the dimensions with shorter periods do not account for. It wraps.
    jump: u32,
    /// 2⁶⁴ over the period, which spares each message a division.
    reciprocal: u64,
}

/// The dimensions of `peers`, which begin with `first`, if they are regular. The longest stride comes
/// first, and each is longer than all later dimensions span together. So the peers are distinct.
///
/// The dimension with the longest period may end in the middle of a step.
pub(super) fn recognize(
    first: Peer,
    peers: impl Iterator<Item = Peer>,
) -> Option<heapless::Vec<Dimension, MAX_DIMENSIONS>> {
    let (mut dimensions, mut size) = (heapless::Vec::<Dimension, _>::new(), 0u32);
    for (rank, peer) in (0..).zip(peers) {
        let jump = peer.0.wrapping_sub(member(first, &dimensions, Rank(rank)).0);
        if jump != 0 {
            if let Some(last) = dimensions.last_mut() {
                last.len = rank.is_multiple_of(last.period).then(|| rank / last.period)?;
            }
            let stride = i64::from(peer.0) - i64::from(first.0);
            let reciprocal = u64::MAX / u64::from(rank);
            dimensions.push(Dimension { period: rank, len: 0, stride, jump, reciprocal }).ok()?;
        }
        size = rank + 1;
    }
    match dimensions.last_mut() {
        Some(last) => last.len = size.div_ceil(last.period),
        None if size > 1 => return None,
        None => {}
    }
    dimensions.sort_unstable_by_key(|it| Reverse(it.stride.abs()));
    let widen = |span: i64, it: &Dimension| {
        (it.stride.abs() > span).then(|| span + it.stride.abs() * i64::from(it.len - 1))
    };
    // Peers that repeat at the start have made no dimension of their own.
    let has_all = size < 2 || dimensions.iter().any(|it| it.period == 1);
    dimensions.iter().rev().try_fold(0, widen).filter(|_| has_all).and(Some(dimensions))
}

/// The peer of a rank that is in the group.
#[inline]
pub(super) fn member(first: Peer, dimensions: &[Dimension], Rank(rank): Rank) -> Peer {
    Peer(dimensions.iter().fold(first.0, |peer, it| {
        let steps = ((u128::from(rank) + 1) * u128::from(it.reciprocal)) >> 64;
        peer.wrapping_add(it.jump.wrapping_mul(steps as u32))
    }))
}

/// The rank of `peer`, if the group has it or would have it without its early end.
pub(super) fn find(first: Peer, dimensions: &[Dimension], peer: Peer) -> Option<Rank> {
    let descent: i64 = dimensions.iter().map(|it| it.stride.min(0) * i64::from(it.len - 1)).sum();
    let mut above_lowest = u64::try_from(i64::from(peer.0) - i64::from(first.0) - descent).ok()?;
    let mut rank = 0;
    for it in dimensions {
        let distance = it.stride.unsigned_abs();
        let steps = u32::try_from(above_lowest / distance).ok().filter(|steps| *steps < it.len)?;
        above_lowest %= distance;
        rank += it.period * if it.stride < 0 { it.len - 1 - steps } else { steps };
    }
    (above_lowest == 0).then_some(Rank(rank))
}
