//! Arguments that only a language with raw buffers, intercommunicators or buffered sends can give.

use core::fmt;

/// Why a call's arguments do not go together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ArgumentError {
    /// One buffer was given for both sides of a collective.
    Overlap,
    /// The two sides of a collective give this rank's own block different sizes.
    OwnSize {
        /// The bytes that it sends.
        sent: u64,
        /// The bytes that it receives.
        room: u64,
    },
    /// A collective on an intercommunicator was to be in place.
    InPlaceAcrossGroups,
    /// A scan was called on an intercommunicator.
    ScanAcrossGroups,
    /// A root that only an intercommunicator has was given on an intracommunicator.
    RootAcrossGroups,
    /// A request was to be started that is not persistent.
    NotPersistent,
    /// A persistent request was to be started that has not been completed.
    Active,
    /// No buffer is attached for a buffered send of this many bytes.
    NoBuffer(u64),
    /// The attached buffer has no room for a buffered send.
    BufferFull {
        /// The size of the buffer.
        size: u64,
        /// The size of the message.
        bytes: u64,
    },
    /// There is no memory for a copy of a message of this many bytes.
    NoCopy(u64),
}

impl fmt::Display for ArgumentError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Overlap => f.write_str("sendbuf and recvbuf overlap: use MPI_IN_PLACE"),
            Self::OwnSize { sent, room } => write!(
                f,
                "sendcount makes {sent} bytes and recvcount {room}: both are what one rank gets"
            ),
            Self::InPlaceAcrossGroups => {
                f.write_str("sendbuf cannot be MPI_IN_PLACE on an intercommunicator")
            }
            Self::ScanAcrossGroups => {
                f.write_str("comm is an intercommunicator, which has no scans")
            }
            Self::RootAcrossGroups => {
                f.write_str("root can be MPI_ROOT or MPI_PROC_NULL only on an intercommunicator")
            }
            Self::NotPersistent => f.write_str("the request is not persistent"),
            Self::Active => f.write_str("the request is active: complete it first"),
            Self::NoBuffer(bytes) => {
                write!(f, "no buffer for {bytes} bytes is attached: call MPI_Buffer_attach first")
            }
            Self::BufferFull { size, bytes } => write!(
                f,
                "the attached buffer of {size} bytes has no room for {bytes} more and their \
                 MPI_BSEND_OVERHEAD: attach a larger one, or MPI_BUFFER_AUTOMATIC"
            ),
            Self::NoCopy(bytes) => write!(f, "there is no room for a copy of {bytes} bytes"),
        }
    }
}
