//! Waiting for operations on parts that are not mapped. Every kind of epoch ends with this.

use super::Window;
use crate::Error;
use crate::rank::Peer;
use crate::runtime::{RequestId, Runtime};
use crate::seam::{Idle, Shell};

impl Window {
    /// Gives a request that completes when all earlier operations to `rank` are complete here.
    #[inline]
    pub fn request<S: Shell>(&self, runtime: &Runtime<S>, rank: u32) -> Result<RequestId, Error> {
        match self.part_state(rank)? {
            part if part.is_mapped => Ok(RequestId::COMPLETE),
            part => runtime.enter(|engine| engine.messages.request_flush(part.peer)),
        }
    }

    /// A local flush of `rank` that any epoch may make.
    #[inline(always)]
    pub(crate) fn complete_here<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        rank: u32,
    ) -> Result<(), Error> {
        match self.part_state(rank)? {
            part if part.is_mapped => Ok(()),
            part => self.settle(runtime, part.peer, false),
        }
    }

    /// Waits until no operation uses a buffer of the caller's. A local flush needs no memory, so only
    /// an engine that has stopped for good ends it early.
    #[cold]
    pub(crate) fn await_buffers<S: Shell>(&self, runtime: &Runtime<S>) {
        _ = self.settle_all(runtime, false);
    }

    #[inline(never)]
    pub(super) fn await_flush<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        peer: Peer,
        is_remote: bool,
    ) -> Result<(), Error> {
        let mark = runtime.enter(
            #[inline(always)]
            |engine| engine.messages.start_flush(peer, is_remote),
        )?;
        runtime.wait_for(
            Idle::default(),
            #[inline(always)]
            |engine| Ok(engine.messages.has_flushed(peer, mark).then_some(())),
        )
    }

    /// Waits until all operations to `peer` are complete here, and with `is_remote` there too.
    #[inline(always)]
    pub(super) fn settle<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        peer: Peer,
        is_remote: bool,
    ) -> Result<(), Error> {
        self.await_flush(runtime, peer, is_remote)?;
        self.take_failure(runtime)
    }

    /// The same for all ranks. All are asked before any is waited for.
    #[inline(never)]
    pub(super) fn settle_all<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        is_remote: bool,
    ) -> Result<(), Error> {
        let (state, mut from) = (&*self.state, 0);
        let mut next = runtime.enter(|engine| {
            let (first, mut later) = (engine.messages.next_incomplete(state, &mut from), from);
            while let Some(peer) = engine.messages.next_incomplete(state, &mut later) {
                engine.messages.start_flush(peer, is_remote)?;
            }
            Ok(first)
        })?;
        while let Some(peer) = next {
            self.await_flush(runtime, peer, is_remote)?;
            next =
                runtime.inspect(|engine| Ok(engine.messages.next_incomplete(state, &mut from)))?;
        }
        self.take_failure(runtime)
    }

    #[inline(always)]
    fn take_failure<S: Shell>(&self, runtime: &Runtime<S>) -> Result<(), Error> {
        match self.origin.may_fail_late {
            true => runtime.inspect(|engine| engine.messages.take_failure(&self.state)),
            false => Ok(()),
        }
    }
}
