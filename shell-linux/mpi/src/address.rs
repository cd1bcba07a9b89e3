//! Addresses that stand for something, and the variables that MPICH's ABI exports for them.

use std::ffi::c_void;
use std::ptr;

use rondo_binding::frame::Choice;

use crate::front_end::FrontEnd;

#[inline(always)]
pub(crate) fn choice<F: FrontEnd>(buffer: *const c_void) -> Choice {
    let values = const { F::ABI.values() };
    let in_place = buffer.addr() == values.in_place;
    let automatic = buffer.addr() == values.buffer_automatic;
    Choice { address: buffer.cast_mut(), in_place, automatic }
}

/// `MPI_UNWEIGHTED` and `MPI_WEIGHTS_EMPTY`.
pub(crate) fn special_weights<F: FrontEnd>() -> (usize, usize) {
    let address = |Sentinel(it): &Sentinel| ptr::from_ref(*it).addr();
    let variables = (address(&MPI_UNWEIGHTED), address(&MPI_WEIGHTS_EMPTY));
    const { F::ABI.values().weights }.unwrap_or(variables)
}

/// `None` for `MPI_UNWEIGHTED`, and null for `MPI_WEIGHTS_EMPTY`.
pub(crate) fn weights<F: FrontEnd>(start: *const i32) -> Option<*mut i32> {
    let (unweighted, empty) = special_weights::<F>();
    let list = if start.addr() == empty { ptr::null() } else { start };
    (start.addr() != unweighted).then_some(list.cast_mut())
}

/// `MPI_T_PVAR_ALL_HANDLES`.
pub(crate) fn all_handles<F: FrontEnd>() -> usize {
    const { F::ABI.values().all_handles }.unwrap_or(ptr::from_ref(MPI_T_PVAR_ALL_HANDLES.0).addr())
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

// A Fortran library reads and writes these, whether it is MPICH's or Rondo's.
#[unsafe(no_mangle)]
pub(crate) static mut MPI_F_STATUS_IGNORE: *mut i32 = ptr::null_mut();
#[unsafe(no_mangle)]
pub(crate) static mut MPI_F_STATUSES_IGNORE: *mut i32 = ptr::null_mut();
#[unsafe(no_mangle)]
static mut MPI_F08_STATUS_IGNORE: *mut [i32; 5] = &raw mut MPIR_F08_MPI_STATUS_IGNORE_OBJ;
#[unsafe(no_mangle)]
static mut MPI_F08_STATUSES_IGNORE: *mut [i32; 5] = &raw mut MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
#[unsafe(no_mangle)]
static mut MPIR_F08_MPI_STATUS_IGNORE_OBJ: [i32; 5] = [0; 5];
#[unsafe(no_mangle)]
static mut MPIR_F08_MPI_STATUSES_IGNORE_OBJ: [i32; 5] = [0; 5];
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
