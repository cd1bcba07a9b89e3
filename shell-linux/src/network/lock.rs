//! A lock that costs its owner no atomic instruction, for as long as nobody else takes it.
//!
//! The owner sets `inside` and then looks at `is_biased`. A visitor clears `is_biased` and then looks at
//! `inside`. One must see the other, and the visitor's `membarrier` is the fence for both. The owner then
//! queues at the mutex once, and takes the bias back.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, compiler_fence};
use std::sync::{Mutex, MutexGuard};

use crate::thread::{self, barrier};

pub(super) struct BiasedLock<T> {
    inside: AtomicBool,
    /// It changes only under `visitors`.
    is_biased: AtomicBool,
    /// Whether the barrier works. Until then the owner is a visitor too.
    visitors: Mutex<bool>,
    value: UnsafeCell<T>,
}

// SAFETY: one thread at a time reaches the value.
unsafe impl<T: Send> Sync for BiasedLock<T> {}

pub(super) struct Guard<'a, T> {
    lock: &'a BiasedLock<T>,
    /// The owner has none.
    visit: Option<MutexGuard<'a, bool>>,
}

impl<T> BiasedLock<T> {
    pub fn new(value: T) -> Self {
        let (inside, is_biased, visitors) = Default::default();
        Self { inside, is_biased, visitors, value: UnsafeCell::new(value) }
    }

    /// Lets the owner have the bias, if the kernel allows. It may take many milliseconds.
    pub fn allow_bias(&self) {
        let has_barrier = thread::prepare_barrier();
        *thread::lock(&self.visitors) = has_barrier;
    }

    /// # Safety
    /// The guard of one such call is dropped before the next call, on whichever thread.
    #[inline(always)]
    pub unsafe fn own(&self) -> Guard<'_, T> {
        self.inside.store(true, Relaxed);
        // Pairs with the barrier in `visit`.
        compiler_fence(SeqCst);
        if self.is_biased.load(Relaxed) {
            Guard { lock: self, visit: None }
        } else {
            self.take_back()
        }
    }

    #[cold]
    #[inline(never)]
    fn take_back(&self) -> Guard<'_, T> {
        // Pairs with the `Acquire` in `visit`.
        self.inside.store(false, Release);
        let has_barrier = thread::lock(&self.visitors);
        self.inside.store(*has_barrier, Relaxed);
        self.is_biased.store(*has_barrier, Relaxed);
        Guard { lock: self, visit: (!*has_barrier).then_some(has_barrier) }
    }

    pub fn visit(&self) -> Guard<'_, T> {
        let visit = thread::lock(&self.visitors);
        if self.is_biased.swap(false, Relaxed) {
            assert!(barrier(), "membarrier has failed after it was registered");
            // Pairs with the `Release` in `take_back`, and in the owner's drop.
            while self.inside.load(Acquire) {
                std::thread::yield_now();
            }
        }
        Guard { lock: self, visit: Some(visit) }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.visit.is_none() {
            // Pairs with the `Acquire` in `visit`.
            self.lock.inside.store(false, Release);
        }
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: this guard is the only one.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as above.
        unsafe { &mut *self.lock.value.get() }
    }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    #[test]
    fn the_owner_and_its_visitors_lose_no_update() {
        const VISITS: u64 = 2000;
        for is_biased in [false, true] {
            let (lock, mut own) = (BiasedLock::new(0u64), 0);
            if is_biased {
                lock.allow_bias();
            }
            let add =
                |mut guard: Guard<u64>| *guard = (0..20).fold(*guard, |it, _| black_box(it)) + 1;
            std::thread::scope(|threads| {
                let visitors =
                    [(); 2].map(|()| threads.spawn(|| (0..VISITS).for_each(|_| add(lock.visit()))));
                while !visitors.iter().all(|it| it.is_finished()) {
                    // SAFETY: only this thread calls it, and `add` drops the guard.
                    add(unsafe { lock.own() });
                    own += 1;
                }
            });
            assert_eq!(*lock.visit(), own + 2 * VISITS);
        }
    }
}
