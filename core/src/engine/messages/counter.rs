//! A number that one rank keeps and any rank adds to, such as a file's shared pointer.
//!
//! The keeper's program takes no part. A counter is a request that never completes, so the keeper
//! has work under way, and its helper answers while it is away.

use super::Messages;
use super::packet::Packet;
use super::request::{Owner, Request, RequestId, State};
use crate::Error;
use crate::buffer::Buffer;
use crate::rank::Peer;
use crate::seam::Shell;
use crate::store::Slot;

/// Each of these requests has its number in `moved`, and the other end's handle in `rts.sender`.
impl<S: Shell> Messages<S> {
    fn number_request(
        &mut self,
        (state, owner): (State, Owner),
        (peer, handle): (Peer, u32),
        number: u64,
    ) -> Result<Slot<Request>, Error> {
        let slot = self.peer_request(state, owner, peer, Buffer::EMPTY)?;
        (self.requests[slot].rts.sender, self.requests[slot].moved) = (handle, number);
        Ok(slot)
    }

    /// A new counter. Cancelling its request ends it.
    pub(crate) fn start_counter(&mut self, value: u64) -> Result<RequestId, Error> {
        let slot = self.number_request((State::Counter, Owner::Caller), (Peer::ANY, 0), value)?;
        Ok(self.id(slot))
    }

    /// Starts to add to a counter of `keeper`. The status has the value before that, as `sent`.
    pub(crate) fn start_add(
        &mut self,
        (keeper, counter): (Peer, RequestId),
        amount: u64,
    ) -> Result<RequestId, Error> {
        let kind = (State::SendingAdd, Owner::Caller);
        let slot = self.number_request(kind, (keeper, counter.0), amount)?;
        self.reply(slot, State::SendingAdd);
        Ok(self.id(slot))
    }

    /// Sends the `Add` or the `Added` that a request has queued.
    pub(super) fn send_number(&mut self, peer: Peer, slot: Slot<Request>) -> bool {
        let Request { state, rts, moved, .. } = self.requests[slot];
        let is_question = matches!(state, State::SendingAdd);
        let packet = match is_question {
            true => Packet::Add { counter: rts.sender, asker: self.id(slot).0, amount: moved },
            false => Packet::Added { asker: rts.sender, before: moved },
        };
        let sent = self.send_control(peer, packet);
        if sent {
            self.peers[peer].replies.remove(&mut self.requests, slot);
            match is_question {
                true => self.requests[slot].state = State::AwaitingAdded,
                false => self.complete(slot, State::Done),
            }
        }
        sent
    }

    pub(super) fn on_add(
        &mut self,
        (peer, asker): (Peer, u32),
        counter: u32,
        amount: u64,
    ) -> Result<(), Error> {
        let is_counter =
            |slot: &Slot<Request>| matches!(self.requests[*slot].state, State::Counter);
        let slot =
            self.requests.find(counter).filter(is_counter).ok_or(Error::BadPacket(peer.0))?;
        let before = self.requests[slot].moved;
        self.requests[slot].moved = before.wrapping_add(amount);
        let answer =
            self.number_request((State::SendingAdded, Owner::Nobody), (peer, asker), before)?;
        self.reply(answer, State::SendingAdded);
        Ok(())
    }

    pub(super) fn on_added(&mut self, peer: Peer, asker: u32, before: u64) -> Result<(), Error> {
        let slot = self.asker((peer, asker), |state| matches!(state, State::AwaitingAdded))?;
        self.requests[slot].size = before;
        self.complete(slot, State::Done);
        Ok(())
    }
}
