//! A group, and a context that keeps its messages apart from all others.

use core::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use crate::Error;
use crate::buffer::Buffer;
use crate::error::WindowId;
use crate::grid::Topology;
use crate::group::{Group, GroupError, Similarity};
use crate::locality::{Locality, NodePieces};
use crate::rank::{Other, Peer, Rank};
use crate::schedule::{Domains, Nodes};
use crate::store::{Array, Heap, Shared};

/// Tells the messages of one communicator from those of every other, past or present.
///
/// One member makes it from its world rank and a counter, so it is unique without any agreement.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, bytemuck::Pod, bytemuck::Zeroable,
)]
#[repr(transparent)]
pub struct Context(pub(crate) u64);

impl Context {
    /// The context of the world.
    pub const WORLD: Self = Self(0);

    /// Stands in for the parent of a communicator that has none. No serial number is 0.
    pub(crate) const NO_PARENT: Self = Self::new(1, 0);

    /// Marks a context whose maker knows another job.
    const ACROSS_JOBS: u64 = 1 << 39;

    /// Marks the context in which partitioned sends and receives are matched.
    const PARTITIONED: u64 = 1 << 38;

    /// From the top, 24 bits hold the maker, two are the marks
    /// above, 36 hold the serial number, and two are left for the methods below.
    pub(crate) const fn new(world_rank: u32, serial: u64) -> Self {
        Self((world_rank as u64) << 40 | serial << 2)
    }

    /// For a maker that knows another job. It differs from every context that any job has made while
    /// it was alone, and from all others of its own job. The id of a job is random, so it equals a given
    /// context of another job with a chance of 2⁻⁶⁰.
    pub(crate) const fn across_jobs(self, job: u64) -> Self {
        Self(self.0 ^ job & !(Self::PARTITIONED | 3) | Self::ACROSS_JOBS)
    }

    #[inline(always)]
    pub(crate) fn for_collectives(self) -> Self {
        Self(self.0 | 1)
    }

    /// For making communicators among only some of the ranks, under a tag of the program's.
    pub(crate) fn for_creation(self) -> Self {
        Self(self.0 | 2)
    }

    pub(crate) fn for_partitioned(self) -> Self {
        Self(self.0 | Self::PARTITIONED)
    }

    /// Undoes [`Context::for_partitioned`], if that has made it.
    pub(crate) fn of_partitioned(self) -> Option<Self> {
        (self.0 & Self::PARTITIONED != 0).then_some(Self(self.0 & !Self::PARTITIONED))
    }

    pub(crate) fn of_communicator(self) -> Self {
        Self(self.0 & !3)
    }

    /// The name of the window whose ranks talk in this context.
    #[doc(hidden)]
    pub fn window_id(self) -> WindowId {
        WindowId { maker: (self.0 >> 40) as u32, serial: (self.0 >> 2) as u32 }
    }
}

impl core::fmt::Display for Context {
    /// Another than the world's is named by the rank that made it, and its serial number there.
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        let (maker, serial) = (self.0 >> 40, (self.0 % Self::ACROSS_JOBS) >> 2);
        match *self {
            Self::WORLD => f.write_str("MPI_COMM_WORLD"),
            Self(bits) if bits & Self::ACROSS_JOBS == 0 => {
                write!(f, "communicator {maker}.{serial}")
            }
            _ => write!(f, "communicator {:04x}", (maker ^ serial) % (1 << 16)),
        }
    }
}

#[derive(Debug)]
struct Inner {
    /// Changes once in a duplicate, when the broadcast that brings it arrives.
    context: AtomicU64,
    rank: Rank,
    local: Group,
    /// Whom a rank in a send or receive means: the remote group, or else `local` again.
    peers: Group,
    inter: bool,
    /// See [`Communicator::is_crowded`].
    crowded: bool,
    /// That of the local group.
    locality: Option<Shared<Locality>>,
    /// The members that belong to other jobs, in the order of the two groups.
    others: Option<Shared<Array<Shared<Other>>>>,
    topology: Option<Shared<Topology>>,
    /// How many collectives have been started, and how many persistent ones made.
    collectives: [AtomicU32; 2],
    /// See [`Communicator::serial`].
    serial: AtomicU64,
    /// See [`Communicator::for_duplicating`].
    _duplicate: Option<Communicator>,
}

/// An intracommunicator or intercommunicator. Cloning one copies a counted reference.
#[derive(Clone, Debug)]
pub struct Communicator(Shared<Inner>);

impl Communicator {
    /// `node_of` gives the node of each peer, unless all are on one. `crowded` is said of this job.
    pub(crate) fn new(
        heap: Heap,
        context: Context,
        own: Peer,
        (local, remote): (Group, Option<Group>),
        (node_of, pieces): (Option<impl Fn(Peer) -> u32>, &NodePieces),
        (others, crowded): (Option<Array<Shared<Other>>>, bool),
    ) -> Result<Self, Error> {
        let size = local.size();
        let rank = local.find(own).ok_or(Error::Rank { rank: own.0, size })?;
        let locality = Locality::new(heap, (&local, rank), node_of, pieces)?;
        let (inter, peers) = (remote.is_some(), remote.unwrap_or_else(|| local.clone()));
        Ok(Self(heap.share(Inner {
            context: context.0.into(),
            rank,
            local,
            peers,
            inter,
            crowded: crowded && others.as_ref().is_none_or(|others| others.is_empty()),
            locality,
            others: others.map(|others| heap.share(others)).transpose()?,
            topology: None,
            collectives: Default::default(),
            serial: 0.into(),
            _duplicate: None,
        })?))
    }

    /// A copy on which no collective has been started.
    fn copy(&self) -> Inner {
        let Inner { rank, ref local, ref peers, inter, ref locality, ref topology, .. } = *self.0;
        Inner {
            context: self.context().0.into(),
            rank,
            local: local.clone(),
            peers: peers.clone(),
            inter,
            crowded: self.0.crowded,
            locality: locality.clone(),
            others: self.0.others.clone(),
            topology: topology.clone(),
            collectives: Default::default(),
            serial: 0.into(),
            _duplicate: None,
        }
    }

    /// The same groups and topology in another context.
    pub(crate) fn with_context(&self, heap: Heap, context: Context) -> Result<Self, Error> {
        Ok(Self(heap.share(Inner { context: context.0.into(), ..self.copy() })?))
    }

    /// Replaces a communicator that has just been made by one that has `topology`.
    pub(crate) fn with_topology(&self, heap: Heap, topology: Topology) -> Result<Self, Error> {
        Ok(Self(heap.share(Inner { topology: Some(heap.share(topology)?), ..self.copy() })?))
    }

    /// A stand-in for the next collective, which fills in the context of `duplicate`, and the buffer
    /// for that. The stand-in keeps the buffer alive.
    pub(crate) fn for_duplicating(
        &self,
        heap: Heap,
        duplicate: &Self,
    ) -> Result<(Self, Buffer), Error> {
        let stand_in =
            Self(heap.share(Inner { _duplicate: Some(duplicate.clone()), ..self.copy() })?);
        let context =
            Buffer::contiguous(duplicate.0.context.as_ptr().cast(), size_of::<u64>() as u64);
        Ok((stand_in.starting_at(self.next_tag(false)), context))
    }

    /// Gives `tag` to the next collective.
    pub(crate) fn starting_at(self, tag: u32) -> Self {
        self.0.collectives[0].store(tag, Ordering::Relaxed);
        self
    }

    /// This rank, in the local group.
    #[inline(always)]
    pub fn rank(&self) -> u32 {
        self.0.rank.0
    }

    #[inline(always)]
    pub(crate) fn own_rank(&self) -> Rank {
        self.0.rank
    }

    /// Whether some node has more ranks than cores. Jobs need not agree on that, so it is false where
    /// they meet.
    #[inline(always)]
    pub(crate) fn is_crowded(&self) -> bool {
        self.0.crowded
    }

    /// The size of the local group.
    #[inline(always)]
    pub fn size(&self) -> u32 {
        self.0.local.size()
    }

    /// The context.
    #[inline(always)]
    pub fn context(&self) -> Context {
        Context(self.0.context.load(Ordering::Relaxed))
    }

    /// The local group.
    #[inline(always)]
    pub fn group(&self) -> &Group {
        &self.0.local
    }

    /// The remote group of an intercommunicator.
    #[inline(always)]
    pub fn remote_group(&self) -> Option<&Group> {
        self.0.inter.then_some(&self.0.peers)
    }

    /// The group that the ranks in sends and receives refer to.
    #[inline(always)]
    pub fn peers(&self) -> &Group {
        &self.0.peers
    }

    /// Which node each rank of the local group is on.
    pub fn nodes(&self) -> Nodes<'_> {
        self.0.locality.as_deref().map_or(Nodes::ONE, Locality::listed_nodes)
    }

    /// The same, without making tables for a regular layout.
    #[inline(always)]
    pub(crate) fn node_map(&self) -> Nodes<'_> {
        self.0.locality.as_deref().map_or(Nodes::ONE, Locality::nodes)
    }

    #[inline(always)]
    pub(crate) fn domains(&self) -> Domains<'_> {
        self.0.locality.as_deref().map_or(Domains::NONE, Locality::domains)
    }

    /// The members that belong to other jobs.
    #[inline]
    pub(crate) fn others(&self) -> &[Shared<Other>] {
        self.0.others.as_deref().map_or(&[], |others| others)
    }

    /// The grid or graph that the communicator was made with.
    pub fn topology(&self) -> Option<&Topology> {
        self.0.topology.as_deref()
    }

    /// How alike the communicators are. Intercommunicators are as alike as their less alike sides.
    pub fn compare(&self, other: &Self) -> Similarity {
        if Shared::same(&self.0, &other.0) {
            Similarity::Identical
        } else {
            let (local, peers) = (self.group(), self.peers());
            Similarity::Congruent
                .max(local.compare(other.group()))
                .max(peers.compare(other.peers()))
        }
    }

    pub(crate) fn check_intra(&self) -> Result<(), GroupError> {
        if self.0.inter { Err(GroupError::NotIntra) } else { Ok(()) }
    }

    /// Whom a rank in a send or receive means.
    #[inline(always)]
    pub(crate) fn peer(&self, rank: Rank) -> Result<Peer, Error> {
        self.0
            .peers
            .member(rank)
            .ok_or_else(|| Error::Rank { rank: rank.0, size: self.0.peers.size() })
    }

    /// Whom a rank in a schedule means, where the remote group follows the local one.
    #[inline(always)]
    pub(crate) fn member(&self, rank: Rank) -> Result<Peer, Error> {
        match self.0.local.member(rank) {
            Some(peer) => Ok(peer),
            None => self.peer(Rank(rank.0 - self.size())),
        }
    }

    /// A number that no other communicator of this rank has had, drawn from `counter` on first use.
    /// A context will not do: communicators that exist only within a call may share one.
    #[inline(always)]
    pub(crate) fn serial(&self, counter: &mut u64) -> u64 {
        if self.0.serial.load(Ordering::Relaxed) == 0 {
            core::hint::cold_path();
            *counter += 1;
            self.0.serial.store(*counter, Ordering::Relaxed);
        }
        self.0.serial.load(Ordering::Relaxed)
    }

    /// The tag of the next collective. MPI has all ranks call them in one order, one thread at a
    /// time. Persistent ones keep their tag for long, so they count in a range of their own.
    #[inline(always)]
    pub(crate) fn next_tag(&self, persistent: bool) -> u32 {
        const RANGE: u32 = 1 << 30;
        let counter = &self.0.collectives[usize::from(persistent)];
        let tag = counter.load(Ordering::Relaxed);
        counter.store((tag + 1) % RANGE, Ordering::Relaxed);
        tag + u32::from(persistent) * RANGE
    }
}
