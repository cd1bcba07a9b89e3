//! Intercommunicators (MPI 4.1, 7.6).

use super::peers::{BESIDE_ROOT, ROOT};
use super::{Comm, Group};
use crate::seam::Shell;
use crate::{Error, Tag};

/// A communicator between two disjoint groups.
///
/// It is a [`Comm`] too, whose `rank` and `size` are those of the local group. Every rank that a message
/// or a collective names, and every block of a buffer, is one of the *remote* group. In a collective with
/// a root, the root's own group gives [`ROOT`](Self::ROOT) and [`BESIDE_ROOT`](Self::BESIDE_ROOT).
/// Scans, `InPlace`, splits, topologies, windows and files are errors: [merge](Self::merge) it first.
///
/// ```
/// use rondo_core::{Collectives, Sum, Tag};
///
/// rondo_sim::run(5, |world| {
///     // The leaders are world ranks 0 and 1.
///     let parity = world.rank() % 2;
///     let inter = world.split(parity, 0)?.intercomm(0, world, 1 - parity, Tag(0))?;
///     let mut theirs = [0];
///     inter.allreduce(&[world.rank()], &mut theirs, Sum)?;
///     assert_eq!((inter.remote_size(), theirs), [(2, [1 + 3]), (3, [2 + 4])][parity as usize]);
///     Ok(())
/// });
/// ```
pub struct InterComm<'r, S: Shell>(Comm<'r, S>);

kind_of_comm!(InterComm, "remote_size" = |it| it.remote_size());

impl<'r, S: Shell> Comm<'r, S> {
    /// Joins this communicator's group to a disjoint one. All ranks of both call it.
    ///
    /// Rank `leader` speaks for this group, and only its other arguments count: `bridge` has both
    /// leaders, and the other is its rank `remote_leader`. Both give one `tag`, which no message matches.
    pub fn intercomm(
        &self,
        leader: u32,
        bridge: &Self,
        remote_leader: u32,
        tag: Tag,
    ) -> Result<InterComm<'r, S>, Error> {
        let (runtime, bridge) = (self.runtime, Some((&bridge.inner, remote_leader, tag)));
        let inner =
            runtime.as_call(&"intercomm", || runtime.connect(&self.inner, leader, bridge))?;
        Ok(InterComm(Self { runtime, inner }))
    }

    /// This communicator as an intercommunicator, if it is one or a duplicate of one.
    pub fn as_inter(&self) -> Option<InterComm<'r, S>> {
        self.inner.remote_group().map(|_| InterComm(self.clone()))
    }
}

impl<'r, S: Shell> InterComm<'r, S> {
    /// What the root of a collective gives as the root (`MPI_ROOT`).
    pub const ROOT: u32 = ROOT;
    /// What the other ranks of the root's group give (`MPI_PROC_NULL`). Their buffers are ignored.
    pub const BESIDE_ROOT: u32 = BESIDE_ROOT;

    /// The number of ranks in the remote group.
    pub fn remote_size(&self) -> u32 {
        self.inner.peers().size()
    }

    /// The remote group.
    pub fn remote_group(&self) -> Group<'r> {
        self.typed_group(self.inner.peers())
    }

    /// One communicator of both groups, in which the group that says `last` comes last. All ranks of
    /// both call it.
    pub fn merge(&self, last: bool) -> Result<Comm<'r, S>, Error> {
        let runtime = self.runtime;
        Ok(Comm { runtime, inner: runtime.as_call(&"merge", || runtime.merge(&self.inner, last))? })
    }
}
