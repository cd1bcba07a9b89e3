//! Keeps what a rank prints from being lost in a buffer when the job ends abruptly.

use std::io::{self, Write};
use std::ptr;

unsafe extern "C" {
    static stdin: *mut libc::FILE;
    static stdout: *mut libc::FILE;
}

/// Makes C's streams act in a pipe as they do on a terminal: each line is written at once and in
/// one piece, and reading shows the prompt first.
pub(super) fn buffer_by_line() {
    // SAFETY: the streams are the C library's own, and keep the buffers that they have.
    unsafe {
        libc::fflush(stdout);
        libc::setvbuf(stdout, ptr::null_mut(), libc::_IOLBF, 0);
        libc::setvbuf(stdin, ptr::null_mut(), libc::_IOLBF, 0);
    }
}

/// Writes out Rust's and C's buffers.
pub(super) fn flush() {
    let _ = io::stdout().flush();
    // SAFETY: the null stream stands for all of them.
    unsafe { libc::fflush(ptr::null_mut()) };
}
