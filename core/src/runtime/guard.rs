//! The one door to the engine.
//!
//! A rank with one thread sets `BUSY` and then looks at `helped`. Its helper sets `helped` and then
//! looks at `BUSY`. One of them must see the other, which takes a fence on both sides. The helper's
//! barrier is both, so the rank pays only a load.
//!
//! A thread with partitions to send does not wait for the lock. It leaves them in `handover`, and then
//! tries the lock. A holder lets go of the lock, and then looks at `handover`. With a fence on both sides,
//! one of them sees the other. A holder pays for that only while a partitioned send is under way.

use core::cell::UnsafeCell;

use bitflags::bitflags;

use crate::Error;
use crate::atomic::{AtomicBool, AtomicU8, AtomicUsize, Ordering, fence, light_fence};
use crate::engine::{Engine, Handover, Runs};
use crate::seam::{Helper, Shell, Waiter};

bitflags! {
    /// Every reason to leave the fast path, so that one test covers them all.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub(super) struct Mode: u8 {
        /// A call is inside. It stays set if the call unwinds, so the engine is never run again
        /// with buffers that have gone.
        const BUSY = 1;
        /// Calls come from several threads, and take the lock instead of setting `BUSY`.
        const THREADED = 2;
        const PROBED = 4;
        /// Standard sends are synchronous.
        const STRICT = 8;
        /// Collective calls are compared across the ranks.
        const CHECKED = 16;
        /// There are requests that every poll must advance.
        const TASKS = 32;
        /// Messages carry their type signatures.
        const TYPED = 64;
    }
}

/// Stands for the helper where a thread's number would.
const HELPER: usize = usize::MAX;

pub(super) struct Guard<S: Shell> {
    /// Threads and the helper read it. It changes only while there is one thread.
    mode: AtomicU8,
    /// The thread that holds the lock, or 0.
    holder: AtomicUsize,
    /// Whether a thread has found the lock taken since the helper took it.
    contended: AtomicBool,
    /// Whether the helper is inside, or about to look whether it may be. Unused with threads.
    helped: AtomicBool,
    handover: Handover,
    engine: UnsafeCell<Engine<S>>,
}

impl<S: Shell> Guard<S> {
    pub(super) fn new(engine: Engine<S>, mode: Mode) -> Self {
        Self {
            mode: AtomicU8::new(mode.bits()),
            holder: AtomicUsize::new(0),
            contended: AtomicBool::new(false),
            helped: AtomicBool::new(false),
            handover: Handover::default(),
            engine: UnsafeCell::new(engine),
        }
    }

    #[inline(always)]
    pub(super) fn mode(&self) -> Mode {
        Mode::from_bits_retain(self.mode.load(Ordering::Relaxed))
    }

    #[inline(always)]
    pub(super) fn set_mode(&self, mode: Mode) {
        // Pairs with the `Acquire` in `enter_as_helper`.
        self.mode.store(mode.bits(), Ordering::Release);
    }

    /// Sets `BUSY`, and says whether the helper is sure to stay out.
    #[inline(always)]
    fn set_busy(&self, mode: Mode) -> bool {
        self.set_mode(mode | Mode::BUSY);
        // Pairs with the barrier in `enter_as_helper`.
        light_fence();
        // Pairs with the `Release` there.
        !self.helped.load(Ordering::Acquire)
    }

    /// The helper leaves once it sees `BUSY`.
    #[cold]
    fn await_helper(&self, waiter: &S::Waiter) {
        // Pairs with the `Release` in `enter_as_helper`.
        while self.helped.load(Ordering::Acquire) {
            waiter.yield_now();
        }
    }

    /// Runs `work` unless the rank is inside. It should end soon after [`Guard::is_wanted`]. The result
    /// is dropped if partitions have been handed over meanwhile, because they are new work.
    pub(super) fn enter_as_helper<R>(
        &self,
        helper: &impl Helper,
        work: impl FnOnce(&mut Engine<S>) -> R,
    ) -> Option<R> {
        // SAFETY: both callers below have the engine to themselves.
        let work = || work(unsafe { &mut *self.engine.get() });
        if self.mode().contains(Mode::THREADED) {
            self.contended.store(false, Ordering::Relaxed);
            let result = self.try_lock(HELPER).then(work)?;
            return (!self.release()).then_some(result);
        } else if self.is_wanted() {
            return None;
        }
        self.helped.store(true, Ordering::Relaxed);
        let is_fenced = helper.barrier();
        // Pairs with the `Release` in `set_mode`.
        let mode = Mode::from_bits_retain(self.mode.load(Ordering::Acquire));
        let result = (is_fenced && !mode.intersects(Mode::BUSY | Mode::THREADED)).then(work);
        // Pairs with the `Acquire` in `set_busy` and in `await_helper`.
        self.helped.store(false, Ordering::Release);
        result
    }

    /// Whether the rank is inside, or waits to be.
    pub(super) fn is_wanted(&self) -> bool {
        self.mode().contains(Mode::BUSY) || self.contended.load(Ordering::Relaxed)
    }

    /// Runs `work` if there is no reason to leave the fast path.
    #[inline(always)]
    pub(super) fn enter_plain<R>(&self, work: impl FnOnce(&mut Engine<S>) -> R) -> Option<R> {
        let mode = Mode::empty();
        if self.mode() != mode {
            return None;
        }
        if !self.set_busy(mode) {
            core::hint::cold_path();
            self.set_mode(mode);
            return None;
        }
        // SAFETY: there is one thread, and `BUSY` keeps it from entering twice and the helper out.
        let result = work(unsafe { &mut *self.engine.get() });
        self.set_mode(mode);
        Some(result)
    }

    /// Runs `work` on the engine. If `wakes` says that it may have changed what another thread
    /// waits for, that thread is woken.
    #[inline(always)]
    pub(super) fn enter<R>(
        &self,
        waiter: &S::Waiter,
        wakes: impl FnOnce(&Result<R, Error>) -> bool,
        work: impl FnOnce(&mut Engine<S>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let mode = self.mode();
        if mode.intersects(Mode::BUSY | Mode::THREADED) {
            self.lock(waiter).then_some(()).ok_or(Error::Reentered)?;
        } else if !self.set_busy(mode) {
            self.await_helper(waiter);
        }
        // SAFETY: this thread has the lock, or is the only one and has set `BUSY`.
        let result = work(unsafe { &mut *self.engine.get() });
        if mode.contains(Mode::THREADED) {
            self.unlock(waiter, wakes(&result));
        } else {
            self.set_mode(mode);
        }
        result
    }

    /// Refuses what [`Guard::hand_over`] would, before the caller has marked any partition.
    pub(super) fn refuse_reentry(&self) -> Result<(), Error> {
        if self.mode().contains(Mode::BUSY) { Err(Error::Reentered) } else { Ok(()) }
    }

    /// Gives partitions to the engine, and runs `then`. If another thread is inside, the partitions are
    /// left for that one, and `then` is not run.
    pub(super) fn hand_over(
        &self,
        waiter: &S::Waiter,
        runs: Runs,
        then: impl FnOnce(&mut Engine<S>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let send = |engine: &mut Engine<S>, runs| {
            engine.messages.send_partitions(runs);
            then(engine)
        };
        if !self.mode().contains(Mode::THREADED) {
            return self.enter(waiter, |_| true, |engine| send(engine, runs));
        }
        self.handover.give(runs);
        // Pairs with the fence in `release_to_threads`.
        fence(Ordering::SeqCst);
        if !self.try_lock(waiter.thread()) {
            self.contended.store(true, Ordering::Relaxed);
            return Ok(());
        }
        // SAFETY: this thread has the lock.
        let result = send(unsafe { &mut *self.engine.get() }, self.handover.take());
        self.unlock(waiter, true);
        result
    }

    fn try_lock(&self, thread: usize) -> bool {
        // Pairs with each `Release` that frees the lock.
        self.holder.compare_exchange(0, thread, Ordering::Acquire, Ordering::Relaxed).is_ok()
    }

    /// Says whether it could: a thread that is inside already cannot.
    #[cold]
    fn lock(&self, waiter: &S::Waiter) -> bool {
        let thread = waiter.thread();
        !self.mode().contains(Mode::BUSY)
            && (self.try_lock(thread) || self.await_lock(waiter, thread))
    }

    #[inline(never)]
    fn await_lock(&self, waiter: &S::Waiter, thread: usize) -> bool {
        if self.holder.load(Ordering::Relaxed) == thread {
            return false;
        }
        while !self.try_lock(thread) {
            self.contended.store(true, Ordering::Relaxed);
            waiter.yield_now();
        }
        true
    }

    #[cold]
    fn unlock(&self, waiter: &S::Waiter, wake: bool) {
        // SAFETY: this thread has the lock.
        if unsafe { &*self.engine.get() }.messages.sends_partitions() {
            return self.unlock_to_threads(waiter, wake);
        }
        // Pairs with the `Acquire` in `try_lock`.
        self.holder.store(0, Ordering::Release);
        if wake {
            waiter.rouse();
        }
    }

    /// Apart, so that the usual unlock saves no registers.
    #[inline(never)]
    fn unlock_to_threads(&self, waiter: &S::Waiter, wake: bool) {
        if self.release_to_threads() | wake {
            waiter.rouse();
        }
    }

    /// Frees the lock, and says whether it has first had to send partitions for other threads.
    #[inline(always)]
    fn release(&self) -> bool {
        // SAFETY: this thread has the lock.
        if unsafe { &*self.engine.get() }.messages.sends_partitions() {
            return self.release_to_threads();
        }
        // Pairs with the `Acquire` in `try_lock`.
        self.holder.store(0, Ordering::Release);
        false
    }

    #[inline(never)]
    fn release_to_threads(&self) -> bool {
        let (thread, mut has_sent) = (self.holder.load(Ordering::Relaxed), false);
        loop {
            // Pairs with the `Acquire` in `try_lock`, and the fence with the one in `hand_over`.
            self.holder.store(0, Ordering::Release);
            fence(Ordering::SeqCst);
            if self.handover.is_empty() || !self.try_lock(thread) {
                return has_sent;
            }
            // SAFETY: this thread has the lock again.
            let messages = unsafe { &mut (*self.engine.get()).messages };
            messages.set_helping(thread == HELPER);
            messages.send_partitions(self.handover.take());
            messages.set_helping(false);
            has_sent = true;
        }
    }
}
