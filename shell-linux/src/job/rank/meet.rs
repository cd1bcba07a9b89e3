//! How the ranks of a job meet.
//!
//! ```text
//!   every rank                     a node's leader, besides
//!   learns who its leader is       puts the name of its socket; rank 0 puts the settings
//!   ------------------------ the launcher's barrier ---------------------------------------
//!   gets that name, the settings
//!   greets its leader              counts the cores, and hands out the node's memory
//!
//!   and only if there are several nodes:
//!                                  puts the node's ranks and cores
//!   ------------------------ the launcher's barrier ---------------------------------------
//!   maps the table of nodes        gets those of each other node, and writes the table
//! ```
//!
//! So the requests of a rank that is no leader do not grow with the job.

use std::fs::File;
use std::io::Write;

use bytemuck::{Pod, Zeroable, bytes_of};
use rondo_core::grid::Location;
use rondo_core::schedule::Pieces;

use super::launcher::{Launcher, Placement};
use super::layout;
use super::node::{self, Node, Reply};
use super::{HandedRank, Job};
use crate::job::error::{Cannot, JobError};
use crate::job::os::{self, cpus::Cpus};
use crate::{hardware, settings};

/// What a rank tells all the others of its node about itself.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Greeting {
    pub rank: u32,
    pub pieces: Pieces,
}

impl Greeting {
    /// That of a rank that does not say where it runs.
    pub fn plain(rank: u32) -> Self {
        Self { rank, pieces: [Location::ANYWHERE; 3] }
    }
}

/// The values that lie end to end in `bytes`.
pub(super) fn values<T: Pod>(bytes: &[u8]) -> Vec<T> {
    bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
}

/// The value at the start of `bytes`, and the rest of them.
fn split<T: Pod>(bytes: &[u8]) -> Result<(T, &[u8]), JobError> {
    let (first, rest) = bytes.split_at_checked(size_of::<T>()).ok_or_else(other_release)?;
    Ok((bytemuck::pod_read_unaligned(first), rest))
}

fn other_release() -> JobError {
    JobError::new("the ranks of this job have different releases of Rondo")
}

impl Job {
    /// Learns the layout and the cores, and returns the node's memory.
    pub(super) fn meet(&mut self, launcher: &dyn Launcher) -> Result<File, JobError> {
        let mut placement = launcher.placement()?;
        if let Some(HandedRank { leader, node_ranks, .. }) = HandedRank::read(launcher) {
            placement = Placement { leader, ranks: node_ranks };
        }
        if launcher.rank() == 0 {
            let text = format!("{}\n{}", self.id, settings::assignments(&self.settings));
            launcher.put("settings", text.as_bytes())?;
        }
        let node = Node::find(launcher, placement)?;
        if launcher.rank() != 0 {
            let text = String::from_utf8_lossy(&launcher.get(0, "settings")?).into_owned();
            let parts = text.split_once('\n').and_then(|(id, rest)| Some((id.parse().ok()?, rest)));
            let (id, assignments) = parts.ok_or_else(other_release)?;
            settings::agree(&self.settings, assignments)?;
            self.id = id;
        }
        let mut greeting = Greeting::plain(launcher.rank());
        // Among a few ranks no tree follows the hardware, so they save the time that it takes to look.
        if placement.ranks > self.settings.collectives.flat_ranks {
            greeting.pieces = hardware::pieces();
        }
        let memory = self.greet(&node, greeting)?;
        if placement.ranks == launcher.size() {
            self.nodes = vec![0; placement.ranks as usize].leak();
            self.totals.add_node(placement.ranks, self.cores);
        } else {
            self.learn_layout(&node, launcher)?;
        }
        self.node = Some(node);
        Ok(memory)
    }

    /// Waits for the ranks of this node. Learns their greetings, and the cores that they can use
    /// together.
    fn greet(&mut self, node: &Node, greeting: Greeting) -> Result<File, JobError> {
        const SHARE: &str = "share memory with the ranks of this node";
        let cpus = Cpus::allowed().cannot(SHARE)?;
        let own = [bytes_of(&cpus), bytes_of(&greeting)].concat();
        let reply = node.confer(&own, None, |all| {
            let (mut together, mut greetings) = (cpus, Vec::new());
            for bytes in &all {
                let (theirs, greeting) = split(bytes)?;
                together.add(&theirs);
                greetings.extend(greeting);
            }
            let bytes = [bytes_of(&together.usable().cannot(SHARE)?), &greetings].concat();
            Ok(Reply { bytes, file: Some(os::create_memory().cannot(SHARE)?) })
        })?;
        let (cores, greetings) = split(&reply.bytes)?;
        (self.cores, self.neighbours) = (cores, values(greetings));
        reply.file.ok_or_else(other_release)
    }

    /// The world rank of each rank of this node, and the hardware that it is bound within.
    pub(crate) fn pieces(&self) -> Vec<(u32, Pieces)> {
        self.neighbours.iter().map(|neighbour| (neighbour.rank, neighbour.pieces)).collect()
    }

    fn learn_layout(&mut self, node: &Node, launcher: &dyn Launcher) -> Result<(), JobError> {
        const SHARE: &str = "share the job's layout with the ranks of this node";
        let reply = node.confer(&[], Some(launcher), |_| {
            let ranks: Vec<_> = self.neighbours.iter().map(|neighbour| neighbour.rank).collect();
            let (nodes, totals) = layout::exchange(launcher, &layout::record(self.cores, &ranks))?;
            let bytes: &[u8] = bytemuck::cast_slice(&nodes);
            let write = |table: &mut dyn Write| table.write_all(bytes);
            let file = node::table(bytes.len(), write).cannot(SHARE)?;
            Ok(Reply { bytes: bytes_of(&totals).into(), file: Some(file) })
        })?;
        self.totals = split(&reply.bytes)?.0;
        self.nodes = bytemuck::cast_slice(node::map_table(reply.file).cannot(SHARE)?);
        Ok(())
    }
}
