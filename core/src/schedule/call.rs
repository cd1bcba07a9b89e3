//! What a schedule is told about a collective call.

use core::fmt::{self, Formatter};

use super::Nodes;

/// A collective operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Collective {
    /// No data.
    Barrier,
    /// `Output` has `bytes` on every rank.
    Bcast,
    /// `Input` has `bytes`, and so has `Output` on the root.
    Reduce,
    /// `Input` and `Output` have `bytes`.
    Allreduce,
    /// As `Allreduce`, over the ranks up to this one.
    Scan,
    /// As `Allreduce`, over the ranks before this one. Rank 0's `Output` is left alone.
    Exscan,
    /// `Input` has `bytes`; the root's `Output` has that much for each rank.
    Gather,
    /// `Input` has `bytes`; the root has an `OutputBlock` for each rank.
    Gatherv,
    /// `Output` has `bytes`; the root's `Input` has that much for each rank.
    Scatter,
    /// `Output` has `bytes`; the root has an `InputBlock` for each rank.
    Scatterv,
    /// `Input` has `bytes`; `Output` has `remote_bytes` for each rank.
    Allgather,
    /// `Input` has `bytes`; there is an `OutputBlock` for each rank.
    Allgatherv,
    /// `Input` has `bytes` for each rank, and `Output` has `remote_bytes` for each.
    Alltoall,
    /// The v and w forms: an `InputBlock` and an `OutputBlock` for each rank.
    Alltoallv,
    /// `Input` has `bytes`, the sum of `output_blocks`; `Output` has this rank's block. In
    /// place, `Output` has `bytes` and the result goes to its start.
    ReduceScatter,
    /// As `ReduceScatter`, with `bytes` for each rank.
    ReduceScatterBlock,
    /// Any neighbourhood collective: a transfer of one block for each of `edges`.
    Neighbor,
}

impl Collective {
    /// Every collective.
    pub const ALL: &[Self] = &[
        Self::Barrier,
        Self::Bcast,
        Self::Reduce,
        Self::Allreduce,
        Self::Scan,
        Self::Exscan,
        Self::Gather,
        Self::Gatherv,
        Self::Scatter,
        Self::Scatterv,
        Self::Allgather,
        Self::Allgatherv,
        Self::Alltoall,
        Self::Alltoallv,
        Self::ReduceScatter,
        Self::ReduceScatterBlock,
        Self::Neighbor,
    ];

    /// The name, in lower case with hyphens.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Barrier => "barrier",
            Self::Bcast => "bcast",
            Self::Reduce => "reduce",
            Self::Allreduce => "allreduce",
            Self::Scan => "scan",
            Self::Exscan => "exscan",
            Self::Gather => "gather",
            Self::Gatherv => "gatherv",
            Self::Scatter => "scatter",
            Self::Scatterv => "scatterv",
            Self::Allgather => "allgather",
            Self::Allgatherv => "allgatherv",
            Self::Alltoall => "alltoall",
            Self::Alltoallv => "alltoallv",
            Self::ReduceScatter => "reduce-scatter",
            Self::ReduceScatterBlock => "reduce-scatter-block",
            Self::Neighbor => "neighbor",
        }
    }

    /// Whether it has a root.
    pub const fn is_rooted(self) -> bool {
        use Collective::*;
        matches!(self, Bcast | Reduce | Gather | Gatherv | Scatter | Scatterv)
    }

    /// Whether it applies an operation.
    pub const fn is_reduction(self) -> bool {
        use Collective::*;
        matches!(self, Reduce | Allreduce | Scan | Exscan | ReduceScatter | ReduceScatterBlock)
    }

    /// Whether its [`Call`] has tables of blocks.
    pub(crate) const fn has_tables(self) -> bool {
        use Collective::*;
        matches!(self, Gatherv | Scatterv | Allgatherv | Alltoallv | ReduceScatter | Neighbor)
    }

    /// Whether MPI defines it on intercommunicators.
    pub const fn spans_groups(self) -> bool {
        !matches!(self, Self::Scan | Self::Exscan | Self::Neighbor)
    }
}

impl fmt::Display for Collective {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// One transfer of a neighbourhood collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    /// The neighbour.
    pub peer: u32,
    /// The `InputBlock` that is sent, or the `OutputBlock` that is filled.
    pub block: u32,
    /// Whether this rank is the sender.
    pub outgoing: bool,
}

/// One rank's view of a collective call. Sizes are in packed bytes.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Call<'a> {
    /// The operation.
    pub collective: Collective,
    /// This rank.
    pub rank: u32,
    /// The ranks in this rank's group.
    pub size: u32,
    /// The ranks in the remote group of an intercommunicator, or 0.
    pub remote_size: u32,
    /// The root. On an intercommunicator it is this rank or `size` plus a remote rank; the other
    /// ranks of the root's group run no schedule.
    pub root: u32,
    /// The size of the data, as each [`Collective`] defines it.
    pub bytes: u64,
    /// Equal to `bytes`, unless the two groups of an intercommunicator send different amounts.
    pub remote_bytes: u64,
    /// The size of an element of a reduction, which no span may cut; otherwise 1.
    pub element: u64,
    /// Whether a reduction may combine its operands out of rank order.
    pub commutative: bool,
    /// Whether this rank gave `MPI_IN_PLACE`. Its input then lies in the output, except that
    /// the root of a scatter has an input and no output.
    pub in_place: bool,
    /// Whether some node of the job has more ranks than cores. The same on all ranks.
    pub crowded: bool,
    /// The size of each `InputBlock`. Across groups, block `r` belongs to remote rank `r`.
    pub input_blocks: &'a [u64],
    /// The size of each `OutputBlock`, or of each rank's share of a `ReduceScatter`.
    pub output_blocks: &'a [u64],
    /// The transfers of a neighbourhood collective. All ranks list theirs in one global order, in
    /// which the two ends of an edge from a rank to itself are adjacent.
    pub edges: &'a [Edge],
    /// The node of each rank of this rank's group.
    pub nodes: Nodes<'a>,
}

impl Call<'_> {
    /// A commutative call with no data, rooted at rank 0, on one node with a core for each rank.
    #[inline]
    pub const fn new(collective: Collective, rank: u32, size: u32) -> Self {
        Self {
            collective,
            rank,
            size,
            remote_size: 0,
            root: 0,
            bytes: 0,
            remote_bytes: 0,
            element: 1,
            commutative: true,
            in_place: false,
            crowded: false,
            input_blocks: &[],
            output_blocks: &[],
            edges: &[],
            nodes: Nodes::ONE,
        }
    }
}
