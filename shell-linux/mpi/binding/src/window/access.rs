//! The calls that move data (MPI 4.1, 12.3).
//!
//! The calls into the core are `unsafe` because they keep using the origin's buffers. The standard
//! makes the program leave those alone until the operation is complete, which is what "the program's
//! promise" means below.

use rondo::raw::{Buffer, RequestId};
use rondo_core::WindowError;
use rondo_core::rma::{Target, Update};

use super::Window;
use crate::datatype::Type;
use crate::frame::names::Datatypes::BYTE;
use crate::frame::*;
use crate::op::Operation;
use crate::p2p::{Datatype, buffer};
use crate::request;

impl Window {
    /// `None` stands for `MPI_PROC_NULL`. As in a message, no elements need no type.
    #[inline(always)]
    fn target<'call>(
        &self,
        rank: Int,
        displacement: i64,
        count: u64,
        datatype: Datatype<'call>,
    ) -> Result<Option<Target<'call>>> {
        let datatype = match datatype.is_null() && count == 0 {
            true => Type::get(BYTE.into(), "target_datatype"),
            false => datatype.get(),
        };
        let (datatype, rank) = (datatype?.committed()?, self.peer(rank, "target_rank")?);
        Ok(rank.map(|rank| Target { rank, displacement, count, datatype }))
    }

    /// Gives the program a request for the operation that has just begun.
    #[inline(always)]
    fn hand_out_request(&self, rank: Int, handle: Out<RequestHandle>) -> Result {
        let id = match self.peer(rank, "target_rank")? {
            Some(rank) => self.core.request(runtime(), rank)?,
            None => RequestId::COMPLETE,
        };
        handle.set(request::plain(id));
        Ok(())
    }
}

#[inline(always)]
fn update(op: &Operation, target: &Target) -> Result<Update> {
    Ok(match op {
        // With no elements, it does not matter whether the operation is defined on them.
        Operation::Predefined(_) if target.count == 0 => Update::replace(target.datatype),
        Operation::Predefined(op) => Update::reduce(op, target.datatype),
        Operation::Replace => Update::replace(target.datatype),
        Operation::NoOp => Update::no_op(target.datatype),
        Operation::User { .. } => Err(WindowError::UserOp.into()),
    }?)
}

/// The origin or the result of `update`.
#[inline(always)]
fn operand(
    update: &Update,
    (base, count, datatype): (Choice, u64, Datatype),
    name: &'static str,
) -> Result<Buffer> {
    if count > 0 {
        update.check(&datatype.get()?.layout)?;
    }
    buffer(base, count, datatype, name)
}

#[inline(always)]
pub fn put(
    base: Choice,
    count: u64,
    datatype: Datatype,
    rank: Int,
    displacement: i64,
    target_count: u64,
    target_type: Datatype,
    window: &Window,
) -> Result {
    let Some(target) = window.target(rank, displacement, target_count, target_type)? else {
        return Ok(());
    };
    let origin = buffer(base, count, datatype, "origin_addr")?;
    // SAFETY: the program's promise.
    Ok(unsafe { window.core.put(runtime(), &origin, &target) }?)
}

#[inline(always)]
pub fn get(
    base: Choice,
    count: u64,
    datatype: Datatype,
    rank: Int,
    displacement: i64,
    target_count: u64,
    target_type: Datatype,
    window: &Window,
) -> Result {
    let Some(target) = window.target(rank, displacement, target_count, target_type)? else {
        return Ok(());
    };
    let origin = buffer(base, count, datatype, "origin_addr")?;
    // SAFETY: the program's promise.
    Ok(unsafe { window.core.get(runtime(), &origin, &target) }?)
}

#[inline(always)]
pub fn accumulate(
    base: Choice,
    count: u64,
    datatype: Datatype,
    rank: Int,
    displacement: i64,
    target_count: u64,
    target_type: Datatype,
    op: &Operation,
    window: &Window,
) -> Result {
    ensure!(!matches!(op, Operation::NoOp), ERR_OP, "MPI_NO_OP is only for calls with a result");
    let Some(target) = window.target(rank, displacement, target_count, target_type)? else {
        return Ok(());
    };
    let update = update(op, &target)?;
    let origin = operand(&update, (base, count, datatype), "origin_addr")?;
    // SAFETY: the program's promise.
    Ok(unsafe { window.core.accumulate(runtime(), &update, &origin, None, &target) }?)
}

/// `MPI_NO_OP` ignores the three arguments of the origin, whatever they are.
#[inline(always)]
pub fn get_accumulate(
    base: Choice,
    origin_count: i64,
    datatype: Datatype,
    result_base: Choice,
    result_count: u64,
    result_type: Datatype,
    rank: Int,
    displacement: i64,
    target_count: u64,
    target_type: Datatype,
    op: &Operation,
    window: &Window,
) -> Result {
    let Some(target) = window.target(rank, displacement, target_count, target_type)? else {
        return Ok(());
    };
    let update = update(op, &target)?;
    let origin = match op {
        Operation::NoOp => Buffer::EMPTY,
        _ => {
            operand(&update, (base, count(origin_count, "origin_count")?, datatype), "origin_addr")?
        }
    };
    let result = operand(&update, (result_base, result_count, result_type), "result_addr")?;
    // SAFETY: the program's promise.
    Ok(unsafe { window.core.accumulate(runtime(), &update, &origin, Some(&result), &target) }?)
}

/// One type serves all three buffers, so they need no comparing.
#[inline(always)]
pub fn fetch_and_op(
    base: Choice,
    result_base: Choice,
    datatype: &Named<Type>,
    rank: Int,
    displacement: i64,
    op: &Operation,
    window: &Window,
) -> Result {
    let Some(target) = window.target(rank, displacement, 1, datatype.into())? else {
        return Ok(());
    };
    let update = update(op, &target)?;
    let origin = match op {
        Operation::NoOp => Buffer::EMPTY,
        _ => datatype.buffer(base, 1, "origin_addr")?,
    };
    let result = datatype.buffer(result_base, 1, "result_addr")?;
    // SAFETY: the program's promise.
    Ok(unsafe { window.core.accumulate(runtime(), &update, &origin, Some(&result), &target) }?)
}

#[inline(always)]
pub fn compare_and_swap(
    origin: Choice,
    compare: Choice,
    result: Choice,
    datatype: &Named<Type>,
    rank: Int,
    displacement: i64,
    window: &Window,
) -> Result {
    let Some(target) = window.target(rank, displacement, 1, datatype.into())? else {
        return Ok(());
    };
    ensure!(datatype.is_operand, ERR_TYPE, "datatype is derived, packed or text");
    datatype.check_buffer(origin, 1, "origin_addr")?;
    datatype.check_buffer(compare, 1, "compare_addr")?;
    datatype.check_buffer(result, 1, "result_addr")?;
    let operands = [origin, compare].map(|it| it.address.cast_const().cast());
    // SAFETY: the program's promise.
    Ok(unsafe {
        window.core.compare_and_swap(runtime(), operands, result.address.cast(), &target)
    }?)
}

#[inline(always)]
pub fn rput(
    base: Choice,
    count: u64,
    datatype: Datatype,
    rank: Int,
    displacement: i64,
    target_count: u64,
    target_type: Datatype,
    window: &Window,
    handle: Out<RequestHandle>,
) -> Result {
    put(base, count, datatype, rank, displacement, target_count, target_type, window)?;
    window.hand_out_request(rank, handle)
}

#[inline(always)]
pub fn rget(
    base: Choice,
    count: u64,
    datatype: Datatype,
    rank: Int,
    displacement: i64,
    target_count: u64,
    target_type: Datatype,
    window: &Window,
    handle: Out<RequestHandle>,
) -> Result {
    get(base, count, datatype, rank, displacement, target_count, target_type, window)?;
    window.hand_out_request(rank, handle)
}

#[inline(always)]
pub fn raccumulate(
    base: Choice,
    count: u64,
    datatype: Datatype,
    rank: Int,
    displacement: i64,
    target_count: u64,
    target_type: Datatype,
    op: &Operation,
    window: &Window,
    handle: Out<RequestHandle>,
) -> Result {
    accumulate(base, count, datatype, rank, displacement, target_count, target_type, op, window)?;
    window.hand_out_request(rank, handle)
}

#[inline(always)]
pub fn rget_accumulate(
    base: Choice,
    count: i64,
    datatype: Datatype,
    result_base: Choice,
    result_count: u64,
    result_type: Datatype,
    rank: Int,
    displacement: i64,
    target_count: u64,
    target_type: Datatype,
    op: &Operation,
    window: &Window,
    handle: Out<RequestHandle>,
) -> Result {
    get_accumulate(
        base,
        count,
        datatype,
        result_base,
        result_count,
        result_type,
        rank,
        displacement,
        target_count,
        target_type,
        op,
        window,
    )?;
    window.hand_out_request(rank, handle)
}
