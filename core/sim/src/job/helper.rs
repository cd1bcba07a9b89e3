//! The helpers of simulated ranks. Each is an interrupt, which may come whenever ranks change places.

use std::cell::Cell;
use std::sync::atomic::Ordering;

use rondo_core::seam::{self, Rest};
use rondo_core::shm::Bell;

use super::Runtime;

/// One rank's helper. It rests on the core's own bell, so a lost wake-up shows as a deadlock.
pub(super) struct Helper {
    pub bell: &'static Bell,
    /// Whether the network has something that the rank has not polled for.
    pub alarmed: Cell<bool>,
    ticket: Cell<u32>,
    rest: Cell<Rest>,
}

impl Helper {
    pub fn new(bell: &'static Bell) -> Self {
        let (ticket, rest) = (bell.ticket().into(), Rest::UntilWoken.into());
        Self { bell, alarmed: false.into(), ticket, rest }
    }

    /// Takes a turn if it has a reason to, and says whether it had.
    pub fn run(&self, runtime: &Runtime) -> bool {
        let is_summoned = self.alarmed.get() && runtime.summon_helper();
        let is_due = is_summoned
            || self.rest.get() != Rest::UntilWoken
            || self.bell.word().load(Ordering::Relaxed) != self.ticket.get();
        if is_due {
            self.ticket.set(self.bell.ticket());
            // SAFETY: nothing else runs until it returns.
            self.rest.set(unsafe { runtime.help(self) });
        }
        // An engine that has failed takes no more packets.
        if is_summoned && self.rest.get() == Rest::UntilWoken {
            self.alarmed.set(false);
        }
        is_due
    }
}

// SAFETY: there is one thread, so no barrier is needed.
unsafe impl seam::Helper for Helper {
    fn announce(&self) -> bool {
        self.ticket.set(self.bell.announce().0);
        true
    }
}
