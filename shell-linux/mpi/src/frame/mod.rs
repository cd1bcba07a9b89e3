//! What every chapter uses: arguments, handle tables, errors, and the way into a call.

mod argument;
pub(crate) mod entry;
mod error;
mod table;

use std::ffi::c_void;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rondo_abi::{DestructorFunction, RequestHandle};

pub(crate) use argument::*;
pub(crate) use entry::{is_running, process, runtime};
pub(crate) use error::*;
pub(crate) use table::*;

/// The last argument of a body whose row has three forms.
#[derive(Clone, Copy)]
pub(crate) enum Form {
    Blocking,
    Nonblocking(Out<RequestHandle>),
    Persistent(Out<RequestHandle>),
}

/// No lock is held across a callback, and a panic ends the job, so none is left half updated.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The `extra_state` that a program gives with a callback.
pub(crate) struct UserState {
    address: usize,
    destructor: Option<DestructorFunction>,
}

impl UserState {
    pub(crate) fn new(pointer: *mut c_void, destructor: Option<DestructorFunction>) -> Self {
        Self { address: pointer.expose_provenance(), destructor }
    }

    pub(crate) fn pointer(&self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.address)
    }
}

impl Drop for UserState {
    fn drop(&mut self) {
        if let Some(destructor) = self.destructor {
            // SAFETY: the program gave this function for this pointer.
            unsafe { destructor(self.pointer()) }
        }
    }
}
