//! The settings that choose collective algorithms.

use core::fmt::{self, Formatter};

use super::kind::{Bytes, Choice, Count, Kind, Or, Switch};
use super::same_name;
use crate::catalog::Collective::{self, *};
use crate::catalog::{Algorithm, MAX_FACTOR};

const K: u64 = 1 << 10;
const G: u64 = 1 << 30;
const T: u64 = 1 << 40;
const RANKS: Count = Count(0, 1 << 30);
const FACTOR: Count = Count(2, MAX_FACTOR);

/// A table for choosing algorithms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Preset {
    /// Rondo's own.
    Rondo,
    /// MVAPICH2's rules for broadcast, and Rondo's for the other collectives.
    Mvapich2,
}

const PRESETS: &[(&str, Preset)] = &[("rondo", Preset::Rondo), ("mvapich2", Preset::Mvapich2)];

/// How ranks are dealt to virtual nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Placement {
    /// Runs of consecutive ranks, as even as can be.
    Blocks,
    /// One rank to each node in turn.
    RoundRobin,
    /// Nodes of growing size, whose ranks are not consecutive.
    Uneven,
}

const PLACEMENTS: &[(&str, Placement)] = &[
    ("blocks", Placement::Blocks),
    ("round-robin", Placement::RoundRobin),
    ("uneven", Placement::Uneven),
];

section! {
    /// The settings that choose collective algorithms.
    pub struct Collectives in collectives {
        /// The table that chooses algorithms.
        collective_preset: Preset = Preset::Rondo => Choice(PRESETS);
        /// Makes the result of a reduction depend only on its operands and the number of ranks.
        reproducible: bool = false => Switch;
        /// Sends the blocks of length 0 of the v forms too, so that ranks whose counts differ get an error.
        send_empty_blocks: bool = false => Switch;
        /// The most ranks for which every rank talks to every other.
        flat_ranks: u32 = 8 => RANKS;
        /// The same when there are more ranks than cores, except in a barrier or an allreduce.
        crowded_flat_ranks: u32 = 24 => RANKS;
        /// The largest block of an alltoall or allgatherv that travels in bundles.
        bruck_block: u64 = 128 => Bytes(0, T);
        /// The largest block that is worth sending several times over to save messages.
        tiny_block: u64 = 512 => Bytes(0, T);
        /// The largest broadcast or block for which latency counts more than bandwidth.
        short_block: u64 = 32 * K => Bytes(0, T);
        /// The largest reduction that is not divided among the ranks.
        short_reduction: u64 = 4 * K => Bytes(0, T);
        /// The same, for an allreduce of two ranks.
        pair_reduction: u64 = 32 * K => Bytes(0, T);
        /// The largest collective whose schedule is kept, and run again without requests for its messages. In a
        /// v, w or neighbourhood form, it is the largest block.
        replay_limit: Option<u64> = Some(32 * K) => Or("off", Bytes(0, G));

        /// What a rank reduces at a time, so that it is still in cache when it is sent on.
        reduce_segment: Option<u64> = Some(256 * K) => Or("off", Bytes(1, G));
        /// What is written at a time for many readers. Keep it within max_send_size.
        shmem_segment: u64 = 32 * K => Bytes(1, G);
        /// The segment of the pipelined and zero-copy broadcasts, and of the chain scan.
        segment_size: u64 = 8 * K => Bytes(1, G);
        /// The k-nomial factor between nodes. `auto` is 4 or 8.
        knomial_inter_factor: Option<u32> = None => Or("auto", FACTOR);
        /// The k-nomial factor inside a node. `auto` is 4 or 8.
        knomial_intra_factor: Option<u32> = None => Or("auto", FACTOR);
        /// The k-nomial factor of the zero-copy broadcast.
        zero_copy_factor: u32 = 2 => FACTOR;

        /// In the mvapich2 preset, the most ranks whose broadcast may have one level.
        two_level_system_size: u32 = 64 => RANKS;
        /// In the mvapich2 preset, the largest broadcast down a binomial tree.
        short_msg: u64 = 16 * K => Bytes(0, T);
        /// In the mvapich2 preset, the smallest broadcast that a small system scatters.
        large_msg: u64 = 512 * K => Bytes(0, T);
        /// In the mvapich2 preset, the largest shmem broadcast inside a node.
        knomial_intra_node_threshold: u64 = 128 * K => Bytes(0, T);
        /// In the mvapich2 preset, follows a scatter with a ring rather than a doubling allgather.
        scatter_rd_inter_leader: bool = true => Switch;

        /// Forces the algorithm of barrier.
        barrier_algorithm: Option<Algorithm> = None => whole(Barrier);
        /// Forces the algorithm among the node leaders of a two-level barrier.
        barrier_inter_node: Option<Algorithm> = None => level(Barrier, 0);
        /// Forces the way in which a two-level barrier reaches each node's leader.
        barrier_intra_node: Option<Algorithm> = None => level(Barrier, 1);
        /// Forces the algorithm of bcast.
        bcast_algorithm: Option<Algorithm> = None => whole(Bcast);
        /// Forces the algorithm among the node leaders of a two-level bcast.
        bcast_inter_node: Option<Algorithm> = None => level(Bcast, 0);
        /// Forces the algorithm inside each node of a two-level bcast.
        bcast_intra_node: Option<Algorithm> = None => level(Bcast, 1);
        /// Forces the algorithm of reduce.
        reduce_algorithm: Option<Algorithm> = None => whole(Reduce);
        /// Forces the algorithm among the node leaders of a two-level reduce.
        reduce_inter_node: Option<Algorithm> = None => level(Reduce, 0);
        /// Forces the way in which a two-level reduce reaches each node's leader.
        reduce_intra_node: Option<Algorithm> = None => level(Reduce, 1);
        /// Forces the algorithm of allreduce.
        allreduce_algorithm: Option<Algorithm> = None => whole(Allreduce);
        /// Forces the algorithm among the node leaders of a two-level allreduce.
        allreduce_inter_node: Option<Algorithm> = None => level(Allreduce, 0);
        /// Forces the way in which a two-level allreduce reaches each node's leader.
        allreduce_intra_node: Option<Algorithm> = None => level(Allreduce, 1);
        /// Forces the algorithm of allgather.
        allgather_algorithm: Option<Algorithm> = None => whole(Allgather);
        /// Forces the algorithm among the node leaders of a two-level allgather.
        allgather_inter_node: Option<Algorithm> = None => level(Allgather, 0);
        /// Forces the way in which a two-level allgather reaches each node's leader.
        allgather_intra_node: Option<Algorithm> = None => level(Allgather, 1);
        /// Forces the algorithm of allgatherv.
        allgatherv_algorithm: Option<Algorithm> = None => whole(Allgatherv);
        /// Forces the algorithm among the node leaders of a two-level allgatherv.
        allgatherv_inter_node: Option<Algorithm> = None => level(Allgatherv, 0);
        /// Forces the way in which a two-level allgatherv reaches each node's leader.
        allgatherv_intra_node: Option<Algorithm> = None => level(Allgatherv, 1);
        /// Forces the algorithm of alltoall.
        alltoall_algorithm: Option<Algorithm> = None => whole(Alltoall);
        /// Forces the algorithm between the nodes in a two-level alltoall.
        alltoall_inter_node: Option<Algorithm> = None => level(Alltoall, 0);
        /// Forces the algorithm inside each node of a two-level alltoall.
        alltoall_intra_node: Option<Algorithm> = None => level(Alltoall, 1);
        /// Forces the algorithm of alltoallv and alltoallw.
        alltoallv_algorithm: Option<Algorithm> = None => whole(Alltoallv);
        /// Forces the algorithm of gather.
        gather_algorithm: Option<Algorithm> = None => whole(Gather);
        /// Forces the algorithm among the node leaders of a two-level gather.
        gather_inter_node: Option<Algorithm> = None => level(Gather, 0);
        /// Forces the algorithm inside each node of a two-level gather.
        gather_intra_node: Option<Algorithm> = None => level(Gather, 1);
        /// Forces the algorithm of scatter.
        scatter_algorithm: Option<Algorithm> = None => whole(Scatter);
        /// Forces the algorithm among the node leaders of a two-level scatter.
        scatter_inter_node: Option<Algorithm> = None => level(Scatter, 0);
        /// Forces the algorithm inside each node of a two-level scatter.
        scatter_intra_node: Option<Algorithm> = None => level(Scatter, 1);
        /// Forces the algorithm of reduce_scatter and reduce_scatter_block.
        reduce_scatter_algorithm: Option<Algorithm> = None => whole(ReduceScatter);
        /// Forces the algorithm of scan and exscan.
        scan_algorithm: Option<Algorithm> = None => whole(Scan);

        /// Treats the ranks as if they were spread over this many nodes.
        virtual_nodes: Option<u32> = None => Or("off", Count(1, 1 << 24));
        /// How ranks are dealt to virtual nodes.
        virtual_placement: Placement = Placement::Blocks => Choice(PLACEMENTS);
    }
}

impl Collectives {
    /// The forced algorithm of a collective, then those among the leaders and inside a node.
    #[inline]
    pub(crate) fn forced(&self, collective: Collective) -> [Option<Algorithm>; 3] {
        let only = |algorithm| [algorithm, None, None];
        match collective {
            Barrier => [self.barrier_algorithm, self.barrier_inter_node, self.barrier_intra_node],
            Bcast => [self.bcast_algorithm, self.bcast_inter_node, self.bcast_intra_node],
            Reduce => [self.reduce_algorithm, self.reduce_inter_node, self.reduce_intra_node],
            Allreduce => {
                [self.allreduce_algorithm, self.allreduce_inter_node, self.allreduce_intra_node]
            }
            Allgather => {
                [self.allgather_algorithm, self.allgather_inter_node, self.allgather_intra_node]
            }
            Allgatherv => {
                [self.allgatherv_algorithm, self.allgatherv_inter_node, self.allgatherv_intra_node]
            }
            Alltoall => {
                [self.alltoall_algorithm, self.alltoall_inter_node, self.alltoall_intra_node]
            }
            Alltoallv => only(self.alltoallv_algorithm),
            Gather => [self.gather_algorithm, self.gather_inter_node, self.gather_intra_node],
            Scatter => [self.scatter_algorithm, self.scatter_inter_node, self.scatter_intra_node],
            ReduceScatter | ReduceScatterBlock => only(self.reduce_scatter_algorithm),
            Scan | Exscan => only(self.scan_algorithm),
            Gatherv | Scatterv | Neighbor => only(None),
        }
    }
}

/// One of some algorithms.
struct Among(&'static [Algorithm]);

const fn whole(collective: Collective) -> Or<Among> {
    Or("auto", Among(collective.options().algorithms))
}

const fn level(collective: Collective, level: usize) -> Or<Among> {
    Or("auto", Among(collective.level_options().expect("it has two levels")[level].algorithms))
}

impl Kind<Algorithm> for Among {
    const UNIT: &'static str = "name";

    fn parse(&self, text: &str) -> Option<Algorithm> {
        self.0.iter().copied().find(|algorithm| same_name(algorithm.name(), text))
    }

    fn show(&self, value: &Algorithm, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(value.name())
    }

    fn expected(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut lead = "one of ";
        self.0
            .iter()
            .try_for_each(|name| write!(f, "{}{name}", core::mem::replace(&mut lead, ", ")))
    }

    fn word(&self, number: i32) -> Option<&'static str> {
        self.0.get(number as usize).map(|algorithm| algorithm.name())
    }
}
