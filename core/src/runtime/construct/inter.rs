//! Joining two communicators by an intercommunicator, and merging its sides (MPI 4.1, 7.6.2).

use core::slice;

use bytemuck::{Pod, Zeroable};

use super::check_disjoint;
use crate::group::GroupError;
use crate::rank::{Process, Rank};
use crate::runtime::{Buffer, Communicator, Context, Group, Runtime};
use crate::seam::Shell;
use crate::store::Array;
use crate::{Error, Tag};

/// What a leader learns about the other side. A size of 0 says that it failed to.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct RemoteSide {
    context: Context,
    size: u64,
}

impl<S: Shell> Runtime<S> {
    /// An intercommunicator between `local` and a disjoint group that makes the same call.
    ///
    /// `bridge` matters only on rank `leader`: a communicator that has both leaders, the other
    /// one's rank in it, and a tag that has nothing to do with the tags of messages. If it is
    /// missing or wrong, the call fails on all of `local`.
    pub fn connect(
        &self,
        local: &Communicator,
        leader: u32,
        bridge: Option<(&Communicator, u32, Tag)>,
    ) -> Result<Communicator, Error> {
        local.check_intra()?;
        Error::check_rank(leader, local.size())?;
        let bridge = bridge.filter(|_| local.rank() == leader);
        let met = bridge.map(|bridge| self.exchange_groups(local.group(), bridge)).transpose();
        let mut side = if let Ok(Some((side, _))) = met { side } else { RemoteSide::zeroed() };
        self.broadcast(local, leader, slice::from_mut(&mut side))?;
        let mut members = match met? {
            Some((_, members)) => members,
            None if side.size == 0 => return Err(GroupError::NoContact(leader).into()),
            None => self.heap.filled(Process(0), side.size as usize)?,
        };
        self.broadcast(local, leader, &mut members)?;
        let remote = self.jobs.look(|known| {
            members.iter().try_for_each(|&member| known.peer(member).map(drop))?;
            let peers = members.iter().filter_map(|&member| known.peer(member).ok());
            check_disjoint(local.group(), peers.clone())?;
            Ok::<_, Error>(Group::new(self.heap, peers)?)
        })?;
        self.communicator(side.context, local.group().clone(), Some(remote))
    }

    /// The leaders' part: they settle on a context, and swap the process numbers of their groups.
    fn exchange_groups(
        &self,
        local: &Group,
        (bridge, other, tag): (&Communicator, u32, Tag),
    ) -> Result<(RemoteSide, Array<Process>), Error> {
        check_disjoint(local, [bridge.peer(Rank(other))?])?;
        let bridge = bridge.with_context(self.heap, bridge.context().for_creation())?;
        let swap = |outgoing, incoming| {
            let (send, receive) = ((other, tag, &outgoing), (Some(other), Some(tag), &incoming));
            // SAFETY: the buffers below outlive the call, and hold plain data.
            unsafe { self.sendrecv(&bridge, send, receive) }?.check()
        };
        let mut ours = RemoteSide { context: self.fresh_context(), size: local.size().into() };
        let mut theirs = ours;
        swap(
            Buffer::target(slice::from_mut(&mut ours)),
            Buffer::target(slice::from_mut(&mut theirs)),
        )?;
        let mut members = self.heap.filled(Process(0), theirs.size as usize)?;
        let mut own =
            self.jobs.look(|known| self.heap.array(local.members().map(|it| known.process(it))))?;
        swap(Buffer::target(&mut own), Buffer::target(&mut members))?;
        Ok((RemoteSide { context: ours.context.min(theirs.context), ..theirs }, members))
    }

    /// An intracommunicator of both sides of `inter`, where the side that says `high` comes last.
    /// If they say the same, the side whose rank 0 has the lower world rank comes first.
    pub fn merge(&self, inter: &Communicator, high: bool) -> Result<Communicator, Error> {
        inter.remote_group().ok_or(GroupError::NotInter)?;
        let merged = self.split(&self.everyone(inter)?, Some(0), high.into())?;
        Ok(merged.expect("a rank with a colour gets an intracommunicator"))
    }
}
