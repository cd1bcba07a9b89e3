//! A file's two pointers (MPI 4.1, 14.4.3 and 14.4.4). Their arguments and results count etypes.

use core::sync::atomic::Ordering::Relaxed;

use super::vote::vote;
use super::{Cause, File, Storage};
use crate::Error;
use crate::runtime::Runtime;
use crate::seam::Shell;

/// Where a seek counts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Whence {
    /// The start of the view.
    Set,
    /// The pointer.
    Current,
    /// The end of the file.
    End,
}

impl<F: Storage> File<F> {
    /// The offset of an etype of the view.
    pub fn byte_offset(&self, etypes: i64) -> Result<i64, Error> {
        let view = self.view();
        let position = view.position_of(etypes)?;
        if view.is_empty() {
            return Ok(view.displacement());
        }
        view.hull(&(position..position + 1))?;
        Ok(view.offset_of(position) as i64)
    }

    /// This rank's pointer.
    pub fn position(&self) -> Result<i64, Error> {
        self.check_random_access()?;
        Ok(self.view().etypes_before(self.pointer.load(Relaxed)))
    }

    /// Moves this rank's pointer.
    pub fn seek(&self, etypes: i64, whence: Whence) -> Result<(), Error> {
        self.check_random_access()?;
        self.pointer.store(self.target(self.pointer.load(Relaxed), etypes, whence)?, Relaxed);
        Ok(())
    }

    /// The shared pointer. It is not collective.
    pub fn shared_position<S: Shell>(&self, runtime: &Runtime<S>) -> Result<i64, Error> {
        self.check_random_access()?;
        Ok(self.view().etypes_before(self.add_shared(runtime, 0)?))
    }

    /// Moves the shared pointer.
    pub fn seek_shared<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        etypes: i64,
        whence: Result<Whence, Error>,
    ) -> Result<(), Error> {
        let sameness = (etypes as u64).rotate_left(2) ^ whence.map_or(0, |it| it as u64);
        let own = self.check_random_access().map_err(Error::from).and(whence);
        let whence = vote((runtime, &self.comm), own, sameness)?;
        self.move_shared(runtime, |current| self.target(current, etypes, whence))
    }

    fn target(&self, current: u64, etypes: i64, whence: Whence) -> Result<u64, Error> {
        let view = self.view();
        let base = match whence {
            Whence::Set => 0,
            Whence::Current => current,
            Whence::End => view.end_of(self.size()?),
        };
        Ok(view.position_of(view.etypes_before(base).checked_add(etypes).ok_or(Cause::Offset)?)?)
    }

    /// Rank 0 moves the shared pointer, which no rank is using.
    pub(super) fn move_shared<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        target: impl FnOnce(u64) -> Result<u64, Error>,
    ) -> Result<(), Error> {
        let step = || {
            let current = self.add_shared(runtime, 0)?;
            self.add_shared(runtime, target(current)?.wrapping_sub(current)).map(drop)
        };
        self.agree(runtime, if self.comm.rank() == 0 { step() } else { Ok(()) })
    }

    pub(super) fn add_shared<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        bytes: u64,
    ) -> Result<u64, Error> {
        let (words, counter) = self.shared_pointer;
        runtime.add_to_counter((&self.comm, words), counter, bytes)
    }
}
