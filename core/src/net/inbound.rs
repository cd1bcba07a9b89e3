//! Receiving datagrams, and putting them back in order.

use super::datagrams::{Datagrams, Fault};
use super::endpoint::Endpoint;
use super::frame::{ASKS, PAYLOAD_AT, Prefix, RECEIPT};
use crate::engine::RANK_BITS;
use crate::rank::Peer;
use crate::seam::{Arrival, Header};

/// A packet in a receive slot.
#[derive(Clone, Copy)]
pub(super) struct Received {
    pub slot: u32,
    pub peer: Peer,
    sequence: u16,
    payload: usize,
}

impl<E: Endpoint> Datagrams<E> {
    pub(super) fn post_receives(&mut self) {
        while let Some(&slot) = self.empty.front() {
            // SAFETY: nothing else uses the slot before the completion.
            match unsafe { self.endpoint.receive(slot, self.slot(slot, self.largest_datagram())) } {
                Ok(true) => drop(self.empty.pop_front()),
                Ok(false) => return,
                Err(code) => return self.fail(Fault::Endpoint(code)),
            }
        }
    }

    pub(super) fn on_datagram(&mut self, slot: u32, len: usize) {
        if self.admit(slot, len).is_none() {
            self.fail(Fault::Garbled);
        }
    }

    fn admit(&mut self, slot: u32, len: usize) -> Option<()> {
        (len == RECEIPT || (PAYLOAD_AT..=self.largest_datagram()).contains(&len)).then_some(())?;
        // SAFETY: the endpoint has written at least a prefix, and has finished with the slot.
        let Prefix { sender, sequence, released } =
            unsafe { self.slot(slot, RECEIPT).cast::<Prefix>().read() };
        let peer = Peer(sender % (1 << RANK_BITS));
        let state = self.peers.get_mut(peer)?;
        if state.sender != Some(sender) {
            // A process that has disconnected may have sent one last receipt, or credit.
            return self.peers.is_link(peer).then(|| self.empty.extend([slot]));
        }
        // A datagram that has been overtaken brings old news, which is outside this range.
        if released.wrapping_sub(state.settled) <= state.sent.wrapping_sub(state.settled) {
            state.settled = released;
        }
        self.handshakes.on_heard(state);
        if len == RECEIPT {
            if sequence == ASKS {
                state.has_asked = true;
                self.settle(peer);
            }
            return self.empty.push_back(slot).ok();
        }
        let again =
            self.received.iter().any(|other| (other.peer, other.sequence) == (peer, sequence));
        (sequence.wrapping_sub(state.released) < self.window && !again).then_some(())?;
        self.received.push(Received { slot, peer, sequence, payload: len - PAYLOAD_AT }).ok()
    }

    /// The oldest packet that is its sender's next. One that it waits for already has a slot,
    /// because datagrams take slots in order, so the slots never fill with packets that must wait.
    pub(super) fn lend_next(&mut self) -> Option<Arrival> {
        let due = |received: &Received| received.sequence == self.peers[received.peer].released;
        let index = self.received.iter().position(due)?;
        let Received { slot, peer, payload: len, .. } = self.received.remove(index);
        self.lent = Some(slot);
        let traffic = &mut self.peers[peer].traffic;
        traffic.packets += 1;
        traffic.packet_bytes += len as u64;
        let start = self.slot(slot, 0).cast::<u8>();
        // SAFETY: a packet has a header, and its payload follows.
        let (header, payload) =
            unsafe { (start.add(RECEIPT).cast::<Header>().read(), start.add(PAYLOAD_AT)) };
        Some(Arrival { peer: peer.0, header, payload, len })
    }

    /// The slot is posted again by the next poll, when the engine has nothing better to do.
    pub(super) fn take_back(&mut self, peer: Peer) {
        self.empty.extend(self.lent.take());
        self.peers[peer].released = self.peers[peer].released.wrapping_add(1);
        self.settle(peer);
    }
}
