//! Sends, in every mode and form.

use std::ffi::c_void;

use rondo::raw::{Buffer, RequestId, SendMode};
use rondo_abi::DatatypeHandle;

use super::{BUF, Destination, buffer, buffered, destination};
use crate::comm::Comm;
use crate::frame::*;
use crate::request;

#[derive(Clone, Copy)]
pub(crate) enum Mode {
    Direct(SendMode),
    Buffered,
}

/// A ready send is a standard one too, as the standard allows (MPI 4.1, 3.4).
pub(crate) const STANDARD: Mode = Mode::Direct(SendMode::Standard);
pub(crate) const SYNCHRONOUS: Mode = Mode::Direct(SendMode::Synchronous);
pub(crate) const BUFFERED: Mode = Mode::Buffered;

#[inline(always)]
pub(crate) fn send(
    mode: Mode,
    base: *const c_void,
    count: u64,
    datatype: DatatypeHandle,
    dest: i32,
    tag: i32,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let (buffer, to) = (buffer(base, count, datatype, BUF)?, destination(comm, dest, tag)?);
    match form {
        Form::Blocking => _ = runtime().wait(start(mode, comm, to, &buffer)?)?,
        Form::Nonblocking(handle) => handle.set(request::plain(start(mode, comm, to, &buffer)?)),
        Form::Persistent(handle) => handle.set(request::persistent(comm, move |comm| {
            start(mode, comm, to, &buffer).map(request::plain)
        })?),
    }
    Ok(())
}

#[inline(always)]
pub(super) fn start(
    mode: Mode,
    comm: &Comm,
    to: Destination,
    buffer: &Buffer,
) -> Result<RequestId> {
    match (to, mode) {
        (Some((rank, tag)), Mode::Direct(mode)) => {
            // SAFETY: the program's promise.
            return Ok(unsafe { runtime().isend(&comm.core, rank, tag, buffer, mode) }?);
        }
        (Some((rank, tag)), Mode::Buffered) => buffered::send(&comm.core, (rank, tag, buffer))?,
        (None, _) => {}
    }
    Ok(RequestId::COMPLETE)
}
