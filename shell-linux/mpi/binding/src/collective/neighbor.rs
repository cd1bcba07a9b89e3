//! Neighbourhood collectives (MPI 4.1, 8.6 to 8.8).

use super::buffers::Places::{Even, V, W};
use super::buffers::{RECEIVE, SEND, blocks, side};
use super::{Type, on, run};
use crate::comm::Comm;
use crate::frame::*;

pub fn neighbor_allgather(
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
    let receive = blocks(RECEIVE, recvbuf, Even(recvcount, recvtype));
    run(comm, on(comm).neighbor_allgather(&send, &receive)?, form)
}

pub fn neighbor_allgatherv(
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
    run(comm, on(comm).neighbor_allgather(&send, &receive)?, form)
}

pub fn neighbor_alltoall(
    sendbuf: Choice,
    sendcount: i64,
    sendtype: Type,
    recvbuf: Choice,
    recvcount: i64,
    recvtype: Type,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let send = blocks(SEND, sendbuf, Even(sendcount, sendtype));
    let receive = blocks(RECEIVE, recvbuf, Even(recvcount, recvtype));
    run(comm, on(comm).neighbor_alltoall(&send, &receive)?, form)
}

pub fn neighbor_alltoallv(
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
    run(comm, on(comm).neighbor_alltoall(&send, &receive)?, form)
}

pub fn neighbor_alltoallw(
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
    run(comm, on(comm).neighbor_alltoall(&send, &receive)?, form)
}
