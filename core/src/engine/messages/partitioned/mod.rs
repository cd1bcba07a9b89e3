//! Partitioned communication (MPI 5.0, chapter 4).
//!
//! ```text
//!   sender                              receiver
//!   Psend_init |---- announcement ---->| Precv_init     once: an ordinary message, in a context apart
//!   Start      |                       |
//!   Pready     |<--- ClearPartitions --| Start          once in each transfer
//!              |---- PartitionData --->|
//!   Pready     |---- PartitionData --->| Parrived
//!   Wait                                 Wait
//! ```
//!
//! Matching the announcement is all the matching there is. Each packet of data says where its bytes
//! go, so the two ends need not cut the message alike, and a partition takes no request.
//!
//! An [`End`] has up to three of the engine's requests:
//!
//! - Its *anchor* lasts as long as it does. Packets name it, and it waits in the peer's queues.
//! - One sends or receives the announcement. It is never cancelled, because the ends that are made
//!   later would then be paired wrongly.
//! - The *transfer* lasts from a start to its completion, and is what the caller waits for.

mod end;
mod handover;
mod receive;
mod send;

use core::ptr::NonNull;

use self::end::Announcement;
pub(crate) use self::end::{Direction, End};
pub(crate) use self::handover::{Handover, Runs};
use super::Messages;
use super::matching::Pattern;
use super::pending::Awaits;
use super::request::{Owner, Request, RequestId, SendKind, State};
use super::send::Address;
use crate::Error;
use crate::buffer::Buffer;
use crate::datatype::Signature;
use crate::rank::Peer;
use crate::seam::{Shell, count};
use crate::store::{Shared, Slot};

/// What the engine keeps for all ends together.
#[derive(Default)]
pub(super) struct Partitioned {
    /// How many ends have been made.
    serial: u32,
    /// How many transfers of sends are under way.
    sending: u32,
}

/// An end, as its requests refer to it. The anchor holds a counted reference, and outlives the others.
#[derive(Clone, Copy)]
pub(super) struct EndRef(NonNull<End>);

impl core::ops::Deref for EndRef {
    type Target = End;

    fn deref(&self) -> &End {
        // SAFETY: see above. No copy is used after `Messages::drop_if_unused`.
        unsafe { self.0.as_ref() }
    }
}

impl EndRef {
    /// What its transfer waits for, and the first partition that is not ready or has not arrived.
    pub(super) fn awaits(&self) -> (Awaits, Option<u32>) {
        match (self.direction, self.first_missing()) {
            (Direction::Receive, missing) => (Awaits::Message, missing),
            (Direction::Send, missing @ Some(_)) => (Awaits::Ready, missing),
            (Direction::Send, None) if self.clears.get() == 0 => (Awaits::Receive, None),
            (Direction::Send, None) => (Awaits::Room, None),
        }
    }
}

impl<S: Shell> Messages<S> {
    /// Sends or awaits the announcement of an end, and gives the handle of its anchor. The envelope's
    /// source is the sender's rank.
    pub(crate) fn open_partitioned(
        &mut self,
        (end, signature): (&Shared<End>, Option<Signature>),
        Address { peer, mut envelope }: Address,
    ) -> Result<RequestId, Error> {
        let pattern = Pattern::of(peer, &envelope);
        let anchor = self.new_request(State::Done, Owner::Nobody, pattern, Buffer::EMPTY)?;
        let (end, id) = (EndRef(end.clone().into_raw()), self.id(anchor));
        (self.requests[anchor].state, self.requests[anchor].source) =
            (State::Anchor(end), envelope.source);
        // It is no work for the helper.
        count(&self.presence.unfinished, -1);
        self.partitioned.serial = self.partitioned.serial.wrapping_add(1);
        end.announcement.set(Announcement {
            bytes: end.buffer.len,
            partitions: end.partitions,
            anchor: id.0,
            serial: self.partitioned.serial,
            is_typed: signature.is_some().into(),
            signature: signature.unwrap_or_default(),
        });
        envelope.context = envelope.context.for_partitioned();
        let buffer =
            Buffer::contiguous(end.announcement.as_ptr().cast(), size_of::<Announcement>() as u64);
        let (to, owner) = (Address { peer, envelope }, Owner::Anchor(anchor));
        let started = match end.direction {
            Direction::Send => self.queue_send(&to, buffer, (SendKind::Standard, false), owner),
            Direction::Receive => self.post(&Pattern::of(peer, &envelope), buffer, owner, None),
        };
        if started.is_err() {
            end.is_announced.set(true);
            self.close_partitioned(id)?;
        }
        started.map(|_| id)
    }

    /// The request that has carried an announcement has completed.
    #[cold]
    pub(super) fn on_announced(&mut self, anchor: Slot<Request>, carrier: Slot<Request>) {
        self.requests.remove(carrier);
        let end = self.end_of(anchor);
        end.is_announced.set(true);
        if end.direction == Direction::Receive {
            self.accept_announcement(anchor);
        }
        self.drop_if_unused(anchor);
    }

    /// Starts the transfer of an end that has none.
    pub(crate) fn start_partitioned(&mut self, anchor: RequestId) -> Result<RequestId, Error> {
        let anchor = self.anchor(anchor.0).ok_or(Error::Stale)?;
        let (end, Request { pattern, source, .. }) = (self.end_of(anchor), &self.requests[anchor]);
        let (pattern, source) = (*pattern, *source);
        // The buffer is there for its length, which the status and the reports show.
        let room = Buffer::contiguous(core::ptr::null(), end.buffer.len);
        let transfer = self.new_request(State::Transfer(end), Owner::Caller, pattern, room)?;
        end.reset();
        end.transfer.set(Some(transfer));
        match end.direction {
            Direction::Send => self.start_sending(end),
            Direction::Receive => {
                self.bind(transfer, &pattern, source, end.buffer.len);
                self.queue_clear(anchor);
                self.flush(pattern.peer);
            }
        }
        Ok(self.id(transfer))
    }

    /// The caller has done with an end that has no transfer.
    pub(crate) fn close_partitioned(&mut self, anchor: RequestId) -> Result<(), Error> {
        let anchor = self.anchor(anchor.0).ok_or(Error::Stale)?;
        self.end_of(anchor).is_closed.set(true);
        self.drop_if_unused(anchor);
        Ok(())
    }

    fn drop_if_unused(&mut self, anchor: Slot<Request>) {
        let end = self.end_of(anchor);
        if end.is_closed.get() && end.is_announced.get() {
            self.requests.remove(anchor);
            // SAFETY: this is the reference that `open_partitioned` took.
            drop(unsafe { Shared::from_raw(end.0) });
        }
    }

    /// The anchor is in no queue.
    fn finish_transfer(&mut self, end: EndRef) {
        if let Some(transfer) = end.transfer.take() {
            self.complete(transfer, State::Done);
        }
    }

    fn anchor(&self, handle: u32) -> Option<Slot<Request>> {
        let is_anchor = |slot: &_| matches!(self.requests[*slot].state, State::Anchor(_));
        self.requests.find(handle).filter(is_anchor)
    }

    /// The anchor that a packet from `peer` names, if it is of an end with that peer and direction.
    fn anchor_for(&self, peer: Peer, handle: u32, direction: Direction) -> Option<Slot<Request>> {
        self.anchor(handle).filter(|&slot| {
            self.requests[slot].pattern.peer == peer && self.end_of(slot).direction == direction
        })
    }

    fn end_of(&self, anchor: Slot<Request>) -> EndRef {
        let State::Anchor(end) = self.requests[anchor].state else {
            unreachable!("an anchor keeps its state")
        };
        end
    }
}
