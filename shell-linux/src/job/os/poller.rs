//! Waits for any of many descriptors.

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::time::Instant;

use super::{check, own, retry};

/// Reports readable descriptors in the order in which they became so, each under the token that
/// it was added with. A closed descriptor leaves the set once no forked child has it either.
pub(crate) struct Poller<T> {
    epoll: OwnedFd,
    tokens: Vec<T>,
}

impl<T: Copy> Poller<T> {
    pub fn new() -> io::Result<Self> {
        // SAFETY: the call returns a new descriptor.
        let epoll = unsafe { own(libc::epoll_create1(libc::EPOLL_CLOEXEC)) }?;
        Ok(Self { epoll, tokens: Vec::new() })
    }

    pub fn add(&mut self, source: impl AsFd, token: T) -> io::Result<()> {
        let mut event =
            libc::epoll_event { events: libc::EPOLLIN as u32, u64: self.tokens.len() as u64 };
        let (epoll, source) = (self.epoll.as_raw_fd(), source.as_fd().as_raw_fd());
        // SAFETY: `event` is valid for the call.
        check(unsafe { libc::epoll_ctl(epoll, libc::EPOLL_CTL_ADD, source, &mut event) })?;
        self.tokens.push(token);
        Ok(())
    }

    /// Returns nothing if the deadline passes first.
    pub fn wait(&self, deadline: Option<Instant>) -> io::Result<Vec<T>> {
        const BATCH: usize = 256;
        let mut events = [libc::epoll_event { events: 0, u64: 0 }; BATCH];
        let count = retry(|| {
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            let millis = left
                .map_or(-1, |left| left.as_micros().div_ceil(1000).try_into().unwrap_or(i32::MAX));
            // SAFETY: `events` has room for `BATCH` entries.
            check(unsafe {
                libc::epoll_wait(self.epoll.as_raw_fd(), events.as_mut_ptr(), BATCH as i32, millis)
            })
        })?;
        Ok(events[..count as usize].iter().map(|event| self.tokens[event.u64 as usize]).collect())
    }
}
