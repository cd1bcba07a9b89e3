//! Epochs in which the target takes part: fence, and post, start, complete and wait (MPI 4.1, 12.5.1
//! and 12.5.2).

use super::Window;
use crate::runtime::{Buffer, Group, GroupError, Operation, RequestId, Runtime, SendMode};
use crate::schedule::Collective;
use crate::seam::Shell;
use crate::window::{Access, Flavor, Hold};
use crate::{Error, Tag, WindowError};

/// The tag of the empty message that a post sends to each origin.
pub const POST_TAG: Tag = Tag(0);
/// The tag of the one that a complete sends to each target, after its operations.
pub const COMPLETE_TAG: Tag = Tag(1);

impl Window {
    /// Completes all ranks' operations. Unless it `is_last`, operations may follow it.
    pub fn fence<S: Shell>(&self, runtime: &Runtime<S>, is_last: bool) -> Result<(), Error> {
        let epochs = &self.state.epochs;
        if epochs.access.get() != Access::Fence {
            epochs.check_no_access()?;
        }
        epochs.check_no_exposure()?;
        let has_issued = epochs.access.get() == Access::Fence && self.origin.is_served;
        let settled = if has_issued { self.settle_all(runtime, true) } else { Ok(()) };
        epochs.access.set(if is_last { Access::None } else { Access::Fenced });
        self.barrier(runtime).and(settled)
    }

    pub(super) fn barrier<S: Shell>(&self, runtime: &Runtime<S>) -> Result<(), Error> {
        // SAFETY: a barrier has no buffers.
        unsafe { runtime.collective(self.comm(), &Operation::new(Collective::Barrier, 0)) }
    }

    /// The window's ranks for the members of a group.
    fn ranks_of<'a>(
        &'a self,
        group: &'a Group,
    ) -> Result<impl Iterator<Item = u32> + Clone, Error> {
        let own = self.comm().group();
        match group.outside(own).next() {
            Some(peer) => Err(GroupError::Outsider(peer.0).into()),
            None => Ok(group.members().filter_map(|peer| own.find(peer)).map(u32::from)),
        }
    }

    fn tell<S: Shell>(&self, runtime: &Runtime<S>, rank: u32, tag: Tag) -> Result<(), Error> {
        // SAFETY: the buffer is empty.
        match unsafe { runtime.isend(self.comm(), rank, tag, &Buffer::EMPTY, SendMode::Standard) }?
        {
            RequestId::COMPLETE => Ok(()),
            request => runtime.detach(request),
        }
    }

    fn hear<S: Shell>(&self, runtime: &Runtime<S>, rank: u32, tag: Tag) -> Result<(), Error> {
        // SAFETY: the buffer is empty.
        unsafe { runtime.recv(self.comm(), Some(rank), Some(tag), &Buffer::EMPTY) }.map(drop)
    }

    /// Lets `origins` access this rank. With `no_check`, they know that by other means.
    pub fn post<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        origins: &Group,
        no_check: bool,
    ) -> Result<(), Error> {
        self.state.epochs.check_no_exposure()?;
        let mut ranks = self.ranks_of(origins)?;
        if !no_check {
            ranks.try_for_each(|rank| self.tell(runtime, rank, POST_TAG))?;
        }
        *self.state.epochs.origins.lock() = Some((origins.clone(), 0));
        Ok(())
    }

    /// Begins an epoch on `targets`, once they have posted. With `no_check`, they have.
    pub fn start<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        targets: &Group,
        no_check: bool,
    ) -> Result<(), Error> {
        let epochs = &self.state.epochs;
        epochs.check_no_access()?;
        let ranks = self.ranks_of(targets)?;
        if !no_check {
            ranks.clone().try_for_each(|rank| self.hear(runtime, rank, POST_TAG))?;
        }
        ranks.for_each(|rank| self.state.parts[rank as usize].hold.set(Hold::Started));
        epochs.access.set(Access::Start);
        *epochs.targets.lock() = Some(targets.clone());
        Ok(())
    }

    /// Ends the epoch of a start. Its operations are then complete here.
    pub fn complete<S: Shell>(&self, runtime: &Runtime<S>) -> Result<(), Error> {
        let epochs = &self.state.epochs;
        let targets = epochs.targets.lock().take().ok_or(WindowError::NeedsEpoch("a start"))?;
        epochs.access.set(Access::None);
        let mut result = Ok(());
        for rank in self.ranks_of(&targets)? {
            let part = &self.state.parts[rank as usize];
            part.hold.set(Hold::None);
            if !part.is_mapped {
                // The message follows the packets that have left, so they need no confirmation, unless
                // the target might refuse one.
                let has_left = runtime.enter(|engine| Ok(engine.messages.send_batch(part.peer)))?;
                let is_remote = !has_left || self.flavor() == Flavor::Dynamic;
                result = result.and(self.settle(runtime, part.peer, is_remote));
            }
            self.tell(runtime, rank, COMPLETE_TAG)?;
        }
        result
    }

    /// Ends the epoch of a post, once all its origins have completed.
    pub fn wait<S: Shell>(&self, runtime: &Runtime<S>) -> Result<(), Error> {
        self.end_exposure(runtime, |_| Ok(true)).map(drop)
    }

    /// Does as [`Window::wait`] if that needs no waiting, and says whether it did.
    pub fn test<S: Shell>(&self, runtime: &Runtime<S>) -> Result<bool, Error> {
        let probe = |rank| runtime.iprobe(self.comm(), Some(rank), Some(COMPLETE_TAG));
        self.end_exposure(runtime, |rank| Ok(probe(rank)?.is_some()))
    }

    /// Hears from one origin after another, for as long as `may_wait` for the next.
    #[inline(always)]
    fn end_exposure<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        may_wait: impl Fn(u32) -> Result<bool, Error>,
    ) -> Result<bool, Error> {
        let exposure = &self.state.epochs.origins;
        let (origins, heard) = exposure.lock().clone().ok_or(WindowError::NeedsEpoch("a post"))?;
        for (heard, rank) in (0..).zip(self.ranks_of(&origins)?).skip(heard as usize) {
            if !may_wait(rank)? {
                *exposure.lock() = Some((origins.clone(), heard));
                return Ok(false);
            }
            self.hear(runtime, rank, COMPLETE_TAG)?;
        }
        *exposure.lock() = None;
        Ok(true)
    }
}
