//! The sender's half of the three protocols.

use super::Engine;
use super::matching::Pattern;
use super::packet::{Envelope, Offer, Packet};
use super::peer::MESSAGE_OVERHEAD;
use super::request::{Manner, Owner, Request, RequestId, State};
use super::route::Route;
use crate::Error;
use crate::buffer::Buffer;
use crate::seam::{Shell, Transport};
use crate::store::Slot;

/// Where a message goes, and what it is matched by there.
#[derive(Clone, Copy)]
pub(crate) struct Address {
    pub peer: u32,
    pub envelope: Envelope,
}

impl Request {
    fn envelope(&self) -> Envelope {
        Envelope { context: self.pattern.context, tag: self.pattern.tag, source: self.source }
    }
}

impl<S: Shell> Engine<S> {
    /// Whether a message may be one eager packet now, without passing an earlier one.
    #[inline(always)]
    pub(super) fn may_send_short(&self, peer: u32, bytes: u64) -> bool {
        let peer = &self.peers[peer];
        bytes <= peer.short && bytes + MESSAGE_OVERHEAD <= peer.credit && peer.sends.is_empty()
    }

    /// Sends a message as one eager packet, with no request, if that is possible now.
    #[inline(always)]
    pub(crate) fn send_short<const PROBED: bool>(&mut self, to: &Address, buffer: &Buffer) -> bool {
        if !self.may_send_short(to.peer, buffer.len) {
            return false;
        }
        let (head, len) = ((to.peer, Packet::Short(to.envelope).emit().0), buffer.len as usize);
        // SAFETY: the buffer's owner keeps it readable.
        let sent = unsafe { self.mover.send::<PROBED>(&mut self.transport, head, buffer, 0, len) };
        if sent {
            self.charge::<PROBED>(to.peer, buffer.len);
        }
        sent
    }

    /// Sends the last short message again, to another peer, without writing its bytes again.
    pub(super) fn repeat_short(&mut self, to: &Address, bytes: u64) -> bool {
        let header = Packet::Short(to.envelope).emit().0;
        let sent = self.may_send_short(to.peer, bytes) && self.transport.repeat(to.peer, header);
        if sent {
            self.charge::<true>(to.peer, bytes);
        }
        sent
    }

    #[inline(always)]
    fn charge<const PROBED: bool>(&mut self, peer: u32, bytes: u64) {
        self.peers[peer].credit -= bytes + MESSAGE_OVERHEAD;
        self.mover.sent::<PROBED>(peer, bytes);
    }

    /// Starts a send for the caller.
    pub(crate) fn start_send(
        &mut self,
        to: &Address,
        buffer: &Buffer,
        manner: Manner,
    ) -> Result<RequestId, Error> {
        if manner == Manner::BySize {
            let peer = &self.peers[to.peer];
            if buffer.len <= peer.limits.eager && buffer.len + MESSAGE_OVERHEAD > peer.credit {
                // A rank that only sends never polls, and its credit may have come back long ago.
                self.drain(|_| false)?;
            }
            if self.send_short::<true>(to, buffer) {
                return Ok(RequestId::COMPLETE);
            }
        }
        self.queue_send(to, buffer.clone(), manner, Owner::Caller)
    }

    pub(super) fn queue_send(
        &mut self,
        to: &Address,
        buffer: Buffer,
        manner: Manner,
        owner: Owner,
    ) -> Result<RequestId, Error> {
        let bytes = buffer.len;
        let slot = self.new_request(
            State::Queued(manner),
            owner,
            Pattern::of(to.peer, &to.envelope),
            buffer,
        )?;
        let id = self.id(slot);
        self.requests[slot].source = to.envelope.source;
        self.mover.sent::<true>(to.peer, bytes);
        self.peers[to.peer].sends.push(&mut self.requests, slot);
        self.flush(to.peer);
        Ok(id)
    }

    /// Sends one packet of the oldest queued message.
    #[inline(always)]
    pub(super) fn send_next(&mut self, peer: u32) -> bool {
        let Some(slot) = self.peers[peer].sends.first() else { return false };
        match self.requests[slot].state {
            State::Queued(manner) => self.send_head(peer, slot, manner),
            _ => self.send_eager_bytes(peer, slot, Packet::Body),
        }
    }

    fn send_head(&mut self, peer: u32, slot: Slot<Request>, manner: Manner) -> bool {
        let (state, request) = (&self.peers[peer], &mut self.requests[slot]);
        let (envelope, size) = (request.envelope(), request.buffer.len);
        request.wanted = size;
        let route = match manner {
            // An exposed buffer stays with the rendezvous that it was exposed for.
            _ if request.offer.key.is_some() => Route::SingleCopy,
            Manner::BySize => Route::choose(size, &state.limits, state.credit),
            Manner::Rendezvous | Manner::Unbuffered => Route::rendezvous(size, &state.limits),
            Manner::Direct => Route::SingleCopy,
        };
        let sent = match route {
            Route::Eager => self.send_eager_bytes(peer, slot, Packet::Short(envelope)),
            Route::EagerFragments => self.put(peer, Packet::Long { envelope, size }),
            Route::Pipelined | Route::SingleCopy => return self.send_offer(peer, slot, route),
        };
        if sent {
            self.peers[peer].credit -= size + MESSAGE_OVERHEAD;
            if route == Route::EagerFragments {
                self.requests[slot].state = State::Flowing;
            }
        }
        sent
    }

    fn send_eager_bytes(&mut self, peer: u32, slot: Slot<Request>, packet: Packet) -> bool {
        let Some(last) = self.send_fragment(peer, slot, packet) else { return false };
        if last {
            self.peers[peer].sends.remove(&mut self.requests, slot);
            self.complete(slot, State::Done);
        }
        true
    }

    /// Sends a request's next bytes, if there is room, and says whether they were its last.
    #[inline(never)]
    fn send_fragment(&mut self, peer: u32, slot: Slot<Request>, packet: Packet) -> Option<bool> {
        let (request, head) = (&mut self.requests[slot], (peer, packet.emit().0));
        let len =
            (request.wanted - request.moved).min(self.peers[peer].limits.fragment as u64) as usize;
        // SAFETY: `wanted` is within the buffer, which its owner keeps readable.
        let sent = unsafe {
            self.mover.send::<true>(&mut self.transport, head, &request.buffer, request.moved, len)
        };
        sent.then(|| {
            request.moved += len as u64;
            request.moved == request.wanted
        })
    }

    fn send_offer(&mut self, peer: u32, slot: Slot<Request>, route: Route) -> bool {
        let sender = self.requests.handle(slot);
        let request = &mut self.requests[slot];
        let (envelope, size) = (request.envelope(), request.buffer.len);
        if let Some(start) = request.buffer.dense()
            && size != 0
            && request.offer.key.is_none()
            && (route == Route::SingleCopy
                || self.transport.is_mapped(peer, start, size as usize)
                    && (size >= self.mapped_far_min || !self.transport.is_far(peer)))
        {
            request.offer.key = self.transport.expose(peer, start, size as usize);
            self.loans.exposed += u32::from(request.offer.key.is_some());
        }
        let offer = Offer { sender, key: request.offer.key };
        let sent = self.put(peer, Packet::Offer { envelope, size, offer });
        if sent {
            self.peers[peer].sends.remove(&mut self.requests, slot);
            self.requests[slot].state = State::Offered;
        }
        sent
    }

    /// The send that `peer` has answered. Its offer is over.
    fn close_offer(&mut self, peer: u32, sender: u32) -> Result<Slot<Request>, Error> {
        let bad = Error::BadPacket(peer);
        let slot = self
            .requests
            .find(sender)
            .filter(|slot| self.requests[*slot].pattern.peer == peer)
            .ok_or(bad)?;
        match self.requests[slot].state {
            State::Offered => {}
            State::Retracting => self.peers[peer].replies.remove(&mut self.requests, slot),
            _ => return Err(bad),
        }
        self.withdraw(slot);
        Ok(slot)
    }

    fn withdraw(&mut self, slot: Slot<Request>) {
        let request = &mut self.requests[slot];
        if let Some(key) = request.offer.key.take() {
            self.transport.withdraw(request.pattern.peer, key);
            self.loans.exposed -= 1;
        }
    }

    pub(super) fn on_accept(
        &mut self,
        peer: u32,
        sender: u32,
        receiver: u32,
        wanted: u64,
    ) -> Result<(), Error> {
        let slot = self.close_offer(peer, sender)?;
        let request = &mut self.requests[slot];
        if wanted > request.buffer.len {
            return Err(Error::BadPacket(peer));
        } else if wanted == 0 {
            self.complete(slot, State::Done);
        } else {
            (request.state, request.wanted, request.offer.sender) =
                (State::Streaming, wanted, receiver);
            self.peers[peer].streams.push(&mut self.requests, slot);
            self.flush(peer);
        }
        Ok(())
    }

    /// Sends one fragment of the oldest accepted offer.
    #[inline(always)]
    pub(super) fn stream_next(&mut self, peer: u32) -> bool {
        let Some(slot) = self.peers[peer].streams.first() else { return false };
        let packet = Packet::Data { receiver: self.requests[slot].offer.sender };
        let Some(last) = self.send_fragment(peer, slot, packet) else { return false };
        if last {
            self.peers[peer].streams.remove(&mut self.requests, slot);
            self.complete(slot, State::Done);
        }
        true
    }

    pub(super) fn cancel_queued(&mut self, slot: Slot<Request>) {
        self.peers[self.requests[slot].pattern.peer].sends.remove(&mut self.requests, slot);
        self.withdraw(slot);
        self.complete(slot, State::Cancelled);
    }

    pub(super) fn send_retraction(&mut self, peer: u32, slot: Slot<Request>) -> bool {
        let (envelope, sender) = (self.requests[slot].envelope(), self.requests.handle(slot));
        let sent = self.put(peer, Packet::Retract { envelope, sender });
        if sent {
            self.peers[peer].replies.remove(&mut self.requests, slot);
            self.requests[slot].state = State::Offered;
        }
        sent
    }

    pub(super) fn on_retracted(&mut self, peer: u32, sender: u32) -> Result<(), Error> {
        let slot = self.close_offer(peer, sender)?;
        self.complete(slot, State::Cancelled);
        Ok(())
    }
}
