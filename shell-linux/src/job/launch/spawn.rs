//! Starts the process of a rank.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::OwnedFd;

use super::group::Lifeline;
use super::relay::OutputRelay;
use super::{Launch, bind, signals};
use crate::job::error::{Cannot, JobError};
use crate::job::os::child::{Child, Image};
use crate::job::os::cpus::Cpus;
use crate::job::os::{check, own};
use crate::settings;

/// Each holds the rank, under the name that one or another launcher gives it.
const RANK_VARIABLES: [&str; 3] = ["PMI_ID", "PMI_RANK", "MPI_LOCALRANKID"];

/// The process that was started for a rank: the rank itself, or a wrapper around it. It leads a
/// process group, which holds whatever it starts. Dropping this kills them all.
pub(super) struct RankProcess {
    pub lifelines: Vec<Lifeline>,
    pub child: Child,
    /// Readable once the process has ended. Linux before 5.3 has no such descriptor.
    pub ended: Option<OwnedFd>,
}

/// All that is settled before the first rank starts.
pub(super) struct Spawner<'a> {
    launch: &'a Launch,
    /// Of each program.
    images: Vec<Image>,
    /// The program of each rank.
    programs: Vec<usize>,
    cpus: Vec<Cpus>,
}

impl<'a> Spawner<'a> {
    /// `port` is the name under which the launcher listens.
    pub fn new(launch: &'a Launch, size: u32, port: &str) -> Result<Self, JobError> {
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
        environment.extend(RANK_VARIABLES.map(|name| (name.into(), None)));
        let images = launch.programs.iter().map(|program| program.image(&environment));
        let images = images.collect::<Result<_, _>>()?;
        Ok(Self { launch, images, programs: programs.collect(), cpus })
    }

    /// Which of the job's programs each rank runs.
    pub fn programs(&self) -> &[usize] {
        &self.programs
    }

    /// Starts a rank, whose output goes to `relay` if there is one.
    pub fn spawn(
        &self,
        rank: usize,
        relay: Option<&mut OutputRelay>,
    ) -> Result<RankProcess, JobError> {
        let program = self.programs[rank];
        let name = self.launch.programs[program].name.display();
        let action = format_args!("start rank {rank} ({name})");
        let variables = RANK_VARIABLES
            .map(|name| CString::new(format!("{name}={rank}")).expect("it has no zero byte"));
        let reads = rank == 0 && !self.launch.embedded;
        let input = (!reads).then(|| File::open("/dev/null")).transpose().cannot(action)?;
        let label = self.launch.settings.job.label_output.then(|| format!("[{rank}] "));
        let pipes = relay.map(|relay| relay.add(&label.unwrap_or_default())).transpose();
        let [output, errors] = pipes.cannot(action)?.map_or([None, None], |pipes| pipes.map(Some));

        let lifeline = Lifeline::new().cannot(action)?;
        // Only the foreground group may read its controlling terminal. To a new session the
        // terminal is an ordinary device, which it may read, and Ctrl-C still reaches the launcher.
        let new_session = reads && io::stdin().is_terminal();
        // SAFETY: the closure only makes system calls, none of which touches memory.
        let child = unsafe {
            let streams = [input.map(OwnedFd::from), output, errors];
            Child::start(&self.images[program], &variables, streams, || {
                check(if new_session { libc::setsid() } else { libc::setpgid(0, 0) })?;
                lifeline.tie(libc::getpid())?;
                // Binding only serves speed, so a sandbox that forbids it is no reason to stop.
                let _ = self.cpus.get(rank).map(Cpus::bind);
                signals::release_in_child();
                Ok(())
            })
        };
        let child = child.map_err(|error| match error.raw_os_error() {
            Some(libc::ENOENT) => io::Error::other("its interpreter or dynamic loader is missing"),
            _ => error,
        });
        let child = child.cannot(action).map_err(|error| error.with_status(126))?;
        // SAFETY: the call returns a new descriptor.
        let ended = unsafe { own(libc::syscall(libc::SYS_pidfd_open, child.id(), 0) as _) };
        Ok(RankProcess { child, ended: ended.ok(), lifelines: vec![lifeline] })
    }
}
