//! Why a type cannot be made.

use core::fmt;

use super::MAX_DEPTH;
use crate::store::OutOfMemory;

/// A constructor's arguments describe no type.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum TypeError {
    /// The heap is full.
    Memory(OutOfMemory),
    /// A size, a displacement or a bound does not fit in an `i64`.
    TooLarge,
    /// The type would nest more than [`MAX_DEPTH`] levels.
    TooDeep,
    /// An array has no dimensions.
    NoDimensions,
    /// A subarray reaches outside its array.
    Outside {
        /// The dimension, counted from 0.
        dimension: usize,
        /// The array's size in it.
        size: u64,
        /// Where the subarray would end.
        end: u64,
    },
    /// A distribution leaves part of a dimension without an owner.
    Uncovered {
        /// The dimension, counted from 0.
        dimension: usize,
        /// The array's size in it.
        size: u64,
        /// The size of a block.
        block: u64,
        /// The processes along it.
        processes: u64,
    },
    /// A rank lies outside a process grid.
    Rank {
        /// The rank.
        rank: u64,
        /// The size of the grid.
        processes: u64,
    },
}

impl From<OutOfMemory> for TypeError {
    fn from(error: OutOfMemory) -> Self {
        Self::Memory(error)
    }
}

impl fmt::Display for TypeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Memory(error) => error.fmt(f),
            Self::TooLarge => f.write_str(
                "the type's size or bounds pass 2^63 bytes: check its counts and displacements",
            ),
            Self::TooDeep => write!(
                f,
                "the type nests more than {MAX_DEPTH} levels: list its parts in one constructor"
            ),
            Self::NoDimensions => f.write_str("the array has 0 dimensions: give it at least 1"),
            Self::Outside { dimension, size, end } => write!(
                f,
                "the subarray ends at {end} in dimension {dimension}, where the array has {size} \
                 elements: lower its start or its size"
            ),
            Self::Uncovered { dimension, size, block, processes } => write!(
                f,
                "blocks of {block} on {processes} processes do not cover the {size} elements of \
                 dimension {dimension}: use larger blocks, or the default"
            ),
            Self::Rank { rank, processes } => {
                write!(f, "rank {rank} is not in a grid of {processes} processes, counted from 0")
            }
        }
    }
}

crate::impl_error!(TypeError);
