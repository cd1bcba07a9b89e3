//! Handles, statuses and attributes in other languages (MPI 4.1, 19.3), as MPICH's Fortran library
//! has them.

use rondo_binding::frame::{Argument, Codec, Language, Result, StatusFields};

use crate::status::{self, CStatus};

/// A handle is the same integer in every language.
pub(crate) fn same_integer(handle: i32) -> i32 {
    handle
}

pub(crate) fn file_as_integer(file: usize) -> i32 {
    file as i32
}

pub(crate) fn integer_as_file(file: i32) -> usize {
    file as usize
}

/// A status has one layout in C, Fortran and Fortran 2008.
///
/// # Safety
/// Each pointer must be null, `MPI_STATUS_IGNORE` or a status.
pub(crate) unsafe fn copy_status<From, To>(from: *const From, to: *mut To) -> Result {
    let (from, to) = (from.cast::<CStatus>(), to.cast::<CStatus>());
    // SAFETY: the caller's contract.
    unsafe {
        StatusFields::accept(status::pointer(from), "the status to convert")?;
        StatusFields::accept(status::pointer(to), "the converted status")?;
        to.copy_from(from, 1);
    }
    Ok(())
}

pub(crate) enum Languages {}

impl Codec for Languages {
    type C = i32;
    type Value = Language;

    fn decode(number: i32) -> Language {
        match number {
            0 => Language::C,
            3 => Language::FortranInteger,
            _ => Language::FortranAddress,
        }
    }

    fn encode(language: Language) -> i32 {
        match language {
            Language::C => 0,
            Language::FortranAddress => 1,
            Language::FortranInteger => 3,
        }
    }
}
