//! Receives and probes.

use std::ffi::c_void;

use rondo::raw::{Buffer, MessageId};
use rondo_abi::*;

use super::{BUF, Origin, buffer, origin};
use crate::comm::Comm;
use crate::frame::*;
use crate::request::{self, FROM_NOBODY};
use crate::status::translate;

#[inline(always)]
pub(crate) fn recv(
    base: *mut c_void,
    count: u64,
    datatype: DatatypeHandle,
    source: i32,
    tag: i32,
    comm: &Comm,
    status: OutStatus,
) -> Result {
    receive(comm, origin(comm, source, tag)?, &buffer(base, count, datatype, BUF)?, status)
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
    status.set(translate(&received));
    received.check()?;
    Ok(())
}

#[inline(always)]
pub(crate) fn irecv(
    base: *mut c_void,
    count: u64,
    datatype: DatatypeHandle,
    source: i32,
    tag: i32,
    comm: &Comm,
    handle: Out<RequestHandle>,
) -> Result {
    handle.set(start(comm, origin(comm, source, tag)?, &buffer(base, count, datatype, BUF)?)?);
    Ok(())
}

pub(crate) fn recv_init(
    base: *mut c_void,
    count: u64,
    datatype: DatatypeHandle,
    source: i32,
    tag: i32,
    comm: &Named<Comm>,
    handle: Out<RequestHandle>,
) -> Result {
    let (from, buffer) = (origin(comm, source, tag)?, buffer(base, count, datatype, BUF)?);
    handle.set(request::persistent(comm, move |comm| start(comm, from, &buffer))?);
    Ok(())
}

#[inline(always)]
pub(super) fn start(comm: &Comm, from: Origin, buffer: &Buffer) -> Result<RequestHandle> {
    let Some((rank, tag)) = from else { return Ok(FROM_NOBODY) };
    // SAFETY: the program's promise.
    Ok(request::plain(unsafe { runtime().irecv(&comm.core, rank, tag, buffer) }?))
}

pub(crate) fn probe(source: i32, tag: i32, comm: &Comm, status: OutStatus) -> Result {
    status.set(match origin(comm, source, tag)? {
        Some((rank, tag)) => translate(&runtime().probe(&comm.core, rank, tag)?),
        None => Status::PROC_NULL,
    });
    Ok(())
}

pub(crate) fn iprobe(
    source: i32,
    tag: i32,
    comm: &Comm,
    flag: Out<i32>,
    status: OutStatus,
) -> Result {
    let found = match origin(comm, source, tag)? {
        Some((rank, tag)) => runtime().iprobe(&comm.core, rank, tag)?.as_ref().map(translate),
        None => Some(Status::PROC_NULL),
    };
    flag.set(found.is_some());
    if let Some(found) = found {
        status.set(found);
    }
    Ok(())
}

pub(crate) fn mprobe(
    source: i32,
    tag: i32,
    comm: &Comm,
    message: Out<MessageHandle>,
    status: OutStatus,
) -> Result {
    let from = origin(comm, source, tag)?;
    let found = from.map(|(rank, tag)| runtime().mprobe(&comm.core, rank, tag)).transpose()?;
    reserved(found, message, status);
    Ok(())
}

pub(crate) fn improbe(
    source: i32,
    tag: i32,
    comm: &Comm,
    flag: Out<i32>,
    message: Out<MessageHandle>,
    status: OutStatus,
) -> Result {
    let from = origin(comm, source, tag)?;
    let found = from.map(|(rank, tag)| runtime().improbe(&comm.core, rank, tag)).transpose()?;
    flag.set(found != Some(None));
    match found {
        Some(None) => message.set(MESSAGE_NULL),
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
    let handle = |id: MessageId| MessageHandle::new(Storage::Direct, id.to_bits());
    message.set(found.map_or(MESSAGE_NO_PROC, |(id, _)| handle(id)));
    status.set(found.map_or(Status::PROC_NULL, |(_, found)| translate(&found)));
}

pub(crate) fn mrecv(
    base: *mut c_void,
    count: u64,
    datatype: DatatypeHandle,
    message: Out<MessageHandle>,
    status: OutStatus,
) -> Result {
    request::wait_for(start_reserved(message, &buffer(base, count, datatype, BUF)?)?, status)
}

pub(crate) fn imrecv(
    base: *mut c_void,
    count: u64,
    datatype: DatatypeHandle,
    message: Out<MessageHandle>,
    handle: Out<RequestHandle>,
) -> Result {
    handle.set(start_reserved(message, &buffer(base, count, datatype, BUF)?)?);
    Ok(())
}

fn start_reserved(message: Out<MessageHandle>, buffer: &Buffer) -> Result<RequestHandle> {
    let request = match message.get().payload(Storage::Direct) {
        // SAFETY: the program's promise.
        Some(id) => request::plain(unsafe { runtime().imrecv(MessageId::from_bits(id), buffer) }?),
        None if message.get() == MESSAGE_NO_PROC => FROM_NOBODY,
        None => return Err(bad_handle(message.get(), message.name())),
    };
    message.set(MESSAGE_NULL);
    Ok(request)
}
