//! Short messages, which are one eager packet, and which can be sent and received with no request.

use super::Messages;
use super::credit::MESSAGE_OVERHEAD;
use super::matching::{Content, Pattern};
use super::packet::{Envelope, Packet};
use super::request::Status;
use super::send::Address;
use crate::buffer::Buffer;
use crate::rank::Peer;
use crate::seam::{Arrival, Observation, Phase, Shell, Transport};

/// Peers cannot see that a rank waits on these paths, and choose how to reach its windows by whether
/// it does. So a rank that serves a window leaves them after this many polls, or at any other packet.
const SERVING_POLLS: u32 = 128;

impl<S: Shell> Messages<S> {
    /// The size of the largest short message to or from `peer`.
    pub(in crate::engine) fn short_limit(&self, peer: Peer) -> u64 {
        self.peers[peer].short
    }

    /// A hint that a short message will soon be sent to `peer`.
    #[inline(always)]
    pub(in crate::engine) fn anticipate_short(&mut self, peer: Peer) {
        self.transport.anticipate(peer.0, 0);
    }

    /// Whether a message may be one eager packet now, without passing an earlier one.
    #[inline(always)]
    pub(in crate::engine) fn may_send_short(&self, peer: Peer, bytes: u64) -> bool {
        self.peers[peer].may_send_short(bytes)
    }

    /// Sends a message as one eager packet, with no request, if that is possible now.
    #[inline(always)]
    pub(crate) fn send_short<const PROBED: bool>(&mut self, to: &Address, buffer: &Buffer) -> bool {
        let state = &mut self.peers[to.peer];
        if !state.may_send_short(buffer.len) {
            return false;
        }
        let (head, len) = ((to.peer, Packet::Short(to.envelope).emit().0), buffer.len as usize);
        // SAFETY: the buffer's owner keeps it readable.
        let sent = unsafe { self.mover.send::<PROBED>(&mut self.transport, head, buffer, 0, len) };
        if sent {
            state.credit.left -= buffer.len + MESSAGE_OVERHEAD;
            self.note_short::<PROBED>(to, buffer.len);
        }
        sent
    }

    /// Sends the last short message again, to another peer, without writing its bytes again.
    pub(in crate::engine) fn repeat_short(&mut self, to: &Address, bytes: u64) -> bool {
        let header = Packet::Short(to.envelope).emit().0;
        let sent = self.may_send_short(to.peer, bytes) && self.transport.repeat(to.peer.0, header);
        if sent {
            self.peers[to.peer].credit.left -= bytes + MESSAGE_OVERHEAD;
            self.note_short::<true>(to, bytes);
        }
        sent
    }

    #[inline(always)]
    fn note_short<const PROBED: bool>(&mut self, to: &Address, bytes: u64) {
        if PROBED && self.is_probed() {
            self.trace_short(to, bytes);
        }
    }

    /// Polls the transport alone, until a packet arrives or `give_up` says to give up.
    #[inline(always)]
    fn await_packet<const PROBED: bool>(
        &mut self,
        mut give_up: impl FnMut() -> bool,
    ) -> Option<Arrival> {
        self.mover.enter::<PROBED>(Phase::Wait);
        let mut polls = 0;
        let arrival = loop {
            match self.transport.receive() {
                Some(arrival) => break Some(arrival),
                None if give_up() => break None,
                None if !self.serves_windows() => {}
                None if polls == SERVING_POLLS => break None,
                None => polls += 1,
            }
        };
        self.mover.enter::<PROBED>(Phase::Protocol);
        arrival
    }

    /// Completes a blocking receive from the slot, with no request, if the next packet is its
    /// whole message. Gives up when `give_up` says so.
    #[inline(always)]
    pub(crate) fn receive_short<const PROBED: bool>(
        &mut self,
        pattern: &Pattern,
        buffer: &Buffer,
        give_up: impl FnMut() -> bool,
    ) -> Option<Status> {
        if self.needs_poll() || !self.unexpected.is_empty() && self.has_come(*pattern) {
            return None;
        }
        let arrival = self.await_packet::<PROBED>(give_up)?;
        let envelope = match Packet::parse_short(arrival.header) {
            Some(envelope)
                if pattern.takes(&Pattern::of(arrival.sender(), &envelope))
                    && (self.posted.is_empty()
                        || !self.is_awaited(Pattern::of(arrival.sender(), &envelope))) =>
            {
                envelope
            }
            _ => {
                self.held = Some(arrival);
                return None;
            }
        };
        let status = Status::new(
            &Pattern::of(arrival.sender(), &envelope),
            envelope.source,
            arrival.len as u64,
            buffer.len,
        );
        // SAFETY: the length is within both the buffer and the arrival, which is not yet released.
        unsafe {
            self.mover.scatter::<PROBED>(buffer, 0, arrival.payload, status.bytes as usize, 0)
        };
        self.transport.release(&arrival);
        self.return_credit(arrival.sender(), status.sent);
        if PROBED && self.is_probed() {
            self.trace_received(Pattern::of(arrival.sender(), &envelope), status.bytes);
        }
        Some(status)
    }

    /// Whether a new receive's message has come already.
    #[cold]
    #[inline(never)]
    fn has_come(&mut self, pattern: Pattern) -> bool {
        self.unexpected.find(&pattern).is_some()
    }

    /// Whether a message belongs to a receive that has been posted.
    #[cold]
    #[inline(never)]
    fn is_awaited(&mut self, message: Pattern) -> bool {
        self.posted.find(&self.requests, &message).is_some()
    }

    /// Handles the packet that `receive_short` could not use. Its receive has now been posted, so
    /// it does not have to be stored. Says whether there was one.
    pub(crate) fn handle_held(&mut self) -> bool {
        self.held.take().map(|arrival| self.handle(&arrival)).is_some()
    }

    /// Whether the engine has more to do than to wait for a packet.
    #[inline(always)]
    pub(in crate::engine) fn needs_poll(&self) -> bool {
        self.has_queued_work() | self.fault.is_some()
    }

    /// Waits for a packet, and returns false if it is time to give up. If it is a short message
    /// with the context and tag of `wanted`, `take` is shown its sender and its bytes, and says
    /// whether it has used them. Any other packet is handled as usual, and `passed_on` is told its
    /// sender.
    ///
    /// No posted receive or unexpected message may compete for what `take` uses.
    #[inline(always)]
    pub(in crate::engine) fn take_next_short<const PROBED: bool>(
        &mut self,
        wanted: &Envelope,
        give_up: impl FnMut() -> bool,
        take: impl FnOnce(&Self, Peer, *const u8, usize) -> bool,
        passed_on: impl FnOnce(Peer),
    ) -> bool {
        let Some(arrival) = self.await_packet::<PROBED>(give_up) else { return false };
        if Packet::parse_short(arrival.header)
            .is_some_and(|it| (it.context, it.tag) == (wanted.context, wanted.tag))
            && take(self, arrival.sender(), arrival.payload, arrival.len)
        {
            self.transport.release(&arrival);
            self.return_credit(arrival.sender(), arrival.len as u64);
            if PROBED && self.is_probed() {
                self.observe(Observation::Heard(arrival.peer));
            }
        } else {
            core::hint::cold_path();
            passed_on(arrival.sender());
            self.handle(&{ arrival });
            return !self.serves_windows();
        }
        true
    }

    /// Whether any message has come before its receive.
    #[inline(always)]
    pub(in crate::engine) fn has_unexpected(&self) -> bool {
        !self.unexpected.is_empty()
    }

    /// Gives the bytes of the earliest unexpected message that `pattern` takes to `take`, and says
    /// whether there was one. Gives `None` if that message is not just `len` bytes that are all
    /// here.
    #[inline(always)]
    pub(in crate::engine) fn take_unexpected(
        &mut self,
        pattern: &Pattern,
        len: u64,
        take: impl FnOnce(&Self, *const u8),
    ) -> Option<bool> {
        let Some(slot) = self.unexpected.find(pattern) else { return Some(false) };
        let message = &self.unexpected.messages[slot];
        let (peer, Content::Eager { bytes, filled }) = (message.pattern.peer, message.content)
        else {
            return None;
        };
        if filled != message.size || filled != len {
            return None;
        }
        let in_spare = message.in_spare;
        self.unexpected.unlink(slot);
        self.unexpected.messages.remove(slot);
        take(self, bytes.as_ptr());
        // SAFETY: the block was the message's own.
        unsafe { self.free_message(bytes, (peer, filled), in_spare) };
        Some(true)
    }
}
