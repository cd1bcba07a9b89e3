//! Collective calls on raw buffers: blocking, non-blocking and persistent.

use super::guard::Mode;
use super::{Communicator, Operation, RequestId, Runtime};
use crate::Error;
use crate::engine::{CallMode, Replayed};
use crate::schedule::Collective;
use crate::seam::{Idle, Shell, Waiter};

/// A collective that can be started many times, in any order with others.
#[derive(Clone, Debug)]
pub struct PersistentCollective {
    comm: Communicator,
    operation: Operation,
    tag: u32,
}

impl PersistentCollective {
    /// All ranks of `comm` make their persistent collectives in one order.
    pub fn new(comm: &Communicator, operation: Operation) -> Result<Self, Error> {
        operation.check(comm)?;
        Ok(Self { comm: comm.clone(), operation, tag: comm.next_tag(true) })
    }
}

impl<S: Shell> Runtime<S> {
    /// Starts a collective. All ranks of `comm` start theirs in one order.
    ///
    /// # Safety
    /// Until the request completes, the input must stay readable and unchanged, the output
    /// writable and otherwise unused, and a user's operation callable.
    #[inline(always)]
    pub unsafe fn icollective(
        &self,
        comm: &Communicator,
        operation: &Operation,
    ) -> Result<RequestId, Error> {
        self.launch(comm, operation, CallMode::NonBlocking).inspect(|_| self.leave_work())
    }

    /// Runs a collective to its end.
    ///
    /// # Safety
    /// As for [`Runtime::icollective`].
    #[inline(always)]
    pub unsafe fn collective(
        &self,
        comm: &Communicator,
        operation: &Operation,
    ) -> Result<(), Error> {
        let mut idle = Idle::default();
        match self.replay(comm, operation, &mut idle) {
            Replayed::Wholly => Ok(()),
            replayed => self.run(comm, operation, replayed, idle),
        }
    }

    #[inline(never)]
    fn replay(&self, comm: &Communicator, operation: &Operation, idle: &mut Idle) -> Replayed {
        self.guard
            .enter_plain(
                #[inline(always)]
                |engine| engine.replay::<false>(comm, operation, || self.waiter.pause(idle)),
            )
            .unwrap_or(Replayed::Not)
    }

    /// Runs what the plain path has left of a blocking collective.
    #[inline(never)]
    fn run(
        &self,
        comm: &Communicator,
        operation: &Operation,
        mut replayed: Replayed,
        mut idle: Idle,
    ) -> Result<(), Error> {
        if matches!(replayed, Replayed::Not)
            && !self.guard.mode().is_empty()
            && self.may_spin_inside()
        {
            if self.active_probe().is_some() {
                self.note_collective(comm, operation);
            }
            let give_up = || self.pause_inside(&mut idle);
            replayed = self.enter(|engine| Ok(engine.replay::<true>(comm, operation, give_up)))?;
        }
        let request = match replayed {
            Replayed::Wholly => return Ok(()),
            Replayed::Not => self.launch(comm, operation, CallMode::Blocking)?,
            Replayed::Partly(request) => request,
        };
        self.wait_from(request, idle)?.check().map(drop)
    }

    /// Starts a persistent collective, whose previous request has completed.
    ///
    /// # Safety
    /// As for [`Runtime::icollective`].
    pub unsafe fn start(&self, persistent: &PersistentCollective) -> Result<RequestId, Error> {
        self.launch(&persistent.comm, &persistent.operation, CallMode::Persistent(persistent.tag))
            .inspect(|_| self.leave_work())
    }

    #[inline(never)]
    fn launch(
        &self,
        comm: &Communicator,
        operation: &Operation,
        call_mode: CallMode,
    ) -> Result<RequestId, Error> {
        if self.guard.mode().contains(Mode::CHECKED) {
            self.check(comm, operation, call_mode)?;
        }
        let tag = if let CallMode::Persistent(tag) = call_mode { Some(tag) } else { None };
        let request = self.enter(|engine| engine.start_collective(comm, operation, tag))?;
        if self.active_probe().is_some() {
            self.note_launch(comm, operation, request);
        }
        Ok(request)
    }

    /// Compares a call across the ranks. No rank gets past the barrier of a blocking one unless
    /// all agree, which also exposes a program that relies on a collective not to synchronize.
    #[cold]
    pub(super) fn check(
        &self,
        comm: &Communicator,
        operation: &Operation,
        call_mode: CallMode,
    ) -> Result<(), Error> {
        self.enter(|engine| engine.start_check(comm, operation, call_mode))?;
        if let CallMode::Blocking = call_mode {
            self.wait_for(Idle::default(), |engine| Ok(engine.has_checked(comm).then_some(())))?;
            let barrier = Operation::new(Collective::Barrier, 0);
            self.wait(self.enter(|engine| engine.start_collective(comm, &barrier, None))?)?;
        }
        Ok(())
    }
}
