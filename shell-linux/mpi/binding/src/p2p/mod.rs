//! Point-to-point communication (MPI 4.1, chapter 3).
//!
//! The calls into the runtime are `unsafe` because they keep using a buffer. The standard makes the
//! program leave it alone until the transfer has completed, which is what "the program's promise"
//! means below.

pub mod buffered;
pub mod exchange;
pub mod partitioned;
pub mod receive;
pub mod send;

use rondo::Tag;
use rondo::raw::Buffer;
use rondo::raw::request::{Destination, Origin};
use rondo_core::arguments::ArgumentError;

use crate::comm::Comm;
use crate::datatype::Type;
use crate::frame::*;

pub(crate) type Datatype<'call> = Lookup<'call, Type>;

/// As on MPICH, an empty message needs no type.
#[inline(always)]
pub(crate) fn buffer(
    base: Choice,
    count: u64,
    datatype: Datatype,
    name: &'static str,
) -> Result<Buffer> {
    if datatype.is_null() && count == 0 {
        return Ok(Buffer::EMPTY);
    }
    datatype.get()?.buffer(base, count, name)
}

/// As [`buffer`], for a send or a receive.
#[inline(always)]
fn typed(base: Choice, count: u64, datatype: Datatype, name: &'static str) -> Result<Buffer> {
    if datatype.is_null() && count == 0 {
        return Ok(Buffer::EMPTY);
    }
    datatype.get()?.message(base, count, name)
}

#[inline(always)]
fn destination(comm: &Comm, dest: Int, tag: i32) -> Result<Destination> {
    ensure!(tag >= 0, ERR_TAG, "the tag of a send is {tag}, and cannot be negative");
    Ok(peer(comm.core.peers().size(), dest, "dest")?.map(|rank| (rank, Tag(tag as u32))))
}

#[inline(always)]
fn origin(comm: &Comm, source: Int, tag: Int) -> Result<Origin> {
    let number = tag.number;
    let valid = number >= 0 || tag.is(ANY_TAG);
    ensure!(valid, ERR_TAG, "the tag of a receive is {number}: negative, but not MPI_ANY_TAG");
    let tag = u32::try_from(number).ok().map(Tag);
    let size = comm.core.peers().size();
    if source.number as u32 >= size && source.is(ANY_SOURCE) {
        return Ok(Some((None, tag)));
    }
    Ok(peer(size, source, "source")?.map(|rank| (Some(rank), tag)))
}

#[inline(always)]
pub(crate) fn peer(size: u32, peer: Int, name: &'static str) -> Result<Option<u32>> {
    let rank = peer.number;
    if (rank as u32) < size {
        return Ok(Some(rank as u32));
    }
    std::hint::cold_path();
    ensure!(peer.is(PROC_NULL), ERR_RANK, "{name} is {rank}, and the ranks are 0 to {}", size - 1);
    Ok(None)
}

/// Room for `bytes` bytes, which are neither initialized nor counted in the length.
fn allocate(bytes: u64) -> std::result::Result<Vec<u8>, rondo::Error> {
    let mut storage = Vec::new();
    storage.try_reserve_exact(bytes as usize).map_err(|_| ArgumentError::NoCopy(bytes))?;
    Ok(storage)
}
