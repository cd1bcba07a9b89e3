//! The launcher: starts the ranks of one node, serves them PMI-1, and sees the job to its end.

mod bind;
mod failure;
mod group;
mod program;
mod relay;
mod server;
mod signals;
mod spawn;
mod supervisor;

use std::io::{self, Write};
use std::process::ExitCode;

use rondo_core::settings::Settings;

use super::error::{Cannot, JobError};
use super::os;
pub use program::Program;
use supervisor::Supervisor;

/// The descriptors that the launcher holds for a rank at most, and for itself.
const DESCRIPTORS: (u64, u64) = (8, 64);

/// A job to run.
///
/// ```
/// use rondo::job::{Launch, Program};
///
/// let program = Program::new(2, "sh").args(["-c", "exit 3"]);
/// let outcome = Launch::new(Default::default()).program(program).embedded().run()?;
/// assert_eq!(outcome.status, 3);
/// # Ok::<(), rondo::job::JobError>(())
/// ```
#[derive(Debug)]
pub struct Launch {
    settings: Settings,
    programs: Vec<Program>,
    embedded: bool,
}

/// How a job ended.
#[derive(Debug)]
#[non_exhaustive]
#[must_use]
pub struct JobOutcome {
    /// The exit status of the first failure, or 0.
    pub status: u8,
    /// What that failure was.
    pub failure: Option<String>,
    /// Whether any rank joined the job.
    pub joined: bool,
    /// What the ranks of an [embedded](Launch::embedded) job printed.
    pub output: Vec<u8>,
}

impl JobOutcome {
    /// Prints the failure, if there was one, and gives the status to exit with.
    pub fn report(&self) -> ExitCode {
        // As in a shell, a reader that stopped reading is not worth a message.
        let unread = self.status == failure::BROKEN_PIPE && os::stream::is_abandoned(io::stdout());
        if let Some(failure) = self.failure.as_ref().filter(|_| !unread) {
            let _ = writeln!(io::stderr(), "rondo: {failure}");
        }
        self.status.into()
    }
}

impl Launch {
    /// A job whose ranks get exactly these settings, whatever the environment holds.
    pub fn new(settings: Settings) -> Self {
        Self { settings, programs: Vec::new(), embedded: false }
    }

    /// Adds ranks, which are numbered after those that were added before.
    pub fn program(mut self, program: Program) -> Self {
        self.programs.push(program);
        self
    }

    /// Leaves the calling process's signals and standard streams alone, so that its threads may
    /// run several jobs at once. The ranks get no input, and their output is captured.
    pub fn embedded(self) -> Self {
        Self { embedded: true, ..self }
    }

    /// Runs the job. When this returns, or if this process dies, the job's processes are killed.
    pub fn run(&self) -> Result<JobOutcome, JobError> {
        let size: u64 = self.programs.iter().map(|program| u64::from(program.ranks)).sum();
        let most = self.settings.job.max_ranks;
        if size > most.into() || size == 0 {
            return Err(JobError::new(format!(
                "a job cannot have {size} ranks: it has from 1 to {most} (the setting max_ranks)"
            )));
        }
        reserve_descriptors(size * DESCRIPTORS.0 + DESCRIPTORS.1)
            .cannot(format_args!("start {size} ranks"))?;
        Supervisor::new(self, size as u32)?.run()
    }
}

fn reserve_descriptors(count: u64) -> io::Result<()> {
    let limit = os::limit(libc::RLIMIT_NOFILE as _)?;
    if limit.rlim_cur < count {
        // If the hard limit is too low as well, the call that meets it says so.
        let raised = libc::rlimit { rlim_cur: count.min(limit.rlim_max), ..limit };
        // SAFETY: `raised` is valid for reading.
        os::check(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &raised) })?;
    }
    Ok(())
}
