//! Waiting: spin briefly, then yield, then sleep on a futex.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use rondo_core::seam::{Idle, Waiter};
use rondo_core::settings::Protocol;
use rondo_core::shm::Bell;

/// The clock is read once in this many polls.
const POLLS_PER_LOOK: u32 = 256;

/// Counts the node's ranks that have announced a sleep and not been rung.
#[derive(Clone, Copy)]
pub(crate) struct Sleepers(pub(crate) &'static AtomicU32);

impl Sleepers {
    /// Ends the sleep on a bell that has just been rung.
    pub(crate) fn wake(self, bell: &Bell) {
        self.0.fetch_sub(1, Ordering::Relaxed);
        futex(bell, libc::FUTEX_WAKE, i32::MAX as u32);
    }
}

fn futex(bell: &Bell, operation: i32, value: u32) {
    // SAFETY: the word is valid, and there is no time-out. Every error means "look again".
    unsafe {
        libc::syscall(
            libc::SYS_futex,
            bell.word().as_ptr(),
            operation,
            value,
            std::ptr::null::<libc::timespec>(),
        )
    };
}

/// How a rank waits on Linux.
pub struct Futex {
    bell: &'static Bell,
    sleepers: Sleepers,
    /// While fewer ranks than this are asleep, there are not enough cores for the others.
    surplus: i32,
    yield_after: Duration,
    sleep_after: Duration,
    epoch: Instant,
}

impl Futex {
    pub(crate) fn new(
        bell: &'static Bell,
        sleepers: Sleepers,
        ranks: u32,
        cores: u32,
        settings: &Protocol,
    ) -> Self {
        Self {
            bell,
            sleepers,
            surplus: ranks.saturating_sub(cores) as i32,
            yield_after: Duration::from_micros(settings.spin_time.into()),
            sleep_after: Duration::from_micros(settings.sleep_after.into()),
            epoch: Instant::now(),
        }
    }

    #[inline(always)]
    fn is_crowded(&self) -> bool {
        // The count dips below zero when a rank is rung before it has counted itself.
        self.surplus != 0 && (self.sleepers.0.load(Ordering::Relaxed) as i32) < self.surplus
    }

    #[cold]
    fn pause_longer(&self, idle: &mut Idle) -> bool {
        let crowded = self.is_crowded();
        let mut waited = Duration::ZERO;
        // One yield usually ends a crowded wait, so the first needs no clock.
        if idle.polls > 1 {
            let now = self.epoch.elapsed();
            if idle.since == 0 {
                idle.since = now.as_nanos() as u64;
            }
            waited = now.saturating_sub(Duration::from_nanos(idle.since));
        }
        if waited >= self.sleep_after {
            idle.polls = POLLS_PER_LOOK - 1;
            return true;
        }
        if crowded || waited >= self.yield_after {
            idle.polls = POLLS_PER_LOOK - 1;
            self.yield_now();
        }
        false
    }
}

impl Waiter for Futex {
    #[inline(always)]
    fn pause(&self, idle: &mut Idle) -> bool {
        idle.polls += 1;
        if idle.polls.is_multiple_of(POLLS_PER_LOOK) || self.is_crowded() {
            return self.pause_longer(idle);
        }
        std::hint::spin_loop();
        false
    }

    fn announce(&self) -> u32 {
        let (ticket, was_awake) = self.bell.announce();
        self.sleepers.0.fetch_add(was_awake.into(), Ordering::Relaxed);
        ticket
    }

    fn block(&self, ticket: u32) {
        futex(self.bell, libc::FUTEX_WAIT, ticket);
    }

    fn rouse(&self) {
        if self.bell.ring() {
            self.sleepers.wake(self.bell);
        }
    }

    fn yield_now(&self) {
        std::thread::yield_now();
    }

    fn thread(&self) -> usize {
        // SAFETY: it has no preconditions.
        unsafe { libc::pthread_self() as usize }
    }
}
