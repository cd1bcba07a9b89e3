//! How partitions that are ready get from any thread to the engine, with no lock.
//!
//! A thread pushes its runs on a stack with one atomic instruction. That is the last that it touches of
//! their end, which another thread may complete and free at once. Whoever has the engine takes the
//! whole stack, so no entry is ever popped alone, and an address that comes back does no harm.

use core::cell::Cell;
use core::ops::Range;
use core::ptr::{self, NonNull};

use crate::atomic::AtomicPtr;
use crate::atomic::Ordering::{Acquire, Relaxed, Release};

/// Consecutive partitions of one send. It lies in the send's end, in the place of its first partition.
#[derive(Default)]
pub(super) struct Run {
    next: Cell<Option<NonNull<Run>>>,
    /// The handle of the send's anchor.
    pub anchor: Cell<u32>,
    first: Cell<u32>,
    end: Cell<u32>,
}

impl Run {
    pub(super) fn partitions(&self) -> Range<u32> {
        self.first.get()..self.end.get()
    }
}

/// A queue of runs, as its first and its last. Its owner has the runs to itself.
#[derive(Clone, Copy, Default)]
pub(crate) struct Runs(Option<(NonNull<Run>, NonNull<Run>)>);

impl Runs {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Adds partitions to the last run if they continue it, and otherwise as a new run at `place`.
    ///
    /// # Safety
    /// The place is in no queue, and stays valid for as long as it is in one.
    pub(super) unsafe fn push(&mut self, place: NonNull<Run>, anchor: u32, partitions: Range<u32>) {
        // SAFETY: the caller's contract, now and when the last was pushed.
        let (run, last) = unsafe { (place.as_ref(), self.0.map(|(_, last)| last.as_ref())) };
        match last {
            Some(last) if last.end.get() == partitions.start => {
                return last.end.set(partitions.end);
            }
            Some(last) => last.next.set(Some(place)),
            None => {}
        }
        run.next.set(None);
        run.anchor.set(anchor);
        run.first.set(partitions.start);
        run.end.set(partitions.end);
        self.0 = Some((self.0.map_or(place, |(first, _)| first), place));
    }

    pub(super) fn pop(&mut self) -> Option<NonNull<Run>> {
        let (first, last) = self.0?;
        // SAFETY: a run is valid while it is in a queue.
        self.0 = unsafe { first.as_ref() }.next.get().map(|next| (next, last));
        Some(first)
    }

    /// Reverses a chain that the caller owns.
    fn reversed(mut next: Option<NonNull<Run>>) -> Self {
        let (last, mut first) = (next, None);
        while let Some(run) = next {
            // SAFETY: as in `pop`.
            next = unsafe { run.as_ref() }.next.replace(first.replace(run));
        }
        Self(first.zip(last))
    }
}

/// The runs that the engine has not seen, newest first.
#[derive(Default)]
pub(crate) struct Handover(AtomicPtr<Run>);

impl Handover {
    pub(crate) fn give(&self, runs: Runs) {
        let Runs(Some((newest, oldest))) = Runs::reversed(runs.0.map(|(first, _)| first)) else {
            return;
        };
        // Pairs with the `Acquire` in `take`, and publishes the partitions' bytes too.
        _ = self.0.fetch_update(Release, Relaxed, |top| {
            // SAFETY: the run is the caller's until the exchange has succeeded.
            unsafe { oldest.as_ref() }.next.set(NonNull::new(top));
            Some(newest.as_ptr())
        });
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.load(Relaxed).is_null()
    }

    /// All the runs, oldest first.
    pub(crate) fn take(&self) -> Runs {
        Runs::reversed(NonNull::new(self.0.swap(ptr::null_mut(), Acquire)))
    }
}
