//! Stores the profile of a rank that does not come to its end.
//!
//! A signal handler cannot allocate or lock, so a thread does the storing. It also stores the profile from time
//! to time, at intervals that double, for a rank that is killed without notice.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{io, mem, process, ptr};

use super::process::ProcessProfile;
use super::stored::Ending;
use crate::job::os::on_exit;

/// What launchers, batch systems and terminals end a job with.
const SIGNALS: [c_int; 3] = [libc::SIGTERM, libc::SIGINT, libc::SIGHUP];
const FIRST_SNAPSHOT: Duration = Duration::from_secs(10);
/// How long a handler holds its thread back. It may have interrupted the holder of a lock that storing needs.
const PATIENCE: Duration = Duration::from_millis(250);

struct Rescue {
    thread: Thread,
    process: u32,
    /// The program's own actions.
    previous: [libc::sigaction; SIGNALS.len()],
}

static RESCUE: OnceLock<Rescue> = OnceLock::new();
/// Whether a handler waits for the profile. Its `Release` pairs with the `Acquire` in `serve`.
static ASKED: AtomicBool = AtomicBool::new(false);
/// The signal that ends the process once the profile is stored, or 0.
static FATAL: AtomicI32 = AtomicI32::new(0);

/// `None` in a child of the rank.
fn rescue() -> Option<&'static Rescue> {
    RESCUE.get().filter(|rescue| rescue.process == process::id())
}

/// Whether the thread has been started.
pub(crate) fn is_running() -> bool {
    rescue().is_some()
}

/// Stores the profile, if there is one, because the rank ends in this way.
pub(crate) fn store(ending: Ending) {
    rescue().and(ProcessProfile::get()).inspect(|process| process.store(Some(ending)));
}

pub(super) fn arrange() -> io::Result<()> {
    let thread = crate::thread::spawn("rondo-profile", serve)?.thread().clone();
    let previous = SIGNALS.map(|signal| action(signal, None));
    let rescue = RESCUE.get_or_init(|| Rescue { thread, process: process::id(), previous });
    for (signal, mut new) in SIGNALS.into_iter().zip(rescue.previous) {
        match new.sa_sigaction {
            libc::SIG_IGN => continue,
            libc::SIG_DFL => new.sa_flags |= libc::SA_RESTART,
            _ => {}
        }
        (new.sa_sigaction, new.sa_flags) = (handler(), new.sa_flags | libc::SA_SIGINFO);
        action(signal, Some(&new));
    }
    extern "C" fn exiting(_: c_int, _: *mut c_void) {
        store(Ending::Exit);
    }
    // SAFETY: the handler ignores its argument.
    unsafe { on_exit(exiting, ptr::null_mut()) };
    Ok(())
}

/// Gives the action for `signal`, and replaces it by any `new` one.
fn action(signal: c_int, new: Option<&libc::sigaction>) -> libc::sigaction {
    // SAFETY: zero is a valid action, and a new one is the default or has a handler of this file.
    unsafe {
        let mut old = mem::zeroed();
        libc::sigaction(signal, new.map_or(ptr::null(), ptr::from_ref), &mut old);
        old
    }
}

fn die_of(signal: c_int) {
    // SAFETY: the default action needs no handler, and sending a signal touches no memory.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::kill(libc::getpid(), signal);
    }
}

fn serve() {
    let (started, mut due) = (Instant::now(), FIRST_SNAPSHOT);
    loop {
        thread::park_timeout(due.saturating_sub(started.elapsed()));
        if ASKED.load(Acquire) {
            store(Ending::Signal);
            ASKED.store(false, Relaxed);
        } else if started.elapsed() >= due {
            store(Ending::Snapshot);
            due *= 2;
        }
        if let signal @ 1.. = FATAL.load(Relaxed)
            && !ASKED.load(Acquire)
        {
            die_of(signal);
        }
    }
}

fn handler() -> libc::sighandler_t {
    on_signal as *const () as libc::sighandler_t
}

extern "C" fn on_signal(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let at = SIGNALS.iter().position(|known| *known == signal);
    let Some(previous) = at.zip(RESCUE.get()).map(|(at, rescue)| rescue.previous[at]) else {
        return;
    };
    // A later handler of the program's may call this one, and does not expect that to end the process.
    let is_default = previous.sa_sigaction == libc::SIG_DFL;
    let is_fatal = is_default && action(signal, None).sa_sigaction == handler();
    match rescue() {
        Some(rescue) => {
            let errno = io::Error::last_os_error().raw_os_error().unwrap_or(0);
            ASKED.store(true, Release);
            if is_fatal {
                FATAL.store(signal, Relaxed);
            }
            rescue.thread.unpark();
            let asked = Instant::now();
            while (is_fatal || ASKED.load(Relaxed)) && asked.elapsed() < PATIENCE {
                thread::sleep(Duration::from_millis(1));
            }
            // SAFETY: it is this thread's own.
            unsafe { *libc::__errno_location() = errno };
        }
        None if is_fatal => die_of(signal),
        None => {}
    }
    if !is_default {
        type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
        // SAFETY: it is the program's handler. The kernel passes these three arguments to both kinds.
        unsafe { mem::transmute::<usize, Handler>(previous.sa_sigaction)(signal, info, context) };
    }
}
