//! The receiver's half of the three protocols.

use super::Engine;
use super::matching::{Content, Message, Pattern};
use super::packet::{Envelope, Offer, Packet};
use super::peer::Inflow;
use super::request::{MessageId, Operand, Owner, Request, RequestId, State, Status};
use crate::Error;
use crate::buffer::Buffer;
use crate::seam::{Arrival, Fetch, Phase, Shell, Transport};
use crate::store::Slot;

impl<S: Shell> Engine<S> {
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
        match self.unexpected.find(pattern) {
            None => self.posted.insert(&mut self.requests, slot),
            Some(message) => {
                self.unexpected.unlink(message);
                self.claim(slot, message);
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

    /// The earliest waiting message that `pattern` takes. With `reserve`, nothing else can match it.
    pub(crate) fn probe(
        &mut self,
        pattern: &Pattern,
        reserve: bool,
    ) -> Option<(MessageId, Status)> {
        let slot = self.unexpected.find(pattern);
        self.probing = slot.is_none().then_some(*pattern);
        let slot = slot?;
        if reserve {
            self.unexpected.unlink(slot);
            self.unexpected.messages[slot].reserved = true;
        }
        let message = &self.unexpected.messages[slot];
        let status = Status::new(&message.pattern, message.source, message.size, message.size);
        Some((MessageId(self.unexpected.messages.handle(slot)), status))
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
        self.claim(slot, message);
        Ok(self.id(slot))
    }

    /// Gives a waiting message, which is out of matching, to a receive.
    fn claim(&mut self, slot: Slot<Request>, message: Slot<Message>) {
        let Message { pattern, source, size, content, .. } = self.unexpected.messages[message];
        self.unexpected.messages.remove(message);
        self.bind(slot, &pattern, source, size);
        match content {
            Content::Offered(offer) => self.take_offer(slot, offer),
            Content::Stored { bytes, filled } => {
                if filled < size {
                    self.follow(pattern.peer, slot);
                }
                // SAFETY: the block is the message's own, and `filled` bytes of it are written.
                unsafe {
                    self.absorb(slot, bytes.as_ptr(), filled as usize);
                    self.arena.free(bytes);
                }
                self.repay(pattern.peer, size);
            }
        }
    }

    #[inline(always)]
    fn bind(&mut self, slot: Slot<Request>, message: &Pattern, source: u32, size: u64) {
        let request = &mut self.requests[slot];
        (request.pattern, request.source, request.size, request.wanted) =
            (*message, source, size, size);
    }

    /// The posted receive that takes a message which has just arrived.
    #[inline(always)]
    fn meet(&mut self, peer: u32, envelope: &Envelope, size: u64) -> Option<Slot<Request>> {
        let message = Pattern::of(peer, envelope);
        let slot = self.posted.take(&mut self.requests, &message)?;
        self.bind(slot, &message, envelope.source, size);
        Some(slot)
    }

    fn follow(&mut self, peer: u32, slot: Slot<Request>) {
        self.requests[slot].state = State::Following;
        self.peers[peer].inflow = Inflow::Request(slot);
    }

    /// Takes the next `len` bytes of a receive's message, and completes it with the last.
    #[inline(always)]
    unsafe fn absorb(&mut self, slot: Slot<Request>, from: *const u8, len: usize) {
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
    unsafe fn deliver(&mut self, slot: Slot<Request>, from: *const u8, len: usize) {
        let request = &self.requests[slot];
        let len = request.buffer.len.saturating_sub(request.moved).min(len as u64) as usize;
        // SAFETY: the range is within the buffer, which its owner keeps writable.
        unsafe {
            match request.operand {
                None => self.mover.scatter::<true>(
                    &request.buffer,
                    request.moved,
                    from,
                    len,
                    request.size,
                ),
                Some(operand) => self.reduce_arrival(request, &operand, from, len),
            }
        }
    }

    /// Gives a message of one packet to its receive, and says whether it has one.
    #[inline(always)]
    pub(super) fn deliver_short(&mut self, arrival: &Arrival, envelope: &Envelope) -> bool {
        let size = arrival.len as u64;
        let Some(slot) = self.meet(arrival.peer, envelope, size) else { return false };
        // SAFETY: the arrival has not been released.
        unsafe { self.absorb(slot, arrival.payload, arrival.len) };
        self.repay(arrival.peer, size);
        true
    }

    pub(super) fn store_short(
        &mut self,
        arrival: &Arrival,
        envelope: &Envelope,
    ) -> Result<(), Error> {
        self.roll_call.traffic += 1;
        let message = self.store(arrival.peer, envelope, arrival.len as u64)?;
        self.fill(message, arrival).map(drop)
    }

    pub(super) fn on_long(
        &mut self,
        peer: u32,
        envelope: &Envelope,
        size: u64,
    ) -> Result<(), Error> {
        if !matches!(self.peers[peer].inflow, Inflow::None) || size == 0 || size > self.credit_share
        {
            return Err(Error::BadPacket(peer));
        }
        match self.meet(peer, envelope, size) {
            Some(slot) => {
                self.follow(peer, slot);
                self.repay(peer, size);
            }
            None => self.peers[peer].inflow = Inflow::Message(self.store(peer, envelope, size)?),
        }
        Ok(())
    }

    pub(super) fn on_body(&mut self, arrival: &Arrival) -> Result<(), Error> {
        let last = match self.peers[arrival.peer].inflow {
            Inflow::None => return Err(Error::BadPacket(arrival.peer)),
            Inflow::Request(slot) => self.take_fragment(slot, arrival)?,
            Inflow::Message(message) => self.fill(message, arrival)?,
        };
        if last {
            self.peers[arrival.peer].inflow = Inflow::None;
        }
        Ok(())
    }

    pub(super) fn on_data(&mut self, arrival: &Arrival, receiver: u32) -> Result<(), Error> {
        let expecting = |request: &Request| {
            matches!(request.state, State::Filling) && request.pattern.peer == arrival.peer
        };
        let slot = self.requests.find(receiver).filter(|slot| expecting(&self.requests[*slot]));
        self.take_fragment(slot.ok_or(Error::BadPacket(arrival.peer))?, arrival).map(drop)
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
    fn store(&mut self, peer: u32, envelope: &Envelope, size: u64) -> Result<Slot<Message>, Error> {
        let bytes = self.arena.allocate(size as usize).ok_or(Error::NoScratch(size))?;
        self.keep(peer, envelope, size, Content::Stored { bytes, filled: 0 })
    }

    fn keep(
        &mut self,
        peer: u32,
        envelope: &Envelope,
        size: u64,
        content: Content,
    ) -> Result<Slot<Message>, Error> {
        let slot = self.unexpected.insert(peer, envelope, size, content);
        slot.ok_or_else(|| Error::NoEnvelopes(self.unexpected.messages.capacity()))
    }

    /// Adds a payload to a stored message, and says whether that has filled it.
    fn fill(&mut self, slot: Slot<Message>, arrival: &Arrival) -> Result<bool, Error> {
        let message = &mut self.unexpected.messages[slot];
        match &mut message.content {
            Content::Stored { bytes, filled } if arrival.len as u64 <= message.size - *filled => {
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

    pub(super) fn on_offer(
        &mut self,
        peer: u32,
        envelope: &Envelope,
        size: u64,
        offer: Offer,
    ) -> Result<(), Error> {
        match self.meet(peer, envelope, size) {
            Some(slot) => self.take_offer(slot, offer),
            None => drop(self.keep(peer, envelope, size, Content::Offered(offer))?),
        }
        Ok(())
    }

    /// Fetches the message if it is exposed and that works, and otherwise asks for it.
    fn take_offer(&mut self, slot: Slot<Request>, offer: Offer) {
        let token = self.requests.handle(slot);
        let request = &mut self.requests[slot];
        (request.offer, request.wanted) = (offer, request.size.min(request.buffer.len));
        let (peer, len) = (request.pattern.peer, request.wanted as usize);
        let Some(key) = offer.key.filter(|_| len != 0) else { return self.accept(slot, false) };
        let into = request.buffer.dense().filter(|_| request.operand.is_none());
        self.mover.enter::<true>(Phase::Copy);
        // SAFETY: the sender keeps the buffer exposed until the acceptance, and the receive does
        // not complete before the transfer ends.
        let fetch = unsafe { self.transport.fetch(peer, key, into, len, token) };
        self.mover.enter::<true>(Phase::Protocol);
        match fetch {
            Fetch::Started => {
                request.state = State::Fetching;
                self.loans.fetching += 1;
            }
            Fetch::Mapped(from) => {
                // SAFETY: the transport has mapped `len` bytes there.
                unsafe { self.deliver(slot, from, len) };
                self.accept(slot, true);
            }
            Fetch::Done => self.accept(slot, true),
            Fetch::Failed => self.accept(slot, false),
        }
    }

    /// Takes note of a direct transfer that has ended, and says whether there was one.
    pub(super) fn poll_fetches(&mut self) -> bool {
        let Some((token, fetched)) = self.transport.fetched() else { return false };
        self.mover.enter::<true>(Phase::Protocol);
        if let Some(slot) = self
            .requests
            .find(token)
            .filter(|slot| matches!(self.requests[*slot].state, State::Fetching))
        {
            self.loans.fetching -= 1;
            if self.fault.is_none() {
                self.accept(slot, fetched);
            }
        }
        true
    }

    fn accept(&mut self, slot: Slot<Request>, fetched: bool) {
        if fetched {
            self.requests[slot].wanted = 0;
        }
        self.reply(slot, State::Accepting);
    }

    pub(super) fn send_acceptance(&mut self, peer: u32, slot: Slot<Request>) -> bool {
        let Request { offer: Offer { sender, .. }, wanted, .. } = self.requests[slot];
        let sent =
            self.put(peer, Packet::Accept { sender, receiver: self.requests.handle(slot), wanted });
        if sent {
            self.peers[peer].replies.remove(&mut self.requests, slot);
            self.requests[slot].state = State::Filling;
            if wanted == 0 {
                self.complete(slot, State::Done);
            }
        }
        sent
    }

    pub(super) fn on_retract(&mut self, peer: u32, envelope: &Envelope, sender: u32) {
        if let Some(slot) = self.unexpected.find_offer(&Pattern::of(peer, envelope), sender) {
            self.unexpected.unlink(slot);
            self.peers[peer].retracted.push(&mut self.unexpected.messages, slot);
            self.flush(peer);
        }
    }
}
