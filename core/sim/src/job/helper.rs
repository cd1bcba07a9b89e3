//! The helpers of simulated ranks. Each is an interrupt, which may come whenever ranks change places.

use std::cell::Cell;
use std::sync::atomic::Ordering;

use rondo_core::seam::{self, Rest};
use rondo_core::shm::Bell;

use super::Runtime;

/// One rank's helper. It rests on the core's own bell, so a lost wake-up shows as a deadlock.
pub(super) struct Helper {
    pub bell: &'static Bell,
    /// Whether the network has something for the rank, and did not find it asleep.
    pub alarmed: Cell<bool>,
    ticket: Cell<u32>,
    rest: Cell<Rest>,
}

impl Helper {
    pub fn new(bell: &'static Bell) -> Self {
        let (ticket, rest) = (bell.ticket().into(), Rest::UntilWoken.into());
        Self { bell, alarmed: false.into(), ticket, rest }
    }

    fn is_woken(&self) -> bool {
        self.rest.get() != Rest::UntilWoken
            || self.bell.word().load(Ordering::Relaxed) != self.ticket.get()
    }

    pub fn is_due(&self) -> bool {
        self.alarmed.get() || self.is_woken()
    }

    pub fn run(&self, runtime: &Runtime) {
        if self.alarmed.take() && runtime.summon_helper() || self.is_woken() {
            self.ticket.set(self.bell.ticket());
            // SAFETY: nothing else runs until it returns.
            self.rest.set(unsafe { runtime.help(self) });
        }
    }
}

// SAFETY: there is one thread, so no barrier is needed.
unsafe impl seam::Helper for Helper {
    fn announce(&self) -> bool {
        self.ticket.set(self.bell.announce().0);
        true
    }
}
