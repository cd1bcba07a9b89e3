//! Questions about the ABI (MPI 5.0, 20.2 and 20.4). Rondo knows Fortran's types from the start, so a
//! program cannot set them.

use std::ffi::c_void;

use crate::frame::*;
use crate::info::Info;

pub fn abi_get_version(major: Out<i32>, minor: Out<i32>) -> Result {
    let version = entry::abi().version.unwrap_or((-1, -1));
    major.set(version.0);
    minor.set(version.1);
    Ok(())
}

pub fn abi_get_info(handle: Out<InfoHandle>) -> Result {
    let info = Info::default();
    for name in ["aint", "count", "offset"] {
        info.set(format!("mpi_{name}_size"), size_of::<i64>().to_string());
    }
    handle.set(info.register()?);
    Ok(())
}

pub fn abi_get_fortran_info(handle: Out<InfoHandle>) -> Result {
    let info = Info::default();
    for (name, size) in
        [("logical", "4"), ("integer", "4"), ("real", "4"), ("double_precision", "8")]
    {
        info.set(format!("mpi_{name}_size"), size);
    }
    let optional = "logical1 logical2 logical4 logical8 logical16 integer1 integer2 integer4 integer8 \
                    integer16 real2 real4 real8 real16 complex4 complex8 complex16 complex32 \
                    double_complex";
    optional.split(' ').for_each(|name| info.set(format!("mpi_{name}_supported"), "true"));
    handle.set(info.register()?);
    Ok(())
}

pub fn abi_get_fortran_booleans(
    size: i32,
    logical_true: *mut c_void,
    logical_false: *mut c_void,
    is_set: Out<bool>,
) -> Result {
    let is_size = matches!(size, 1 | 2 | 4 | 8 | 16);
    ensure!(is_size, ERR_ARG, "logical_size is {size}, and no LOGICAL has that many bytes");
    for (place, name, value) in
        [(logical_true, "logical_true", 1), (logical_false, "logical_false", 0)]
    {
        // SAFETY: the standard demands `size` bytes there.
        let bytes: OutList<u8> = unsafe { Argument::accept(place.cast::<u8>(), name) }?;
        bytes.write(size as usize)?.copy_from_slice(&u128::to_le_bytes(value)[..size as usize]);
    }
    is_set.set(true);
    Ok(())
}

pub fn abi_set_fortran_info(_: &Info) -> Result {
    Err(error!(ERR_ABI, "Fortran's types are set already, and MPI_Abi_get_fortran_info gives them"))
}

pub fn abi_set_fortran_booleans(_size: i32, _true: *mut c_void, _false: *mut c_void) -> Result {
    Err(error!(ERR_ABI, "Fortran's booleans are set already: true is 1, and false is 0"))
}
