//! Naive models, which share no code with the core. The fuzz target uses them too.

use std::cmp::Reverse;
use std::sync::LazyLock;

use rondo_core::grid::{Axis, Cartesian, Location, Machine, Placement};
use rondo_core::store::{Heap, Region};

pub static HEAP: LazyLock<Heap> =
    LazyLock::new(|| Heap::new(Region::new(Box::leak(Box::new_uninit_slice(64 << 20)))).unwrap());

/// Every list of `count` factors of `n` in which each is at least `floor(the one before)`.
pub fn products(n: u32, count: usize, least: u32, floor: fn(u32) -> u32) -> Vec<Vec<u32>> {
    match count {
        0 => Vec::from_iter((n == 1).then(Vec::new)),
        1 => Vec::from_iter((n >= least).then(|| vec![n])),
        _ => (1..=n.isqrt())
            .filter(|&low| n.is_multiple_of(low))
            .flat_map(|low| if low * low == n { vec![low] } else { vec![low, n / low] })
            .filter(|&first| first >= least)
            .flat_map(|first| {
                let rests = products(n / first, count - 1, floor(first), floor);
                rests.into_iter().map(move |rest| [vec![first], rest].concat())
            })
            .collect(),
    }
}

/// What `MPI_Dims_create` should return, if anything.
pub fn dims_create(ranks: u32, dims: &[u32]) -> Option<Vec<u32>> {
    let mut fixed = dims.iter().filter(|&&len| len != 0);
    let fixed = fixed.try_fold(1u32, |product, &len| product.checked_mul(len))?;
    if !(1..1 << 31).contains(&ranks) || !ranks.is_multiple_of(fixed) {
        return None;
    }
    let free = dims.iter().filter(|&&len| len == 0).count();
    let mut best = products(ranks / fixed, free, 1, |previous| previous)
        .into_iter()
        .min_by_key(|list| (list.last().map(|last| last - list[0]), Reverse(list.clone())))?;
    Some(dims.iter().map(|&len| if len == 0 { best.pop().unwrap() } else { len }).collect())
}

pub fn coords(axes: &[Axis], mut rank: u32) -> Vec<u32> {
    let mut coords = vec![0; axes.len()];
    for (coord, axis) in coords.iter_mut().zip(axes).rev() {
        (rank, *coord) = (rank / axis.len, rank % axis.len);
    }
    coords
}

pub fn neighbor(axes: &[Axis], rank: u32, dim: usize, steps: i64) -> Option<u32> {
    let mut coords = coords(axes, rank);
    let (to, len) = (i64::from(coords[dim]) + steps, i64::from(axes[dim].len));
    coords[dim] = to.rem_euclid(len) as u32;
    let rank = coords.iter().zip(axes).fold(0, |rank, (coord, axis)| rank * axis.len + coord);
    (axes[dim].periodic || (0..len).contains(&to)).then_some(rank)
}

/// The edges across nodes, across the sockets of a node, and across the caches of a socket.
pub fn crossings(axes: &[Axis], cells: &[Location]) -> [u64; 3] {
    let mut counts = [0; 3];
    for (cell, a) in (0..).zip(cells) {
        for next in (0..axes.len()).filter_map(|dim| neighbor(axes, cell, dim, 1)) {
            let b = cells[next as usize];
            let differs = [a.node != b.node, a.socket != b.socket, a.cache != b.cache];
            differs.iter().position(|&d| d).inspect(|&level| counts[level] += 1);
        }
    }
    counts
}

/// Places a grid, and checks all that is promised of any placement.
pub fn place(axes: &[Axis], locations: &[Location], machine: Option<&Machine>) -> Placement {
    let grid = Cartesian::new(axes).unwrap();
    let placement = Placement::new(*HEAP, grid, locations, machine).unwrap();
    let mut ranks = placement.old_ranks().to_vec();
    let cells: Vec<_> = ranks.iter().map(|&rank| locations[rank as usize]).collect();
    ranks.sort_unstable();
    assert!(ranks.into_iter().eq(0..grid.size()), "not a permutation");

    let (before, after) = (placement.before(), placement.after());
    let [old, new] = [before, after].map(|t| [t.across_nodes, t.across_sockets, t.across_caches]);
    assert_eq!(old, crossings(axes, &locations[..cells.len()]));
    assert_eq!(new, crossings(axes, &cells));
    assert!(new[0] <= old[0] && (after.hops, new) <= (before.hops, old), "{before:?} {after:?}");
    placement
}
