//! The replay of a non-blocking or persistent collective, between its start and its end.
//!
//! It goes as far as it can without a message, and then pauses. Each poll offers it the next packet, so its
//! receives are never posted. A run takes over before the rank sleeps or summons helpers, and before the
//! recordings may change. One replay at a time can be paused, and calls that start meanwhile are runs.

use core::ptr::NonNull;

use super::Executor;
use super::operation::Operation;
use super::replay::{Patience, Position, Replay, Stop};
use crate::communicator::Communicator;
use crate::engine::messages::{Messages, Parent, RequestId};
use crate::op::Reduction;
use crate::seam::Shell;

pub(super) struct Paused {
    comm: Communicator,
    operation: Operation,
    parent: Parent,
    replay: Replay,
    position: Position,
    /// [`Messages::traffic`] when it last had a turn.
    traffic: u64,
}

impl Executor {
    #[inline(always)]
    pub(in crate::engine) fn has_paused(&self) -> bool {
        self.paused.is_some()
    }

    /// Starts a collective as a replay, unless that is not possible. It has then done nothing.
    #[inline(always)]
    pub(super) fn start_paused<S: Shell>(
        &mut self,
        messages: &mut Messages<S>,
        comm: &Communicator,
        operation: &Operation,
        tag: Option<u32>,
    ) -> Option<RequestId> {
        if self.has_paused() {
            return None;
        }
        let mut replay = self.prepare(messages, comm, operation)?;
        let Ok(parent) = messages.new_parent(replay.envelope.context) else {
            replay.end(messages);
            return None;
        };
        replay.envelope.tag = tag.unwrap_or_else(|| comm.next_tag(false));
        let (position, traffic) = (Position::START, messages.traffic());
        let paused = Paused {
            comm: comm.clone(),
            operation: operation.clone(),
            parent,
            replay,
            position,
            traffic,
        };
        core::mem::forget(self.paused.replace(paused));
        // Only a parent with children is asked for its data.
        let request = messages.start_parent(parent, NonNull::dangling());
        self.proceed_paused(messages, 0);
        Some(request)
    }

    /// Takes the place of [`Messages::poll_transport`] while a replay is paused.
    #[inline(never)]
    pub(in crate::engine) fn resume_paused<S: Shell>(
        &mut self,
        messages: &mut Messages<S>,
    ) -> bool {
        let is_users =
            |it: &Paused| it.operation.reduction.as_ref().is_some_and(Reduction::is_users);
        if messages.is_helping() && self.paused.as_ref().is_some_and(is_users) {
            return messages.poll_transport();
        } else if messages.is_stalling() {
            self.end_pause(messages);
            return true;
        }
        self.proceed_paused(messages, 1)
    }

    /// Looks at so many `messages`. Says whether anything happened.
    #[inline(never)]
    fn proceed_paused<S: Shell>(&mut self, messages: &mut Messages<S>, most: u32) -> bool {
        let Some(paused) = &mut self.paused else { return false };
        if paused.traffic != messages.traffic() {
            paused.position.maybe_early = u32::MAX;
        }
        let (reduction, mut left) = (paused.operation.reduction.as_ref(), most);
        let patience = Patience::<fn() -> bool>::Messages(&mut left);
        match paused.replay.proceed::<S, true>(messages, reduction, &mut paused.position, patience)
        {
            Stop::Waiting => {
                paused.traffic = messages.traffic();
                return left != most;
            }
            Stop::Stuck => self.end_pause(messages),
            Stop::Finished => {
                paused.replay.end(messages);
                messages.finish_parent(paused.parent);
                self.paused = None;
            }
        }
        true
    }

    /// Has a run take over from the paused replay, if there is one.
    #[cold]
    #[inline(never)]
    pub(in crate::engine) fn end_pause<S: Shell>(&mut self, messages: &mut Messages<S>) {
        if let Some(Paused { comm, operation, parent, replay, position, .. }) = self.paused.take()
            && messages.fault().is_none()
        {
            // A failure stops the engine, which reports it to whoever waits.
            _ = self.take_over(
                messages,
                (&comm, &operation),
                replay.handover(position, Some(parent)),
            );
        }
    }
}
