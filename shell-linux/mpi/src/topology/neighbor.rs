//! Neighbourhood collectives (MPI 4.1, 8.6 to 8.8). One body serves a call's three forms.

use std::ffi::c_void;

use rondo::raw::{Buffer, Operation};
use rondo_abi::*;
use rondo_core::store::Array;

use super::topology;
use crate::collective::{Side, run};
use crate::comm::Comm;
use crate::frame::*;

type Blocks = Result<Array<Buffer>>;

/// `send` and `receive` cut their buffer into as many blocks as they are told. They are not asked
/// for none, because a rank without such neighbours may pass anything.
fn exchange(
    comm: &Named<Comm>,
    form: Form,
    send: impl FnOnce(usize) -> Blocks,
    receive: impl FnOnce(usize) -> Blocks,
) -> Result {
    let (topology, heap) = (topology(comm, "process", Some)?, runtime().heap());
    let none = || Ok(heap.filled(Buffer::EMPTY, 0)?);
    let (sent, received) = (topology.destinations().len(), topology.sources().len());
    let input = if sent == 0 { none() } else { send(sent) }?;
    let output = if received == 0 { none() } else { receive(received) }?;
    run(comm, &Operation::among_neighbors(heap, topology, input, output)?, form)
}

/// The whole send buffer, once for each of `n` neighbours.
fn repeated(sendbuf: *const c_void, n: usize, count: i64, datatype: DatatypeHandle) -> Blocks {
    Ok(runtime().heap().filled(Side::send(sendbuf).whole(count, datatype)?, n)?)
}

pub(crate) fn neighbor_allgather(
    sendbuf: *const c_void,
    sendcount: i64,
    sendtype: DatatypeHandle,
    recvbuf: *mut c_void,
    recvcount: i64,
    recvtype: DatatypeHandle,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let send = |n| repeated(sendbuf, n, sendcount, sendtype);
    exchange(comm, form, send, |n| Side::receive(recvbuf).blocks(n, recvcount, recvtype))
}

pub(crate) fn neighbor_allgatherv(
    sendbuf: *const c_void,
    sendcount: i64,
    sendtype: DatatypeHandle,
    recvbuf: *mut c_void,
    recvcounts: Counts,
    displs: Counts,
    recvtype: DatatypeHandle,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let send = |n| repeated(sendbuf, n, sendcount, sendtype);
    exchange(comm, form, send, |n| Side::receive(recvbuf).blocks_v(n, recvcounts, displs, recvtype))
}

pub(crate) fn neighbor_alltoall(
    sendbuf: *const c_void,
    sendcount: i64,
    sendtype: DatatypeHandle,
    recvbuf: *mut c_void,
    recvcount: i64,
    recvtype: DatatypeHandle,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let send = |n| Side::send(sendbuf).blocks(n, sendcount, sendtype);
    exchange(comm, form, send, |n| Side::receive(recvbuf).blocks(n, recvcount, recvtype))
}

pub(crate) fn neighbor_alltoallv(
    sendbuf: *const c_void,
    sendcounts: Counts,
    sdispls: Counts,
    sendtype: DatatypeHandle,
    recvbuf: *mut c_void,
    recvcounts: Counts,
    rdispls: Counts,
    recvtype: DatatypeHandle,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let send = |n| Side::send(sendbuf).blocks_v(n, sendcounts, sdispls, sendtype);
    exchange(comm, form, send, |n| {
        Side::receive(recvbuf).blocks_v(n, recvcounts, rdispls, recvtype)
    })
}

pub(crate) fn neighbor_alltoallw(
    sendbuf: *const c_void,
    sendcounts: Counts,
    sdispls: Counts,
    sendtypes: List<DatatypeHandle>,
    recvbuf: *mut c_void,
    recvcounts: Counts,
    rdispls: Counts,
    recvtypes: List<DatatypeHandle>,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let send = |n| Side::send(sendbuf).blocks_w(n, sendcounts, sdispls, sendtypes);
    exchange(comm, form, send, |n| {
        Side::receive(recvbuf).blocks_w(n, recvcounts, rdispls, recvtypes)
    })
}
