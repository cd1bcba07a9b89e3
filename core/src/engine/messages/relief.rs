//! What a rank does when its polls keep finding nothing, because peers are away from MPI.
//!
//! Each remedy costs something, so none is tried before `stall_polls` fruitless polls in a row.
//!
//! 1. Absent peers may hold all the room that payloads share. Messages to the others then *trickle*,
//!    in pieces that fit a packet's own cell.
//! 2. A receiver [pulls](super::pull) what an absent sender does not send.
//! 3. After a longer stall, it summons the helpers of the peers that it waits for.

use core::sync::atomic::Ordering::Relaxed;

use super::Messages;
use super::request::State;
use crate::rank::Peer;
use crate::seam::{Presence, Shell, Transport};

/// Helpers are summoned after this many stalls in a row, and then each time that has quadrupled.
const FIRST_SUMMONS: u32 = 16;
/// The most requests that a summons looks at. A helper that is not summoned still comes by itself.
const SUMMONS_SCAN: u32 = 256;

impl<S: Shell> Messages<S> {
    /// Counts a poll, and says whether anything happened in it or in the remedies that it set off.
    #[inline(always)]
    pub(in crate::engine) fn count_poll(&mut self, moved: bool) -> bool {
        self.idle_polls = if moved { 0 } else { self.idle_polls.wrapping_add(1) };
        moved || self.idle_polls & self.stall_mask == 0 && self.on_stall()
    }

    #[cold]
    #[inline(never)]
    fn on_stall(&mut self) -> bool {
        let stalls = self.idle_polls >> self.stall_mask.count_ones();
        let is_due =
            stalls >= FIRST_SUMMONS && stalls.is_power_of_two() && stalls.ilog2().is_multiple_of(2);
        self.relieve(is_due)
    }

    /// Whether so many polls have found nothing that helpers will soon be summoned.
    #[inline]
    pub(in crate::engine) fn is_stalling(&self) -> bool {
        self.idle_polls >= FIRST_SUMMONS / 2 * (self.stall_mask + 1)
    }

    /// Tries the first two remedies, and if they do nothing, perhaps the third. Says whether anything
    /// happened here.
    pub(crate) fn relieve(&mut self, summons: bool) -> bool {
        self.trace_queues();
        let moved =
            self.fault.is_none() && (self.start_trickles() | self.hurry_parents() || self.pull());
        if moved {
            self.idle_polls = 0;
        } else if summons {
            self.summon_helpers();
        }
        moved
    }

    /// Whether `peer` is known not to wait in MPI.
    pub(super) fn is_away(&self, peer: Peer) -> bool {
        self.presence_of(peer).is_some_and(|presence| !presence.is_waiting())
    }

    fn presence_of(&self, peer: Peer) -> Option<&Presence> {
        let presence = (peer != Peer::ANY).then(|| self.transport.presence(peer.0))??;
        // SAFETY: it lasts as long as the transport.
        Some(unsafe { presence.as_ref() })
    }

    fn summon_helpers(&mut self) {
        for position in 1..=SUMMONS_SCAN.min(self.requests.most_used()) {
            let Some(slot) = self.requests.live(position) else { continue };
            let (state, peer) = (self.requests[slot].state, self.requests[slot].pattern.peer);
            let is_needed = |presence: &Presence| match state {
                State::Parent(_) | State::Done | State::Cancelled | State::Reducing => false,
                State::Parked(_) | State::Anchor(_) => false,
                State::Posted => presence.has_messages_due(),
                _ => true,
            };
            self.summon_if(peer, is_needed);
        }
        for index in 0.. {
            let Some((peer, owes)) = self.debtor(index) else { break };
            self.summon_if(peer, |_| owes);
        }
    }

    fn summon_if(&mut self, peer: Peer, is_needed: impl Fn(&Presence) -> bool) {
        if peer != self.stall.own
            && self.presence_of(peer).is_some_and(|it| is_needed(it) && it.summon())
        {
            self.transport.summon(peer.0);
        }
    }

    /// From now on the helper polls, or the rank itself again.
    pub(crate) fn set_helping(&mut self, helping: bool) {
        self.mover.helping = helping;
    }

    #[inline(always)]
    pub(in crate::engine) fn is_helping(&self) -> bool {
        self.mover.helping
    }

    /// As [`Self::prepare_sleep`], which is for the rank's own waits.
    pub(crate) fn prepare_rest(&mut self) {
        self.transport
            .prepare_sleep(self.presence.backlogged.load(Relaxed) || !self.ready.is_empty());
    }
}
