//! What the links of a process mean for a report on a hang.

use super::lock;
use crate::job::UNWATCHED;
use crate::process::Process;

impl Process {
    /// The number that this process's launcher has for a peer, or [`UNWATCHED`].
    pub(crate) fn number_of(&self, peer: u32) -> u32 {
        let Some(index) = peer.checked_sub(self.job().size()) else {
            return self.job().number(peer);
        };
        match lock(&self.connections.table).links.get(index as usize) {
            Some(Some(link)) if link.card.family == self.job().family() => link.card.number,
            _ => UNWATCHED,
        }
    }

    /// Whether something that the launcher cannot see may yet wake this process: a process of
    /// another launcher, or a packet in the network.
    pub(crate) fn may_hear_from_outside(&self) -> bool {
        lock(&self.connections.table).links.iter().flatten().any(|link| {
            let is_watched =
                link.card.family == self.job().family() && link.card.number != UNWATCHED;
            link.neighbour
                .as_ref()
                .is_none_or(|(it, _)| !(is_watched || it.has_finished() || it.has_ended()))
        })
    }

    /// A connected process of another launcher that has ended in the middle of MPI.
    pub(crate) fn lost_process(&self) -> Option<u32> {
        let table = lock(&self.connections.table);
        (self.job().size()..).zip(&table.links).find_map(|(peer, link)| {
            let link = link.as_ref().filter(|link| link.card.family != self.job().family())?;
            let (neighbour, _) = link.neighbour.as_ref()?;
            let is_lost = neighbour.has_ended() && !neighbour.has_finished();
            (is_lost && self.runtime.is_connected_to(peer)).then_some(link.card.process)
        })
    }
}
