//! The helper: when it takes over from a rank that is away from MPI, and when it rests.
//!
//! A rank that waits soon after it has started something must not pay for any of this. So the helper
//! only *watches* at first: it looks every few milliseconds, and takes over once the rank has not
//! polled for that long, or at once if a waiting peer summons it. From then on it waits for packets
//! as the rank would. With nothing to watch it *parks*, and the rank wakes it with its next work.

use super::Runtime;
use super::guard::Mode;
use crate::atomic::Ordering::Relaxed;
use crate::atomic::light_fence;
use crate::engine::Engine;
use crate::seam::state::{ABSENT, DOZING, PARKED, WATCHING, WOKEN};
use crate::seam::{Helper, Idle, Presence, Rest, Shell, Waiter};

/// The rank's half.
impl<S: Shell> Runtime<S> {
    /// The call is about to return with work under way.
    #[inline(always)]
    pub(crate) fn leave_work(&self) {
        // Pairs with the barrier in `park`: either the helper sees the work, or this sees it parked.
        light_fence();
        if self.presence.helper.load(Relaxed) < WOKEN {
            self.wake_helper();
        }
    }

    #[cold]
    #[inline(never)]
    fn wake_helper(&self) {
        let wake = |state| (state < WOKEN).then_some(WOKEN);
        if self.presence.has_work()
            && self.presence.helper.fetch_update(Relaxed, Relaxed, wake).is_ok()
            && !self.waiter.wake_helper()
        {
            self.presence.helper.store(ABSENT, Relaxed);
        }
    }

    /// Adds to [`Presence::polls`].
    #[inline(always)]
    pub(super) fn count_polls(&self, change: u32) {
        let polls = &self.presence.polls;
        if self.guard.mode().contains(Mode::THREADED) {
            polls.fetch_add(change, Relaxed);
        } else {
            polls.store(polls.load(Relaxed).wrapping_add(change), Relaxed);
        }
    }

    /// Ends what `count_polls(POLL + WAITER)` has begun.
    #[inline(always)]
    pub(super) fn end_wait(&self) {
        self.count_polls(Presence::WAITER.wrapping_neg());
        // Pairs with the barrier in `park`, as above.
        light_fence();
        if self.presence.helper.load(Relaxed) == DOZING {
            self.wake_helper();
        }
        self.leave_backlog();
    }

    /// The call has polled, and may have taken the very packet that a parked helper was waiting for, such
    /// as a clear to send. Nothing else would then wake the helper for the rest of that message.
    #[inline(always)]
    pub(super) fn leave_backlog(&self) {
        if self.presence.backlogged.load(Relaxed) {
            self.leave_work();
        }
    }
}

/// The helper's half.
impl<S: Shell> Runtime<S> {
    /// Moves this rank's messages and collectives on, if the rank is away from MPI and has work under
    /// way. It returns as soon as the rank is back or nothing moves, and says when to call again.
    ///
    /// It runs none of the program's code, so a reduction with a user's operation waits for the rank.
    /// The probe hears of no phase, and of a send by
    /// [`Probe::sent_by_helper`](crate::seam::Probe::sent_by_helper).
    ///
    /// # Safety
    /// One thread or interrupt at a time may call this, beside the rank's own calls. The transport
    /// must be able to move between threads, and [`Waiter::rouse`] must be callable from this one.
    pub unsafe fn help(&self, helper: &impl Helper) -> Rest {
        let presence = self.presence;
        let is_fresh = presence.helper.swap(WATCHING, Relaxed) == WOKEN;
        let (is_summoned, polls) =
            (presence.summoned.swap(false, Relaxed), presence.polls.load(Relaxed));
        let has_polled = self.polls_seen.swap(polls, Relaxed) != polls;
        if presence.is_waiting() {
            // One look later the same wait is a long one.
            return if has_polled {
                Rest::Briefly
            } else {
                self.park(helper, DOZING, Presence::is_waiting)
            };
        } else if !is_summoned && (is_fresh || has_polled) {
            return Rest::Briefly;
        } else if !is_summoned && !presence.has_work() {
            return self.park(helper, PARKED, |presence| !presence.has_work());
        }
        let take_over = |engine: &mut Engine<S>| {
            // An interrupt would wait for ever for a lock that the rank has.
            if self.heap.is_locked() {
                return Rest::Briefly;
            }
            engine.messages.set_helping(true);
            let rest = self.stand_in(engine, helper);
            engine.messages.set_helping(false);
            rest
        };
        let rest = self.guard.enter_as_helper(helper, take_over);
        // A thread may have begun to sleep just before, for something that has now happened.
        if presence.is_waiting() {
            self.rouse();
        }
        rest.unwrap_or(Rest::Briefly)
    }

    /// Has the next [`Runtime::help`] take over even if the rank has no work under way, because a
    /// packet waits that may need an answer. Says whether the rank is away. Any thread may call it.
    pub fn summon_helper(&self) -> bool {
        let is_away = !self.presence.is_waiting();
        self.presence.summoned.fetch_or(is_away, Relaxed);
        is_away
    }

    /// The helper has ended. The rank's next work asks [`Waiter::wake_helper`] for another.
    pub fn forget_helper(&self) {
        let state = if self.settings.progress.helper { PARKED } else { ABSENT };
        self.presence.helper.store(state, Relaxed);
    }

    /// Rests in `state` if `holds` is still true once the rank is sure to see that state.
    fn park(&self, helper: &impl Helper, state: u8, holds: fn(&Presence) -> bool) -> Rest {
        self.presence.helper.store(state, Relaxed);
        // Pairs with the light fences in `leave_work` and `end_wait`.
        if helper.barrier() && holds(self.presence) {
            return Rest::UntilWoken;
        }
        self.presence.helper.store(WATCHING, Relaxed);
        Rest::Briefly
    }

    /// Polls as a waiting rank would, until it is time to sleep.
    fn stand_in(&self, engine: &mut Engine<S>, helper: &impl Helper) -> Rest {
        let (mut idle, mut last_look) = (Idle::default(), None);
        while !self.guard.is_wanted() {
            match (engine.poll(), last_look) {
                // The rank's next call reports the fault.
                (Err(_), _) => return self.stay_parked(),
                (Ok(true), _) => (idle, last_look) = (Idle::default(), None),
                (Ok(false), Some(_)) if engine.messages.relieve(true) => last_look = None,
                (Ok(false), Some(true)) => return self.stay_parked(),
                (Ok(false), Some(false)) => break,
                (Ok(false), None) if !self.presence.has_work() || helper.pause(&mut idle) => {
                    engine.messages.prepare_rest();
                    last_look = Some(self.presence.has_work() && helper.announce());
                }
                (Ok(false), None) => {}
            }
        }
        Rest::Briefly
    }

    /// The guard orders this before the rank's next work.
    fn stay_parked(&self) -> Rest {
        self.presence.helper.store(PARKED, Relaxed);
        Rest::UntilWoken
    }
}
