//! Groups (MPI 4.1, 7.3).

pub(crate) use rondo::raw::Group;
use rondo::raw::{GroupError, RankRange, Similarity};
use rondo_abi::*;
use rondo_core::store::Heap;

use crate::frame::*;

object!(Group, GroupHandle, |handle| match handle {
    GROUP_EMPTY => Group::first(runtime().heap(), 0).ok(),
    _ => None,
});

type Made = std::result::Result<Group, rondo::Error>;
type Combine = fn(&Group, Heap, &Group) -> Made;

pub(crate) const UNION: Combine = Group::union;
pub(crate) const INTERSECTION: Combine = Group::intersection;
pub(crate) const DIFFERENCE: Combine = Group::difference;
pub(crate) const INCLUDE: bool = true;
pub(crate) const EXCLUDE: bool = false;

pub(crate) fn class_of(error: GroupError) -> i32 {
    match error {
        GroupError::Rank { .. } | GroupError::Repeated(_) => ERR_RANK,
        GroupError::Outsider(_) | GroupError::Disagreement | GroupError::Absent => ERR_GROUP,
        GroupError::Overlap(_) | GroupError::NotInter | GroupError::NotIntra => ERR_COMM,
        _ => ERR_ARG,
    }
}

pub(crate) fn similarity(similarity: Similarity) -> i32 {
    match similarity {
        Similarity::Identical => IDENT,
        Similarity::Congruent => CONGRUENT,
        Similarity::Similar => SIMILAR,
        Similarity::Unequal => UNEQUAL,
    }
}

/// Gives the program a handle of `group`.
pub(crate) fn hand_out(group: Group, handle: Out<GroupHandle>) -> Result {
    handle.set(if group.size() == 0 { GROUP_EMPTY } else { group.register()? });
    Ok(())
}

fn length(n: i32) -> Result<usize> {
    usize::try_from(n).map_err(|_| error!(ERR_ARG, "n is {n}, and cannot be negative"))
}

fn or_undefined(rank: Option<u32>) -> i32 {
    rank.map_or(UNDEFINED, u32::cast_signed)
}

pub(crate) fn group_size(group: &Group, size: Out<i32>) -> Result {
    size.set(group.size().cast_signed());
    Ok(())
}

pub(crate) fn group_rank(group: &Group, rank: Out<i32>) -> Result {
    rank.set(or_undefined(group.rank_of(runtime().world().rank())));
    Ok(())
}

pub(crate) fn group_translate_ranks(
    from: &Group,
    n: i32,
    ranks: List<i32>,
    to: &Group,
    translated: OutList<i32>,
) -> Result {
    let translate = |&rank: &i32| match rank {
        PROC_NULL => Ok(PROC_NULL),
        _ => Ok(or_undefined(from.translate(rank.cast_unsigned(), to)?)),
    };
    let ranks: Vec<_> = ranks.read(length(n)?)?.iter().map(translate).collect::<Result<_>>()?;
    translated.write(ranks.len())?.copy_from_slice(&ranks);
    Ok(())
}

pub(crate) fn group_compare(first: &Group, second: &Group, result: Out<i32>) -> Result {
    result.set(similarity(first.compare(second)));
    Ok(())
}

pub(crate) fn combine(
    how: Combine,
    first: &Group,
    second: &Group,
    new: Out<GroupHandle>,
) -> Result {
    hand_out(how(first, runtime().heap(), second)?, new)
}

fn select(include: bool, group: &Group, ranks: impl Iterator<Item = u32> + Clone) -> Made {
    let heap = runtime().heap();
    if include { group.include(heap, ranks) } else { group.exclude(heap, ranks) }
}

pub(crate) fn by_ranks(
    include: bool,
    group: &Group,
    n: i32,
    ranks: List<i32>,
    new: Out<GroupHandle>,
) -> Result {
    let ranks = ranks.read(length(n)?)?.iter().map(|rank| rank.cast_unsigned());
    hand_out(select(include, group, ranks)?, new)
}

pub(crate) fn by_ranges(
    include: bool,
    group: &Group,
    n: i32,
    ranges: List<[i32; 3]>,
    new: Out<GroupHandle>,
) -> Result {
    let range = |&[first, last, stride]: &[i32; 3]| Ok(RankRange::new(first, last, stride)?);
    let ranges: Vec<_> = ranges.read(length(n)?)?.iter().map(range).collect::<Result<_>>()?;
    hand_out(select(include, group, ranges.iter().flat_map(|range| range.ranks()))?, new)
}

pub(crate) fn group_free(handle: Out<GroupHandle>) -> Result {
    // A program frees whatever a constructor gave it.
    if handle.get() == GROUP_EMPTY {
        handle.set(GROUP_NULL);
        return Ok(());
    }
    Group::free(handle)
}
