//! What the entries for Fortran need besides a C function to call (MPI 4.1, 19.1).
//!
//! Fortran passes everything by reference. Its handles, statuses and logicals are those of a C front end
//! with integer handles, so most arguments go through unchanged. One set of entries serves `mpif.h`,
//! `mpi` and `mpi_f08`, for MPICH's ABI and for Open MPI's.

pub(crate) mod callback;
pub(crate) mod descriptor;
mod module;
pub(crate) mod section;
pub(crate) mod spawn;
pub(crate) mod text;

use std::ffi::c_void;
use std::{mem, ptr, slice};

use crate::address::{MPI_F_STATUS_IGNORE, MPI_F_STATUSES_IGNORE, special_weights};
use crate::callback::typed;
use crate::exports::subroutines::Listed;
use crate::front_end::{FrontEnd, Mpich, OpenMpiFortran};

type Opaque = *mut c_void;

/// What the process's Fortran library has listed, and what its sentinels are in C.
struct Library {
    listed: Listed,
    in_place: usize,
    buffer_automatic: usize,
    status_ignore: usize,
    weights: (usize, usize),
}

/// Written as a Fortran library is loaded, which is before any of its entries can be called.
// SAFETY: it has only numbers and raw pointers.
static mut LIBRARY: Library = unsafe { mem::zeroed() };

#[inline(always)]
fn library() -> &'static Library {
    let library = &raw const LIBRARY;
    // SAFETY: nothing writes it any more.
    unsafe { &*library }
}

fn load<F: FrontEnd>(listed: &Listed) {
    crate::load::load::<F>();
    let rondo_abi::Values { in_place, buffer_automatic, status_ignore, .. } = *F::ABI.values();
    let weights = special_weights::<F>();
    // SAFETY: the loader runs one library's start at a time, and a second ABI ends the job.
    unsafe {
        LIBRARY = Library { listed: *listed, in_place, buffer_automatic, status_ignore, weights }
    };
}

#[unsafe(no_mangle)]
extern "C" fn rondo_load_mpich_fortran(listed: &Listed) {
    load::<Mpich>(listed);
    // SAFETY: as above.
    unsafe {
        MPI_F_STATUS_IGNORE = ptr::with_exposed_provenance_mut(listed.status_ignore[0]);
        MPI_F_STATUSES_IGNORE = ptr::with_exposed_provenance_mut(listed.statuses_ignore[0]);
    }
}

#[unsafe(no_mangle)]
extern "C" fn rondo_load_open_mpi_fortran(listed: &Listed) {
    load::<OpenMpiFortran>(listed);
}

/// # Safety
/// `T` must be the type of the function at that position in the list.
#[inline(always)]
pub(crate) unsafe fn function<T>(position: usize) -> T {
    // SAFETY: the caller's contract.
    unsafe { typed(library().listed.functions[position]) }
}

/// # Safety
/// `ierror` must be an integer, or null as when `mpi_f08` leaves it out.
#[inline(always)]
pub(crate) unsafe fn report(ierror: Opaque, code: i32) {
    if !ierror.is_null() {
        // SAFETY: the caller's contract.
        unsafe { ierror.cast::<i32>().write(code) };
    }
}

/// What C has for `argument` if that is one of the `sentinels`.
#[inline(always)]
fn translated<const N: usize>(argument: Opaque, sentinels: [(&[usize; 2], usize); N]) -> Opaque {
    for ([first, second], in_c) in sentinels {
        if argument.addr() == *first || argument.addr() == *second {
            return ptr::with_exposed_provenance_mut(in_c);
        }
    }
    argument
}

#[inline(always)]
pub(crate) fn choice(buffer: Opaque) -> Opaque {
    let Library { listed, in_place, .. } = library();
    translated(buffer, [(&listed.in_place, *in_place), (&listed.bottom, 0)])
}

#[inline(always)]
pub(crate) fn status(status: Opaque) -> *mut i32 {
    let Library { listed, status_ignore: in_c, .. } = library();
    translated(status, [(&listed.status_ignore, *in_c), (&listed.statuses_ignore, *in_c)]).cast()
}

pub(crate) fn weights(weights: Opaque) -> *mut i32 {
    let Library { listed, weights: (unweighted, empty), .. } = library();
    translated(weights, [(&listed.unweighted, *unweighted), (&listed.weights_empty, *empty)]).cast()
}

pub(crate) fn errcodes(codes: Opaque) -> *mut i32 {
    translated(codes, [(&library().listed.errcodes_ignore, 0)]).cast()
}

/// The arguments of the programs to spawn.
pub(crate) fn arguments(arguments: Opaque) -> Opaque {
    translated(arguments, [(&library().listed.argv_null, 0), (&library().listed.argvs_null, 0)])
}

/// The buffer for buffered sends.
pub(crate) fn attached(buffer: Opaque) -> Opaque {
    translated(buffer, [(&library().listed.buffer_automatic, library().buffer_automatic)])
}

/// The same on its way back to `mpi_f08`.
pub(crate) fn detached(address: usize) -> usize {
    let Library { listed, buffer_automatic, .. } = library();
    if address == *buffer_automatic { listed.buffer_automatic[1] } else { address }
}

/// # Safety
/// There must be `count` integers at `start`, unless that is negative.
#[inline(always)]
unsafe fn integers<'call>(start: Opaque, count: i32) -> &'call mut [i32] {
    if count > 0 {
        // SAFETY: the caller's contract.
        unsafe { slice::from_raw_parts_mut(start.cast(), count as usize) }
    } else {
        &mut []
    }
}

/// Leaves `MPI_UNDEFINED` alone.
///
/// # Safety
/// As for [`integers`].
#[inline(always)]
pub(crate) unsafe fn count_from_one(indices: Opaque, count: i32) {
    // SAFETY: the caller's contract.
    unsafe { integers(indices, count) }.iter_mut().filter(|it| **it >= 0).for_each(|it| *it += 1);
}

/// The displacements of MPI 1, as C has them.
///
/// # Safety
/// As for [`integers`].
pub(crate) unsafe fn widened(displacements: Opaque, count: i32) -> Vec<i64> {
    // SAFETY: the caller's contract.
    (0..count.max(0) as usize)
        .map(|it| unsafe { *displacements.cast::<i32>().add(it) }.into())
        .collect()
}
