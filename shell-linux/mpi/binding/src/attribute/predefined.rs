//! The attributes that describe the job, which every communicator has (MPI 4.1, 9.1.2 and 11.10),
//! and those that describe a window (12.2.6).

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

use rondo::Tag;
use rondo_core::rma::{Flavor, Part};

use crate::comm::Comm;
use crate::errors::codes::LAST_USED;
use crate::frame::entry::abi;
use crate::frame::names::Keyvals::{self, *};
use crate::frame::*;
use crate::window::Window;

#[cold]
pub(super) fn misplaced<T: Object>(key: Keyvals) -> Error {
    error!(ERR_KEYVAL, "keyval is {}, which is not for a {}", key.c_name(), T::Kind::NOUN)
}

/// What `language` reads under `key`: in C the address of an `int`.
pub(super) fn of_job(key: Keyvals, language: Language) -> Result<Option<*mut c_void>> {
    static VALUES: [AtomicI32; Keyvals::ALL.len()] = [const { AtomicI32::new(0) }; _];
    let job = process().job();
    let keep = |value| {
        VALUES[key.index()].store(value, Relaxed);
        &VALUES[key.index()]
    };
    let place = match key {
        TAG_UB => keep(Tag::MAX.0.cast_signed()),
        HOST => keep((abi().constant)(PROC_NULL)),
        IO => keep((abi().constant)(ANY_SOURCE)),
        // Each rank counts from its own first reading.
        WTIME_IS_GLOBAL => keep(0),
        UNIVERSE_SIZE => keep(job.universe_size().cast_signed()),
        LASTUSEDCODE => &LAST_USED,
        APPNUM => match job.appnum() {
            Some(number) => keep(number.cast_signed()),
            None => return Ok(None),
        },
        _ => return Err(misplaced::<Comm>(key)),
    };
    Ok(Some(seen_by(language, place.as_ptr(), place.load(Relaxed).into())))
}

/// C gets the address of an integer, and Fortran its value.
fn seen_by<T>(language: Language, place: *const T, value: i64) -> *mut c_void {
    match language {
        Language::C => place.cast_mut().cast(),
        _ => ptr::without_provenance_mut(value as usize),
    }
}

/// A window's attributes, in the types of C. They stay where they are for as long as the window does.
pub(crate) struct OfWindow {
    base: usize,
    size: i64,
    disp_unit: i32,
    flavor: i32,
    model: i32,
}

impl OfWindow {
    pub(crate) fn new(flavor: Flavor, own: Part) -> Self {
        let value_of = abi().constant;
        let flavor = value_of(match flavor {
            Flavor::Create => WIN_FLAVOR_CREATE,
            Flavor::Allocate => WIN_FLAVOR_ALLOCATE,
            Flavor::Shared => WIN_FLAVOR_SHARED,
            Flavor::Dynamic => WIN_FLAVOR_DYNAMIC,
        });
        Self {
            base: own.base.expose_provenance(),
            size: own.size.cast_signed(),
            disp_unit: own.disp_unit.try_into().unwrap_or(value_of(UNDEFINED)),
            flavor,
            model: value_of(WIN_UNIFIED),
        }
    }

    pub(super) fn value(&self, key: Keyvals, language: Language) -> Result<*mut c_void> {
        let place = match key {
            WIN_BASE => return Ok(ptr::with_exposed_provenance_mut(self.base)),
            WIN_SIZE => return Ok(seen_by(language, &self.size, self.size)),
            WIN_DISP_UNIT => &self.disp_unit,
            WIN_CREATE_FLAVOR => &self.flavor,
            WIN_MODEL => &self.model,
            _ => return Err(misplaced::<Window>(key)),
        };
        Ok(seen_by(language, place, (*place).into()))
    }
}
