//! Requests (MPI 4.1, 3.7 to 3.9).
//!
//! The handle of a *plain* request, one send, receive or collective, is the engine's own, so it
//! costs nothing here. Every other kind has an object in a table. It is the core's
//! [`request::Request`], unless another thread completes it: the program's, or the one for files.

pub mod complete;
pub mod generalized;
mod outcome;
mod staged;

use rondo::Linux;
use rondo::raw::RequestId;
use rondo::raw::request::{self, RequestKind};
use rondo_core::arguments::ArgumentError;

use self::generalized::Generalized;
pub use self::outcome::Ask;
pub(crate) use self::staged::Staged;
use crate::comm::Comm;
use crate::file::FileRequest;
use crate::frame::names::Requests::REQUEST_NO_PROC;
use crate::frame::*;

/// A receive from `MPI_PROC_NULL`, which is born complete.
pub(crate) const FROM_NOBODY: RequestHandle = Handle::new(Id::Predefined(REQUEST_NO_PROC));

enum Request {
    Compound(Compound),
    Generalized(Generalized),
    File(FileRequest),
    Staged(Staged),
}

object!(Request, Requests);

struct Compound {
    core: request::Request<Linux>,
    /// Whose handler hears of the errors of a persistent request.
    comm: Option<Held<Comm>>,
}

// SAFETY: its kind holds counted references and the addresses of the program's buffers. The standard
// lets one thread at a time start or complete a request, and the core lets any thread cancel one.
unsafe impl Send for Compound {}
// SAFETY: as above.
unsafe impl Sync for Compound {}

impl Compound {
    #[cold]
    fn blame(&self, error: impl Into<Error>) -> Error {
        self.comm.iter().fold(error.into(), |error, comm| error.on(comm.handle()))
    }
}

#[inline(always)]
pub(crate) fn plain(id: RequestId) -> RequestHandle {
    Handle::new(Id::Engine(id.to_bits()))
}

/// Makes a request of any other kind. A persistent one comes with its communicator.
pub(crate) fn compound(
    kind: impl RequestKind<Linux> + 'static,
    comm: Option<&Named<Comm>>,
) -> Result<RequestHandle> {
    let core = request::Request::new(runtime(), kind)?;
    Request::Compound(Compound { core, comm: comm.map(Named::hold) }).register()
}

pub(crate) fn of_file(request: FileRequest) -> Result<RequestHandle> {
    Request::File(request).register()
}

/// Moves messages until `done` says so.
#[inline(always)]
pub(crate) fn wait_until<E: Into<Error>>(
    mut done: impl FnMut() -> std::result::Result<bool, E>,
) -> Result {
    runtime().wait_until(|| done().map(|done| done.then_some(())).transpose())?.map_err(E::into)
}

#[inline(always)]
pub fn start(handle: Out<RequestHandle>) -> Result {
    restart(handle.get())
}

#[inline(always)]
pub fn startall(count: u64, handles: Slots<RequestHandle>) -> Result {
    for handle in handles.each(count as usize)? {
        restart(handle.get())?;
    }
    Ok(())
}

#[inline(always)]
fn restart(handle: RequestHandle) -> Result {
    match object(handle)? {
        Some(Request::Compound(request @ Compound { comm: Some(_), .. })) => {
            request.core.start(runtime()).map_err(|error| request.blame(error))
        }
        Some(Request::Staged(request)) => request.restart(),
        _ => Err(rondo::Error::from(ArgumentError::NotPersistent).into()),
    }
}

/// The request in the table, or `None` if it is plain or from nobody. Null is an error.
#[inline(always)]
fn object<'call>(handle: RequestHandle) -> Result<Option<&'call Request>> {
    match handle.id {
        Id::Engine(_) | Id::Predefined(REQUEST_NO_PROC) => Ok(None),
        _ => Ok(Some(Request::get(handle, "request")?)),
    }
}

/// Makes a call that concerns partitions on the core's request behind a handle, if there is one.
pub(crate) fn on_partitions<R>(
    handle: RequestHandle,
    call: impl FnOnce(Option<&request::Request<Linux>>) -> Result<R>,
) -> Result<R> {
    match object(handle)? {
        Some(Request::Compound(request)) => {
            call(Some(&request.core)).map_err(|error| request.blame(error))
        }
        Some(Request::Staged(request)) => on_partitions(request.inner, call),
        _ => call(None),
    }
}

/// The engine's request behind a handle that has no object.
fn engine_request(handle: RequestHandle) -> RequestId {
    if let Id::Engine(bits) = handle.id { RequestId::from_bits(bits) } else { RequestId::COMPLETE }
}

pub fn cancel(handle: Out<RequestHandle>) -> Result {
    cancel_request(handle.get())
}

fn cancel_request(handle: RequestHandle) -> Result {
    match object(handle)? {
        None => Ok(runtime().cancel(engine_request(handle))?),
        Some(Request::Compound(request)) => {
            request.core.cancel(runtime()).map_err(|error| request.blame(error))
        }
        Some(Request::Generalized(request)) => request.cancel(),
        Some(Request::File(_)) => Ok(()),
        Some(Request::Staged(request)) => cancel_request(request.inner),
    }
}

pub fn request_free(handle: Out<RequestHandle>) -> Result {
    on_partitions(handle.get(), |request| Ok(request.map_or(Ok(()), |it| it.check_may_end())?))?;
    let result = free(handle.get());
    handle.set(Handle::NULL);
    result
}

fn free(freed: RequestHandle) -> Result {
    match object(freed)? {
        None => runtime().detach(engine_request(freed)).map_err(Error::from),
        Some(Request::Compound(request)) => {
            // SAFETY: the handle is released at once.
            let detached = unsafe { request.core.detach(runtime()) };
            Request::release(freed, "request").and(detached.map_err(Error::from))
        }
        Some(Request::Generalized(request)) => request.give_up(freed),
        Some(Request::File(request)) => request.give_up().and(Request::release(freed, "request")),
        Some(Request::Staged(request)) => request.give_up().and(Request::release(freed, "request")),
    }
}
