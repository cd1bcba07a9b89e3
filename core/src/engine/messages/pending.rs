//! A view of the outstanding work, for explaining a hang and for ending a job.

use super::Messages;
use super::matching::{ANY_TAG, Content, Pattern};
use super::parent::ParentData;
use super::request::{Owner, Purpose, Request, State};
use crate::catalog::Collective;
use crate::communicator::Context;
use crate::rank::Peer;
use crate::seam::Shell;
use crate::tag::Tag;

/// What a [`Pending`] entry waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Awaits {
    /// A send that waits for its receive to be posted.
    Receive,
    /// A receive that waits for a message.
    Message,
    /// A send that waits for room in the transport.
    Room,
    /// A receive that has matched, and waits for the bytes.
    Bytes,
    /// A message that has arrived, and that no receive has taken.
    Claim,
    /// A partitioned send of which the program has not marked all partitions ready.
    #[doc(hidden)]
    Ready,
}

/// An unfinished send or receive, or an unclaimed message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pending {
    /// What it is, by what it waits for.
    pub awaits: Awaits,
    /// The context of its communicator.
    pub context: Context,
    /// The world rank at the other end, or `None` for any.
    pub peer: Option<u32>,
    /// The tag, or `None` for any. In a collective it is the serial number of the call.
    pub tag: Option<Tag>,
    /// The size of the message, or the room in the receive.
    pub bytes: u64,
    /// Whether it belongs to a collective.
    pub in_collective: bool,
    /// That collective, unless this is an unclaimed message.
    pub collective: Option<Collective>,
    /// Whether its request has been freed.
    pub detached: bool,
    /// Whether the caller has found it unfinished since it last went to sleep.
    pub awaited: bool,
    /// Whether it is a send that the caller asked to be synchronous.
    pub synchronous: bool,
    /// Whether it is a partitioned send or receive, or a partitioned send's announcement.
    #[doc(hidden)]
    pub partitioned: bool,
    /// The first of its partitions that is not ready, or has not arrived.
    #[doc(hidden)]
    pub partition: Option<u32>,
}

impl Pending {
    fn new(awaits: Awaits, pattern: &Pattern, bytes: u64) -> Self {
        let announced_in = pattern.context.of_partitioned();
        let context = announced_in.unwrap_or(pattern.context.of_communicator());
        Self {
            awaits,
            context,
            peer: Some(pattern.peer).filter(|peer| *peer != Peer::ANY).map(u32::from),
            tag: Some(Tag(pattern.tag)).filter(|tag| tag.0 != ANY_TAG),
            bytes,
            in_collective: announced_in.is_none() && context != pattern.context,
            collective: None,
            detached: false,
            awaited: false,
            synchronous: false,
            partitioned: announced_in.is_some(),
            partition: None,
        }
    }

    fn of<S: Shell>(
        request: &Request,
        messages: &Messages<S>,
        collective_of: impl Fn(ParentData) -> Collective,
    ) -> Option<Self> {
        let mut partition = None;
        let awaits = match request.state {
            State::Transfer(end) => {
                let awaits;
                (awaits, partition) = end.awaits();
                awaits
            }
            State::Anchor(_) => return None,
            State::AwaitingCts => Awaits::Receive,
            State::Posted => Awaits::Message,
            State::AwaitingPull => Awaits::Room,
            State::SendingPulled | State::AwaitingSpare | State::Reducing => Awaits::Bytes,
            State::Queued(_) | State::SendingEager | State::Cancelling | State::Streaming => {
                Awaits::Room
            }
            State::Fetching | State::SendingCts | State::ReceivingEager | State::ReceivingData => {
                Awaits::Bytes
            }
            State::SendingAdd | State::SendingAdded => Awaits::Room,
            State::AwaitingAdded => Awaits::Bytes,
            // A window's epochs say more than these would.
            State::AwaitingAnswer | State::Copying(_) | State::AwaitingGrant | State::Parked(_) => {
                return None;
            }
            State::Counter | State::Parent(_) | State::Done | State::Cancelled => return None,
        };
        let mut pending = Self::new(awaits, &request.pattern, request.buffer.len);
        (pending.partitioned, pending.partition) =
            (matches!(request.state, State::Transfer(_)), partition);
        let mut awaited_at = request.awaited_at;
        match request.owner {
            Owner::Caller => {}
            // The message, the receive or the transfer stands for it.
            Owner::Spare(_) | Owner::Relay(_) | Owner::Anchor(_) => return None,
            Owner::Reporter => awaited_at = messages.sleeps,
            Owner::Nobody => pending.detached = true,
            Owner::Parent(parent) => {
                let parent = &messages.requests[parent.0];
                if let State::Parent(data) = parent.state {
                    pending.collective = Some(collective_of(data));
                }
                awaited_at = parent.awaited_at;
            }
        }
        (pending.awaited, pending.synchronous) =
            (awaited_at == messages.sleeps, request.purpose == Purpose::SynchronousSend);
        Some(pending)
    }
}

impl<S: Shell> Messages<S> {
    /// `collective_of` names the collective that a parent request stands for.
    pub(in crate::engine) fn pending(
        &self,
        collective_of: impl Fn(ParentData) -> Collective,
    ) -> impl Iterator<Item = Pending> {
        let messages = self.unexpected.messages.values().filter(|message| {
            !message.reserved || matches!(message.content, Content::Rendezvous(_))
        });
        let messages =
            messages.map(|message| Pending::new(Awaits::Claim, &message.pattern, message.size));
        let probe = self
            .probing
            .map(|pattern| Pending { awaited: true, ..Pending::new(Awaits::Message, &pattern, 0) });
        let requests = self
            .requests
            .values()
            .filter_map(move |request| Pending::of(request, self, &collective_of));
        requests.chain(probe).chain(messages)
    }
}
