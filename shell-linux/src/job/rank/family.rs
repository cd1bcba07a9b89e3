//! A job's place among those that have spawned each other, and how it has more started.
//!
//! Under `rondo run`, the launcher starts them. Unless [Hydra](super::hydra) does, any other rank runs a launcher of its own on a thread,
//! from its first spawn until it exits. It then waits for the jobs that it has spawned, as `mpiexec`
//! would. If it dies, so do they.

use std::ffi::{c_int, c_void};
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::thread::JoinHandle;
use std::{env, process, ptr};

use rondo_core::settings::Settings;

use super::hydra::PARENT_KEY;
use super::pmi::Pmi;
use super::{Job, stdio};
use crate::job::error::{Cannot, JobError};
use crate::job::order::Order;
use crate::job::os::{self, on_exit};
use crate::job::{FIRST_NUMBER, Launch, PARENT, Program, UNWATCHED, launch};
use crate::settings;

/// What a spawned job is told of its origin.
pub(super) struct Origin {
    family: u64,
    port: String,
    first_number: u32,
}

impl Origin {
    pub(super) fn read(pmi: &Pmi) -> Option<Self> {
        let (parent, first_number) = match pmi.native {
            true => (env::var(PARENT).ok()?, env::var(FIRST_NUMBER).ok()?.parse().ok()?),
            false => (env::var_os("PMI_SPAWNED").and_then(|_| pmi.text(PARENT_KEY).ok())?, 0),
        };
        let (family, port) = parent.split_once(',')?;
        Some(Self { family: family.parse().ok()?, port: port.into(), first_number })
    }
}

/// The thread of this process's own launcher, and the process that has it.
static HOSTED: Mutex<Option<(JoinHandle<()>, u32)>> = Mutex::new(None);

impl Job {
    /// A random number, which is the same on all ranks.
    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    /// The id of the job that this one descends from, or its own.
    pub(crate) fn family(&self) -> u64 {
        self.origin.as_ref().map_or(self.id, |origin| origin.family)
    }

    /// The port at which the parents of this job wait.
    pub(crate) fn parent_port(&self) -> Option<&str> {
        self.origin.as_ref().map(|origin| &*origin.port)
    }

    /// The number that Rondo's launcher has for a rank, among those of all its jobs.
    pub(crate) fn number(&self, rank: u32) -> u32 {
        match self.other_launcher() {
            Some(_) => UNWATCHED,
            None => self.origin.as_ref().map_or(0, |origin| origin.first_number) + rank,
        }
    }

    /// How many processes can usefully run, this job's included.
    pub fn universe_size(&self) -> u32 {
        let chosen = self.settings.connections.universe_size.or_else(|| self.launchers_universe());
        chosen.unwrap_or(self.totals.cores.max(self.size() + 1))
    }

    /// The size of the universe, if another launcher has been given room for more than this job.
    pub(super) fn launchers_universe(&self) -> Option<u32> {
        self.other_launcher()?.universe_size().filter(|size| *size > self.size())
    }

    /// The host at which ports listen for other nodes, if they do. `is_wanted` says that they must.
    pub(crate) fn port_address(&self, is_wanted: bool) -> Option<String> {
        let chosen = Some(self.settings.connections.port_address.to_string());
        chosen.filter(|host| !host.is_empty()).or_else(|| {
            // Hydra gives the name that it was given for this node.
            let known = env::var("MPIR_CVAR_CH3_INTERFACE_HOSTNAME").ok();
            (is_wanted || self.spans_nodes()).then(|| known.unwrap_or_else(os::host_name))
        })
    }

    pub(super) fn spans_nodes(&self) -> bool {
        self.totals.nodes > 1
    }

    /// Has the launcher keep a name for the job's other nodes, or forget it. Not every launcher can.
    pub(crate) fn publish_on_other_nodes(&self, service: u64, port: Option<&[u8]>) {
        if let Some(launcher) = self.launcher.as_ref().filter(|_| self.spans_nodes()) {
            launcher.publish(service, port);
        }
    }

    pub(crate) fn lookup_on_other_nodes(&self, service: u64) -> Option<Vec<u8>> {
        self.launcher.as_ref().filter(|_| self.spans_nodes())?.lookup(service)
    }

    /// Asks for a job that runs `programs` with this one's settings, and then calls at `port`.
    pub(crate) fn order(
        &'static self,
        programs: &[Program],
        port: &str,
    ) -> Result<Order, JobError> {
        let mut changes = launch::environment(&self.settings_to_inherit(programs)?);
        changes.push((PARENT.into(), Some(format!("{},{port}", self.family()))));
        let here = self.working_directory()?;
        let image = |program: &Program| program.clone().relative_to(&here).image(&changes);
        let images: Vec<_> = programs.iter().map(image).collect::<Result<_, _>>()?;
        let launcher = match self.pmi().filter(|pmi| pmi.native) {
            Some(launcher) => launcher,
            None => self.host_launcher()?,
        };
        Order::place(&launcher.name, &images).cannot("ask the launcher")
    }

    pub(super) fn working_directory(&self) -> Result<PathBuf, JobError> {
        env::current_dir().cannot("find the working directory")
    }

    pub(super) fn settings_to_inherit(&self, programs: &[Program]) -> Result<Settings, JobError> {
        let mut chosen = settings::Chosen::from(self.settings.clone());
        let ranks: u64 = programs.iter().map(|program| u64::from(program.ranks)).sum();
        launch::check_size(&self.settings, ranks, 0)?;
        if self.settings.connections.universe_size.is_none() {
            let universe = (ranks + 1).max(self.universe_size().into());
            chosen.assign(&format!("universe_size={universe}"))?;
        }
        if let directory @ [_, ..] = self.settings.profile.profile_dir.as_bytes() {
            let (directory, own) =
                (String::from_utf8_lossy(directory), os::random().cannot("name a profile")?);
            chosen.assign(&format!("profile_dir={directory}/spawned-{:08x}", own as u32))?;
        }
        Ok(chosen.settings().clone())
    }

    /// The launcher of Rondo's that has started this process, or that this process runs.
    pub(super) fn watcher(&self) -> Option<&Pmi> {
        self.pmi().filter(|pmi| pmi.native).or(self.own_launcher.get())
    }

    fn host_launcher(&'static self) -> Result<&'static Pmi, JobError> {
        let mut hosted = HOSTED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(launcher) = self.own_launcher.get() {
            return Ok(launcher);
        }
        let (name, thread) = Launch::new(self.settings.clone()).host(|outcome| {
            if outcome.status != 0 {
                let _ = outcome.report();
                self.abort(outcome.status.into());
            }
        })?;
        let launcher = Pmi::dial(&format!("@{name}"), 0)?;
        *hosted = Some((thread, process::id()));
        // SAFETY: the handler is given a job that lasts as long as the process.
        unsafe { on_exit(exiting, ptr::from_ref(self).cast_mut().cast()) };
        Ok(self.own_launcher.get_or_init(|| launcher))
    }
}

/// Waits for the spawned jobs, unless this process is failing, or still owes them its part in MPI.
extern "C" fn exiting(status: c_int, job: *mut c_void) {
    // SAFETY: `host_launcher` has passed a job.
    let job = unsafe { &*job.cast::<Job>() };
    if status == 0
        && job.has_finished()
        && let Ok(mut hosted) = HOSTED.try_lock()
        && let Some((thread, _)) = hosted.take_if(|(_, owner)| *owner == process::id())
        && let Some(launcher) = job.own_launcher.get()
    {
        stdio::flush();
        // SAFETY: the call touches no memory.
        unsafe { libc::shutdown(launcher.socket.as_raw_fd(), libc::SHUT_RDWR) };
        let _ = thread.join();
    }
}
