//! A send and a receive in one call (MPI 4.1, 3.10).

use std::ffi::c_void;

use rondo::raw::Buffer;
use rondo_abi::{DatatypeHandle, RequestHandle};

use super::send::{self, STANDARD};
use super::{BUF, Destination, Origin, buffer, destination, origin, receive};
use crate::comm::Comm;
use crate::frame::*;
use crate::request;

/// The last argument, which tells `MPI_Sendrecv` from `MPI_Isendrecv`.
#[derive(Clone, Copy)]
pub(crate) enum Finish {
    Now(OutStatus),
    Later(Out<RequestHandle>),
}

arguments! {
    *mut rondo_abi::Status => Finish = |status, name| {
        // SAFETY: the caller's contract is the same.
        unsafe { Argument::accept(status, name) }.map(Finish::Now)
    };
    *mut RequestHandle => Finish = |request, name| {
        // SAFETY: as above.
        unsafe { Argument::accept(request, name) }.map(Finish::Later)
    };
}

#[inline(always)]
pub(crate) fn sendrecv(
    sendbuf: *const c_void,
    sendcount: u64,
    sendtype: DatatypeHandle,
    dest: i32,
    sendtag: i32,
    recvbuf: *mut c_void,
    recvcount: u64,
    recvtype: DatatypeHandle,
    source: i32,
    recvtag: i32,
    comm: &Comm,
    finish: Finish,
) -> Result {
    let outgoing = buffer(sendbuf, sendcount, sendtype, ["sendbuf", "sendtype"])?;
    let incoming = buffer(recvbuf, recvcount, recvtype, ["recvbuf", "recvtype"])?;
    let (to, from) = (destination(comm, dest, sendtag)?, origin(comm, source, recvtag)?);
    exchange(comm, (to, &outgoing), (from, &incoming), (), finish)
}

pub(crate) fn sendrecv_replace(
    base: *mut c_void,
    count: u64,
    datatype: DatatypeHandle,
    dest: i32,
    sendtag: i32,
    source: i32,
    recvtag: i32,
    comm: &Comm,
    finish: Finish,
) -> Result {
    let buffer = buffer(base, count, datatype, BUF)?;
    let (to, from) = (destination(comm, dest, sendtag)?, origin(comm, source, recvtag)?);
    let mut storage = super::allocate(buffer.bytes())?;
    let copy = Buffer::contiguous(storage.as_mut_ptr(), buffer.bytes());
    // SAFETY: the program's promise, and the copy is fresh and as large.
    unsafe { runtime().copy(&copy, &buffer) };
    exchange(comm, (to, &copy), (from, &buffer), storage, finish)
}

/// `storage` is kept until the send has completed.
#[inline(always)]
fn exchange(
    comm: &Comm,
    (to, outgoing): (Destination, &Buffer),
    (from, incoming): (Origin, &Buffer),
    storage: impl Send + Sync + 'static,
    finish: Finish,
) -> Result {
    if let (Some((rank, tag)), Some((source, source_tag))) = (to, from) {
        let (to, from) = ((rank, tag, outgoing), (source, source_tag, incoming));
        return match finish {
            Finish::Now(status) => {
                // SAFETY: the program's promise.
                receive::report(unsafe { runtime().sendrecv(&comm.core, to, from) }?, status)
            }
            Finish::Later(handle) => {
                // SAFETY: as above.
                let (send, receive) = unsafe { runtime().isendrecv(&comm.core, to, from) }?;
                request::pair(request::plain(receive), send, storage).map(|pair| handle.set(pair))
            }
        };
    }
    // A peer is `MPI_PROC_NULL`, so one half does nothing, and cannot fail.
    let send = send::start(STANDARD, comm, to, outgoing)?;
    match finish {
        Finish::Now(status) => {
            runtime().wait(send)?;
            receive::receive(comm, from, incoming, status)
        }
        Finish::Later(handle) => {
            let receive = receive::start(comm, from, incoming)?;
            request::pair(receive, send, storage).map(|pair| handle.set(pair))
        }
    }
}
