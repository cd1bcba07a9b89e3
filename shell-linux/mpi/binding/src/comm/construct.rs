//! Making communicators (MPI 4.1, 7.4.2 and 7.6.2).

use std::ffi::CStr;

use rondo::Tag;
use rondo::raw::Communicator;

use super::{Comm, NewComm, hand_out};
use crate::attribute::Attributes;
use crate::errors::handlers::{self, Errhandler, HandlerSlot};
use crate::frame::*;
use crate::group::Group;
use crate::info::Info;
use crate::request;

fn checked_tag(tag: i32) -> Result<Tag> {
    ensure!(tag >= 0, ERR_TAG, "tag is {tag}, and cannot be negative");
    Ok(Tag(tag.cast_unsigned()))
}

fn checked_leader(rank: i32, name: &'static str, group: &rondo::raw::Group) -> Result<u32> {
    let (leader, size) = (rank.cast_unsigned(), group.size());
    ensure!(leader < size, ERR_RANK, "{name} is {rank}, and its group has {size} ranks");
    Ok(leader)
}

/// Gives the program a duplicate of `old`. Its attributes are copied now, even by `MPI_Comm_idup`.
fn finish_dup(old: &Named<Comm>, core: Communicator, info: Option<&Info>, new: NewComm) -> Result {
    let duplicate = old.heir(core);
    duplicate.adopt(info);
    Attributes::duplicate(old, duplicate, new.0)
}

pub fn comm_dup(comm: &Named<Comm>, new: NewComm) -> Result {
    comm_dup_with_info(comm, None, new)
}

pub fn comm_dup_with_info(comm: &Named<Comm>, info: Option<&Info>, new: NewComm) -> Result {
    finish_dup(comm, runtime().dup(&comm.core)?, info, new)
}

pub fn comm_idup(comm: &Named<Comm>, new: NewComm, request: Out<RequestHandle>) -> Result {
    comm_idup_with_info(comm, None, new, request)
}

pub fn comm_idup_with_info(
    comm: &Named<Comm>,
    info: Option<&Info>,
    new: NewComm,
    request: Out<RequestHandle>,
) -> Result {
    // SAFETY: the standard forbids any use of the duplicate before the request completes.
    let (core, started) = unsafe { runtime().idup(&comm.core) }?;
    finish_dup(comm, core, info, new).inspect_err(|_| _ = runtime().detach(started))?;
    request.set(request::plain(started));
    Ok(())
}

pub fn comm_split(comm: &Comm, color: Int, key: i32, new: NewComm) -> Result {
    let valid = color.number >= 0 || color.is(UNDEFINED);
    ensure!(valid, ERR_ARG, "color is {color}, and must be MPI_UNDEFINED or at least 0");
    comm.child(runtime().split(&comm.core, color.number.try_into().ok(), key)?, new)
}

pub fn comm_create(comm: &Comm, group: &Group, new: NewComm) -> Result {
    comm.child(runtime().create(&comm.core, group)?, new)
}

pub fn comm_create_group(comm: &Comm, group: &Group, tag: i32, new: NewComm) -> Result {
    comm.child(runtime().create_group(&comm.core, group, checked_tag(tag)?)?, new)
}

pub fn intercomm_create(
    local: &Comm,
    leader: i32,
    peer: CommHandle,
    remote_leader: i32,
    tag: i32,
    new: NewComm,
) -> Result {
    let leader = checked_leader(leader, "local_leader", local.core.group())?;
    let bridge = || -> Result<_> {
        let peer = &Comm::get(peer, "peer_comm")?.core;
        Ok((peer, checked_leader(remote_leader, "remote_leader", peer.peers())?, checked_tag(tag)?))
    };
    let bridge = (local.core.rank() == leader).then(bridge).transpose();
    // A leader with bad arguments still takes part, so that its group fails instead of hanging.
    let inter =
        process().connect_groups((&local.core, leader), bridge.as_ref().ok().copied().flatten());
    bridge?;
    local.child(Some(inter?), new)
}

pub fn intercomm_merge(inter: &Comm, high: bool, new: NewComm) -> Result {
    inter.child(Some(runtime().merge(&inter.core, high)?), new)
}

pub fn comm_create_from_group(
    group: &Group,
    label: &CStr,
    info: Option<&Info>,
    handler: &Named<Errhandler>,
    new: NewComm,
) -> Result {
    match group.size() {
        0 => hand_out(None, new),
        _ => parentless((group, None), label, info, handler, new),
    }
}

pub fn intercomm_create_from_groups(
    local: &Group,
    local_leader: i32,
    remote: &Group,
    remote_leader: i32,
    label: &CStr,
    info: Option<&Info>,
    handler: &Named<Errhandler>,
    new: NewComm,
) -> Result {
    if local.size() == 0 || remote.size() == 0 {
        return hand_out(None, new);
    }
    checked_leader(local_leader, "local_leader", local)?;
    checked_leader(remote_leader, "remote_leader", remote)?;
    parentless((local, Some(remote)), label, info, handler, new)
}

fn parentless(
    (local, remote): (&Group, Option<&Group>),
    label: &CStr,
    info: Option<&Info>,
    handler: &Named<Errhandler>,
    new: NewComm,
) -> Result {
    let (length, most) = (label.count_bytes(), entry::limit(MAX_STRINGTAG_LEN));
    ensure!(length <= most, ERR_ARG, "stringtag has {length} characters, and may have {most}");
    let errhandler = HandlerSlot::default();
    errhandler.set(handlers::COMM, handler)?;
    let core = runtime().assemble(local, remote.map(|group| &**group), label.to_bytes())?;
    let comm = Comm::new(core, local.session, errhandler);
    comm.adopt(info);
    hand_out(Some(comm), new)
}
