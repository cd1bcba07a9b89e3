//! The runtime of this process, and the count of those who use it.
//!
//! A *life* lasts from a start that finds no other user until the last one leaves. The process's first
//! start meets the other ranks, and so does the end of the world model. All else is local, so ranks may
//! have different numbers of lives.
//!
//! The runtime, its memory and its network endpoint are made by the first start and serve every
//! life. So objects and contexts stay valid and distinct, no packet is lost between two lives, and
//! nothing grows with their number. Between lives the profile is stored, and the process may exit
//! without failing the job.
//!
//! What a rank has written to shared memory outlasts it, but what it has given to the network may not.
//! So with a network the ranks *part* together: at the end of the world model if no rank has another
//! user then, or else as they exit. Until then the network's thread runs between lives too.

#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};

use rondo_core::runtime::{Context, Seat};

use crate::connect::Connections;
use crate::job::os::on_exit;
use crate::job::{HangMonitor, Job, JobError};
use crate::network::{self, NetworkControl};
use crate::node::{self, Notices};
use crate::profile::Profiler;
use crate::start::{Runtime, StartError};
use crate::{Collectives, Comm, Error, InPlace, Max, file, memory};

/// This process's membership of its job, and its runtime. It lasts as long as the process.
pub struct Process {
    /// The runtime.
    pub runtime: Runtime,
    /// The notices that any rank of this node has printed.
    pub notices: &'static Notices,
    job: &'static Job,
    /// A job on one node opens it only to reach another job.
    pub(crate) network: OnceLock<NetworkControl>,
    pub(crate) connections: Connections,
    threads: AtomicBool,
    /// Whether the world model has ended in this life, and no rank had another user then.
    ends_together: AtomicBool,
    /// Whether the launcher and the other ranks count on this one: from a start until it parts.
    is_joined: AtomicBool,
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
    /// Counts one more user of the runtime. The first start of a process waits for all ranks.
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
            let is_first = matches!(life, Life::Unstarted);
            let (process, users) = match std::mem::replace(life, Life::Failed) {
                Life::Unstarted => (Self::create()?, 0),
                Life::Started { process, users: 0 } => (process.begin_again()?, 0),
                Life::Started { process, users } => (process, users),
                Life::Failed => return Err(StartError::Again),
            };
            if users == 0 {
                process.runtime.waiter().helper.open(&process.runtime);
                if threads {
                    // SAFETY: there is no other user.
                    unsafe { process.allow_threads() };
                }
            }
            if is_first {
                let explain = |error| {
                    JobError::new(format!(
                        "cannot reach the job that has spawned this one: {error}"
                    ))
                };
                process.meet_parents().map_err(explain)?;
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
        let pieces = job.pieces();
        (seat.job, seat.pieces) = (job.id(), &pieces);
        let (local_rank, local_ranks) = job.place_on_node();
        let (shared, waiter) = node::attach(job, &settings, local_rank, local_ranks)?;
        let notices = shared.host().notices();
        let connections = Connections::new(shared.host().seen_from_outside(local_rank));
        let (transport, network) = network::attach(job, shared, waiter.alarm())?;
        let bytes = |pools: &_| Runtime::storage_bytes(pools, seat.size);
        let storage =
            memory::reserve_pools(&mut settings.memory, bytes).map_err(StartError::Memory)?;
        let probe = Profiler::new(&settings, job).map_err(StartError::Profile)?;
        let runtime = Runtime::new(&seat, &settings, storage, transport, waiter, probe)?;
        let (threads, ends_together, is_joined) = (false.into(), false.into(), true.into());
        let process = Self {
            runtime,
            notices,
            job,
            network: OnceLock::new(),
            connections,
            threads,
            ends_together,
            is_joined,
        };
        let process: &'static Self = Box::leak(Box::new(process));
        network.into_iter().for_each(|network| process.keep_network(network));
        if let Some(monitor) = HangMonitor::new(process) {
            process.runtime.waiter().report_to(monitor);
        }
        Profiler::align_clocks(&process.runtime, job)?;
        process.runtime.active_probe().inspect(|profiler| profiler.resume());
        Ok(process)
    }

    /// Keeps the network that has just been opened, until the process exits.
    pub(crate) fn keep_network(&self, network: NetworkControl) {
        self.network.get_or_init(|| network);
        // SAFETY: it has no preconditions. The handler runs before those that libfabric has
        // registered by now.
        unsafe { on_exit(exiting, std::ptr::null_mut()) };
    }

    fn begin_again(&'static self) -> Result<&'static Self, StartError> {
        if !self.is_joined.swap(true, Relaxed) {
            self.connections.identity.set_finished(false);
            self.job.rejoin()?;
            if let Some(network) = self.network.get() {
                network.resume(self.job, self.runtime.waiter().alarm())?;
            }
        }
        if let Some(profiler) = self.runtime.active_probe() {
            profiler.resume();
        }
        Ok(self)
    }

    /// The job.
    pub fn job(&self) -> &'static Job {
        self.job
    }

    /// Whether any thread may use the runtime. Once true, it stays so in all later lives.
    pub fn allows_threads(&self) -> bool {
        self.threads.load(Relaxed)
    }

    /// Makes every call take a lock from now on, unless the caller is inside the engine.
    ///
    /// # Safety
    /// Unless [`Process::allows_threads`], no other thread may be using the runtime.
    pub unsafe fn allow_threads(&'static self) {
        // Only a call from a reduction's function fails to enter.
        if self.allows_threads() || self.runtime.pending(|_| ()).is_err() {
            return;
        }
        // The helper takes the guard in another way once there is a lock.
        let helper = self.runtime.waiter().helper;
        let had_helper = helper.is_running();
        helper.close();
        self.runtime.allow_threads_between_calls();
        self.threads.store(true, Relaxed);
        helper.open(&self.runtime);
        if had_helper {
            helper.wake();
        }
    }

    /// Ends the world model together with all the other ranks. The caller still counts as a user.
    /// `kept` has the contexts of the other users, if there are any.
    pub fn finish_world(&'static self, kept: Option<&BTreeSet<Context>>) -> Result<(), Error> {
        match kept {
            Some(kept) => self.runtime.finish_in(|context| !kept.contains(&context))?,
            None => self.await_files().and_then(|()| self.runtime.finish())?,
        }
        // A rank that goes on in a session may yet need any other, in a later session of that one's.
        let mut goes_on = [u8::from(kept.is_some())];
        if self.job.needs_network() {
            Comm::world(&self.runtime).allreduce(InPlace, &mut goes_on, Max)?;
        }
        self.ends_together.store(goes_on == [0], Relaxed);
        Profiler::align_clocks(&self.runtime, self.job)
    }

    /// [`Process::finish_world`] and [`Process::leave`], for the only user.
    pub fn finish(&'static self) -> Result<(), Error> {
        self.finish_world(None).and_then(|()| self.leave())
    }

    /// Counts one user less, and the last one ends this life. After an error the caller still counts
    /// as a user, and with no users there is nothing to do.
    pub fn leave(&'static self) -> Result<(), Error> {
        let leave = |life: &mut Life| {
            if let Life::Started { users: users @ 1.., .. } = life {
                if *users == 1 {
                    self.end_life()?;
                }
                *users -= 1;
            }
            Ok(())
        };
        with_life(leave).unwrap_or(Err(Error::Reentered))
    }

    fn await_files(&self) -> Result<(), Error> {
        self.runtime.wait_until(|| file::background::is_idle().then_some(()))
    }

    fn end_life(&'static self) -> Result<(), Error> {
        self.await_files()?;
        self.runtime.complete_tasks()?;
        file::background::stop();
        self.runtime.waiter().helper.close();
        if let Some(profiler) = self.runtime.active_probe() {
            profiler.finish();
        }
        let ends_together = self.ends_together.swap(false, Relaxed);
        if ends_together || self.network.get().is_none() || EXITING.load(Relaxed) {
            self.part();
        }
        Ok(())
    }

    /// Lets the process exit. With a network, it first waits for all ranks to come here.
    fn part(&'static self) {
        let was_joined = self.is_joined.swap(false, Relaxed);
        if let Some(network) = self.network.get() {
            if was_joined {
                // An engine that has stopped for good has said why, and has nothing more to send.
                let _ = self.finish_links();
                network.suspend(self.job);
            }
            if EXITING.load(Relaxed) {
                network.close();
            }
        }
        if was_joined {
            self.connections.identity.set_finished(true);
            self.job.finish();
        }
    }
}

/// Closes the network, unless it is in use. A later exit handler that finishes then closes it.
///
/// A process that is failing does not wait to part, because the others may be waiting for it in a
/// later life. Its launcher ends the job.
extern "C" fn exiting(status: c_int, _: *mut c_void) {
    EXITING.store(true, Relaxed);
    if OWNER.load(Relaxed) == std::process::id()
        && let Ok(Life::Started { process, users: 0 }) = LIFE.try_lock().as_deref()
        && (status == 0 || !process.is_joined.load(Relaxed))
    {
        process.part();
    }
}
