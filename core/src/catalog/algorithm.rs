//! The names of the algorithms, and which of them each collective has.

use core::fmt::{self, Formatter};

use super::Collective;
use Algorithm::*;

macro_rules! algorithms {
    ($($(#[doc = $about:literal])+ $variant:ident = $name:literal,)*) => {
        /// A communication pattern. Several collectives may have an algorithm of one name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Algorithm {
            $($(#[doc = $about])+ $variant,)*
        }

        impl Algorithm {
            /// The name by which settings choose it.
            pub const fn name(self) -> &'static str {
                match self { $($variant => $name,)* }
            }

            /// How it works, in a sentence.
            pub fn summary(self) -> &'static str {
                match self { $($variant => concat!($($about),+).trim_start(),)* }
            }
        }
    };
}

algorithms! {
    /// Data goes straight to every rank that needs it, all at once.
    Flat = "flat",
    /// All report to rank 0, which writes the answer once.
    Central = "central",
    /// Each rank signals the ranks 1, 2, 4, ... places ahead.
    Dissemination = "dissemination",
    /// A binomial tree.
    Binomial = "binomial",
    /// A k-nomial tree, with one factor between nodes and another inside a node.
    Knomial = "knomial",
    /// A binomial scatter, then a ring allgather.
    ScatterRingAllgather = "scatter-ring-allgather",
    /// A binomial scatter, then an allgather at doubling distances.
    ScatterDoublingAllgather = "scatter-doubling-allgather",
    /// Node leaders scatter and run a ring, and publish each block on their node.
    ScatterRingAllgatherShm = "scatter-ring-allgather-shm",
    /// Segments flow down a binary tree, of node leaders if there are several nodes.
    Pipelined = "pipelined",
    /// Segments flow down a k-nomial tree whose children read the parent's buffer.
    ZeroCopy = "zero-copy",
    /// The root writes once, and all ranks on the node read.
    Shmem = "shmem",
    /// Partners at distances 1, 2, 4, ... pass on all that they have.
    RecursiveDoubling = "recursive-doubling",
    /// Partners at distances 1, 2, 4, ... each reduce half of what is left.
    RecursiveHalving = "recursive-halving",
    /// Recursive halving, then the reduced parts are collected the same way back.
    Rabenseifner = "rabenseifner",
    /// Blocks travel round a ring.
    Ring = "ring",
    /// Blocks travel in bundles over distances 1, 2, 4, ...
    Bruck = "bruck",
    /// Each rank has a block for every other, and serves one partner a round.
    Pairwise = "pairwise",
    /// Each rank reduces one block, with one flat exchange before and one after.
    FlatSplit = "flat-split",
    /// Each rank extends the prefix and passes it on, a segment at a time.
    Chain = "chain",
    /// One algorithm runs inside each node, and another among the node leaders.
    TwoLevel = "two-level",
    /// The form for an intercommunicator: each group gets the data of the other.
    Bridge = "bridge",
    /// A tree that follows a node's shared caches, NUMA nodes and sockets.
    Tree = "tree",
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A setting that forces an algorithm, and the values that it takes.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[cfg_attr(not(rondo_all_items), doc(hidden))]
pub struct Options {
    /// The name of the setting, unless there is nothing to choose.
    pub setting: Option<&'static str>,
    /// The algorithms.
    pub algorithms: &'static [Algorithm],
}

const fn options(setting: &'static str, algorithms: &'static [Algorithm]) -> Options {
    Options { setting: Some(setting), algorithms }
}

impl Collective {
    /// Its algorithms on an intracommunicator.
    #[rustfmt::skip]
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    pub const fn options(self) -> Options {
        match self {
            Self::Barrier => options("barrier_algorithm", &[Flat, Central, Dissemination, TwoLevel, Tree]),
            Self::Bcast => options("bcast_algorithm", &[
                Flat, Binomial, Knomial, ScatterRingAllgather, ScatterDoublingAllgather, Pipelined,
                ZeroCopy, Shmem, ScatterRingAllgatherShm, TwoLevel, Tree,
            ]),
            Self::Reduce =>
                options("reduce_algorithm", &[Flat, Binomial, Pairwise, Rabenseifner, TwoLevel, Tree]),
            Self::Allreduce => options("allreduce_algorithm", &[
                Flat, Central, RecursiveDoubling, Rabenseifner, Ring, Pairwise, FlatSplit, TwoLevel,
                Tree,
            ]),
            Self::Scan | Self::Exscan => options("scan_algorithm", &[RecursiveDoubling, Chain]),
            Self::Gather => options("gather_algorithm", &[Flat, Binomial, TwoLevel]),
            Self::Scatter => options("scatter_algorithm", &[Flat, Binomial, TwoLevel]),
            Self::Allgather =>
                options("allgather_algorithm", &[Flat, Ring, RecursiveDoubling, Bruck, TwoLevel]),
            Self::Allgatherv => options("allgatherv_algorithm", &[Flat, Ring, Bruck, TwoLevel]),
            Self::Alltoall => options("alltoall_algorithm", &[Flat, Pairwise, Bruck, TwoLevel]),
            Self::Alltoallv => options("alltoallv_algorithm", &[Flat, Pairwise]),
            Self::ReduceScatter | Self::ReduceScatterBlock =>
                options("reduce_scatter_algorithm", &[Flat, Pairwise, RecursiveHalving]),
            Self::Gatherv | Self::Scatterv | Self::Neighbor =>
                Options { setting: None, algorithms: &[Flat] },
        }
    }

    /// If it has a two-level form, the algorithms among the node leaders and those inside a node.
    #[rustfmt::skip]
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    pub const fn level_options(self) -> Option<[Options; 2]> {
        const REDUCE: &[Algorithm] = &[Flat, Binomial, Pairwise, Rabenseifner];
        const REDUCE_ON_NODE: &[Algorithm] = &[Flat, Binomial, Pairwise, Rabenseifner, Tree];
        const GATHER: &[Algorithm] = &[Flat, Binomial];
        const ALLTOALL: &[Algorithm] = &[Flat, Pairwise, Bruck];
        Some(match self {
            Self::Barrier => [
                options("barrier_inter_node", &[Flat, Central, Dissemination]),
                options("barrier_intra_node", &[Flat, Binomial, Tree]),
            ],
            Self::Bcast => [
                options("bcast_inter_node", &[
                    Flat, Binomial, Knomial, ScatterRingAllgather, ScatterDoublingAllgather,
                    Pipelined, ZeroCopy,
                ]),
                options("bcast_intra_node", &[
                    Flat, Binomial, Knomial, ScatterRingAllgather, ScatterDoublingAllgather,
                    Pipelined, ZeroCopy, Shmem, Tree,
                ]),
            ],
            Self::Reduce =>
                [options("reduce_inter_node", REDUCE), options("reduce_intra_node", REDUCE_ON_NODE)],
            Self::Allreduce => [
                options("allreduce_inter_node", &[
                    Flat, Central, RecursiveDoubling, Rabenseifner, Ring, Pairwise, FlatSplit,
                ]),
                options("allreduce_intra_node", REDUCE_ON_NODE),
            ],
            Self::Allgather => [
                options("allgather_inter_node", &[Flat, Ring, RecursiveDoubling, Bruck]),
                options("allgather_intra_node", GATHER),
            ],
            Self::Allgatherv => [
                options("allgatherv_inter_node", &[Flat, Ring, Bruck]),
                options("allgatherv_intra_node", GATHER),
            ],
            Self::Gather =>
                [options("gather_inter_node", GATHER), options("gather_intra_node", GATHER)],
            Self::Scatter =>
                [options("scatter_inter_node", GATHER), options("scatter_intra_node", GATHER)],
            Self::Alltoall =>
                [options("alltoall_inter_node", ALLTOALL), options("alltoall_intra_node", ALLTOALL)],
            _ => return None,
        })
    }
}
