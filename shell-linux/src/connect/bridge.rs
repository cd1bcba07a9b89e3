//! The socket between the roots of two groups that connect.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::time::Instant;

use rondo_core::runtime::{Bridge, GroupError};
use rondo_core::settings::Settings;

use super::card::hash;
use crate::Error;
use crate::job::os::{check, retry};
use crate::settings;

/// More than all settings can take as text.
const MOST_SETTINGS_BYTES: u64 = 64 << 10;

/// The socket to the other group's root. Only a group's own root has one.
pub struct SocketBridge {
    socket: OwnedFd,
    /// Why the last swap has failed.
    pub(super) failure: Option<io::Error>,
}

/// Waits until one of `watched` is ready for its events, and gives the first that is.
pub(super) fn wait_for(
    watched: &[(BorrowedFd, i16)],
    deadline: Option<Instant>,
) -> io::Result<usize> {
    let entry =
        |&(fd, events): &(BorrowedFd, _)| libc::pollfd { fd: fd.as_raw_fd(), events, revents: 0 };
    let mut entries: Vec<_> = watched.iter().map(entry).collect();
    loop {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let millis = left.map_or(-1, |left| left.as_micros().div_ceil(1000).min(1 << 30) as i32);
        // SAFETY: there are so many entries.
        match check(unsafe { libc::poll(entries.as_mut_ptr(), entries.len() as _, millis) }) {
            Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
            _ => {}
        }
        match entries.iter().position(|entry| entry.revents != 0) {
            Some(ready) => return Ok(ready),
            None if millis == 0 => return Err(io::ErrorKind::TimedOut.into()),
            None => {}
        }
    }
}

impl SocketBridge {
    pub(super) fn new(socket: impl Into<OwnedFd>) -> Self {
        Self { socket: socket.into(), failure: None }
    }

    /// Sends `ours` while it fills `theirs`, so that neither end waits for the other to read. It reads
    /// nothing beyond `theirs`.
    pub(super) fn transfer(
        &self,
        mut ours: &[u8],
        mut theirs: &mut [u8],
        deadline: Option<Instant>,
    ) -> io::Result<()> {
        let (socket, flags) = (self.socket.as_raw_fd(), libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL);
        let moved = |result: io::Result<isize>| match result {
            Ok(0) => {
                Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the other end has closed it"))
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(0),
            result => result.map(|count| count as usize),
        };
        loop {
            let mut events = 0;
            if !ours.is_empty() {
                let (start, len) = (ours.as_ptr().cast(), ours.len());
                // SAFETY: the kernel reads at most the given length.
                let send = || check(unsafe { libc::send(socket, start, len, flags) });
                ours = &ours[moved(retry(send))?..];
                events |= if ours.is_empty() { 0 } else { libc::POLLOUT };
            }
            if !theirs.is_empty() {
                let (start, len) = (theirs.as_mut_ptr().cast(), theirs.len());
                // SAFETY: the kernel writes at most the given length.
                let receive = || check(unsafe { libc::recv(socket, start, len, flags) });
                theirs = &mut theirs[moved(retry(receive))?..];
                events |= if theirs.is_empty() { 0 } else { libc::POLLIN };
            }
            if events == 0 {
                return Ok(());
            }
            wait_for(&[(self.socket.as_fd(), events)], deadline)?;
        }
    }

    /// Sees that the other end is the same release of Rondo, with the same settings. The inner error
    /// says that it is not, and both ends get one.
    pub(super) fn greet(
        &self,
        own: &Settings,
        deadline: Option<Instant>,
    ) -> io::Result<Result<(), String>> {
        // The first line only keeps the text from being empty.
        let text = format!("\n{}", settings::common_assignments(own));
        let (ours, mut theirs) = ([hash(env!("CARGO_PKG_VERSION")), text.len() as u64], [0u64; 2]);
        self.transfer(bytemuck::bytes_of(&ours), bytemuck::bytes_of_mut(&mut theirs), deadline)?;
        if theirs[0] != ours[0] || theirs[1] > MOST_SETTINGS_BYTES {
            return Ok(Err("the other end is not this release of Rondo".into()));
        }
        let mut other = vec![0; theirs[1] as usize];
        self.transfer(text.as_bytes(), &mut other, deadline)?;
        let other = String::from_utf8_lossy(&other);
        let only_in = |one: &str, other: &str| {
            let lines = one.lines().filter(|line| !other.lines().any(|it| it == *line));
            Some(lines.collect::<Vec<_>>().join(", ")).filter(|list| !list.is_empty())
        };
        Ok(match [only_in(&text, &other), only_in(&other, &text)] {
            [None, None] => Ok(()),
            lists => {
                let [here, there] = lists.map(|list| list.unwrap_or("the defaults".into()));
                Err(format!(
                    "connected jobs need the same settings, but this one has {here}, and the other {there}"
                ))
            }
        })
    }
}

impl Bridge for SocketBridge {
    fn swap(&mut self, ours: &[u8], theirs: &mut [u8]) -> Result<(), Error> {
        self.failure = self.transfer(ours, theirs, None).err();
        if self.failure.is_none() { Ok(()) } else { Err(GroupError::NoLink.into()) }
    }
}
