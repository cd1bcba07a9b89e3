//! A receiver that waits for an absent sender's fragments reads the bytes itself.
//!
//! It first claims the last bytes with the message's [ticket](super::ticket), so the sender cannot
//! complete and its buffer stays as it is. It then reads pieces from the end of the message. If the
//! sender comes back, it sends fragments from the start as usual, and the two meet. `Pulled` then
//! completes the send, and fragments that are still on their way are dropped.

use super::Messages;
use super::packet::Packet;
use super::request::{Request, State};
use super::ticket::{Question, Ticket};
use crate::Error;
use crate::rank::Peer;
use crate::seam::{Arrival, Milestone, Phase, Shell, Transport};
use crate::store::Slot;

/// The receiver's half. A receive that waits for fragments is in `pullable` if it has a ticket.
impl<S: Shell> Messages<S> {
    /// A receive has asked for fragments. Notes it, if it could also pull them.
    #[inline]
    pub(super) fn note_pullable(&mut self, slot: Slot<Request>) {
        let request = &mut self.requests[slot];
        let is_plain = request.buffer.dense().is_some() && request.operand.is_none();
        if request.rts.ticket.asks(Question::LastBytes) && is_plain {
            self.pullable.push(&mut self.requests, slot);
        } else {
            request.rts.ticket = Ticket::NONE;
        }
    }

    /// Pulls one message whose sender is away, until it is whole, the sender is back, or a packet
    /// comes. Says whether anything happened.
    pub(super) fn pull(&mut self) -> bool {
        // Once the last bytes are claimed, the sender may be waiting for them to be pulled.
        let is_due = |it: &Request| it.rts.ticket.is_pulled() || self.is_away(it.pattern.peer);
        let Some(slot) = self.pullable.find(&self.requests, is_due) else { return false };
        let Request { pattern, rts, .. } = self.requests[slot];
        if !rts.ticket.is_pulled() {
            if !self.claim((pattern.peer, false), rts.ticket, Question::LastBytes) {
                self.stop_pulling(slot);
                return true;
            }
            self.requests[slot].rts.ticket = rts.ticket.pulled();
        }
        while self.pull_piece(slot) && self.is_away(pattern.peer) && !self.poll_transport() {}
        true
    }

    /// Says whether there is more to pull.
    fn pull_piece(&mut self, slot: Slot<Request>) -> bool {
        let request = &mut self.requests[slot];
        let start = request.wanted.saturating_sub(self.settings.pull_size).max(request.moved);
        let (peer, range) = (request.pattern.peer.0, start as usize..request.wanted as usize);
        let into = request.buffer.base.wrapping_add(range.start);
        self.mover.enter::<true>(Phase::Copy);
        // SAFETY: the claim keeps the sender's buffer exposed, and the range is within the receive's,
        // which is contiguous.
        let read = request
            .rts
            .key()
            .is_some_and(|key| unsafe { self.transport.pull(peer, key, range, into) });
        self.mover.enter::<true>(Phase::Protocol);
        request.wanted = if read { start } else { request.size.min(request.buffer.len) };
        let is_unfinished = read && request.moved < start;
        if !is_unfinished {
            self.end_pull(slot);
        }
        is_unfinished
    }

    /// Takes a fragment for a receive that has a ticket, as far as it has not been pulled.
    pub(super) fn take_pullable_fragment(&mut self, slot: Slot<Request>, arrival: &Arrival) {
        let request = &self.requests[slot];
        let len = (request.wanted - request.moved).min(arrival.len as u64);
        // SAFETY: the arrival has not been released.
        unsafe { self.deliver(slot, arrival.payload, len as usize) };
        let request = &mut self.requests[slot];
        request.moved += len;
        if request.moved < request.wanted || !matches!(request.state, State::ReceivingData) {
        } else if request.rts.ticket.is_pulled() {
            self.end_pull(slot);
        } else {
            self.stop_pulling(slot);
            self.complete(slot, State::Done);
        }
    }

    fn stop_pulling(&mut self, slot: Slot<Request>) {
        self.pullable.remove(&mut self.requests, slot);
        self.requests[slot].rts.ticket = Ticket::NONE;
    }

    /// The message is whole, or cannot be read. Either way the sender waits to be told.
    fn end_pull(&mut self, slot: Slot<Request>) {
        self.pullable.remove(&mut self.requests, slot);
        let request = &self.requests[slot];
        if request.moved == request.wanted {
            self.peers[request.pattern.peer].pulled |= request.rts.ticket.bit();
            self.trace(Milestone::Pulled, request.pattern, request.size.min(request.buffer.len));
        }
        self.reply(slot, State::SendingPulled);
    }

    pub(super) fn send_pulled(&mut self, peer: Peer, slot: Slot<Request>) -> bool {
        let request = &self.requests[slot];
        let (sender, whole) = (request.rts.sender, request.moved == request.wanted);
        let sent = self.send_control(peer, Packet::Pulled { sender, whole });
        if sent {
            self.peers[peer].replies.remove(&mut self.requests, slot);
            let request = &mut self.requests[slot];
            (request.state, request.rts.ticket) = (State::ReceivingData, Ticket::NONE);
            if whole {
                self.complete(slot, State::Done);
            }
        }
        sent
    }
}

/// The sender's half.
impl<S: Shell> Messages<S> {
    /// Whether a send that has come to its last fragment may send it. If not, it waits for `Pulled`.
    ///
    /// The ticket stays in use until that fragment has left. The receiver may try its claim until the
    /// fragment arrives, and would win it if a later message had flipped the bit back.
    #[inline]
    pub(super) fn keeps_last_bytes(&mut self, peer: Peer, slot: Slot<Request>) -> bool {
        let keeps = self.claim((peer, true), self.requests[slot].rts.ticket, Question::LastBytes);
        if keeps {
            let ticket = &mut self.requests[slot].rts.ticket;
            *ticket = ticket.kept();
            self.withdraw(slot);
        } else {
            self.peers[peer].streams.remove(&mut self.requests, slot);
            self.requests[slot].state = State::AwaitingPull;
        }
        keeps
    }

    pub(super) fn on_pulled(&mut self, peer: Peer, sender: u32, whole: bool) -> Result<(), Error> {
        let may_be_pulled =
            |it: &Request| it.pattern.peer == peer && it.rts.ticket.asks(Question::LastBytes);
        let slot = self.requests.find(sender).filter(|slot| may_be_pulled(&self.requests[*slot]));
        let slot = slot.ok_or(Error::BadPacket(peer.0))?;
        match self.requests[slot].state {
            State::Streaming => self.peers[peer].streams.remove(&mut self.requests, slot),
            State::AwaitingPull => {}
            _ => return Err(Error::BadPacket(peer.0)),
        }
        self.close_ticket(slot);
        if whole {
            self.complete(slot, State::Done);
        } else {
            self.stream(slot);
        }
        Ok(())
    }
}
