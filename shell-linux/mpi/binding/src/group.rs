//! Groups (MPI 4.1, 7.3).

use std::ops::Deref;

use rondo::raw::{Group as Members, GroupError, RankRange, Similarity};
use rondo_core::store::Heap;

use crate::frame::names::Groups::GROUP_EMPTY;
use crate::frame::*;

pub struct Group {
    members: Members,
    pub(crate) session: SessionHandle,
}

object!(Group, Groups, |GROUP_EMPTY| {
    Some(Group { members: Members::first(runtime().heap(), 0).ok()?, session: Handle::NULL })
});

impl Deref for Group {
    type Target = Members;

    #[inline(always)]
    fn deref(&self) -> &Members {
        &self.members
    }
}

/// Whose handler hears of an error in a call on a group: that of its session, if it has one.
pub fn culprit(group: GroupHandle) -> Culprit {
    Culprit::Session(Group::table().lookup(group).map_or(Handle::NULL, |group| group.session))
}

pub type Made = std::result::Result<Members, rondo::Error>;
pub type Combine = fn(&Members, Heap, &Members) -> Made;

pub const UNION: Combine = Members::union;
pub const INTERSECTION: Combine = Members::intersection;
pub const DIFFERENCE: Combine = Members::difference;
pub const INCLUDE: bool = true;
pub const EXCLUDE: bool = false;

pub(crate) fn class_of(error: GroupError) -> Class {
    match error {
        GroupError::Rank { .. } | GroupError::Repeated(_) => ERR_RANK,
        GroupError::Outsider(_) | GroupError::Disagreement | GroupError::Absent => ERR_GROUP,
        GroupError::Overlap(_) | GroupError::NotInter | GroupError::NotIntra => ERR_COMM,
        GroupError::Parted => ERR_GROUP,
        GroupError::NoLink => ERR_OTHER,
        _ => ERR_ARG,
    }
}

pub(crate) fn similarity(similarity: Similarity) -> Constant {
    match similarity {
        Similarity::Identical => IDENT,
        Similarity::Congruent => CONGRUENT,
        Similarity::Similar => SIMILAR,
        Similarity::Unequal => UNEQUAL,
    }
}

/// Gives the program a group that is derived from `session`.
pub(crate) fn hand_out(
    members: Members,
    session: SessionHandle,
    handle: Out<GroupHandle>,
) -> Result {
    let group = Group { members, session };
    handle.set(if group.size() == 0 { GROUP_EMPTY.into() } else { group.register()? });
    Ok(())
}

fn length(n: i32) -> Result<usize> {
    usize::try_from(n).map_err(|_| error!(ERR_ARG, "n is {n}, and cannot be negative"))
}

pub fn group_size(group: &Group, size: Out<i32>) -> Result {
    size.set(group.size().cast_signed());
    Ok(())
}

pub fn group_rank(group: &Group, rank: Out<Int>) -> Result {
    rank.set(Int::or(group.rank_of(runtime().world().rank()), UNDEFINED));
    Ok(())
}

pub fn group_translate_ranks(
    from: &Group,
    n: i32,
    ranks: Slots<Int>,
    to: &Group,
    translated: Slots<Int>,
) -> Result {
    let translate = |rank: Int| match rank.constant {
        Some(constant) => Ok(constant.into()),
        None => Ok(Int::or(from.translate(rank.number.cast_unsigned(), to)?, UNDEFINED)),
    };
    let ranks: Vec<_> = ranks.read(length(n)?)?.map(translate).collect::<Result<_>>()?;
    translated.fill(ranks.into_iter())
}

pub fn group_compare(first: &Group, second: &Group, result: Out<Int>) -> Result {
    result.set(similarity(first.compare(second)));
    Ok(())
}

pub fn combine(how: Combine, first: &Group, second: &Group, new: Out<GroupHandle>) -> Result {
    // The empty group belongs to every session.
    let session = if first.session.is_null() { second.session } else { first.session };
    hand_out(how(first, runtime().heap(), second)?, session, new)
}

fn select(include: bool, group: &Group, ranks: impl Iterator<Item = u32> + Clone) -> Made {
    let heap = runtime().heap();
    if include { group.include(heap, ranks) } else { group.exclude(heap, ranks) }
}

pub fn by_ranks(
    include: bool,
    group: &Group,
    n: i32,
    ranks: List<i32>,
    new: Out<GroupHandle>,
) -> Result {
    let ranks = ranks.read(length(n)?)?.iter().map(|rank| rank.cast_unsigned());
    hand_out(select(include, group, ranks)?, group.session, new)
}

pub fn by_ranges(
    include: bool,
    group: &Group,
    n: i32,
    ranges: List<[i32; 3]>,
    new: Out<GroupHandle>,
) -> Result {
    let range = |&[first, last, stride]: &[i32; 3]| Ok(RankRange::new(first, last, stride)?);
    let ranges: Vec<_> = ranges.read(length(n)?)?.iter().map(range).collect::<Result<_>>()?;
    hand_out(
        select(include, group, ranges.iter().flat_map(|range| range.ranks()))?,
        group.session,
        new,
    )
}

pub fn group_free(handle: Out<GroupHandle>) -> Result {
    // A program frees whatever a constructor gave it.
    if handle.get() == GROUP_EMPTY.into() {
        handle.set(Handle::NULL);
        return Ok(());
    }
    Group::free(handle)
}
