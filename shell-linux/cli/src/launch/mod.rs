//! A job as `rondo run` or `mpiexec` has read it, and who starts it: Rondo's own launcher on this
//! machine, or another across nodes.

pub(crate) mod handover;
pub(crate) mod hosts;
mod layout;
pub(crate) mod placement;
mod slurm;

use std::ffi::OsString;
use std::process::ExitCode;

use rondo::job::{Program, RankSetup};
use rondo::settings::{Chosen, SettingSource};
use serde::{Deserialize, Serialize};

use self::handover::OtherLauncher;
use self::hosts::Host;
use self::layout::HostLayout;
use self::placement::PlacementOptions;
use self::slurm::Allocation;
use crate::{Result, run};

pub(crate) type Variable = (OsString, OsString);

/// The number in one of this process's variables.
fn number(variable: &str) -> Option<u32> {
    std::env::var(variable).ok()?.parse().ok()
}

/// One program of a job, with its options.
#[derive(Clone, Default, Deserialize, Serialize)]
pub(crate) struct App {
    pub ranks: Option<u32>,
    /// If it has none, it shares those of the first program.
    #[serde(skip)]
    pub hosts: Vec<Host>,
    pub variables: Vec<Variable>,
    pub directory: Option<OsString>,
    /// It is never empty.
    pub command: Vec<OsString>,
}

impl App {
    pub fn program(&self) -> Program {
        let mut program =
            Program::new(self.ranks.unwrap_or(1), &self.command[0]).args(&self.command[1..]);
        if let Some(directory) = &self.directory {
            program = program.directory(directory);
        }
        self.variables.iter().fold(program, |program, (name, value)| program.env(name, value))
    }
}

/// Which rank gets standard input.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub(crate) struct Reader(pub Option<u32>);

impl Reader {
    pub fn parse(text: &str) -> std::result::Result<Self, &'static str> {
        match text.parse() {
            Ok(rank) => Ok(Self(Some(rank))),
            Err(_) if text.eq_ignore_ascii_case("none") => Ok(Self(None)),
            Err(_) => Err("standard input can go to one rank, or to none"),
        }
    }
}

impl Default for Reader {
    fn default() -> Self {
        Self(Some(0))
    }
}

/// All that a command line says of a job, but for its settings.
#[derive(Default, Deserialize, Serialize)]
pub(crate) struct JobSpec {
    pub apps: Vec<App>,
    pub placement: PlacementOptions,
    pub reader: Reader,
    /// The patterns of the files for standard output and error.
    pub files: [Option<String>; 2],
    /// The launcher that was asked for.
    pub launcher: Option<OtherLauncher>,
    /// Options that only Hydra has a use for.
    #[serde(skip)]
    pub hydra_options: Vec<String>,
}

impl JobSpec {
    pub fn start(mut self, mut chosen: Chosen) -> Result<ExitCode> {
        if let Some(bind) = &self.placement.bind {
            chosen.set("bind", bind, SettingSource::CommandLine)?;
        }
        let (allocation, per_node) = (Allocation::find(), self.placement.ranks_per_node()?);
        let hosts = || self.apps.iter().flat_map(|app| &app.hosts);
        let (has_hosts, remote) = (hosts().next().is_some(), hosts().find(|it| !it.is_local()));
        let remote = remote.map(|host| host.name.clone());
        let idle_nodes = allocation.as_ref().filter(|it| !has_hosts && it.has_idle_nodes());
        if idle_nodes.is_some() && per_node.is_some() {
            // A count for each node is meant for each of the allocation's.
            self.launcher.get_or_insert(OtherLauncher::Srun);
        }
        if self.launcher == Some(OtherLauncher::Srun) && allocation.is_none() {
            return Err("there is no Slurm allocation: get one with sbatch or salloc".into());
        }
        if self.apps[0].hosts.is_empty() {
            self.apps[0].hosts = match allocation.as_ref().filter(|_| self.launcher.is_some()) {
                Some(allocation) => allocation.hosts(self.placement.cpus_per_rank.is_some())?,
                None => vec![Host::this_machine()],
            };
        }
        let layout = HostLayout::new(&mut self.apps, &self.placement, per_node)?;
        if self.launcher.is_some() || remote.is_some() {
            let reason = remote.map(|host| format!("{host} is not this machine"));
            return handover::start(self, &chosen, layout, allocation.as_ref(), reason);
        }
        if let Some(allocation) = idle_nodes {
            allocation.warn_if_crowded(layout.size());
        }
        let programs = self.apps.iter().map(App::program).collect();
        Ok(run::launch_with(&chosen, programs, self.setup())?.report())
    }

    fn setup(&self) -> RankSetup {
        RankSetup {
            policy: self.placement.policy(),
            reports_bindings: self.placement.reports_bindings,
            reader: self.reader.0,
            files: self.files.clone(),
        }
    }
}
