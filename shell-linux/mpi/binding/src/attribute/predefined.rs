//! The attributes that describe the job (MPI 4.1, 9.1.2 and 11.10). Every communicator has them.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

use rondo::Tag;

use crate::errors::codes::LAST_USED;
use crate::frame::entry::abi;
use crate::frame::names::Keyvals::{self, *};
use crate::frame::*;

/// What `language` reads under `key`: in C the address of an `int`.
pub(super) fn value(key: Keyvals, language: Language) -> Option<*mut c_void> {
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
        // No more processes can be spawned.
        UNIVERSE_SIZE => keep(job.size().cast_signed()),
        LASTUSEDCODE => &LAST_USED,
        APPNUM => keep(job.appnum()?.cast_signed()),
    };
    Some(match language {
        Language::C => place.as_ptr().cast(),
        _ => ptr::without_provenance_mut(place.load(Relaxed) as usize),
    })
}
