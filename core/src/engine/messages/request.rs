//! An outstanding send, receive or collective: its state, its end and its status.

use super::Messages;
use super::matching::{Pattern, UnexpectedMessage};
use super::mover::Flow;
use super::packet::Rts;
use super::parent::{Parent, ParentData};
use super::partitioned::EndRef;
use super::reduce::Operand;
use crate::Error;
use crate::buffer::Buffer;
use crate::communicator::Context;
use crate::error::SignatureError;
use crate::rank::{Peer, Rank};
use crate::seam::{Role, Shell, count};
use crate::store::{Link, Linked, Slot};
use crate::tag::Tag;
use crate::window::LockKind;

/// What a completed request or a probe reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// The sender's rank in the communicator.
    pub source: u32,
    /// The message's tag.
    pub tag: Tag,
    /// The bytes that were received.
    pub bytes: u64,
    /// The bytes in the message, which are more if it was truncated.
    pub sent: u64,
    /// The context of the communicator.
    pub context: Context,
    /// Whether the request was cancelled, in which case no message moved.
    pub cancelled: bool,
}

impl Status {
    /// The status of a send.
    pub(crate) const EMPTY: Self = Self {
        source: 0,
        tag: Tag(0),
        bytes: 0,
        sent: 0,
        context: Context::WORLD,
        cancelled: false,
    };

    /// No message is so large. From here on, `sent` numbers a [clash of types](super::typed).
    pub(super) const CLASH: u64 = 1 << 63;

    #[inline(always)]
    pub(super) fn new(pattern: &Pattern, source: Rank, sent: u64, room: u64) -> Self {
        let context = pattern.context.of_communicator();
        Self {
            source: source.0,
            tag: Tag(pattern.tag),
            bytes: sent.min(room),
            sent,
            context,
            cancelled: false,
        }
    }

    /// Turns a truncated message into an error.
    #[inline(always)]
    pub fn check(self) -> Result<Self, Error> {
        if self.sent > self.bytes {
            core::hint::cold_path();
            Err(match self.sent.checked_sub(Self::CLASH) {
                Some(number) => Error::Signature(SignatureError::Numbered(number)),
                None => Error::Truncated { sent: self.sent, room: self.bytes },
            })
        } else {
            Ok(self)
        }
    }

    /// The whole elements of type `T` that were received.
    pub fn count<T>(&self) -> usize {
        (self.bytes as usize).checked_div(size_of::<T>()).unwrap_or(0)
    }
}

/// A handle is at most 32 bits, of which the lowest 24 are a position and the rest a generation.
macro_rules! handle {
    ($(#[$about:meta])* $name:ident) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $name(pub(crate) u32);

        impl $name {
            /// How many bits [`Self::to_bits`] uses.
            #[cfg_attr(not(rondo_all_items), doc(hidden))]
            pub const BITS: u32 = 26;

            /// The handle as a number, for a foreign interface.
            #[cfg_attr(not(rondo_all_items), doc(hidden))]
            #[inline(always)]
            pub fn to_bits(self) -> u32 {
                self.0
            }

            /// The handle in the low [`Self::BITS`] bits. Any number is safe: using a wrong one
            /// gives [`Error::Stale`], unless it happens to name something else.
            #[cfg_attr(not(rondo_all_items), doc(hidden))]
            #[inline(always)]
            pub fn from_bits(bits: u32) -> Self {
                Self(bits % (1 << Self::BITS))
            }
        }
    };
}

handle! {
    /// Names an outstanding send, receive or collective.
    RequestId
}

handle! {
    /// Names a message that a matched probe has reserved.
    MessageId
}

impl RequestId {
    /// Work that finished as it was started, and took no request. It may be waited for any number
    /// of times.
    pub const COMPLETE: Self = Self(0);
}

/// How a send chooses its protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SendKind {
    /// Eager or rendezvous, by its size and the credit.
    Standard,
    /// The same, for a rank that has nothing to receive meanwhile.
    OneWay,
    /// Rendezvous, because the caller has asked for that.
    Synchronous,
    /// Rendezvous, for a standard send under `synchronous_sends`.
    Unbuffered,
    /// Rendezvous, and single copy if the transport has it.
    SingleCopy,
}

impl SendKind {
    #[inline(always)]
    pub(crate) fn is_standard(self) -> bool {
        matches!(self, Self::Standard | Self::OneWay)
    }

    #[inline(always)]
    pub(crate) fn flow(self) -> Flow {
        if self == Self::OneWay { Flow::OneWay } else { Flow::Exchange }
    }
}

/// The list that holds a request is given with its state.
#[derive(Clone, Copy)]
pub(super) enum State {
    /// A send whose envelope has not left. In the peer's `sends`.
    Queued(SendKind),
    /// An eager send of which some fragments have left. First in the peer's `sends`.
    SendingEager,
    /// A send that waits for the clear to send.
    AwaitingCts,
    /// A cancelled rendezvous whose `CancelSend` has not left. In the peer's `replies`.
    Cancelling,
    /// A send that is clear to send. In the peer's `streams`.
    Streaming,
    /// A send whose last bytes the receiver has claimed.
    AwaitingPull,
    /// A receive that waits for a message. In `Posted`.
    Posted,
    /// A receive that waits for a direct transfer.
    Fetching,
    /// A receive whose clear to send has not left. In the peer's `replies`.
    SendingCts,
    /// A receive that waits for `EagerData` packets, as the peer's `eager_target`.
    ReceivingEager,
    /// A receive that waits for `RendezvousData` packets. In `pullable` if it has a ticket.
    ReceivingData,
    /// A receive whose `Pulled` has not left. In the peer's `replies`.
    SendingPulled,
    /// A receive whose message is still arriving in spare memory.
    AwaitingSpare,
    /// A receive whose bytes wait for the rank to apply a user's operation to them. In `ready`.
    Reducing,
    /// A [counter](super::counter).
    Counter,
    /// An addition to a counter whose `Add` has not left. In the peer's `replies`.
    SendingAdd,
    /// The same, once it has.
    AwaitingAdded,
    /// The answer to an `Add`, which has not left. In the peer's `replies`.
    SendingAdded,
    /// A get on a window, or the request of an operation. In its channel's `awaiting`, or then in `after_copies`.
    AwaitingAnswer,
    /// A put or a get that the network carries, on the window with this number.
    Copying(u32),
    /// A lock that this rank has asked its target for.
    AwaitingGrant,
    /// A lock that another rank has asked for. In its window's `parked`, with its ticket in `moved`.
    Parked(LockKind),
    /// Work that is done by other requests. In `ready` when it has nothing to wait for.
    Parent(ParentData),
    /// The anchor of a [partitioned](super::partitioned) end. In the peer's `replies` while a receive's
    /// `ClearPartitions` has not left, and in its `streams` while a send has data that is clear to go.
    Anchor(EndRef),
    /// The same end, from a start to its completion.
    Transfer(EndRef),
    Done,
    Cancelled,
}

#[derive(Clone, Copy)]
pub(super) enum Owner {
    Caller,
    /// Freed by the caller: it vanishes when it completes.
    Nobody,
    /// The request that this one is a part of.
    Parent(Parent),
    /// The layer above, which finds it in `ready` once it has completed.
    Reporter,
    /// The waiting message that this one receives into spare memory.
    Spare(Slot<UnexpectedMessage>),
    /// The receive that has matched that message meanwhile.
    Relay(Slot<Request>),
    /// The anchor of the partitioned end whose announcement this one carries.
    Anchor(Slot<Request>),
}

/// What a request was made for, which its state no longer shows once it is under way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Send,
    SynchronousSend,
    Receive,
    /// Set only under a probe.
    Collective,
    Other,
}

impl Purpose {
    #[inline(always)]
    fn of(first: State) -> Self {
        match first {
            State::Queued(SendKind::Synchronous) => Self::SynchronousSend,
            State::Queued(_) => Self::Send,
            State::Posted => Self::Receive,
            _ => Self::Other,
        }
    }

    pub(super) fn role(self) -> Option<Role> {
        match self {
            Self::Send | Self::SynchronousSend => Some(Role::Send),
            Self::Receive => Some(Role::Receive),
            Self::Collective => Some(Role::Collective),
            Self::Other => None,
        }
    }
}

pub(super) struct Request {
    pub state: State,
    pub owner: Owner,
    /// Once a receive has matched, this is the message's.
    pub pattern: Pattern,
    pub source: Rank,
    pub buffer: Buffer,
    pub operand: Option<Operand>,
    /// The size of the message that was received.
    pub size: u64,
    /// How many bytes travel in packets, and how many of them have so far.
    pub wanted: u64,
    pub moved: u64,
    /// The request to send that a receive has matched. In a send: the exposed buffer, and then the
    /// receiver's handle.
    pub rts: Rts,
    /// When a receive was posted, to rank it against wildcards. In a get, where its answer begins. Under a
    /// probe, once the peer of a send or a receive is ready, the stamp of that moment.
    pub posting: u64,
    /// For a report on a hang: the value of `sleeps` when the caller last found it unfinished.
    pub awaited_at: u32,
    pub purpose: Purpose,
    /// How many children of a parent have not completed, and one more while it is held.
    pub children: u32,
    /// Whether safe code counts on waiting for it before the borrow of its buffer ends.
    borrowed: bool,
    /// Whether it is a send that may be cancelled, or whose rank may leave MPI before it completes.
    pub nonblocking: bool,
    /// Whether it is a send that its caller may take for cancelled, though the receiver has not answered.
    pub revoked: bool,
    link: Link<Self>,
}

impl Linked for Request {
    #[inline(always)]
    fn link(&self) -> &Link<Self> {
        &self.link
    }

    #[inline(always)]
    fn link_mut(&mut self) -> &mut Link<Self> {
        &mut self.link
    }
}

impl<S: Shell> Messages<S> {
    #[inline(always)]
    pub(super) fn new_request(
        &mut self,
        state: State,
        owner: Owner,
        pattern: Pattern,
        buffer: Buffer,
    ) -> Result<Slot<Request>, Error> {
        // New work would set the old work going again, whose buffers may have gone.
        self.fault.map_or(Ok(()), Err)?;
        let slot = self.requests.insert(|| Request {
            state,
            owner,
            pattern,
            source: Rank(0),
            buffer,
            operand: None,
            size: 0,
            wanted: 0,
            moved: 0,
            rts: Rts::BLANK,
            posting: 0,
            awaited_at: 0,
            children: 0,
            purpose: Purpose::of(state),
            borrowed: false,
            nonblocking: false,
            revoked: false,
            link: Link::NONE,
        });
        let slot = slot.ok_or_else(|| Error::NoRequests(self.requests.capacity()))?;
        count(&self.presence.unfinished, 1);
        Ok(slot)
    }

    /// A request that has to do with `peer`, and that no message is matched to.
    #[inline(always)]
    pub(super) fn peer_request(
        &mut self,
        state: State,
        owner: Owner,
        peer: Peer,
        buffer: Buffer,
    ) -> Result<Slot<Request>, Error> {
        self.new_request(state, owner, Pattern { context: Context::WORLD, peer, tag: 0 }, buffer)
    }

    /// The request that a packet from `peer` answers, which must be one that `has_asked` that peer.
    pub(super) fn asker(
        &self,
        (peer, handle): (Peer, u32),
        has_asked: fn(State) -> bool,
    ) -> Result<Slot<Request>, Error> {
        let is_asker = |it: &Request| has_asked(it.state) && it.pattern.peer == peer;
        let slot = self.requests.find(handle).filter(|slot| is_asker(&self.requests[*slot]));
        slot.ok_or(Error::BadPacket(peer.0))
    }

    /// Frees a request that was never started.
    pub(super) fn discard(&mut self, slot: Slot<Request>) {
        count(&self.presence.unfinished, -1);
        self.requests.remove(slot);
    }

    #[inline(always)]
    pub(super) fn id(&self, slot: Slot<Request>) -> RequestId {
        RequestId(self.requests.handle(slot))
    }

    /// The request is in no list. `end` is `Done` or `Cancelled`.
    #[inline(always)]
    pub(super) fn complete(&mut self, slot: Slot<Request>, end: State) {
        count(&self.presence.unfinished, -1);
        match self.requests[slot].owner {
            Owner::Caller => self.requests[slot].state = end,
            Owner::Nobody => self.requests.remove(slot),
            Owner::Parent(parent) => self.finish_child(parent, slot),
            Owner::Reporter => self.report(slot),
            Owner::Spare(_) | Owner::Relay(_) => self.finish_spare(slot),
            Owner::Anchor(anchor) => self.on_announced(anchor, slot),
        }
    }

    /// The caller's request, or `None` for [`RequestId::COMPLETE`].
    #[inline(always)]
    fn owned(&self, id: RequestId) -> Result<Option<Slot<Request>>, Error> {
        match self.requests.find(id.0) {
            Some(slot) if matches!(self.requests[slot].owner, Owner::Caller) => Ok(Some(slot)),
            _ if id == RequestId::COMPLETE => Ok(None),
            _ => Err(Error::Stale),
        }
    }

    /// The status of a request that has completed, which is freed if `take` is set.
    #[inline(always)]
    pub(in crate::engine) fn outcome(
        &mut self,
        id: RequestId,
        take: bool,
    ) -> Result<Option<Status>, Error> {
        let Some(slot) = self.owned(id)? else { return Ok(Some(Status::EMPTY)) };
        let request = &self.requests[slot];
        let cancelled = match request.state {
            State::Done => false,
            State::Cancelled => true,
            _ if request.revoked => return Ok(Some(self.revoked_outcome(slot, take))),
            _ => {
                self.requests[slot].awaited_at = self.sleeps;
                return Ok(None);
            }
        };
        let status =
            Status::new(&request.pattern, request.source, request.size, request.buffer.len);
        if take {
            if self.is_probed() && !cancelled {
                self.trace_completion(slot);
            }
            self.requests.remove(slot);
        }
        Ok(Some(Status { cancelled, ..status }))
    }

    /// The request lives on until the receiver has answered, but touches its buffer no more.
    #[cold]
    fn revoked_outcome(&mut self, slot: Slot<Request>, take: bool) -> Status {
        let request = &mut self.requests[slot];
        if take {
            request.owner = Owner::Nobody;
        }
        Status { cancelled: true, ..Status::new(&request.pattern, request.source, 0, 0) }
    }

    /// Keeps a request from being detached.
    #[inline(always)]
    pub(in crate::engine) fn mark_borrowed(&mut self, id: RequestId) -> Result<(), Error> {
        self.owned(id)?.into_iter().for_each(|slot| self.requests[slot].borrowed = true);
        Ok(())
    }

    pub(in crate::engine) fn detach(&mut self, id: RequestId) -> Result<(), Error> {
        if self.owned(id)?.is_some_and(|slot| self.requests[slot].borrowed) {
            return Err(Error::Borrowed);
        }
        if self.outcome(id, true)?.is_none()
            && let Some(slot) = self.owned(id)?
        {
            self.requests[slot].owner = Owner::Nobody;
        }
        Ok(())
    }

    pub(in crate::engine) fn cancel(&mut self, id: RequestId) -> Result<(), Error> {
        let Some(slot) = self.owned(id)? else { return Ok(()) };
        match self.requests[slot].state {
            State::Posted => {
                self.posted.remove(&mut self.requests, slot);
                self.complete(slot, State::Cancelled);
            }
            State::Counter => self.complete(slot, State::Cancelled),
            State::Queued(_) => self.cancel_queued(slot),
            State::AwaitingCts if self.fault.is_none() => self.cancel_rendezvous(slot),
            _ => {}
        }
        Ok(())
    }
}
