//! The vocabulary in which every schedule is written.

use super::Call;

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
}

impl Peers {
    /// The ranks that these are for the rank that makes `call`, in ascending order.
    #[inline]
    pub fn ranks<'a>(self, call: &Call<'a>) -> impl Iterator<Item = u32> + Clone + use<'a> {
        let own = call.rank;
        let listed = match self {
            Self::Others => None,
            Self::OthersOnNode => call.nodes.ranks(call.nodes.node(own)),
        };
        (0..listed.map_or(call.size, |ranks| ranks.len() as u32))
            .map(move |index| listed.map_or(index, |ranks| ranks[index as usize]))
            .filter(move |&rank| rank != own)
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
