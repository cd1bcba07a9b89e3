//! Handles, as the library knows them. Each ABI has its own way to write one.

use std::fmt;

use super::names::*;

/// A kind of handle. It is known by the set of its predefined ones.
pub trait Kind: Name {
    /// The name of the null handle, without `MPI_`.
    const NULL_NAME: &str;
    /// What the handle names, for messages.
    const NOUN: &str;
    /// The error class of a bad handle.
    const ERROR: Class;
    /// Whether a handle can be [`Id::Engine`].
    const IN_ENGINE: bool;
}

/// What a handle names. A number has at most [`Id::BITS`] bits, so that it fits a Fortran integer
/// together with its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Id<K> {
    Null,
    Predefined(K),
    /// An object in the table of its kind, if that still has it.
    Object(u32),
    /// A request or a message of the engine's, if that still has it.
    Engine(u32),
    /// Nothing that the library has given out.
    Unknown,
}

impl<K> Id<K> {
    pub const BITS: u32 = rondo::raw::RequestId::BITS;
}

/// A handle. Two are equal if they name the same.
#[derive(Clone, Copy, Debug)]
pub struct Handle<K> {
    pub id: Id<K>,
    /// As the program wrote it, for messages. It is 0 in a handle that the library has made.
    pub spelling: usize,
}

impl<K> Handle<K> {
    pub const NULL: Self = Self::new(Id::Null);

    #[inline(always)]
    pub const fn new(id: Id<K>) -> Self {
        Self { id, spelling: 0 }
    }

    #[inline(always)]
    pub(crate) fn is_null(&self) -> bool {
        matches!(self.id, Id::Null)
    }
}

impl<K: Kind> From<K> for Handle<K> {
    #[inline(always)]
    fn from(name: K) -> Self {
        Self::new(Id::Predefined(name))
    }
}

impl<K: Kind> PartialEq for Handle<K> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl<K> fmt::Display for Handle<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.spelling)
    }
}

macro_rules! kinds {
    ($($handle:ident: $kind:ident $null:ident $noun:literal $error:ident $in_engine:literal,)*) => {$(
        pub type $handle = Handle<$kind>;

        impl Kind for $kind {
            const NULL_NAME: &str = stringify!($null);
            const NOUN: &str = $noun;
            const ERROR: Class = Class::$error;
            const IN_ENGINE: bool = $in_engine;
        }
    )*};
}

kinds! {
    CommHandle: Comms COMM_NULL "communicator" ERR_COMM false,
    DatatypeHandle: Datatypes DATATYPE_NULL "datatype" ERR_TYPE false,
    ErrhandlerHandle: Errhandlers ERRHANDLER_NULL "error handler" ERR_ERRHANDLER false,
    FileHandle: Files FILE_NULL "file" ERR_FILE false,
    GroupHandle: Groups GROUP_NULL "group" ERR_GROUP false,
    InfoHandle: Infos INFO_NULL "info object" ERR_INFO false,
    KeyvalHandle: Keyvals KEYVAL_INVALID "attribute key" ERR_KEYVAL false,
    MessageHandle: Messages MESSAGE_NULL "matched message" ERR_REQUEST true,
    OpHandle: Ops OP_NULL "operation" ERR_OP false,
    RequestHandle: Requests REQUEST_NULL "request" ERR_REQUEST true,
    SessionHandle: Sessions SESSION_NULL "session" ERR_SESSION false,
    WinHandle: Wins WIN_NULL "window" ERR_WIN false,
}

/// A handle of one of the kinds that a callback or a call in progress may refer to.
#[derive(Clone, Copy, Debug)]
pub enum AnyHandle {
    Comm(CommHandle),
    Datatype(DatatypeHandle),
    Op(OpHandle),
    Win(WinHandle),
}

/// A handle of one of the kinds that have an error handler.
#[derive(Clone, Copy, Debug)]
pub enum Culprit {
    Comm(CommHandle),
    File(FileHandle),
    Session(SessionHandle),
    Win(WinHandle),
}
