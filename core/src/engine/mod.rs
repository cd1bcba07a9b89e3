//! The protocol state machines: matching, sending, receiving, and running schedules.
//!
//! The engine never waits. Its caller starts work, and polls until that has completed. Every
//! buffer that it is given stays valid until its request completes: that is the promise which the
//! runtime's `unsafe` calls take from their callers.
//!
//! It has two halves, each with its own state. [`messages`] can be read alone, and [`collectives`]
//! is built on a few of its calls. This file has only what joins them: the poll, and the calls that
//! need both.

mod collectives;
mod messages;

pub(crate) use self::collectives::{CallMode, Replayed};
pub use self::collectives::{Operation, Root};
pub(crate) use self::messages::{
    ANY_TAG, Address, Envelope, Flow, Mover, Pattern, RANK_BITS, SendKind,
};
pub use self::messages::{Awaits, MessageId, Pending, RequestId, Route, Status};
pub(crate) use self::messages::{Direction, End, Handover, Runs};

use self::collectives::Executor;
use self::messages::Messages;
use crate::Error;
use crate::buffer::Buffer;
use crate::communicator::Communicator;
use crate::rank::Peer;
use crate::seam::{Phase, Shell};
use crate::settings::{Memory, Settings};
use crate::store::{Heap, Region};

/// The most polls in one test, so that it returns however fast the peers send.
const DRAIN_POLLS: u32 = 4096;

pub(crate) struct Engine<S: Shell> {
    pub(crate) messages: Messages<S>,
    collectives: Executor,
}

impl<S: Shell> Engine<S> {
    pub(crate) fn storage_bytes(memory: &Memory, job_size: u32) -> usize {
        Messages::<S>::storage_bytes(memory, job_size) + Executor::storage_bytes(memory, job_size)
    }

    pub(crate) fn new(
        transport: S::Transport,
        mover: Mover<S::Probe>,
        (region, heap): (&mut Region, Heap),
        settings: &Settings,
        (own, job_size): (Peer, u32),
    ) -> Option<Self> {
        Some(Self {
            collectives: Executor::new(region, settings, job_size)?,
            messages: Messages::new(transport, mover, (region, heap), settings, (own, job_size))?,
        })
    }

    /// Handles at most one packet, so that the caller can stop at the one that it wants, and gives
    /// all other work a turn. Says whether anything happened.
    #[inline(always)]
    pub(crate) fn poll(&mut self) -> Result<bool, Error> {
        if let Some(&fault) = self.messages.fault() {
            return self.messages.wind_down(fault);
        }
        let moved = match self.collectives.has_paused() {
            false => self.messages.poll_transport(),
            true => self.collectives.resume_paused(&mut self.messages),
        };
        let moved = self.messages.has_queued_work() && self.do_queued_work() || moved;
        Ok(self.messages.count_poll(moved))
    }

    #[inline(never)]
    fn do_queued_work(&mut self) -> bool {
        self.messages.fault().is_some()
            || self.messages.poll_queues() | collectives::resume_ready(&mut self.messages)
    }

    /// Polls until there is nothing to do, or `enough` says so. Says whether anything happened.
    #[inline(never)]
    pub(crate) fn drain(
        &mut self,
        mut enough: impl FnMut(&mut Self) -> bool,
    ) -> Result<bool, Error> {
        let mut polls = 0;
        while polls < DRAIN_POLLS && !enough(self) {
            self.messages.mover().enter::<true>(Phase::Wait);
            let moved = self.poll();
            self.messages.mover().enter::<true>(Phase::Protocol);
            if !moved? {
                break;
            }
            polls += 1;
        }
        Ok(polls != 0)
    }

    pub(crate) fn prepare_sleep(&mut self) {
        self.collectives.end_pause(&mut self.messages);
        self.messages.prepare_sleep();
    }

    /// Every unfinished send and receive, and every unclaimed message.
    pub(crate) fn pending(&mut self) -> impl Iterator<Item = Pending> {
        self.collectives.end_pause(&mut self.messages);
        self.messages.handle_held();
        // SAFETY: the data is that of a parent which is running.
        self.messages.pending(|data| unsafe { collectives::collective_of(data) })
    }
}

/// Starting work.
impl<S: Shell> Engine<S> {
    #[inline(always)]
    pub(crate) fn start_send(
        &mut self,
        to: &Address,
        buffer: &Buffer,
        (kind, nonblocking): (SendKind, bool),
    ) -> Result<RequestId, Error> {
        if kind.is_standard() && self.messages.lacks_credit(to.peer, buffer.len) {
            // A rank that only sends never polls, and its credit may have come back long ago.
            self.drain(|_| false)?;
        }
        self.messages.start_send(to, buffer, (kind, nonblocking))
    }

    /// See [`Messages::receive_short`]. It watches only the transport, so it would not advance a paused replay.
    #[inline(always)]
    pub(crate) fn receive_short<const FULL: bool>(
        &mut self,
        pattern: &Pattern,
        buffer: &Buffer,
        give_up: impl FnMut() -> bool,
    ) -> Option<Status> {
        if self.collectives.has_paused() {
            return None;
        }
        self.messages.receive_short::<FULL>(pattern, buffer, give_up)
    }

    /// See [`Executor::start`].
    #[inline(always)]
    pub(crate) fn start_collective(
        &mut self,
        comm: &Communicator,
        operation: &Operation,
        tag: Option<u32>,
    ) -> Result<RequestId, Error> {
        self.collectives.start(&mut self.messages, comm, operation, tag)
    }

    /// See [`Executor::replay`].
    #[inline(always)]
    pub(crate) fn replay<const PROBED: bool>(
        &mut self,
        comm: &Communicator,
        operation: &Operation,
        give_up: impl FnMut() -> bool,
    ) -> Replayed {
        self.collectives.replay::<S, PROBED>(&mut self.messages, comm, operation, give_up)
    }

    /// See [`collectives::start_check`].
    pub(crate) fn start_check(
        &mut self,
        comm: &Communicator,
        operation: &Operation,
        mode: CallMode,
    ) -> Result<(), Error> {
        collectives::start_check(&mut self.messages, comm, operation, mode)
    }

    /// See [`collectives::has_checked`].
    pub(crate) fn has_checked(&self, comm: &Communicator) -> bool {
        collectives::has_checked(&self.messages, comm)
    }
}

/// Ending a request, whether of a message or of a collective.
impl<S: Shell> Engine<S> {
    /// The status of a request that has completed, which is freed if `take` is set.
    #[inline(always)]
    pub(crate) fn outcome(&mut self, id: RequestId, take: bool) -> Result<Option<Status>, Error> {
        self.messages.outcome(id, take)
    }

    /// Keeps a request from being detached.
    #[inline(always)]
    pub(crate) fn mark_borrowed(&mut self, id: RequestId) -> Result<(), Error> {
        self.messages.mark_borrowed(id)
    }

    pub(crate) fn detach(&mut self, id: RequestId) -> Result<(), Error> {
        self.messages.detach(id)
    }

    pub(crate) fn cancel(&mut self, id: RequestId) -> Result<(), Error> {
        self.messages.cancel(id)
    }
}
