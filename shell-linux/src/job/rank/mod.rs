//! A rank's side of the job.

mod exit_report;
mod family;
mod foreign;
mod gather;
mod handed;
mod hydra;
mod launcher;
mod layout;
mod meet;
mod monitor;
mod node;
mod pmi;
mod pmix;
mod stdio;
mod subprocess;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{env, thread};

use rondo_core::runtime::Context;
use rondo_core::settings::{Settings, ShowBytes, Transports};

use super::error::{Cannot, JobError};
use super::{PARENT, os};
use crate::profile::rescue;
use crate::profile::stored::Ending;
use crate::settings::{self, Chosen};
use crate::thread::lock;
use family::Origin;
pub use gather::Gathered;
pub use handed::HandedRank;
use launcher::Launcher;
use layout::Totals;
use meet::Greeting;
pub(crate) use monitor::HangMonitor;
use node::Node;
use pmi::Pmi;

/// This process's place in its job.
pub struct Job {
    launcher: Option<Box<dyn Launcher>>,
    /// The one that this process runs, for the jobs that it spawns.
    own_launcher: OnceLock<Pmi>,
    /// The way to the node's other ranks, if there is a launcher.
    node: Option<Node>,
    id: u64,
    origin: Option<Origin>,
    has_finished: AtomicBool,
    settings: Settings,
    /// In a job of several nodes, this lies in memory that the ranks of a node share.
    nodes: &'static [u32],
    totals: Totals,
    /// The ranks of this node, in ascending order, and their cores.
    neighbours: Vec<Greeting>,
    cores: u32,
    /// The node's memory, until it is mapped.
    memory: Mutex<Option<File>>,
    allgathers: AtomicU32,
    /// The C library and the Rust API each keep the names that were given through them.
    namers: Mutex<Vec<Namer>>,
}

type Namer = fn(Context) -> String;

impl Job {
    /// Meets the other ranks. Without a launcher, this process is a job of one rank.
    pub fn join() -> Result<Self, JobError> {
        // Settings are refused only after the launcher is reached, so that it ends the job.
        let chosen = Chosen::load(None);
        let library = chosen.as_ref().map_or("", |it| &it.settings().connections.pmix_library);
        let is_subprocess = subprocess::descends_from_rank();
        // The ranks that a singleton spawns inherit the setting, and are one job all the same.
        let is_singleton = chosen.as_ref().is_ok_and(|it| it.settings().job.singleton)
            && env::var_os(PARENT).is_none();
        let launcher =
            if is_subprocess || is_singleton { None } else { launcher::connect(library)? };
        let mut chosen = chosen?;
        if launcher.is_some() {
            subprocess::mark();
        } else if is_subprocess {
            // Its profile would take the place of rank 0's.
            chosen.assign("profile_dir=none")?;
        }
        if launcher.as_ref().is_none_or(|launcher| launcher.rank() == 0) {
            chosen.warn();
        }
        let settings = settings::own::fix(&chosen);
        let mut job = Self {
            launcher: None,
            own_launcher: OnceLock::new(),
            node: None,
            id: os::random().cannot("make up an id for the job")?,
            origin: launcher.as_ref().and_then(|launcher| Origin::read(launcher.pmi()?)),
            has_finished: AtomicBool::new(false),
            settings,
            nodes: &[0],
            totals: Totals::default(),
            neighbours: Vec::new(),
            cores: 1,
            memory: Mutex::default(),
            allgathers: AtomicU32::new(0),
            namers: Mutex::default(),
        };
        let memory = match &launcher {
            Some(launcher) => {
                stdio::buffer_by_line();
                job.meet(&**launcher)?
            }
            None => {
                job.cores = thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
                job.totals.add_node(1, job.cores);
                job.neighbours.push(Greeting::plain(0));
                os::create_memory().cannot("create shared memory")?
            }
        };
        Ok(Self { launcher, memory: Mutex::new(Some(memory)), ..job })
    }

    /// The launcher, if it speaks PMI-1.
    fn pmi(&self) -> Option<&Pmi> {
        self.launcher.as_ref()?.pmi()
    }

    /// The launcher, unless it is Rondo's own.
    fn other_launcher(&self) -> Option<&dyn Launcher> {
        self.launcher.as_deref().filter(|it| !it.pmi().is_some_and(|pmi| pmi.native))
    }

    /// This process's rank in the world.
    pub fn rank(&self) -> u32 {
        self.launcher.as_ref().map_or(0, |launcher| launcher.rank())
    }

    /// The number of ranks in the world.
    pub fn size(&self) -> u32 {
        self.nodes.len() as u32
    }

    /// Which of the launcher's programs this rank runs, counted from 0. It asks the launcher.
    pub fn appnum(&self) -> Option<u32> {
        let launcher = self.launcher.as_deref()?;
        HandedRank::read(launcher).map(|own| own.appnum).or_else(|| launcher.appnum())
    }

    /// The settings, which are the same on all ranks.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The node of each rank. Nodes are numbered from 0, in the order of their lowest ranks.
    pub fn nodes(&self) -> &[u32] {
        self.nodes
    }

    /// How many nodes the job has.
    pub(crate) fn node_count(&self) -> u32 {
        self.totals.nodes
    }

    /// How many ranks of this node come before this one, and how many it has.
    pub fn place_on_node(&self) -> (u32, u32) {
        let before = self.neighbours.partition_point(|neighbour| neighbour.rank < self.rank());
        (before as u32, self.neighbours.len() as u32)
    }

    /// Whether some ranks cannot reach each other by shared memory, or are told not to.
    pub fn needs_network(&self) -> bool {
        let forced = self.settings.network.transport == Transports::Network;
        self.spans_nodes() || forced && self.size() > 1
    }

    /// How many of this node's ranks can run at once, given their affinity and the CPU quota.
    pub fn cores(&self) -> u32 {
        self.cores
    }

    /// Whether any node has more ranks than [`cores`](Self::cores). All ranks get the same answer.
    pub fn crowded(&self) -> bool {
        self.totals.crowded != 0
    }

    /// Maps zeroed memory that is common to the ranks of this node, and committed as it is
    /// touched. Each of them calls this once, with the same size, and none waits for the others.
    /// `reserved` bytes that are not yet accessible follow it. The file is what lies behind both.
    pub fn share(&self, bytes: usize, reserved: usize) -> Result<(NonNull<u8>, File), JobError> {
        let memory = self.memory.lock().unwrap_or_else(PoisonError::into_inner).take();
        let memory = memory.ok_or_else(|| JobError::new("the shared memory is already mapped"))?;
        node::map(&memory, bytes, reserved).map(|start| (start, memory)).cannot(format_args!(
            "map {} bytes of shared memory, a size that the settings fifo_size and bulk_size decide",
            ShowBytes(bytes as u64)
        ))
    }

    /// Waits for all ranks, by way of the launcher.
    pub fn barrier(&self) -> Result<(), JobError> {
        self.launcher.as_deref().map_or(Ok(()), Launcher::barrier)
    }

    /// The value of each rank of this node, in their order. All of them must call it.
    pub(crate) fn allgather_on_node<T: bytemuck::Pod>(&self, own: T) -> Result<Vec<T>, JobError> {
        let Some(node) = &self.node else { return Ok(vec![own]) };
        Ok(meet::values(&node.allgather(bytemuck::bytes_of(&own))?))
    }

    /// Lets reports on hangs and profiles show the names that the program has given its communicators.
    pub fn name_communicators_with(&self, name_of: fn(Context) -> String) {
        let mut namers = lock(&self.namers);
        if !namers.iter().any(|known| std::ptr::fn_addr_eq(*known, name_of)) {
            namers.push(name_of);
        }
    }

    /// The name that the program has given the communicator with this context, or nothing.
    pub(crate) fn name_of(&self, context: Context) -> String {
        // They take locks of their own.
        let namers = lock(&self.namers).clone();
        let names = namers.iter().map(|name_of| name_of(context)).filter(|name| !name.is_empty());
        // The C library names the world even if the program has not.
        names.max_by_key(|name| *name != context.to_string()).unwrap_or_default()
    }

    /// Ends the whole job with `code` as its exit status, after writing out what was printed.
    pub fn abort(&self, code: i32) -> ! {
        // Only the low byte of a status survives, and a failure must not turn into a success.
        let status = if code != 0 && code as u8 == 0 { 1 } else { i32::from(code as u8) };
        // Another thread may hold the lock of a stream for ever. The alarm then ends the process.
        // SAFETY: setting a timer touches no memory.
        unsafe { libc::alarm(5) };
        stdio::flush();
        rescue::store(Ending::Abort);
        if let Some(launcher) = self.launcher.as_ref().filter(|_| !self.has_finished()) {
            launcher.abort(status);
        }
        // Exit handlers are skipped, because they may call MPI.
        // SAFETY: the process ends here.
        unsafe { libc::_exit(status) }
    }

    /// From now on, this rank may exit without failing the job. If the job needs the network, all
    /// ranks call this together.
    pub fn finish(&self) {
        self.has_finished.store(true, Ordering::Relaxed);
        let Some(launcher) = &self.launcher else { return };
        launcher.finish();
        if launcher.pmi().is_none() && self.needs_network() {
            // A PMIx server takes a client that hangs up out of any barrier under way. So no rank
            // may start again, and enter one, before all of its node have hung up. If one has died
            // instead, the job is ending anyway.
            let _ = self.allgather_on_node(0u8);
        }
    }

    fn has_finished(&self) -> bool {
        self.has_finished.load(Ordering::Relaxed)
    }

    /// Undoes [`Job::finish`].
    pub(crate) fn rejoin(&self) -> Result<(), JobError> {
        self.has_finished.store(false, Ordering::Relaxed);
        self.launcher.as_deref().map_or(Ok(()), Launcher::rejoin)
    }
}
