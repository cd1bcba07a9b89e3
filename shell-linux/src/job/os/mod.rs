//! Safe forms of the system calls that `std` lacks.

pub(super) mod child;
pub(crate) mod cpus;
pub(super) mod poller;
pub(super) mod script;
pub(crate) mod socket;
pub(super) mod stream;

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};

unsafe extern "C" {
    /// As `atexit`, for a handler that is told the exit status.
    pub(crate) fn on_exit(
        handler: extern "C" fn(c_int, *mut c_void),
        argument: *mut c_void,
    ) -> c_int;
}

/// Turns the -1 of a system call into its error.
pub(crate) fn check<T: PartialEq + From<i8>>(result: T) -> io::Result<T> {
    if result == T::from(-1) { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Repeats a call for as long as signals interrupt it.
pub(crate) fn retry<T>(mut call: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match call() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

/// Takes over the descriptor that a system call returned.
///
/// # Safety
/// `result` is -1, or an open descriptor that nothing else owns.
pub(super) unsafe fn own(result: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: the caller vouches for every value that `check` lets through.
    check(result).map(|fd| unsafe { OwnedFd::from_raw_fd(fd) })
}

/// A number that nobody can foresee.
pub(crate) fn random() -> io::Result<u64> {
    let mut random = 0u64;
    // SAFETY: `random` has room for the bytes that are asked for.
    check(unsafe { libc::getrandom((&raw mut random).cast(), size_of::<u64>(), 0) })?;
    Ok(random)
}

/// An empty file in memory, which has no name.
pub(crate) fn create_memory() -> io::Result<File> {
    // SAFETY: the name ends in a zero, and the call returns a new descriptor.
    unsafe { own(libc::memfd_create(c"rondo".as_ptr(), libc::MFD_CLOEXEC)) }.map(File::from)
}

/// The name of this node.
pub(crate) fn host_name() -> String {
    let name = std::fs::read_to_string("/proc/sys/kernel/hostname");
    name.unwrap_or_default().trim_end().into()
}

/// The soft and hard limit on a resource.
pub(super) fn limit(resource: libc::c_int) -> io::Result<libc::rlimit> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is valid for writing.
    check(unsafe { libc::getrlimit(resource as _, &mut limit) })?;
    Ok(limit)
}
