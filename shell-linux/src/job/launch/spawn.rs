//! Starts the process of a rank.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::OwnedFd;

use rondo_core::settings::Settings;

use super::group::Lifeline;
use super::relay::OutputRelay;
use super::signals;
use crate::job::error::{Cannot, JobError};
use crate::job::os::child::{Child, Image};
use crate::job::os::cpus::Cpus;
use crate::job::os::{check, own};
use crate::job::{FIRST_NUMBER, LAUNCHER_ID, PARENT};
use crate::settings;

/// Each holds the rank, under the name that one or another launcher gives it.
const RANK_VARIABLES: [&str; 3] = ["PMI_ID", "PMI_RANK", "MPI_LOCALRANKID"];

/// Each holds the size of the job.
const SIZE_VARIABLES: [&str; 2] = ["PMI_SIZE", "MPI_LOCALNRANKS"];

/// The changes to its environment that every rank needs, before the launcher adds its own variables.
pub(crate) fn environment(settings: &Settings) -> Vec<(String, Option<String>)> {
    let outer = ["PMI_FD", "PMI_PORT", PARENT, FIRST_NUMBER, LAUNCHER_ID].into_iter();
    let removed = outer.chain(RANK_VARIABLES).chain(SIZE_VARIABLES).map(|name| (name.into(), None));
    // Otherwise an abort loses what a Fortran program has printed into a file.
    let set = ("GFORTRAN_UNBUFFERED_PRECONNECTED".into(), Some("y".into()));
    settings::environment(settings).into_iter().chain(removed).chain([set]).collect()
}

fn variable(name: &str, value: impl std::fmt::Display) -> CString {
    CString::new(format!("{name}={value}")).expect("it has no zero byte")
}

/// The process that was started for a rank: the rank itself, or a wrapper around it. It leads a
/// process group, which holds whatever it starts. Dropping this kills them all.
pub(super) struct RankProcess {
    pub lifelines: Vec<Lifeline>,
    pub child: Child,
    /// Readable once the process has ended. Linux before 5.3 has no such descriptor.
    pub ended: Option<OwnedFd>,
}

/// All that is settled before the first rank starts.
pub(super) struct Spawner {
    /// Of each program.
    images: Vec<Image>,
    /// The program of each rank.
    programs: Vec<usize>,
    /// The CPUs of each rank, or nothing if they keep all of the launcher's.
    pub cpus: Vec<Cpus>,
    /// Whether a rank that cannot be bound to them fails to start.
    pub must_bind: bool,
}

impl Spawner {
    /// For so many ranks of each image. `port` is the name under which the launcher listens for them,
    /// and `first` its number for rank 0.
    pub fn new(images: Vec<(u32, Image)>, port: &str, first: usize) -> Self {
        let each = images.iter().enumerate();
        let programs: Vec<_> =
            each.flat_map(|(index, (ranks, _))| (0..*ranks).map(move |_| index)).collect();
        let mut variables = Vec::from(SIZE_VARIABLES.map(|name| variable(name, programs.len())));
        variables.push(variable("PMI_PORT", format_args!("@{port}")));
        variables.push(variable(LAUNCHER_ID, std::process::id()));
        variables.extend((first != 0).then(|| variable(FIRST_NUMBER, first)));
        let mut images: Vec<_> = images.into_iter().map(|(_, image)| image).collect();
        images.iter_mut().for_each(|image| image.environment.extend_from_slice(&variables));
        Self { images, programs, cpus: Vec::new(), must_bind: false }
    }

    /// The program of a rank, as its user has named it.
    pub fn name(&self, rank: usize) -> String {
        let image = &self.images[self.programs[rank]];
        image.arguments.first().unwrap_or(&image.file).to_string_lossy().into()
    }

    /// Which of the job's programs each rank runs.
    pub fn programs(&self) -> &[usize] {
        &self.programs
    }

    /// Starts a rank. It `reads` the launcher's input or none, and its output may go to `files`, or
    /// else to a relay with a label.
    pub fn spawn(
        &self,
        rank: usize,
        reads: bool,
        files: [Option<File>; 2],
        relay: Option<(&mut OutputRelay, &str)>,
    ) -> Result<RankProcess, JobError> {
        let (program, name) = (self.programs[rank], self.name(rank));
        let action = format_args!("start rank {rank} ({name})");
        let variables = RANK_VARIABLES.map(|name| variable(name, rank));
        let input = (!reads).then(|| File::open("/dev/null")).transpose().cannot(action)?;
        let pipes = relay.map(|(relay, label)| relay.add(label)).transpose();
        let [output, errors] = pipes.cannot(action)?.map_or([None, None], |pipes| pipes.map(Some));
        let [output_file, errors_file] = files.map(|file| file.map(OwnedFd::from));
        let (output, errors) = (output_file.or(output), errors_file.or(errors));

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
                let bound = self.cpus.get(rank).map(Cpus::bind);
                bound.filter(|_| self.must_bind).transpose()?;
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
