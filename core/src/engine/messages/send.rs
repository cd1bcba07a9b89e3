//! The sender's half of the three protocols.

use super::Messages;
use super::credit::MESSAGE_OVERHEAD;
use super::matching::Pattern;
use super::mover::Flow;
use super::packet::{Envelope, Extra, Packet, Rts};
use super::request::{Owner, Request, RequestId, SendKind, State};
use super::route::Route;
use super::ticket::{Question, Ticket};
use crate::Error;
use crate::buffer::Buffer;
use crate::datatype::Signature;
use crate::rank::Peer;
use crate::seam::Milestone::{LackedCredit, SentEager, SentRendezvous, SentShort};
use crate::seam::{SMALL_PAYLOAD, Shell, Transport};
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
        bytes <= peer.limits.eager && bytes + MESSAGE_OVERHEAD > peer.credit.left
    }

    /// Starts a send for the caller.
    #[inline(always)]
    pub(in crate::engine) fn start_send(
        &mut self,
        to: &Address,
        buffer: &Buffer,
        (kind, nonblocking): (SendKind, bool),
    ) -> Result<RequestId, Error> {
        if kind.is_standard() && self.send_short::<true>(to, buffer, kind.flow()) {
            return Ok(match nonblocking && self.is_probed() {
                true => self.request_for_probe(to, buffer.len),
                false => RequestId::COMPLETE,
            });
        }
        self.queue_send(to, buffer.clone(), (kind, nonblocking), Owner::Caller)
    }

    /// Starts a send whose [signature](super::typed) the receiver is to compare.
    #[cold]
    pub(crate) fn start_typed_send(
        &mut self,
        to: &Address,
        (buffer, signature): (&Buffer, Signature),
        how: (SendKind, bool),
    ) -> Result<RequestId, Error> {
        self.queue_send_with(to, (buffer.clone(), Some(signature)), how, Owner::Caller)
    }

    pub(super) fn queue_send(
        &mut self,
        to: &Address,
        buffer: Buffer,
        how: (SendKind, bool),
        owner: Owner,
    ) -> Result<RequestId, Error> {
        self.queue_send_with(to, (buffer, None), how, owner)
    }

    #[inline(always)]
    fn queue_send_with(
        &mut self,
        to: &Address,
        (buffer, signature): (Buffer, Option<Signature>),
        (kind, nonblocking): (SendKind, bool),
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
        let request = &mut self.requests[slot];
        (request.source, request.nonblocking) = (to.envelope.source, nonblocking);
        if let Some(signature) = signature {
            request.rts.extra = Extra::Signature(signature);
        }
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
        if kind == SendKind::Synchronous && self.send_synchronous_short(peer, slot) {
            return true;
        }
        let (state, request) = (&self.peers[peer], &mut self.requests[slot]);
        let (envelope, size) = (request.envelope(), request.buffer.len);
        request.wanted = size;
        let route = match kind {
            // An exposed buffer stays with the rendezvous that it was exposed for. A signature needs one
            // too, which is then pipelined because its buffer has a layout.
            _ if !matches!(request.rts.extra, Extra::None) => Route::SingleCopy,
            SendKind::Standard | SendKind::OneWay => {
                Route::choose(size, &state.limits, state.credit.left)
            }
            SendKind::Synchronous | SendKind::Unbuffered => Route::rendezvous(size, &state.limits),
            SendKind::SingleCopy => Route::SingleCopy,
        };
        let lacks_credit = kind.is_standard() && size <= state.limits.eager;
        let is_cut = route == Route::Eager && state.trickles && size > SMALL_PAYLOAD as u64;
        let route = if is_cut { Route::EagerFragments } else { route };
        let sent = match route {
            Route::Eager => self.send_eager_bytes(peer, slot, Packet::Short(envelope)),
            Route::EagerFragments => self.send_control(peer, Packet::EagerStart { envelope, size }),
            Route::Pipelined | Route::SingleCopy => {
                return self.send_rts(peer, slot, route, lacks_credit);
            }
        };
        if sent {
            self.peers[peer].credit.left -= size + MESSAGE_OVERHEAD;
            let milestone = if route == Route::Eager { SentShort } else { SentEager };
            self.trace(milestone, Pattern::of(peer, &envelope), size);
            if route == Route::EagerFragments {
                self.requests[slot].state = State::SendingEager;
            }
        }
        sent
    }

    /// A synchronous send is a rendezvous only for the sake of its answer. If it cannot be cancelled and fits
    /// one packet, its bytes go along, which saves a round trip if the receive has been posted.
    fn send_synchronous_short(&mut self, peer: Peer, slot: Slot<Request>) -> bool {
        let (state, request) = (&mut self.peers[peer], &mut self.requests[slot]);
        let (envelope, size) = (request.envelope(), request.buffer.len);
        let suits = size <= state.short
            && state.synchronous.is_none()
            && !request.nonblocking
            && matches!(request.rts.extra, Extra::None);
        let (head, range) =
            ((peer, Packet::SynchronousShort(envelope).emit().0), (0, size as usize));
        // SAFETY: the buffer's owner keeps it readable.
        let sent = suits
            && unsafe {
                self.mover.send::<true>(
                    &mut self.transport,
                    head,
                    &request.buffer,
                    range,
                    Flow::OneWay,
                )
            };
        if sent {
            (request.state, request.wanted, state.synchronous) =
                (State::AwaitingCts, size, Some(slot));
            state.sends.remove(&mut self.requests, slot);
            self.trace(SentRendezvous, Pattern::of(peer, &envelope), size);
        }
        sent
    }

    fn send_eager_bytes(&mut self, peer: Peer, slot: Slot<Request>, packet: Packet) -> bool {
        let Some(last) = self.send_fragment(peer, slot, packet) else { return false };
        if last {
            self.trace_ready(slot);
            self.peers[peer].sends.remove(&mut self.requests, slot);
            self.complete(slot, State::Done);
        }
        true
    }

    /// Sends a request's next bytes, if there is room, and says whether they were its last.
    #[inline(never)]
    fn send_fragment(&mut self, peer: Peer, slot: Slot<Request>, packet: Packet) -> Option<bool> {
        let last = self.send_piece(peer, slot, packet, self.peers[peer].limits.fragment);
        if self.peers[peer].trickles {
            return self.trickle(peer, slot, packet, last);
        }
        last
    }

    /// `last` is what came of trying a whole fragment. If there was no room for it, sends small pieces.
    #[cold]
    fn trickle(
        &mut self,
        peer: Peer,
        slot: Slot<Request>,
        packet: Packet,
        mut last: Option<bool>,
    ) -> Option<bool> {
        let request = &self.requests[slot];
        // A send that can be pulled has to claim its last bytes first, so this stops short of them.
        let end = request.wanted - u64::from(request.rts.ticket.asks(Question::LastBytes));
        let (is_whole, may_be_cut) = (last.is_some(), !matches!(packet, Packet::Short(_)));
        self.peers[peer].trickles = !is_whole || !may_be_cut;
        while !is_whole
            && may_be_cut
            && last != Some(true)
            && (end == self.requests[slot].wanted
                || self.requests[slot].moved + SMALL_PAYLOAD as u64 <= end)
            && let sent @ Some(_) = self.send_piece(peer, slot, packet, SMALL_PAYLOAD)
        {
            last = sent;
        }
        last
    }

    #[inline(always)]
    fn send_piece(
        &mut self,
        peer: Peer,
        slot: Slot<Request>,
        packet: Packet,
        most: usize,
    ) -> Option<bool> {
        let (request, head) = (&mut self.requests[slot], (peer, packet.emit().0));
        let len = (request.wanted - request.moved).min(most as u64) as usize;
        // SAFETY: `wanted` is within the buffer, which its owner keeps readable.
        let sent = unsafe {
            self.mover.send::<true>(
                &mut self.transport,
                head,
                &request.buffer,
                (request.moved, len),
                Flow::Exchange,
            )
        };
        sent.then(|| {
            request.moved += len as u64;
            request.moved == request.wanted
        })
    }

    fn send_rts(
        &mut self,
        peer: Peer,
        slot: Slot<Request>,
        route: Route,
        lacks_credit: bool,
    ) -> bool {
        let request = &self.requests[slot];
        let (envelope, size) = (request.envelope(), request.buffer.len);
        if let Some(start) = request.buffer.dense().filter(|_| size != 0)
            && (route == Route::SingleCopy
                || self.transport.is_mapped(peer.0, start, size as usize)
                    && (size >= self.mapped_far_min || !self.transport.is_far(peer.0)))
        {
            self.expose(slot);
        }
        let ticket = self.ticket_for(peer, slot);
        let (sender, extra) = (self.requests.handle(slot), self.requests[slot].rts.extra);
        let rts = Rts { sender, extra, ticket, lacks_credit };
        let sent = self.send_control(peer, Packet::RequestToSend { envelope, size, rts });
        if sent {
            self.peers[peer].sends.remove(&mut self.requests, slot);
            self.use_ticket(peer, ticket);
            self.trace(SentRendezvous, Pattern::of(peer, &envelope), size);
            if lacks_credit && !matches!(extra, Extra::Signature(_)) {
                self.trace(LackedCredit, Pattern::of(peer, &envelope), size);
            }
            let request = &mut self.requests[slot];
            (request.state, request.rts.ticket) = (State::AwaitingCts, ticket);
        } else if ticket.asks(Question::LastBytes) {
            self.withdraw(slot);
        }
        sent
    }

    /// A ticket, if the send may be cancelled or pulled. For the latter, its buffer is exposed.
    fn ticket_for(&mut self, peer: Peer, slot: Slot<Request>) -> Ticket {
        let Request { nonblocking, owner, rts, ref buffer, .. } = self.requests[slot];
        let suits_pull =
            rts.key().is_none() && self.settings.pull_min.is_some_and(|min| buffer.len >= min);
        let is_wanted = nonblocking || suits_pull && matches!(owner, Owner::Parent(_));
        if !is_wanted || self.next_ticket(peer, false) == Ticket::NONE {
            return Ticket::NONE;
        }
        let may_be_pulled = suits_pull && self.expose(slot);
        self.next_ticket(peer, may_be_pulled)
    }

    /// Exposes a send's buffer if that is possible, and says whether it is exposed.
    fn expose(&mut self, slot: Slot<Request>) -> bool {
        let Request { rts, buffer, pattern, .. } = &mut self.requests[slot];
        if let Some(start) = buffer.dense().filter(|_| rts.key().is_none())
            && let Some(key) = self.transport.expose(pattern.peer.0, start, buffer.len as usize)
        {
            rts.extra = Extra::Key(key);
            self.direct.exposed += 1;
        }
        rts.key().is_some()
    }

    /// The send that `peer` has answered. Its request to send is over.
    fn close_rts(&mut self, peer: Peer, sender: u32) -> Result<Slot<Request>, Error> {
        let bad = Error::BadPacket(peer.0);
        let slot = match sender == Rts::BLANK.sender {
            true => self.peers[peer].synchronous.take(),
            false => self
                .requests
                .find(sender)
                .filter(|slot| self.peers[peer].synchronous != Some(*slot)),
        };
        let slot = slot.filter(|slot| self.requests[*slot].pattern.peer == peer).ok_or(bad)?;
        match self.requests[slot].state {
            State::AwaitingCts => {}
            State::Cancelling => self.peers[peer].replies.remove(&mut self.requests, slot),
            _ => return Err(bad),
        }
        Ok(slot)
    }

    pub(super) fn withdraw(&mut self, slot: Slot<Request>) {
        let request = &mut self.requests[slot];
        if let Some(key) = request.rts.key() {
            request.rts.extra = Extra::None;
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
        self.trace_ready(slot);
        if wanted == 0 || !self.requests[slot].rts.ticket.asks(Question::LastBytes) {
            self.close_ticket(slot);
        }
        let request = &mut self.requests[slot];
        if wanted > request.buffer.len || request.revoked {
            return Err(Error::BadPacket(peer.0));
        } else if wanted == 0 {
            self.complete(slot, State::Done);
        } else {
            (request.wanted, request.rts.sender) = (wanted, receiver);
            self.stream(slot);
        }
        Ok(())
    }

    /// Queues a send's fragments.
    pub(super) fn stream(&mut self, slot: Slot<Request>) {
        let peer = self.requests[slot].pattern.peer;
        self.requests[slot].state = State::Streaming;
        self.peers[peer].streams.push(&mut self.requests, slot);
        self.flush(peer);
    }

    /// Sends one fragment of the oldest message that is clear to send.
    #[inline(always)]
    pub(super) fn stream_next(&mut self, peer: Peer) -> bool {
        let Some(slot) = self.peers[peer].streams.first() else { return false };
        let Request { state, rts, wanted, moved, .. } = self.requests[slot];
        if let State::Anchor(_) = state {
            return self.stream_partition(peer, slot);
        }
        let is_last = wanted - moved <= self.peers[peer].limits.fragment as u64;
        if is_last && rts.ticket.asks(Question::LastBytes) && !self.keeps_last_bytes(peer, slot) {
            return true;
        }
        let packet = Packet::RendezvousData { receiver: rts.sender, ticket: rts.ticket.bit() };
        let Some(last) = self.send_fragment(peer, slot, packet) else { return false };
        if last {
            self.peers[peer].streams.remove(&mut self.requests, slot);
            if rts.ticket != Ticket::NONE {
                self.close_ticket(slot);
            }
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
        self.close_ticket(slot);
        self.complete(slot, State::Cancelled);
        Ok(())
    }
}
