//! Where the formulas stray from the cost model far enough to choose badly, in per cent of their time.
//!
//! These are fitted to the sweep, and not derived. Change one only together with a run of that.

use crate::schedule::Algorithm::{self, *};
use crate::schedule::Collective::{self, *};

/// How the ranks of a call lie: the nodes, and how many consecutive ranks share each.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub nodes: u64,
    pub together: u64,
}

/// For an algorithm that takes no notice of nodes.
pub(super) fn one_level(collective: Collective, algorithm: Algorithm, shape: Shape) -> u64 {
    match (collective, algorithm, shape.nodes, shape.together) {
        (Reduce, Pairwise, 2.., 2..) => 90,
        (Scan | Exscan, Chain, 2.., 2) => 104,
        (Allgather | Allgatherv, Flat, 1, _) => 102,
        (ReduceScatter | ReduceScatterBlock, Flat, 2.., 9..) => 130,
        _ => 100,
    }
}

/// For a two-level form with these `levels`, against the best algorithm with one.
pub(super) fn two_levels(
    (collective, bytes): (Collective, u64),
    levels: [Algorithm; 2],
    rival: Algorithm,
    shape: Shape,
) -> u64 {
    let halves = levels.contains(&Rabenseifner) && shape.nodes > 2 && bytes <= 256 << 10;
    match (collective, rival) {
        (Allreduce, RecursiveDoubling) if halves => 144,
        (Allreduce, _) if halves => 124,
        (Allreduce, RecursiveDoubling) => 116,
        (Reduce, Rabenseifner) if shape.together > 8 => 106,
        (Allgatherv, _) => 105,
        _ => 100,
    }
}
