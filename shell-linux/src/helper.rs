//! The helper: a thread that calls [`Runtime::help`] for as long as the rank has users.
//!
//! It is started when it is first woken, so a rank that never leaves work behind has none.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rondo_core::seam::{Helper, Idle, Rest};
use rondo_core::shm::Bell;

use crate::start::Runtime;
use crate::thread;
use crate::wait::{sleep_on, wake_all};

/// The helper takes its time from the computation, so it spins for about as long as a wake-up takes.
const SPIN: Duration = Duration::from_micros(20);

/// A rank's runtime, as its helper and the network's thread may use it.
#[derive(Clone, Copy)]
struct Served(&'static Runtime);

// SAFETY: other threads call only `help` and `summon_helper`. Both transports can move between threads.
unsafe impl Send for Served {}

enum State {
    /// Between lives, or the rank can have no helper.
    Closed,
    Unstarted(Served),
    Running(Served, JoinHandle<()>),
}

/// Starts, wakes and stops a rank's helper.
pub(crate) struct HelperThread {
    bell: &'static Bell,
    state: Mutex<State>,
    stopped: AtomicBool,
    has_met_other_jobs: AtomicBool,
}

impl HelperThread {
    pub fn new(bell: &'static Bell) -> Self {
        let (stopped, has_met_other_jobs) = Default::default();
        Self { bell, state: Mutex::new(State::Closed), stopped, has_met_other_jobs }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A life of `runtime` begins. A rank alone has nobody who could be waiting for it.
    pub fn open(&self, runtime: &'static Runtime) {
        let has_peers = runtime.world().size() > 1 || self.has_met_other_jobs.load(Relaxed);
        if runtime.settings().progress.helper && has_peers {
            self.stopped.store(false, Relaxed);
            *self.state() = State::Unstarted(Served(runtime));
        }
    }

    /// The rank is about to meet another job, and so is no longer alone.
    pub fn expect_other_jobs(&self, runtime: &'static Runtime) {
        if !self.has_met_other_jobs.swap(true, Relaxed) && runtime.world().size() == 1 {
            self.open(runtime);
            runtime.forget_helper();
        }
    }

    /// The life ends, and the thread with it.
    pub fn close(&self) {
        let state = std::mem::replace(&mut *self.state(), State::Closed);
        if let State::Running(runtime, thread) = state {
            self.stopped.store(true, Relaxed);
            self.ring();
            // Its panic would have ended the job.
            let _ = thread.join();
            runtime.0.forget_helper();
        }
    }

    pub fn is_running(&self) -> bool {
        matches!(*self.state(), State::Running(..))
    }

    /// Has the helper look soon. Returns false if there is none, and none can be started.
    pub fn wake(&'static self) -> bool {
        let mut state = self.state();
        match *state {
            State::Closed => {}
            State::Running(..) => self.ring(),
            State::Unstarted(runtime) => {
                *state =
                    self.start(runtime).map_or(State::Closed, |it| State::Running(runtime, it));
            }
        }
        !matches!(*state, State::Closed)
    }

    /// A packet has come from the network. Wakes the helper if the rank is away.
    pub fn summon(&'static self) {
        let is_needed = match *self.state() {
            State::Closed => false,
            State::Unstarted(runtime) | State::Running(runtime, _) => runtime.0.summon_helper(),
        };
        if is_needed {
            self.wake();
        }
    }

    fn ring(&self) {
        self.bell.force();
        wake_all(self.bell);
    }

    fn start(&'static self, runtime: Served) -> Option<JoinHandle<()>> {
        // Registering takes a microsecond in a process with one thread, and else many milliseconds.
        if thread::count() == Some(1) && !thread::prepare_barrier() {
            return None;
        }
        thread::spawn("rondo-helper", move || self.run(runtime)).ok()
    }

    fn run(&self, Served(runtime): Served) {
        let interval = Duration::from_micros(runtime.settings().progress.helper_interval.into());
        let may_help = thread::prepare_barrier();
        loop {
            let ticket = Cell::new(self.bell.ticket());
            let turn = Turn { bell: self.bell, ticket, epoch: Instant::now() };
            // SAFETY: this is the only thread that calls it. See also `Served`.
            let rest = if may_help { unsafe { runtime.help(&turn) } } else { Rest::UntilWoken };
            if self.stopped.load(Relaxed) {
                return;
            }
            sleep_on(self.bell, turn.ticket.get(), (rest != Rest::UntilWoken).then_some(interval));
        }
    }
}

/// One call of [`Runtime::help`].
struct Turn {
    bell: &'static Bell,
    /// For the rest that follows.
    ticket: Cell<u32>,
    epoch: Instant,
}

// SAFETY: `barrier` returns true only after the kernel has fenced every running thread of the process.
unsafe impl Helper for Turn {
    fn barrier(&self) -> bool {
        thread::barrier()
    }

    fn pause(&self, idle: &mut Idle) -> bool {
        let now = self.epoch.elapsed().as_nanos() as u64;
        if idle.since == 0 {
            idle.since = now;
        }
        now - idle.since >= SPIN.as_nanos() as u64
    }

    fn announce(&self) -> bool {
        self.ticket.set(self.bell.announce().0);
        true
    }
}
