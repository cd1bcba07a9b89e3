//! What can be wrong with the members of a new group or communicator.

use core::fmt;

/// Why a group or a communicator cannot be made.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum GroupError {
    /// A rank is not in the group.
    Rank {
        /// The rank that was given.
        rank: u32,
        /// The size of the group.
        size: u32,
    },
    /// This rank was named twice.
    Repeated(u32),
    /// A range's stride does not lead from its first rank towards its last.
    Range {
        /// The first rank.
        first: i32,
        /// The last.
        last: i32,
        /// The stride.
        stride: i32,
    },
    /// This world rank is in the group, but not in the communicator.
    Outsider(u32),
    /// The calling rank is not in the group.
    Absent,
    /// The members of a group did not all give that group.
    Disagreement,
    /// This world rank is on both sides of an intercommunicator.
    Overlap(u32),
    /// The leader with this rank could not reach the other side's.
    NoContact(u32),
    /// The call needs an intercommunicator.
    NotInter,
    /// The call needs an intracommunicator.
    NotIntra,
    /// A member could not reach another job.
    #[doc(hidden)]
    NoLink,
    /// A member belongs to another job, from which this process has disconnected.
    #[doc(hidden)]
    Parted,
}

impl fmt::Display for GroupError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Rank { rank, size } => {
                write!(f, "rank {} is not in a group of {size} ranks", rank.cast_signed())
            }
            Self::Repeated(rank) => write!(f, "rank {rank} is named twice, and may be only once"),
            Self::Range { first, last, stride } => {
                write!(f, "a stride of {stride} does not lead from rank {first} to rank {last}")
            }
            Self::Outsider(rank) => {
                write!(f, "the group has world rank {rank}, which is not in the communicator")
            }
            Self::Absent => f.write_str("the calling rank must be in the group"),
            Self::Disagreement => {
                f.write_str("all members of the group must give that same group, and some did not")
            }
            Self::Overlap(rank) => {
                write!(f, "world rank {rank} is in both groups, which must be disjoint")
            }
            Self::NoContact(leader) => write!(
                f,
                "the leader, rank {leader}, gave no valid peer communicator, remote leader and tag"
            ),
            Self::NotInter => f.write_str("the communicator must be an intercommunicator"),
            Self::NotIntra => f.write_str("the communicator must not be an intercommunicator"),
            Self::NoLink => f.write_str("a member of the two groups cannot reach the other job"),
            Self::Parted => f.write_str("the group has a process that has been disconnected"),
        }
    }
}

crate::impl_error!(GroupError);

impl From<GroupError> for super::Error {
    fn from(error: GroupError) -> Self {
        Self::Group(error)
    }
}
