//! Ordered sets of ranks.

use crate::store::{Array, Heap, OutOfMemory, Shared};

#[derive(Debug)]
struct Members {
    size: u32,
    /// Absent when each rank is its own world rank.
    world_ranks: Option<Array<u32>>,
}

/// An ordered set of world ranks. Cloning one copies a counted reference.
#[derive(Clone, Debug)]
pub struct Group(Shared<Members>);

impl Group {
    /// The group of `world_ranks`, which must be distinct ranks of the job.
    pub(crate) fn new(
        heap: Heap,
        world_ranks: impl ExactSizeIterator<Item = u32>,
    ) -> Result<Self, OutOfMemory> {
        let world_ranks = heap.array(world_ranks)?;
        let size = world_ranks.len() as u32;
        let identity = world_ranks.iter().copied().eq(0..size);
        heap.share(Members { size, world_ranks: (!identity).then_some(world_ranks) }).map(Self)
    }

    /// The world ranks below `size`.
    pub(crate) fn first(heap: Heap, size: u32) -> Result<Self, OutOfMemory> {
        heap.share(Members { size, world_ranks: None }).map(Self)
    }

    /// The number of members.
    #[inline(always)]
    pub fn size(&self) -> u32 {
        self.0.size
    }

    /// The world rank of a member.
    #[inline(always)]
    pub fn world_rank(&self, rank: u32) -> Option<u32> {
        match &self.0.world_ranks {
            None => (rank < self.0.size).then_some(rank),
            Some(world_ranks) => world_ranks.get(rank as usize).copied(),
        }
    }

    /// The members' world ranks, in order.
    pub fn world_ranks(&self) -> impl ExactSizeIterator<Item = u32> + Clone {
        (0..self.size())
            .map(|rank| self.0.world_ranks.as_ref().map_or(rank, |ranks| ranks[rank as usize]))
    }

    /// The rank in this group of a world rank.
    pub fn rank_of(&self, world_rank: u32) -> Option<u32> {
        self.world_ranks().position(|member| member == world_rank).map(|rank| rank as u32)
    }
}
