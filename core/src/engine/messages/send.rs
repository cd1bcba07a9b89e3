//! The sender's half of the three protocols.

use super::Messages;
use super::matching::Pattern;
use super::packet::{Envelope, Packet, Rts};
use super::peer::MESSAGE_OVERHEAD;
use super::request::{Owner, Request, RequestId, SendKind, State};
use super::route::Route;
use crate::Error;
use crate::buffer::Buffer;
use crate::rank::Peer;
use crate::seam::{Shell, Transport};
use crate::store::Slot;

/// Where a message goes, and what it is matched by there.
#[derive(Clone, Copy)]
pub(crate) struct Address {
    pub peer: Peer,
    pub envelope: Envelope,
}

impl Request {
    fn envelope(&self) -> Envelope {
        Envelope { context: self.pattern.context, tag: self.pattern.tag, source: self.source }
    }
}

impl<S: Shell> Messages<S> {
    /// Whether a message could go eagerly, if only the peer had returned its credit.
    #[inline(always)]
    pub(in crate::engine) fn lacks_credit(&self, peer: Peer, bytes: u64) -> bool {
        let peer = &self.peers[peer];
        bytes <= peer.limits.eager && bytes + MESSAGE_OVERHEAD > peer.credit
    }

    /// Starts a send for the caller.
    #[inline(always)]
    pub(in crate::engine) fn start_send(
        &mut self,
        to: &Address,
        buffer: &Buffer,
        kind: SendKind,
    ) -> Result<RequestId, Error> {
        if kind == SendKind::Standard && self.send_short::<true>(to, buffer) {
            return Ok(RequestId::COMPLETE);
        }
        self.queue_send(to, buffer.clone(), kind, Owner::Caller)
    }

    pub(super) fn queue_send(
        &mut self,
        to: &Address,
        buffer: Buffer,
        kind: SendKind,
        owner: Owner,
    ) -> Result<RequestId, Error> {
        let bytes = buffer.len;
        let slot = self.new_request(
            State::Queued(kind),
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
    pub(super) fn send_next(&mut self, peer: Peer) -> bool {
        let Some(slot) = self.peers[peer].sends.first() else { return false };
        match self.requests[slot].state {
            State::Queued(kind) => self.send_head(peer, slot, kind),
            _ => self.send_eager_bytes(peer, slot, Packet::EagerData),
        }
    }

    fn send_head(&mut self, peer: Peer, slot: Slot<Request>, kind: SendKind) -> bool {
        let (state, request) = (&self.peers[peer], &mut self.requests[slot]);
        let (envelope, size) = (request.envelope(), request.buffer.len);
        request.wanted = size;
        let route = match kind {
            // An exposed buffer stays with the rendezvous that it was exposed for.
            _ if request.rts.key.is_some() => Route::SingleCopy,
            SendKind::Standard => Route::choose(size, &state.limits, state.credit),
            SendKind::Synchronous | SendKind::Unbuffered => Route::rendezvous(size, &state.limits),
            SendKind::SingleCopy => Route::SingleCopy,
        };
        let sent = match route {
            Route::Eager => self.send_eager_bytes(peer, slot, Packet::Short(envelope)),
            Route::EagerFragments => self.send_control(peer, Packet::EagerStart { envelope, size }),
            Route::Pipelined | Route::SingleCopy => return self.send_rts(peer, slot, route),
        };
        if sent {
            self.peers[peer].credit -= size + MESSAGE_OVERHEAD;
            if route == Route::EagerFragments {
                self.requests[slot].state = State::SendingEager;
            }
        }
        sent
    }

    fn send_eager_bytes(&mut self, peer: Peer, slot: Slot<Request>, packet: Packet) -> bool {
        let Some(last) = self.send_fragment(peer, slot, packet) else { return false };
        if last {
            self.peers[peer].sends.remove(&mut self.requests, slot);
            self.complete(slot, State::Done);
        }
        true
    }

    /// Sends a request's next bytes, if there is room, and says whether they were its last.
    #[inline(never)]
    fn send_fragment(&mut self, peer: Peer, slot: Slot<Request>, packet: Packet) -> Option<bool> {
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

    fn send_rts(&mut self, peer: Peer, slot: Slot<Request>, route: Route) -> bool {
        let sender = self.requests.handle(slot);
        let request = &mut self.requests[slot];
        let (envelope, size) = (request.envelope(), request.buffer.len);
        if let Some(start) = request.buffer.dense()
            && size != 0
            && request.rts.key.is_none()
            && (route == Route::SingleCopy
                || self.transport.is_mapped(peer.0, start, size as usize)
                    && (size >= self.mapped_far_min || !self.transport.is_far(peer.0)))
        {
            request.rts.key = self.transport.expose(peer.0, start, size as usize);
            self.direct.exposed += u32::from(request.rts.key.is_some());
        }
        let rts = Rts { sender, key: request.rts.key };
        let sent = self.send_control(peer, Packet::RequestToSend { envelope, size, rts });
        if sent {
            self.peers[peer].sends.remove(&mut self.requests, slot);
            self.requests[slot].state = State::AwaitingCts;
        }
        sent
    }

    /// The send that `peer` has answered. Its request to send is over.
    fn close_rts(&mut self, peer: Peer, sender: u32) -> Result<Slot<Request>, Error> {
        let bad = Error::BadPacket(peer.0);
        let slot = self
            .requests
            .find(sender)
            .filter(|slot| self.requests[*slot].pattern.peer == peer)
            .ok_or(bad)?;
        match self.requests[slot].state {
            State::AwaitingCts => {}
            State::Cancelling => self.peers[peer].replies.remove(&mut self.requests, slot),
            _ => return Err(bad),
        }
        self.withdraw(slot);
        Ok(slot)
    }

    fn withdraw(&mut self, slot: Slot<Request>) {
        let request = &mut self.requests[slot];
        if let Some(key) = request.rts.key.take() {
            self.transport.withdraw(request.pattern.peer.0, key);
            self.direct.exposed -= 1;
        }
    }

    pub(super) fn on_cts(
        &mut self,
        peer: Peer,
        sender: u32,
        receiver: u32,
        wanted: u64,
    ) -> Result<(), Error> {
        let slot = self.close_rts(peer, sender)?;
        let request = &mut self.requests[slot];
        if wanted > request.buffer.len {
            return Err(Error::BadPacket(peer.0));
        } else if wanted == 0 {
            self.complete(slot, State::Done);
        } else {
            (request.state, request.wanted, request.rts.sender) =
                (State::Streaming, wanted, receiver);
            self.peers[peer].streams.push(&mut self.requests, slot);
            self.flush(peer);
        }
        Ok(())
    }

    /// Sends one fragment of the oldest message that is clear to send.
    #[inline(always)]
    pub(super) fn stream_next(&mut self, peer: Peer) -> bool {
        let Some(slot) = self.peers[peer].streams.first() else { return false };
        let packet = Packet::RendezvousData { receiver: self.requests[slot].rts.sender };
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

    pub(super) fn send_cancel(&mut self, peer: Peer, slot: Slot<Request>) -> bool {
        let (envelope, sender) = (self.requests[slot].envelope(), self.requests.handle(slot));
        let sent = self.send_control(peer, Packet::CancelSend { envelope, sender });
        if sent {
            self.peers[peer].replies.remove(&mut self.requests, slot);
            self.requests[slot].state = State::AwaitingCts;
        }
        sent
    }

    pub(super) fn on_send_cancelled(&mut self, peer: Peer, sender: u32) -> Result<(), Error> {
        let slot = self.close_rts(peer, sender)?;
        self.complete(slot, State::Cancelled);
        Ok(())
    }
}
