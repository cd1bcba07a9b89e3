//! Which peers the local transport reaches, and its numbers for them, in three bits a peer.

use crate::rank::{NodeRank, Peer};
use crate::store::{Lent, Region, bytes_for};

/// Sixty-four consecutive peers.
#[derive(Clone, Copy, Default)]
struct Word {
    /// Those that the local transport has a number for. It numbers them in their order.
    numbered: u64,
    /// Those of them whose packets it carries.
    routed: u64,
    /// How many peers before these have a number.
    before: u32,
}

/// The ranks of this node have numbers, and then all peers of other jobs.
pub(super) struct Neighbours {
    words: Lent<Word>,
    /// The peer of each number.
    peers: Lent<Peer, NodeRank>,
    /// How many ranks the job has, and how many peers there are in all.
    ranks: u32,
    capacity: u32,
}

impl Neighbours {
    pub fn storage_bytes(capacity: u32) -> usize {
        bytes_for::<Word>(capacity.div_ceil(64) as usize) + bytes_for::<Peer>(capacity as usize)
    }

    /// For `rank`, given the node of every rank. Its neighbours are all routed locally.
    pub fn new(storage: &mut Region, rank: u32, nodes: &[u32]) -> Option<Self> {
        let ranks = nodes.len() as u32;
        let mut table = Self { words: Lent::NONE, peers: Lent::NONE, ranks, capacity: 0 };
        table.extend(storage, ranks, |peer| nodes[peer as usize] == nodes[rank as usize])?;
        Some(table)
    }

    /// Makes room for so many peers. New ones are routed locally.
    pub fn grow(&mut self, storage: &mut Region, capacity: u32) -> Option<()> {
        self.extend(storage, capacity, |_| true)
    }

    fn extend(
        &mut self,
        storage: &mut Region,
        capacity: u32,
        is_numbered: impl Fn(u32) -> bool,
    ) -> Option<()> {
        let (added, mut next) = (self.capacity..capacity, self.peers.len() as u32);
        let more = added.clone().filter(|peer| is_numbered(*peer)).count() as u32;
        self.words.grow(storage, capacity.div_ceil(64), |_| Word::default())?;
        self.peers.grow(storage, next + more, |_| Peer::ANY)?;
        for peer in added {
            let word = &mut self.words[peer / 64];
            if peer % 64 == 0 {
                word.before = next;
            }
            if is_numbered(peer) {
                word.numbered |= 1 << (peer % 64);
                word.routed |= 1 << (peer % 64);
                self.peers[NodeRank(next)] = Peer(peer);
                next += 1;
            }
        }
        self.capacity = capacity;
        Some(())
    }

    /// Says whether the local transport carries the packets of a peer that has a number.
    pub fn route(&mut self, Peer(peer): Peer, is_local: bool) {
        let routed = &mut self.words[peer / 64].routed;
        *routed = *routed & !(1 << (peer % 64)) | u64::from(is_local) << (peer % 64);
    }

    /// Leaves the local transport only what `own` sends to itself.
    pub fn route_only(&mut self, own: Peer) {
        (0..self.words.len() as u32).for_each(|index| self.words[index].routed = 0);
        self.route(own, true);
    }

    /// The local transport's number for a peer whose packets it carries.
    #[inline(always)]
    pub fn local(&self, Peer(peer): Peer) -> Option<NodeRank> {
        let word = &self.words[peer / 64];
        (word.routed >> (peer % 64) & 1 == 1).then(|| word.number(peer))
    }

    /// The number of a rank of this job on this node, whichever way its packets go.
    pub fn on_node(&self, Peer(peer): Peer) -> Option<NodeRank> {
        let word = self.words.get(peer / 64).filter(|_| peer < self.ranks)?;
        (word.numbered >> (peer % 64) & 1 == 1).then(|| word.number(peer))
    }

    #[inline(always)]
    pub fn peer(&self, number: NodeRank) -> Peer {
        self.peers[number]
    }
}

impl Word {
    #[inline(always)]
    fn number(&self, peer: u32) -> NodeRank {
        NodeRank(self.before + (self.numbered & ((1 << (peer % 64)) - 1)).count_ones())
    }
}

#[cfg(test)]
mod tests {
    extern crate std;

    use core::mem::MaybeUninit;
    use std::vec::Vec;

    use super::*;

    fn storage(capacity: u32) -> Region {
        Region::new(std::vec![MaybeUninit::new(0xee); Neighbours::storage_bytes(capacity)].leak())
    }

    #[test]
    fn numbers_are_those_of_a_plain_list() {
        let layouts: [fn(u32) -> u32; 4] = [|_| 0, |it| it / 70, |it| it % 3, |it| it * it % 7];
        for (ranks, node) in [1, 64, 65, 200].into_iter().flat_map(|n| layouts.map(|it| (n, it))) {
            let (nodes, own) = (Vec::from_iter((0..ranks).map(node)), ranks / 2);
            let mut table = Neighbours::new(&mut storage(ranks), own, &nodes).unwrap();
            for capacity in [ranks, ranks + 1, ranks + 130] {
                table.grow(&mut storage(capacity), capacity).unwrap();
                let list = Vec::from_iter(
                    (0..capacity).filter(|it| *it >= ranks || node(*it) == node(own)),
                );
                for peer in 0..capacity {
                    let number =
                        list.iter().position(|it| *it == peer).map(|it| NodeRank(it as u32));
                    assert_eq!(table.local(Peer(peer)), number);
                    assert_eq!(table.on_node(Peer(peer)), number.filter(|_| peer < ranks));
                    assert!(number.is_none_or(|number| table.peer(number) == Peer(peer)));
                }
            }
            let last = table.local(Peer(ranks + 129));
            table.route(Peer(ranks + 128), false);
            assert_eq!([128, 129].map(|link| table.local(Peer(ranks + link))), [None, last]);
            table.route_only(Peer(own));
            assert!((0..ranks).all(|peer| table.local(Peer(peer)).is_some() == (peer == own)));
            assert!(
                (0..ranks).all(|it| table.on_node(Peer(it)).is_some() == (node(it) == node(own)))
            );
        }
    }
}
