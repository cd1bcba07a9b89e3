//! Splitting a communicator along the parts of the machine.

use crate::Error;
use crate::grid::{Hardware, Location};
use crate::runtime::{Communicator, Group, Runtime};
use crate::seam::Shell;

/// The kinds of hardware in the order in which they usually contain each other.
const LARGEST_FIRST: [Hardware; 8] = {
    use Hardware::*;
    [Node, Socket, NumaNode, Cache, L2Cache, L1Cache, Core, Thread]
};

impl<S: Shell> Runtime<S> {
    /// A communicator of the ranks that share a piece of `hardware`, ordered by `key`.
    ///
    /// Ranks that name a kind all name the same. There is no communicator for a rank that names
    /// none, or that is free to move from one piece to another.
    pub fn split_by(
        &self,
        comm: &Communicator,
        hardware: Option<Hardware>,
        key: i32,
    ) -> Result<Option<Communicator>, Error> {
        let mut part = self.split(comm, hardware.and(self.color(comm, Hardware::Node)), key)?;
        // A last-level cache is numbered within its socket, and all else within the node.
        let socket = (hardware == Some(Hardware::Cache)).then_some(Hardware::Socket);
        for kind in socket.into_iter().chain(hardware.filter(|&kind| kind != Hardware::Node)) {
            let Some(whole) = &part else { break };
            part = self.split(whole, self.piece(kind), key)?;
        }
        Ok(part)
    }

    /// Splits by the largest kind of hardware that the ranks do not all share, and says which.
    /// To leave `comm` instead, a rank calls [`Runtime::split_by`] with no kind.
    pub fn split_further(
        &self,
        comm: &Communicator,
        key: i32,
    ) -> Result<Option<(Communicator, Hardware)>, Error> {
        let mut whole = comm.clone();
        for kind in LARGEST_FIRST {
            let Some(part) = self.split(&whole, self.color(&whole, kind), key)? else { break };
            if part.size() < comm.size() || part.peers().size() < comm.peers().size() {
                return Ok(Some((part, kind)));
            }
            whole = part;
        }
        Ok(None)
    }

    /// A communicator of the ranks that name the same set of processes, which they are in. A set
    /// comes with the number of its kind, and the sets of one kind are disjoint.
    #[doc(hidden)]
    pub fn split_into(
        &self,
        comm: &Communicator,
        set: Option<(&Group, u8)>,
        key: i32,
    ) -> Result<Option<Communicator>, Error> {
        // All members of a set find the same one first.
        let color = |(set, kind): (&Group, u8)| {
            let first = self.members_in_order(comm).position(|peer| set.has(peer))?;
            Some((first as u32) << 8 | u32::from(kind))
        };
        self.split(comm, set.and_then(color), key)
    }

    /// As [`Runtime::piece`], in numbers on which the jobs of `comm` agree.
    fn color(&self, comm: &Communicator, kind: Hardware) -> Option<u32> {
        let node = (kind == Hardware::Node).then(|| self.shared_node(comm, self.own_peer()));
        node.or_else(|| self.piece(kind))
    }

    /// The number of the piece of hardware that this rank stays in.
    #[doc(hidden)]
    pub fn piece(&self, kind: Hardware) -> Option<u32> {
        let piece = match kind {
            Hardware::Node => self.node_of(self.world.rank()),
            Hardware::Socket => S::locate().socket,
            Hardware::Cache => S::locate().cache,
            _ => S::piece(kind)?,
        };
        (piece != Location::ANYWHERE).then_some(piece)
    }
}
