//! Making communicators. A communicator is freed when its last handle is dropped, and that is local.

use super::Comm;
use crate::runtime::{Communicator, Hardware, Runtime};
use crate::seam::Shell;
use crate::{Error, Tag};

/// All ranks of the communicator make these calls, in the order of its other collectives.
impl<S: Shell> Comm<'_, S> {
    /// The same ranks with a new space for messages, as a library needs for its own.
    pub fn dup(&self) -> Result<Self, Error> {
        self.derive(&"dup", |runtime, comm| runtime.dup(comm).map(Some)).map(member)
    }

    /// The ranks that give the same `color`, ordered by `key` and then by their rank here.
    ///
    /// ```
    /// rondo_sim::run(5, |world| {
    ///     let same_parity = world.split(world.rank() % 2, 0)?;
    ///     assert_eq!(same_parity.rank(), world.rank() / 2);
    ///     Ok(())
    /// });
    /// ```
    pub fn split(&self, color: u32, key: i32) -> Result<Self, Error> {
        self.inner.check_intra()?;
        self.derive(&"split", |runtime, comm| runtime.split(comm, Some(color), key)).map(member)
    }

    /// The ranks that say `included`, in order. The others get nothing.
    pub fn subset(&self, included: bool) -> Result<Option<Self>, Error> {
        self.inner.check_intra()?;
        self.derive(&"subset", |runtime, comm| runtime.split(comm, included.then_some(0), 0))
    }

    /// The ranks that share a piece of `hardware` with this one, in order. A rank always has a
    /// node, but has a piece of another kind only if it is bound within one.
    pub fn split_by(&self, hardware: Hardware) -> Result<Option<Self>, Error> {
        self.inner.check_intra()?;
        self.derive(&"split_by", |runtime, comm| runtime.split_by(comm, Some(hardware), 0))
    }
}

impl<S: Shell> Comm<'_, S> {
    /// A communicator of `ranks`, in that order. Only they need to call, and any other rank gets
    /// nothing. `tag` tells apart the calls of several threads.
    pub fn of_ranks(&self, ranks: &[u32], tag: Tag) -> Result<Option<Self>, Error> {
        self.of_group(&self.group().include(ranks)?, tag)
    }

    /// The rank in `other` of the process that has `rank` here, if it is in both.
    pub fn translate(&self, rank: u32, other: &Self) -> Result<Option<u32>, Error> {
        self.inner.group().translate(rank, other.inner.group())
    }

    pub(super) fn derive(
        &self,
        call: &'static &'static str,
        make: impl FnOnce(&Runtime<S>, &Communicator) -> Result<Option<Communicator>, Error>,
    ) -> Result<Option<Self>, Error> {
        let made = self.runtime.as_call(call, || make(self.runtime, &self.inner))?;
        Ok(made.map(|inner| Self { runtime: self.runtime, inner }))
    }
}

fn member<T>(comm: Option<T>) -> T {
    comm.expect("a rank that joins gets an intracommunicator")
}
