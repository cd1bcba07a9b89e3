//! The launcher's standard output and error.

use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd};

use super::{check, retry};

/// Writes all of `bytes`, past the stream's buffer. It waits for room even if the stream is
/// non-blocking, as any other process that shares it may have made it.
pub(crate) fn write_all(mut stream: impl Write + AsFd, mut bytes: &[u8]) -> io::Result<()> {
    stream.flush()?;
    let descriptor = stream.as_fd().as_raw_fd();
    while !bytes.is_empty() {
        // SAFETY: the kernel reads at most the given length.
        match retry(|| unsafe {
            check(libc::write(descriptor, bytes.as_ptr().cast(), bytes.len()))
        }) {
            Ok(count) => bytes = &bytes[count as usize..],
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => _ = poll(&stream, -1)?,
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Whether this is a pipe or socket whose reader has gone.
pub(crate) fn is_abandoned(stream: impl AsFd) -> bool {
    poll(stream, 0).is_ok_and(|events| events & (libc::POLLERR | libc::POLLHUP) != 0)
}

/// Waits for room to write, for so many milliseconds or with -1 for ever.
fn poll(stream: impl AsFd, limit: libc::c_int) -> io::Result<libc::c_short> {
    let fd = stream.as_fd().as_raw_fd();
    let mut watched = libc::pollfd { fd, events: libc::POLLOUT, revents: 0 };
    // SAFETY: there is one entry.
    retry(|| unsafe { check(libc::poll(&mut watched, 1, limit)) })?;
    Ok(watched.revents)
}
