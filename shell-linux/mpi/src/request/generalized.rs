//! Requests that the program completes itself (MPI 4.1, 13.2).

use std::ffi::c_void;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU8};

use rondo_abi::*;

use super::Request;
use super::outcome::{Ask, Outcome};
use crate::frame::*;

const COMPLETE: u8 = 1;
const FREED: u8 = 2;

pub(crate) struct Generalized {
    query: Option<GrequestQueryFunction>,
    free: Option<GrequestFreeFunction>,
    cancel: Option<GrequestCancelFunction>,
    state: UserState,
    /// Each `AcqRel` update pairs with the other's, and with the `Acquire` in `is_complete`.
    flags: AtomicU8,
    fortran: AtomicBool,
}

/// Fortran takes every argument by reference, and gives its error code in one more.
type Subroutine = unsafe extern "C-unwind" fn(*mut c_void, *mut c_void, *mut i32);

impl Generalized {
    pub(super) fn is_complete(&self) -> bool {
        self.flags.load(Acquire) & COMPLETE != 0
    }

    pub(super) fn outcome(&self, how: Ask) -> Outcome {
        if how == Ask::Ready {
            return Outcome::DONE;
        }
        let mut status = Status::EMPTY;
        let place = &raw mut status;
        // SAFETY: the program gave the function for this purpose.
        let queried = self.query.map_or(Ok(()), |query| unsafe {
            self.call(query as _, Some(place.cast()), |state| query(state, place))
        });
        let freed = if how.takes() { self.run_free() } else { Ok(()) };
        Outcome { status: Some(status), result: queried.and(freed) }
    }

    pub(super) fn cancel(&self) -> Result {
        let mut complete = i32::from(self.is_complete());
        let place = (&raw mut complete).cast();
        // SAFETY: the program gave the function for this purpose.
        self.cancel.map_or(Ok(()), |cancel| unsafe {
            self.call(cancel as _, Some(place), |state| cancel(state, complete))
        })
    }

    fn run_free(&self) -> Result {
        // SAFETY: the program gave the function for this purpose.
        self.free.map_or(Ok(()), |free| unsafe { self.call(free as _, None, |state| free(state)) })
    }

    /// Calls `function` as a Fortran subroutine with up to one more argument, or else `in_c`.
    ///
    /// # Safety
    /// `function` must be one of this request's, and `argument` what it takes.
    unsafe fn call(
        &self,
        function: *const (),
        argument: Option<*mut c_void>,
        in_c: impl FnOnce(*mut c_void) -> i32,
    ) -> Result {
        if !self.fortran.load(Relaxed) {
            return Error::check(in_c(self.state.pointer()));
        }
        let mut code = SUCCESS;
        let place = &raw mut code;
        // SAFETY: the caller's contract. A subroutine of two arguments ignores the third.
        unsafe {
            let subroutine = std::mem::transmute::<*const (), Subroutine>(function);
            subroutine(self.state.pointer(), argument.unwrap_or(place.cast()), place);
        }
        Error::check(code)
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

pub(crate) fn grequest_start(
    query: Option<GrequestQueryFunction>,
    free: Option<GrequestFreeFunction>,
    cancel: Option<GrequestCancelFunction>,
    state: *mut c_void,
    handle: Out<RequestHandle>,
) -> Result {
    let (state, flags, fortran) = (UserState::new(state, None), 0.into(), false.into());
    let request = Generalized { query, free, cancel, state, flags, fortran };
    handle.set(Request::Generalized(request).register()?);
    Ok(())
}

pub(crate) fn grequest_complete(handle: RequestHandle) -> Result {
    // Once it is marked, the thread that waits for it may free it.
    let _held = Request::table().lookup(handle).map(Named::hold);
    let result = find(handle)?.mark(COMPLETE, handle);
    runtime().rouse();
    result
}

pub(crate) fn grequest_set_lang_f77(handle: RequestHandle) {
    if let Ok(request) = find(handle) {
        request.fortran.store(true, Relaxed);
    }
}
