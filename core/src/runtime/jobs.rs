//! Which job and node each peer belongs to, and how the ranks of another job become peers.
//!
//! The number of a peer is private to the process that uses it. Where processes must name or order
//! each other, they use process numbers instead. The shell gives each job a range of those, and a
//! process refuses a job whose range overlaps one that it knows. So the members of a communicator
//! always have different numbers, which is what keeps their contexts apart.

use core::ops::Range;

use spin::mutex::SpinMutex;

use super::{Context, Group, GroupError, Runtime};
use crate::Error;
use crate::engine::RANK_BITS;
use crate::rank::{Peer, Process};
use crate::seam::Shell;
use crate::store::{Array, Shared};

/// A job that this one has spawned, or has connected to. It has the same settings, and the same
/// value of [`Seat::crowded`](super::Seat::crowded).
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct OtherJob<'a> {
    /// The `first_process` of its seats.
    pub first_process: u32,
    /// The node of each of its ranks, numbered as [`Runtime::node_of`] numbers them.
    pub nodes: &'a [u32],
    /// The eager bytes that may wait between this rank and each of the job's, in each direction.
    /// Both sides give the same. They take room from `scratch_memory`.
    pub eager_credit: u64,
}

/// The jobs that a process knows.
pub(super) struct Jobs {
    own: Range<u32>,
    own_nodes: Array<u32>,
    /// Present once there is another job. Each addition replaces it, so a reader holds the lock
    /// only to copy the reference.
    grown: SpinMutex<Option<Shared<Grown>>>,
}

struct Grown {
    jobs: Array<Range<u32>>,
    nodes: Array<u32>,
}

/// The peers at one moment.
#[derive(Clone, Copy)]
pub(super) struct Directory<'a> {
    /// The process numbers of each job, in the order of their peers.
    jobs: &'a [Range<u32>],
    /// The node of each peer, virtual ones counted. It may be empty if all are on node 0.
    pub nodes: &'a [u32],
}

/// The process numbers of a job of `size` ranks, if they fit in a context.
pub(super) fn process_numbers(first: u32, size: usize) -> Result<Range<u32>, GroupError> {
    let end = u64::from(first) + size as u64;
    if end <= 1 << RANK_BITS { Ok(first..end as u32) } else { Err(GroupError::JobNumbers(first)) }
}

impl Jobs {
    pub(super) fn new(own: Range<u32>, own_nodes: Array<u32>) -> Self {
        Self { own, own_nodes, grown: SpinMutex::new(None) }
    }

    pub(super) fn look<R>(&self, look: impl FnOnce(Directory) -> R) -> R {
        let grown = self.grown.lock().clone();
        look(match &grown {
            Some(grown) => Directory { jobs: &grown.jobs, nodes: &grown.nodes },
            None => Directory { jobs: core::slice::from_ref(&self.own), nodes: &self.own_nodes },
        })
    }

    /// The context that the rank `own` makes with a serial number that it has not used.
    pub(super) fn context(&self, own: Peer, serial: u64) -> Context {
        self.look(|known| match known.jobs {
            [_] => Context::new(own.0, serial),
            _ => Context::across_jobs(known.process(own), serial),
        })
    }
}

impl Directory<'_> {
    /// Each job's first peer, with its process numbers.
    fn jobs(self) -> impl Iterator<Item = (u32, Range<u32>)> {
        self.jobs.iter().scan(0, |next, job| {
            Some((core::mem::replace(next, *next + job.len() as u32), job.clone()))
        })
    }

    fn peers(self) -> u32 {
        self.jobs.iter().map(|job| job.len() as u32).sum()
    }

    pub(super) fn node(self, peer: Peer) -> u32 {
        self.nodes.get(peer.0 as usize).copied().unwrap_or(0)
    }

    pub(super) fn process(self, peer: Peer) -> Process {
        let job = self.jobs().take_while(|(first, _)| *first <= peer.0).last();
        Process(job.map_or(peer.0, |(first, job)| job.start + (peer.0 - first)))
    }

    pub(super) fn peer(self, Process(process): Process) -> Result<Peer, GroupError> {
        let job = self.jobs().find(|(_, job)| job.contains(&process));
        job.map(|(first, job)| Peer(first + (process - job.start)))
            .ok_or(GroupError::UnknownProcess(process))
    }
}

impl<S: Shell> Runtime<S> {
    /// Makes the ranks of another job peers, and gives their group. It is not collective, and if it
    /// fails it has changed nothing.
    ///
    /// The new peers are numbered on from the last. The transport must already answer for their
    /// limits, and must hand over no packet of theirs before this call.
    #[doc(hidden)]
    pub fn add_job(&self, job: &OtherJob) -> Result<Group, Error> {
        let numbers = process_numbers(job.first_process, job.nodes.len())?;
        // The guard keeps two additions apart.
        self.enter(|engine| {
            let (grown, group) = self.jobs.look(|known| self.grow(known, numbers, job.nodes))?;
            engine.messages.add_peers(group.size(), job.eager_credit)?;
            let _old = self.jobs.grown.lock().replace(grown);
            Ok(group)
        })
    }

    fn grow(
        &self,
        known: Directory,
        numbers: Range<u32>,
        new_nodes: &[u32],
    ) -> Result<(Shared<Grown>, Group), Error> {
        if known.jobs.iter().any(|job| job.start < numbers.end && numbers.start < job.end) {
            return Err(GroupError::JobNumbers(numbers.start).into());
        }
        let (first, count) = (known.peers(), numbers.len() as u32);
        let node = |peer: u32| match peer.checked_sub(first) {
            Some(rank) => new_nodes[rank as usize],
            None => known.node(Peer(peer)),
        };
        let nodes = self.heap.array((0..first + count).map(node))?;
        let mut jobs = self.heap.filled(numbers, known.jobs.len() + 1)?;
        jobs[..known.jobs.len()].clone_from_slice(known.jobs);
        let group = Group::new(self.heap, (first..first + count).map(Peer))?;
        Ok((self.heap.share(Grown { jobs, nodes })?, group))
    }

    /// The process number of a group's rank 0, by which all processes order groups alike.
    pub(super) fn first_process(&self, group: &Group) -> Option<Process> {
        group.members().next().map(|peer| self.jobs.look(|known| known.process(peer)))
    }
}
