//! The collectives that only move data (MPI 4.1, 6.3 to 6.8).

use super::buffers::Places::{V, W};
use super::buffers::{RECEIVE, SEND, blocks, side};
use super::{Type, on, run};
use crate::comm::Comm;
use crate::frame::*;

#[inline(always)]
pub fn barrier(comm: &Named<Comm>, form: Form) -> Result {
    run(comm, on(comm).barrier(), form)
}

#[inline(always)]
pub fn bcast(
    buffer: Choice,
    count: i64,
    datatype: Type,
    root: Int,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let buffer = side(&["buffer", "count"], buffer, count, datatype);
    run(comm, on(comm).bcast(&buffer, super::root(root)?)?, form)
}

pub fn gather(
    sendbuf: Choice,
    sendcount: i64,
    sendtype: Type,
    recvbuf: Choice,
    recvcount: i64,
    recvtype: Type,
    root: Int,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let send = side(SEND, sendbuf, sendcount, sendtype);
    let receive = side(RECEIVE, recvbuf, recvcount, recvtype);
    run(comm, on(comm).gather(&send, &receive, super::root(root)?)?, form)
}

pub fn gatherv(
    sendbuf: Choice,
    sendcount: i64,
    sendtype: Type,
    recvbuf: Choice,
    recvcounts: Counts,
    rdispls: Counts,
    recvtype: Type,
    root: Int,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let send = side(SEND, sendbuf, sendcount, sendtype);
    let receive = blocks(RECEIVE, recvbuf, V(recvcounts, rdispls, recvtype));
    run(comm, on(comm).gatherv(&send, &receive, super::root(root)?)?, form)
}

pub fn scatter(
    sendbuf: Choice,
    sendcount: i64,
    sendtype: Type,
    recvbuf: Choice,
    recvcount: i64,
    recvtype: Type,
    root: Int,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let send = side(SEND, sendbuf, sendcount, sendtype);
    let receive = side(RECEIVE, recvbuf, recvcount, recvtype);
    run(comm, on(comm).scatter(&send, &receive, super::root(root)?)?, form)
}

pub fn scatterv(
    sendbuf: Choice,
    sendcounts: Counts,
    sdispls: Counts,
    sendtype: Type,
    recvbuf: Choice,
    recvcount: i64,
    recvtype: Type,
    root: Int,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let send = blocks(SEND, sendbuf, V(sendcounts, sdispls, sendtype));
    let receive = side(RECEIVE, recvbuf, recvcount, recvtype);
    run(comm, on(comm).scatterv(&send, &receive, super::root(root)?)?, form)
}

pub fn allgather(
    sendbuf: Choice,
    sendcount: i64,
    sendtype: Type,
    recvbuf: Choice,
    recvcount: i64,
    recvtype: Type,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let send = side(SEND, sendbuf, sendcount, sendtype);
    let receive = side(RECEIVE, recvbuf, recvcount, recvtype);
    run(comm, on(comm).allgather(&send, &receive)?, form)
}

pub fn allgatherv(
    sendbuf: Choice,
    sendcount: i64,
    sendtype: Type,
    recvbuf: Choice,
    recvcounts: Counts,
    rdispls: Counts,
    recvtype: Type,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let send = side(SEND, sendbuf, sendcount, sendtype);
    let receive = blocks(RECEIVE, recvbuf, V(recvcounts, rdispls, recvtype));
    run(comm, on(comm).allgatherv(&send, &receive)?, form)
}

pub fn alltoall(
    sendbuf: Choice,
    sendcount: i64,
    sendtype: Type,
    recvbuf: Choice,
    recvcount: i64,
    recvtype: Type,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let send = side(SEND, sendbuf, sendcount, sendtype);
    let receive = side(RECEIVE, recvbuf, recvcount, recvtype);
    run(comm, on(comm).alltoall(&send, &receive)?, form)
}

pub fn alltoallv(
    sendbuf: Choice,
    sendcounts: Counts,
    sdispls: Counts,
    sendtype: Type,
    recvbuf: Choice,
    recvcounts: Counts,
    rdispls: Counts,
    recvtype: Type,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let send = blocks(SEND, sendbuf, V(sendcounts, sdispls, sendtype));
    let receive = blocks(RECEIVE, recvbuf, V(recvcounts, rdispls, recvtype));
    run(comm, on(comm).alltoallv(&send, &receive)?, form)
}

pub fn alltoallw(
    sendbuf: Choice,
    sendcounts: Counts,
    sdispls: Counts,
    sendtypes: Slots<DatatypeHandle>,
    recvbuf: Choice,
    recvcounts: Counts,
    rdispls: Counts,
    recvtypes: Slots<DatatypeHandle>,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let send = blocks(SEND, sendbuf, W(sendcounts, sdispls, sendtypes));
    let receive = blocks(RECEIVE, recvbuf, W(recvcounts, rdispls, recvtypes));
    run(comm, on(comm).alltoallv(&send, &receive)?, form)
}
