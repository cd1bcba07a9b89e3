//! The one door to the engine.

use core::cell::UnsafeCell;
use core::sync::atomic::{AtomicU8, AtomicUsize, Ordering};

use bitflags::bitflags;

use crate::Error;
use crate::engine::Engine;
use crate::seam::{Shell, Waiter};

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
    }
}

pub(super) struct Guard<S: Shell> {
    /// Atomic only so that threads may read it. It changes only while there is one thread.
    mode: AtomicU8,
    /// The thread that holds the lock, or 0.
    holder: AtomicUsize,
    engine: UnsafeCell<Engine<S>>,
}

impl<S: Shell> Guard<S> {
    pub(super) fn new(engine: Engine<S>, mode: Mode) -> Self {
        Self {
            mode: AtomicU8::new(mode.bits()),
            holder: AtomicUsize::new(0),
            engine: UnsafeCell::new(engine),
        }
    }

    #[inline(always)]
    pub(super) fn mode(&self) -> Mode {
        Mode::from_bits_retain(self.mode.load(Ordering::Relaxed))
    }

    #[inline(always)]
    pub(super) fn set_mode(&self, mode: Mode) {
        self.mode.store(mode.bits(), Ordering::Relaxed);
    }

    /// Runs `work` if the mode is exactly `mode`, which has neither `BUSY` nor `THREADED`.
    #[inline(always)]
    pub(super) fn enter_if<R>(
        &self,
        mode: Mode,
        work: impl FnOnce(&mut Engine<S>) -> R,
    ) -> Option<R> {
        if self.mode() != mode {
            return None;
        }
        self.set_mode(mode | Mode::BUSY);
        // SAFETY: there is one thread, and `BUSY` keeps it from entering twice.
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
            self.lock(waiter)?;
        } else {
            self.set_mode(mode | Mode::BUSY);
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

    #[cold]
    fn lock(&self, waiter: &S::Waiter) -> Result<(), Error> {
        let thread = waiter.thread();
        if self.mode().contains(Mode::BUSY) || self.holder.load(Ordering::Relaxed) == thread {
            return Err(Error::Reentered);
        }
        // Pairs with the `Release` in `unlock`.
        while self
            .holder
            .compare_exchange_weak(0, thread, Ordering::Acquire, Ordering::Relaxed)
            .is_err()
        {
            waiter.yield_now();
        }
        Ok(())
    }

    #[cold]
    fn unlock(&self, waiter: &S::Waiter, wake: bool) {
        // Pairs with the `Acquire` in `lock`.
        self.holder.store(0, Ordering::Release);
        if wake {
            waiter.rouse();
        }
    }
}
