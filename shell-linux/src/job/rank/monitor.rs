//! A rank's answers to the launcher's queries.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rondo_core::rma;

use crate::file::background;
use crate::job::hang::{self, Answer, RankStatus, TICK};
use crate::process::Process;
use crate::profile::rescue;
use crate::thread;

/// A rank that tests in a loop reads the clock once in this many fruitless tests.
const TESTS_PER_CLOCK: u32 = 64;

/// Runs while a rank is idle inside MPI.
pub(crate) struct HangMonitor {
    process: &'static Process,
    /// The word that each sleeping thread sleeps on, if several threads may call MPI.
    sleepers: Mutex<Vec<u32>>,
    epoch: Instant,
    /// The next tick, in milliseconds from the epoch.
    due: AtomicU64,
    tests: AtomicU32,
}

impl HangMonitor {
    /// `None` under another launcher, which never asks.
    pub fn new(process: &'static Process) -> Option<Self> {
        process.job().other_launcher().is_none().then(|| Self {
            process,
            sleepers: Mutex::new(Vec::with_capacity(256)),
            epoch: Instant::now(),
            due: AtomicU64::new(TICK.as_millis() as u64),
            tests: AtomicU32::new(0),
        })
    }

    /// Sleeps while `bell` holds `word`. `wait` does so for at most the given time, and says
    /// whether the time ran out.
    pub fn sleep(&self, bell: &AtomicU32, word: u32, wait: impl Fn(Duration) -> bool) {
        self.sleepers().iter_mut().for_each(|sleepers| sleepers.push(word));
        while wait(self.until_tick()) {
            // The bell is read after the query is, or the answer could be older than the question.
            // A packet that is still in the network has rung no bell, so there it proves nothing.
            // Nor has a transfer that is still in the file system.
            let unrung = || {
                background::is_idle()
                    && bell.load(Ordering::SeqCst) == word
                    && !self.process.job().needs_network()
                    && !self.process.may_hear_from_outside()
            };
            self.tick(|| Answer::waiting((self.all_sleep_on(word) && unrung()).then_some(word)));
        }
        if let Some(mut sleepers) = self.sleepers()
            && let Some(own) = sleepers.iter().position(|other| *other == word)
        {
            sleepers.swap_remove(own);
        }
    }

    /// A sleep that the rank ends by itself is over, so it proves no deadlock.
    pub fn slept_briefly(&self) {
        self.tick(|| Answer::waiting(None));
    }

    /// A test has found nothing.
    #[inline]
    pub fn tested(&self) {
        let tests = self.tests.load(Ordering::Relaxed).wrapping_add(1);
        self.tests.store(tests, Ordering::Relaxed);
        if tests.is_multiple_of(TESTS_PER_CLOCK) {
            self.tick(Answer::polling);
        }
    }

    fn sleepers(&self) -> Option<MutexGuard<'_, Vec<u32>>> {
        let lock = || self.sleepers.lock().unwrap_or_else(PoisonError::into_inner);
        self.process.allows_threads().then(lock)
    }

    /// Whether no other thread can make an MPI call.
    fn all_sleep_on(&self, word: u32) -> bool {
        self.sleepers().is_none_or(|sleepers| {
            let asleep = sleepers.iter().filter(|other| **other == word).count() as u64;
            // The helper stays out while a thread waits.
            let helpers = u64::from(self.process.runtime.waiter().helper.is_running());
            let launchers = u64::from(self.process.job().own_launcher.get().is_some());
            let profilers = u64::from(rescue::is_running());
            thread::count() == Some(asleep + helpers + launchers + profilers)
        })
    }

    fn until_tick(&self) -> Duration {
        Duration::from_millis(self.due.load(Ordering::Relaxed)).saturating_sub(self.epoch.elapsed())
    }

    #[cold]
    fn tick(&self, state: impl FnOnce() -> Answer) {
        if !self.until_tick().is_zero() {
            return;
        }
        self.due.store((self.epoch.elapsed() + TICK).as_millis() as u64, Ordering::Relaxed);
        let job = self.process.job();
        if let Some(process) = self.process.lost_process() {
            let rank = job.rank();
            eprintln!(
                "rondo: rank {rank}: process {process} of a connected job has ended without disconnecting or calling MPI_Finalize"
            );
            job.abort(1);
        }
        match job.watcher().map(|launcher| (launcher, launcher.take_query())) {
            Some((_, Ok(None))) => {}
            Some((launcher, Ok(Some(query)))) => {
                let state = if query.full { self.complete(state()) } else { state() };
                let _ = launcher.send(format_args!("{}", state.emit(query)));
            }
            Some((_, Err(error))) => {
                eprintln!("rondo: rank {}: {error}", job.rank());
                job.abort(1);
            }
            None => self.check_singleton(state()),
        }
    }

    fn complete(&self, mut state: Answer) -> Answer {
        let (runtime, mut windows) = (&self.process.runtime, HashSet::new());
        state.call = runtime.call_name().map(Into::into);
        // These fail only inside a reduction's callback, and the call is then all there is to say.
        let _ = rma::contexts(runtime, |context| _ = windows.insert(context));
        let _ = rma::epochs(runtime, |epoch| state.note_epoch(epoch));
        let _ = runtime.pending(|pending| state.note(pending, windows.contains(&pending.context)));
        state.add_names(|context| self.process.job().name_of(context));
        state.renumbered(|peer| self.process.number_of(peer))
    }

    /// Without a launcher there is no other rank that could wake this one.
    fn check_singleton(&self, state: Answer) {
        let settings = self.process.job().settings();
        if state.asleep_on.is_some() && settings.job.deadlock_detection {
            let report = hang::report(&[RankStatus::Answered(self.complete(state))], settings);
            eprintln!("rondo: {}{report}", hang::DEADLOCK);
            self.process.job().abort(hang::DEADLOCKED.into());
        }
    }
}
