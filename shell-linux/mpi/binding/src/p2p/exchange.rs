//! A send and a receive in one call (MPI 4.1, 3.10).

use rondo::raw::Buffer;
use rondo::raw::request::{Destination, Exchange, Origin};

use super::send::{self, STANDARD};
use super::{Datatype, destination, origin, receive, typed};
use crate::comm::Comm;
use crate::frame::*;
use crate::request;

/// The last argument, which tells `MPI_Sendrecv` from `MPI_Isendrecv`.
#[derive(Clone, Copy)]
pub enum Finish {
    Now(OutStatus),
    Later(Out<RequestHandle>),
}

arguments! {
    StatusPointer => Finish = |status, name| {
        // SAFETY: the caller's contract is the same.
        unsafe { Argument::accept(status, name) }.map(Finish::Now)
    };
    Pointer<RequestHandle> => Finish = |request, name| {
        // SAFETY: as above.
        unsafe { Argument::accept(request, name) }.map(Finish::Later)
    };
}

#[inline(always)]
pub fn sendrecv(
    sendbuf: Choice,
    sendcount: u64,
    sendtype: Datatype,
    dest: Int,
    sendtag: i32,
    recvbuf: Choice,
    recvcount: u64,
    recvtype: Datatype,
    source: Int,
    recvtag: Int,
    comm: &Comm,
    finish: Finish,
) -> Result {
    let outgoing = typed(sendbuf, sendcount, sendtype, "sendbuf")?;
    let incoming = typed(recvbuf, recvcount, recvtype, "recvbuf")?;
    let (to, from) = (destination(comm, dest, sendtag)?, origin(comm, source, recvtag)?);
    exchange(comm, (to, &outgoing), (from, &incoming), None, finish)
}

pub fn sendrecv_replace(
    base: Choice,
    count: u64,
    datatype: Datatype,
    dest: Int,
    sendtag: i32,
    source: Int,
    recvtag: Int,
    comm: &Comm,
    finish: Finish,
) -> Result {
    let buffer = typed(base, count, datatype, "buf")?;
    let (to, from) = (destination(comm, dest, sendtag)?, origin(comm, source, recvtag)?);
    let mut storage = super::allocate(buffer.bytes())?;
    // SAFETY: the program's promise, and the copy is fresh and as large.
    let copy = unsafe { runtime().stand_in_for(&buffer, storage.as_mut_ptr()) };
    exchange(comm, (to, &copy), (from, &buffer), Some(storage), finish)
}

/// `storage` is kept until the send has completed.
#[inline(always)]
fn exchange(
    comm: &Comm,
    (to, outgoing): (Destination, &Buffer),
    (from, incoming): (Origin, &Buffer),
    storage: Option<Vec<u8>>,
    finish: Finish,
) -> Result {
    match (finish, to, from) {
        (Finish::Now(status), Some((rank, tag)), Some((source, source_tag))) => {
            let (to, from) = ((rank, tag, outgoing), (source, source_tag, incoming));
            // SAFETY: the program's promise.
            receive::report(unsafe { runtime().sendrecv(&comm.core, to, from) }?, status)
        }
        // A peer is `MPI_PROC_NULL`, so one half does nothing, and cannot fail.
        (Finish::Now(status), ..) => {
            send::run(STANDARD, comm, to, outgoing)?;
            receive::receive(comm, from, incoming, status)
        }
        (Finish::Later(handle), ..) => {
            let (send, receive) = ((to, outgoing.clone()), (from, incoming.clone()));
            // SAFETY: the program's promise.
            let kind = unsafe { Exchange::new(&comm.core, send, receive, storage) };
            request::compound(kind, None).map(|request| handle.set(request))
        }
    }
}
