//! The runtime's type on Linux, and why it may fail to start.

use std::{fmt, io};

use rondo_core::net::Routed;
use rondo_core::seam::Shell;
use rondo_core::shm::{Layout, SharedMemory};

use crate::Error;
use crate::job::JobError;
use crate::network::{NetworkError, NetworkTransport};
use crate::node::LinuxHost;
use crate::profile::Profiler;
use crate::wait::Futex;

/// The Linux shell's choice for each seam.
#[derive(Debug)]
pub enum Linux {}

impl Shell for Linux {
    type Transport = Routed<SharedMemory<LinuxHost>, NetworkTransport>;
    type Waiter = Futex;
    type Probe = Profiler;

    fn locate() -> rondo_core::grid::Location {
        crate::hardware::locate()
    }

    fn piece(kind: crate::Hardware) -> Option<u32> {
        crate::hardware::piece(kind)
    }
}

/// The core's runtime on Linux.
pub type Runtime = rondo_core::runtime::Runtime<Linux>;

/// Why a rank could not start.
#[non_exhaustive]
pub enum StartError {
    /// This process has started before.
    Again,
    /// The rank could not join its job.
    Job(JobError),
    /// The node has more ranks than shared memory supports.
    TooManyRanks(u32),
    /// The job needs the network, and cannot use it.
    Network(NetworkError),
    /// Address space could not be reserved.
    Memory(io::Error),
    /// The profile could not be started.
    Profile(io::Error),
    /// The core refused the settings.
    Core(Error),
}

impl From<JobError> for StartError {
    fn from(error: JobError) -> Self {
        Self::Job(error)
    }
}

impl From<NetworkError> for StartError {
    fn from(error: NetworkError) -> Self {
        Self::Network(error)
    }
}

impl From<Error> for StartError {
    fn from(error: Error) -> Self {
        Self::Core(error)
    }
}

impl fmt::Display for StartError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Again => f.write_str("a process can start MPI only once"),
            Self::Job(error) => error.fmt(f),
            Self::TooManyRanks(ranks) => write!(
                f,
                "{ranks} ranks on one node are more than the limit of {}",
                Layout::MAX_RANKS
            ),
            Self::Network(error) => error.fmt(f),
            Self::Memory(error) => write!(
                f,
                "cannot reserve address space ({error}): raise ulimit -v, or lower eager_memory"
            ),
            Self::Profile(error) => write!(f, "cannot start the profile: {error}"),
            Self::Core(error) => error.fmt(f),
        }
    }
}

rondo_core::impl_error!(StartError);
