//! Epochs in which the target takes no part: locks and flushes (MPI 4.1, 12.5.3 and 12.5.4).

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::fence;

use super::Window;
use crate::runtime::Runtime;
use crate::seam::Shell;
use crate::window::{Access, Hold, Lock, LockKind, PartState, Ticket};
use crate::{Error, WindowError};

/// The mask for a poll in one call of 64.
pub(super) const SELDOM: u32 = 63;

/// Where a flush completes operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completion {
    /// At the origin, whose buffers are then free.
    Local,
    /// At their targets too.
    Remote,
}

impl Window {
    /// Begins an epoch on one rank, and waits for its lock. With `no_check`, no other rank holds or
    /// wants a lock that conflicts.
    #[inline]
    pub fn lock<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        rank: u32,
        kind: LockKind,
        no_check: bool,
    ) -> Result<(), Error> {
        let (part, epochs) = (self.part_state(rank)?, &self.state.epochs);
        epochs.check_no_epoch()?;
        if part.hold.get() != Hold::None {
            return Err(WindowError::Locked(rank).into());
        }
        match no_check {
            true => part.hold.set(Hold::Unchecked),
            false => self.acquire(runtime, part, kind)?,
        }
        epochs.access.set(Access::None);
        epochs.locks.fetch_add(1, Relaxed);
        Ok(())
    }

    #[inline(always)]
    fn acquire<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        part: &PartState,
        kind: LockKind,
    ) -> Result<(), Error> {
        let ticket = part.control().map(|control| (&control.lock, control.lock.ask(kind)));
        if !ticket.is_some_and(|(lock, ticket)| lock.is_granted(kind, ticket)) {
            part.hold.set(Hold::of(kind, true));
            self.await_lock(runtime, part, kind, ticket)
                .inspect_err(|_| part.hold.set(Hold::None))?;
        }
        part.hold.set(Hold::of(kind, false));
        Ok(())
    }

    #[inline(never)]
    fn await_lock<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        part: &PartState,
        kind: LockKind,
        ticket: Option<(&Lock, Ticket)>,
    ) -> Result<(), Error> {
        let Some((lock, ticket)) = ticket else {
            let request = runtime.enter(|engine| engine.messages.start_lock(part, kind))?;
            return runtime.wait(request).map(drop);
        };
        runtime.wait_watching(|will_sleep| {
            if will_sleep {
                lock.watch(self.state.place);
            }
            lock.is_granted(kind, ticket).then_some(())
        })
    }

    /// Completes the operations on a rank, and ends the epoch of its lock.
    #[inline]
    pub fn unlock<S: Shell>(&self, runtime: &Runtime<S>, rank: u32) -> Result<(), Error> {
        let (part, epochs) = (self.part_state(rank)?, &self.state.epochs);
        if !matches!(part.hold.get(), Hold::Shared | Hold::Exclusive | Hold::Unchecked)
            || epochs.has_all_locked()
        {
            return Err(WindowError::NotLocked(rank).into());
        }
        let released = self.release(runtime, part, true);
        epochs.locks.fetch_sub(1, Relaxed);
        released.and(
            self.poll_one_in(runtime, if part.is_mapped { self.origin.poll_mask } else { SELDOM }),
        )
    }

    /// Completes the operations on a part, and lets go of it. Unless it `waits`, they must have been
    /// completed, and the caller must complete the release.
    #[inline(always)]
    fn release<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        part: &PartState,
        waits: bool,
    ) -> Result<(), Error> {
        let mut result = Ok(());
        match (part.hold.get().kind(), part.control()) {
            (Some(kind), None) => result = self.release_remote(runtime, part, kind, waits),
            (kind, control) => {
                if waits && !part.is_mapped {
                    result = self.settle(runtime, part.peer, true);
                }
                match kind.zip(control).map(|(kind, control)| control.lock.release(kind)) {
                    None if waits => fence(SeqCst),
                    None | Some(0) => {}
                    Some(sleepers) => result = result.and(self.wake(runtime, sleepers)),
                }
            }
        }
        part.hold.set(Hold::None);
        result
    }

    #[cold]
    fn wake<S: Shell>(&self, runtime: &Runtime<S>, sleepers: u64) -> Result<(), Error> {
        runtime.enter(|engine| engine.messages.wake_sleepers(&self.state, sleepers))?;
        runtime.leave_work();
        Ok(())
    }

    #[inline(never)]
    fn release_remote<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        part: &PartState,
        kind: LockKind,
        waits: bool,
    ) -> Result<(), Error> {
        let is_copying = runtime.inspect(|engine| Ok(engine.messages.is_copying(part.peer)))?;
        let copied = if is_copying { self.settle(runtime, part.peer, false) } else { Ok(()) };
        runtime.enter(|engine| engine.messages.start_unlock(part, kind))?;
        copied.and(if waits { self.settle(runtime, part.peer, true) } else { Ok(()) })
    }

    /// Begins an epoch on all ranks, and waits for a shared lock of each.
    ///
    /// Two ranks that took these locks in different orders could each wait behind an exclusive lock
    /// that waits for the other. So all are tried at once, and from the first that is not to be had,
    /// they are taken in the order of the ranks.
    pub fn lock_all<S: Shell>(&self, runtime: &Runtime<S>, no_check: bool) -> Result<(), Error> {
        let (parts, epochs) = (&self.state.parts, &self.state.epochs);
        epochs.check_no_access()?;
        if !no_check {
            let held = self.try_all(runtime)?;
            let rest = &parts[held..];
            rest.iter().try_for_each(|part| self.release(runtime, part, false))?;
            rest.iter().try_for_each(|part| self.acquire(runtime, part, LockKind::Shared))?;
        }
        epochs.access.set(if no_check { Access::UncheckedLockAll } else { Access::LockAll });
        Ok(())
    }

    /// Takes each shared lock that needs no waiting. Says how many ranks come before the first other.
    fn try_all<S: Shell>(&self, runtime: &Runtime<S>) -> Result<usize, Error> {
        let parts = &self.state.parts;
        let mut outcomes = runtime.heap().filled(0, parts.len())?;
        let tried = parts.iter().zip(outcomes.iter_mut()).try_for_each(|(part, outcome)| {
            match part.control() {
                Some(control) => *outcome = control.lock.try_shared().into(),
                None => {
                    // SAFETY: the outcomes last until all answers have come, or the engine has failed.
                    runtime.enter(|engine| unsafe { engine.messages.try_lock(part, outcome) })?
                }
            }
            Ok(())
        });
        if self.origin.is_served {
            self.settle_all(runtime, false)?;
        }
        let held = parts.iter().zip(&*outcomes).filter(|(_, outcome)| **outcome != 0);
        held.for_each(|(part, _)| part.hold.set(Hold::Shared));
        tried.map(|()| outcomes.iter().take_while(|outcome| **outcome != 0).count())
    }

    /// Completes all operations, and ends the epoch of [`Window::lock_all`].
    pub fn unlock_all<S: Shell>(&self, runtime: &Runtime<S>) -> Result<(), Error> {
        let epochs = &self.state.epochs;
        if !epochs.has_all_locked() {
            return Err(WindowError::NeedsEpoch("a lock of all ranks").into());
        }
        let mut result = self.flush(runtime, None, Completion::Remote);
        if epochs.access.get() == Access::LockAll {
            for part in self.state.parts.iter() {
                result = result.and(self.release(runtime, part, false));
            }
            if self.origin.is_served {
                result = result.and(self.settle_all(runtime, true));
            }
        }
        epochs.access.set(Access::None);
        result
    }

    /// Completes the operations on one rank, or on all.
    #[inline(always)]
    pub fn flush<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        rank: Option<u32>,
        completion: Completion,
    ) -> Result<(), Error> {
        let part = rank.map(|rank| self.part_state(rank)).transpose()?;
        if !self.state.epochs.is_passive() {
            return Err(WindowError::NeedsEpoch("a lock").into());
        }
        let is_remote = completion == Completion::Remote;
        match part {
            Some(part) if part.is_mapped => {}
            // This rank has polled, unless it has waited for nothing.
            Some(part) => {
                self.settle(runtime, part.peer, is_remote)?;
                return self.poll_one_in(runtime, SELDOM);
            }
            None if self.origin.is_served => self.settle_all(runtime, is_remote)?,
            None => {}
        }
        if is_remote {
            fence(SeqCst);
        }
        self.poll_now_and_then(runtime)
    }

    /// Orders this rank's own loads and stores with the operations of others.
    #[inline]
    pub fn sync<S: Shell>(&self, runtime: &Runtime<S>) -> Result<(), Error> {
        fence(SeqCst);
        self.poll_now_and_then(runtime)
    }

    /// A program may spin on these calls until another rank acts. That rank may need an answer from
    /// this one, or its core.
    #[inline(always)]
    fn poll_now_and_then<S: Shell>(&self, runtime: &Runtime<S>) -> Result<(), Error> {
        self.poll_one_in(runtime, self.origin.poll_mask)
    }

    #[inline(always)]
    fn poll_one_in<S: Shell>(&self, runtime: &Runtime<S>, mask: u32) -> Result<(), Error> {
        let calls = self.origin.calls.load(Relaxed).wrapping_add(1);
        self.origin.calls.store(calls, Relaxed);
        if calls & mask == 0 { runtime.progress() } else { Ok(()) }
    }
}
