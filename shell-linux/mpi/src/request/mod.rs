//! Requests (MPI 4.1, 3.7 to 3.9).
//!
//! The handle of a *plain* request, one send, receive or collective, is the engine's own, so it
//! costs nothing here. Every other kind is an object in a table.

pub(crate) mod complete;
pub(crate) mod generalized;
mod outcome;

use std::sync::Mutex;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rondo::raw::{self, RequestId};
use rondo_abi::*;

use self::generalized::Generalized;
use self::outcome::{Ask, ask};
use crate::comm::Comm;
use crate::frame::*;

/// A receive from `MPI_PROC_NULL`, which is born complete.
pub(crate) const FROM_NOBODY: RequestHandle = RequestHandle(0x6c00_0001);

pub(crate) enum Request {
    Persistent(Persistent),
    /// A receive or collective, a send that goes with it, and what must outlive them.
    Compound {
        main: RequestHandle,
        send: RequestId,
        _keep: Box<dyn Send + Sync>,
    },
    /// Complete once this says so.
    Until(Box<dyn Fn() -> Result<bool> + Send + Sync>),
    Generalized(Generalized),
}

object!(Request, RequestHandle);

type Start = dyn Fn(&Comm) -> Result<RequestHandle>;

pub(crate) struct Persistent {
    comm: Held<Comm>,
    start: Box<Start>,
    /// The plain request that is under way, or null.
    active: AtomicU32,
}

// SAFETY: `start` holds counted references and the addresses of the program's buffers, and the
// standard lets only one thread at a time use a request.
unsafe impl Send for Persistent {}
// SAFETY: as above.
unsafe impl Sync for Persistent {}

impl Persistent {
    fn active(&self) -> RequestHandle {
        RequestHandle(self.active.load(Relaxed))
    }
}

/// Requests that the program freed while they were under way, and which own something that the
/// engine still uses. With them, the length at which to look for those that have completed.
static ORPHANS: Mutex<(Vec<RequestHandle>, usize)> = Mutex::new((Vec::new(), 0));

#[inline(always)]
pub(crate) fn plain(id: RequestId) -> RequestHandle {
    RequestHandle::new(Storage::Direct, id.to_bits())
}

#[inline(always)]
fn as_plain(handle: RequestHandle) -> Option<RequestId> {
    handle.payload(Storage::Direct).map(RequestId::from_bits)
}

/// An inactive request, for which `start` makes a plain one each time.
pub(crate) fn persistent(
    comm: &Named<Comm>,
    start: impl Fn(&Comm) -> Result<RequestHandle> + 'static,
) -> Result<RequestHandle> {
    let (comm, start, active) = (comm.hold(), Box::new(start), REQUEST_NULL.0.into());
    Request::Persistent(Persistent { comm, start, active }).register()
}

/// A receive or collective and a send as one request, which keeps `keep` until both are complete.
pub(crate) fn pair(
    main: RequestHandle,
    send: RequestId,
    keep: impl Send + Sync + 'static,
) -> Result<RequestHandle> {
    Request::Compound { main, send, _keep: Box::new(keep) }.register()
}

/// A request that is complete once `done` says so.
pub(crate) fn until(
    done: impl Fn() -> Result<bool> + Send + Sync + 'static,
) -> Result<RequestHandle> {
    Request::Until(Box::new(done)).register()
}

/// Moves messages until `done` says so.
pub(crate) fn wait_until(mut done: impl FnMut() -> Result<bool>) -> Result {
    runtime().wait_until(|| done().map(|done| done.then_some(())).transpose())?
}

/// Waits for a request that the program has no handle of.
pub(crate) fn wait_for(mut handle: RequestHandle, status: OutStatus) -> Result {
    ask(&mut handle, Ask::Wait)?.map_or(Ok(()), |outcome| outcome.report(status))
}

impl Form {
    /// Runs, starts or prepares a collective. What `keep` gives lives as long as the request.
    ///
    /// # Safety
    /// The operation's buffers must be the program's for this call, and anything else that it
    /// refers to must be an argument of the call that `keep` holds.
    #[inline(always)]
    pub(crate) unsafe fn collective<K: Send + Sync + 'static>(
        self,
        comm: &Named<Comm>,
        operation: &raw::Operation,
        keep: impl FnOnce() -> Option<K>,
    ) -> Result {
        match self {
            // SAFETY: the caller's contract.
            Self::Blocking => unsafe { runtime().collective(&comm.core, operation) }?,
            Self::Nonblocking(handle) => {
                // SAFETY: as above.
                let started = plain(unsafe { runtime().icollective(&comm.core, operation) }?);
                handle.set(match keep() {
                    Some(keep) => pair(started, RequestId::COMPLETE, keep)?,
                    None => started,
                });
            }
            Self::Persistent(handle) => {
                let prepared = (raw::Persistent::new(&comm.core, operation.clone())?, keep());
                handle.set(persistent(comm, move |_| {
                    let (collective, _kept) = &prepared;
                    // SAFETY: as above, and `start` refuses a request that is still active.
                    Ok(plain(unsafe { runtime().start(collective) }?))
                })?);
            }
        }
        Ok(())
    }
}

pub(crate) fn start(handle: Out<RequestHandle>) -> Result {
    restart(handle.get())
}

pub(crate) fn startall(count: u64, handles: List<RequestHandle>) -> Result {
    handles.read(count as usize)?.iter().copied().try_for_each(restart)
}

#[inline]
fn restart(handle: RequestHandle) -> Result {
    let Some(Request::Persistent(request)) = object(handle)? else {
        return Err(error!(ERR_REQUEST, "request {handle} is not persistent"));
    };
    let started = match request.active() {
        REQUEST_NULL => (request.start)(&request.comm),
        _ => Err(error!(ERR_REQUEST, "request {handle} is active: complete it first")),
    };
    request.active.store(started.map_err(|error| error.on(request.comm.handle()))?.0, Relaxed);
    Ok(())
}

/// The request in the table, or `None` if it is plain or from nobody. Null is an error.
#[inline]
fn object<'call>(handle: RequestHandle) -> Result<Option<&'call Request>> {
    if as_plain(handle).is_some() || handle == FROM_NOBODY {
        return Ok(None);
    }
    Ok(Some(Request::get(handle, "request")?))
}

/// The engine's requests that `handle` stands for.
fn parts(handle: RequestHandle) -> Result<impl Iterator<Item = RequestId>> {
    let parts = match object(handle)? {
        None => [as_plain(handle), None],
        Some(Request::Persistent(request)) => [as_plain(request.active()), None],
        Some(Request::Compound { main, send, .. }) => [as_plain(*main), Some(*send)],
        Some(Request::Until(_) | Request::Generalized(_)) => [None, None],
    };
    Ok(parts.into_iter().flatten())
}

pub(crate) fn cancel(handle: Out<RequestHandle>) -> Result {
    match object(handle.get())? {
        Some(Request::Generalized(request)) => request.cancel(),
        _ => Ok(parts(handle.get())?.try_for_each(|id| runtime().cancel(id))?),
    }
}

pub(crate) fn request_free(handle: Out<RequestHandle>) -> Result {
    let freed = handle.get();
    let result = match object(freed)? {
        None => Ok(parts(freed)?.try_for_each(|id| runtime().detach(id))?),
        Some(Request::Generalized(request)) => request.give_up(freed),
        Some(_) if outcome::is_active(freed)? => adopt(freed),
        Some(_) => Request::release(freed, "request"),
    };
    handle.set(REQUEST_NULL);
    result
}

fn adopt(handle: RequestHandle) -> Result {
    let mut orphans = {
        let (orphans, limit) = &mut *lock(&ORPHANS);
        orphans.push(handle);
        if orphans.len() <= *limit {
            return Ok(());
        }
        std::mem::take(orphans)
    };
    // Outside the lock, because the program's callbacks may run. Nobody is left to hear of errors.
    orphans.retain_mut(|orphan| {
        let pending = matches!(ask(orphan, Ask::Take), Ok(None));
        if !pending && *orphan != REQUEST_NULL {
            _ = Request::release(*orphan, "request");
        }
        pending
    });
    let (kept, limit) = &mut *lock(&ORPHANS);
    kept.append(&mut orphans);
    *limit = 2 * kept.len();
    Ok(())
}

/// Leaves the orphans for the engine to finish. What they own is never freed.
pub(crate) fn detach_orphans() -> Result {
    for orphan in std::mem::take(&mut lock(&ORPHANS).0) {
        parts(orphan)?.try_for_each(|id| runtime().detach(id))?;
    }
    Ok(())
}
