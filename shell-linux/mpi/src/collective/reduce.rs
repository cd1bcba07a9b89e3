//! The collectives that combine data (MPI 4.1, 6.9 to 6.11).

use std::ffi::c_void;

use rondo::raw::Operation;
use rondo_abi::*;
use rondo_core::schedule::Collective;

use super::{Role, Side, in_place, run};
use crate::comm::Comm;
use crate::datatype::{Type, heap, total};
use crate::frame::*;
use crate::op;

type Op = Named<op::Operation>;
type Source = *const c_void;
type Target = *mut c_void;

pub(crate) const ALLREDUCE: Collective = Collective::Allreduce;
pub(crate) const SCAN: Collective = Collective::Scan;
pub(crate) const EXSCAN: Collective = Collective::Exscan;

/// A reduction that leaves a whole vector on every rank, but for the first of an exclusive scan.
#[inline(always)]
pub(crate) fn everywhere(
    collective: Collective,
    sendbuf: Source,
    recvbuf: Target,
    count: u64,
    datatype: &Named<Type>,
    op: &Op,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let allowed = collective == ALLREDUCE || comm.core.remote_group().is_none();
    ensure!(allowed, ERR_COMM, "comm is an intercommunicator, which has no scans");
    let mut operation = Operation::new(collective, total(count, datatype.layout.size())?);
    // All ranks refuse one buffer for both sides, also the one that gets no result.
    let unused = collective == EXSCAN && comm.core.rank() == 0 && sendbuf != recvbuf;
    let results = if unused { 0 } else { count };
    operation.in_place = in_place(comm, Side::send(sendbuf))?;
    set_buffers(&mut operation, (sendbuf, count), (recvbuf, results), datatype)?;
    combine(&mut operation, datatype, op, comm, form)
}

#[inline(always)]
pub(crate) fn reduce(
    sendbuf: Source,
    recvbuf: Target,
    count: i64,
    datatype: DatatypeHandle,
    op: OpHandle,
    root: i32,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let (mut operation, role) = Role::of(Collective::Reduce, root, comm)?;
    if !role.is_root && !role.is_leaf {
        return run(comm, &operation, form);
    }
    let (count, datatype) = (Side::only(recvbuf).count(count)?, Type::get(datatype, "datatype")?);
    let [operands, results] = [role.is_leaf, role.is_root].map(|has| if has { count } else { 0 });
    operation.bytes = total(count, datatype.layout.size())?;
    operation.in_place = role.is_in_place(Side::send(sendbuf));
    set_buffers(&mut operation, (sendbuf, operands), (recvbuf, results), datatype)?;
    combine(&mut operation, datatype, op::Operation::get(op, "op")?, comm, form)
}

pub(crate) fn reduce_scatter_block(
    sendbuf: Source,
    recvbuf: Target,
    count: u64,
    datatype: &Named<Type>,
    op: &Op,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let bytes = total(count, datatype.layout.size())?;
    let mut operation = Operation::new(Collective::ReduceScatterBlock, bytes);
    let operands = total(count, comm.core.size().into())?;
    operation.in_place = in_place(comm, Side::send(sendbuf))?;
    set_buffers(&mut operation, (sendbuf, operands), (recvbuf, count), datatype)?;
    combine(&mut operation, datatype, op, comm, form)
}

pub(crate) fn reduce_scatter(
    sendbuf: Source,
    recvbuf: Target,
    counts: Counts,
    datatype: &Named<Type>,
    op: &Op,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let (mut counts, size) = (counts.read(comm.core.size() as usize)?, datatype.layout.size());
    let operands = counts.clone().try_fold(0u64, |sum, count| {
        Side::receive(recvbuf).count(count).map(|count| sum.saturating_add(count))
    })?;
    let mut operation = Operation::new(Collective::ReduceScatter, total(operands, size)?);
    operation.set_shares(heap(), heap().array(counts.clone().map(|count| count as u64 * size))?)?;
    let results = counts.nth(comm.core.rank() as usize).unwrap_or_default() as u64;
    operation.in_place = in_place(comm, Side::send(sendbuf))?;
    set_buffers(&mut operation, (sendbuf, operands), (recvbuf, results), datatype)?;
    combine(&mut operation, datatype, op, comm, form)
}

/// Each buffer comes with its number of elements. In place, the operands lie in `recvbuf`.
#[inline(always)]
fn set_buffers(
    operation: &mut Operation,
    (sendbuf, operands): (Source, u64),
    (recvbuf, results): (Target, u64),
    datatype: &Type,
) -> Result {
    let (send, receive) = (Side::send(sendbuf), Side::receive(recvbuf));
    if operation.in_place {
        operation.output = receive.elements(operands, datatype)?;
        return Ok(());
    }
    operation.input = send.elements(operands, datatype)?;
    operation.output = receive.elements(results, datatype)?;
    send.check_apart(receive, operation.input.bytes().min(operation.output.bytes()))
}

#[inline(always)]
fn combine(
    operation: &mut Operation,
    datatype: &Named<Type>,
    op: &Op,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    // SAFETY: the buffers are the program's. A blocking call's arguments last until it returns,
    // and a request holds the two that a user's operation refers to.
    unsafe {
        operation.reduction = Some(op.on(datatype)?);
        form.collective(comm, operation, || op.is_users().then(|| (op.hold(), datatype.hold())))
    }
}
