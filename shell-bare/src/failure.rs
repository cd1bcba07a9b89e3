//! Why a rank's program gives up.

use core::fmt;

use rondo_core::pmu::{self, EventSelect};
use rondo_core::{Error, grid};

/// What a program returns. A failure on any rank is printed, and ends the job with status 1.
pub type Result<T = ()> = core::result::Result<T, Failure>;

/// Any error of this shell, of the core, or of the program. `?` converts them all.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Failure {
    /// A call on a communicator failed.
    Core(Error),
    /// No free range of the machine's memory is large enough.
    Memory {
        /// The bytes that were asked for.
        wanted: usize,
        /// The size of the largest free range.
        largest: usize,
    },
    /// CPUID shows no performance counters.
    NoPmu,
    /// An event cannot be named or counted.
    Pmu(pmu::Error),
    /// An event counts only in user mode, which never runs here.
    UserOnly(EventSelect),
    /// The program's own words.
    Message(&'static str),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Core(error)
    }
}

impl From<grid::Error> for Failure {
    fn from(error: grid::Error) -> Self {
        Self::Core(error.into())
    }
}

impl From<pmu::Error> for Failure {
    fn from(error: pmu::Error) -> Self {
        Self::Pmu(error)
    }
}

impl From<&'static str> for Failure {
    fn from(message: &'static str) -> Self {
        Self::Message(message)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Core(error) => error.fmt(f),
            Self::Memory { wanted, largest } => write!(
                f,
                "no room for {wanted} bytes, because the largest free range has {largest}: give the \
                 machine more memory, or use fewer ranks or smaller pools"
            ),
            Self::NoPmu => f.write_str(
                "CPUID shows no performance counters, as under emulation or without a virtual PMU",
            ),
            Self::Pmu(error) => error.fmt(f),
            Self::UserOnly(event) => write!(
                f,
                "the event {event} counts only in user mode, and everything here runs in ring 0: \
                 leave out :u"
            ),
            Self::Message(message) => f.write_str(message),
        }
    }
}

rondo_core::impl_error!(Failure);
