//! What the probe hears of messages and of the queues. An inactive probe costs each place one test.
//!
//! The lengths of the queues are not reported at every change, which would slow every receive. The
//! posted receives fall only when a packet comes or in a call of their own, and the unexpected
//! messages rise only when a packet comes. So no peak is missed if they are reported before each
//! packet, after each unexpected message, and whenever the shell asks, which it does after each call.

use super::Messages;
use super::matching::Pattern;
use super::request::{Owner, Purpose, Request, RequestId, State};
use super::send::Address;
use crate::buffer::Buffer;
use crate::seam::{Milestone, Observation, Phase, Probe, Role, Shell, Traced};
use crate::store::Slot;

pub(super) fn traced(Pattern { context, peer, tag }: Pattern, bytes: u64) -> Traced {
    let context = context.of_partitioned().unwrap_or(context);
    let own = context.of_communicator();
    Traced { peer: peer.0, tag, context: own.0, in_collective: own != context, bytes }
}

impl Address {
    pub(crate) fn traced(&self, bytes: u64) -> Traced {
        traced(Pattern::of(self.peer, &self.envelope), bytes)
    }
}

impl<S: Shell> Messages<S> {
    #[inline(always)]
    pub(super) fn is_probed(&self) -> bool {
        self.mover.probe().is_some()
    }

    pub(crate) fn set_probed(&mut self, probed: bool) {
        // A tool counts the messages that wait.
        if probed && !self.is_probed() {
            self.handle_held();
        }
        self.mover = self.mover.with_active(probed);
    }

    /// A message to or from the peer of `pattern` has reached a milestone.
    #[inline(always)]
    pub(super) fn trace(&self, milestone: Milestone, pattern: Pattern, bytes: u64) {
        if self.is_probed() {
            self.tell(milestone, pattern, bytes);
        }
    }

    #[cold]
    #[inline(never)]
    fn tell(&self, milestone: Milestone, pattern: Pattern, bytes: u64) {
        self.mover.any_probe().reached(milestone, &traced(pattern, bytes));
        if milestone == Milestone::Unexpected {
            self.trace_queues();
        }
    }

    /// For an active probe: a short message has left, with no request.
    #[cold]
    #[inline(never)]
    pub(super) fn trace_short(&self, to: &Address, bytes: u64) {
        self.mover.sent::<true>(to.peer, bytes);
        self.tell(Milestone::SentShort, Pattern::of(to.peer, &to.envelope), bytes);
    }

    /// For an active probe: a packet is about to be handled.
    #[cold]
    #[inline(never)]
    pub(super) fn trace_arrival(&self) {
        self.mover.enter::<true>(Phase::Protocol);
        self.trace_queues();
    }

    pub(crate) fn trace_queues(&self) {
        if let Some(probe) = self.mover.probe() {
            probe.queued(self.posted.len(), self.unexpected.len());
        }
    }
}

/// Whom a call has waited for. All but `trace_ready` are for an active probe.
impl<S: Shell> Messages<S> {
    /// The helper is in no call.
    #[cold]
    #[inline(never)]
    pub(super) fn observe(&self, observation: Observation) {
        if !self.mover.helping {
            self.mover.any_probe().observed(observation);
        }
    }

    /// The peer of a send or a receive has turned out to be ready.
    #[inline(always)]
    pub(super) fn trace_ready(&mut self, slot: Slot<Request>) {
        if self.is_probed() {
            self.stamp(slot);
        }
    }

    #[cold]
    #[inline(never)]
    fn stamp(&mut self, slot: Slot<Request>) {
        let Request { owner, pattern, .. } = self.requests[slot];
        match owner {
            Owner::Parent(_) => self.observe(Observation::Heard(pattern.peer.0)),
            _ => self.requests[slot].posting = self.mover.any_probe().stamp(),
        }
    }

    /// The caller takes a request that is done.
    #[cold]
    #[inline(never)]
    pub(super) fn trace_completion(&self, slot: Slot<Request>) {
        let Request { purpose, pattern, size, wanted, posting, ref buffer, .. } =
            self.requests[slot];
        if let Some(role) = purpose.role() {
            let bytes = match role {
                Role::Send => buffer.len.max(wanted),
                Role::Receive => buffer.len.min(size),
                Role::Collective => wanted,
            };
            self.observe(Observation::Completed(role, traced(pattern, bytes), posting));
        }
    }

    /// A message has been received with no request.
    #[cold]
    #[inline(never)]
    pub(super) fn trace_received(&self, message: Pattern, bytes: u64) {
        let received = Observation::Received(traced(message, bytes));
        self.mover.any_probe().observed_with_size(received, bytes);
    }

    /// Keeps the size of a collective that has just been started, for the call that completes it.
    #[cold]
    pub(crate) fn trace_collective(&mut self, id: RequestId, bytes: u64) {
        if let Some(slot) = self.requests.find(id.0) {
            let request = &mut self.requests[slot];
            (request.purpose, request.wanted) = (Purpose::Collective, bytes);
        }
    }

    /// A request for a send that has needed none, so that the call which completes it has its size and its
    /// peer. A program may get away with never completing such sends, so this stops once many are open.
    #[cold]
    #[inline(never)]
    pub(super) fn request_for_probe(&mut self, to: &Address, bytes: u64) -> RequestId {
        if self.requests.peak() >= (self.requests.capacity() / 4).min(1 << 16) {
            return RequestId::COMPLETE;
        }
        let pattern = Pattern::of(to.peer, &to.envelope);
        let Ok(slot) = self.new_request(State::Done, Owner::Caller, pattern, Buffer::EMPTY) else {
            return RequestId::COMPLETE;
        };
        let request = &mut self.requests[slot];
        (request.purpose, request.wanted) = (Purpose::Send, bytes);
        self.complete(slot, State::Done);
        self.id(slot)
    }
}
