//! The runtime of this process, and the count of those who use it.
//!
//! A *life* lasts from a start that finds no other user to the finish of the last one. All ranks
//! begin a life together and end it together, so they must all have the same number of lives.
//!
//! The runtime, its memory and its network endpoint are made by the first start and serve every
//! life. So objects and contexts stay valid and distinct, no packet is lost between two lives, and
//! nothing grows with their number. Between lives no thread of Rondo's runs, the profile is stored,
//! and the process may exit without failing the job.

#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use rondo_core::runtime::Seat;

use crate::job::{HangMonitor, Job};
use crate::network::{self, NetworkControl};
use crate::node::{self, Notices};
use crate::profile::Profiler;
use crate::start::{Runtime, StartError};
use crate::{Error, file, memory};

/// This process's membership of its job, and its runtime. It lasts as long as the process.
pub struct Process {
    /// The runtime.
    pub runtime: Runtime,
    /// The notices that any rank of this node has printed.
    pub notices: &'static Notices,
    job: &'static Job,
    network: Option<NetworkControl>,
    threads: AtomicBool,
}

enum Life {
    Unstarted,
    /// There are no users between two lives.
    Started {
        process: &'static Process,
        users: u64,
    },
    /// A start has failed halfway, and the other ranks will not meet this one again.
    Failed,
}

// SAFETY: a life begins and ends under the lock, with no other user. Users that share a life without
// threads keep their calls apart, as `Process::start` requires.
unsafe impl Send for Life {}

static LIFE: Mutex<Life> = Mutex::new(Life::Unstarted);
/// The id of the process that made the first start. Its children have a copy of [`LIFE`].
static OWNER: AtomicU32 = AtomicU32::new(0);
/// Whether [`exiting`] has run.
static EXITING: AtomicBool = AtomicBool::new(false);

/// Runs `change` under the lock. Gives `None` to a callback or signal handler of the thread that
/// holds it, which would otherwise wait for itself.
fn with_life<R>(change: impl FnOnce(&mut Life) -> R) -> Option<R> {
    thread_local!(static INSIDE: Cell<bool> = const { Cell::new(false) });
    (!INSIDE.replace(true)).then(|| {
        let result = change(&mut LIFE.lock().unwrap_or_else(PoisonError::into_inner));
        INSIDE.set(false);
        result
    })
}

impl Process {
    /// Counts one more user of the runtime. If there is no other, it waits for all ranks to start.
    ///
    /// With `threads`, every call takes a lock from now on, and any thread may use the runtime. That
    /// is granted only to a start that begins a life: while there are other users, one of them may
    /// be inside a call that took no lock. [`Process::allows_threads`] gives the outcome. Without
    /// threads, the users must see to it that no two calls overlap.
    pub fn start(threads: bool) -> Result<&'static Self, StartError> {
        let own = std::process::id();
        if OWNER.compare_exchange(0, own, Relaxed, Relaxed).is_err_and(|owner| owner != own) {
            return Err(StartError::Again);
        }
        let start = |life: &mut Life| {
            let (process, users) = match std::mem::replace(life, Life::Failed) {
                Life::Unstarted => (Self::create()?, 0),
                Life::Started { process, users: 0 } => (process.begin_again()?, 0),
                Life::Started { process, users } => (process, users),
                Life::Failed => return Err(StartError::Again),
            };
            if users == 0 {
                if threads {
                    process.runtime.allow_threads_between_calls();
                    process.threads.store(true, Relaxed);
                }
                process.runtime.waiter().helper.open(&process.runtime);
            }
            *life = Life::Started { process, users: users + 1 };
            Ok(process)
        };
        with_life(start).unwrap_or(Err(Error::Reentered.into()))
    }

    fn create() -> Result<&'static Self, StartError> {
        let job: &'static Job = Box::leak(Box::new(Job::join()?));
        let mut settings = job.settings().clone();
        let mut seat = Seat::new(job.rank(), job.size());
        (seat.nodes, seat.crowded) = (job.nodes(), job.crowded());
        let (local_rank, local_ranks) = job.place_on_node();
        let (shared, waiter) = node::attach(job, &settings, local_rank, local_ranks)?;
        let notices = shared.host().notices();
        let (transport, network) = network::attach(job, shared, waiter.alarm())?;
        let bytes = |pools: &_| Runtime::storage_bytes(pools, seat.size);
        let storage =
            memory::reserve_pools(&mut settings.memory, bytes).map_err(StartError::Memory)?;
        let probe = Profiler::new(&settings, seat.rank, seat.size).map_err(StartError::Profile)?;
        let runtime = Runtime::new(&seat, &settings, storage, transport, waiter, probe)?;
        if network.is_some() {
            // SAFETY: it has no preconditions. The handler runs before those that libfabric has
            // registered by now.
            unsafe { libc::atexit(exiting) };
        }
        let threads = AtomicBool::new(false);
        let process: &'static Self =
            Box::leak(Box::new(Self { runtime, notices, job, network, threads }));
        if let Some(monitor) = HangMonitor::new(process) {
            process.runtime.waiter().report_to(monitor);
        }
        Ok(process)
    }

    fn begin_again(&'static self) -> Result<&'static Self, StartError> {
        self.job.rejoin()?;
        if let Some(network) = &self.network {
            network.resume(self.job, self.runtime.waiter().alarm())?;
        }
        if let Some(profiler) = self.runtime.active_probe() {
            profiler.resume();
        }
        Ok(self)
    }

    /// The job.
    pub fn job(&self) -> &Job {
        self.job
    }

    /// Whether any thread may use the runtime. Once true, it stays so in all later lives.
    pub fn allows_threads(&self) -> bool {
        self.threads.load(Relaxed)
    }

    /// Counts one user less. The last one ends this life, together with all the other ranks. After
    /// an error the caller still counts as a user, and with no users there is nothing to do.
    pub fn finish(&self) -> Result<(), Error> {
        self.finish_if(|| true).map(drop)
    }

    /// As [`Process::finish`], but the last user first asks `ready`, and remains a user if that says
    /// no. Gives that answer.
    pub(crate) fn finish_if(&self, ready: impl FnOnce() -> bool) -> Result<bool, Error> {
        let finish = |life: &mut Life| {
            if let Life::Started { users: users @ 1.., .. } = life {
                if *users == 1 {
                    if !ready() {
                        return Ok(false);
                    }
                    self.end_life()?;
                }
                *users -= 1;
            }
            Ok(true)
        };
        with_life(finish).unwrap_or(Err(Error::Reentered))
    }

    fn end_life(&self) -> Result<(), Error> {
        self.runtime.wait_until(|| file::background::is_idle().then_some(()))?;
        self.runtime.finish()?;
        file::background::stop();
        self.runtime.waiter().helper.close();
        if let Some(network) = &self.network {
            network.suspend(self.job);
            if EXITING.load(Relaxed) {
                network.close();
            }
        }
        if let Some(profiler) = self.runtime.active_probe() {
            profiler.finish();
        }
        self.job.finish();
        Ok(())
    }
}

/// Closes the network, unless it is in use. A later exit handler that finishes then closes it.
extern "C" fn exiting() {
    EXITING.store(true, Relaxed);
    if OWNER.load(Relaxed) == std::process::id()
        && let Ok(Life::Started { process, users: 0 }) = LIFE.try_lock().as_deref()
        && let Some(network) = &process.network
    {
        network.close();
    }
}
