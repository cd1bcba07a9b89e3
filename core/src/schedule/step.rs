//! The vocabulary in which every schedule is written.

use core::fmt::{self, Formatter};

use super::Call;
use super::domains::Family;
use super::nodes::Members;

/// The most steps in one round.
pub const MAX_STEPS: usize = 32;

/// Steps that run at the same time. None may write what another reads or writes, and the next
/// round starts when all have finished. Messages between two ranks match in the order of their
/// steps, and a send may last until its receive has started.
pub type Round = heapless::Vec<Step, MAX_STEPS>;

/// A stream of packed bytes that a span lies in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// The send buffer. It is never written, and is absent from a call that is in place.
    Input,
    /// The receive buffer, or the one buffer of a broadcast.
    Output,
    /// The temporary bytes that the schedule asked for.
    Scratch,
    /// A block of the send buffer of a v, w or neighbourhood form.
    InputBlock(u32),
    /// A block of the receive buffer of a v, w or neighbourhood form.
    OutputBlock(u32),
}

/// A range of packed bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    /// The stream.
    pub place: Place,
    /// The first byte.
    pub offset: u64,
    /// The number of bytes.
    pub len: u64,
}

impl Span {
    /// The `len` bytes of `place` that start at `offset`.
    #[inline]
    pub const fn new(place: Place, offset: u64, len: u64) -> Self {
        Self { place, offset, len }
    }

    /// The `len` bytes that start `offset` bytes into this span, cut off at its end.
    #[inline]
    #[must_use]
    pub fn part(self, offset: u64, len: u64) -> Self {
        let offset = offset.min(self.len);
        Self::new(self.place, self.offset + offset, len.min(self.len - offset))
    }

    /// Part number `index`, when the span is cut into parts of `len` bytes.
    #[inline]
    #[must_use]
    pub fn piece(self, index: u64, len: u64) -> Self {
        self.part(index.saturating_mul(len), len)
    }
}

/// Which operand of a reduction the received data is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// `into = received op with`
    ReceivedLeft,
    /// `into = with op received`
    ReceivedRight,
}

/// Several ranks, in constant space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Peers {
    /// Every other rank of the communicator.
    Others,
    /// Every other rank on this rank's node.
    OthersOnNode,
    /// Every other rank on this rank's node, except the node's leader.
    Followers,
    /// This rank's children in the tree of its node, which [`Algorithm::Tree`](super::Algorithm::Tree) uses.
    Children,
}

impl Peers {
    /// The ranks that these are for the rank that makes `call`. Children come with the largest subtree
    /// first, and all others in ascending order.
    #[inline]
    pub fn ranks<'a>(self, call: &Call<'a>) -> impl Iterator<Item = u32> + Clone + use<'a> {
        let (own, skipped) = (call.rank, u32::from(self == Self::Followers));
        let first = |len| Members::Spaced { first: 0, stride: 1, len };
        let (members, children) = match self {
            Self::Others => (first(call.size), None),
            Self::Children => (first(0), Some(Family::of(call).children)),
            _ => (call.nodes.members(call.nodes.node(own), call.size), None),
        };
        let count = children.as_ref().map_or(members.len(), |children| children.len() as u32);
        let rank = move |index| match &children {
            Some(children) => children[(count - 1 - index) as usize],
            None => members.rank(index),
        };
        (skipped..count).map(rank).filter(move |&rank| rank != own)
    }
}

/// One operation of a round. Ranks are those of the communicator, and on an intercommunicator
/// the remote group follows the local one: remote rank `r` is `size + r`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Step {
    /// Sends a span.
    Send {
        /// The receiver.
        to: u32,
        /// The data.
        from: Span,
        /// Has the receiver read the span where it lies, at any size, if the transport can.
        direct: bool,
    },
    /// Sends one span to several ranks, each of which has a plain [`Step::Recv`]. Where the
    /// transport has slots with many readers, the data is written once.
    SendMany {
        /// The receivers.
        to: Peers,
        /// The data.
        from: Span,
    },
    /// Receives into a span.
    Recv {
        /// The sender.
        from: u32,
        /// Where the data goes.
        into: Span,
    },
    /// Receives an operand and reduces it as it arrives, with no temporary.
    RecvReduce {
        /// The sender.
        from: u32,
        /// The other operand.
        with: Span,
        /// The result: the same span as `with`, or apart from it.
        into: Span,
        /// Which operand is on the left.
        order: Order,
    },
    /// Computes `into = left op right`. Any two of the spans are the same or apart.
    Reduce {
        /// The left operand.
        left: Span,
        /// The right operand.
        right: Span,
        /// The result.
        into: Span,
    },
    /// Copies between spans that are apart.
    Copy {
        /// The data.
        from: Span,
        /// Where it goes.
        into: Span,
    },
}

impl Step {
    /// Whether it has no bytes to move.
    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        let (Self::Send { from: span, .. }
        | Self::SendMany { from: span, .. }
        | Self::Recv { into: span, .. }
        | Self::RecvReduce { into: span, .. }
        | Self::Reduce { into: span, .. }) = self
        else {
            return matches!(self, Self::Copy { from, .. } if from.len == 0);
        };
        span.len == 0
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.place {
            Place::Input => write!(f, "input"),
            Place::Output => write!(f, "output"),
            Place::Scratch => write!(f, "scratch"),
            Place::InputBlock(block) => write!(f, "input#{block}"),
            Place::OutputBlock(block) => write!(f, "output#{block}"),
        }?;
        write!(f, "[{}..{}]", self.offset, self.offset.saturating_add(self.len))
    }
}

impl fmt::Display for Peers {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Others => "all others",
            Self::OthersOnNode => "the rest of the node",
            Self::Followers => "the rest of the node but its leader",
            Self::Children => "the children in the node's tree",
        })
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Send { to, from, direct: false } => write!(f, "send {from} to {to}"),
            Self::Send { to, from, direct: true } => write!(f, "let {to} read {from}"),
            Self::SendMany { to, from } => write!(f, "send {from} to {to}"),
            Self::Recv { from, into } => write!(f, "{into} = receive from {from}"),
            Self::RecvReduce { from, with, into, order: Order::ReceivedLeft } => {
                write!(f, "{into} = (receive from {from}) op {with}")
            }
            Self::RecvReduce { from, with, into, order: Order::ReceivedRight } => {
                write!(f, "{into} = {with} op (receive from {from})")
            }
            Self::Reduce { left, right, into } => write!(f, "{into} = {left} op {right}"),
            Self::Copy { from, into } => write!(f, "{into} = {from}"),
        }
    }
}
