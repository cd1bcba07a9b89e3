//! Addresses that stand for something, and the variables that the ABI exports for them.

use std::ffi::c_void;
use std::ptr;

use rondo_abi::{BUFFER_AUTOMATIC, IN_PLACE};
use rondo_binding::frame::Choice;

use crate::status::CStatus;

#[inline(always)]
pub(crate) fn choice(buffer: *const c_void) -> Choice {
    let (in_place, automatic) = (buffer.addr() == IN_PLACE, buffer.addr() == BUFFER_AUTOMATIC);
    Choice { address: buffer.cast_mut(), in_place, automatic }
}

/// `None` for `MPI_UNWEIGHTED`, and null for `MPI_WEIGHTS_EMPTY`.
pub(crate) fn weights(start: *const i32) -> Option<*mut i32> {
    let list = if ptr::eq(start, MPI_WEIGHTS_EMPTY.0) { ptr::null() } else { start };
    (!ptr::eq(start, MPI_UNWEIGHTED.0)).then_some(list.cast_mut())
}

/// An address that means something, in a variable because C cannot make a constant of it.
#[repr(transparent)]
struct Sentinel(&'static i32);

static SENTINELS: [i32; 3] = [0; 3];

#[unsafe(no_mangle)]
static MPI_UNWEIGHTED: Sentinel = Sentinel(&SENTINELS[0]);
#[unsafe(no_mangle)]
static MPI_WEIGHTS_EMPTY: Sentinel = Sentinel(&SENTINELS[1]);
#[unsafe(no_mangle)]
static MPI_T_PVAR_ALL_HANDLES: Sentinel = Sentinel(&SENTINELS[2]);

// MPICH's Fortran library reads and writes these.
#[unsafe(no_mangle)]
static mut MPI_F_STATUS_IGNORE: *mut i32 = ptr::null_mut();
#[unsafe(no_mangle)]
static mut MPI_F_STATUSES_IGNORE: *mut i32 = ptr::null_mut();
#[unsafe(no_mangle)]
static mut MPI_F08_STATUS_IGNORE: *mut CStatus = &raw mut MPIR_F08_MPI_STATUS_IGNORE_OBJ;
#[unsafe(no_mangle)]
static mut MPI_F08_STATUSES_IGNORE: *mut CStatus = &raw mut MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
#[unsafe(no_mangle)]
static mut MPIR_F08_MPI_STATUS_IGNORE_OBJ: CStatus = CStatus::EMPTY;
#[unsafe(no_mangle)]
static mut MPIR_F08_MPI_STATUSES_IGNORE_OBJ: CStatus = CStatus::EMPTY;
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
