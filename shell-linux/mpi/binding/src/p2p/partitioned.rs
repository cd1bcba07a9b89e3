//! Partitioned communication (MPI 5.0, chapter 4).

use std::iter::once;
use std::ops::RangeInclusive;

use rondo::raw::Buffer;
use rondo::raw::request::{PartitionError, Partitioned};

use super::{Datatype, destination, origin, typed};
use crate::comm::Comm;
use crate::datatype::total;
use crate::frame::*;
use crate::info::Info;
use crate::request;

impl From<PartitionError> for Error {
    fn from(error: PartitionError) -> Self {
        Self::new(class_of(error), || error)
    }
}

pub(crate) fn class_of(error: PartitionError) -> Class {
    use PartitionError::*;
    match error {
        NotASend | NotAReceive | Inactive | Active => ERR_REQUEST,
        Sizes { sent, room } if sent > room => ERR_TRUNCATE,
        Sizes { .. } => ERR_COUNT,
        _ => ERR_ARG,
    }
}

/// The buffer of all the partitions, and their number.
fn whole(base: Choice, partitions: i32, count: u64, datatype: Datatype) -> Result<(Buffer, u32)> {
    ensure!(partitions > 0, ERR_ARG, "partitions is {partitions}, and must be at least 1");
    let is_section = datatype.get().is_ok_and(|datatype| datatype.is_section);
    let count = if is_section { count } else { total(partitions as u64, count)? };
    Ok((typed(base, count, datatype, "buf")?, partitions as u32))
}

pub fn psend_init(
    base: Choice,
    partitions: i32,
    count: u64,
    datatype: Datatype,
    dest: Int,
    tag: i32,
    comm: &Named<Comm>,
    _: Option<&Info>,
    handle: Out<RequestHandle>,
) -> Result {
    let (whole, to) = (whole(base, partitions, count, datatype)?, destination(comm, dest, tag)?);
    // SAFETY: the program's promise.
    let kind = unsafe { Partitioned::send(runtime(), &comm.core, to, whole) }?;
    handle.set(request::compound(kind, Some(comm))?);
    Ok(())
}

pub fn precv_init(
    base: Choice,
    partitions: i32,
    count: u64,
    datatype: Datatype,
    source: Int,
    tag: Int,
    comm: &Named<Comm>,
    _: Option<&Info>,
    handle: Out<RequestHandle>,
) -> Result {
    const WHY: &str = "a partitioned receive takes no wildcard";
    let whole = whole(base, partitions, count, datatype)?;
    let from = match origin(comm, source, tag)? {
        None => None,
        Some((None, _)) => return Err(error!(ERR_RANK, "source is MPI_ANY_SOURCE, and {WHY}")),
        Some((_, None)) => return Err(error!(ERR_TAG, "tag is MPI_ANY_TAG, and {WHY}")),
        Some((rank, tag)) => rank.zip(tag),
    };
    // SAFETY: the program's promise.
    let kind = unsafe { Partitioned::receive(runtime(), &comm.core, from, whole) }?;
    handle.set(request::compound(kind, Some(comm))?);
    Ok(())
}

pub fn pready(partition: i32, handle: RequestHandle) -> Result {
    pready_range(partition, partition, handle)
}

pub fn pready_range(low: i32, high: i32, handle: RequestHandle) -> Result {
    mark_ready(handle, || {
        ensure!(low <= high, ERR_ARG, "partition_low is {low}, and partition_high only {high}");
        Ok(once(low.into()..=high.into()))
    })
}

pub fn pready_list(length: u64, partitions: List<i32>, handle: RequestHandle) -> Result {
    mark_ready(handle, || {
        Ok(partitions.read(length as usize)?.iter().map(|&it| it.into()..=it.into()))
    })
}

/// An error of `ranges` goes to the request's communicator too.
fn mark_ready<R: Iterator<Item = RangeInclusive<i64>> + Clone>(
    handle: RequestHandle,
    ranges: impl FnOnce() -> Result<R>,
) -> Result {
    request::on_partitions(handle, |request| {
        Ok(request.ok_or(PartitionError::NotASend)?.mark_ready(runtime(), ranges()?)?)
    })
}

pub fn parrived(handle: RequestHandle, partition: i32, flag: Out<bool>) -> Result {
    let ask = || {
        request::on_partitions(handle, |request| {
            let request = request.ok_or(PartitionError::NotAReceive)?;
            Ok(request.has_arrived(runtime(), partition.into())?)
        })
    };
    flag.set(handle.is_null() || ask()?);
    Ok(())
}
