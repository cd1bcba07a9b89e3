//! Ends the job when this rank dies, under the launchers that would let the others wait for ever.
//!
//! Slurm does so for any death, unless it is told otherwise. Hydra does so when a rank on one of
//! several nodes calls `exit`. The will is a shell that waits for the rank's end of a socket to
//! close, and then sends the abort that the rank did not. Under Hydra it is made only in `exit`,
//! because it would hide a fatal signal, which Hydra names and acts on.

use std::ffi::{c_int, c_void};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{self, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{env, io, ptr};

use crate::job::os::{on_exit, socket};

/// It goes to the background, so that the program has no child that it does not know of.
const SCRIPT: &str =
    r#"trap '' USR1 USR2; exec 3<&0; { read -r _ <&3 || echo "cmd=abort exitcode=$0"; } &"#;

enum Will {
    None,
    /// To be made if this process, and not a child of it, calls `exit`.
    Planned {
        launcher: OwnedFd,
        process: u32,
    },
    /// A line on this socket revokes it.
    Made(UnixStream),
}

fn will() -> MutexGuard<'static, Will> {
    static WILL: Mutex<Will> = Mutex::new(Will::None);
    WILL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Sees to it that `launcher`, which is not Rondo's, ends the job if this rank ends unfinished.
pub(super) fn arrange(launcher: BorrowedFd, several_nodes: bool) -> io::Result<()> {
    let launcher = launcher.try_clone_to_owned()?;
    // Slurm's plug-in sets this. Its other variables also reach ranks that Hydra starts.
    if env::var_os("PMI_JOBID").is_some() {
        *will() = make(launcher, 1)?;
    } else if several_nodes {
        *will() = Will::Planned { launcher, process: process::id() };
        // SAFETY: the handler ignores its argument.
        unsafe { on_exit(exiting, ptr::null_mut()) };
    }
    Ok(())
}

/// The rank has finished. That may happen in an exit handler that runs after [`exiting`].
pub(super) fn revoke() {
    if let Will::Made(shell) = std::mem::replace(&mut *will(), Will::None) {
        // A shell that is gone needs no telling.
        let _ = socket::send(&shell, b"\n");
    }
}

extern "C" fn exiting(status: c_int, _: *mut c_void) {
    let mut will = will();
    if let Will::Planned { launcher, process } = &*will
        && *process == process::id()
        && let Ok(made) = launcher.try_clone().and_then(|to| make(to, (status as u8).max(1)))
    {
        *will = made;
    }
}

fn make(launcher: OwnedFd, status: u8) -> io::Result<Will> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut shell = Command::new("/bin/sh");
    shell.env_clear().args(["-c", SCRIPT, &status.to_string()]);
    shell.stdin(OwnedFd::from(theirs)).stdout(launcher).stderr(Stdio::null());
    // Waiting fails if the program ignores SIGCHLD, and there is then nothing to collect.
    let _ = shell.spawn()?.wait();
    Ok(Will::Made(ours))
}
