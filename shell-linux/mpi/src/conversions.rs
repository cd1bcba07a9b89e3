//! Handles and statuses in other languages (MPI 4.1, 19.3), and the variables that the ABI exports.

use std::ptr;

use rondo_abi::{Handle, Status};

use crate::frame::*;

/// An address that means something, in a variable because C cannot make a constant of it.
#[repr(transparent)]
pub(crate) struct Sentinel(pub(crate) &'static i32);

static SENTINELS: [i32; 3] = [0; 3];

#[unsafe(no_mangle)]
pub(crate) static MPI_UNWEIGHTED: Sentinel = Sentinel(&SENTINELS[0]);
#[unsafe(no_mangle)]
pub(crate) static MPI_WEIGHTS_EMPTY: Sentinel = Sentinel(&SENTINELS[1]);
#[unsafe(no_mangle)]
static MPI_T_PVAR_ALL_HANDLES: Sentinel = Sentinel(&SENTINELS[2]);

// MPICH's Fortran library reads and writes these.
#[unsafe(no_mangle)]
static mut MPI_F_STATUS_IGNORE: *mut i32 = ptr::null_mut();
#[unsafe(no_mangle)]
static mut MPI_F_STATUSES_IGNORE: *mut i32 = ptr::null_mut();
#[unsafe(no_mangle)]
static mut MPI_F08_STATUS_IGNORE: *mut Status = &raw mut MPIR_F08_MPI_STATUS_IGNORE_OBJ;
#[unsafe(no_mangle)]
static mut MPI_F08_STATUSES_IGNORE: *mut Status = &raw mut MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
#[unsafe(no_mangle)]
static mut MPIR_F08_MPI_STATUS_IGNORE_OBJ: Status = Status::EMPTY;
#[unsafe(no_mangle)]
static mut MPIR_F08_MPI_STATUSES_IGNORE_OBJ: Status = Status::EMPTY;
#[unsafe(no_mangle)]
static mut MPIR_fortran_true: i32 = 1;
#[unsafe(no_mangle)]
static mut MPIR_fortran_false: i32 = 0;

/// Up to MPICH 4.0, `mpi_f08` has variables for two sentinels, which the C library must fill in.
pub(crate) fn tell_fortran() {
    for (name, Sentinel(address)) in [
        (c"MPIR_C_MPI_UNWEIGHTED", &MPI_UNWEIGHTED),
        (c"MPIR_C_MPI_WEIGHTS_EMPTY", &MPI_WEIGHTS_EMPTY),
    ] {
        // SAFETY: the name is terminated, and what has it is a pointer that nothing uses yet.
        unsafe {
            let variable = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()).cast::<*const i32>();
            if let Some(variable) = variable.as_mut() {
                *variable = *address;
            }
        }
    }
}

pub(crate) fn to_integer(handle: impl Handle) -> i32 {
    handle.bits().cast_signed()
}

pub(crate) fn from_integer<H: Handle>(integer: i32) -> H {
    H::from_bits(integer.cast_unsigned())
}

/// The only file is `MPI_FILE_NULL`, which is zero in every language.
pub(crate) fn null_file<From, To: Default>(_file: From) -> To {
    To::default()
}

/// A status has one layout in C, Fortran and Fortran 2008.
pub(crate) fn copy_status<From, To>(from: *const From, to: *mut To) -> Result {
    let from = real_status(from.cast_mut().cast(), "the status to convert")?;
    let to = real_status(to.cast(), "the converted status")?;
    // SAFETY: the program passes two statuses.
    unsafe { to.copy_from(from, 1) };
    Ok(())
}
