//! The launcher: starts the ranks of one node, serves them PMI-1, and sees the job to its end.

mod bind;
mod failure;
mod group;
mod program;
mod relay;
mod server;
mod setup;
mod signals;
mod spawn;
mod supervisor;

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::mpsc;
use std::thread::JoinHandle;

use rondo_core::settings::Settings;

use super::error::{Cannot, JobError};
use super::os;
pub use bind::count_pieces;
pub use program::Program;
pub use setup::RankSetup;
use spawn::Spawner;
pub(super) use spawn::environment;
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
#[derive(Clone, Debug)]
pub struct Launch {
    settings: Settings,
    programs: Vec<Program>,
    embedded: bool,
    setup: RankSetup,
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
        Self { settings, programs: Vec::new(), embedded: false, setup: RankSetup::default() }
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

    /// Gives the ranks the CPUs and streams that a command line has asked for.
    #[doc(hidden)]
    pub fn setup(self, setup: RankSetup) -> Self {
        Self { setup, ..self }
    }

    /// Runs the job. When this returns, or if this process dies, the job's processes are killed.
    pub fn run(&self) -> Result<JobOutcome, JobError> {
        let size: u64 = self.programs.iter().map(|program| u64::from(program.ranks)).sum();
        self.make_room(size, 0)?;
        self.setup.check(size)?;
        let changes = environment(&self.settings);
        let images = self.programs.iter().map(|program| program.image(&changes));
        let (listener, port) = os::socket::listen().cannot("listen for the ranks")?;
        let mut spawner = Spawner::new(images.collect::<Result<_, _>>()?, &port, 0);
        spawner.cpus = bind::plan(self.settings.job.bind, &self.setup.policy, size as usize)?;
        spawner.must_bind = self.setup.must_bind(self.settings.job.bind);
        if self.setup.reports_bindings {
            (0..size as usize).for_each(|rank| bind::report(rank, spawner.cpus.get(rank)));
        }
        Supervisor::new(self.clone(), listener, Some(spawner))?.run()
    }

    /// Runs a launcher on a thread, for the jobs that this process spawns, and gives the name that it
    /// listens under. It ends when a job fails, or when this process has hung up and no job is left.
    pub(super) fn host(
        self,
        ended: impl FnOnce(JobOutcome) + Send + 'static,
    ) -> Result<(String, JoinHandle<()>), JobError> {
        let (listener, port) = os::socket::listen().cannot("listen for the ranks")?;
        let (started, start) = mpsc::channel();
        let run = move || match Supervisor::new(self, listener, None) {
            Ok(supervisor) => {
                drop(started);
                ended(supervisor.run().unwrap_or_else(|error| JobOutcome {
                    status: error.status(),
                    failure: Some(error.to_string()),
                    joined: true,
                    output: Vec::new(),
                }));
            }
            Err(error) => _ = started.send(error),
        };
        let thread =
            crate::thread::spawn("rondo-launcher", run).cannot("start the launcher's thread")?;
        start.recv().map_or(Ok((port, thread)), Err)
    }

    /// Sees that `size` ranks can be started beside those that are `running`.
    fn make_room(&self, size: u64, running: u64) -> Result<(), JobError> {
        check_size(&self.settings, size, running)?;
        reserve_descriptors((size + running) * DESCRIPTORS.0 + DESCRIPTORS.1)
            .cannot(format_args!("start {size} ranks"))
    }
}

pub(super) fn check_size(settings: &Settings, size: u64, running: u64) -> Result<(), JobError> {
    let most = settings.job.max_ranks;
    if size + running > most.into() || size == 0 {
        let beside =
            if running == 0 { String::new() } else { format!(" beside the {running} that run") };
        return Err(JobError::new(format!(
            "a job cannot have {size} ranks{beside}: it has from 1 to {most} (the setting max_ranks)"
        )));
    }
    Ok(())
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
