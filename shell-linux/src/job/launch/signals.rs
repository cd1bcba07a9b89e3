//! Receives the launcher's signals as events.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::{mem, ptr};

use libc::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2, c_int, sigset_t};

use crate::job::os::own;

/// SIGPIPE is among them so that a closed output is an error to the launcher, and not its death.
const TAKEN: [c_int; 9] =
    [SIGHUP, SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT, libc::SIGPIPE];

/// Holds back the signals in `TAKEN`, for this thread and those that it starts, until dropped.
pub(super) struct Signals {
    queue: File,
    before: sigset_t,
}

fn set_of(signals: impl IntoIterator<Item = c_int>) -> sigset_t {
    // SAFETY: all zeros is the empty set, and the signals are valid.
    unsafe {
        let mut set = mem::zeroed();
        signals.into_iter().for_each(|signal| _ = libc::sigaddset(&mut set, signal));
        set
    }
}

impl Signals {
    pub fn take() -> io::Result<Self> {
        // SAFETY: every pointer is to a live local, and `signalfd` returns a new descriptor.
        unsafe {
            // If SIGCHLD were ignored, the kernel would discard the ranks' exit statuses.
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            let mut hangup: libc::sigaction = mem::zeroed();
            libc::sigaction(SIGHUP, ptr::null(), &mut hangup);
            let nohup = hangup.sa_sigaction == libc::SIG_IGN;
            let taken = set_of(TAKEN.into_iter().filter(|signal| !(nohup && *signal == SIGHUP)));
            let queue = own(libc::signalfd(-1, &taken, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK))?;
            let mut before = set_of([]);
            libc::pthread_sigmask(libc::SIG_BLOCK, &taken, &mut before);
            Ok(Self { queue: queue.into(), before })
        }
    }

    /// The next signal that has arrived.
    pub fn next(&self) -> Option<c_int> {
        let mut record = [0; size_of::<libc::signalfd_siginfo>()];
        (&self.queue).read_exact(&mut record).ok()?;
        record.first_chunk().copied().map(c_int::from_ne_bytes)
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.queue.as_fd()
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        while self.next().is_some() {}
        // SAFETY: `before` is a valid set.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.before, ptr::null_mut()) };
    }
}

/// Lets a child receive every signal again. It is not in the terminal's foreground group, so
/// SIGTTOU would stop it for writing there under `stty tostop`.
pub(super) fn release_in_child() {
    // SAFETY: the set is valid, and ignoring a signal runs none of our code.
    unsafe {
        libc::sigprocmask(libc::SIG_SETMASK, &set_of([]), ptr::null_mut());
        libc::signal(libc::SIGTTOU, libc::SIG_IGN);
        // Rust programs ignore it, and the programs that they start must not inherit that.
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
    }
}

/// Stops the launcher until it is continued.
pub(super) fn suspend() {
    // SAFETY: stopping runs none of our code.
    unsafe { libc::raise(libc::SIGSTOP) };
}
