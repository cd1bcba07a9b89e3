//! Parts of multidimensional arrays (MPI 4.1, sections 5.1.3 and 5.1.4).

use super::construct::fits;
use super::{Datatype, Field, TypeError};
use crate::store::Heap;

/// Which index of an array varies fastest in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArrayOrder {
    /// The last.
    C,
    /// The first.
    Fortran,
}

/// One dimension of a subarray.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// The size of the whole array.
    pub size: u64,
    /// The first index of the subarray.
    pub start: u64,
    /// The size of the subarray.
    pub len: u64,
}

/// How one dimension of an array is dealt out to processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Distribution {
    /// One block each, by default as small as will cover the dimension.
    Block(Option<u64>),
    /// Blocks in turn, by default of one element.
    Cyclic(Option<u64>),
    /// The first process has it all.
    Whole,
}

/// One dimension of a distributed array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share {
    /// The size of the whole array.
    pub size: u64,
    /// The size of the process grid.
    pub processes: u64,
    /// How the elements are dealt out.
    pub distribution: Distribution,
}

impl ArrayOrder {
    /// The indices of `count` dimensions, fastest first.
    fn outwards(self, count: usize) -> Result<impl Iterator<Item = usize>, TypeError> {
        let last = count.checked_sub(1).ok_or(TypeError::NoDimensions)?;
        Ok((0..count).map(move |i| if self == Self::C { last - i } else { i }))
    }
}

impl Share {
    fn block(self, dimension: usize) -> Result<u64, TypeError> {
        let Self { size, processes, distribution } = self;
        let (block, rounds) = match distribution {
            Distribution::Block(block) => (block.unwrap_or(size.div_ceil(processes).max(1)), 1),
            Distribution::Cyclic(block) => (block.unwrap_or(1), u64::MAX),
            Distribution::Whole => (size.max(1), 1),
        };
        if block == 0 || block.saturating_mul(processes).saturating_mul(rounds) < size {
            return Err(TypeError::Uncovered { dimension, size, block, processes });
        }
        Ok(block)
    }
}

impl Datatype {
    /// A box within an array of this type. Its bounds are those of the whole array.
    pub fn subarray(
        &self,
        heap: Heap,
        windows: &[Window],
        order: ArrayOrder,
    ) -> Result<Self, TypeError> {
        order.outwards(windows.len())?.try_fold(self.clone(), |row, dimension| {
            let Window { size, start, len } = windows[dimension];
            let end = start.saturating_add(len);
            if end > size {
                return Err(TypeError::Outside { dimension, size, end });
            }
            row.repeat(heap, row.span(start)?, len, row.extent())?.resized(heap, 0, row.span(size)?)
        })
    }

    /// What `rank` owns of an array of this type that is dealt out to a row-major process grid.
    /// Its bounds are those of the whole array.
    pub fn darray(
        &self,
        heap: Heap,
        rank: u64,
        shares: &[Share],
        order: ArrayOrder,
    ) -> Result<Self, TypeError> {
        let grid = |shares: &[Share]| shares.iter().fold(1, |n, s| s.processes.saturating_mul(n));
        if rank >= grid(shares) {
            return Err(TypeError::Rank { rank, processes: grid(shares) });
        }
        order.outwards(shares.len())?.try_fold(self.clone(), |row, dimension| {
            let share = shares[dimension];
            let position = rank / grid(&shares[dimension + 1..]) % share.processes;
            row.dealt(heap, share, share.block(dimension)?, position)
        })
    }

    /// Every `share.processes`th block from the one at `position` on. The last may be short.
    fn dealt(
        &self,
        heap: Heap,
        share: Share,
        block: u64,
        position: u64,
    ) -> Result<Self, TypeError> {
        let first = position.saturating_mul(block).min(share.size);
        let period = share.processes.saturating_mul(block);
        let (periods, rest) = ((share.size - first) / period, (share.size - first) % period);
        let (whole, short) = if rest >= block { (periods + 1, 0) } else { (periods, rest) };
        let stride = self.span(period.min(share.size))?;
        let blocks = self.hvector(heap, whole, block.min(share.size), stride)?;
        let fields = [
            Field { offset: self.span(first)?, count: 1, datatype: blocks },
            Field { offset: self.span(share.size - short)?, count: short, datatype: self.clone() },
        ];
        Self::list(heap, &fields, 1)?.resized(heap, 0, self.span(share.size)?)
    }

    fn span(&self, elements: u64) -> Result<i64, TypeError> {
        self.displacement(fits(elements.try_into().ok())?)
    }
}
