//! Handles: two bits of storage class, four of kind, and 26 that are the library's own.

use std::fmt;

/// The bits of a handle that tell objects of one kind apart.
pub const PAYLOAD: u32 = (1 << 26) - 1;

/// How the object behind a handle is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// A constant of the ABI.
    Builtin = 1,
    /// In the engine.
    Direct = 2,
    /// In one of the library's tables.
    Indirect = 3,
}

/// What all handles that are C `int`s have in common.
pub trait Handle: Copy + Eq + fmt::Display + Send + Sync + 'static {
    /// The handle that names nothing.
    const NULL: Self;
    /// The name of [`Self::NULL`] in C.
    const NULL_NAME: &str;
    /// What the handle names, for messages.
    const NOUN: &str;
    /// The error class of a bad handle.
    const ERROR: i32;

    /// The handle with these bits.
    fn from_bits(bits: u32) -> Self;

    /// The handle's bits.
    fn bits(self) -> u32;

    /// The handle of an object of this kind.
    #[inline]
    fn new(storage: Storage, payload: u32) -> Self {
        Self::from_bits(Self::NULL.bits() | (storage as u32) << 30 | payload)
    }

    /// The payload, if the handle is of this kind and stored that way.
    #[inline]
    fn payload(self, storage: Storage) -> Option<u32> {
        let payload = self.bits() ^ Self::new(storage, 0).bits();
        (payload <= PAYLOAD).then_some(payload)
    }
}

macro_rules! handles {
    ($($type:ident $c:literal $noun:literal $null:ident $error:ident,)*) => {$(
        #[doc = concat!("`", $c, "`")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $type(pub u32);

        impl $type {
            pub(crate) const C_TYPE: &str = $c;
        }

        impl Handle for $type {
            const NULL: Self = crate::$null;
            const NULL_NAME: &str = concat!("MPI_", stringify!($null));
            const NOUN: &str = $noun;
            const ERROR: i32 = crate::$error;

            #[inline]
            fn from_bits(bits: u32) -> Self {
                Self(bits)
            }

            #[inline]
            fn bits(self) -> u32 {
                self.0
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{:#x}", self.0)
            }
        }
    )*};
}

handles! {
    CommHandle "MPI_Comm" "communicator" COMM_NULL ERR_COMM,
    DatatypeHandle "MPI_Datatype" "datatype" DATATYPE_NULL ERR_TYPE,
    ErrhandlerHandle "MPI_Errhandler" "error handler" ERRHANDLER_NULL ERR_ERRHANDLER,
    GroupHandle "MPI_Group" "group" GROUP_NULL ERR_GROUP,
    InfoHandle "MPI_Info" "info object" INFO_NULL ERR_INFO,
    KeyvalHandle "int" "attribute key" KEYVAL_INVALID ERR_KEYVAL,
    MessageHandle "MPI_Message" "matched message" MESSAGE_NULL ERR_REQUEST,
    OpHandle "MPI_Op" "operation" OP_NULL ERR_OP,
    RequestHandle "MPI_Request" "request" REQUEST_NULL ERR_REQUEST,
    SessionHandle "MPI_Session" "session" SESSION_NULL ERR_SESSION,
    WinHandle "MPI_Win" "window" WIN_NULL ERR_WIN,
}
