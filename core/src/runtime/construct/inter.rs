//! Joining two communicators by an intercommunicator, and merging its sides (MPI 4.1, 7.6.2).

use super::check_disjoint;
use crate::group::GroupError;
use crate::rank::Rank;
use crate::runtime::{Bridge, Buffer, Communicator, Links, Runtime};
use crate::seam::Shell;
use crate::{Error, Tag};

/// A bridge between two leaders that are peers already.
struct ByMessages<'a, S: Shell> {
    runtime: &'a Runtime<S>,
    comm: Communicator,
    other: u32,
    tag: Tag,
}

impl<S: Shell> Bridge for ByMessages<'_, S> {
    fn swap(&mut self, ours: &[u8], theirs: &mut [u8]) -> Result<(), Error> {
        let Self { runtime, ref comm, other, tag } = *self;
        let ours = Buffer::contiguous(ours.as_ptr().cast_mut(), ours.len() as u64);
        let (send, receive) =
            ((other, tag, &ours), (Some(other), Some(tag), &Buffer::target(theirs)));
        // SAFETY: the buffers outlive the call, and the first is only read.
        unsafe { runtime.sendrecv(comm, send, receive) }?.check().map(drop)
    }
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
        self.connect_with(local, leader, bridge, None)
    }

    /// As [`Runtime::connect`], for groups whose members may belong to several jobs.
    #[doc(hidden)]
    pub fn connect_with(
        &self,
        local: &Communicator,
        leader: u32,
        bridge: Option<(&Communicator, u32, Tag)>,
        links: Option<&mut dyn Links<S::Transport>>,
    ) -> Result<Communicator, Error> {
        let open = |(comm, other, tag): (&Communicator, u32, Tag)| {
            check_disjoint(local.group(), [comm.peer(Rank(other))?])?;
            let comm = comm.with_context(self.heap, comm.context().for_creation())?;
            Ok::<_, Error>(ByMessages { runtime: self, comm, other, tag })
        };
        let mut bridge = bridge.filter(|_| local.rank() == leader).map(open).transpose();
        let way = bridge.as_mut().ok().and_then(Option::as_mut).map(|it| it as &mut dyn Bridge);
        let met = self.meet((local, leader), way, links);
        bridge.and(met)
    }

    /// An intracommunicator of both sides of `inter`, where the side that says `high` comes last.
    /// If they say the same, the side whose rank 0 has the lower world rank comes first.
    pub fn merge(&self, inter: &Communicator, high: bool) -> Result<Communicator, Error> {
        inter.remote_group().ok_or(GroupError::NotInter)?;
        let merged = self.split(&self.everyone(inter)?, Some(0), high.into())?;
        Ok(merged.expect("a rank with a colour gets an intracommunicator"))
    }
}
