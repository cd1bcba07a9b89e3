//! MPI-IO (MPI 4.1, chapter 14). Every decision is made here, and a [`Storage`] makes the system calls.
//!
//! A rank sees a file through a [`View`], as a stream of bytes. A *position* counts bytes of that
//! stream, and an *offset* bytes of the file. A *piece* is a stretch of the stream that is consecutive
//! in the file too.
//!
//! | Module | Has |
//! |---|---|
//! | `file`, `pointers` | an open file, and its calls that move no data |
//! | `access` | from a read or a write to a [`Transfer`] |
//! | `alone` | one rank's transfer: piece by piece, or through a sieve |
//! | `plan`, `exchange`, `coverage` | a collective transfer through aggregators |
//! | `vote` | how all ranks come to the same result |

mod access;
mod alone;
mod coverage;
mod exchange;
mod file;
mod hints;
mod mode;
mod plan;
mod pointers;
mod storage;
mod view;
mod vote;

pub use self::access::{Direction, Joint, Place, Transfer};
pub use self::file::File;
pub use self::hints::Hints;
pub use self::mode::Mode;
pub use self::pointers::Whence;
pub use self::storage::{Fault, Lock, Storage};
pub use self::view::View;
pub use crate::error::{Cause, FileError};
pub use crate::runtime::NodeWords;
