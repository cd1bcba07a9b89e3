//! What the engine keeps for each peer: eager credit, and packets that wait for room.

use super::Engine;
use super::matching::{Content, Message};
use super::packet::Packet;
use super::request::{Request, State};
use crate::seam::{Limits, Shell, Transport};
use crate::store::{List, Slot};

/// The credit that an eager message takes beyond its bytes: its envelope and its block's header.
pub(super) const MESSAGE_OVERHEAD: u64 = 192;

/// Where the `Body` packets from a peer go.
#[derive(Clone, Copy)]
pub(super) enum Inflow {
    None,
    Request(Slot<Request>),
    Message(Slot<Message>),
}

pub(super) struct Peer {
    pub limits: Limits,
    /// The largest message that is one eager packet.
    pub short: u64,
    /// How much more may be sent eagerly to this peer, and how much is to be returned to it.
    pub credit: u64,
    pub owed: u64,
    pub inflow: Inflow,
    /// Sends whose envelope or eager bytes have not left, in the order that they were started.
    pub sends: List<Request>,
    /// Accepted offers with bytes left to send.
    pub streams: List<Request>,
    /// Requests with a small packet to send. It waits in the request, so it needs no pool entry.
    pub replies: List<Request>,
    /// Offers that were taken back, until their sender has been told.
    pub retracted: List<Message>,
    /// Whether a roll call's packet waits to be passed on to it.
    pub awaits_roll: bool,
    /// Whether the peer is in the engine's backlog, and who follows it there.
    backlogged: bool,
    next: Option<u32>,
}

impl Peer {
    pub(super) fn new(limits: Limits, credit: u64) -> Self {
        let limits = Limits::new(limits.eager, limits.fragment, limits.direct_min);
        Self {
            limits,
            short: limits.eager.min(limits.fragment as u64),
            credit,
            owed: 0,
            inflow: Inflow::None,
            sends: List::EMPTY,
            streams: List::EMPTY,
            replies: List::EMPTY,
            retracted: List::EMPTY,
            awaits_roll: false,
            backlogged: false,
            next: None,
        }
    }
}

impl<S: Shell> Engine<S> {
    /// Sends a packet that has no message bytes.
    #[inline(always)]
    pub(super) fn put(&mut self, peer: u32, packet: Packet) -> bool {
        let (header, (words, count)) = packet.emit();
        self.transport.send(peer, header, count * 8, |slot| {
            for (index, word) in words.into_iter().enumerate().take(count) {
                // SAFETY: the slot has room for `count` words.
                unsafe { slot.cast::<u64>().add(index).write_unaligned(word) };
            }
        })
    }

    /// An eager message of `size` bytes from `peer` has met its receive.
    #[inline(always)]
    pub(super) fn repay(&mut self, peer: u32, size: u64) {
        let owed = &mut self.peers[peer].owed;
        *owed += size + MESSAGE_OVERHEAD;
        if *owed > self.repay_above {
            core::hint::cold_path();
            self.flush(peer);
        }
    }

    /// Queues the small packet that a request in `state` has to send.
    pub(super) fn reply(&mut self, slot: Slot<Request>, state: State) {
        self.requests[slot].state = state;
        let peer = self.requests[slot].pattern.peer;
        self.peers[peer].replies.push(&mut self.requests, slot);
        self.flush(peer);
    }

    /// Sends what can go to `peer` now, and leaves the rest to later polls.
    #[inline(never)]
    pub(super) fn flush(&mut self, peer: u32) {
        self.pump(peer);
        self.keep_if_unfinished(peer);
    }

    /// Gives each peer in the backlog a turn, and says whether any packet left.
    pub(super) fn pump_backlog(&mut self) -> bool {
        let (mut next, mut moved) = (self.backlog.take(), false);
        while let Some(peer) = next {
            next = self.peers[peer].next;
            moved |= self.pump(peer);
            self.peers[peer].backlogged = false;
            self.keep_if_unfinished(peer);
        }
        moved
    }

    fn keep_if_unfinished(&mut self, rank: u32) {
        let peer = &mut self.peers[rank];
        let finished = peer.sends.is_empty()
            && peer.streams.is_empty()
            && peer.replies.is_empty()
            && peer.retracted.is_empty()
            && !peer.awaits_roll
            && peer.owed <= self.repay_above;
        if !finished && !peer.backlogged {
            peer.backlogged = true;
            peer.next = self.backlog.replace(rank);
        }
    }

    /// Sends answers first, then new messages, and then one fragment of a rendezvous: two ranks
    /// that stream to each other take turns at sending and receiving.
    fn pump(&mut self, peer: u32) -> bool {
        let mut moved = false;
        while self.send_answer(peer) || self.send_next(peer) {
            moved = true;
        }
        self.stream_next(peer) || moved
    }

    #[inline(always)]
    fn send_answer(&mut self, peer: u32) -> bool {
        let state = &self.peers[peer];
        if let Some(slot) = state.replies.first() {
            match self.requests[slot].state {
                State::Retracting => self.send_retraction(peer, slot),
                _ => self.send_acceptance(peer, slot),
            }
        } else if state.owed > self.repay_above {
            let sent = self.put(peer, Packet::Credit(state.owed));
            if sent {
                self.roll_call.traffic += core::mem::take(&mut self.peers[peer].owed);
            }
            sent
        } else if state.awaits_roll {
            self.send_roll(peer)
        } else if let Some(slot) = state.retracted.first()
            && let Content::Offered(offer) = self.unexpected.messages[slot].content
            && self.put(peer, Packet::Retracted { sender: offer.sender })
        {
            self.peers[peer].retracted.remove(&mut self.unexpected.messages, slot);
            self.unexpected.messages.remove(slot);
            true
        } else {
            false
        }
    }
}
