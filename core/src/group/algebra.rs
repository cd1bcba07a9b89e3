//! Comparing groups, and making one from others.

use super::{Group, GroupError};
use crate::Error;
use crate::rank::{Peer, Rank};
use crate::store::{Array, Heap};

/// How alike two groups or communicators are, from most to least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Similarity {
    /// One communicator, or groups with the same members in the same order.
    Identical,
    /// Two communicators with identical groups.
    Congruent,
    /// The same members in another order.
    Similar,
    /// Other members.
    Unequal,
}

/// The ranks `first`, `first + stride` and so on, as far as `last`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RankRange {
    first: i32,
    stride: i32,
    steps: u32,
}

impl RankRange {
    /// `last` itself need not be a rank, if the strides miss it.
    pub fn new(first: i32, last: i32, stride: i32) -> Result<Self, Error> {
        let distance = i64::from(last) - i64::from(first);
        if stride == 0 || distance.signum() == -i64::from(stride.signum()) {
            return Err(GroupError::Range { first, last, stride }.into());
        }
        Ok(Self { first, stride, steps: (distance / i64::from(stride)) as u32 })
    }

    /// The ranks. A negative one wraps, and so is in no group.
    pub fn ranks(self) -> impl Iterator<Item = u32> + Clone {
        let (first, stride) = (self.first.cast_unsigned(), self.stride.cast_unsigned());
        (0..=self.steps).map(move |step| first.wrapping_add(step.wrapping_mul(stride)))
    }
}

impl Group {
    /// The rank in `other` of a member of this group, if it is in both.
    pub fn translate(&self, rank: u32, other: &Self) -> Result<Option<u32>, Error> {
        let unknown = GroupError::Rank { rank, size: self.size() };
        Ok(other.find(self.member(Rank(rank)).ok_or(unknown)?).map(u32::from))
    }

    /// Whether the groups are identical, similar or unequal.
    pub fn compare(&self, other: &Self) -> Similarity {
        if self == other {
            Similarity::Identical
        } else if self.size() == other.size() && self.outside(other).next().is_none() {
            Similarity::Similar
        } else {
            Similarity::Unequal
        }
    }

    /// The members with these distinct `ranks`, in that order.
    pub fn include(
        &self,
        heap: Heap,
        ranks: impl Iterator<Item = u32> + Clone,
    ) -> Result<Self, Error> {
        // Only a wrong list takes time and memory by the size of this group, to find its first fault.
        let size = self.size();
        if !ranks.clone().zip(0..).all(|(rank, index)| rank.max(index) < size) {
            self.mark(heap, ranks.clone())?;
        }
        let group = Self::new(heap, ranks.clone().filter_map(|rank| self.member(Rank(rank))))?;
        if !group.is_distinct() {
            self.mark(heap, ranks)?;
        }
        Ok(group)
    }

    /// The members without these distinct `ranks`.
    pub fn exclude(&self, heap: Heap, ranks: impl Iterator<Item = u32>) -> Result<Self, Error> {
        let marks = self.mark(heap, ranks)?;
        let kept = self.members().zip(&*marks).filter(|(_, marked)| !**marked);
        Ok(Self::new(heap, kept.map(|(member, _)| member))?)
    }

    /// This group, followed by the other members of `other`.
    pub fn union(&self, heap: Heap, other: &Self) -> Result<Self, Error> {
        Ok(Self::new(heap, self.members().chain(other.outside(self)))?)
    }

    /// The members that are also in `other`, in this group's order.
    pub fn intersection(&self, heap: Heap, other: &Self) -> Result<Self, Error> {
        Ok(Self::new(heap, self.members().filter(|&member| other.has(member)))?)
    }

    /// The members that are not in `other`.
    pub fn difference(&self, heap: Heap, other: &Self) -> Result<Self, Error> {
        Ok(Self::new(heap, self.outside(other))?)
    }

    /// The members that are not in `other`.
    pub(crate) fn outside(&self, other: &Self) -> impl Iterator<Item = Peer> + Clone {
        self.members().filter(|&member| !other.has(member))
    }

    /// Which members `ranks` names. A list that is longer than the group fails before its end.
    fn mark(&self, heap: Heap, ranks: impl Iterator<Item = u32>) -> Result<Array<bool>, Error> {
        let size = self.size();
        let mut marks = heap.filled(false, size as usize)?;
        for rank in ranks {
            let mark = marks.get_mut(rank as usize).ok_or(GroupError::Rank { rank, size })?;
            if core::mem::replace(mark, true) {
                return Err(GroupError::Repeated(rank).into());
            }
        }
        Ok(marks)
    }
}
