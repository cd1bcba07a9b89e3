//! The Slurm allocation that this command runs in.

use std::collections::HashMap;
use std::process::{Command, Stdio};
use std::{env, iter, thread};

use super::hosts::Host;
use super::layout::HostLayout;
use super::number;
use crate::Result;

/// Slurm numbers its special steps, such as the shell of `salloc`, from here.
const FIRST_SPECIAL_STEP: u32 = 0xffff_fff0;

pub(super) struct Allocation {
    /// As Slurm abbreviates them: `node[01-04]`.
    nodes: String,
}

impl Allocation {
    pub fn find() -> Option<Self> {
        env::var_os("SLURM_JOB_ID")?;
        Some(Self { nodes: env::var("SLURM_JOB_NODELIST").ok()? })
    }

    /// Whether it has other nodes, which are this command's to use. A task of `srun` has only its own.
    pub fn has_idle_nodes(&self) -> bool {
        number("SLURM_JOB_NUM_NODES").is_some_and(|nodes| nodes > 1)
            && number("SLURM_STEP_ID").is_none_or(|step| step >= FIRST_SPECIAL_STEP)
    }

    pub fn warn_if_crowded(&self, ranks: usize) {
        if thread::available_parallelism().is_ok_and(|cpus| ranks > cpus.get()) {
            let nodes = &self.nodes;
            eprintln!("rondo: warning: all {ranks} ranks run on this node; --slurm uses {nodes}");
        }
    }

    /// Whether some node would get more ranks than it has tasks. If that is not known, `srun` will say.
    pub fn is_exceeded_by(&self, layout: &HostLayout) -> bool {
        let own = self.hosts(false).unwrap_or_default();
        let slots: HashMap<_, _> = own.iter().map(|host| (&host.name, host.slots)).collect();
        let mut hosts = layout.hosts.iter().zip(layout.counts());
        hosts.any(|(host, ranks)| slots.get(&host.name).is_some_and(|slots| Some(ranks) > *slots))
    }

    /// Its nodes, with a slot for each task, or for each of the tasks' CPUs.
    pub fn hosts(&self, counts_cpus: bool) -> Result<Vec<Host>> {
        let mut scontrol = Command::new("scontrol");
        scontrol.args(["show", "hostnames", &self.nodes]).stderr(Stdio::inherit());
        let listed = scontrol.output().map_err(|error| {
            format!("cannot run scontrol ({error}): put Slurm's commands on PATH")
        })?;
        let names = String::from_utf8_lossy(&listed.stdout);
        let names = Vec::from_iter(names.lines());
        let each = number("SLURM_CPUS_PER_TASK").filter(|_| counts_cpus).unwrap_or(1);
        // In a step, the first is the step's, which may have fewer nodes.
        let slots = [("SLURM_TASKS_PER_NODE", each), ("SLURM_JOB_CPUS_PER_NODE", 1)].into_iter();
        let mut slots = slots.filter_map(|(variable, each)| {
            let counts = expand(&env::var(variable).ok()?)?.take(names.len() + 1);
            Some(Vec::from_iter(counts.map(|count| count.saturating_mul(each))))
        });
        let slots = slots.find(|slots| slots.len() == names.len()).ok_or_else(|| {
            format!("Slurm does not say how many tasks each of {} has: name the hosts", self.nodes)
        })?;
        let host = |(name, slots): (&str, u32)| Host {
            name: name.into(),
            slots: Some(slots),
            max_slots: None,
        };
        Ok(names.into_iter().zip(slots).map(host).collect())
    }
}

/// Reads a count for each node from a list such as `4(x2),1`.
fn expand(list: &str) -> Option<impl Iterator<Item = u32> + use<>> {
    let run = |run: &str| {
        let (count, nodes) = run.trim_end_matches(')').split_once("(x").unwrap_or((run, "1"));
        Some(iter::repeat_n(count.parse().ok()?, nodes.parse().ok()?))
    };
    Some(list.split(',').map(run).collect::<Option<Vec<_>>>()?.into_iter().flatten())
}
