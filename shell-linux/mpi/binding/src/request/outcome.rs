//! Asking one request, of any kind, whether it is complete.

use rondo::raw::RequestId;
use rondo::raw::request::Completion;

use super::{Compound, Request, object, wait_until};
use crate::comm;
use crate::frame::*;

/// Only `Test` and `Wait` move messages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ask {
    /// Only whether it is complete: the outcome means nothing.
    Ready,
    /// For its outcome, leaving it as it is.
    Peek,
    /// For its outcome, freeing it or making it inactive.
    Take,
    /// As `Take`, but a plain request is polled for, as far as that goes without waiting.
    Test,
    /// As `Take`, once it is complete.
    Wait,
}

impl Ask {
    #[inline(always)]
    pub(super) fn takes(self) -> bool {
        matches!(self, Self::Take | Self::Test | Self::Wait)
    }
}

/// How a request ended.
pub(super) struct Outcome {
    /// `None` if the request was null or inactive.
    pub(super) status: Option<Status>,
    pub(super) result: Result,
    /// Whether the request is gone, so that the program's handle must become null.
    pub(super) freed: bool,
}

impl Outcome {
    pub(super) const INACTIVE: Self = Self { status: None, result: Ok(()), freed: false };

    #[inline(always)]
    pub(super) fn new(status: Status, result: Result) -> Self {
        Self { status: Some(status), result, freed: false }
    }

    #[inline(always)]
    fn of_message(status: rondo::Status) -> Self {
        let context = status.context;
        let result = status.check().map(drop).map_err(move |error| failure(error, context));
        Self::new((&status).into(), result)
    }

    /// For the calls that complete one request.
    #[inline(always)]
    pub(super) fn report(self, place: OutStatus) -> Result {
        match self.status {
            Some(status) => place.set(status),
            None => place.set_with_error(Status::EMPTY, Code::SUCCESS),
        }
        self.result
    }
}

/// Whether a request is neither null nor an inactive persistent one.
#[inline(always)]
pub(super) fn is_active(handle: RequestHandle) -> Result<bool> {
    Ok(!handle.is_null()
        && match object(handle)? {
            Some(Request::Compound(request)) => request.core.is_active(),
            Some(Request::Staged(request)) => request.is_active()?,
            _ => true,
        })
}

/// The outcome, or `None` if the request is still under way. An error is the call's, such as a bad
/// handle, and not the request's.
#[inline(always)]
pub(super) fn ask(handle: RequestHandle, how: Ask) -> Result<Option<Outcome>> {
    match handle.id {
        Id::Engine(bits) => ask_engine(bits, how),
        _ => ask_object(handle, how),
    }
}

#[inline(always)]
pub(super) fn ask_engine(bits: u32, how: Ask) -> Result<Option<Outcome>> {
    let status = match (RequestId::from_bits(bits), how) {
        (id, Ask::Ready | Ask::Peek) => runtime().peek(id)?,
        (id, Ask::Take) => runtime().take(id)?,
        (id, Ask::Test) => runtime().test(id)?,
        (id, Ask::Wait) => Some(runtime().wait(id)?),
    };
    let Some(status) = status else { return Ok(None) };
    Ok(Some(Outcome { freed: how.takes(), ..Outcome::of_message(status) }))
}

#[cold]
#[inline(never)]
fn failure(error: rondo::Error, context: rondo::raw::Context) -> Error {
    Error::from(error).on(comm::with_context(context))
}

#[inline(never)]
pub(super) fn ask_object(handle: RequestHandle, how: Ask) -> Result<Option<Outcome>> {
    if handle.is_null() {
        return Ok(Some(Outcome::INACTIVE));
    }
    let outcome = match object(handle)? {
        None => Some(Outcome::new(Status::PROC_NULL, Ok(()))),
        // On the general way its status would be copied from one result into the next.
        Some(Request::Compound(Compound { core, .. }))
            if how == Ask::Wait && core.is_persistent() && core.is_in_last_step() =>
        {
            return Ok(Some(Outcome::of_message(core.wait_last(runtime())?)));
        }
        Some(Request::Compound(request)) => match request.ask(how)? {
            outcome if request.core.is_persistent() => return Ok(outcome),
            outcome => outcome,
        },
        Some(Request::Generalized(request)) => {
            if how == Ask::Wait {
                wait_until(|| Ok::<_, Error>(request.is_complete()))?;
            }
            request.is_complete().then(|| request.outcome(how))
        }
        Some(Request::Staged(request)) => match request.ask(how)? {
            Some(outcome) if outcome.freed => Some(outcome),
            outcome => return Ok(outcome),
        },
        Some(Request::File(request)) => {
            if how == Ask::Wait {
                request.wait()?;
            }
            request.outcome().map(|(status, result)| Outcome::new(status, result))
        }
    };
    if outcome.is_some() && how.takes() && matches!(handle.id, Id::Object(_)) {
        Request::release(handle, "request")?;
    }
    Ok(outcome.map(|outcome| Outcome { freed: how.takes(), ..outcome }))
}

impl Compound {
    #[inline(always)]
    fn ask(&self, how: Ask) -> Result<Option<Outcome>> {
        let completion = match how {
            Ask::Wait => self.core.wait(runtime())?,
            _ if !self.core.is_complete(runtime())? => return Ok(None),
            Ask::Take | Ask::Test => self.core.take(),
            Ask::Ready | Ask::Peek => self.core.peek(),
        };
        let outcome = match completion {
            None => Outcome::INACTIVE,
            Some(Completion::Message(status)) => Outcome::of_message(status),
            Some(Completion::NoPeer) => Outcome::new(Status::PROC_NULL, Ok(())),
            Some(Completion::Empty) => Outcome::new(Status::EMPTY, Ok(())),
            Some(Completion::Failed(error)) => Outcome::new(Status::EMPTY, Err(self.blame(error))),
        };
        Ok(Some(outcome))
    }
}
