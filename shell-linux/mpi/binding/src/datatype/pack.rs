//! Packing by hand (MPI 4.1, 5.2 and 5.3). Packed data is the packed stream, with no header.

use std::ffi::CStr;

use rondo_core::copy::Copier;

use super::{Type, total};
use crate::comm::Comm;
use crate::frame::*;

pub fn pack_size(count: u64, datatype: &Type, _: &Comm, size: OutCount) -> Result {
    set_size(size, total(count, datatype.layout.size())?)
}

pub fn pack(
    from: Choice,
    count: u64,
    datatype: &Type,
    to: Choice,
    size: u64,
    position: OutCount,
    _: &Comm,
) -> Result {
    let bytes = datatype.check_buffer(from, count, "inbuf")?;
    let to = advance(to, "outbuf", size, position, bytes)?;
    // SAFETY: the program has the elements at `from`, and `advance` found room.
    unsafe { datatype.layout.pack(from.address.cast(), 0, to, bytes as usize, &Copier::default()) };
    Ok(())
}

pub fn unpack(
    from: Choice,
    size: u64,
    position: OutCount,
    to: Choice,
    count: u64,
    datatype: &Type,
    _: &Comm,
) -> Result {
    let bytes = datatype.check_buffer(to, count, "outbuf")?;
    let from = advance(from, "inbuf", size, position, bytes)?;
    // SAFETY: the program has the elements at `to`, and `advance` found the bytes.
    unsafe {
        datatype.layout.unpack(to.address.cast(), 0, from, bytes as usize, &Copier::default())
    };
    Ok(())
}

pub fn pack_external_size(datarep: &CStr, count: u64, datatype: &Type, size: OutCount) -> Result {
    set_size(size, external_bytes(datarep, count, datatype)?)
}

pub fn pack_external(
    datarep: &CStr,
    from: Choice,
    count: u64,
    datatype: &Type,
    to: Choice,
    size: u64,
    position: OutCount,
) -> Result {
    datatype.check_buffer(from, count, "inbuf")?;
    let to = advance(to, "outbuf", size, position, external_bytes(datarep, count, datatype)?)?;
    // SAFETY: as in `pack`.
    unsafe { datatype.layout.pack_external(from.address.cast(), count, to) };
    Ok(())
}

pub fn unpack_external(
    datarep: &CStr,
    from: Choice,
    size: u64,
    position: OutCount,
    to: Choice,
    count: u64,
    datatype: &Type,
) -> Result {
    datatype.check_buffer(to, count, "outbuf")?;
    let from = advance(from, "inbuf", size, position, external_bytes(datarep, count, datatype)?)?;
    // SAFETY: as in `unpack`.
    unsafe { datatype.layout.unpack_external(to.address.cast(), count, from) };
    Ok(())
}

fn external_bytes(datarep: &CStr, count: u64, datatype: &Type) -> Result<u64> {
    let known = datarep == c"external32";
    ensure!(known, ERR_UNSUPPORTED_DATAREP, "datarep is {datarep:?}, not \"external32\"");
    total(count, datatype.layout.external_size())
}

/// A program allocates by this figure, so one that does not fit is an error.
fn set_size(size: OutCount, bytes: u64) -> Result {
    size.set(bytes);
    ensure!(
        size.get() == bytes as i64,
        ERR_VALUE_TOO_LARGE,
        "{bytes} bytes need this call's _c form"
    );
    Ok(())
}

/// Takes the next `bytes` of a packed buffer of `size`.
fn advance(
    buffer: Choice,
    name: &'static str,
    size: u64,
    position: OutCount,
    bytes: u64,
) -> Result<*mut u8> {
    let at = position.get();
    ensure!(at >= 0, ERR_ARG, "position is {at}, and cannot be negative");
    ensure!(!buffer.address.is_null() || bytes == 0, ERR_BUFFER, "{name} is null");
    let fits = at as u64 + bytes <= size;
    ensure!(
        fits,
        ERR_TRUNCATE,
        "{name} has {size} bytes, but {bytes} are needed from position {at}"
    );
    position.set(at as u64 + bytes);
    Ok(buffer.address.cast::<u8>().wrapping_add(at as usize))
}
