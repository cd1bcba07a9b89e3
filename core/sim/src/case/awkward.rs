//! The cases in which schedules tend to go wrong.

use rondo_core::schedule::Collective::{self, *};

use super::{Case, InPlace, scramble};

/// Up to this many ranks, every root meets every mode. Beyond, the modes take turns.
const EXHAUSTIVE_RANKS: u32 = 12;

impl Case {
    /// The cases that a schedule for `size` ranks should get right: every root; no element, one,
    /// and counts just off a multiple of the ranks; in place and not; commutative and not; and
    /// one node, even nodes, uneven nodes and scattered ones.
    pub fn awkward(collective: Collective, size: u32) -> Vec<Self> {
        let mut cases = Vec::new();
        let roots = if collective.is_rooted() { size } else { 1 };
        let modes = modes(collective);
        let turns = if roots > EXHAUSTIVE_RANKS { 1 } else { modes.len() };
        for (layout, nodes) in layouts(collective, size).into_iter().enumerate() {
            for (index, base) in sizes(collective, size).enumerate() {
                for root in 0..roots {
                    let due = modes.iter().cycle().skip(layout + index + root as usize).take(turns);
                    cases.extend(due.map(|&(in_place, commutative)| Self {
                        root,
                        in_place,
                        commutative,
                        nodes: nodes.clone(),
                        ..base.clone()
                    }));
                }
            }
        }
        cases
    }

    pub(crate) const KINDS_OF_DOMAINS: u32 = 5;

    /// Gives the ranks sockets, NUMA nodes and caches: none, even ones, uneven ones, ranks that are dealt to
    /// the sockets in turn, or any at all. Higher kinds repeat these.
    pub(crate) fn with_domains(self, kind: u32) -> Self {
        let any =
            |rank| [0, 1, 2].map(|tier| (scramble(self.root.into(), (rank, tier)) % 2) as u32);
        let pieces = (0..self.size).filter_map(|rank| match kind % Self::KINDS_OF_DOMAINS {
            0 => None,
            1 => Some([rank / 8, rank / 4, rank / 2]),
            2 => Some([!(rank.isqrt() / 3), 0, rank.isqrt()]),
            3 => Some([rank % 2, 0, rank / 6]),
            _ => Some(any(rank)),
        });
        Self { pieces: pieces.collect(), ..self }
    }

    /// The like for an intercommunicator, with `size` ranks in the root's group.
    pub fn awkward_across(collective: Collective, size: u32, remote_size: u32) -> Vec<Self> {
        let roots = if collective.is_rooted() { size } else { 1 };
        let with_roots = move |base: Self| {
            (0..roots).map(move |root| Self {
                remote_size,
                root,
                commutative: false,
                ..base.clone()
            })
        };
        sizes(collective, size).flat_map(with_roots).collect()
    }
}

/// One case for each awkward count.
fn sizes(collective: Collective, size: u32) -> impl Iterator<Item = Case> {
    let ranks = u64::from(size);
    let mut counts = match collective {
        Barrier => vec![0],
        Bcast | Reduce | Allreduce | Scan | Exscan => {
            vec![0, 1, ranks.saturating_sub(1), ranks + 1, 3 * ranks + 2]
        }
        _ => vec![0, 1, 7],
    };
    counts.sort_unstable();
    counts.dedup();
    let element = if collective.is_reduction() { 12 } else { 1 };
    counts.into_iter().map(move |count| {
        let seed = count + ranks;
        let differ = matches!(
            collective,
            Gatherv
                | Scatterv
                | Allgather
                | Allgatherv
                | Alltoall
                | Alltoallv
                | ReduceScatter
                | Neighbor
        );
        let edges = if collective == Neighbor { graph(size, seed, count) } else { Vec::new() };
        let plain = Case::new(collective, size, count * element);
        Case { element, uneven: differ.then_some(seed), edges, ..plain }
    })
}

/// A random multigraph with loops. At a density of 7, a rank's edges fill several rounds.
fn graph(size: u32, seed: u64, density: u64) -> Vec<(u32, u32)> {
    let end = |edge, side| (scramble(seed, (edge, side)) % u64::from(size)) as u32;
    (0..size * (1 + 5 * density as u32)).map(|edge| (end(edge, 0), end(edge, 1))).collect()
}

/// Whether to work in place, and whether the operation commutes.
fn modes(collective: Collective) -> Vec<(InPlace, bool)> {
    let in_place: &[InPlace] = match collective {
        Barrier | Bcast | Neighbor => &[InPlace::Nowhere],
        _ if collective.is_rooted() => &[InPlace::Nowhere, InPlace::Everywhere],
        _ => &[InPlace::Nowhere, InPlace::Everywhere, InPlace::OddRanks],
    };
    let commutative: &[bool] = if collective.is_reduction() { &[true, false] } else { &[true] };
    commutative.iter().flat_map(|&flag| in_place.iter().map(move |&mode| (mode, flag))).collect()
}

fn layouts(collective: Collective, size: u32) -> Vec<Vec<u32>> {
    let dealt: [fn(u32) -> u32; 3] = [
        |rank| rank / 4,
        |rank| (2 * rank).isqrt(),
        |rank| [0, 1, 2, 1, 1, 0, 3 + rank / 7][rank as usize % 7],
    ];
    let spread = dealt.map(|node_of| (0..size).map(node_of).collect());
    // The fewest even nodes whose ranks are not consecutive.
    let even = (2..size).find(|&nodes| size.is_multiple_of(nodes));
    let in_turn = even
        .filter(|_| collective == Alltoall)
        .map(|nodes| (0..size).map(|rank| rank % nodes).collect());
    [Vec::new()].into_iter().chain(spread).chain(in_turn).collect()
}
