//! A rank's side of the job.

mod exit_report;
mod family;
mod foreign;
mod hydra;
mod monitor;
mod node;
mod pmi;
mod stdio;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::os::fd::AsFd;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread;

use rondo_core::runtime::Context;
use rondo_core::settings::{Settings, ShowBytes, Transports};

use super::error::{Cannot, JobError};
use super::os::{self, socket};
use crate::settings::{self, Chosen};
use family::Origin;
pub(crate) use monitor::HangMonitor;
use pmi::Pmi;

/// This process's place in its job.
pub struct Job {
    launcher: Option<Pmi>,
    /// The one that this process runs, for the jobs that it spawns.
    own_launcher: OnceLock<Pmi>,
    id: u64,
    origin: Option<Origin>,
    has_finished: AtomicBool,
    settings: Settings,
    nodes: Vec<u32>,
    /// Those of this node, and of all nodes.
    cores: u32,
    all_cores: u32,
    crowded: bool,
    /// The node's memory, until it is mapped.
    memory: Mutex<Option<File>>,
    allgathers: AtomicU32,
    name_of: OnceLock<fn(Context) -> String>,
}

impl Job {
    /// Meets the other ranks. Without a launcher, this process is a job of one rank.
    pub fn join() -> Result<Self, JobError> {
        // The launcher comes first, so that it ends the job if the settings are refused.
        let launcher = Pmi::connect()?;
        let chosen = Chosen::load(None)?;
        if launcher.as_ref().is_none_or(|pmi| pmi.rank == 0) {
            chosen.warn();
        }
        let settings = settings::own::fix(&chosen);
        let mut job = Self {
            launcher: None,
            own_launcher: OnceLock::new(),
            id: os::random().cannot("make up an id for the job")?,
            origin: launcher.as_ref().and_then(Origin::read),
            has_finished: AtomicBool::new(false),
            settings,
            nodes: vec![0],
            cores: 1,
            all_cores: 0,
            crowded: false,
            memory: Mutex::default(),
            allgathers: AtomicU32::new(0),
            name_of: OnceLock::new(),
        };
        let memory = match &launcher {
            Some(pmi) => {
                stdio::buffer_by_line();
                job.meet(pmi)?
            }
            None => {
                job.cores = thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
                job.all_cores = job.cores;
                os::create_memory().cannot("create shared memory")?
            }
        };
        Ok(Self { launcher, memory: Mutex::new(Some(memory)), ..job })
    }

    /// Learns the layout and the cores, and returns the node's memory.
    fn meet(&mut self, pmi: &Pmi) -> Result<File, JobError> {
        self.nodes = node::layout(pmi)?;
        if !pmi.native {
            exit_report::arrange(pmi.socket.as_fd(), pmi.size)
                .cannot("start /bin/sh, which ends the job if this rank dies")?;
        }
        let own = self.nodes[pmi.rank as usize];
        let mut ranks_on = vec![0u32; self.nodes.iter().max().map_or(0, |last| *last as usize + 1)];
        self.nodes.iter().for_each(|node| ranks_on[*node as usize] += 1);

        let mut listener = None;
        if !self.nodes[..pmi.rank as usize].contains(&own) {
            let (socket, name) = socket::listen().cannot("listen for the ranks of this node")?;
            pmi.put(&format!("host-{own}"), name.as_bytes())?;
            listener = Some(socket);
        }
        if pmi.rank == 0 {
            pmi.put(
                "settings",
                format!("{}\n{}", self.id, settings::assignments(&self.settings)).as_bytes(),
            )?;
        }
        pmi.barrier()?;

        if pmi.rank != 0 {
            let text = String::from_utf8_lossy(&pmi.get("settings")?).into_owned();
            let parts = text.split_once('\n').and_then(|(id, rest)| Some((id.parse().ok()?, rest)));
            let (id, assignments) =
                parts.ok_or(JobError::new("rank 0 has another release of Rondo"))?;
            settings::agree(&self.settings, assignments)?;
            self.id = id;
        }
        let memory = if let Some(listener) = listener {
            let (memory, cores) =
                node::serve_memory(&listener, ranks_on[own as usize] as usize - 1)
                    .cannot("share memory with the ranks of this node")?;
            pmi.put(&format!("cores-{own}"), &cores.to_le_bytes())?;
            memory
        } else {
            node::fetch_memory(&String::from_utf8_lossy(&pmi.get(&format!("host-{own}"))?))
                .cannot("get the shared memory from the lowest rank of this node")?
        };
        pmi.barrier()?;

        for (node, ranks) in (0..).zip(ranks_on) {
            let cores = pmi.get(&format!("cores-{node}"))?.try_into().map_or(1, u32::from_le_bytes);
            self.crowded |= ranks > cores;
            self.all_cores += cores;
            if node == own {
                self.cores = cores;
            }
        }
        Ok(memory)
    }

    /// This process's rank in the world.
    pub fn rank(&self) -> u32 {
        self.launcher.as_ref().map_or(0, |pmi| pmi.rank)
    }

    /// The number of ranks in the world.
    pub fn size(&self) -> u32 {
        self.nodes.len() as u32
    }

    /// Which of the launcher's programs this rank runs, counted from 0. It asks the launcher.
    pub fn appnum(&self) -> Option<u32> {
        let reply = self.launcher.as_ref()?.call(format_args!("get_appnum"), "appnum").ok()?;
        pmi::field(&reply, "appnum").ok()
    }

    /// The settings, which are the same on all ranks.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The node of each rank. Nodes are numbered from 0, in the order of their lowest ranks.
    pub fn nodes(&self) -> &[u32] {
        &self.nodes
    }

    /// How many ranks of this node come before this one, and how many it has.
    pub fn place_on_node(&self) -> (u32, u32) {
        let own = self.nodes[self.rank() as usize];
        let count = |nodes: &[u32]| nodes.iter().filter(|node| **node == own).count() as u32;
        (count(&self.nodes[..self.rank() as usize]), count(&self.nodes))
    }

    /// Whether some ranks cannot reach each other by shared memory, or are told not to.
    pub fn needs_network(&self) -> bool {
        let forced = self.settings.network.transport == Transports::Network;
        self.nodes.iter().skip(1).any(|node| forced || *node != 0)
    }

    /// How many of this node's ranks can run at once, given their affinity and the CPU quota.
    pub fn cores(&self) -> u32 {
        self.cores
    }

    /// Whether any node has more ranks than [`cores`](Self::cores). All ranks get the same answer.
    pub fn crowded(&self) -> bool {
        self.crowded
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
        self.launcher.as_ref().map_or(Ok(()), Pmi::barrier)
    }

    /// Every rank's bytes, by way of the launcher. All ranks must call it.
    pub fn allgather(&self, own: &[u8]) -> Result<Vec<Vec<u8>>, JobError> {
        let round = self.allgathers.fetch_add(1, Ordering::Relaxed);
        match &self.launcher {
            Some(pmi) => pmi.allgather(&format!("gather{round}"), own),
            None => Ok(vec![own.to_vec()]),
        }
    }

    /// Lets reports on hangs show the names that the program has given its communicators.
    pub fn name_communicators_with(&self, name_of: fn(Context) -> String) {
        self.name_of.get_or_init(|| name_of);
    }

    /// Ends the whole job with `code` as its exit status, after writing out what was printed.
    pub fn abort(&self, code: i32) -> ! {
        // Only the low byte of a status survives, and a failure must not turn into a success.
        let status = if code != 0 && code as u8 == 0 { 1 } else { i32::from(code as u8) };
        // Another thread may hold the lock of a stream for ever. The alarm then ends the process.
        // SAFETY: setting a timer touches no memory.
        unsafe { libc::alarm(5) };
        stdio::flush();
        if let Some(pmi) = self.launcher.as_ref().filter(|pmi| !pmi.has_finished()) {
            let panic = if pmi.native && thread::panicking() { " cause=panic" } else { "" };
            let _ = pmi.send(format_args!("abort exitcode={status}{panic}"));
        }
        // Exit handlers are skipped, because they may call MPI.
        // SAFETY: the process ends here.
        unsafe { libc::_exit(status) }
    }

    /// From now on, this rank may exit without failing the job.
    pub fn finish(&self) {
        self.has_finished.store(true, Ordering::Relaxed);
        self.launcher.iter().for_each(Pmi::finish);
    }

    fn has_finished(&self) -> bool {
        self.has_finished.load(Ordering::Relaxed)
    }

    /// Undoes [`Job::finish`].
    pub(crate) fn rejoin(&self) -> Result<(), JobError> {
        self.has_finished.store(false, Ordering::Relaxed);
        self.launcher.as_ref().map_or(Ok(()), Pmi::rejoin)
    }
}
