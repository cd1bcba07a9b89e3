//! Starting and ending a rank.

use std::sync::atomic::{AtomicBool, Ordering};
use std::{fmt, io};

use rondo_core::net::Routed;
use rondo_core::runtime::Seat;
use rondo_core::seam::Shell;
use rondo_core::shm::{Layout, SharedMemory};

use crate::job::{Job, JobError, Watch};
use crate::network::{self, Membership, Network, NetworkError};
use crate::node::{self, Node, Notices};
use crate::profile::Recorder;
use crate::wait::Futex;
use crate::{Error, memory};

/// The Linux shell's choice for each seam.
#[derive(Debug)]
pub enum Linux {}

impl Shell for Linux {
    type Transport = Routed<SharedMemory<Node>, Network>;
    type Waiter = Futex;
    type Probe = Recorder;

    fn locate() -> rondo_core::grid::Location {
        crate::hardware::locate()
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

/// This process's membership of its job, and its runtime. It lasts as long as the process.
pub struct Process {
    /// The runtime.
    pub runtime: Runtime,
    /// The notices that any rank of this node has printed.
    pub notices: &'static Notices,
    job: &'static Job,
    network: Option<Membership>,
}

impl Process {
    /// Joins the job. With `threads`, every call takes a lock, and any thread may use the runtime.
    pub fn start(threads: bool) -> Result<&'static Self, StartError> {
        static STARTED: AtomicBool = AtomicBool::new(false);
        if STARTED.swap(true, Ordering::Relaxed) {
            return Err(StartError::Again);
        }
        let job: &'static Job = Box::leak(Box::new(Job::join()?));
        let mut settings = job.settings().clone();
        let mut seat = Seat::new(job.rank(), job.size());
        (seat.nodes, seat.crowded) = (job.nodes(), job.crowded());
        let (local_rank, local_ranks) = job.place_on_node();
        let (near, waiter) = node::attach(job, &settings, local_rank, local_ranks)?;
        let notices = near.host().notices();
        let (transport, network) = network::attach(job, near, waiter.alarm())?;
        let bytes = |pools: &_| Runtime::storage_bytes(pools, seat.size);
        let storage =
            memory::reserve_pools(&mut settings.memory, bytes).map_err(StartError::Memory)?;
        let probe = Recorder::new(&settings, seat.rank, seat.size).map_err(StartError::Profile)?;
        let mut runtime = Runtime::new(&seat, &settings, storage, transport, waiter, probe)?;
        if threads {
            runtime.allow_threads();
        }
        let process: &'static Self = Box::leak(Box::new(Self { runtime, notices, job, network }));
        if let Some(watch) = Watch::new(process, threads) {
            process.runtime.waiter().report_to(watch);
        }
        Ok(process)
    }

    /// The job.
    pub fn job(&self) -> &Job {
        self.job
    }

    /// Leaves the job, together with all the other ranks.
    pub fn finish(&self) -> Result<(), Error> {
        self.runtime.finish()?;
        if let Some(network) = &self.network {
            network.leave(self.job);
        }
        if let Some(recorder) = self.runtime.active_probe() {
            recorder.finish();
        }
        self.job.finish();
        Ok(())
    }
}
