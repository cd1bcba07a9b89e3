//! Point-to-point communication (MPI 4.1, chapter 3).
//!
//! The calls into the runtime are `unsafe` because they keep using a buffer. The standard makes the
//! program leave it alone until the transfer has completed, which is what "the program's promise"
//! means below.

pub(crate) mod buffered;
pub(crate) mod exchange;
pub(crate) mod receive;
pub(crate) mod send;

use std::ffi::c_void;

use rondo::Tag;
use rondo::raw::Buffer;
use rondo_abi::*;

use crate::comm::Comm;
use crate::datatype::Type;
use crate::frame::*;

/// Whom a send goes to, or `None` for `MPI_PROC_NULL`.
type Destination = Option<(u32, Tag)>;
/// What a receive accepts, or `None` for `MPI_PROC_NULL`.
type Origin = Option<(Option<u32>, Option<Tag>)>;

/// The usual names of a buffer and its type.
const BUF: [&str; 2] = ["buf", "datatype"];

/// As on MPICH, an empty message needs no type.
#[inline(always)]
fn buffer(
    base: *const c_void,
    count: u64,
    datatype: DatatypeHandle,
    [name, type_name]: [&'static str; 2],
) -> Result<Buffer> {
    let datatype: &Named<Type> = match Type::table().lookup(datatype) {
        Some(datatype) => datatype,
        None if count == 0 && datatype == DATATYPE_NULL => return Ok(Buffer::EMPTY),
        None => missing(datatype, type_name)?,
    };
    datatype.check_buffer(base, count, name)?;
    Ok(Buffer::new(base.cast(), count, &datatype.layout)?)
}

#[inline(always)]
fn destination(comm: &Comm, dest: i32, tag: i32) -> Result<Destination> {
    ensure!(tag >= 0, ERR_TAG, "the tag of a send is {tag}, and cannot be negative");
    Ok(peer(comm, dest, "dest")?.map(|rank| (rank, Tag(tag as u32))))
}

#[inline(always)]
fn origin(comm: &Comm, source: i32, tag: i32) -> Result<Origin> {
    ensure!(
        tag >= ANY_TAG,
        ERR_TAG,
        "the tag of a receive is {tag}: negative, but not MPI_ANY_TAG"
    );
    let tag = u32::try_from(tag).ok().map(Tag);
    if source == ANY_SOURCE {
        return Ok(Some((None, tag)));
    }
    Ok(peer(comm, source, "source")?.map(|rank| (Some(rank), tag)))
}

#[inline(always)]
fn peer(comm: &Comm, rank: i32, name: &'static str) -> Result<Option<u32>> {
    let size = comm.core.peers().size();
    if (rank as u32) < size {
        return Ok(Some(rank as u32));
    }
    std::hint::cold_path();
    ensure!(rank == PROC_NULL, ERR_RANK, "{name} is {rank}, and the ranks are 0 to {}", size - 1);
    Ok(None)
}

/// Room for `bytes` bytes, which are neither initialized nor counted in the length.
fn allocate(bytes: u64) -> Result<Vec<u8>> {
    let mut storage = Vec::new();
    let reserved = storage.try_reserve_exact(bytes as usize).is_ok();
    ensure!(reserved, ERR_NO_MEM, "there is no room for a copy of {bytes} bytes");
    Ok(storage)
}
