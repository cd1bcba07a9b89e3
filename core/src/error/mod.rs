//! What a call into the runtime can refuse or report.

mod argument;
mod file;
mod group;
mod mismatch;
mod op;
mod partition;
mod signature;
mod view;
mod window;

use core::fmt;

pub use self::argument::ArgumentError;
pub use self::file::{Cause, FileError};
pub use self::group::GroupError;
pub use self::mismatch::Mismatch;
pub(crate) use self::mismatch::{Description, Word};
pub use self::op::OpError;
pub use self::partition::PartitionError;
pub use self::signature::{Clash, SignatureError};
pub use self::view::ViewError;
pub use self::window::{WindowError, WindowId};
use crate::grid;
use crate::schedule;
use crate::store::{OR_THE_LIMIT, OutOfMemory};
use crate::tag::Tag;

/// Why a call failed.
///
/// After [`Error::NoEnvelopes`], [`Error::BadPacket`] or [`Error::Mismatch`], and after a pool runs
/// out in the middle of a collective, the rank cannot go on: every later wait gives the same error.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// A peer is not in the communicator.
    Rank {
        /// The rank that was given.
        rank: u32,
        /// The size of the communicator.
        size: u32,
    },
    /// A root is not in the communicator.
    Root {
        /// The root that was given.
        root: u32,
        /// The size of the communicator.
        size: u32,
    },
    /// A tag is above [`Tag::MAX`].
    Tag(u32),
    /// A message was larger than its receive buffer, which has been filled.
    Truncated {
        /// The bytes in the message.
        sent: u64,
        /// The bytes in the buffer.
        room: u64,
    },
    /// A slice has the wrong length for a collective.
    Length {
        /// Its length.
        given: u64,
        /// The length that the other arguments call for.
        needed: u64,
    },
    /// A list of counts does not have one for each rank, or for each neighbour.
    Counts {
        /// Its length.
        given: u64,
        /// The number of ranks or neighbours.
        needed: u64,
    },
    /// A rank other than the root gave its input in place.
    InPlace,
    /// A buffer's size does not fit in 63 bits.
    TooLarge,
    /// The collective is not defined on an intercommunicator, or its root only is on one.
    WrongCommunicator,
    /// The blocks of a v, w or neighbourhood form do not fit the communicator.
    Call(schedule::Error),
    /// A user's schedule breaks a rule. Nothing has been started.
    Schedule(schedule::Flaw),
    /// A request or message has already been completed, or never existed.
    Stale,
    /// All `max_requests` requests are in use.
    NoRequests(u32),
    /// All `max_envelopes` envelopes hold messages that wait for their receive.
    NoEnvelopes(u32),
    /// There is no room for this many temporary bytes.
    NoScratch(u64),
    /// There is no room for an object.
    NoMemory(OutOfMemory),
    /// The lent storage is too small for the settings.
    NoStorage {
        /// The bytes that they need.
        needed: u64,
    },
    /// [`Seat::nodes`](crate::runtime::Seat::nodes) has this length, and not one node for each rank.
    NodeList(usize),
    /// This world rank sent a packet that the protocol does not allow.
    BadPacket(u32),
    /// Under `check_collectives`, two ranks have made different collective calls.
    Mismatch(Mismatch),
    /// A reduction operation tried to communicate, or panicked in an earlier call.
    Reentered,
    /// A reduction operation cannot be applied.
    Op(OpError),
    /// A topology cannot be made, or cannot answer.
    Grid(grid::Error),
    /// A group or communicator cannot be made.
    Group(GroupError),
    /// A request of a [`Scope`](crate::Scope) was to be detached.
    Borrowed,
    /// A call on a window has been refused.
    Window(WindowError),
    /// A message has ended within an element of its receive buffer, or before the only one. It has been
    /// received.
    PartialElement {
        /// The bytes in the message.
        bytes: u64,
        /// The bytes in an element.
        element: u64,
    },
    /// A view of an array cannot be made.
    View(ViewError),
    /// There is no memory for a vector of this many elements.
    NoVector(u64),
    /// Threads share the runtime, and a reduction's closure was not marked [`AnyThread`](crate::AnyThread).
    LocalClosure,
    /// The arguments of a call from another language do not go together.
    #[doc(hidden)]
    Argument(ArgumentError),
    /// A call on a file has failed.
    #[doc(hidden)]
    File(FileError),
    /// A call on a partitioned request has been refused.
    #[doc(hidden)]
    Partition(PartitionError),
    /// Under `check_types`, a message has been received as other types than it was sent with.
    #[doc(hidden)]
    Signature(SignatureError),
}

impl Error {
    #[inline(always)]
    pub(crate) fn check_rank(rank: u32, size: u32) -> Result<(), Self> {
        if rank < size { Ok(()) } else { Err(Self::Rank { rank, size }) }
    }
}

impl Tag {
    #[inline(always)]
    pub(crate) fn checked(self) -> Result<u32, Error> {
        if self <= Self::MAX { Ok(self.0) } else { Err(Error::Tag(self.0)) }
    }
}

impl From<OutOfMemory> for Error {
    fn from(error: OutOfMemory) -> Self {
        Self::NoMemory(error)
    }
}

impl From<grid::Error> for Error {
    fn from(error: grid::Error) -> Self {
        Self::Grid(error)
    }
}

impl From<ArgumentError> for Error {
    fn from(error: ArgumentError) -> Self {
        Self::Argument(error)
    }
}

impl From<Cause> for Error {
    fn from(cause: Cause) -> Self {
        Self::File(cause.into())
    }
}

impl From<PartitionError> for Error {
    fn from(error: PartitionError) -> Self {
        Self::Partition(error)
    }
}

impl From<WindowError> for Error {
    fn from(error: WindowError) -> Self {
        Self::Window(error)
    }
}

impl From<OpError> for Error {
    fn from(error: OpError) -> Self {
        Self::Op(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Rank { rank, size } => {
                write!(f, "rank {rank} is not in a communicator of {size} ranks")
            }
            Self::Root { root, size } => {
                write!(f, "root {root} is not in a communicator of {size} ranks")
            }
            Self::Tag(tag) => write!(f, "tag {tag} is above the largest, {}", Tag::MAX.0),
            Self::Truncated { sent, room } => {
                write!(f, "a message of {sent} bytes was cut to fit a buffer of {room}")
            }
            Self::Length { given, needed } => {
                write!(f, "a buffer has {given} elements where the collective needs {needed}")
            }
            Self::Counts { given, needed } => {
                write!(f, "there are {given} counts where the collective has {needed} blocks")
            }
            Self::InPlace => f.write_str("only the root's input can be in place"),
            Self::TooLarge => f.write_str("the buffer's size does not fit in 63 bits"),
            Self::WrongCommunicator => f.write_str(
                "the collective or its root is not defined on this kind of communicator",
            ),
            Self::Stale => {
                f.write_str("the request or message has already been completed, or never existed")
            }
            Self::NoRequests(limit) => {
                write!(
                    f,
                    "all {limit} requests are in use: complete some, or raise max_requests{OR_THE_LIMIT}"
                )
            }
            Self::NoEnvelopes(limit) => write!(
                f,
                "{limit} messages are waiting for their receives: receive them sooner, or raise max_envelopes{OR_THE_LIMIT}"
            ),
            Self::NoScratch(bytes) => {
                write!(f, "no room for {bytes} temporary bytes: raise scratch_memory{OR_THE_LIMIT}")
            }
            Self::NoMemory(error) => error.fmt(f),
            Self::NoStorage { needed } => {
                write!(f, "the lent storage is too small: these settings need {needed} bytes")
            }
            Self::NodeList(len) => {
                write!(f, "the seat lists {len} nodes: give one for each rank, or none")
            }
            Self::BadPacket(peer) => write!(
                f,
                "rank {peer} sent a packet that the protocol does not allow: its memory may be corrupt"
            ),
            Self::Mismatch(mismatch) => mismatch.fmt(f),
            Self::Reentered => f.write_str("a reduction operation may not communicate or panic"),
            Self::Call(error) => error.fmt(f),
            Self::Schedule(flaw) => flaw.fmt(f),
            Self::Op(error) => error.fmt(f),
            Self::Argument(error) => error.fmt(f),
            Self::File(error) => error.cause.fmt(f),
            Self::Partition(error) => error.fmt(f),
            Self::Signature(error) => error.fmt(f),
            Self::Window(error) => error.fmt(f),
            Self::Grid(error) => error.fmt(f),
            Self::Group(error) => error.fmt(f),
            Self::PartialElement { bytes, element } => write!(
                f,
                "a message of {bytes} bytes does not fill its last element of {element}: receive it as the type that was sent"
            ),
            Self::View(error) => error.fmt(f),
            Self::NoVector(len) => write!(f, "no memory for a vector of {len} elements"),
            Self::LocalClosure => f.write_str(
                "threads share this rank, and any of them may run a reduction's closure: wrap it in AnyThread",
            ),
            Self::Borrowed => f.write_str("the request belongs to a scope, and cannot be detached"),
        }
    }
}

crate::impl_error!(Error);
