//! Hands a job to Hydra or `srun`.
//!
//! The other launcher is told only which host each rank goes to. It starts `rondo exec` for every
//! rank, with the whole job as its arguments. That picks the rank's program, binds it and opens its
//! files, so options mean the same under each launcher as on one machine.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;
use std::{env, io, thread};

use rondo::job::{HandedRank, JobError, Program};
use rondo::settings::{self, Chosen};
use rondo_core::affinity::deal;
use rondo_core::settings::{Bind, Settings};
use serde::{Deserialize, Serialize};

use super::layout::HostLayout;
use super::slurm::Allocation;
use super::{App, JobSpec, number};
use crate::{Result, exec};

/// Linux takes no argument of more than 128 KiB.
const ARGUMENT_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
pub(crate) enum OtherLauncher {
    Hydra,
    Srun,
}

impl OtherLauncher {
    fn locate(self) -> Option<(Self, PathBuf)> {
        let name = if self == Self::Hydra { "mpiexec.hydra" } else { "srun" };
        Some((self, Program::new(1, name).locate().ok()?))
    }
}

/// What each rank is told.
#[derive(Deserialize, Serialize)]
struct Handover {
    job: JobSpec,
    /// See [`HostLayout::pattern`].
    pattern: Vec<(usize, u32)>,
    /// What the options came to on the node that started the job.
    ranks_per_node: Option<u32>,
    /// Whether Rondo binds the ranks. Slurm knows better which CPUs are the job's, unless told otherwise.
    binds: bool,
}

/// Becomes the other launcher. `reason` says why one is needed, unless it was asked for.
pub(super) fn start(
    mut job: JobSpec,
    chosen: &Chosen,
    layout: HostLayout,
    allocation: Option<&Allocation>,
    reason: Option<String>,
) -> Result<ExitCode> {
    let (launcher, file) = choose(&job, allocation.is_some(), reason)?;
    job.launcher = Some(launcher);
    let (settings, setup) = (chosen.settings(), job.setup());
    if !setup.check(layout.size() as u64)? {
        return Err("across nodes each rank needs files of its own: put %r in their names".into());
    }
    if job.placement.spans_nodes && layout.hosts.len() > 1 {
        return Err("SPAN works only on one node: give each node its count with ppr".into());
    }
    let mut command = match settings.job.timeout {
        Some(limit) => {
            let mut timeout = Command::new("timeout");
            let kill = format!("--kill-after={}", settings.job.grace_period.as_secs_f64());
            timeout.args(["--foreground", "--verbose", &kill, &limit.as_secs_f64().to_string()]);
            timeout.arg(file);
            timeout
        }
        None => Command::new(file),
    };
    for (name, value) in settings::environment(settings) {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    let policy = setup.policy;
    let binds = launcher == OtherLauncher::Hydra
        || settings.job.bind != Bind::Auto
        || (policy.map_by, policy.cpus_per_rank, policy.rank_by) != (None, None, None);
    let _hosts = match launcher {
        OtherLauncher::Hydra => hydra(&mut command, &job, settings, &layout)?,
        OtherLauncher::Srun => {
            command.args(binds.then_some("--cpu-bind=none"));
            command
                .args(allocation.filter(|it| it.is_exceeded_by(&layout)).map(|_| "--overcommit"));
            srun(&mut command, &job, settings, &layout)?
        }
    };
    let ranks_per_node = job.placement.ranks_per_node()?;
    let text =
        serde_json::to_vec(&Handover { job, pattern: layout.pattern(), ranks_per_node, binds })?;
    command.arg(env::current_exe()?).args(["exec", "--handed-over", "--"]);
    let error = command.args(text.chunks(ARGUMENT_BYTES).map(OsStr::from_bytes)).exec();
    Err(format!("cannot run {}: {error}", command.get_program().display()).into())
}

fn choose(
    job: &JobSpec,
    is_allocated: bool,
    reason: Option<String>,
) -> Result<(OtherLauncher, PathBuf)> {
    use OtherLauncher::{Hydra, Srun};
    let found = match job.launcher {
        Some(launcher) => launcher.locate(),
        None if is_allocated && job.hydra_options.is_empty() => Srun.locate().or(Hydra.locate()),
        None => Hydra.locate(),
    };
    found.ok_or_else(|| match (job.launcher, reason) {
        (Some(Srun), _) => "srun is not in PATH: add the directory of Slurm's commands".into(),
        (_, reason) => format!(
            "{}mpiexec.hydra is not in PATH. It comes with MPICH: `apt install mpich`, `dnf install \
             mpich` and `module load mpi`, or `conda install -c conda-forge mpich`. In a Slurm \
             allocation, srun does instead",
            reason.map(|it| format!("{it}, so the job needs Hydra, and ")).unwrap_or_default()
        )
        .into(),
    })
}

/// A file of these lines that has no name to clean up, and the path at which the launcher finds it.
fn host_file(lines: impl Iterator<Item = String>) -> Result<(File, String)> {
    let write = || -> io::Result<_> {
        let mut file = tempfile::tempfile()?;
        file.write_all(String::from_iter(lines.map(|line| line + "\n")).as_bytes())?;
        // SAFETY: the call touches no memory. It keeps the file open through `exec`.
        unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETFD, 0) };
        Ok(file)
    };
    let file = write().map_err(|error| format!("cannot write the hosts to TMPDIR: {error}"))?;
    let path = format!("/proc/self/fd/{}", file.as_raw_fd());
    Ok((file, path))
}

fn hydra(
    command: &mut Command,
    job: &JobSpec,
    settings: &Settings,
    layout: &HostLayout,
) -> Result<File> {
    match job.reader.0 {
        Some(0) => {}
        None => _ = command.stdin(Stdio::null()),
        Some(_) => return Err("Hydra can give standard input only to rank 0".into()),
    }
    let line = |(host, ranks): (usize, u32)| format!("{}:{ranks}", layout.hosts[host].name);
    let (file, path) = host_file(layout.pattern().into_iter().map(line))?;
    command.args(&job.hydra_options).args(["-f", &path, "-n", &layout.size().to_string()]);
    command.args(settings.job.label_output.then_some("-prepend-rank"));
    // Each rank binds itself, and the time-out is kept above.
    for variable in ["HYDRA_BINDING", "HYDRA_MAPPING", "I_MPI_PERHOST", "MPIEXEC_TIMEOUT"] {
        command.env_remove(variable);
    }
    command.env("I_MPI_PIN", "off");
    Ok(file)
}

fn srun(
    command: &mut Command,
    job: &JobSpec,
    settings: &Settings,
    layout: &HostLayout,
) -> Result<File> {
    let (file, path) = host_file(layout.of_rank.iter().map(|it| layout.hosts[*it].name.clone()))?;
    let reader = job.reader.0.map_or("none".into(), |rank| rank.to_string());
    let mut name = OsString::from("--job-name=");
    name.push(Path::new(&job.apps[0].command[0]).file_name().unwrap_or_default());
    command.args(["--distribution=arbitrary", "--kill-on-bad-exit=1", "--export=ALL"]).arg(name);
    command.args([format!("--ntasks={}", layout.size()), format!("--input={reader}")]);
    command.args(env::var_os("SLURM_MPI_TYPE").is_none().then_some("--mpi=pmi2"));
    command.args(settings.job.label_output.then_some("--label"));
    // The allocation's own counts would overrule the file.
    for variable in ["SLURM_NNODES", "SLURM_JOB_NUM_NODES", "SLURM_NTASKS_PER_NODE"] {
        command.env_remove(variable);
    }
    command.env("SLURM_HOSTFILE", path);
    Ok(file)
}

/// Becomes one rank of the job that `words` describe.
pub(crate) fn become_rank(words: &[OsString]) -> Result<ExitCode> {
    let Err(error) = prepare_rank(words).and_then(|(app, files)| exec::become_app(&app, files));
    eprintln!("rondo: {error}");
    let status = error.downcast_ref().map_or(1, JobError::status);
    // Hydra would let the ranks that have started wait for this one.
    if let (Some(socket), None) = (number("PMI_FD"), env::var_os("PMI_JOBID")) {
        let_errors_drain();
        let line = format!("cmd=abort exitcode={status}\n");
        // SAFETY: the call reads only the line.
        unsafe { libc::send(socket as _, line.as_ptr().cast(), line.len(), libc::MSG_NOSIGNAL) };
    }
    Ok(status.into())
}

/// Waits until Hydra has read standard error, for a second at most. An abort would overtake the message.
fn let_errors_drain() {
    for _ in 0..1000 {
        let mut unread: libc::c_int = 0;
        // SAFETY: the call writes only that number.
        if unsafe { libc::ioctl(libc::STDERR_FILENO, libc::FIONREAD, &mut unread) } != 0
            || unread == 0
        {
            return;
        }
        thread::sleep(Duration::from_millis(1));
    }
}

fn prepare_rank(words: &[OsString]) -> Result<(App, [Option<File>; 2])> {
    let Handover { job, pattern, ranks_per_node, binds } =
        serde_json::from_slice(words.join(OsStr::new("")).as_bytes())
            .map_err(|error| format!("the job was handed over by another release: {error}"))?;
    let rank = match job.launcher {
        Some(OtherLauncher::Srun) => number("SLURM_PROCID"),
        _ => number("PMI_RANK").or(number("PMI_ID")),
    };
    let counts = job.apps.iter().map(|app| app.ranks.unwrap_or(0));
    let size: u32 = counts.clone().sum();
    let rank =
        rank.filter(|rank| *rank < size).ok_or("the launcher has given no rank of the job")?;
    let appnum = deal((0..).zip(counts), false).nth(rank as usize).unwrap_or(0);
    let hosts = || deal(pattern.iter().copied(), false);
    let host = hosts().nth(rank as usize);
    let node = (0..size).zip(hosts()).filter(|(_, theirs)| Some(*theirs) == host);
    let node = Vec::from_iter(node.map(|(rank, _)| rank));
    let own = HandedRank {
        rank,
        size,
        leader: node.first().copied().unwrap_or(rank),
        place: node.partition_point(|other| *other < rank) as u32,
        node_ranks: node.len() as u32,
        appnum,
    };
    if let Some((here, there)) = job.placement.ranks_per_node()?.zip(ranks_per_node)
        && here != there
    {
        return Err(format!(
            "ppr gives the node of rank {rank} {here} ranks, and gave {there} where the job was \
             started: give the count with --ranks-per-node"
        )
        .into());
    }
    let bind = if binds { Chosen::load(None)?.settings().job.bind } else { Bind::None };
    let (mut app, (name, value)) = (job.apps[appnum as usize].clone(), own.variable());
    app.variables.push((name.into(), value.into()));
    // Hydra miscounts them on a host that is named twice, and srun does not set them.
    for (name, value) in [("MPI_LOCALRANKID", own.place), ("MPI_LOCALNRANKS", own.node_ranks)] {
        app.variables.push((name.into(), value.to_string().into()));
    }
    Ok((app, job.setup().adopt(bind, own)?))
}
