//! Waiting: spin briefly, then yield, then sleep on a futex.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{io, ptr};

use rondo_core::seam::{Idle, Waiter};
use rondo_core::settings::Protocol;
use rondo_core::shm::Bell;

use crate::helper::HelperThread;
use crate::job::{HangMonitor, TICK};
use crate::oversubscription::{HomeCpu, NodeLoad};

/// The clock is read once in this many polls.
const POLLS_PER_CLOCK: u32 = 256;
/// While another thread naps, a wait spins for about as long as a yield would take.
const POLLS_BESIDE_NAP: u32 = 32;

/// Ends the sleep on a bell that has just been rung.
pub(crate) fn wake(load: NodeLoad, bell: &Bell) {
    load.one_wakes();
    wake_all(bell);
}

pub(crate) fn wake_all(bell: &Bell) {
    futex(bell, libc::FUTEX_WAKE, i32::MAX as u32, None);
}

/// Returns whether the time ran out. Every other outcome means "look again".
pub(crate) fn sleep_on(bell: &Bell, ticket: u32, limit: Option<Duration>) -> bool {
    futex(bell, libc::FUTEX_WAIT, ticket, limit)
}

fn futex(bell: &Bell, operation: i32, value: u32, limit: Option<Duration>) -> bool {
    let limit = limit.map(|limit| libc::timespec {
        tv_sec: limit.as_secs() as _,
        tv_nsec: limit.subsec_nanos().into(),
    });
    let limit = limit.as_ref().map_or(ptr::null(), ptr::from_ref);
    // SAFETY: the word is valid, and so is the time-out if there is one.
    let result =
        unsafe { libc::syscall(libc::SYS_futex, bell.word().as_ptr(), operation, value, limit) };
    result == -1 && io::Error::last_os_error().kind() == io::ErrorKind::TimedOut
}

/// Notices when yielding does not pay. A process that never waits keeps the core for a whole time
/// slice after each yield, whereas a sleeper gets it back as soon as it is woken.
#[derive(Default)]
struct Yields {
    /// Rises with each slow yield and falls with each quick one.
    score: AtomicU32,
    avoided_until: AtomicU64,
}

impl Yields {
    /// What a slow yield adds to the score. Two in a row are put down to chance.
    const SLOW: u32 = 8;
    const WORST: u32 = 64;

    fn are_avoided(&self, now: Duration) -> bool {
        now < Duration::from_nanos(self.avoided_until.load(Ordering::Relaxed))
    }

    /// Avoids yields for `score` times the `slow` time, so that trying again costs a small share.
    fn note(&self, start: Duration, end: Duration, slow: Duration) {
        let mut score = self.score.load(Ordering::Relaxed);
        if end - start < slow {
            score = score.saturating_sub(1);
        } else {
            score = (score + Self::SLOW).min(Self::WORST);
            if score > 2 * Self::SLOW {
                self.avoided_until.store((end + slow * score).as_nanos() as u64, Ordering::Relaxed);
            }
        }
        self.score.store(score, Ordering::Relaxed);
    }
}

/// A second thread of the rank has called MPI.
const THREADS: u8 = 1;
/// With the processes of the jobs that it is connected to, the machine has more ranks than cores.
const OTHER_JOBS: u8 = 2;

/// How a rank waits on Linux.
pub struct Futex {
    bell: &'static Bell,
    pub(crate) helper: &'static HelperThread,
    load: NodeLoad,
    home: Option<HomeCpu>,
    /// Under `MPI_THREAD_MULTIPLE`, the thread that called first.
    first_thread: AtomicUsize,
    /// Who else may need this rank's core, besides the node's ranks: [`THREADS`] and [`OTHER_JOBS`].
    rivals: AtomicU8,
    yield_after: Duration,
    sleep_after: Duration,
    nap_time: Option<Duration>,
    /// How many threads are napping.
    nappers: AtomicU32,
    yields: Yields,
    epoch: Instant,
    monitor: OnceLock<HangMonitor>,
    short_sleeps: AtomicBool,
}

impl Futex {
    pub(crate) fn new(
        (bell, helper_bell): (&'static Bell, &'static Bell),
        load: NodeLoad,
        home: Option<HomeCpu>,
        settings: &Protocol,
    ) -> Self {
        Self {
            bell,
            helper: Box::leak(Box::new(HelperThread::new(helper_bell))),
            load,
            home,
            first_thread: AtomicUsize::new(0),
            rivals: AtomicU8::new(0),
            yield_after: Duration::from_micros(settings.spin_time.into()),
            sleep_after: Duration::from_micros(settings.sleep_after.into()),
            nap_time: settings.nap_time.map(|time| Duration::from_micros(time.into())),
            nappers: AtomicU32::new(0),
            yields: Yields::default(),
            epoch: Instant::now(),
            monitor: OnceLock::new(),
            short_sleeps: AtomicBool::new(false),
        }
    }

    /// Wakes the rank if it sleeps, or its helper if it is away. Any thread may call the result.
    pub(crate) fn alarm(&self) -> impl Fn() + Send + use<> {
        let (bell, helper, load) = (self.bell, self.helper, self.load);
        move || {
            if bell.ring() {
                wake(load, bell);
            } else {
                helper.summon();
            }
        }
    }

    /// Says whether other jobs leave too few cores for a wait to spin.
    pub(crate) fn set_crowded_by_others(&self, is_crowded: bool) {
        match is_crowded {
            true => self.rivals.fetch_or(OTHER_JOBS, Ordering::Relaxed),
            false => self.rivals.fetch_and(!OTHER_JOBS, Ordering::Relaxed),
        };
    }

    /// From now on, an idle rank answers the launcher's questions about hangs.
    pub(crate) fn report_to(&self, monitor: HangMonitor) {
        let _ = self.monitor.set(monitor);
    }

    /// Runs a wait that also looks at the clock. No sleep in it lasts longer than half a [`TICK`],
    /// and the launcher does not take it for part of a deadlock.
    pub(crate) fn with_short_sleeps<R>(&self, wait: impl FnOnce() -> R) -> R {
        self.short_sleeps.store(true, Ordering::Relaxed);
        let result = wait();
        self.short_sleeps.store(false, Ordering::Relaxed);
        result
    }

    /// A rank's threads may share one core, so once a second has called, waits hardly spin.
    #[inline(always)]
    fn is_crowded(&self) -> bool {
        self.load.lacks_cores() || self.rivals.load(Ordering::Relaxed) != 0
    }

    /// Whether only other threads may want this one's core, and one of them has said that it does not.
    fn has_core_beside_nap(&self) -> bool {
        self.nappers.load(Ordering::Relaxed) != 0
            && self.rivals.load(Ordering::Relaxed) == THREADS
            && !self.load.lacks_cores()
    }

    /// The time, and how much of it has passed since the first such call for `idle`.
    fn time(&self, idle: &mut Idle) -> (Duration, Duration) {
        let now = self.epoch.elapsed();
        if idle.since == 0 {
            idle.since = now.as_nanos() as u64;
        }
        (now, now.saturating_sub(Duration::from_nanos(idle.since)))
    }

    #[cold]
    fn pause_longer(&self, idle: &mut Idle) -> bool {
        if idle.polls < POLLS_BESIDE_NAP && self.has_core_beside_nap() {
            std::hint::spin_loop();
            return false;
        }
        let (now, waited) = self.time(idle);
        if waited < self.yield_after.min(self.sleep_after) && !self.is_crowded() {
            return false;
        }
        idle.polls = POLLS_PER_CLOCK - 1;
        let sleep_after = self.sleep_after * self.load.patience();
        if waited >= sleep_after || self.yields.are_avoided(now) {
            return true;
        }
        self.yield_now();
        let end = self.epoch.elapsed();
        self.yields.note(now, end, sleep_after / 2);
        if let Some(home) = self.home.as_ref().filter(|_| self.rivals.load(Ordering::Relaxed) == 0)
        {
            home.move_there_if_due(self.load, end);
        }
        false
    }
}

impl Waiter for Futex {
    #[inline(always)]
    fn pause(&self, idle: &mut Idle) -> bool {
        idle.polls += 1;
        if idle.polls.is_multiple_of(POLLS_PER_CLOCK) || self.is_crowded() {
            return self.pause_longer(idle);
        }
        std::hint::spin_loop();
        false
    }

    #[inline]
    fn tested(&self) {
        if self.is_crowded() {
            self.yield_now();
        }
        if let Some(monitor) = self.monitor.get() {
            monitor.tested();
        }
    }

    fn announce(&self) -> u32 {
        let (ticket, was_awake) = self.bell.announce();
        if was_awake {
            self.load.one_sleeps();
        }
        ticket
    }

    fn block(&self, ticket: u32) {
        self.home.iter().for_each(HomeCpu::note_sleep);
        let wait = |limit| sleep_on(self.bell, ticket, limit);
        match self.monitor.get() {
            monitor if self.short_sleeps.load(Ordering::Relaxed) => {
                wait(Some(TICK / 2));
                monitor.into_iter().for_each(HangMonitor::slept_briefly);
            }
            Some(monitor) => monitor.sleep(self.bell.word(), ticket, |limit| wait(Some(limit))),
            None => drop(wait(None)),
        }
    }

    fn rouse(&self) {
        if self.bell.ring() {
            wake(self.load, self.bell);
        }
    }

    fn wake_helper(&self) -> bool {
        self.helper.wake()
    }

    fn yield_now(&self) {
        std::thread::yield_now();
    }

    /// A nap adds at most a quarter to the wait so far.
    fn nap(&self, wait: &mut Idle) -> bool {
        let (_, waited) = self.time(wait);
        let Some(longest) = self.nap_time.filter(|_| waited >= self.yield_after) else {
            return false;
        };
        self.nappers.fetch_add(1, Ordering::Relaxed);
        std::thread::sleep(longest.min(waited / 4));
        self.nappers.fetch_sub(1, Ordering::Relaxed);
        true
    }

    #[inline(always)]
    fn has_one_thread(&self) -> bool {
        self.rivals.load(Ordering::Relaxed) & THREADS == 0
    }

    #[inline]
    fn thread(&self) -> usize {
        // SAFETY: it has no preconditions.
        let thread = unsafe { libc::pthread_self() as usize };
        match self.first_thread.load(Ordering::Relaxed) {
            0 => self.first_thread.store(thread, Ordering::Relaxed),
            first if first != thread && self.rivals.load(Ordering::Relaxed) & THREADS == 0 => {
                self.rivals.fetch_or(THREADS, Ordering::Relaxed);
            }
            _ => {}
        }
        thread
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn yields_are_avoided_for_a_while_after_three_slow_ones() {
        let (yields, ms) = (Yields::default(), Duration::from_millis);
        let avoided_after = |start, end| {
            yields.note(ms(start), ms(end), ms(1));
            yields.are_avoided(ms(end))
        };
        assert!(!avoided_after(0, 3) && !avoided_after(3, 6) && avoided_after(6, 9));
        assert!(yields.are_avoided(ms(32)) && !yields.are_avoided(ms(33)));
        assert!((0..24).all(|_| !avoided_after(40, 40)) && !avoided_after(40, 43));
    }
}
