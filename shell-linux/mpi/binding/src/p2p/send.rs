//! Sends, in every mode and form.

use rondo::raw::request::{Destination, PersistentRequest};
use rondo::raw::{Buffer, RequestId, SendMode};

use super::buffered::{self, PersistentSend};
use super::{Datatype, destination, typed};
use crate::comm::Comm;
use crate::frame::*;
use crate::request;

#[derive(Clone, Copy)]
pub enum Mode {
    Direct(SendMode),
    Buffered,
}

/// A ready send is a standard one too, as the standard allows (MPI 4.1, 3.4).
pub const STANDARD: Mode = Mode::Direct(SendMode::Standard);
pub const SYNCHRONOUS: Mode = Mode::Direct(SendMode::Synchronous);
pub const BUFFERED: Mode = Mode::Buffered;

#[inline(always)]
pub fn send(
    mode: Mode,
    base: Choice,
    count: u64,
    datatype: Datatype,
    dest: Int,
    tag: i32,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let (buffer, to) = (typed(base, count, datatype, "buf")?, destination(comm, dest, tag)?);
    match form {
        Form::Blocking => run(mode, comm, to, &buffer)?,
        Form::Nonblocking(handle) => handle.set(request::plain(start(mode, comm, to, &buffer)?)),
        Form::Persistent(handle) => handle.set(prepare(mode, comm, to, buffer)?),
    }
    Ok(())
}

fn prepare(
    mode: Mode,
    comm: &Named<Comm>,
    to: Destination,
    buffer: Buffer,
) -> Result<RequestHandle> {
    match mode {
        Mode::Direct(mode) => {
            // SAFETY: the program's promise.
            let kind = unsafe { PersistentRequest::send(&comm.core, to, buffer, mode) };
            request::compound(kind, Some(comm))
        }
        Mode::Buffered => {
            let kind =
                PersistentSend { comm: comm.core.clone(), session: comm.session, to, buffer };
            request::compound(kind, Some(comm))
        }
    }
}

#[inline(always)]
pub(super) fn run(mode: Mode, comm: &Comm, to: Destination, buffer: &Buffer) -> Result {
    match (to, mode) {
        (Some((rank, tag)), Mode::Direct(mode)) => {
            // SAFETY: the program's promise.
            Ok(unsafe { runtime().send(&comm.core, rank, tag, buffer, mode) }?)
        }
        _ => start(mode, comm, to, buffer).map(drop),
    }
}

#[inline(always)]
fn start(mode: Mode, comm: &Comm, to: Destination, buffer: &Buffer) -> Result<RequestId> {
    match (to, mode) {
        (Some((rank, tag)), Mode::Direct(mode)) => {
            // SAFETY: the program's promise.
            return Ok(unsafe { runtime().isend(&comm.core, rank, tag, buffer, mode) }?);
        }
        (Some((rank, tag)), Mode::Buffered) => {
            buffered::send(&comm.core, comm.session, (rank, tag, buffer))?
        }
        (None, _) => {}
    }
    Ok(RequestId::COMPLETE)
}
