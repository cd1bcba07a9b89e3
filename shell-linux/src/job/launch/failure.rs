//! Why a job failed, in words and as an exit status.

use std::ffi::CStr;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use libc::c_int;

use super::server::Membership;
use crate::job::hang;

/// The status of a job whose output nobody reads any longer.
pub(super) const BROKEN_PIPE: u8 = 128 + libc::SIGPIPE as u8;
/// As from timeout(1).
const TIMED_OUT: u8 = 124;

/// A rank is named by its number among all of the launcher's.
pub(super) enum JobFailure {
    /// A rank ended when it should not have, or with a status other than 0.
    Ended(usize),
    Aborted {
        number: usize,
        status: u8,
        panicked: bool,
    },
    Signalled(c_int),
    TimedOut(Duration),
    Deadlock,
}

impl JobFailure {
    pub fn culprit(&self) -> Option<usize> {
        match *self {
            Self::Ended(number) | Self::Aborted { number, .. } => Some(number),
            _ => None,
        }
    }

    /// For a rank that was spawned, and has failed before it has met its parents.
    pub fn explain_at_start(&self, rank: &str, exit: Option<ExitStatus>) -> String {
        let how =
            match (self, exit.and_then(|exit| exit.signal()), exit.and_then(|exit| exit.code())) {
                (Self::Aborted { status, .. }, ..) => format!("aborted with status {status}"),
                (_, Some(signal), _) => format!("was killed by {}", describe(signal)),
                (.., Some(status)) => format!("exited with status {status}"),
                _ => "ended".into(),
            };
        format!("{rank} {how} before it had completed Rondo's MPI_Init")
    }

    /// `find` gives a rank's name, how far it came, and how its process ended unless that was still
    /// running.
    pub fn explain(
        self,
        find: impl Fn(usize) -> (String, (Membership, Option<ExitStatus>)),
    ) -> (u8, String) {
        match self {
            Self::Ended(number) => {
                let (rank, end) = find(number);
                let (status, how) = explain_end(end);
                (status, format!("{rank} {how}"))
            }
            Self::Aborted { number, status, panicked: true } => {
                (status, format!("{} panicked", find(number).0))
            }
            Self::Aborted { number, status, .. } => {
                (status, format!("{} aborted the job with status {status}", find(number).0))
            }
            Self::Signalled(signal) => {
                (128 + signal as u8, format!("the job was ended by {}", describe(signal)))
            }
            Self::Deadlock => (hang::DEADLOCKED, hang::DEADLOCK.into()),
            Self::TimedOut(limit) => {
                (TIMED_OUT, format!("the job reached its timeout of {limit:?}"))
            }
        }
    }
}

/// The status and message of a job that ended as `explained`, and whose output was `lost`.
pub(super) fn with_lost_output(explained: Option<(u8, String)>, lost: String) -> (u8, String) {
    match explained {
        // The relay has closed the rank's pipe, so SIGPIPE is only a consequence.
        None | Some((BROKEN_PIPE, _)) => (1, lost),
        Some((status, failure)) => (status, format!("{lost}\nrondo: {failure}")),
    }
}

fn explain_end((membership, exit): (Membership, Option<ExitStatus>)) -> (u8, String) {
    let Some(exit) = exit else {
        return (1, "ended without calling MPI_Finalize, and its wrapper went on".into());
    };
    if let Some(signal) = exit.signal() {
        let core = if exit.core_dumped() { ", and dumped core" } else { "" };
        return (128 + signal as u8, format!("was killed by {}{core}", describe(signal)));
    }
    let status = exit.code().unwrap_or(1) as u8;
    let omission = match membership {
        Membership::Absent if status == 0 => {
            " without calling MPI_Init, in which other ranks wait for it"
        }
        Membership::Joined => " without calling MPI_Finalize",
        Membership::Finalized if status == 0 => {
            " after MPI_Finalize, while other ranks wait for it to start MPI again"
        }
        _ => "",
    };
    (status.max(1), format!("exited with status {status}{omission}"))
}

fn describe(signal: c_int) -> String {
    let name = match signal {
        libc::SIGHUP => "SIGHUP, ",
        libc::SIGINT => "SIGINT, ",
        libc::SIGILL => "SIGILL, ",
        libc::SIGABRT => "SIGABRT, ",
        libc::SIGBUS => "SIGBUS, ",
        libc::SIGFPE => "SIGFPE, ",
        libc::SIGKILL => "SIGKILL, ",
        libc::SIGSEGV => "SIGSEGV, ",
        libc::SIGTERM => "SIGTERM, ",
        _ => "",
    };
    // SAFETY: `strsignal` returns a string for any number, which is copied before the next call.
    let meaning = unsafe { CStr::from_ptr(libc::strsignal(signal)) }.to_string_lossy();
    format!("signal {signal} ({name}{meaning})")
}
