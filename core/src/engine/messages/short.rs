//! Short messages, which are one eager packet, and which can be sent and received with no request.

use super::Messages;
use super::credit::MESSAGE_OVERHEAD;
use super::matching::{Content, Pattern};
use super::mover::Flow;
use super::packet::{Envelope, Packet, Rts};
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
    pub(crate) fn send_short<const PROBED: bool>(
        &mut self,
        to: &Address,
        buffer: &Buffer,
        flow: Flow,
    ) -> bool {
        let state = &mut self.peers[to.peer];
        if !state.may_send_short(buffer.len) {
            return false;
        }
        let (head, len) = ((to.peer, Packet::Short(to.envelope).emit().0), buffer.len as usize);
        // SAFETY: the buffer's owner keeps it readable.
        let sent =
            unsafe { self.mover.send::<PROBED>(&mut self.transport, head, buffer, (0, len), flow) };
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

    /// Polls the transport alone, until a packet arrives or `give_up` says to give up. None may be held.
    #[inline(always)]
    pub(in crate::engine) fn await_packet<const PROBED: bool>(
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

    /// Whether a receive of up to `bytes` bytes needs the `FULL` form of [`Self::receive_short`].
    #[inline(always)]
    pub(crate) fn needs_full_receive(&self, bytes: u64) -> bool {
        self.may_follow(bytes) | self.held.is_some()
    }

    /// Completes a blocking receive from the slot, with no request, if the next packet is its
    /// whole message. Gives up when `give_up` says so.
    ///
    /// Only the `FULL` form tells the probe, takes a packet that is held, follows a message or answers a
    /// synchronous one. The other is inlined into every receive.
    #[inline(always)]
    pub(in crate::engine) fn receive_short<const FULL: bool>(
        &mut self,
        pattern: &Pattern,
        buffer: &Buffer,
        mut give_up: impl FnMut() -> bool,
    ) -> Option<Status> {
        if self.needs_poll() | (!FULL && self.needs_full_receive(buffer.len))
            || !self.unexpected.is_empty() && self.has_come(*pattern)
        {
            return None;
        }
        let mut early = 0;
        if FULL && self.may_follow(buffer.len) {
            early =
                self.follow(pattern, buffer.len as usize, &mut give_up, |messages, from, range| {
                    // SAFETY: the range is within the buffer, and its bytes have been written.
                    unsafe {
                        messages.mover.scatter::<true>(
                            buffer,
                            range.start as u64,
                            from,
                            range.len(),
                            0,
                        )
                    }
                });
        }
        let arrival = match FULL && self.held.is_some() {
            true => self.next_packet()?,
            false => self.await_packet::<FULL>(give_up)?,
        };
        let (envelope, is_synchronous) =
            match Packet::parse_whole(arrival.header).filter(|it| FULL || !it.1) {
                Some((envelope, is_synchronous))
                    if pattern.takes(&Pattern::of(arrival.sender(), &envelope))
                        && (self.posted.is_empty()
                            || !self.is_awaited(Pattern::of(arrival.sender(), &envelope)))
                        && (!is_synchronous || self.acknowledge(arrival.sender())) =>
                {
                    (envelope, is_synchronous)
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
        let (from, len) = (arrival.payload.wrapping_add(early), status.bytes as usize - early);
        // SAFETY: the range is within both the buffer and the arrival, which is not yet released.
        unsafe { self.mover.scatter::<FULL>(buffer, early as u64, from, len, 0) };
        self.transport.release(&arrival);
        if !is_synchronous {
            self.return_credit(arrival.sender(), status.sent);
        }
        if FULL && self.is_probed() {
            self.trace_received(Pattern::of(arrival.sender(), &envelope), status.bytes);
        }
        Some(status)
    }

    /// Completes the send of a `SynchronousShort`, if there is room to say so.
    #[cold]
    #[inline(never)]
    fn acknowledge(&mut self, peer: Peer) -> bool {
        let sender = Rts::BLANK.sender;
        let sent = self.send_control(peer, Packet::ClearToSend { sender, receiver: 0, wanted: 0 });
        self.stall.traffic += u64::from(sent);
        sent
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
    pub(super) fn is_awaited(&mut self, message: Pattern) -> bool {
        self.posted.find(&self.requests, &message).is_some()
    }

    /// Whether the engine has more to do than to wait for a packet.
    #[inline(always)]
    pub(in crate::engine) fn needs_poll(&self) -> bool {
        self.has_queued_work() | self.fault.is_some()
    }

    /// If a packet is a short message with the context and tag of `wanted`, `take` is shown its sender and
    /// its bytes, and says whether it has used them. Any other packet is handled as usual. Says whether it
    /// was used.
    ///
    /// No posted receive or unexpected message may compete for what `take` uses.
    #[inline(always)]
    pub(in crate::engine) fn offer_short<const PROBED: bool>(
        &mut self,
        arrival: Arrival,
        wanted: &Envelope,
        take: impl FnOnce(&Self, Peer, *const u8, usize) -> bool,
    ) -> bool {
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
            self.handle(&{ arrival });
            return false;
        }
        true
    }

    #[inline(always)]
    pub(in crate::engine) fn holds_packet(&self) -> bool {
        self.held.is_some()
    }

    /// A number that changes whenever a message is stored, and at other times too.
    #[inline(always)]
    pub(in crate::engine) fn traffic(&self) -> u64 {
        self.stall.traffic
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
