//! The attributes that describe the job (MPI 4.1, 9.1.2 and 11.10). Every communicator has them.

use std::ffi::c_void;
use std::ptr;
use std::sync::OnceLock;

use rondo::Tag;
use rondo_abi::*;

use super::C;
use crate::errors::codes::LAST_USED;
use crate::frame::*;

const KEYS: [KeyvalHandle; 7] =
    [TAG_UB, HOST, IO, WTIME_IS_GLOBAL, UNIVERSE_SIZE, LASTUSEDCODE, APPNUM];

/// The C name of a predefined key. Fortran's name for it is one higher.
pub(super) fn name_of(key: KeyvalHandle) -> Option<KeyvalHandle> {
    KEYS.into_iter().find(|known| key.0.wrapping_sub(known.0) < 2)
}

/// What `language` reads under a key that [`name_of`] gave: in C the address of an `int`.
pub(super) fn value(key: KeyvalHandle, language: i32) -> Option<*mut c_void> {
    static VALUES: [OnceLock<Option<i32>>; KEYS.len()] = [const { OnceLock::new() }; _];
    let (address, value) = if key == LASTUSEDCODE {
        (LAST_USED.as_ptr(), LAST_USED.load(std::sync::atomic::Ordering::Relaxed))
    } else {
        let slot = &VALUES[KEYS.iter().position(|&known| known == key)?];
        let value = slot.get_or_init(|| constant(key)).as_ref()?;
        (ptr::from_ref(value).cast_mut(), *value)
    };
    Some(if language == C { address.cast() } else { ptr::without_provenance_mut(value as usize) })
}

fn constant(key: KeyvalHandle) -> Option<i32> {
    let job = process().job();
    match key {
        TAG_UB => Some(Tag::MAX.0.cast_signed()),
        HOST => Some(PROC_NULL),
        IO => Some(ANY_SOURCE),
        // Each rank counts from its own first reading.
        WTIME_IS_GLOBAL => Some(0),
        // No more processes can be spawned.
        UNIVERSE_SIZE => Some(job.size().cast_signed()),
        _ => job.appnum().map(u32::cast_signed),
    }
}
