//! Requests that the program completes itself (MPI 4.1, 13.2).

use std::ffi::c_void;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use super::Request;
use super::outcome::{Ask, Outcome};
use crate::frame::*;

const COMPLETE: u8 = 1;
const FREED: u8 = 2;

pub(super) struct Generalized {
    query: Option<QueryFunction>,
    free: Option<FreeFunction>,
    cancel: Option<CancelFunction>,
    state: UserState,
    /// Each `AcqRel` update pairs with the other's, and with the `Acquire` in `is_complete`.
    flags: AtomicU8,
}

impl Generalized {
    pub(super) fn is_complete(&self) -> bool {
        self.flags.load(Acquire) & COMPLETE != 0
    }

    pub(super) fn outcome(&self, how: Ask) -> Outcome {
        if how == Ask::Ready {
            return Outcome::new(Status::EMPTY, Ok(()));
        }
        // SAFETY: the program gave the function for this purpose.
        let queried = self.query.as_ref().map(|query| unsafe { query.call(self.state.pointer()) });
        let (code, status) = queried.unwrap_or((Code::SUCCESS, Status::EMPTY));
        let freed = if how.takes() { self.run_free() } else { Ok(()) };
        Outcome::new(status, Error::check(code).and(freed))
    }

    pub(super) fn cancel(&self) -> Result {
        let Some(cancel) = &self.cancel else { return Ok(()) };
        // SAFETY: the program gave the function for this purpose.
        Error::check(unsafe { cancel.call((self.state.pointer(), self.is_complete())) })
    }

    fn run_free(&self) -> Result {
        let Some(free) = &self.free else { return Ok(()) };
        // SAFETY: the program gave the function for this purpose.
        Error::check(unsafe { free.call(self.state.pointer()) })
    }

    pub(super) fn give_up(&self, handle: RequestHandle) -> Result {
        self.mark(FREED, handle)
    }

    /// The later of `MPI_Request_free` and `MPI_Grequest_complete` ends the request.
    fn mark(&self, flag: u8, handle: RequestHandle) -> Result {
        let before = self.flags.fetch_or(flag, AcqRel);
        ensure!(before & flag == 0, ERR_REQUEST, "this was done to request {handle} already");
        if before == 0 {
            return Ok(());
        }
        self.run_free().and(Request::release(handle, "request"))
    }
}

fn find<'call>(handle: RequestHandle) -> Result<&'call Generalized> {
    match super::object(handle)? {
        Some(Request::Generalized(request)) => Ok(request),
        _ => Err(error!(ERR_REQUEST, "request {handle} is not from MPI_Grequest_start")),
    }
}

pub fn grequest_start(
    query: Option<QueryFunction>,
    free: Option<FreeFunction>,
    cancel: Option<CancelFunction>,
    state: *mut c_void,
    handle: Out<RequestHandle>,
) -> Result {
    let request =
        Generalized { query, free, cancel, state: UserState::new(state, None), flags: 0.into() };
    handle.set(Request::Generalized(request).register()?);
    Ok(())
}

pub fn grequest_complete(handle: RequestHandle) -> Result {
    // Once it is marked, the thread that waits for it may free it.
    let _held = Request::table().lookup(handle).map(Named::hold);
    let result = find(handle)?.mark(COMPLETE, handle);
    runtime().rouse();
    result
}

pub fn grequest_set_lang_f77(handle: RequestHandle) {
    if let Ok(Generalized { query, free, cancel, .. }) = find(handle) {
        query.iter().for_each(|it| it.set_convention(Convention::Fortran));
        free.iter().for_each(|it| it.set_convention(Convention::Fortran));
        cancel.iter().for_each(|it| it.set_convention(Convention::Fortran));
    }
}
