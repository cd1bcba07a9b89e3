//! Which job and node each peer belongs to.
//!
//! The ranks of this process's own job are its first peers, for good. Processes of other jobs get the
//! numbers after them when they [meet](meet), and give them up when they [part](part). So the number
//! of a peer is private to the process that uses it. Processes name each other by [`Process`].

mod links;
mod meet;
mod node_map;
mod others;
mod part;

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use spin::mutex::SpinMutex;

pub use self::links::{Bridge, Card, Links, Offer};
pub(super) use self::node_map::NodeMap;
use self::others::Others;
use super::{Context, Group, GroupError, Runtime};
use crate::Error;
use crate::rank::{Other, Peer, Process};
use crate::seam::Shell;
use crate::store::{Array, Heap, Shared};

/// The processes that this one knows.
pub(super) struct Jobs {
    id: u64,
    size: u32,
    nodes: NodeMap,
    /// Whether this process has ever known another job.
    has_met: AtomicBool,
    /// Changes only under the guard.
    others: SpinMutex<Others>,
}

impl Jobs {
    pub(super) fn new(id: u64, size: u32, nodes: NodeMap) -> Self {
        Self { id, size, nodes, has_met: AtomicBool::new(false), others: SpinMutex::default() }
    }

    /// How many nodes the job's own ranks are on.
    pub(super) fn node_count(&self) -> u32 {
        self.nodes.count()
    }

    fn other(&self, peer: Peer) -> Option<Shared<Other>> {
        let index = peer.0.checked_sub(self.size)?;
        self.others.lock().get(index as usize).cloned()
    }

    /// Two jobs have no node in common, even on one machine: they share no memory but their links.
    pub(super) fn node(&self, peer: Peer) -> u32 {
        let own = || self.nodes.node(peer.0);
        self.other(peer).map_or_else(own, |other| other.node)
    }

    pub(super) fn process(&self, peer: Peer) -> Process {
        let own = || Process { job: self.id, rank: peer.0, node: self.node(peer) };
        self.other(peer).map_or_else(own, |other| other.process)
    }

    /// The members of these groups that belong to other jobs, if there are any.
    pub(super) fn others_in(
        &self,
        heap: Heap,
        groups: [Option<&Group>; 2],
    ) -> Result<Option<Array<Shared<Other>>>, Error> {
        if !self.has_met.load(Relaxed) {
            return Ok(None);
        }
        let members = groups.into_iter().flatten().flat_map(Group::members);
        let mut peers = members.filter(|peer| peer.0 >= self.size);
        let count = peers.clone().count();
        let next = |_| peers.next().and_then(|peer| self.other(peer)).ok_or(GroupError::Parted);
        (count != 0).then(|| heap.try_array((0..count).map(next).map(|it| Ok(it?)))).transpose()
    }

    /// The context that the rank `own` makes with a serial number that it has not used.
    pub(super) fn context(&self, own: Peer, serial: u64) -> Context {
        let context = Context::new(own.0, serial);
        if self.has_met.load(Relaxed) { context.across_jobs(self.id) } else { context }
    }

    fn find(&self, process: Process) -> Option<Shared<Other>> {
        self.others.lock().find(process).cloned()
    }

    /// Gives a process the lowest number that is free.
    fn add(&self, heap: Heap, process: Process) -> Result<Shared<Other>, Error> {
        self.has_met.store(true, Relaxed);
        self.others.lock().add(heap, self.size, process)
    }

    fn remove(&self, peer: Peer) {
        self.others.lock().remove((peer.0 - self.size) as usize);
    }
}

impl<S: Shell> Runtime<S> {
    /// A group's rank 0, by which all processes order groups alike.
    pub(super) fn first_process(&self, group: &Group) -> Option<Process> {
        group.members().next().map(|peer| self.jobs.process(peer))
    }

    /// Whether a communicator of this process has `peer`, of another job, as a member.
    #[doc(hidden)]
    pub fn is_connected_to(&self, peer: u32) -> bool {
        self.jobs.other(Peer(peer)).is_some_and(|other| Shared::count(&other) > part::UNUSED)
    }
}
