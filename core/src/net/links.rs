//! Peers that belong to other jobs. Their numbers follow the job's own ranks.

use super::datagrams::Datagrams;
use super::endpoint::Endpoint;
use super::flows::Flow;
use super::routed::Routed;
use crate::Error;
use crate::engine::RANK_BITS;
use crate::rank::Peer;
use crate::seam::Transport;
use crate::store::{Region, bytes_for};

#[doc(hidden)]
impl<E: Endpoint> Datagrams<E> {
    /// The storage that [`Datagrams::grow`] takes.
    pub fn growth_bytes(capacity: u32) -> usize {
        bytes_for::<Flow>(capacity as usize)
    }

    /// Makes room for so many peers, the job's own ranks included.
    pub fn grow(&mut self, capacity: u32, mut storage: Region) -> Result<(), Error> {
        let short = Error::NoStorage { needed: Self::growth_bytes(capacity) as u64 };
        self.peers.grow(&mut storage, capacity).ok_or(short)
    }

    /// What `peer` is to call itself in its datagrams. `serial` differs from that of the last few
    /// peers with this number.
    pub fn sender(peer: u32, serial: u32) -> u32 {
        serial << RANK_BITS | peer
    }

    /// Begins to take the datagrams of `sender`, which has this rank as `own_sender`. The endpoint must
    /// know the peer's address.
    pub fn link(&mut self, sender: u32, own_sender: u32) {
        let flow = &mut self.peers[Peer(sender % (1 << RANK_BITS))];
        self.handshakes.abandon(flow);
        *flow = Flow { slots: flow.slots, ..Flow::new(sender, own_sender) };
    }

    /// Undoes [`Datagrams::link`], and drops the datagrams that wait, in both directions.
    pub fn unlink(&mut self, peer: u32) {
        let peer = Peer(peer);
        self.handshakes.abandon(&self.peers[peer]);
        self.peers[peer] = Flow { slots: self.peers[peer].slots, ..Flow::default() };
        self.empty.extend(self.received.iter().filter(|it| it.peer == peer).map(|it| it.slot));
        self.received.retain(|received| received.peer != peer);
        for _ in 0..self.held.len() {
            match self.held.pop_front() {
                Some(filled) if filled.peer == peer => self.on_sent(filled.slot, None),
                filled => self.held.extend(filled),
            }
        }
    }
}

/// The n-th peer after the job's ranks is, to the local transport, the n-th after the node's.
#[doc(hidden)]
impl<L: Transport, N: Transport> Routed<L, N> {
    /// The transport within this node.
    pub fn local_mut(&mut self) -> &mut L {
        &mut self.local
    }

    /// Makes room for so many peers, in [`Routed::storage_bytes`]. New ones are reached locally.
    pub fn grow(&mut self, capacity: u32, mut storage: Region) -> Result<(), Error> {
        let Some(routes) = &mut self.network else { return Ok(()) };
        let short = Error::NoStorage { needed: Self::storage_bytes(capacity) as u64 };
        routes.neighbours.grow(&mut storage, capacity).ok_or(short)
    }

    /// Says which transport reaches a peer of another job.
    pub fn route(&mut self, peer: u32, is_local: bool) {
        if let Some(routes) = &mut self.network {
            routes.neighbours.route(Peer(peer), is_local);
        }
    }
}
