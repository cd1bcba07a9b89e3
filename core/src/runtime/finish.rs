//! The end of a rank's part in the job.

use core::sync::atomic::Ordering::Relaxed;

use super::guard::Mode;
use super::{Awaits, Context, Operation, Pending, RequestId, Runtime};
use crate::Error;
use crate::engine::CallMode;
use crate::schedule::Collective;
use crate::seam::{Idle, Shell};

/// The last barrier has the last of the persistent tags, so that a rank that has skipped a
/// collective stays in it for a deadlock report, and does not take part in that collective.
const LAST_TAG: u32 = (1 << 31) - 1;

impl<S: Shell> Runtime<S> {
    /// Ends this rank's part in the job, together with all the others. Detached requests that can
    /// still complete do so first.
    pub fn finish(&self) -> Result<(), Error> {
        let barrier = self.last_barrier()?;
        self.finish_after(barrier, |_| true)
    }

    /// As [`Runtime::finish`], for a rank that goes on using the contexts that `ends` says no to.
    #[doc(hidden)]
    pub fn finish_in(&self, ends: impl Fn(Context) -> bool) -> Result<(), Error> {
        let barrier = self.start_last_barrier(&ends)?;
        self.finish_after(barrier, ends)
    }

    /// Waits for the work in some contexts without meeting the other ranks, so that the program may
    /// reuse its buffers and exit. A receive counts once it has matched, or has been freed.
    #[doc(hidden)]
    pub fn complete_work_in(&self, ends: impl Fn(Context) -> bool) -> Result<(), Error> {
        self.settle(|pending| match pending.awaits {
            Awaits::Claim => false,
            Awaits::Message => pending.detached && ends(pending.context),
            _ => ends(pending.context),
        })
    }

    /// Runs the requests that only this rank's own polls advance to their end, before it stops polling.
    #[doc(hidden)]
    pub fn complete_tasks(&self) -> Result<(), Error> {
        self.finish_tasks()
    }

    fn finish_after(
        &self,
        barrier: RequestId,
        ends: impl Fn(Context) -> bool,
    ) -> Result<(), Error> {
        self.last_barrier.store(0, Relaxed);
        self.wait(barrier)?;
        // This exposes a non-blocking collective that only some ranks have called.
        if self.guard.mode().contains(Mode::CHECKED) {
            self.check(&self.world, &Operation::new(Collective::Barrier, 0), CallMode::Blocking)?;
        }
        self.enter(|engine| engine.drain(|_| false))?;
        self.settle(|it| it.detached && it.awaits == Awaits::Bytes && ends(it.context))
    }

    /// The first half of [`Runtime::finish`]: waits for the other ranks to come to it too. Gives
    /// false if they never will, because all wait in MPI and nothing moves.
    ///
    /// To find that out, it sends a token round the ranks whenever `due` says so, which should be
    /// about twice a second. The waiter must not sleep for longer than that.
    #[doc(hidden)]
    pub fn await_finish(&self, mut due: impl FnMut() -> bool) -> Result<bool, Error> {
        let barrier = self.last_barrier()?;
        self.wait_for(Idle::default(), |engine| {
            if engine.outcome(barrier, false)?.is_some() {
                return Ok(Some(true));
            }
            if engine.messages.may_start_token() && due() {
                engine.messages.start_token();
            }
            Ok(engine.messages.is_stuck().then_some(false))
        })
    }

    /// The request of the last barrier, which is started unless it has been.
    fn last_barrier(&self) -> Result<RequestId, Error> {
        if self.last_barrier.load(Relaxed) == 0 {
            self.finish_tasks()?;
            self.last_barrier.store(self.start_last_barrier(|_| true)?.to_bits(), Relaxed);
        }
        Ok(RequestId::from_bits(self.last_barrier.load(Relaxed)))
    }

    fn start_last_barrier(&self, ends: impl Fn(Context) -> bool) -> Result<RequestId, Error> {
        self.settle(|it| {
            it.detached && matches!(it.awaits, Awaits::Receive | Awaits::Room) && ends(it.context)
        })?;
        let barrier = &Operation::new(Collective::Barrier, 0);
        self.active_probe().inspect(|_| _ = self.note_collective(&self.world, barrier));
        self.enter(|engine| engine.start_collective(&self.world, barrier, Some(LAST_TAG)))
    }

    pub(super) fn settle(&self, unsettled: impl Fn(Pending) -> bool) -> Result<(), Error> {
        self.wait_for(Idle::default(), |engine| {
            Ok((!engine.pending().any(&unsettled)).then_some(()))
        })
    }
}
