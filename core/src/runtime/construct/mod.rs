//! Making a communicator from another (MPI 4.1, 7.4.2). All of these calls are collective.
//!
//! Any rank can make up a context that is unique among its peers, so there is nothing to negotiate: one
//! broadcast or allgather tells the members whose to use. Threads cannot get in each other's way.

mod hardware;
mod inter;

use bytemuck::{Pod, Zeroable};

use super::{Buffer, Communicator, Context, Group, Operation, RequestId, Root, Runtime};
use crate::datatype::{Datatype, Primitive};
use crate::group::GroupError;
use crate::op::{Op, Reduction};
use crate::rank::{Peer, Rank};
use crate::schedule::Collective;
use crate::seam::Shell;
use crate::store::Array;
use crate::{Error, Tag};

/// What a rank tells the others in a split.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct SplitEntry {
    /// The world's, if the rank wants no communicator.
    context: Context,
    color: u32,
    key: i32,
}

impl<S: Shell> Runtime<S> {
    /// A communicator with the same groups and topology.
    pub fn dup(&self, comm: &Communicator) -> Result<Communicator, Error> {
        // SAFETY: nothing else has the duplicate until the request has completed.
        let (duplicate, request) = unsafe { self.idup(comm) }?;
        self.wait(request)?.check().and(Ok(duplicate))
    }

    /// Starts [`Runtime::dup`].
    ///
    /// # Safety
    /// Until the request completes, the duplicate must not be used while another thread is in a
    /// call. It may be dropped.
    pub unsafe fn idup(&self, comm: &Communicator) -> Result<(Communicator, RequestId), Error> {
        let duplicate = comm.with_context(self.heap, self.fresh_context())?;
        let (stand_in, context) = self.everyone(comm)?.for_duplicating(self.heap, &duplicate)?;
        // SAFETY: the request keeps the stand-in alive, and the stand-in the duplicate.
        let request = unsafe { self.icollective(&stand_in, &bcast(0, context)) }?;
        Ok((duplicate, request))
    }

    /// A communicator of the ranks that give the same `color`, ordered by `key` and then by rank.
    ///
    /// There is none for a rank without a colour, or whose colour no rank in the remote group of
    /// an intercommunicator has.
    pub fn split(
        &self,
        comm: &Communicator,
        color: Option<u32>,
        key: i32,
    ) -> Result<Option<Communicator>, Error> {
        let everyone = self.everyone(comm)?;
        let context = color.map_or(Context::WORLD, |_| self.fresh_context());
        let entries =
            self.gather_all(&everyone, SplitEntry { context, color: color.unwrap_or(0), key })?;
        let joins =
            |entry: &SplitEntry| entry.context != Context::WORLD && Some(entry.color) == color;
        let Some(&SplitEntry { context, .. }) = entries.iter().find(|entry| joins(entry)) else {
            return Ok(None);
        };
        let joiners = |side: &Group| {
            let start = side.member(Rank(0)).and_then(|first| everyone.group().find(first));
            let entries = &entries[start.map_or(0, u32::from) as usize..];
            let ranks = (0..side.size()).filter(|&rank| joins(&entries[rank as usize]));
            let key = |rank: u32| (entries[rank as usize].key, rank);
            let member = |rank: u32| side.member(Rank(rank));
            if ranks.clone().is_sorted_by_key(key) {
                return Group::new(self.heap, ranks.filter_map(member));
            }
            let mut order = self.heap.collect(ranks)?;
            order.sort_unstable_by_key(|&rank| key(rank));
            Group::new(self.heap, order.iter().copied().filter_map(member))
        };
        match comm.remote_group().map(joiners).transpose()? {
            Some(remote) if remote.size() == 0 => Ok(None),
            remote => self.communicator(context, joiners(comm.group())?, remote).map(Some),
        }
    }

    /// A communicator of `group`, for its members. Other ranks may give other, disjoint groups.
    /// Each side of an intercommunicator gives one part of itself.
    pub fn create(
        &self,
        comm: &Communicator,
        group: &Group,
    ) -> Result<Option<Communicator>, Error> {
        check_subset(group, comm)?;
        let rank = group.find(self.own_peer()).map(u32::from);
        let color = if comm.remote_group().is_some() {
            Some(0)
        } else {
            group.member(Rank(0)).and_then(|first| comm.group().find(first)).map(u32::from)
        };
        match self.split(comm, rank.and(color), rank.unwrap_or(0).cast_signed())? {
            Some(created) if created.group() != group => Err(GroupError::Disagreement.into()),
            created => Ok(created),
        }
    }

    /// As [`Runtime::create`], but only the members of `group` take part. `tag` tells apart the
    /// calls of several threads, and has nothing to do with the tags of messages.
    pub fn create_group(
        &self,
        comm: &Communicator,
        group: &Group,
        tag: Tag,
    ) -> Result<Option<Communicator>, Error> {
        let tag = tag.checked()?;
        comm.check_intra()?;
        check_subset(group, comm)?;
        if !group.has(self.own_peer()) {
            return Ok(None);
        }
        self.agree(comm.context(), tag, group, None).map(Some)
    }

    /// A communicator with no parent, which the members of its groups make among themselves.
    /// `label` tells apart the calls of several threads.
    pub fn assemble(
        &self,
        local: &Group,
        remote: Option<&Group>,
        label: &[u8],
    ) -> Result<Communicator, Error> {
        if !local.has(self.own_peer()) {
            return Err(GroupError::Absent.into());
        }
        remote.map_or(Ok(()), |remote| check_disjoint(local, remote.members()))?;
        let mix = |hash: u32, &byte: &u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
        let hash = label.iter().fold(0x811c_9dc5, mix); // FNV-1a
        self.agree(Context::NO_PARENT, hash % Tag::MAX.0, local, remote)
    }

    /// Makes a communicator by a broadcast among its members alone.
    pub(super) fn agree(
        &self,
        parent: Context,
        tag: u32,
        local: &Group,
        remote: Option<&Group>,
    ) -> Result<Communicator, Error> {
        let draft = self.communicator(parent.for_creation(), local.clone(), remote.cloned())?;
        self.dup(&draft.starting_at(tag))
    }

    /// An intracommunicator of all ranks of `comm`, good for one collective. It borrows the context
    /// of `comm`, and the tag of its next collective.
    pub(super) fn everyone(&self, comm: &Communicator) -> Result<Communicator, Error> {
        let everyone = match (comm.group(), comm.remote_group()) {
            (_, None) => comm.with_context(self.heap, comm.context())?,
            (local, Some(remote)) => {
                let mut sides = [local, remote];
                sides.sort_unstable_by_key(|side| self.first_process(side));
                self.communicator(comm.context(), sides[0].union(self.heap, sides[1])?, None)?
            }
        };
        Ok(everyone.starting_at(comm.next_tag(false)))
    }

    /// A number for the node of a member, on which all members of `comm` agree.
    pub(super) fn shared_node(&self, comm: &Communicator, member: Peer) -> u32 {
        let node = self.jobs.node(member);
        if comm.others().is_empty() {
            return node;
        }
        self.members_in_order(comm).take_while(|peer| self.jobs.node(*peer) != node).count() as u32
    }

    /// [`Runtime::shared_node`] of each rank of an intracommunicator.
    pub(super) fn shared_nodes(&self, comm: &Communicator) -> impl Iterator<Item = u32> {
        let (nodes, is_one_job) = (comm.node_map(), comm.others().is_empty());
        (0..).zip(comm.group().members()).map(move |(rank, member)| match is_one_job {
            true => self.jobs.node(member),
            false => nodes.leader(nodes.node(rank)),
        })
    }

    /// The members of both groups, in an order on which they agree.
    fn members_in_order<'a>(&self, comm: &'a Communicator) -> impl Iterator<Item = Peer> + 'a {
        let mut sides = [comm.group(), comm.peers()];
        sides.sort_unstable_by_key(|side| self.first_process(side));
        sides.into_iter().flat_map(Group::members)
    }

    /// The `value` of rank 0 of an intracommunicator.
    pub(crate) fn share<T: Pod>(&self, comm: &Communicator, value: T) -> Result<T, Error> {
        let mut value = [value];
        self.broadcast(comm, 0, &mut value).map(|()| value[0])
    }

    /// Gives every rank of an intracommunicator the `values` of `root`.
    #[doc(hidden)]
    pub fn broadcast<T: Pod>(
        &self,
        comm: &Communicator,
        root: u32,
        values: &mut [T],
    ) -> Result<(), Error> {
        // SAFETY: the buffer outlives the call, and any bytes are a `T`.
        unsafe { self.collective(comm, &bcast(root, Buffer::target(values))) }
    }

    /// Each of the `values`, combined over all ranks of an intracommunicator.
    pub(crate) fn reduce_all<const N: usize>(
        &self,
        comm: &Communicator,
        op: &Op,
        values: [u64; N],
    ) -> Result<[u64; N], Error> {
        let mut all = values;
        let mut operation = Operation::new(Collective::Allreduce, size_of_val(&values) as u64);
        (operation.input, operation.output) = (Buffer::source(&values), Buffer::target(&mut all));
        operation.reduction = Some(Reduction::new(op, &Datatype::of(Primitive::U64))?);
        // SAFETY: both buffers outlive the call.
        unsafe { self.collective(comm, &operation) }.and(Ok(all))
    }

    /// The `value` of each rank of an intracommunicator.
    pub(crate) fn gather_all<T: Pod>(
        &self,
        comm: &Communicator,
        value: T,
    ) -> Result<Array<T>, Error> {
        self.gather_each(comm, &mut [value])
    }

    /// As [`Runtime::gather_all`], with equally many values from each rank.
    pub(super) fn gather_each<T: Pod>(
        &self,
        comm: &Communicator,
        values: &mut [T],
    ) -> Result<Array<T>, Error> {
        let mut all = self.heap.filled(T::zeroed(), values.len() * comm.size() as usize)?;
        let mut operation = Operation::new(Collective::Allgather, size_of_val(values) as u64);
        (operation.input, operation.output) = (Buffer::target(values), Buffer::target(&mut all));
        // SAFETY: both buffers outlive the call, and any bytes are a `T`.
        unsafe { self.collective(comm, &operation) }.and(Ok(all))
    }
}

fn check_subset(group: &Group, comm: &Communicator) -> Result<(), GroupError> {
    group.outside(comm.group()).next().map_or(Ok(()), |peer| Err(GroupError::Outsider(peer.0)))
}

pub(super) fn check_disjoint(
    local: &Group,
    remote: impl IntoIterator<Item = Peer>,
) -> Result<(), GroupError> {
    let common = remote.into_iter().find(|&peer| local.has(peer));
    common.map_or(Ok(()), |peer| Err(GroupError::Overlap(peer.0)))
}

fn bcast(root: u32, buffer: Buffer) -> Operation {
    let mut operation = Operation::new(Collective::Bcast, buffer.bytes());
    (operation.root, operation.output) = (Root::Rank(root), buffer);
    operation
}
