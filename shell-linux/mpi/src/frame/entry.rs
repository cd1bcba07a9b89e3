//! The way into a call and out of it.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Acquire;

use rondo_abi::*;

use super::{Error, Result, error};
use crate::errors::handlers::{raise, raise_with};

pub(crate) const UNSTARTED: u8 = 0;
pub(crate) const RUNNING: u8 = 1;
pub(crate) const FINALIZED: u8 = 2;

pub(crate) static STATE: AtomicU8 = AtomicU8::new(UNSTARTED);

#[inline(always)]
pub(crate) fn is_running() -> bool {
    STATE.load(Acquire) == RUNNING
}

/// A call that may move messages.
#[inline(always)]
pub(crate) fn engine<const N: usize>(
    name: &'static str,
    comm: CommHandle,
    _handles: [u32; N],
    body: impl FnOnce() -> Result,
) -> i32 {
    local(name, comm, body)
}

/// A call that never waits for another rank.
#[inline(always)]
pub(crate) fn local(name: &'static str, comm: CommHandle, body: impl FnOnce() -> Result) -> i32 {
    anytime(name, comm, || if is_running() { body() } else { Err(not_running()) })
}

/// A call that needs no runtime.
#[inline(always)]
pub(crate) fn anytime(name: &'static str, comm: CommHandle, body: impl FnOnce() -> Result) -> i32 {
    match body() {
        Ok(()) => SUCCESS,
        Err(error) => raise(name, comm, error),
    }
}

#[cold]
fn not_running() -> Error {
    match STATE.load(Acquire) {
        UNSTARTED => error!(ERR_OTHER, "called before MPI_Init"),
        _ => error!(ERR_OTHER, "called after MPI_Finalize"),
    }
}

#[cold]
#[inline(never)]
pub(crate) fn unsupported(name: &'static str, comm: CommHandle) -> i32 {
    raise(name, comm, not_supported())
}

#[cold]
#[inline(never)]
pub(crate) fn unsupported_with(name: &'static str, handler: ErrhandlerHandle) -> i32 {
    raise_with(name, handler, not_supported())
}

fn not_supported() -> Error {
    error!(ERR_UNSUPPORTED_OPERATION, "Rondo does not support this function")
}
