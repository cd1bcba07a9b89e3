//! What a rank's unfinished sends and receives stand for.

use rondo_core::rma::{COMPLETE_TAG, POST_TAG};
use rondo_core::runtime::{Awaits, Pending};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ItemKind {
    /// A send that the library would be free to buffer.
    Send,
    SynchronousSend,
    Receive,
    /// A send or a receive that is a step of a collective.
    Collective,
    /// A message that has arrived, and that no receive has taken.
    Unreceived,
    /// A start's wait for a target.
    Post,
    /// A wait for an origin.
    Complete,
    /// A step of a fence, or of freeing a window.
    Fence,
    /// A post that has arrived, and that no start has taken.
    UnusedPost,
    /// A partitioned send that waits for its own program.
    Unready,
    /// A partitioned send that waits for its receiver.
    PartitionedSend,
    PartitionedReceive,
    /// A partitioned send that no partitioned receive has matched.
    Announced,
}

impl ItemKind {
    pub fn is_on_window(self) -> bool {
        matches!(self, Self::Post | Self::Complete | Self::Fence | Self::UnusedPost)
    }

    /// The kind whose room in an answer it shares.
    pub fn family(self) -> Self {
        match self {
            Self::Unready | Self::PartitionedSend => Self::Send,
            Self::PartitionedReceive => Self::Receive,
            Self::Announced => Self::Unreceived,
            _ if self.is_on_window() => Self::Post,
            _ => self,
        }
    }

    /// Whether it is a step of a collective, which is no concern of the user's.
    pub fn is_step(self) -> bool {
        matches!(self, Self::Collective | Self::Fence)
    }

    /// Whether it has come from a peer, so that the rank cannot be waiting for it.
    pub fn has_arrived(self) -> bool {
        matches!(self, Self::Unreceived | Self::UnusedPost | Self::Announced)
    }

    pub fn of(pending: &Pending) -> Option<Self> {
        Some(match pending.awaits {
            Awaits::Ready => Self::Unready,
            Awaits::Claim if pending.partitioned => Self::Announced,
            Awaits::Message if pending.partitioned => Self::PartitionedReceive,
            _ if pending.partitioned => Self::PartitionedSend,
            Awaits::Claim if pending.in_collective => return None,
            Awaits::Claim => Self::Unreceived,
            _ if pending.in_collective => Self::Collective,
            _ if pending.synchronous => Self::SynchronousSend,
            Awaits::Receive | Awaits::Room => Self::Send,
            _ => Self::Receive,
        })
    }

    /// What the same means in the context of a window. Nobody waits for the sends there.
    pub fn on_window(pending: &Pending) -> Option<Self> {
        match (Self::of(pending)?, pending.tag) {
            (Self::Collective, _) => Some(Self::Fence),
            (Self::Receive, Some(POST_TAG)) => Some(Self::Post),
            (Self::Receive, Some(COMPLETE_TAG)) => Some(Self::Complete),
            (Self::Unreceived, Some(POST_TAG)) => Some(Self::UnusedPost),
            _ => None,
        }
    }
}

/// A line gives a kind by its place here, so new ones come last.
pub(super) const KINDS: [ItemKind; 13] = [
    ItemKind::Send,
    ItemKind::SynchronousSend,
    ItemKind::Receive,
    ItemKind::Collective,
    ItemKind::Unreceived,
    ItemKind::Post,
    ItemKind::Complete,
    ItemKind::Fence,
    ItemKind::UnusedPost,
    ItemKind::Unready,
    ItemKind::PartitionedSend,
    ItemKind::PartitionedReceive,
    ItemKind::Announced,
];
