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

pub(super) enum JobFailure {
    /// A rank ended when it should not have, or with a status other than 0.
    Ended(usize),
    Aborted {
        rank: usize,
        status: u8,
        panicked: bool,
    },
    Signalled(c_int),
    TimedOut(Duration),
    Deadlock,
}

impl JobFailure {
    /// `end` tells how far a rank came, and how its process ended unless that was still running.
    pub fn explain(self, end: impl Fn(usize) -> (Membership, Option<ExitStatus>)) -> (u8, String) {
        match self {
            Self::Ended(rank) => {
                let (status, how) = explain_end(end(rank));
                (status, format!("rank {rank} {how}"))
            }
            Self::Aborted { rank, status, panicked: true } => {
                (status, format!("rank {rank} panicked"))
            }
            Self::Aborted { rank, status, .. } => {
                (status, format!("rank {rank} aborted the job with status {status}"))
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
