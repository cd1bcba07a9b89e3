//! Process sets (MPI 5.0, 11.3.2 and 11.3.3). All sessions have the same, and they never change.

use std::ffi::CStr;

use rondo::raw::Group as Members;

use super::Session;
use crate::frame::*;
use crate::group;
use crate::info::Info;

/// A part of this process's own job that has the process in it.
#[derive(Clone, Copy)]
pub(crate) enum ProcessSet {
    World,
    Alone,
    Node,
}

/// The last name is the one that Open MPI has given to the same set.
const SETS: [(ProcessSet, &str); 3] = [
    (ProcessSet::World, "mpi://WORLD"),
    (ProcessSet::Alone, "mpi://SELF"),
    (ProcessSet::Node, "mpix://SHARED"),
];

impl ProcessSet {
    /// Programs for MPICH often write `mpi://world`.
    pub(crate) fn named(name: &str) -> Option<Self> {
        SETS.iter().find(|set| set.1.eq_ignore_ascii_case(name.trim())).map(|set| set.0)
    }

    pub(crate) fn members(self) -> Result<Members> {
        let (runtime, world) = (runtime(), runtime().world());
        let own = world.rank();
        let (all, heap, node) = (world.group(), runtime.heap(), runtime.node_of(own));
        let neighbours = (0..world.size()).filter(|&rank| runtime.node_of(rank) == node);
        Ok(match self {
            Self::World => all.clone(),
            Self::Alone => all.include(heap, [own].into_iter())?,
            Self::Node => all.include(heap, neighbours)?,
        })
    }
}

fn members_of(name: &CStr) -> Result<Members> {
    let set = ProcessSet::named(&name.to_string_lossy()).ok_or_else(|| {
        let known = SETS.map(|set| set.1).join(", ");
        error!(ERR_ARG, "pset_name is {name:?}, and the process sets are {known}")
    });
    set?.members()
}

pub fn session_get_num_psets(_: &Session, _: Option<&Info>, count: Out<i32>) -> Result {
    count.set(SETS.len() as i32);
    Ok(())
}

pub fn session_get_nth_pset(
    _: &Session,
    _: Option<&Info>,
    n: i32,
    length: Out<i32>,
    text: Option<OutText>,
) -> Result {
    let (set, count, room) = (SETS.get(n.cast_unsigned() as usize), SETS.len(), length.get());
    let (_, name) = set.ok_or_else(|| error!(ERR_ARG, "n is {n}, and there are {count} sets"))?;
    ensure!(room >= 0, ERR_ARG, "pset_len is {room}, and cannot be negative");
    ensure!(room == 0 || text.is_some(), ERR_ARG, "pset_name is a null pointer");
    length.set(name.len() as i32 + 1);
    if let Some(text) = text {
        text.set_within(name, room);
    }
    Ok(())
}

pub fn session_get_pset_info(_: &Session, name: &CStr, handle: Out<InfoHandle>) -> Result {
    let info = Info::default();
    info.set("mpi_size", members_of(name)?.size().to_string());
    handle.set(info.register()?);
    Ok(())
}

pub fn group_from_session_pset(
    session: &Named<Session>,
    name: &CStr,
    handle: Out<GroupHandle>,
) -> Result {
    handle.set(Handle::NULL);
    group::hand_out(members_of(name)?, session.handle(), handle)
}
