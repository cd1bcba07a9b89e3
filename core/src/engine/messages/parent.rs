//! Requests that the layer above is told about: parents, whose work is done by other requests, and
//! single transfers that are only reported.
//!
//! Nothing here calls upwards. Whatever needs attention is put in the list `ready`, which the layer
//! above empties in each poll.

use core::ptr::NonNull;

use super::Messages;
use super::matching::Pattern;
use super::reduce::Operand;
use super::request::{Owner, Request, RequestId, SendKind, State};
use super::send::Address;
use crate::Error;
use crate::buffer::Buffer;
use crate::communicator::Context;
use crate::rank::Peer;
use crate::seam::{Shell, count};
use crate::store::{List, Slot};

/// The state that the layer above keeps for a parent. It means nothing here.
pub(in crate::engine) type ParentData = NonNull<()>;

/// A request that stands for its children. It is valid until it is finished or discarded, which
/// must wait until it has no children.
#[derive(Clone, Copy)]
pub(in crate::engine) struct Parent(pub(super) Slot<Request>);

/// The requests that were ready at one moment.
pub(in crate::engine) struct ReadyList(List<Request>);

pub(in crate::engine) enum Ready {
    /// All children of a parent have completed, or it has asked for another turn.
    Parent(ParentData),
    /// A receive has been given another turn, which needs nothing from the layer above.
    Child,
    /// A reported send or receive, of the buffer at `base`, has completed.
    Report { base: *mut u8, peer: Peer },
}

impl<S: Shell> Messages<S> {
    /// Takes a request for the caller, which is then either started or discarded.
    #[inline(always)]
    pub(in crate::engine) fn new_parent(&mut self, context: Context) -> Result<Parent, Error> {
        let pattern = Pattern { context, peer: Peer(0), tag: 0 };
        self.new_request(State::Done, Owner::Caller, pattern, Buffer::EMPTY).map(Parent)
    }

    pub(in crate::engine) fn discard_parent(&mut self, parent: Parent) {
        self.discard(parent.0);
    }

    /// A parent that has been started already only gets other data.
    #[inline(always)]
    pub(in crate::engine) fn start_parent(
        &mut self,
        parent: Parent,
        data: ParentData,
    ) -> RequestId {
        let before = core::mem::replace(&mut self.requests[parent.0].state, State::Parent(data));
        count(&self.presence.collectives, (!matches!(before, State::Parent(_))).into());
        self.id(parent.0)
    }

    #[inline(always)]
    pub(in crate::engine) fn finish_parent(&mut self, parent: Parent) {
        count(&self.presence.collectives, -1);
        count(&self.presence.unfinished, -1);
        let request = &mut self.requests[parent.0];
        request.state = State::Done;
        if matches!(request.owner, Owner::Nobody) {
            self.requests.remove(parent.0);
        }
    }

    /// Keeps a parent that has no children from becoming ready while it starts some.
    #[inline(always)]
    pub(in crate::engine) fn hold_parent(&mut self, parent: Parent) {
        self.requests[parent.0].children = 1;
    }

    /// Ends the hold. Says whether all children have completed already, in which case the parent
    /// does not become ready.
    #[inline(always)]
    pub(in crate::engine) fn release_parent(&mut self, parent: Parent) -> bool {
        let children = &mut self.requests[parent.0].children;
        *children -= 1;
        *children == 0
    }

    /// Makes a parent that is held ready, so that it gets a turn in the next poll.
    pub(in crate::engine) fn retry_parent(&mut self, parent: Parent) {
        self.ready.push(&mut self.requests, parent.0);
    }

    /// Whether a parent that is short of room should queue its sends. If it went on retrying, one
    /// absent peer would hold up all the others.
    pub(in crate::engine) fn take_hurry(&mut self) -> bool {
        core::mem::take(&mut self.hurried)
    }

    /// Called in a stall. Says whether that may let a parent go on.
    pub(super) fn hurry_parents(&mut self) -> bool {
        !self.ready.is_empty() && !core::mem::replace(&mut self.hurried, true)
    }

    /// Gives a parent the status of a part that was truncated, if it was.
    #[inline(always)]
    pub(in crate::engine) fn note_truncation(&mut self, parent: Parent, sent: u64, room: u64) {
        if sent > room {
            core::hint::cold_path();
            let request = &mut self.requests[parent.0];
            (request.size, request.buffer.len) = (sent, room);
        }
    }

    pub(in crate::engine) fn send_child(
        &mut self,
        parent: Parent,
        to: &Address,
        from: Buffer,
        kind: SendKind,
    ) -> Result<(), Error> {
        self.requests[parent.0].children += 1;
        self.queue_send(to, from, (kind, false), Owner::Parent(parent)).map(drop)
    }

    /// With an `operand`, what arrives is reduced and not copied.
    #[inline(always)]
    pub(in crate::engine) fn receive_child(
        &mut self,
        parent: Parent,
        from: &Address,
        into: Buffer,
        operand: Option<Operand>,
    ) -> Result<(), Error> {
        self.requests[parent.0].children += 1;
        let pattern = Pattern::of(from.peer, &from.envelope);
        self.post(&pattern, into, Owner::Parent(parent), operand).map(drop)
    }

    #[inline(always)]
    pub(super) fn finish_child(&mut self, parent: Parent, slot: Slot<Request>) {
        if self.requests[slot].operand.as_ref().is_some_and(Operand::has_spilled)
            && !self.reduce_spill(slot)
        {
            return;
        }
        let child = &mut self.requests[slot];
        let (sent, room) = (child.size, child.buffer.len);
        if let Some(operand) = child.operand.take() {
            self.free_operand(operand);
        }
        self.requests.remove(slot);
        self.note_truncation(parent, sent, room);
        if self.release_parent(parent) {
            self.ready.push(&mut self.requests, parent.0);
        }
    }

    /// Starts a send that ends in a [`Ready::Report`].
    pub(in crate::engine) fn send_reported(
        &mut self,
        to: &Address,
        from: Buffer,
    ) -> Result<(), Error> {
        self.queue_send(to, from, (SendKind::Standard, false), Owner::Reporter).map(drop)
    }

    /// Starts a receive that ends in a [`Ready::Report`].
    pub(in crate::engine) fn receive_reported(
        &mut self,
        from: &Address,
        into: Buffer,
    ) -> Result<(), Error> {
        self.post(&Pattern::of(from.peer, &from.envelope), into, Owner::Reporter, None).map(drop)
    }

    /// Whether a report is still to come in `context`.
    pub(in crate::engine) fn awaits_report(&self, context: Context) -> bool {
        let mut requests = self.requests.values();
        requests.any(|it| matches!(it.owner, Owner::Reporter) && it.pattern.context == context)
    }

    #[cold]
    pub(super) fn report(&mut self, slot: Slot<Request>) {
        self.requests[slot].state = State::Done;
        self.ready.push(&mut self.requests, slot);
    }

    /// Takes all that is ready now. What becomes ready meanwhile waits for the next poll.
    #[inline(always)]
    pub(in crate::engine) fn take_ready(&mut self) -> ReadyList {
        ReadyList(core::mem::replace(&mut self.ready, List::EMPTY))
    }

    #[inline(always)]
    pub(in crate::engine) fn next_ready(&mut self, list: &mut ReadyList) -> Option<Ready> {
        let slot = list.0.pop(&mut self.requests)?;
        let request = &self.requests[slot];
        if let State::Parent(data) = request.state {
            return Some(Ready::Parent(data));
        }
        core::hint::cold_path();
        if let (State::Reducing, Owner::Parent(parent)) = (request.state, request.owner) {
            self.finish_child(parent, slot);
            return Some(Ready::Child);
        }
        let report = Ready::Report { base: request.buffer.base, peer: request.pattern.peer };
        self.requests.remove(slot);
        Some(report)
    }
}
