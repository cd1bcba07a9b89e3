//! Sending datagrams.

use super::contact::Contact;
use super::datagrams::{Datagrams, Fault, RECEIVES, SENDS};
use super::endpoint::{Code, Endpoint};
use super::frame::{ASKS, Prefix, RECEIPT};
use crate::rank::Peer;

/// A peer that is slow to take its packets leaves the other slots to other peers.
const SLOTS_PER_PEER: u8 = SENDS as u8 / 4;

/// A datagram in a send slot.
#[derive(Clone, Copy)]
pub(super) struct Filled {
    pub slot: u32,
    pub peer: Peer,
    pub len: usize,
}

impl<E: Endpoint> Datagrams<E> {
    /// A slot for the next packet to `peer`, if it may leave now.
    #[inline(never)]
    pub(super) fn claim_for_packet(&mut self, peer: Peer) -> Option<u32> {
        self.make_contact(peer).then_some(())?;
        let state = &self.peers[peer];
        let open = state.held == 0
            && state.slots < SLOTS_PER_PEER
            && state.sent.wrapping_sub(state.settled) < self.window;
        if open { self.claim(peer) } else { None }
    }

    pub(super) fn claim(&mut self, peer: Peer) -> Option<u32> {
        let slot = if self.fault.is_none() { self.free.pop() } else { None }?;
        self.addressees[slot as usize - RECEIVES] = peer;
        self.peers[peer].slots += 1;
        Some(slot)
    }

    /// Sends a receipt if the peer has asked for one, or if half of its window is spent on packets
    /// that have been released.
    pub(super) fn settle(&mut self, peer: Peer) {
        let state = &self.peers[peer];
        let is_due = state.has_asked || state.released.wrapping_sub(state.told) >= self.window / 2;
        if is_due && !self.send_receipt(peer) {
            self.owing = true;
        }
    }

    pub(super) fn send_receipt(&mut self, peer: Peer) -> bool {
        self.claim(peer).map(|slot| self.dispatch(Filled { slot, peer, len: RECEIPT })).is_some()
    }

    /// Writes a datagram's prefix, and sends it now or later.
    #[inline(never)]
    pub(super) fn dispatch(&mut self, filled: Filled) {
        let state = &mut self.peers[filled.peer];
        let sequence = match (filled.len, state.contact) {
            (RECEIPT, Contact::Asked) => ASKS,
            (RECEIPT, _) => 0,
            _ => state.sent,
        };
        let prefix = Prefix { sender: state.own_sender, sequence, released: state.released };
        (state.told, state.has_asked) = (state.released, false);
        state.sent = state.sent.wrapping_add((filled.len != RECEIPT).into());
        state.held += 1;
        // SAFETY: the slot has been claimed, and the endpoint does not have it yet.
        unsafe { self.slot(filled.slot, RECEIPT).cast::<Prefix>().write(prefix) };
        self.try_send(filled);
    }

    /// Hands a datagram to the endpoint, or keeps it for the next poll. Says whether it has left.
    fn try_send(&mut self, filled: Filled) -> bool {
        let (Filled { slot, peer, len }, small) = (filled, filled.len <= self.inject);
        let bytes = self.slot(slot, len);
        // SAFETY: the bytes are written, and the slot is not free again before the completion.
        let taken = unsafe {
            if small {
                self.endpoint.inject(peer.0, &*bytes)
            } else {
                self.endpoint.send(slot, peer.0, bytes)
            }
        };
        if taken == Ok(false) {
            self.held.extend([filled]);
            return false;
        }
        self.peers[peer].held -= 1;
        if small || taken.is_err() {
            self.on_sent(slot, taken.err());
        }
        true
    }

    pub(super) fn on_sent(&mut self, slot: u32, failure: Option<Code>) {
        let peer = self.addressees[slot as usize - RECEIVES];
        if let Some(code) = failure.filter(|_| self.peers[peer].sender.is_some()) {
            self.fail(Fault::Send(peer.0, code));
        }
        self.peers[peer].slots -= 1;
        self.free.extend([slot]);
    }

    /// Tries again what has been put off, and says whether any of it has left. A peer has at
    /// most one packet among it, and receipts may pass each other, so the order does not matter.
    pub(super) fn resume_sends(&mut self) -> bool {
        let mut moved = false;
        for _ in 0..self.held.len() {
            moved |= self.held.pop_front().is_some_and(|filled| self.try_send(filled));
        }
        if self.owing && !self.free.is_empty() {
            self.owing = false;
            for flow in 0..self.peers.made() {
                self.peers.peer_of(flow).into_iter().for_each(|peer| self.settle(peer));
            }
        }
        moved
    }
}
