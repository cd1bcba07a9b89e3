//! What a launcher other than Rondo's is told when this process ends.
//!
//! **A rank that has not finished** must end the job, and some launchers would let the others wait
//! for ever. Slurm does so for any death, unless it is told otherwise. Hydra may do so when a rank
//! calls `exit`. They are sent the `abort` that the rank did not send.
//!
//! **A rank that has finished** must send `finalize`, or its end counts as a failure. PMI-1 takes
//! that only once, and the rank may yet start MPI again. So it is put off until the process ends.
//!
//! An exit handler cannot see a signal, `_exit` or `exec`. For those there is a shell in the
//! background, which waits for this process's end of a socket to close, and then sends the launcher
//! the last line that it read there. Under Hydra it is given an `abort` only in `exit`, because that
//! would hide a fatal signal, which Hydra names and acts on.

use std::ffi::{CStr, c_int, c_void};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::{env, io, process, ptr};

use crate::job::os::socket::{self, Lines};
use crate::job::os::{on_exit, script};

/// It goes to the background, so that the program has no child that it does not know of. It reads
/// the reply to `finalize`, because a launcher may take a failure to write that for an error.
const SCRIPT: &CStr = cr#"trap '' USR1 USR2; exec 3<&0; {
    while read -r line <&3; do last=$line; done
    [ -z "$last" ] || echo "$last"
    [ "$last" != cmd=finalize ] || read -r _ <&1
} &"#;
const FINALIZE: &str = "cmd=finalize";

/// Which ends of an unfinished rank the launcher has to be told of.
#[derive(Clone, Copy, PartialEq)]
enum Overlooks {
    Nothing,
    Exit,
    Everything,
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Running,
    Finished,
    /// The launcher has been sent `finalize`.
    Finalized,
}

struct ExitReport {
    launcher: OwnedFd,
    overlooks: Overlooks,
    progress: Progress,
    /// The socket to the shell, while there is one.
    shell: Option<UnixStream>,
    /// Whether [`exiting`] has run. The program's own exit handlers may still finish after that.
    exiting: bool,
}

/// The report, and the process that it belongs to.
static REPORT: OnceLock<(Mutex<ExitReport>, u32)> = OnceLock::new();

/// `None` in a child of the rank, which speaks for nobody.
fn report() -> Option<MutexGuard<'static, ExitReport>> {
    let (report, _) = REPORT.get().filter(|(_, owner)| *owner == process::id())?;
    Some(report.lock().unwrap_or_else(PoisonError::into_inner))
}

/// Begins to answer for this rank to `launcher`, in a job of so many `ranks`.
pub(super) fn arrange(launcher: BorrowedFd, ranks: u32) -> io::Result<()> {
    // Slurm's plug-in sets this. Its other variables also reach ranks that Hydra starts.
    let overlooks = match env::var_os("PMI_JOBID") {
        _ if ranks == 1 => Overlooks::Nothing,
        Some(_) => Overlooks::Everything,
        None => Overlooks::Exit,
    };
    let (launcher, progress) = (launcher.try_clone_to_owned()?, Progress::Running);
    let report = ExitReport { launcher, overlooks, progress, shell: None, exiting: false };
    if REPORT.set((Mutex::new(report), process::id())).is_ok() {
        // SAFETY: the handler ignores its argument.
        unsafe { on_exit(exiting, ptr::null_mut()) };
    }
    running()
}

/// The rank has started, or has started again.
pub(super) fn running() -> io::Result<()> {
    let Some(mut report) = report() else { return Ok(()) };
    if report.progress == Progress::Finalized {
        return Err(io::Error::other("this process is exiting, and has left its launcher"));
    }
    report.progress = Progress::Running;
    if report.overlooks == Overlooks::Everything {
        return report.leave_with_shell("cmd=abort exitcode=1");
    }
    report.dismiss_shell();
    Ok(())
}

/// The rank has finished.
pub(super) fn finished() {
    let Some(mut report) = report() else { return };
    report.progress = Progress::Finished;
    if report.exiting {
        report.finalize();
    } else {
        // Where there is no shell, `exit` still finalizes.
        let _ = report.leave_with_shell(FINALIZE);
    }
}

extern "C" fn exiting(status: c_int, _: *mut c_void) {
    let Some(mut report) = report() else { return };
    report.exiting = true;
    match report.progress {
        Progress::Running if report.overlooks == Overlooks::Exit => {
            let status = (status as u8).max(1);
            let _ = report.leave_with_shell(&format!("cmd=abort exitcode={status}"));
        }
        Progress::Finished => report.finalize(),
        Progress::Running | Progress::Finalized => {}
    }
}

impl ExitReport {
    fn finalize(&mut self) {
        self.progress = Progress::Finalized;
        self.dismiss_shell();
        // A launcher that is gone needs no telling.
        if socket::send_line(&self.launcher, FINALIZE).is_ok() {
            let _ = Lines::default().next(&self.launcher, true, |_| ());
        }
    }

    /// Has the shell send `line` when this process ends, in place of any earlier one.
    fn leave_with_shell(&mut self, line: &str) -> io::Result<()> {
        let shell = match &mut self.shell {
            Some(shell) => shell,
            none => {
                let (ours, theirs) = UnixStream::pair()?;
                script::run(SCRIPT, theirs.as_fd(), self.launcher.as_fd())?;
                none.insert(ours)
            }
        };
        socket::send_line(shell, line)
    }

    /// Has the shell end without sending anything, and waits for that. While it holds the launcher's
    /// socket, Hydra may collect a rank that has exited before it sees the socket close, and it then
    /// leaves the other ranks waiting.
    fn dismiss_shell(&mut self) {
        if let Some(mut shell) = self.shell.take() {
            // A shell that is gone sends nothing anyway.
            let _ = socket::send_line(&shell, "");
            let _ = shell.shutdown(Shutdown::Write);
            let _ = io::copy(&mut shell, &mut io::sink());
        }
    }
}
