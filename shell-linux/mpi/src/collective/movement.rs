//! The collectives that only move data (MPI 4.1, 6.3 to 6.8).

use std::ffi::c_void;

use rondo::raw::{Buffer, Operation};
use rondo_abi::*;
use rondo_core::schedule::Collective;
use rondo_core::store::Array;

use super::buffers::refuse_alias;
use super::{Role, Side, in_place, peers, run};
use crate::comm::Comm;
use crate::datatype::heap;
use crate::frame::*;

type Source = *const c_void;
type Target = *mut c_void;
type Types = List<DatatypeHandle>;

#[inline(always)]
pub(crate) fn barrier(comm: &Named<Comm>, form: Form) -> Result {
    run(comm, &Operation::new(Collective::Barrier, 0), form)
}

pub(crate) fn bcast(
    buffer: Target,
    count: i64,
    datatype: DatatypeHandle,
    root: i32,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let (mut operation, role) = Role::of(Collective::Bcast, root, comm)?;
    if role.is_root || role.is_leaf {
        operation.output = Side::only(buffer).whole(count, datatype)?;
        operation.bytes = operation.output.bytes();
    }
    run(comm, &operation, form)
}

pub(crate) fn gather(
    sendbuf: Source,
    sendcount: i64,
    sendtype: DatatypeHandle,
    recvbuf: Target,
    recvcount: i64,
    recvtype: DatatypeHandle,
    root: i32,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let (mut operation, role) = Role::of(Collective::Gather, root, comm)?;
    if role.is_root {
        (operation.output, operation.bytes) =
            Side::receive(recvbuf).each(peers(comm), recvcount, recvtype)?;
    }
    if let Some(own) = role.own(&mut operation, Side::send(sendbuf), sendcount, sendtype)? {
        if role.is_root {
            check_own(own.bytes(), operation.bytes)?;
            check_unaliased(comm, &operation.output, &own)?;
        }
        (operation.bytes, operation.input) = (own.bytes(), own);
    }
    run(comm, &operation, form)
}

pub(crate) fn gatherv(
    sendbuf: Source,
    sendcount: i64,
    sendtype: DatatypeHandle,
    recvbuf: Target,
    recvcounts: Counts,
    displs: Counts,
    recvtype: DatatypeHandle,
    root: i32,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let (mut operation, role) = Role::of(Collective::Gatherv, root, comm)?;
    let own = role.own(&mut operation, Side::send(sendbuf), sendcount, sendtype)?;
    if role.is_root {
        let blocks =
            Side::receive(recvbuf).blocks_v(peers(comm) as usize, recvcounts, displs, recvtype)?;
        operation.bytes = own_block(comm, &blocks, own.as_ref())?;
        operation.set_blocks(heap(), None, Some(blocks), &[])?;
    }
    if let Some(own) = own {
        (operation.bytes, operation.input) = (own.bytes(), own);
    }
    run(comm, &operation, form)
}

pub(crate) fn scatter(
    sendbuf: Source,
    sendcount: i64,
    sendtype: DatatypeHandle,
    recvbuf: Target,
    recvcount: i64,
    recvtype: DatatypeHandle,
    root: i32,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let (mut operation, role) = Role::of(Collective::Scatter, root, comm)?;
    if role.is_root {
        (operation.input, operation.bytes) =
            Side::send(sendbuf).each(peers(comm), sendcount, sendtype)?;
    }
    if let Some(own) = role.own(&mut operation, Side::receive(recvbuf), recvcount, recvtype)? {
        if role.is_root {
            check_own(operation.bytes, own.bytes())?;
            check_unaliased(comm, &operation.input, &own)?;
        }
        (operation.bytes, operation.output) = (own.bytes(), own);
    }
    run(comm, &operation, form)
}

pub(crate) fn scatterv(
    sendbuf: Source,
    sendcounts: Counts,
    displs: Counts,
    sendtype: DatatypeHandle,
    recvbuf: Target,
    recvcount: i64,
    recvtype: DatatypeHandle,
    root: i32,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let (mut operation, role) = Role::of(Collective::Scatterv, root, comm)?;
    let own = role.own(&mut operation, Side::receive(recvbuf), recvcount, recvtype)?;
    if role.is_root {
        let blocks =
            Side::send(sendbuf).blocks_v(peers(comm) as usize, sendcounts, displs, sendtype)?;
        operation.bytes = own_block(comm, &blocks, own.as_ref())?;
        operation.set_blocks(heap(), Some(blocks), None, &[])?;
    }
    if let Some(own) = own {
        (operation.bytes, operation.output) = (own.bytes(), own);
    }
    run(comm, &operation, form)
}

pub(crate) const ALLGATHER: Collective = Collective::Allgather;
pub(crate) const ALLTOALL: Collective = Collective::Alltoall;

/// An allgather or an all-to-all, which differ in whether each peer has a block of the input.
pub(crate) fn exchange(
    collective: Collective,
    sendbuf: Source,
    sendcount: i64,
    sendtype: DatatypeHandle,
    recvbuf: Target,
    recvcount: i64,
    recvtype: DatatypeHandle,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let (send, receive) = (Side::send(sendbuf), Side::receive(recvbuf));
    let (output, received) = receive.each(peers(comm), recvcount, recvtype)?;
    let mut operation = Operation::new(collective, received);
    (operation.output, operation.in_place) = (output, in_place(comm, send)?);
    if !operation.in_place {
        let blocks = if collective == ALLTOALL { peers(comm) } else { 1 };
        (operation.input, operation.bytes) = send.each(blocks, sendcount, sendtype)?;
        if collective == ALLTOALL && sendtype == recvtype {
            send.check_apart(receive, operation.bytes.min(received))?;
        }
        match comm.core.remote_group() {
            Some(_) => operation.remote_bytes = Some(received),
            None => {
                check_own(operation.bytes, received)?;
                if collective == ALLGATHER {
                    check_unaliased(comm, &operation.output, &operation.input)?;
                }
            }
        }
    }
    run(comm, &operation, form)
}

pub(crate) fn allgatherv(
    sendbuf: Source,
    sendcount: i64,
    sendtype: DatatypeHandle,
    recvbuf: Target,
    recvcounts: Counts,
    displs: Counts,
    recvtype: DatatypeHandle,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let send = Side::send(sendbuf);
    let blocks =
        Side::receive(recvbuf).blocks_v(peers(comm) as usize, recvcounts, displs, recvtype)?;
    let own = (!in_place(comm, send)?).then(|| send.whole(sendcount, sendtype)).transpose()?;
    let bytes = own_block(comm, &blocks, own.as_ref())?;
    let mut operation = Operation::new(Collective::Allgatherv, bytes);
    operation.set_blocks(heap(), None, Some(blocks), &[])?;
    match own {
        Some(own) => (operation.bytes, operation.input) = (own.bytes(), own),
        None => operation.in_place = true,
    }
    run(comm, &operation, form)
}

pub(crate) fn alltoallv(
    sendbuf: Source,
    sendcounts: Counts,
    sdispls: Counts,
    sendtype: DatatypeHandle,
    recvbuf: Target,
    recvcounts: Counts,
    rdispls: Counts,
    recvtype: DatatypeHandle,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let (send, n) = (Side::send(sendbuf), peers(comm) as usize);
    let input = (!in_place(comm, send)?).then(|| send.blocks_v(n, sendcounts, sdispls, sendtype));
    let output = Side::receive(recvbuf).blocks_v(n, recvcounts, rdispls, recvtype)?;
    exchange_blocks(input.transpose()?, output, comm, form)
}

pub(crate) fn alltoallw(
    sendbuf: Source,
    sendcounts: Counts,
    sdispls: Counts,
    sendtypes: Types,
    recvbuf: Target,
    recvcounts: Counts,
    rdispls: Counts,
    recvtypes: Types,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let (send, n) = (Side::send(sendbuf), peers(comm) as usize);
    let input = (!in_place(comm, send)?).then(|| send.blocks_w(n, sendcounts, sdispls, sendtypes));
    let output = Side::receive(recvbuf).blocks_w(n, recvcounts, rdispls, recvtypes)?;
    exchange_blocks(input.transpose()?, output, comm, form)
}

fn exchange_blocks(
    input: Option<Array<Buffer>>,
    output: Array<Buffer>,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let own = input.as_ref().and_then(|blocks| blocks.get(comm.core.rank() as usize));
    own_block(comm, &output, own)?;
    let mut operation = Operation::new(Collective::Alltoallv, 0);
    operation.in_place = input.is_none();
    operation.set_blocks(heap(), input, Some(output), &[])?;
    run(comm, &operation, form)
}

/// The size of this rank's block, which an intercommunicator does not have. `own` is the same data
/// on the call's other side.
fn own_block(comm: &Comm, blocks: &[Buffer], own: Option<&Buffer>) -> Result<u64> {
    if comm.core.remote_group().is_some() {
        return Ok(0);
    }
    let block = &blocks[comm.core.rank() as usize];
    refuse_alias(own.is_some_and(|own| block.aliases(0, own)))?;
    Ok(block.bytes())
}

/// Refuses `own` if it is this rank's block of `all`.
#[inline(always)]
fn check_unaliased(comm: &Comm, all: &Buffer, own: &Buffer) -> Result {
    refuse_alias(all.aliases(u64::from(comm.core.rank()) * own.bytes(), own))
}

/// A rank is one of its own peers, so its two sides must agree.
#[inline(always)]
fn check_own(sent: u64, room: u64) -> Result {
    if sent == room {
        return Ok(());
    }
    Err(Error::new(if sent > room { ERR_TRUNCATE } else { ERR_COUNT }, move || {
        format!("sendcount makes {sent} bytes and recvcount {room}: both are what one rank gets")
    }))
}
