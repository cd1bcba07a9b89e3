//! Ordered sets of ranks (MPI 4.1, 7.3).

mod algebra;

pub use self::algebra::{RankRange, Similarity};
pub use crate::error::GroupError;
use crate::store::{Array, Heap, OutOfMemory, Shared};

#[derive(Debug)]
struct Members {
    size: u32,
    /// Absent when each rank is its own world rank.
    world_ranks: Option<Array<u32>>,
    /// The ranks in the order of their world ranks. Absent when that is their own order.
    ascending: Option<Array<u32>>,
}

/// An ordered set of world ranks. Cloning one copies a counted reference.
///
/// No operation on groups of n members takes longer than n log n.
#[derive(Clone, Debug)]
pub struct Group(Shared<Members>);

impl Group {
    /// The group of `world_ranks`, which must be distinct ranks of the job.
    pub(crate) fn new(
        heap: Heap,
        world_ranks: impl Iterator<Item = u32> + Clone,
    ) -> Result<Self, OutOfMemory> {
        let size = world_ranks.clone().count() as u32;
        if world_ranks.clone().eq(0..size) {
            return Self::first(heap, size);
        }
        let mut listed = heap.filled(0, size as usize)?;
        listed.iter_mut().zip(world_ranks).for_each(|(place, rank)| *place = rank);
        let mut ascending = None;
        if !listed.is_sorted() {
            let ranks = ascending.insert(heap.array(0..size)?);
            ranks.sort_unstable_by_key(|&rank| listed[rank as usize]);
        }
        heap.share(Members { size, world_ranks: Some(listed), ascending }).map(Self)
    }

    /// The world ranks below `size`.
    pub fn first(heap: Heap, size: u32) -> Result<Self, OutOfMemory> {
        heap.share(Members { size, world_ranks: None, ascending: None }).map(Self)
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
        match (&self.0.world_ranks, &self.0.ascending) {
            (None, _) => (world_rank < self.0.size).then_some(world_rank),
            (Some(listed), None) => listed.binary_search(&world_rank).ok().map(|rank| rank as u32),
            (Some(listed), Some(ranks)) => {
                let found = ranks.binary_search_by_key(&world_rank, |&rank| listed[rank as usize]);
                found.ok().map(|index| ranks[index])
            }
        }
    }

    /// Whether a world rank is a member.
    pub fn contains(&self, world_rank: u32) -> bool {
        self.rank_of(world_rank).is_some()
    }
}

/// Equal groups have the same members in the same order.
impl PartialEq for Group {
    fn eq(&self, other: &Self) -> bool {
        Shared::same(&self.0, &other.0) || self.world_ranks().eq(other.world_ranks())
    }
}

impl Eq for Group {}
