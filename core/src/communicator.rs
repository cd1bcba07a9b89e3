//! A group, and a context that keeps its messages apart from all others.

use core::sync::atomic::{AtomicU32, Ordering};

use crate::Error;
use crate::group::Group;
use crate::schedule::Nodes;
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

    /// The lowest bit is left for collectives, and 39 for the serial number.
    pub(crate) fn new(world_rank: u32, serial: u64) -> Self {
        Self(u64::from(world_rank) << 40 | serial << 1)
    }

    #[inline(always)]
    pub(crate) fn for_collectives(self) -> Self {
        Self(self.0 | 1)
    }

    pub(crate) fn of_communicator(self) -> Self {
        Self(self.0 & !1)
    }
}

impl core::fmt::Display for Context {
    /// Another than the world's is named by the rank that made it, and its serial number there.
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        match *self {
            Self::WORLD => f.write_str("MPI_COMM_WORLD"),
            Self(bits) => write!(f, "communicator {}.{}", bits >> 40, (bits % (1 << 40)) >> 1),
        }
    }
}

/// A number that a receive can select messages by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tag(pub u32);

impl Tag {
    /// The largest tag.
    pub const MAX: Self = Self(i32::MAX as u32);

    #[inline(always)]
    pub(crate) fn checked(self) -> Result<u32, Error> {
        if self <= Self::MAX { Ok(self.0) } else { Err(Error::Tag(self.0)) }
    }
}

#[derive(Debug)]
struct Inner {
    context: Context,
    rank: u32,
    local: Group,
    /// Whom a rank in a send or receive means: the remote group, or else `local` again.
    peers: Group,
    inter: bool,
    /// The words of [`Nodes`] for the local group. Absent when the job has one node.
    nodes: Option<Array<u32>>,
    /// How many collectives have been started, and how many persistent ones made.
    collectives: [AtomicU32; 2],
}

/// An intracommunicator or intercommunicator. Cloning one copies a counted reference.
#[derive(Clone, Debug)]
pub struct Communicator(Shared<Inner>);

impl Communicator {
    /// `node_of` gives the node of each world rank, or is empty if the job has one node.
    pub(crate) fn new(
        heap: Heap,
        context: Context,
        world_rank: u32,
        (local, remote): (Group, Option<Group>),
        node_of: &[u32],
    ) -> Result<Self, Error> {
        let size = local.size();
        let rank = local.rank_of(world_rank).ok_or(Error::Rank { rank: world_rank, size })?;
        let mut nodes = None;
        if !node_of.is_empty() {
            let words = nodes.insert(heap.filled(0, Nodes::words(size))?);
            Nodes::build(words, size, |rank| {
                local.world_rank(rank).map_or(0, |at| node_of[at as usize])
            });
        }
        let (inter, peers) = (remote.is_some(), remote.unwrap_or_else(|| local.clone()));
        Ok(Self(heap.share(Inner {
            context,
            rank,
            local,
            peers,
            inter,
            nodes,
            collectives: Default::default(),
        })?))
    }

    /// This rank, in the local group.
    #[inline(always)]
    pub fn rank(&self) -> u32 {
        self.0.rank
    }

    /// The size of the local group.
    #[inline(always)]
    pub fn size(&self) -> u32 {
        self.0.local.size()
    }

    /// The context.
    #[inline(always)]
    pub fn context(&self) -> Context {
        self.0.context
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
    #[inline(always)]
    pub fn nodes(&self) -> Nodes<'_> {
        self.0.nodes.as_deref().map_or(Nodes::ONE, Nodes::view)
    }

    /// The world rank of the peer of a send or receive.
    #[inline(always)]
    pub(crate) fn peer(&self, rank: u32) -> Result<u32, Error> {
        self.0.peers.world_rank(rank).ok_or_else(|| Error::Rank { rank, size: self.0.peers.size() })
    }

    /// The world rank of a rank in a schedule, where the remote group follows the local one.
    #[inline(always)]
    pub(crate) fn member(&self, rank: u32) -> Result<u32, Error> {
        match self.0.local.world_rank(rank) {
            Some(world_rank) => Ok(world_rank),
            None => self.peer(rank - self.size()),
        }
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
