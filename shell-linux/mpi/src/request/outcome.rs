//! Asking one request, of any kind, whether it is complete.

use std::sync::atomic::Ordering::Relaxed;

use rondo::raw::RequestId;
use rondo_abi::*;

use super::{FROM_NOBODY, Request, as_plain, object, wait_until};
use crate::comm;
use crate::frame::*;
use crate::status::translate;

/// Only `Wait` moves messages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ask {
    /// Only whether it is complete: the outcome means nothing.
    Ready,
    /// For its outcome, leaving it as it is.
    Peek,
    /// For its outcome, freeing it or making it inactive.
    Take,
    /// As `Take`, once it is complete.
    Wait,
}

impl Ask {
    pub(super) fn takes(self) -> bool {
        matches!(self, Self::Take | Self::Wait)
    }
}

/// How a request ended.
pub(super) struct Outcome {
    /// `None` if the request was null or inactive.
    pub(super) status: Option<Status>,
    pub(super) result: Result,
}

impl Outcome {
    pub(super) const INACTIVE: Self = Self { status: None, result: Ok(()) };
    pub(super) const DONE: Self = Self { status: Some(Status::EMPTY), result: Ok(()) };

    /// For the calls that complete one request.
    #[inline(always)]
    pub(super) fn report(self, place: OutStatus) -> Result {
        match self.status {
            Some(status) => place.set(status),
            None => place.set_with_error(Status::EMPTY),
        }
        self.result
    }
}

/// Whether a request is neither null nor an inactive persistent one.
pub(super) fn is_active(handle: RequestHandle) -> Result<bool> {
    Ok(handle != REQUEST_NULL
        && !matches!(object(handle)?, Some(Request::Persistent(it)) if it.active() == REQUEST_NULL))
}

/// The outcome, or `None` if the request is still under way. An error is the call's, such as a bad
/// handle, and not the request's.
#[inline(always)]
pub(super) fn ask(handle: &mut RequestHandle, how: Ask) -> Result<Option<Outcome>> {
    let Some(id) = as_plain(*handle) else { return ask_object(handle, how) };
    let Some(status) = ask_engine(id, how)? else { return Ok(None) };
    if how.takes() {
        *handle = REQUEST_NULL;
    }
    let context = status.context;
    let result = status.check().map(drop).map_err(move |error| failure(error, context));
    Ok(Some(Outcome { status: Some(translate(&status)), result }))
}

#[cold]
#[inline(never)]
fn failure(error: rondo::Error, context: rondo::raw::Context) -> Error {
    Error::from(error).on(comm::with_context(context))
}

#[inline(always)]
fn ask_engine(id: RequestId, how: Ask) -> Result<Option<rondo::Status>> {
    Ok(match how {
        Ask::Ready | Ask::Peek => runtime().peek(id)?,
        Ask::Take => runtime().take(id)?,
        Ask::Wait => Some(runtime().wait(id)?),
    })
}

#[inline(never)]
fn ask_object(handle: &mut RequestHandle, how: Ask) -> Result<Option<Outcome>> {
    if *handle == REQUEST_NULL {
        return Ok(Some(Outcome::INACTIVE));
    }
    let is_done = |done: &dyn Fn() -> Result<bool>| match how {
        Ask::Wait => wait_until(done).map(|()| true),
        _ => done(),
    };
    let outcome = match object(*handle)? {
        None => Some(Outcome { status: Some(Status::PROC_NULL), result: Ok(()) }),
        Some(Request::Persistent(request)) => {
            let mut active = request.active();
            let outcome = ask(&mut active, how);
            request.active.store(active.0, Relaxed);
            return outcome;
        }
        Some(Request::Compound { main, send, .. }) => {
            let sent = ask_engine(*send, if how == Ask::Wait { how } else { Ask::Ready })?;
            let outcome = if sent.is_some() { ask(&mut { *main }, how)? } else { None };
            if outcome.is_some() && how == Ask::Take {
                ask_engine(*send, how)?;
            }
            outcome
        }
        Some(Request::Until(done)) => is_done(done)?.then_some(Outcome::DONE),
        Some(Request::Generalized(request)) => {
            is_done(&|| Ok(request.is_complete()))?.then(|| request.outcome(how))
        }
    };
    if outcome.is_some() && how.takes() {
        if *handle != FROM_NOBODY {
            Request::release(*handle, "request")?;
        }
        *handle = REQUEST_NULL;
    }
    Ok(outcome)
}
