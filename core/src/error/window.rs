//! Why a call on a window was refused.

use core::fmt;

/// Names a window in the same way on all of its ranks, as in "window 0.3".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WindowId {
    /// The parts of its context.
    pub(crate) maker: u32,
    pub(crate) serial: u32,
}

impl fmt::Display for WindowId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "window {}.{}", self.maker, self.serial)
    }
}

/// Why a call on a window was refused. Ranks are those of the window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WindowError {
    /// An access is not wholly within its target's part of the window. Nothing has been written.
    #[non_exhaustive]
    Range {
        /// The window.
        window: WindowId,
        /// The target.
        rank: u32,
        /// The offset of the first byte.
        offset: i64,
        /// The distance from there to just past the last.
        bytes: u64,
        /// The size of the target's part.
        size: u64,
    },
    /// An access to a dynamic window is not wholly within attached memory. Nothing has been written.
    #[non_exhaustive]
    Unattached {
        /// The window.
        window: WindowId,
        /// The target.
        rank: u32,
        /// The address of the first byte.
        address: u64,
        /// The distance from there to just past the last.
        bytes: u64,
    },
    /// No epoch gives access to the target. Nothing has been written.
    #[non_exhaustive]
    NoEpoch {
        /// The window.
        window: WindowId,
        /// The target.
        rank: u32,
        /// The offset of the first byte.
        offset: i64,
        /// The distance from there to just past the last.
        bytes: u64,
    },
    /// The call cannot be made during an epoch that this call has begun.
    InEpoch(&'static str),
    /// The call needs an epoch that this call begins.
    NeedsEpoch(&'static str),
    /// This rank has that rank locked already.
    Locked(u32),
    /// This rank has not locked that rank.
    NotLocked(u32),
    /// There is more data than room for it.
    #[non_exhaustive]
    Size {
        /// The bytes that were to move.
        bytes: u64,
        /// The bytes in their destination.
        room: u64,
    },
    /// The datatypes of an atomic operation do not all consist of one predefined type that it takes.
    Type,
    /// An accumulate was given a user's operation.
    UserOp,
    /// Memory was to be attached to or detached from a window that is not dynamic.
    NotDynamic,
    /// Memory was to be attached that overlaps what is attached at this address.
    Overlap(u64),
    /// No memory is attached at this address.
    NotAttached(u64),
    /// A rank has no memory for its part, so the window has failed on all.
    #[non_exhaustive]
    NoMemory {
        /// That rank.
        rank: u32,
        /// The bytes that it was to allocate.
        bytes: u64,
    },
    /// The ranks of a shared window cannot all reach each other's memory.
    NotShared,
    /// The arguments of a rank were refused, so the window has failed on all.
    #[non_exhaustive]
    Refused {
        /// That rank.
        rank: u32,
        /// The number that its language binding gave for the reason, or 0.
        code: i32,
    },
    /// The network has failed to carry a put or get to this rank.
    Network(u32),
}

impl WindowError {
    /// The error of a rank that has bad arguments, with a number that the other ranks are told.
    #[doc(hidden)]
    pub fn refusal(rank: u32, code: i32) -> Self {
        Self::Refused { rank, code }
    }
}

impl fmt::Display for WindowError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Range { window, rank, offset, bytes, size } => write!(
                f,
                "{bytes} bytes at offset {offset} are outside rank {rank}'s part of {window}, \
                 which has {size} bytes"
            ),
            Self::Unattached { window, rank, address, bytes } => write!(
                f,
                "{bytes} bytes at address {address:#x} are outside the memory that rank {rank} has \
                 attached to {window}"
            ),
            Self::NoEpoch { window, rank, offset, bytes } => write!(
                f,
                "{bytes} bytes at offset {offset} of rank {rank}'s part of {window} are accessed \
                 outside an epoch: begin one with a fence, a start or a lock"
            ),
            Self::InEpoch(call) => {
                write!(f, "the window is in an epoch that {call} has begun: end that first")
            }
            Self::NeedsEpoch(call) => write!(f, "the window is in no epoch that {call} has begun"),
            Self::Locked(rank) => write!(f, "this rank has locked rank {rank} already"),
            Self::NotLocked(rank) => write!(f, "this rank has not locked rank {rank}"),
            Self::Size { bytes, room } => {
                write!(f, "{bytes} bytes do not fit in a destination of {room}")
            }
            Self::Type => f.write_str(
                "the datatypes of an atomic operation must all consist of one predefined type, \
                 which for a compare-and-swap is an integer, a truth value or a byte",
            ),
            Self::UserOp => f.write_str("an accumulate takes only predefined operations"),
            Self::NotDynamic => f.write_str("only a dynamic window has memory attached"),
            Self::Overlap(address) => {
                write!(f, "the memory overlaps what is attached at {address:#x}")
            }
            Self::NotAttached(address) => write!(f, "no memory is attached at {address:#x}"),
            Self::NoMemory { rank, bytes } => {
                write!(f, "rank {rank} has no memory for a window of {bytes} bytes")
            }
            Self::NotShared => f.write_str(
                "the ranks cannot share memory: split the communicator by node first, and under \
                 `ulimit -v` or `ulimit -f`, raise that",
            ),
            Self::Refused { rank, .. } => write!(f, "the arguments of rank {rank} were refused"),
            Self::Network(rank) => {
                write!(f, "the network has failed to carry a put or get to rank {rank}")
            }
        }
    }
}
