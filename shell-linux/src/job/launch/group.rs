//! A process group that cannot outlive the launcher.

use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;

use libc::{c_int, pid_t};

use crate::job::os::check;

/// Linux's `F_SETSIG`, which the `libc` crate lacks.
const SET_SIGNAL: c_int = 10;

/// Kills a process group when it is dropped, or when the launcher dies in any way.
///
/// It is both ends of a socket, each set to send SIGKILL to the group on any event. The only event
/// there can be is that the other end closes. So the kernel does the killing, with no watchdog
/// process, and a group that has ended is never confused with a later one of the same number.
pub(super) struct Lifeline(UnixStream, UnixStream);

impl Lifeline {
    pub fn new() -> io::Result<Self> {
        UnixStream::pair().map(|(one, other)| Self(one, other))
    }

    /// Ties a group to the lifeline. It only makes system calls, so a child may call it before
    /// `exec`, which leaves no moment in which the child is untied.
    pub fn tie(&self, group: pid_t) -> io::Result<()> {
        let steps =
            [(libc::F_SETOWN, -group), (SET_SIGNAL, libc::SIGKILL), (libc::F_SETFL, libc::O_ASYNC)];
        for end in [&self.0, &self.1] {
            for (step, value) in steps {
                // SAFETY: these requests take a number, and touch no memory.
                check(unsafe { libc::fcntl(end.as_raw_fd(), step, value) })?;
            }
        }
        Ok(())
    }
}

/// The group of a process, unless the process is gone, out of sight or in the launcher's group.
pub(super) fn of(process: pid_t) -> Option<pid_t> {
    // SAFETY: neither call touches memory.
    let (group, own) = unsafe { (libc::getpgid(process), libc::getpgrp()) };
    (group > 1 && group != own).then_some(group)
}

pub(super) fn signal(group: pid_t, signal: c_int) {
    // SAFETY: the call touches no memory. It fails only if the group has ended.
    unsafe { libc::killpg(group, signal) };
}
