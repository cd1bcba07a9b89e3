//! Ordered sets of ranks (MPI 4.1, 7.3).

mod algebra;

pub use self::algebra::{RankRange, Similarity};
pub use crate::error::GroupError;
use crate::rank::{Peer, Rank};
use crate::store::{Array, Heap, OutOfMemory, Shared};

#[derive(Debug)]
struct Members {
    size: u32,
    /// Absent when each rank is the peer of the same number.
    peers: Option<Array<Peer>>,
    /// The ranks in the order of their peers. Absent when that is their own order.
    ascending: Option<Array<Rank>>,
}

/// An ordered set of world ranks. Cloning one copies a counted reference.
///
/// No operation on groups of n members takes longer than n log n.
#[derive(Clone, Debug)]
pub struct Group(Shared<Members>);

impl Group {
    /// The group of `peers`, which must be distinct.
    pub(crate) fn new(
        heap: Heap,
        peers: impl Iterator<Item = Peer> + Clone,
    ) -> Result<Self, OutOfMemory> {
        let size = peers.clone().count() as u32;
        if peers.clone().eq((0..size).map(Peer)) {
            return Self::first(heap, size);
        }
        let mut listed = heap.filled(Peer(0), size as usize)?;
        listed.iter_mut().zip(peers).for_each(|(place, peer)| *place = peer);
        let mut ascending = None;
        if !listed.is_sorted() {
            let ranks = ascending.insert(heap.array((0..size).map(Rank))?);
            ranks.sort_unstable_by_key(|rank| listed[rank.0 as usize]);
        }
        heap.share(Members { size, peers: Some(listed), ascending }).map(Self)
    }

    /// The world ranks below `size`.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    pub fn first(heap: Heap, size: u32) -> Result<Self, OutOfMemory> {
        heap.share(Members { size, peers: None, ascending: None }).map(Self)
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
        match &self.0.peers {
            None => (rank < self.0.size).then_some(Peer(rank)),
            Some(peers) => peers.get(rank as usize).copied(),
        }
    }

    /// In the order of their ranks.
    pub(crate) fn members(&self) -> impl ExactSizeIterator<Item = Peer> + Clone {
        (0..self.size())
            .map(|rank| self.0.peers.as_ref().map_or(Peer(rank), |peers| peers[rank as usize]))
    }

    pub(crate) fn find(&self, peer: Peer) -> Option<Rank> {
        match (&self.0.peers, &self.0.ascending) {
            (None, _) => (peer.0 < self.0.size).then_some(Rank(peer.0)),
            (Some(listed), None) => listed.binary_search(&peer).ok().map(|rank| Rank(rank as u32)),
            (Some(listed), Some(ranks)) => {
                let found = ranks.binary_search_by_key(&peer, |rank| listed[rank.0 as usize]);
                found.ok().map(|index| ranks[index])
            }
        }
    }

    pub(crate) fn has(&self, peer: Peer) -> bool {
        self.find(peer).is_some()
    }
}

/// Equal groups have the same members in the same order.
impl PartialEq for Group {
    fn eq(&self, other: &Self) -> bool {
        Shared::same(&self.0, &other.0) || self.members().eq(other.members())
    }
}

impl Eq for Group {}
