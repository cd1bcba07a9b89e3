//! Rondo's own threads, which the program must not notice.

use std::os::unix::fs::MetadataExt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{Builder, JoinHandle};
use std::{fs, io, mem, ptr};

use crate::counters::step;

/// For data that a panic on another thread does not make invalid.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts a thread that is never chosen to handle the program's signals.
pub(crate) fn spawn(name: &str, run: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    without_signals(|| Builder::new().name(name.into()).spawn(run))
}

/// Runs `start` with all signals blocked, which is what the threads that it starts inherit.
pub(crate) fn without_signals<R>(start: impl FnOnce() -> R) -> R {
    // A step while its signal is blocked would kill the process. The next probe resumes stepping.
    step::pause();
    // SAFETY: zero is a valid set, and this thread gets its own mask back.
    unsafe {
        let (mut all, mut before) = mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let started = start();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
        started
    }
}

/// How many threads this process has, if /proc says.
pub(crate) fn count() -> Option<u64> {
    // The directory has two links, and one more for each thread.
    fs::metadata("/proc/self/task").ok()?.nlink().checked_sub(2)
}

/// Says whether [`barrier`] will work.
pub(crate) fn prepare_barrier() -> bool {
    membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)
}

/// Fences every running thread of the process, and says whether it could.
pub(crate) fn barrier() -> bool {
    membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED)
}

fn membarrier(command: libc::c_int) -> bool {
    // SAFETY: it touches no memory.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}
