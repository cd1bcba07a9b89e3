//! Starts the process of a rank.

use std::io::{self, IsTerminal};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use libc::pid_t;

use super::group::Lifeline;
use super::{Launch, Program, bind, signals};
use crate::job::error::{Context, JobError};
use crate::job::os::cpus::Cpus;
use crate::job::os::{check, own};
use crate::settings;

/// The process that was started for a rank: the rank itself, or a wrapper around it. It leads a
/// process group, which holds whatever it starts.
pub(super) struct Process {
    pub child: Child,
    /// Readable once the process has ended. Linux before 5.3 has no such descriptor.
    pub ended: Option<OwnedFd>,
    pub lifelines: Vec<Lifeline>,
}

impl Drop for Process {
    fn drop(&mut self) {
        self.lifelines.clear();
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// All that is settled before the first rank starts.
pub(super) struct Spawner<'a> {
    launch: &'a Launch,
    /// The file of each program.
    files: Vec<PathBuf>,
    /// The program of each rank.
    programs: Vec<usize>,
    cpus: Vec<Cpus>,
    environment: Vec<(String, Option<String>)>,
}

impl<'a> Spawner<'a> {
    /// `port` is the name under which the launcher listens.
    pub fn new(launch: &'a Launch, size: u32, port: &str) -> Result<Self, JobError> {
        let files = launch.programs.iter().map(Program::locate).collect::<Result<_, _>>()?;
        let programs = launch.programs.iter().enumerate();
        let programs = programs.flat_map(|(index, each)| (0..each.ranks).map(move |_| index));
        let cpus = bind::plan(launch.settings.job.bind, size as usize).cannot("list the CPUs")?;
        let mut environment = settings::environment(&launch.settings);
        environment.extend(
            [
                ("PMI_FD", None),
                ("PMI_PORT", Some(format!("@{port}"))),
                ("PMI_SIZE", Some(size.to_string())),
                ("MPI_LOCALNRANKS", Some(size.to_string())),
                // Otherwise an abort loses what a Fortran program has printed into a file.
                ("GFORTRAN_UNBUFFERED_PRECONNECTED", Some("y".into())),
            ]
            .map(|(name, value)| (name.into(), value)),
        );
        Ok(Self { launch, files, programs: programs.collect(), cpus, environment })
    }

    /// Which of the job's programs each rank runs.
    pub fn programs(&self) -> &[usize] {
        &self.programs
    }

    /// Starts a rank, with its output in pipes if `piped`.
    pub fn spawn(&self, rank: usize, piped: bool) -> Result<Process, JobError> {
        let program = &self.launch.programs[self.programs[rank]];
        let mut command = program.command(&self.files[self.programs[rank]]);
        command.envs(program.variables.iter().cloned());
        self.set_environment(&mut command, rank);
        let reads = rank == 0 && !self.launch.embedded;
        if !reads {
            command.stdin(Stdio::null());
        }
        if piped {
            command.stdout(Stdio::piped()).stderr(Stdio::piped());
        }

        let action = format_args!("start rank {rank} ({})", program.name.display());
        let lifeline = Lifeline::new().cannot(action)?;
        let (tie, cpus) = (lifeline.tie(), self.cpus.get(rank).copied());
        // Only the foreground group may read its controlling terminal. To a new session the
        // terminal is an ordinary device, which it may read, and Ctrl-C still reaches the launcher.
        let new_session = reads && io::stdin().is_terminal();
        // SAFETY: the closure only makes system calls, which is safe between `fork` and `exec`.
        unsafe {
            command.pre_exec(move || {
                check(if new_session { libc::setsid() } else { libc::setpgid(0, 0) })?;
                tie(libc::getpid())?;
                // Binding only serves speed, so a sandbox that forbids it is no reason to stop.
                let _ = cpus.as_ref().map(Cpus::bind);
                signals::release_in_child();
                Ok(())
            })
        };
        let child = command.spawn().map_err(|error| match error.raw_os_error() {
            Some(libc::ENOENT) => io::Error::other("its interpreter or dynamic loader is missing"),
            _ => error,
        });
        let child = child.cannot(action).map_err(|error| error.with_status(126))?;
        // SAFETY: the call returns a new descriptor.
        let ended =
            unsafe { own(libc::syscall(libc::SYS_pidfd_open, child.id() as pid_t, 0) as _) };
        Ok(Process { child, ended: ended.ok(), lifelines: vec![lifeline] })
    }

    fn set_environment(&self, command: &mut Command, rank: usize) {
        for (name, value) in &self.environment {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
            .envs(["PMI_ID", "PMI_RANK", "MPI_LOCALRANKID"].map(|name| (name, rank.to_string())));
    }
}
