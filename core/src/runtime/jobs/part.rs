//! Processes of different jobs stop being peers (MPI 4.1, 11.10.4).
//!
//! A link is dropped at both ends or at neither, so that a later meeting finds them alike. In a
//! disconnect, each pair swaps one last empty message, whose tag says whether its sender has any
//! further use for the link. A link that outlasts its communicators goes when the other process has.

use core::sync::atomic::Ordering::Relaxed;

use super::Links;
use crate::rank::{Other, Peer};
use crate::runtime::{
    Awaits, Buffer, Communicator, Context, Group, Operation, Pending, RequestId, Runtime, SendMode,
};
use crate::schedule::Collective;
use crate::seam::Shell;
use crate::store::Shared;
use crate::{Error, Tag};

const STAY: Tag = Tag(0);
const PART: Tag = Tag(1);
/// The references to a process that is of no further use: the table's, and the caller's own.
pub(super) const UNUSED: usize = 2;

impl<S: Shell> Runtime<S> {
    /// Waits for the sends on `comm` whose requests have been freed. Then drops the links to those of
    /// its members that share no other communicator with this process. It is collective.
    #[doc(hidden)]
    pub fn disconnect(
        &self,
        comm: Communicator,
        links: &mut dyn Links<S::Transport>,
    ) -> Result<(), Error> {
        let context = comm.context();
        self.settle(|it| it.context == context && it.detached && it.awaits != Awaits::Message)?;
        if comm.others().is_empty() {
            return Ok(());
        }
        // After it, no member is in a meeting that waits for this call to end.
        // SAFETY: a barrier has no buffers.
        unsafe {
            self.collective(&self.everyone(&comm)?, &Operation::new(Collective::Barrier, 0))
        }?;
        let farewell = self.farewell_to(comm.others().iter().map(|other| other.peer), context)?;
        drop(comm);
        self.part(&farewell, links)
    }

    /// Waits for the connected processes that might otherwise lose a packet to finish too.
    #[doc(hidden)]
    pub fn finish_links(&self, links: &mut dyn Links<S::Transport>) -> Result<(), Error> {
        let remote = self.others().filter(|other| links.is_remote(other.peer.0));
        let farewell = self.farewell_to(remote.map(|other| other.peer), Context::NO_PARENT)?;
        self.part(&farewell, links)
    }

    /// A communicator on which this process talks to each of `peers` alone.
    fn farewell_to(
        &self,
        peers: impl Iterator<Item = Peer> + Clone,
        parent: Context,
    ) -> Result<Communicator, Error> {
        let own = Group::new(self.heap, core::iter::once(self.own_peer()))?;
        self.communicator(parent.for_creation(), own, Some(Group::new(self.heap, peers)?))
    }

    fn part(
        &self,
        farewell: &Communicator,
        links: &mut dyn Links<S::Transport>,
    ) -> Result<(), Error> {
        let (others, nothing) = (farewell.others(), Buffer::target::<u8>(&mut []));
        let (mut sends, context) =
            (self.heap.filled(RequestId::COMPLETE, others.len())?, farewell.context());
        self.enter(|engine| {
            others.iter().for_each(|it| it.is_parting.store(Shared::count(it) == UNUSED, Relaxed));
            // The farewells of the others may be here already.
            let is_needed =
                |it: &Pending| !it.in_collective || it.context != context.of_communicator();
            let needed = engine.pending().filter(is_needed);
            for rank in needed.filter_map(|it| farewell.peers().rank_of(it.peer?)) {
                others[rank as usize].is_parting.store(false, Relaxed);
            }
            Ok(())
        })?;
        for ((rank, other), send) in (0..).zip(others).zip(sends.iter_mut()) {
            let tag = if other.is_parting.load(Relaxed) { PART } else { STAY };
            // SAFETY: the message has no bytes.
            *send = unsafe { self.isend(farewell, rank, tag, &nothing, SendMode::Standard) }?;
        }
        let mut answers = self.heap.filled(STAY, others.len())?;
        for (rank, answer) in (0..).zip(answers.iter_mut()) {
            // SAFETY: as above.
            *answer = unsafe { self.recv(farewell, Some(rank), None, &nothing) }?.tag;
        }
        for ((other, answer), send) in others.iter().zip(answers.iter()).zip(sends.iter()) {
            self.wait(*send)?;
            self.forget_if(other, links, || other.is_parting.load(Relaxed) && *answer == PART)?;
        }
        Ok(())
    }

    fn others(&self) -> impl Iterator<Item = Shared<Other>> + Clone {
        let count = self.jobs.others.lock().len() as u32;
        (0..count).filter_map(|index| self.jobs.other(Peer(self.jobs.size + index)))
    }

    /// Forgets the processes that are gone, and that no communicator or request needs.
    pub(super) fn forget_ended(&self, links: &mut dyn Links<S::Transport>) -> Result<(), Error> {
        self.others().try_for_each(|other| {
            let mut is_due = Shared::count(&other) == UNUSED && links.has_ended(other.peer.0);
            if is_due {
                self.pending(|pending| is_due &= pending.peer != Some(other.peer.0))?;
            }
            if is_due { self.forget_if(&other, links, || true) } else { Ok(()) }
        })
    }

    /// Drops the link to a process, unless someone else uses it. The process is no longer parting.
    pub(super) fn forget_if(
        &self,
        other: &Shared<Other>,
        links: &mut dyn Links<S::Transport>,
        is_due: impl FnOnce() -> bool,
    ) -> Result<(), Error> {
        self.enter(|engine| {
            // Nobody begins to use one that is parting, though a report may be looking at it.
            if is_due() && (other.is_parting.load(Relaxed) || Shared::count(other) == UNUSED) {
                if other.is_linked.load(Relaxed) {
                    engine.messages.remove_peer(other.peer);
                }
                links.unlink(engine.messages.transport_mut(), other.peer.0);
                self.jobs.remove(other.peer);
            }
            other.is_parting.store(false, Relaxed);
            Ok(())
        })
    }
}
