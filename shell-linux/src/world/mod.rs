//! The start and end of a Rust program's part in a job.

mod names;
mod shared;
mod spawn;

use std::ffi::{c_int, c_void};
use std::ops::Deref;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rondo_core::runtime::Communicator;

pub use self::names::Named;
pub use self::shared::{Shareable, Shared, init_threaded};
use crate::job::os::{host_name, on_exit};
use crate::process::Process;
use crate::{Comm, Error, StartError};

/// The exit status of a job in which a rank panics, as of any Rust program.
const PANICKED: i32 = 101;
/// How often a rank that waits to finish asks whether the others are stuck.
const ROLL_CALL: Duration = Duration::from_millis(500);

/// The communicator of all ranks. Dropping it ends this rank's part in the job, which waits for
/// the other ranks to do the same.
///
/// If they cannot, because they all wait in MPI and no message has moved for a second, the drop
/// returns. That is how an error that `main` returns on one rank comes to be printed, and ends the
/// job with status 1. If the process then exits with status 0, it goes on waiting.
pub struct World {
    comm: Comm,
    parent: Mutex<Option<Communicator>>,
    process: &'static Process,
}

/// Joins the job that this process was started in, or makes it a job of one rank.
///
/// From then on, a panic in any thread ends the whole job. Only this thread can call MPI: see
/// [`init_threaded`] for more.
pub fn init() -> Result<World, StartError> {
    start(false)
}

fn start(threads: bool) -> Result<World, StartError> {
    static STARTED: AtomicBool = AtomicBool::new(false);
    if STARTED.swap(true, Ordering::Relaxed) {
        return Err(StartError::Again);
    }
    let process = Process::start(threads)?;
    if threads {
        // The runtime may have had another user, who has kept it to one thread.
        process.allows_threads().then(|| process.runtime.note_shared()).ok_or(StartError::Again)?;
    }
    let (job, report) = (process.job(), std::panic::take_hook());
    job.name_communicators_with(names::name_of);
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        job.abort(PANICKED)
    }));
    let parent = Mutex::new(process.take_parent());
    Ok(World { comm: Comm::world(&process.runtime), parent, process })
}

impl World {
    /// The name of the host that this rank runs on.
    pub fn processor_name(&self) -> String {
        host_name()
    }

    /// Ends every rank at once. The job's exit status is `code`.
    pub fn abort(&self, code: i32) -> ! {
        self.process.job().abort(code)
    }
}

impl Deref for World {
    type Target = Comm;

    fn deref(&self) -> &Comm {
        &self.comm
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.abort(PANICKED);
        }
        let runtime = &self.process.runtime;
        let mut last = Instant::now();
        let due = || (last.elapsed() >= ROLL_CALL).then(|| last = Instant::now()).is_some();
        let wait = || runtime.waiter().with_short_sleeps(|| runtime.await_finish(due));
        if runtime.as_call(&"the drop of World", wait) == Ok(false) {
            finish_at_exit(self.process);
        } else if let Err(error) = self.process.finish() {
            fail(self.process, error);
        }
    }
}

fn fail(process: &Process, error: Error) -> ! {
    eprintln!("rondo: rank {}: {error}", process.job().rank());
    process.job().abort(1)
}

/// Any other exit leaves the rank unfinished, and its launcher then ends the job.
fn finish_at_exit(process: &'static Process) {
    extern "C" fn exiting(status: c_int, owner: *mut c_void) {
        // SAFETY: it is the box below, and a handler runs once. `gettid` has no preconditions.
        let ((process, thread), own) = unsafe {
            (*Box::from_raw(owner.cast::<(&'static Process, libc::pid_t)>()), libc::gettid())
        };
        // The runtime belongs to one thread of one process.
        if status == 0 && thread == own {
            process.finish().unwrap_or_else(|error| fail(process, error));
        }
    }
    // SAFETY: the handler takes this argument.
    unsafe { on_exit(exiting, Box::into_raw(Box::new((process, libc::gettid()))).cast()) };
}

#[cfg(test)]
mod tests;
