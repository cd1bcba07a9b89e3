//! What the probe hears of messages and of the queues. An inactive probe costs each place one test.
//!
//! The lengths of the queues are not reported at every change, which would slow every receive. The
//! posted receives fall only when a packet comes or in a call of their own, and the unexpected
//! messages rise only when a packet comes. So no peak is missed if they are reported before each
//! packet, after each unexpected message, and whenever the shell asks, which it does after each call.

use super::Messages;
use super::matching::Pattern;
use super::send::Address;
use crate::seam::{Milestone, Phase, Probe, Shell, Traced};

impl<S: Shell> Messages<S> {
    #[inline(always)]
    pub(super) fn is_probed(&self) -> bool {
        self.mover.probe().is_some()
    }

    pub(crate) fn set_probed(&mut self, probed: bool) {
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
    fn tell(&self, milestone: Milestone, Pattern { context, peer, tag }: Pattern, bytes: u64) {
        let context = context.of_partitioned().unwrap_or(context);
        let own = context.of_communicator();
        let message =
            Traced { peer: peer.0, tag, context: own.0, in_collective: own != context, bytes };
        self.mover.any_probe().reached(milestone, &message);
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
