//! What partitioned communication refuses.

use core::fmt;

/// Why a call on a partitioned request has failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PartitionError {
    /// A buffer was to have no partitions, or ones that do not divide it.
    Partitions(u32),
    /// A partition is not one of the request's.
    OutOfRange {
        /// The one that was given.
        partition: i64,
        /// How many there are.
        partitions: u32,
    },
    /// This partition has been marked ready already.
    ReadyTwice(u32),
    /// Partitions were to be marked ready in a request that is no partitioned send.
    NotASend,
    /// A request that is no partitioned receive was asked about a partition.
    NotAReceive,
    /// Partitions were to be marked ready in a send that has not been started.
    Inactive,
    /// A request was to be cancelled or freed before it was completed.
    Active,
    /// The two ends have buffers of different sizes.
    Sizes {
        /// The bytes of the send.
        sent: u64,
        /// The bytes of the receive.
        room: u64,
    },
}

impl fmt::Display for PartitionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Partitions(partitions) => {
                write!(f, "the buffer cannot be cut into {partitions} equal partitions")
            }
            Self::OutOfRange { partition, partitions } => {
                let last = partitions - 1;
                write!(f, "there is no partition {partition}: the request has 0 to {last}")
            }
            Self::ReadyTwice(partition) => {
                write!(f, "partition {partition} is marked ready twice after one MPI_Start")
            }
            Self::NotASend => f.write_str("the request is not from MPI_Psend_init"),
            Self::NotAReceive => f.write_str("the request is not from MPI_Precv_init"),
            Self::Inactive => f.write_str("the request is not active: call MPI_Start first"),
            Self::Active => f.write_str(
                "a partitioned request cannot be cancelled or freed while it is active: complete it first",
            ),
            Self::Sizes { sent, room } => write!(
                f,
                "the partitioned send has {sent} bytes in all and its receive {room}, and they must be equal"
            ),
        }
    }
}
