//! Why a call failed. Building an error is never on the path of a call that succeeds.

use std::fmt::Display;

use rondo_core::arguments::ArgumentError;

use super::*;
use crate::file::File;
use crate::session::Session;

pub type Result<T = ()> = std::result::Result<T, Error>;

/// A pointer, so that a `Result` fits in a register.
#[derive(Clone)]
pub struct Error(pub(crate) Box<Failure>);

#[derive(Clone)]
pub(crate) struct Failure {
    /// An error class with a sentence, or a code from one of the program's callbacks with none.
    pub(crate) code: Code,
    /// Names the argument and its value, but not the call.
    pub(crate) sentence: Option<String>,
    /// Whose handler hears of it, if not that of the call's file, window or first communicator.
    pub(crate) culprit: Option<Culprit>,
    /// Keeps a culprit that has been closed until then.
    pub(crate) file: Option<Held<File>>,
}

impl Error {
    #[cold]
    #[inline(never)]
    pub fn new<S: Display>(class: Class, sentence: impl FnOnce() -> S) -> Self {
        let (code, sentence) = (class.into(), Some(sentence().to_string()));
        Self(Box::new(Failure { code, sentence, culprit: None, file: None }))
    }

    /// Passes on what one of the program's callbacks returned.
    pub(crate) fn check(code: Code) -> Result {
        match code {
            Code::SUCCESS => Ok(()),
            code => {
                Err(Self(Box::new(Failure { code, sentence: None, culprit: None, file: None })))
            }
        }
    }

    /// Sends the error to the handler of `comm`.
    pub(crate) fn on(mut self, comm: CommHandle) -> Self {
        self.0.culprit = Some(Culprit::Comm(comm));
        self
    }

    /// Sends the error to the handler of `window`.
    pub(crate) fn on_window(mut self, window: WinHandle) -> Self {
        self.0.culprit = Some(Culprit::Win(window));
        self
    }

    /// Sends the error to the handler of `session`.
    pub(crate) fn on_session(mut self, session: &Named<Session>) -> Self {
        self.0.culprit = Some(Culprit::Session(session.handle()));
        self
    }

    /// The number by which the other ranks of a collective call learn the class of this error.
    pub(crate) fn refusal_code(&self) -> i32 {
        let Code::Predefined { class, .. } = self.0.code else { return 0 };
        class.index() as i32
    }

    /// Sends the error to the handler of `file`.
    pub(crate) fn on_file(mut self, file: &Named<File>) -> Self {
        (self.0.culprit, self.0.file) = (Some(Culprit::File(file.handle())), Some(file.hold()));
        self
    }
}

impl From<rondo::Error> for Error {
    #[cold]
    #[inline(never)]
    fn from(error: rondo::Error) -> Self {
        use rondo::Error::*;
        let class = match error {
            Rank { .. } => ERR_RANK,
            Root { .. } => ERR_ROOT,
            Tag(_) => ERR_TAG,
            Truncated { .. } => ERR_TRUNCATE,
            Length { .. } | Counts { .. } | TooLarge => ERR_COUNT,
            WrongCommunicator => ERR_COMM,
            Stale => ERR_REQUEST,
            NoRequests(_) | NoEnvelopes(_) | NoScratch(_) | NoMemory(_) => ERR_NO_MEM,
            BadPacket(_) => ERR_INTERN,
            Op(_) => ERR_OP,
            Group(error) => crate::group::class_of(error),
            Grid(error) => crate::topology::error_class(error),
            File(error) => crate::file::class_of(error),
            Window(error) => crate::window::class_of(error),
            Partition(error) => crate::p2p::partitioned::class_of(error),
            Signature(_) => return Self::new(ERR_TYPE, || runtime().explain(error)),
            Argument(error) => class_of(error),
            _ => ERR_OTHER,
        };
        Self::new(class, || error)
    }
}

/// The class behind another rank's [`Error::refusal_code`].
pub(crate) fn class_of_refusal(code: i32) -> Class {
    Class::ALL.get(code as usize).copied().filter(|&class| class != SUCCESS).unwrap_or(ERR_OTHER)
}

fn class_of(error: ArgumentError) -> Class {
    use ArgumentError::*;
    match error {
        Overlap | InPlaceAcrossGroups | NoBuffer(_) | BufferFull { .. } => ERR_BUFFER,
        OwnSize { sent, room } if sent > room => ERR_TRUNCATE,
        OwnSize { .. } => ERR_COUNT,
        ScanAcrossGroups => ERR_COMM,
        RootAcrossGroups => ERR_ROOT,
        NotPersistent | Active => ERR_REQUEST,
        NoCopy(_) => ERR_NO_MEM,
        _ => ERR_ARG,
    }
}

impl From<rondo_core::store::OutOfMemory> for Error {
    fn from(error: rondo_core::store::OutOfMemory) -> Self {
        Self::new(ERR_NO_MEM, || error)
    }
}

/// `error!(ERR_RANK, "dest is {dest}")`. What the sentence names is moved, not borrowed, so that it
/// can stay in registers.
macro_rules! error {
    ($class:ident, $($sentence:tt)+) => {
        $crate::frame::Error::new($crate::frame::Class::$class, move || format!($($sentence)+))
    };
}

/// `ensure!(tag >= 0, ERR_TAG, "tag is {tag}")` returns that error unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            return Err($crate::frame::error!($($error)+));
        }
    };
}

pub(crate) use {ensure, error};
