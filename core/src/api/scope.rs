//! Non-blocking calls on borrowed buffers.
//!
//! A request that only borrowed its buffer could be forgotten while the engine still used it. So
//! requests belong to a scope, which completes them all before it ends.

use core::cell::{Cell, RefCell};
use core::fmt;
use core::marker::PhantomData;

use super::collective::sealed::Form;
use super::{Collectives, Comm, Message};
use crate::runtime::{Buffer, Communicator, Operation, RequestId, Runtime, SendMode};
use crate::seam::Shell;
use crate::store::{Array, Heap};
use crate::{Element, Error, Status, Tag};

#[derive(Clone, Copy)]
enum Entry {
    /// With the size of an element if it is a receive, and otherwise 1.
    Outstanding(RequestId, usize),
    /// Holds the next vacant entry, which is past the end if there is none.
    Vacant(usize),
}

/// A scope's outstanding requests.
struct Ledger<'r, S: Shell> {
    runtime: &'r Runtime<S>,
    entries: RefCell<Option<Array<Entry>>>,
    vacant: Cell<usize>,
}

impl<S: Shell> Ledger<'_, S> {
    /// Starts a request, once there is an entry to record it in.
    fn record(
        &self,
        element: usize,
        start: impl FnOnce() -> Result<RequestId, Error>,
    ) -> Result<(usize, RequestId), Error> {
        let mut entries = self.entries.try_borrow_mut().map_err(|_| Error::Reentered)?;
        let index = self.vacant.get();
        let entries = match &mut *entries {
            Some(entries) if index < entries.len() => entries,
            full => {
                let old = full.as_deref().unwrap_or_default();
                let entry = |at| old.get(at).copied().unwrap_or(Entry::Vacant(at + 1));
                let larger = self.runtime.heap().array((0..(2 * index).max(8)).map(entry))?;
                full.insert(larger)
            }
        };
        let id = start()?;
        if id != RequestId::COMPLETE {
            self.runtime.mark_borrowed(id)?;
        }
        let entry = Entry::Outstanding(id, element);
        if let Entry::Vacant(next) = core::mem::replace(&mut entries[index], entry) {
            self.vacant.set(next);
        }
        Ok((index, id))
    }

    fn strike(&self, index: usize) {
        if let Some(entries) = self.entries.borrow_mut().as_mut() {
            entries[index] = Entry::Vacant(self.vacant.replace(index));
        }
    }

    /// Completes every request, and gives the first error.
    fn settle(&self, cancel: bool) -> Result<(), Error> {
        let Some(entries) = self.entries.take() else { return Ok(()) };
        let outstanding = entries.iter().filter_map(|entry| match entry {
            &Entry::Outstanding(id, element) => Some((id, element)),
            Entry::Vacant(_) => None,
        });
        let mut outcome = Ok(());
        for (id, _) in outstanding.clone().filter(|_| cancel) {
            outcome = outcome.and(self.runtime.cancel(id));
        }
        for (id, element) in outstanding {
            let status = self.runtime.wait(id).and_then(|status| status.check_elements(element));
            outcome = outcome.and(status.map(drop));
        }
        outcome
    }
}

impl<S: Shell> Drop for Ledger<'_, S> {
    /// Has anything to do only during a panic.
    fn drop(&mut self) {
        let _ = self.settle(true);
    }
}

/// Starts calls whose buffers are borrowed until the end of [`Comm::scope`].
///
/// The non-blocking collectives are in [`Collectives`].
pub struct Scope<'scope, 'env: 'scope, S: Shell> {
    ledger: &'scope Ledger<'scope, S>,
    comm: &'scope Communicator,
    /// As in `std::thread::scope`, neither lifetime may shrink.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

/// A call that was started in a [`Scope`]. Dropping it leaves the waiting to the scope.
pub struct Request<'scope, S: Shell> {
    ledger: &'scope Ledger<'scope, S>,
    index: usize,
    id: RequestId,
    element: usize,
    ended: Option<Status>,
}

impl<S: Shell> Comm<'_, S> {
    /// Runs `work`, which may start non-blocking calls, and then waits for them all. If it returns
    /// an error, its sends and receives are cancelled first.
    ///
    /// ```
    /// use rondo_core::{Collectives, Sum, Tag};
    ///
    /// rondo_sim::run(2, |world| {
    ///     let (mine, peer) = ([world.rank()], 1 - world.rank());
    ///     let (mut theirs, mut total) = ([0], [0]);
    ///     world.scope(|scope| {
    ///         let receive = scope.recv(&mut theirs, peer, Tag(0))?;
    ///         scope.send(&mine, peer, Tag(0))?;
    ///         scope.allreduce(&mine, &mut total, Sum)?;
    ///         assert_eq!(receive.wait()?.source, peer);
    ///         Ok(())
    ///     })?;
    ///     assert_eq!((theirs, total), ([peer], [1]));
    ///     Ok(())
    /// });
    /// ```
    ///
    /// A buffer cannot end before the scope does:
    ///
    /// ```compile_fail,E0597
    /// rondo_sim::run(1, |world| {
    ///     world.scope(|scope| {
    ///         let mut brief = [0u8];
    ///         scope.recv(&mut brief, 0, None).map(drop)
    ///     })
    /// });
    /// ```
    pub fn scope<'env, R>(
        &'env self,
        work: impl for<'scope> FnOnce(Scope<'scope, 'env, S>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        self.try_scope(work)
    }

    /// As [`Comm::scope`], for `work` that has an error type of its own.
    ///
    /// ```
    /// use rondo_core::Tag;
    /// use std::error::Error;
    ///
    /// rondo_sim::run(1, |world| {
    ///     let mut never = [0u8];
    ///     let failed: Result<u32, Box<dyn Error>> = world.try_scope(|scope| {
    ///         scope.recv(&mut never, 0, Tag(0))?;
    ///         Ok("ten".parse()?)
    ///     });
    ///     assert!(failed.unwrap_err().is::<std::num::ParseIntError>());
    ///     Ok(())
    /// });
    /// ```
    pub fn try_scope<'env, R, E: From<Error>>(
        &'env self,
        work: impl for<'scope> FnOnce(Scope<'scope, 'env, S>) -> Result<R, E>,
    ) -> Result<R, E> {
        let ledger =
            Ledger { runtime: self.runtime, entries: RefCell::new(None), vacant: Cell::new(0) };
        let result = work(Scope { ledger: &ledger, comm: &self.inner, lifetimes: PhantomData });
        let settled = self.runtime.as_call(&"scope", || ledger.settle(result.is_err()));
        result.and_then(|value| Ok(settled.map(|()| value)?))
    }
}

impl<'scope, 'env, S: Shell> Scope<'scope, 'env, S> {
    /// The same scope, for calls on another communicator of this rank.
    pub fn on(&self, comm: &'scope Comm<'_, S>) -> Result<Self, Error> {
        self.check_runtime(comm.runtime)?;
        Ok(Self { comm: &comm.inner, ..*self })
    }

    /// Starts to send `data`.
    pub fn send<T: Element>(
        &self,
        data: &'scope [T],
        to: u32,
        tag: Tag,
    ) -> Result<Request<'scope, S>, Error> {
        // SAFETY: the slice is borrowed until the scope has completed the request.
        self.begin(&"isend", |runtime| unsafe {
            runtime.isend(self.comm, to, tag, &Buffer::source(data), SendMode::Standard)
        })
    }

    /// Starts a send that completes only once its receive has started.
    pub fn ssend<T: Element>(
        &self,
        data: &'scope [T],
        to: u32,
        tag: Tag,
    ) -> Result<Request<'scope, S>, Error> {
        // SAFETY: the slice is borrowed until the scope has completed the request.
        self.begin(&"issend", |runtime| unsafe {
            runtime.isend(self.comm, to, tag, &Buffer::source(data), SendMode::Synchronous)
        })
    }

    /// Starts to receive into `data`.
    pub fn recv<T: Element>(
        &self,
        data: &'scope mut [T],
        from: impl Into<Option<u32>>,
        tag: impl Into<Option<Tag>>,
    ) -> Result<Request<'scope, S>, Error> {
        let (from, tag) = (from.into(), tag.into());
        // SAFETY: the slice is borrowed until the scope has completed the request.
        self.begin_receive::<T>(|runtime| unsafe {
            runtime.irecv(self.comm, from, tag, &Buffer::target(data))
        })
    }

    /// Starts to receive a message that has been [claimed](Comm::claim).
    pub fn recv_claimed<T: Element>(
        &self,
        data: &'scope mut [T],
        message: Message<'_, S>,
    ) -> Result<Request<'scope, S>, Error> {
        self.check_runtime(message.runtime)?;
        // SAFETY: the slice is borrowed until the scope has completed the request.
        self.begin_receive::<T>(|runtime| unsafe {
            runtime.imrecv(message.id, &Buffer::target(data))
        })
    }

    pub(super) fn check_runtime(&self, runtime: &Runtime<S>) -> Result<(), Error> {
        if core::ptr::eq(runtime, self.ledger.runtime) {
            Ok(())
        } else {
            Err(Error::WrongCommunicator)
        }
    }

    pub(super) fn begin(
        &self,
        name: &'static &'static str,
        start: impl FnOnce(&Runtime<S>) -> Result<RequestId, Error>,
    ) -> Result<Request<'scope, S>, Error> {
        self.record(name, 1, start)
    }

    pub(super) fn begin_receive<T>(
        &self,
        start: impl FnOnce(&Runtime<S>) -> Result<RequestId, Error>,
    ) -> Result<Request<'scope, S>, Error> {
        self.record(&"irecv", size_of::<T>(), start)
    }

    fn record(
        &self,
        name: &'static &'static str,
        element: usize,
        start: impl FnOnce(&Runtime<S>) -> Result<RequestId, Error>,
    ) -> Result<Request<'scope, S>, Error> {
        let (ledger, runtime) = (self.ledger, self.ledger.runtime);
        let (index, id) = runtime.as_call(name, || ledger.record(element, || start(runtime)))?;
        Ok(Request { ledger, index, id, element, ended: None })
    }
}

impl<'scope, S: Shell> Form<'scope> for Scope<'scope, '_, S> {
    type Output = Request<'scope, S>;

    fn place(&self) -> (&Communicator, Heap) {
        (self.comm, self.ledger.runtime.heap())
    }

    fn is_shared(&self) -> bool {
        self.ledger.runtime.is_shared()
    }

    unsafe fn submit(
        &self,
        name: &'static &'static str,
        operation: &Operation,
    ) -> Result<Self::Output, Error> {
        // SAFETY: everything is borrowed until the scope has completed the request.
        self.begin(name, |runtime| unsafe { runtime.icollective(self.comm, operation) })
    }
}

impl<'scope, S: Shell> Collectives<'scope> for Scope<'scope, '_, S> {}

impl<S: Shell> Request<'_, S> {
    /// Waits for the call to complete.
    pub fn wait(mut self) -> Result<Status, Error> {
        let runtime = self.ledger.runtime;
        match self.ended {
            Some(status) => status.check_elements(self.element),
            None => runtime
                .as_call(&"wait", || runtime.wait(self.id))
                .and_then(|status| self.end(status)),
        }
    }

    /// Advances all calls without waiting, and gives this one's status if it has completed.
    pub fn test(&mut self) -> Result<Option<Status>, Error> {
        let runtime = self.ledger.runtime;
        match self.ended {
            Some(status) => status.check_elements(self.element).map(Some),
            None => runtime
                .as_call(&"test", || runtime.test(self.id))?
                .map(|status| self.end(status))
                .transpose(),
        }
    }

    /// Waits until one of `requests` has completed, and gives its index, or `None` if there are none.
    /// That one's [`wait`](Self::wait) then returns at once.
    pub fn wait_any(requests: &[Self]) -> Result<Option<usize>, Error> {
        let Some(runtime) = requests.first().map(|it| it.ledger.runtime) else { return Ok(None) };
        let is_complete =
            |it: &Self| it.ended.is_some() || it.ledger.runtime.peek(it.id) != Ok(None);
        let complete = || requests.iter().position(is_complete);
        runtime.as_call(&"wait_any", || runtime.wait_until(complete)).map(Some)
    }

    /// Asks for a send or receive not to happen. Its status will say whether it did.
    pub fn cancel(&self) -> Result<(), Error> {
        if self.ended.is_some() { Ok(()) } else { self.ledger.runtime.cancel(self.id) }
    }

    fn end(&mut self, status: Status) -> Result<Status, Error> {
        self.ledger.strike(self.index);
        self.ended.insert(status).check_elements(self.element)
    }
}

impl<S: Shell> fmt::Debug for Scope<'_, '_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}

impl<S: Shell> fmt::Debug for Request<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request").field("ended", &self.ended).finish_non_exhaustive()
    }
}
