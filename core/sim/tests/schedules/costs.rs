//! Each algorithm against the cost formula that docs/collectives.md gives it.

use rondo_core::schedule::Algorithm::{self, *};
use rondo_core::schedule::Collective::{self, *};
use rondo_core::schedule::{Call, Plan, Round, Schedule};
use rondo_core::settings::{Collectives, Settings};
use rondo_sim::case::Case;
use rondo_sim::cost::{Tally, rounds};

use crate::settings;

const BYTES: u64 = 1 << 12;
/// The segments of a pipeline.
const SEGMENTS: u64 = 4;
const RANKS_PER_NODE: u32 = 4;

/// The rounds with a message, the bytes written for the transport, and the bytes received: each
/// the most of any rank, for a power of two of ranks.
fn formula(collective: Collective, algorithm: Algorithm, ranks: u32) -> [u64; 3] {
    let (n, s, p, nodes) = (BYTES, SEGMENTS, u64::from(ranks), u64::from(ranks / RANKS_PER_NODE));
    let (l, k) = (u64::from(p.ilog2()), u64::from(nodes.ilog2()));
    let (others, most) = ((p - 1) * n, (p - 1) * n / p);
    // A round has room for 32 messages, or for exchanges with 15 partners.
    let (fan, exchange) = ((p - 1).div_ceil(32), (p - 1).div_ceil(15));
    // Fewer than 32 ranks all read one copy of each block, in one round.
    let (share, copies) = if p < 32 { (1, 1) } else { (exchange, p - 1) };
    // Those of the root of a tree with factor 4.
    let children = 3 * (l / 2) + l % 2;
    let twice = (2 * p - nodes - p / nodes) * n;
    match (collective, algorithm) {
        (Barrier, Flat) => [share, 0, 0],
        (Barrier, Central) => [fan + 1, 0, 0],
        (Barrier, Dissemination) => [l, 0, 0],
        (Barrier, Tree) => [4, 0, 0],
        (Barrier, TwoLevel) => [k + 2, 0, 0],

        (Bcast, Flat) => [fan, others, n],
        (Bcast, Binomial) => [l, l * n, n],
        (Bcast, Knomial) => [l.div_ceil(2), (3 * (l / 2) + l % 2) * n, n],
        (Bcast, ScatterRingAllgather) => [l + p - 1, 2 * most, n],
        (Bcast, ScatterDoublingAllgather) => [2 * l, 2 * most, n],
        (Bcast, Pipelined) => [s + 1, 2 * n, n],
        (Bcast, ZeroCopy) => [s + 1, 0, n],
        (Bcast, Tree) => [2, n, n],
        (Bcast, Shmem) => [1, n, n],
        (Bcast, ScatterRingAllgatherShm) => [k + nodes, 2 * (nodes - 1) * n / nodes + n, n],
        (Bcast, TwoLevel) => [k + 1, (k + 1) * n, n],

        (Reduce, Flat) => [p - 1, n, others],
        (Reduce, Binomial | TwoLevel) => [l, n, l * n],
        (Reduce, Tree) => [children, n, children * n],
        (Reduce, Pairwise) => [p - 1 + fan, n, 2 * most],
        (Reduce, Rabenseifner) => [2 * l, most + n / 2, 2 * most],

        (Allreduce | Allgather | Allgatherv, Flat) => [share, copies * n, others],
        (Allreduce, Tree) => [children + 1 + l % 2, 2 * n, children * n],
        (Allreduce, Central) => [p, n, others],
        (Allreduce | Scan, RecursiveDoubling) => [l, l * n, l * n],
        (Allreduce, Rabenseifner) => [2 * l, 2 * most, 2 * most],
        (Allreduce, Ring) => [2 * (p - 1), 2 * most, 2 * most],
        (Allreduce, Pairwise) => [p - 1 + share, most + copies * n / p, 2 * most],
        (Allreduce, FlatSplit) => [exchange + share, most + copies * n / p, 2 * most],
        (Allreduce, TwoLevel) => [l + 1, (k + 1) * n, l * n],

        (Scan, Chain) => [2 * s, n, n],
        (Exscan, RecursiveDoubling) => [l + 1, (l + 1) * n, (l + 1) * n],
        (Exscan, Chain) => [3 * s, 2 * n, 2 * n],

        (Gather | Gatherv, Flat) => [fan, n, others],
        (Gather, Binomial | TwoLevel) => [l, p / 2 * n, others],
        (Scatter | Scatterv, Flat) => [fan, others, n],
        (Scatter, Binomial | TwoLevel) => [l, others, p / 2 * n],

        (Allgather | Allgatherv, Ring) => [p - 1, others, others],
        (Allgather | Allgatherv, RecursiveDoubling | Bruck) => [l, others, others],
        (Allgather | Allgatherv, TwoLevel) => [k + 2, (2 * p - p / nodes) * n, p * n],

        (Alltoall | Alltoallv | ReduceScatter | ReduceScatterBlock, Flat) => {
            [exchange, others, others]
        }
        (Alltoall | Alltoallv | ReduceScatter | ReduceScatterBlock, Pairwise) => {
            [p - 1, others, others]
        }
        (Alltoall, TwoLevel) => [nodes + p / nodes - 2, twice, twice],
        (Alltoall, Bruck) => [l, l * p / 2 * n, l * p / 2 * n],
        (ReduceScatter | ReduceScatterBlock, RecursiveHalving) => [l + 1, p * n, p * n],
        (Neighbor, Flat) => [1, 2 * n, 2 * n],
        _ => panic!("{collective} {algorithm} has no formula"),
    }
}

/// Forces an algorithm. Only pipelines are segmented, and levels are the logarithmic ones.
fn forcing(collective: Collective, algorithm: Algorithm) -> Collectives {
    let forced = collective.options().setting.map(|setting| format!("{setting}={algorithm}"));
    settings(&format!(
        "{} segment_size={} shmem_segment=1G reduce_segment=off knomial_intra_factor=4
         barrier_inter_node=dissemination barrier_intra_node=flat
         bcast_inter_node=binomial bcast_intra_node=shmem
         reduce_inter_node=binomial reduce_intra_node=binomial
         allreduce_inter_node=recursive-doubling allreduce_intra_node=binomial
         allgather_inter_node=recursive-doubling allgather_intra_node=flat
         allgatherv_inter_node=bruck allgatherv_intra_node=flat
         gather_inter_node=binomial gather_intra_node=binomial
         scatter_inter_node=binomial scatter_intra_node=binomial
         alltoall_inter_node=pairwise alltoall_intra_node=pairwise",
        forced.unwrap_or_default(),
        BYTES / SEGMENTS,
    ))
}

fn tallies(case: &Case, settings: &Collectives) -> Vec<Tally> {
    let calls = case.calls().unwrap();
    let calls = calls.ranks().filter_map(|rank| calls.call(rank));
    calls.map(|call| Tally::of(&call, Plan::select(&call, settings))).collect()
}

fn counted(collective: Collective, algorithm: Algorithm, ranks: u32) -> [u64; 3] {
    let mut case = Case::new(collective, ranks, BYTES);
    if matches!(algorithm, TwoLevel | ScatterRingAllgatherShm) {
        case.nodes = (0..ranks).map(|rank| rank / RANKS_PER_NODE).collect();
    }
    if collective == Neighbor {
        let edges = |rank| [(rank, (rank + 1) % ranks), ((rank + 1) % ranks, rank)];
        case.edges = (0..ranks).flat_map(edges).collect();
    }
    let tallies = tallies(&case, &forcing(collective, algorithm));
    let counts: [fn(&Tally) -> u64; 3] = [|t| t.rounds, |t| t.staged, |t| t.received];
    counts.map(|count| tallies.iter().map(count).max().unwrap())
}

#[test]
fn every_algorithm_meets_its_formula() {
    let mut wrong = Vec::new();
    for &collective in Collective::ALL {
        for &algorithm in collective.options().algorithms {
            for ranks in [8, 16, 32, 64, 128] {
                let [is, should] = [counted, formula].map(|f| f(collective, algorithm, ranks));
                if is != should {
                    wrong
                        .push(format!("{collective} {algorithm}, {ranks}: {is:?}, not {should:?}"));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn other_sizes_round_the_logarithm_up_or_fold() {
    for ranks in (3..=70u32).filter(|ranks| !ranks.is_power_of_two()) {
        let l = u64::from(ranks.ilog2());
        for (collective, algorithm, rounds) in [
            (Barrier, Dissemination, l + 1),
            (Bcast, Binomial, l + 1),
            (Reduce, Binomial, l + 1),
            (Gather, Binomial, l + 1),
            (Allgather, Bruck, l + 1),
            (Alltoall, Bruck, l + 1),
            (Scan, RecursiveDoubling, l + 1),
            (Allreduce, RecursiveDoubling, l + 2),
            (Allreduce, Rabenseifner, 2 * l + 2),
        ] {
            let [counted, ..] = counted(collective, algorithm, ranks);
            assert_eq!(counted, rounds, "{collective} {algorithm}, {ranks}");
        }
    }
}

#[test]
fn shmem_writes_once_and_zero_copy_stages_nothing() {
    for (ranks, bytes) in [(2, 1), (3, 100_000), (64, 1 << 20)] {
        let mut case = Case::new(Bcast, ranks, bytes);
        case.root = ranks - 1;
        for (algorithm, written) in [("shmem", bytes), ("zero-copy", 0)] {
            let tallies = tallies(&case, &settings(&format!("bcast_algorithm={algorithm}")));
            assert_eq!(tallies.iter().map(|tally| tally.staged).sum::<u64>(), written);
            assert!(tallies.iter().all(|tally| tally.copied == 0 && tally.scratch == 0));
        }
    }
}

#[test]
fn a_schedule_for_a_million_ranks_and_a_gibibyte_takes_a_few_words() {
    /// Such a type owns nothing beyond its own bytes, and borrows nothing.
    fn whole_size<T: Copy + 'static>(_: &T) -> usize {
        size_of::<T>()
    }
    let ranks = 1 << 20;
    let collectives = [Barrier, Bcast, Reduce, Allreduce, Scan, Gather, Allgather, Alltoall];
    for variant in collectives.into_iter().flat_map(Collective::variants) {
        let mut settings = Settings::default();
        variant.force(&mut settings);
        let mut call = Call::new(variant.collective, ranks / 2, ranks);
        (call.bytes, call.remote_bytes) = (1 << 30, 1 << 30);
        call.check().unwrap();
        let mut plan = Plan::select(&call, &settings.collectives);
        assert!(whole_size(&plan) + size_of::<Call>() < 256, "{variant}");
        assert!(plan.next(&call, &mut Round::new()), "{variant}");
    }
    let mut call = Call::new(Allreduce, 5, ranks);
    (call.bytes, call.element) = (1 << 30, 8);
    let ring = Plan::select(&call, &settings("allreduce_algorithm=ring"));
    assert_eq!(rounds(&call, ring).count(), 2 * (ranks as usize - 1));
}
