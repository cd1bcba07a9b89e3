//! Why a call on a file failed.

use core::fmt;

macro_rules! causes {
    ($($name:ident $sentence:literal,)*) => {
        /// What went wrong.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Cause {
            $(#[doc = $sentence] $name,)*
        }

        impl Cause {
            pub(crate) const ALL: &[Self] = &[$(Self::$name),*];

            fn sentence(self) -> &'static str {
                concat!($($sentence, "\n"),*).lines().nth(self as usize).unwrap_or_default()
            }
        }
    };
}

causes! {
    System "the file system has reported an error",
    NoProgress "the file system takes no more bytes, and gives no reason",
    NoLocks "atomic mode needs byte-range locks that all nodes see, and the file system has none",
    NoMemory "there is no room for a buffer: raise object_memory, or lower cb_buffer_size",
    Refused "the arguments of the call were refused",
    PastEnd "the file ends before the data does",
    NotSame "the ranks have given different values where all must give the same",
    NoDirection "the access mode needs exactly one of RDONLY, WRONLY and RDWR",
    CreateReadOnly "the access mode RDONLY does not go with CREATE or EXCL",
    SequentialBothWays "the access mode SEQUENTIAL does not go with RDWR",
    NotReadable "the file is open for writing only",
    NotWritable "the file is open for reading only",
    Sequential "a file in sequential mode has only reads and writes at the shared pointer",
    NotSequential "only a file in sequential mode has a current displacement",
    Offset "an offset or a size is negative, or beyond the largest that a file can have",
    PartialEtype "the data is not a whole number of the view's etypes",
    Filetype "the filetype is not a whole number of etypes, or its extent is negative",
    EmptyView "the view has no bytes to write to",
}

/// A failure of a call on a file. The shell adds the file's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileError {
    /// What went wrong.
    pub cause: Cause,
    /// The file system's own number for it, the shell's for a refusal, or 0.
    pub code: i32,
    /// The rank that it happened on, if that is another one.
    pub rank: Option<u32>,
}

impl FileError {
    /// The error of a rank that has bad arguments, with a number that the other ranks are told.
    pub fn refusal(code: i32) -> Self {
        Self { cause: Cause::Refused, code, rank: None }
    }
}

impl From<Cause> for FileError {
    fn from(cause: Cause) -> Self {
        Self { cause, code: 0, rank: None }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.sentence())
    }
}
