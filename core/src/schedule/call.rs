//! What a schedule is told about a collective call.

use super::{Collective, Domains, Edge, Nodes};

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
    /// What the ranks of this rank's node share. Other nodes do not know it, so it cannot choose an algorithm.
    #[doc(hidden)]
    pub domains: Domains<'a>,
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
            domains: Domains::NONE,
        }
    }
}
