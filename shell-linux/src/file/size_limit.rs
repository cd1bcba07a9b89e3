//! Makes `ulimit -f` an error of the call that meets it.
//!
//! The kernel also sends `SIGXFSZ`, which would end the rank. Blocking that around each write would
//! take two more system calls, so a handler ignores it there, and ends the process anywhere else.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::Once;
use std::{mem, ptr};

thread_local!(static IS_EXPECTED: Cell<bool> = const { Cell::new(false) });

/// Installs the handler, unless the program has chosen what the signal does.
pub(super) fn catch_signal() {
    static INSTALLED: Once = Once::new();
    // SAFETY: zero is a valid action, and the handler makes only calls that are safe in one.
    INSTALLED.call_once(|| unsafe {
        let mut before: libc::sigaction = mem::zeroed();
        libc::sigaction(libc::SIGXFSZ, ptr::null(), &mut before);
        if before.sa_sigaction == libc::SIG_DFL {
            libc::signal(libc::SIGXFSZ, on_signal as *const () as libc::sighandler_t);
        }
    });
}

extern "C" fn on_signal(signal: c_int) {
    if !IS_EXPECTED.get() {
        // SAFETY: both may be called in a handler.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
}

/// Runs a system call that may make a file grow.
pub(super) fn as_error<R>(call: impl FnOnce() -> R) -> R {
    IS_EXPECTED.set(true);
    let result = call();
    IS_EXPECTED.set(false);
    result
}
