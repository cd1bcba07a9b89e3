//! Ordered sets of ranks (MPI 4.1, 7.3).

mod algebra;
mod lattice;
#[cfg(all(test, not(loom)))]
mod tests;

pub use self::algebra::{RankRange, Similarity};
use self::lattice::Dimension;
pub use crate::error::GroupError;
use crate::rank::{Peer, Rank};
use crate::store::{Array, Heap, OutOfMemory, Shared};

/// A regular group has a few `dimensions`, and any other has all of its members `listed`. The same
/// members are always kept in the same way.
#[derive(Debug)]
struct Members {
    size: u32,
    /// The size again if all members lie `stride` apart, and otherwise 0. The stride wraps.
    strided: u32,
    stride: u32,
    first: Peer,
    listed: Array<Peer>,
    /// The ranks in the order of their `listed` peers. Absent when that is their own order.
    ascending: Option<Array<Rank>>,
    dimensions: Array<Dimension>,
}

/// An ordered set of world ranks. Cloning one copies a counted reference.
///
/// Evenly spaced ranks, and the rows, columns and planes of a grid, take constant space. No operation
/// on groups of n members takes longer than n log n.
#[derive(Clone, Debug)]
pub struct Group(Shared<Members>);

impl Group {
    /// The group of `peers`, which must be distinct.
    pub(crate) fn new(
        heap: Heap,
        peers: impl Iterator<Item = Peer> + Clone,
    ) -> Result<Self, OutOfMemory> {
        let (size, first) = (peers.clone().count() as u32, peers.clone().next().unwrap_or(Peer(0)));
        let regular = lattice::recognize(first, peers.clone());
        let mut listed = heap.filled(Peer(0), if regular.is_some() { 0 } else { size as usize })?;
        listed.iter_mut().zip(peers).for_each(|(place, peer)| *place = peer);
        let mut ascending = None;
        if !listed.is_sorted() {
            let ranks = ascending.insert(heap.array((0..size).map(Rank))?);
            ranks.sort_unstable_by_key(|rank| listed[rank.0 as usize]);
        }
        let (strided, stride) = match regular.as_deref() {
            Some([]) => (size, 0),
            Some([only]) => (size, only.stride as u32),
            _ => (0, 0),
        };
        let dimensions = heap.array(regular.unwrap_or_default().iter().copied())?;
        heap.share(Members { size, strided, stride, first, listed, ascending, dimensions })
            .map(Self)
    }

    /// The world ranks below `size`.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    pub fn first(heap: Heap, size: u32) -> Result<Self, OutOfMemory> {
        Self::new(heap, (0..size).map(Peer))
    }

    /// The number of members.
    #[inline(always)]
    pub fn size(&self) -> u32 {
        self.0.size
    }

    /// The world rank of a member.
    #[inline(always)]
    pub fn world_rank(&self, rank: u32) -> Option<u32> {
        self.member(Rank(rank)).map(u32::from)
    }

    /// The members' world ranks, in order.
    pub fn world_ranks(&self) -> impl ExactSizeIterator<Item = u32> + Clone {
        self.members().map(u32::from)
    }

    /// The rank in this group of a world rank.
    pub fn rank_of(&self, world_rank: u32) -> Option<u32> {
        self.find(Peer(world_rank)).map(u32::from)
    }

    /// Whether a world rank is a member.
    pub fn contains(&self, world_rank: u32) -> bool {
        self.has(Peer(world_rank))
    }

    #[inline(always)]
    pub(crate) fn member(&self, Rank(rank): Rank) -> Option<Peer> {
        let Members { strided, stride, first, ref listed, .. } = *self.0;
        if rank < strided {
            return Some(Peer(first.0.wrapping_add(rank.wrapping_mul(stride))));
        }
        match listed.get(rank as usize) {
            Some(&peer) => Some(peer),
            None => self.member_of_box(Rank(rank)),
        }
    }

    /// Kept apart, so that [`Group::member`] stays small enough for every send and receive to inline.
    #[cold]
    #[inline(never)]
    fn member_of_box(&self, rank: Rank) -> Option<Peer> {
        (rank.0 < self.0.size).then(|| lattice::member(self.0.first, &self.0.dimensions, rank))
    }

    /// In the order of their ranks.
    pub(crate) fn members(&self) -> impl ExactSizeIterator<Item = Peer> + Clone {
        (0..self.size()).map(|rank| self.member(Rank(rank)).unwrap_or(Peer::ANY))
    }

    pub(crate) fn find(&self, peer: Peer) -> Option<Rank> {
        let Members { size, first, ref listed, ref ascending, ref dimensions, .. } = *self.0;
        match ascending {
            _ if listed.is_empty() => {
                lattice::find(first, dimensions, peer).filter(|it| it.0 < size)
            }
            None => listed.binary_search(&peer).ok().map(|rank| Rank(rank as u32)),
            Some(ranks) => {
                let found = ranks.binary_search_by_key(&peer, |rank| listed[rank.0 as usize]);
                found.ok().map(|index| ranks[index])
            }
        }
    }

    /// Whether [`Group::new`] was given no peer twice.
    fn is_distinct(&self) -> bool {
        let Members { listed, ascending, .. } = &*self.0;
        match ascending {
            None => listed.is_sorted_by(|a, b| a < b),
            Some(ranks) => ranks.is_sorted_by(|a, b| listed[a.0 as usize] < listed[b.0 as usize]),
        }
    }

    pub(crate) fn has(&self, peer: Peer) -> bool {
        self.find(peer).is_some()
    }
}

/// Equal groups have the same members in the same order.
impl PartialEq for Group {
    fn eq(&self, other: &Self) -> bool {
        let (a, b) = (&self.0, &other.0);
        Shared::same(a, b)
            || (a.size, a.first, &*a.dimensions, &*a.listed)
                == (b.size, b.first, &*b.dimensions, &*b.listed)
    }
}

impl Eq for Group {}
