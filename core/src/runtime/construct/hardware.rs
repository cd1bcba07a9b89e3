//! Splitting a communicator along the parts of the machine.

use crate::Error;
use crate::grid::Location;
use crate::runtime::{Communicator, Runtime};
use crate::seam::Shell;

/// A kind of hardware that ranks can share. Each lies within one of the kind before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Hardware {
    /// Memory. Under the `virtual_nodes` setting, a virtual node.
    Node,
    /// A processor package.
    Socket,
    /// A last-level cache.
    Cache,
}

impl Hardware {
    const ALL: [Self; 3] = [Self::Node, Self::Socket, Self::Cache];
}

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
        let mut part = self.split(comm, hardware.and(self.piece(Hardware::Node)), key)?;
        for &kind in Hardware::ALL[1..].iter().filter(|&&kind| Some(kind) <= hardware) {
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
        for kind in Hardware::ALL {
            let Some(part) = self.split(&whole, self.piece(kind), key)? else { break };
            if part.size() < comm.size() || part.peers().size() < comm.peers().size() {
                return Ok(Some((part, kind)));
            }
            whole = part;
        }
        Ok(None)
    }

    /// The number of the piece of hardware that this rank stays in.
    fn piece(&self, kind: Hardware) -> Option<u32> {
        let piece = match kind {
            Hardware::Node => self.node_of(self.world.rank()),
            Hardware::Socket => S::locate().socket,
            Hardware::Cache => S::locate().cache,
        };
        (piece != Location::ANYWHERE).then_some(piece)
    }
}
