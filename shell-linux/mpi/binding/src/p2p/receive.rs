//! Receives and probes.

use rondo::raw::request::{Origin, PersistentRequest};
use rondo::raw::{Buffer, MessageId};

use super::{Datatype, origin, typed};
use crate::comm::Comm;
use crate::frame::names::Messages::MESSAGE_NO_PROC;
use crate::frame::*;
use crate::request::{self, FROM_NOBODY};

#[inline(always)]
pub fn recv(
    base: Choice,
    count: u64,
    datatype: Datatype,
    source: Int,
    tag: Int,
    comm: &Comm,
    status: OutStatus,
) -> Result {
    receive(comm, origin(comm, source, tag)?, &typed(base, count, datatype, "buf")?, status)
}

#[inline(always)]
pub(super) fn receive(comm: &Comm, from: Origin, buffer: &Buffer, status: OutStatus) -> Result {
    let Some((rank, tag)) = from else {
        status.set(Status::PROC_NULL);
        return Ok(());
    };
    // SAFETY: the program's promise.
    report(unsafe { runtime().recv(&comm.core, rank, tag, buffer) }?, status)
}

#[inline(always)]
pub(super) fn report(received: rondo::Status, status: OutStatus) -> Result {
    status.set(&received);
    received.check()?;
    Ok(())
}

#[inline(always)]
pub fn irecv(
    base: Choice,
    count: u64,
    datatype: Datatype,
    source: Int,
    tag: Int,
    comm: &Comm,
    handle: Out<RequestHandle>,
) -> Result {
    handle.set(start(comm, origin(comm, source, tag)?, &typed(base, count, datatype, "buf")?)?);
    Ok(())
}

pub fn recv_init(
    base: Choice,
    count: u64,
    datatype: Datatype,
    source: Int,
    tag: Int,
    comm: &Named<Comm>,
    handle: Out<RequestHandle>,
) -> Result {
    let (from, buffer) = (origin(comm, source, tag)?, typed(base, count, datatype, "buf")?);
    // SAFETY: the program's promise.
    let kind = unsafe { PersistentRequest::receive(&comm.core, from, buffer) };
    handle.set(request::compound(kind, Some(comm))?);
    Ok(())
}

#[inline(always)]
fn start(comm: &Comm, from: Origin, buffer: &Buffer) -> Result<RequestHandle> {
    let Some((rank, tag)) = from else { return Ok(FROM_NOBODY) };
    // SAFETY: the program's promise.
    Ok(request::plain(unsafe { runtime().irecv(&comm.core, rank, tag, buffer) }?))
}

pub fn probe(source: Int, tag: Int, comm: &Comm, status: OutStatus) -> Result {
    status.set(match origin(comm, source, tag)? {
        Some((rank, tag)) => Status::from(&runtime().probe(&comm.core, rank, tag)?),
        None => Status::PROC_NULL,
    });
    Ok(())
}

#[inline(always)]
pub fn iprobe(source: Int, tag: Int, comm: &Comm, flag: Out<bool>, status: OutStatus) -> Result {
    let found = match origin(comm, source, tag)? {
        Some((rank, tag)) => runtime().iprobe(&comm.core, rank, tag)?.as_ref().map(Status::from),
        None => Some(Status::PROC_NULL),
    };
    flag.set(found.is_some());
    if let Some(found) = found {
        status.set(found);
    }
    Ok(())
}

pub fn mprobe(
    source: Int,
    tag: Int,
    comm: &Comm,
    message: Out<MessageHandle>,
    status: OutStatus,
) -> Result {
    let from = origin(comm, source, tag)?;
    let found = from.map(|(rank, tag)| runtime().mprobe(&comm.core, rank, tag)).transpose()?;
    reserved(found, message, status);
    Ok(())
}

pub fn improbe(
    source: Int,
    tag: Int,
    comm: &Comm,
    flag: Out<bool>,
    message: Out<MessageHandle>,
    status: OutStatus,
) -> Result {
    let from = origin(comm, source, tag)?;
    let found = from.map(|(rank, tag)| runtime().improbe(&comm.core, rank, tag)).transpose()?;
    flag.set(found != Some(None));
    match found {
        Some(None) => message.set(Handle::NULL),
        _ => reserved(found.flatten(), message, status),
    }
    Ok(())
}

/// Reports a matched message, or with `None` the one from `MPI_PROC_NULL`.
fn reserved(
    found: Option<(MessageId, rondo::Status)>,
    message: Out<MessageHandle>,
    status: OutStatus,
) {
    let handle = |id: MessageId| Handle::new(Id::Engine(id.to_bits()));
    message.set(found.map_or(MESSAGE_NO_PROC.into(), |(id, _)| handle(id)));
    status.set(found.map_or(Status::PROC_NULL, |(_, found)| Status::from(&found)));
}

pub fn mrecv(
    base: Choice,
    count: u64,
    datatype: Datatype,
    message: Out<MessageHandle>,
    status: OutStatus,
) -> Result {
    let buffer = &typed(base, count, datatype, "buf")?;
    // SAFETY: the program's promise.
    match take_reserved(message, |id| unsafe { runtime().mrecv(id, buffer) })? {
        Some(received) => return report(received, status),
        None => status.set(Status::PROC_NULL),
    }
    Ok(())
}

pub fn imrecv(
    base: Choice,
    count: u64,
    datatype: Datatype,
    message: Out<MessageHandle>,
    handle: Out<RequestHandle>,
) -> Result {
    let buffer = &typed(base, count, datatype, "buf")?;
    // SAFETY: the program's promise.
    let started = take_reserved(message, |id| unsafe { runtime().imrecv(id, buffer) })?;
    handle.set(started.map_or(FROM_NOBODY, request::plain));
    Ok(())
}

/// Gives `None` for the message from `MPI_PROC_NULL`.
fn take_reserved<R>(
    message: Out<MessageHandle>,
    receive: impl FnOnce(MessageId) -> core::result::Result<R, rondo::Error>,
) -> Result<Option<R>> {
    let request = match message.get().id {
        Id::Engine(id) => Some(receive(MessageId::from_bits(id))?),
        Id::Predefined(MESSAGE_NO_PROC) => None,
        _ => return Err(bad_handle(message.get(), message.name())),
    };
    message.set(Handle::NULL);
    Ok(request)
}
