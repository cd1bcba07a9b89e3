//! What can be wrong with a grid or a graph.

use core::fmt;

use super::{MAX_RANKS, Machine};
use crate::store::OutOfMemory;

/// Why a shape, a topology or a query about one was refused.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The number of ranks is not from 1 to [`MAX_RANKS`].
    Ranks(u32),
    /// A fixed dimension does not divide the ranks that the earlier ones leave.
    Indivisible {
        /// The dimension.
        dim: usize,
        /// Its length.
        len: u32,
        /// The ranks that were left for it.
        left: u32,
    },
    /// No dimension is free, and together they do not hold all ranks.
    Product {
        /// The product of the dimensions.
        product: u32,
        /// The number of ranks.
        ranks: u32,
    },
    /// A list does not have one entry for each dimension.
    Dimensions {
        /// The entries.
        given: usize,
        /// The dimensions.
        expected: usize,
    },
    /// This dimension has a length of 0.
    EmptyAxis(usize),
    /// The mesh has 2^96 points or more.
    MeshTooLarge,
    /// Every grid of this many ranks has more ranks than mesh points along some axis.
    MeshTooSmall(u32),
    /// A grid or graph has more cells than there are ranks.
    TooLarge {
        /// The ranks that there are.
        ranks: u32,
    },
    /// There is no such dimension.
    Dimension {
        /// The dimension asked for.
        dim: usize,
        /// The number of dimensions.
        dims: usize,
    },
    /// A coordinate lies beyond the end of an axis that is not periodic.
    Coordinate {
        /// The dimension.
        dim: usize,
        /// The coordinate.
        value: i64,
        /// The length of the axis.
        len: u32,
    },
    /// A rank is not part of the grid or graph.
    Rank {
        /// The rank.
        rank: u32,
        /// The ranks that there are.
        size: u32,
    },
    /// A rank runs on a node that the machine's network does not have.
    Node {
        /// The node.
        node: u32,
        /// The nodes of the network.
        nodes: u32,
    },
    /// This entry of a graph's index is below the one before it, or beyond the edges.
    Index(usize),
    /// Some edge of the graph is known to only one of its ends.
    Unmatched,
    /// The communicator is not a grid.
    NoTopology,
    /// The text is not a list of lengths.
    Lengths,
    /// The text does not describe a machine.
    Machine,
    /// The heap is full.
    Memory(OutOfMemory),
    /// The ranks have described different topologies.
    Disagreement,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Ranks(ranks) => write!(f, "a grid has 1 to {MAX_RANKS} ranks, not {ranks}"),
            Self::Indivisible { dim, len, left } => write!(
                f,
                "dimension {dim} is fixed at {len}, which does not divide the {left} ranks left \
                 for it: fix it at a divisor, or free it with 0"
            ),
            Self::Product { product, ranks } => write!(
                f,
                "the dimensions multiply to {product}, not {ranks}, and none is free: give one as 0"
            ),
            Self::Dimensions { given, expected } => {
                write!(f, "{given} entries for {expected} dimensions: give one for each")
            }
            Self::EmptyAxis(dim) => write!(f, "dimension {dim} has length 0: give at least 1"),
            Self::MeshTooLarge => {
                f.write_str("the mesh has 2^96 points or more: scale all its extents down")
            }
            Self::MeshTooSmall(ranks) => write!(
                f,
                "every grid of {ranks} ranks leaves some with no point of the mesh: use a number \
                 of ranks with smaller factors"
            ),
            Self::TooLarge { ranks } => {
                write!(f, "the topology needs more than the {ranks} ranks that there are")
            }
            Self::Dimension { dim, dims } => {
                write!(f, "there is no dimension {dim}: the grid has {dims}, counted from 0")
            }
            Self::Coordinate { dim, value, len } => write!(
                f,
                "coordinate {value} is outside dimension {dim}, which has length {len} and is not \
                 periodic"
            ),
            Self::Rank { rank, size } => {
                write!(f, "there is no rank {rank}: the topology has {size}, counted from 0")
            }
            Self::Node { node, nodes } => write!(
                f,
                "a rank runs on node {node}, but the machine has only {nodes}: describe a larger one"
            ),
            Self::Index(node) => write!(
                f,
                "entry {node} of the index is out of order: each is the number of edges of all \
                 nodes up to and including its own"
            ),
            Self::Unmatched => f.write_str(
                "an edge of the graph is listed at only one of its ends, so a neighbourhood \
                 collective would never finish: list each edge at both, equally often",
            ),
            Self::Disagreement => f.write_str(
                "the ranks have described different topologies: give the same arguments on all",
            ),
            Self::NoTopology => f.write_str("the communicator is not a grid: make one from it"),
            Self::Lengths => f.write_str("expected whole numbers below 2^32, such as 4x2x8"),
            Self::Machine => write!(f, "expected {}", Machine::SYNTAX),
            Self::Memory(error) => error.fmt(f),
        }
    }
}

crate::impl_error!(Error);

impl From<OutOfMemory> for Error {
    fn from(error: OutOfMemory) -> Self {
        Self::Memory(error)
    }
}

impl Error {
    pub(crate) fn check_dimensions(given: usize, expected: usize) -> Result<(), Self> {
        if given == expected { Ok(()) } else { Err(Self::Dimensions { given, expected }) }
    }

    pub(crate) fn check_rank(rank: u32, size: u32) -> Result<(), Self> {
        if rank < size { Ok(()) } else { Err(Self::Rank { rank, size }) }
    }
}
