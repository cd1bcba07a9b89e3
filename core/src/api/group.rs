//! Groups, and the communicators that are made from them (MPI 4.1, 7.3 and 7.4.2).

use core::fmt;
use core::marker::PhantomData;

use super::Comm;
use crate::runtime::{self, Similarity};
use crate::seam::Shell;
use crate::store::Heap;
use crate::{Error, Tag};

/// An ordered set of processes. Its methods are local, and two are equal if they have the same members
/// in the same order.
///
/// ```
/// rondo_sim::run(4, |world| {
///     let all = world.group();
///     let chosen = all.include(&[3, 1])?.union(&all.exclude(&[1, 2, 3])?)?;
///     assert_eq!(chosen.translate(2, &all)?, Some(0));
///     let comm = world.create(&chosen)?;
///     assert_eq!(comm.map(|comm| comm.rank()), chosen.rank());
///     Ok(())
/// });
/// ```
#[derive(Clone)]
pub struct Group<'r> {
    inner: runtime::Group,
    heap: Heap,
    /// The world rank of this process.
    own: u32,
    runtime: PhantomData<&'r ()>,
}

impl<'r, S: Shell> Comm<'r, S> {
    /// The group of its ranks.
    pub fn group(&self) -> Group<'r> {
        self.typed_group(self.inner.group())
    }

    pub(super) fn typed_group(&self, group: &runtime::Group) -> Group<'r> {
        let (heap, own) = (self.runtime.heap(), self.runtime.world().rank());
        Group { inner: group.clone(), heap, own, runtime: PhantomData }
    }

    /// A communicator of `group` for its members, and nothing for the other ranks. All ranks call it,
    /// and those that give different groups must give disjoint ones.
    pub fn create(&self, group: &Group<'r>) -> Result<Option<Self>, Error> {
        self.derive(&"create", |runtime, comm| runtime.create(comm, &group.inner))
    }

    /// As [`Comm::create`], but only the members need to call. `tag` tells apart the calls of several
    /// threads.
    pub fn of_group(&self, group: &Group<'r>, tag: Tag) -> Result<Option<Self>, Error> {
        self.derive(&"of_group", |runtime, comm| runtime.create_group(comm, &group.inner, tag))
    }

    /// How alike two communicators are.
    pub fn compare(&self, other: &Self) -> Similarity {
        self.inner.compare(&other.inner)
    }
}

impl Group<'_> {
    /// The number of members.
    pub fn size(&self) -> u32 {
        self.inner.size()
    }

    /// The rank of this process, if it is a member.
    pub fn rank(&self) -> Option<u32> {
        self.inner.rank_of(self.own)
    }

    /// The rank in `other` of the member that has `rank` here, if it is in both.
    pub fn translate(&self, rank: u32, other: &Self) -> Result<Option<u32>, Error> {
        self.inner.translate(rank, &other.inner)
    }

    /// Whether two groups are identical, similar or unequal.
    pub fn compare(&self, other: &Self) -> Similarity {
        self.inner.compare(&other.inner)
    }

    /// The members with these distinct `ranks`, in that order.
    pub fn include(&self, ranks: &[u32]) -> Result<Self, Error> {
        self.with(self.inner.include(self.heap, ranks.iter().copied()))
    }

    /// The members without these distinct `ranks`.
    pub fn exclude(&self, ranks: &[u32]) -> Result<Self, Error> {
        self.with(self.inner.exclude(self.heap, ranks.iter().copied()))
    }

    /// This group, followed by the other members of `other`.
    pub fn union(&self, other: &Self) -> Result<Self, Error> {
        self.with(self.inner.union(self.heap, &other.inner))
    }

    /// The members that are also in `other`, in this group's order.
    pub fn intersection(&self, other: &Self) -> Result<Self, Error> {
        self.with(self.inner.intersection(self.heap, &other.inner))
    }

    /// The members that are not in `other`.
    pub fn difference(&self, other: &Self) -> Result<Self, Error> {
        self.with(self.inner.difference(self.heap, &other.inner))
    }

    fn with(&self, inner: Result<runtime::Group, Error>) -> Result<Self, Error> {
        Ok(Self { inner: inner?, ..*self })
    }
}

impl PartialEq for Group<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.inner == other.inner
    }
}

impl Eq for Group<'_> {}

impl fmt::Debug for Group<'_> {
    /// Lists the members' world ranks.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Group ")?;
        f.debug_list().entries(self.inner.world_ranks()).finish()
    }
}
