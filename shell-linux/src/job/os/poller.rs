//! Waits for any of many descriptors.

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::time::Instant;

use super::{check, own, retry};

/// Reports readable descriptors in the order in which they became so, each under the token that
/// it was added with. A closed descriptor leaves the set once no forked child has it either.
pub(crate) struct Poller<T> {
    epoll: OwnedFd,
    /// By descriptor.
    tokens: Vec<Option<T>>,
}

impl<T: Copy> Poller<T> {
    pub fn new() -> io::Result<Self> {
        // SAFETY: the call returns a new descriptor.
        let epoll = unsafe { own(libc::epoll_create1(libc::EPOLL_CLOEXEC)) }?;
        Ok(Self { epoll, tokens: Vec::new() })
    }

    pub fn add(&mut self, source: impl AsFd, token: T) -> io::Result<()> {
        self.add_for(libc::EPOLLIN, source, token)
    }

    /// Reports only what is new. So one that is closed here, and kept by a forked child, falls silent.
    pub fn add_for_changes(&mut self, source: impl AsFd, token: T) -> io::Result<()> {
        self.add_for(libc::EPOLLIN | libc::EPOLLET, source, token)
    }

    fn add_for(&mut self, events: i32, source: impl AsFd, token: T) -> io::Result<()> {
        let (epoll, number) = (self.epoll.as_raw_fd(), source.as_fd().as_raw_fd());
        let mut event = libc::epoll_event { events: events as u32, u64: number as u64 };
        // SAFETY: `event` is valid for the call.
        check(unsafe { libc::epoll_ctl(epoll, libc::EPOLL_CTL_ADD, number, &mut event) })?;
        self.rename(source, token);
        Ok(())
    }

    /// Gives another token to a descriptor that has been added.
    pub fn rename(&mut self, source: impl AsFd, token: T) {
        let number = source.as_fd().as_raw_fd() as usize;
        self.tokens.resize(self.tokens.len().max(number + 1), None);
        self.tokens[number] = Some(token);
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
        Ok(events[..count as usize]
            .iter()
            .filter_map(|event| self.tokens[event.u64 as usize])
            .collect())
    }
}
