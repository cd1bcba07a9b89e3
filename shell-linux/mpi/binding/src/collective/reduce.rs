//! The collectives that combine data (MPI 4.1, 6.9 to 6.11).

use rondo::raw::Operation;
use rondo_core::op::Reduction;
use rondo_core::schedule::Collective;

use super::buffers::{Side, side};
use super::{Type, on, run_keeping};
use crate::comm::Comm;
use crate::frame::*;
use crate::{datatype, op};

pub const ALLREDUCE: Collective = Collective::Allreduce;
pub const SCAN: Collective = Collective::Scan;
pub const EXSCAN: Collective = Collective::Exscan;

/// What all reductions take.
struct Reducing<'call> {
    send: Side<'call>,
    receive: Side<'call>,
    datatype: Type<'call>,
    op: Lookup<'call, op::Operation>,
}

impl<'call> Reducing<'call> {
    #[inline(always)]
    fn new(
        (sendbuf, recvbuf, count): (Choice, Choice, i64),
        datatype: impl Into<Type<'call>>,
        op: impl Into<Lookup<'call, op::Operation>>,
    ) -> Self {
        let (datatype, op) = (datatype.into(), op.into());
        let send = side(&["sendbuf", "count"], sendbuf, count, datatype);
        Self { send, receive: side(&["recvbuf", "count"], recvbuf, count, datatype), datatype, op }
    }

    #[inline(always)]
    fn reduction(&self) -> Result<Reduction> {
        // SAFETY: it goes only to `run`. A blocking call's arguments last until it returns, and a
        // request holds the two that a user's operation refers to.
        unsafe { self.op.get()?.on(self.datatype.get()?) }
    }

    #[inline(always)]
    fn run(&self, comm: &Named<Comm>, operation: &Operation, form: Form) -> Result {
        let keep = || {
            operation.reduction.as_ref()?;
            let op = self.op.get().ok().filter(|op| op.is_users())?;
            Some((op.hold(), self.datatype.get().ok()?.hold()))
        };
        // SAFETY: the buffers are the program's, and `keep` holds what the reduction refers to.
        unsafe { run_keeping(comm, operation, form, keep) }
    }
}

/// A reduction that leaves a whole vector on every rank, but for the first of an exclusive scan.
#[inline(always)]
pub fn everywhere(
    collective: Collective,
    sendbuf: Choice,
    recvbuf: Choice,
    count: u64,
    datatype: &Named<datatype::Type>,
    op: &Named<op::Operation>,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let it = Reducing::new((sendbuf, recvbuf, count as i64), datatype, op);
    it.run(
        comm,
        on(comm).reduce_everywhere(
            collective,
            &it.send,
            &it.receive,
            #[inline(always)]
            || it.reduction(),
        )?,
        form,
    )
}

#[inline(always)]
pub fn reduce(
    sendbuf: Choice,
    recvbuf: Choice,
    count: i64,
    datatype: Type,
    op: Lookup<op::Operation>,
    root: Int,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let (it, root) = (Reducing::new((sendbuf, recvbuf, count), datatype, op), super::root(root)?);
    it.run(
        comm,
        on(comm).reduce(
            &it.send,
            &it.receive,
            #[inline(always)]
            || it.reduction(),
            root,
        )?,
        form,
    )
}

pub fn reduce_scatter_block(
    sendbuf: Choice,
    recvbuf: Choice,
    count: u64,
    datatype: &Named<datatype::Type>,
    op: &Named<op::Operation>,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let it = Reducing::new((sendbuf, recvbuf, count as i64), datatype, op);
    let op = || it.reduction();
    it.run(comm, on(comm).reduce_scatter_block(&it.send, &it.receive, op)?, form)
}

pub fn reduce_scatter(
    sendbuf: Choice,
    recvbuf: Choice,
    counts: Counts,
    datatype: &Named<datatype::Type>,
    op: &Named<op::Operation>,
    comm: &Named<Comm>,
    form: Form,
) -> Result {
    let it = Reducing::new((sendbuf, recvbuf, 0), datatype, op);
    let counts = |n| {
        let counts = counts.read(n)?;
        counts.clone().try_for_each(|it| count(it, "recvcount").map(drop))?;
        Ok(counts.map(i64::cast_unsigned))
    };
    let op = || it.reduction();
    it.run(comm, on(comm).reduce_scatter(&it.send, &it.receive, counts, op)?, form)
}
