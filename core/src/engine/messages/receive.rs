//! The receiver's half of the three protocols.

use super::Messages;
use super::matching::{Content, Pattern, UnexpectedMessage};
use super::packet::{Envelope, Extra, Packet, Rts};
use super::peer::EagerTarget;
use super::reduce::Operand;
use super::request::{MessageId, Owner, Request, RequestId, State};
use super::ticket::{Question, Ticket};
use crate::Error;
use crate::buffer::Buffer;
use crate::rank::{Peer, Rank};
use crate::seam::{Arrival, Fetch, Milestone, Phase, Shell, Transport};
use crate::store::Slot;

impl<S: Shell> Messages<S> {
    #[inline(always)]
    pub(super) fn post(
        &mut self,
        pattern: &Pattern,
        buffer: Buffer,
        owner: Owner,
        operand: Option<Operand>,
    ) -> Result<RequestId, Error> {
        let slot = self.new_request(State::Posted, owner, *pattern, buffer)?;
        let id = self.id(slot);
        self.requests[slot].operand = operand;
        match self.find_unexpected(pattern, true) {
            None => self.posted.insert(&mut self.requests, slot),
            Some(message) => {
                self.unexpected.unlink(message);
                self.receive_unexpected(slot, message);
            }
        }
        Ok(id)
    }

    /// Starts a receive for the caller.
    pub(crate) fn start_receive(
        &mut self,
        pattern: &Pattern,
        buffer: &Buffer,
    ) -> Result<RequestId, Error> {
        self.post(pattern, buffer.clone(), Owner::Caller, None)
    }

    /// Starts to receive a message that a probe has reserved.
    pub(crate) fn start_reserved(
        &mut self,
        id: MessageId,
        buffer: &Buffer,
    ) -> Result<RequestId, Error> {
        let messages = &self.unexpected.messages;
        let message =
            messages.find(id.0).filter(|slot| messages[*slot].reserved).ok_or(Error::Stale)?;
        let slot = self.new_request(
            State::Posted,
            Owner::Caller,
            messages[message].pattern,
            buffer.clone(),
        )?;
        self.receive_unexpected(slot, message);
        Ok(self.id(slot))
    }

    /// Gives a waiting message, which is out of matching, to a receive.
    fn receive_unexpected(&mut self, slot: Slot<Request>, message: Slot<UnexpectedMessage>) {
        let UnexpectedMessage { pattern, source, size, content, in_spare, .. } =
            self.unexpected.messages[message];
        self.unexpected.messages.remove(message);
        self.bind(slot, &pattern, source, size);
        match content {
            Content::Rendezvous(rts) => self.answer_rts(slot, rts),
            Content::Arriving(arriving) => {
                self.requests[arriving].owner = Owner::Relay(slot);
                self.requests[slot].state = State::AwaitingSpare;
                if let Extra::Signature(signature) = self.requests[arriving].rts.extra {
                    self.compare_types(slot, signature);
                }
            }
            Content::Typed(bytes, signature) => {
                self.receive_typed(slot, (bytes, size), signature);
            }
            Content::Eager { bytes, filled } => {
                if filled < size {
                    self.expect_eager_data(pattern.peer, slot);
                }
                // SAFETY: the block is the message's own, and `filled` bytes of it are written.
                unsafe {
                    self.absorb(slot, bytes.as_ptr(), filled as usize);
                    self.free_message(bytes, (pattern.peer, size), in_spare);
                }
            }
        }
    }

    #[inline(always)]
    pub(super) fn bind(&mut self, slot: Slot<Request>, message: &Pattern, source: Rank, size: u64) {
        let request = &mut self.requests[slot];
        (request.pattern, request.source, request.size, request.wanted) =
            (*message, source, size, size);
        self.trace_ready(slot);
    }

    /// The posted receive that takes a message which has just arrived.
    #[inline(always)]
    fn match_posted(
        &mut self,
        peer: Peer,
        envelope: &Envelope,
        size: u64,
    ) -> Option<Slot<Request>> {
        let message = Pattern::of(peer, envelope);
        let slot = self.posted.take(&mut self.requests, &message)?;
        self.bind(slot, &message, envelope.source, size);
        Some(slot)
    }

    fn expect_eager_data(&mut self, peer: Peer, slot: Slot<Request>) {
        self.requests[slot].state = State::ReceivingEager;
        self.peers[peer].eager_target = EagerTarget::Request(slot);
    }

    /// Takes the next `len` bytes of a receive's message, and completes it with the last.
    #[inline(always)]
    pub(super) unsafe fn absorb(&mut self, slot: Slot<Request>, from: *const u8, len: usize) {
        // SAFETY: the caller gives `len` readable bytes.
        unsafe { self.deliver(slot, from, len) };
        let request = &mut self.requests[slot];
        request.moved += len as u64;
        if request.moved == request.wanted {
            self.complete(slot, State::Done);
        }
    }

    /// Copies or reduces as many of the bytes as the receive has room for.
    #[inline(always)]
    pub(super) unsafe fn deliver(&mut self, slot: Slot<Request>, from: *const u8, len: usize) {
        let request = &self.requests[slot];
        let len = request.buffer.len.saturating_sub(request.moved).min(len as u64) as usize;
        // SAFETY: the range is within the buffer, which its owner keeps writable.
        unsafe {
            match &request.operand {
                None => self.mover.scatter::<true>(
                    &request.buffer,
                    request.moved,
                    from,
                    len,
                    request.size,
                ),
                Some(operand) if !self.mover.helping && !operand.has_spilled() => {
                    self.reduce_arrival(request, operand, from, len)
                }
                Some(_) => self.reduce_or_spill(slot, from, len),
            }
        }
    }

    /// Gives a message of one packet to its receive, and says whether it has one.
    #[inline(always)]
    pub(super) fn deliver_short(&mut self, arrival: &Arrival, envelope: &Envelope) -> bool {
        let size = arrival.len as u64;
        let Some(slot) = self.match_posted(arrival.sender(), envelope, size) else { return false };
        // SAFETY: the arrival has not been released.
        unsafe { self.absorb(slot, arrival.payload, arrival.len) };
        self.return_credit(arrival.sender(), size);
        true
    }

    pub(super) fn store_short(
        &mut self,
        arrival: &Arrival,
        envelope: &Envelope,
    ) -> Result<(), Error> {
        let message = self.store(arrival.sender(), envelope, arrival.len as u64)?;
        self.fill(message, arrival).map(drop)
    }

    pub(super) fn on_eager_start(
        &mut self,
        peer: Peer,
        envelope: &Envelope,
        size: u64,
    ) -> Result<(), Error> {
        if !matches!(self.peers[peer].eager_target, EagerTarget::None)
            || size == 0
            || size > self.peers[peer].credit.granted()
        {
            return Err(Error::BadPacket(peer.0));
        }
        match self.match_posted(peer, envelope, size) {
            Some(slot) => {
                self.expect_eager_data(peer, slot);
                self.return_credit(peer, size);
            }
            None => {
                self.peers[peer].eager_target =
                    EagerTarget::Unexpected(self.store(peer, envelope, size)?)
            }
        }
        Ok(())
    }

    pub(super) fn on_eager_data(&mut self, arrival: &Arrival) -> Result<(), Error> {
        let last = match self.peers[arrival.sender()].eager_target {
            EagerTarget::None => return Err(Error::BadPacket(arrival.peer)),
            EagerTarget::Request(slot) => self.take_fragment(slot, arrival)?,
            EagerTarget::Unexpected(message) => self.fill(message, arrival)?,
        };
        if last {
            self.peers[arrival.sender()].eager_target = EagerTarget::None;
        }
        Ok(())
    }

    pub(super) fn on_rendezvous_data(
        &mut self,
        arrival: &Arrival,
        receiver: u32,
        ticket: u64,
    ) -> Result<(), Error> {
        if self.peers[arrival.sender()].pulled & ticket != 0 {
            return Ok(());
        }
        let expecting = |request: &Request| {
            matches!(request.state, State::ReceivingData | State::SendingPulled)
                && request.pattern.peer == arrival.sender()
        };
        let slot = self.requests.find(receiver).filter(|slot| expecting(&self.requests[*slot]));
        let slot = slot.ok_or(Error::BadPacket(arrival.peer))?;
        if self.requests[slot].rts.ticket == Ticket::NONE {
            return self.take_fragment(slot, arrival).map(drop);
        }
        self.take_pullable_fragment(slot, arrival);
        Ok(())
    }

    /// Says whether the fragment was the receive's last.
    fn take_fragment(&mut self, slot: Slot<Request>, arrival: &Arrival) -> Result<bool, Error> {
        let request = &self.requests[slot];
        let left = (request.wanted - request.moved)
            .checked_sub(arrival.len as u64)
            .ok_or(Error::BadPacket(arrival.peer))?;
        // SAFETY: the arrival has not been released.
        unsafe { self.absorb(slot, arrival.payload, arrival.len) };
        Ok(left == 0)
    }

    /// Makes room for an eager message that has no receive.
    fn store(
        &mut self,
        peer: Peer,
        envelope: &Envelope,
        size: u64,
    ) -> Result<Slot<UnexpectedMessage>, Error> {
        let bytes = self.allocate(size)?;
        self.add_unexpected(peer, envelope, size, Content::Eager { bytes, filled: 0 })
    }

    fn add_unexpected(
        &mut self,
        peer: Peer,
        envelope: &Envelope,
        size: u64,
        content: Content,
    ) -> Result<Slot<UnexpectedMessage>, Error> {
        let slot = self.unexpected.insert(peer, envelope, size, content);
        self.trace(Milestone::Unexpected, Pattern::of(peer, envelope), size);
        slot.ok_or_else(|| Error::NoEnvelopes(self.unexpected.messages.capacity()))
    }

    /// Adds a payload to a stored message, and says whether that has filled it.
    fn fill(&mut self, slot: Slot<UnexpectedMessage>, arrival: &Arrival) -> Result<bool, Error> {
        let message = &mut self.unexpected.messages[slot];
        match &mut message.content {
            Content::Eager { bytes, filled } if arrival.len as u64 <= message.size - *filled => {
                // SAFETY: the block has `size` bytes, and the arrival has not been released.
                unsafe {
                    self.mover.copy::<true>(
                        bytes.as_ptr().add(*filled as usize),
                        arrival.payload,
                        arrival.len,
                    )
                };
                *filled += arrival.len as u64;
                Ok(*filled == message.size)
            }
            _ => Err(Error::BadPacket(arrival.peer)),
        }
    }

    /// If the `data` has come along and no receive is posted, it is dropped, and asked for later.
    pub(super) fn on_rts(
        &mut self,
        peer: Peer,
        envelope: &Envelope,
        (size, data): (u64, Option<*const u8>),
        rts: Rts,
    ) -> Result<(), Error> {
        self.peers[peer].pulled &= !rts.ticket.bit();
        // Only a message that is about to match may be claimed, or its send could not be cancelled.
        let may_match = rts.ticket == Ticket::NONE
            || self.posted.find(&self.requests, &Pattern::of(peer, envelope)).is_some()
                && self.claim((peer, false), rts.ticket, Question::Match);
        match may_match.then(|| self.match_posted(peer, envelope, size)).flatten() {
            Some(slot) if let Some(data) = data => {
                // SAFETY: the packet has `size` bytes there, and has not been released.
                unsafe { self.deliver(slot, data, size as usize) };
                let request = &mut self.requests[slot];
                (request.rts, request.wanted) = (rts, 0);
                self.reply(slot, State::SendingCts);
            }
            Some(slot) => self.answer_rts(slot, rts),
            None => {
                let message =
                    self.add_unexpected(peer, envelope, size, Content::Rendezvous(rts))?;
                if rts.lacks_credit {
                    self.receive_into_spare(message, rts);
                }
            }
        }
        if rts.lacks_credit && !matches!(rts.extra, Extra::Signature(_)) {
            self.lend(peer, size);
        }
        Ok(())
    }

    /// Fetches the message if it is exposed and that works, and otherwise asks for it.
    pub(super) fn answer_rts(&mut self, slot: Slot<Request>, rts: Rts) {
        if let Extra::Signature(signature) = rts.extra {
            self.compare_types(slot, signature);
        }
        let token = self.requests.handle(slot);
        let request = &mut self.requests[slot];
        (request.rts, request.wanted) = (rts, request.size.min(request.buffer.len));
        let (peer, len) = (request.pattern.peer, request.wanted as usize);
        let key = rts.key().filter(|_| len != 0 && !rts.ticket.asks(Question::LastBytes));
        let Some(key) = key else { return self.queue_cts(slot, false) };
        let into = request.buffer.dense().filter(|_| request.operand.is_none());
        self.mover.enter::<true>(Phase::Copy);
        // SAFETY: the sender keeps the buffer exposed until the clear to send, and the receive does
        // not complete before the transfer ends.
        let fetch = unsafe { self.transport.fetch(peer.0, key, into, len, token) };
        self.mover.enter::<true>(Phase::Protocol);
        match fetch {
            Fetch::Started => {
                request.state = State::Fetching;
                self.direct.fetching += 1;
            }
            Fetch::Mapped(from) => {
                // SAFETY: the transport has mapped `len` bytes there.
                unsafe { self.deliver(slot, from, len) };
                self.queue_cts(slot, true);
            }
            Fetch::Done => self.queue_cts(slot, true),
            Fetch::Failed => self.queue_cts(slot, false),
        }
    }

    /// Takes note of a direct transfer that has ended, and says whether there was one.
    pub(super) fn poll_fetches(&mut self) -> bool {
        let Some((token, fetched)) = self.transport.fetched() else { return false };
        self.mover.enter::<true>(Phase::Protocol);
        match self.requests.find(token).map(|slot| (slot, self.requests[slot].state)) {
            Some((slot, State::Fetching)) => {
                self.direct.fetching -= 1;
                if self.fault.is_none() {
                    self.queue_cts(slot, fetched);
                }
            }
            Some((slot, State::Copying(window))) => self.on_copied(slot, window, fetched),
            _ => {}
        }
        true
    }

    fn queue_cts(&mut self, slot: Slot<Request>, fetched: bool) {
        if fetched {
            let Request { pattern, wanted, .. } = self.requests[slot];
            self.trace(Milestone::SingleCopy, pattern, wanted);
            self.requests[slot].wanted = 0;
        }
        self.reply(slot, State::SendingCts);
    }

    pub(super) fn send_cts(&mut self, peer: Peer, slot: Slot<Request>) -> bool {
        let Request { rts: Rts { sender, .. }, wanted, .. } = self.requests[slot];
        let sent = self.send_control(
            peer,
            Packet::ClearToSend { sender, receiver: self.requests.handle(slot), wanted },
        );
        if sent {
            self.peers[peer].replies.remove(&mut self.requests, slot);
            self.requests[slot].state = State::ReceivingData;
            if wanted == 0 {
                self.complete(slot, State::Done);
            } else {
                self.note_pullable(slot);
            }
        }
        sent
    }

    pub(super) fn on_cancel_send(&mut self, peer: Peer, envelope: &Envelope, sender: u32) {
        if let Some(slot) = self.unexpected.find_rts(&Pattern::of(peer, envelope), sender) {
            self.drop_cancelled(slot);
        }
    }

    /// Takes a message out of matching, and tells its sender that its send has been cancelled.
    pub(super) fn drop_cancelled(&mut self, slot: Slot<UnexpectedMessage>) {
        let peer = self.unexpected.messages[slot].pattern.peer;
        self.unexpected.unlink(slot);
        self.peers[peer].cancelled.push(&mut self.unexpected.messages, slot);
        self.flush(peer);
    }
}
