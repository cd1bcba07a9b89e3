//! The collective operations of MPI.

use core::fmt::{self, Formatter};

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

    /// Whether its call has tables of blocks.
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
