//! Requests that are more than one send, receive or collective of the engine's (MPI 4.1, 3.7 to 3.9).
//!
//! Such a [`Request`] is a chain of steps, each of which awaits one of the engine's requests. A new
//! chapter adds a kind by implementing [`RequestKind`]. Waiting, testing, cancelling, freeing and
//! being advanced by every poll are then the same as for all others.

mod kinds;
mod partitioned;
mod tasks;

use core::cell::Cell;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU8, AtomicU32};

pub use self::kinds::{CollectiveRequest, Destination, Exchange, Origin, PersistentRequest};
pub use self::partitioned::Partitioned;
pub(super) use self::tasks::Tasks;
use super::{RequestId, Runtime};
use crate::error::ArgumentError;
pub use crate::error::PartitionError;
use crate::seam::Shell;
use crate::store::Shared;
use crate::{Error, Status};

/// What one kind of request does. No method may wait, and `start` and `resume` never run at once.
pub trait RequestKind<S: Shell> {
    /// Takes the first step.
    fn start(&self, runtime: &Runtime<S>) -> Result<Step, Error>;

    /// Takes the next step, given the status of the request that was awaited, which is now freed.
    /// An error ends the request, so nothing may be left under way.
    fn resume(&self, _runtime: &Runtime<S>, status: Status) -> Result<Step, Error> {
        Ok(Step::Done(Completion::Message(status)))
    }

    /// Whether it is made inactive, and can be started again after each completion.
    fn is_persistent(&self) -> bool {
        false
    }

    /// What it needs while nobody asks about it.
    fn upkeep(&self) -> Upkeep {
        Upkeep::Polls
    }

    /// Shows `visit` the engine's requests that it has started and has yet to await. They are
    /// cancelled with it. Another thread may be in `resume` meanwhile.
    fn unawaited(&self, _visit: &mut dyn FnMut(RequestId)) {}

    /// Itself, if it has partitions.
    fn as_partitioned(&self) -> Option<&Partitioned> {
        None
    }
}

/// What a request does next.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// It is resumed once this request of the engine's has completed.
    Await(RequestId),
    /// It is complete once this request of the engine's is, and has its status.
    Last(RequestId),
    /// It is resumed at the next chance. Whoever changes what it waits for, other than by a message,
    /// must call [`Runtime::rouse`].
    Retry,
    /// It is complete.
    Done(Completion),
}

impl Step {
    fn failed(error: Error) -> Self {
        Self::Done(Completion::Failed(error))
    }
}

/// How a request ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completion {
    /// As a send, a receive or a collective does.
    Message(Status),
    /// As a receive from `MPI_PROC_NULL` does.
    NoPeer,
    /// With nothing to report.
    Empty,
    /// With the error of one of its steps.
    Failed(Error),
}

/// What an active request needs while nobody asks about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Upkeep {
    /// The engine does all of its work.
    None,
    /// As `None`, but the engine uses memory of the request's, which is kept even if it is freed.
    Memory,
    /// It has steps to take, so every poll of the runtime advances it.
    Polls,
}

/// What came of giving a request a turn.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Stalled,
    Moved,
    /// Its owner may start it again at once, so whoever else advanced it must not look at it again.
    Ended,
}

const INACTIVE: u8 = 0;
const ACTIVE: u8 = 1;
/// Active, in a [`Step::Last`].
const LAST: u8 = 2;
/// Stored with `Release` after `completion`, which pairs with the `Acquire` in `State::phase`.
const COMPLETE: u8 = 3;

/// One thread at a time advances it: the one that has it from [`Tasks`] if it is there, and
/// otherwise its owner. Any thread may cancel it.
struct State<S: Shell> {
    kind: NonNull<dyn RequestKind<S>>,
    /// Gives up the reference that `kind` stands for.
    release: unsafe fn(NonNull<()>),
    upkeep: Upkeep,
    is_persistent: bool,
    phase: AtomicU8,
    /// The bits of the engine's request that the step awaits, or of [`RequestId::COMPLETE`].
    awaited: AtomicU32,
    completion: Cell<Completion>,
    /// The next in the list of [`Tasks`].
    next: Cell<Option<Shared<Self>>>,
}

impl<S: Shell> State<S> {
    #[inline(always)]
    fn kind(&self) -> &dyn RequestKind<S> {
        // SAFETY: the state has a reference to it.
        unsafe { self.kind.as_ref() }
    }

    #[inline(always)]
    fn phase(&self) -> u8 {
        self.phase.load(Acquire)
    }

    #[inline(always)]
    fn is_under_way(&self) -> bool {
        matches!(self.phase(), ACTIVE | LAST)
    }

    #[inline(always)]
    fn awaited(&self) -> RequestId {
        RequestId::from_bits(self.awaited.load(Relaxed))
    }

    #[inline(always)]
    fn record(&self, step: Step) -> Progress {
        let (phase, awaited, progress) = match step {
            Step::Await(request) => (ACTIVE, request, Progress::Moved),
            Step::Last(request) => (LAST, request, Progress::Moved),
            Step::Retry => (ACTIVE, RequestId::COMPLETE, Progress::Stalled),
            Step::Done(completion) => {
                self.completion.set(completion);
                (COMPLETE, RequestId::COMPLETE, Progress::Ended)
            }
        };
        self.awaited.store(awaited.to_bits(), Relaxed);
        self.phase.store(phase, Release);
        progress
    }

    fn resume(&self, runtime: &Runtime<S>, status: Status) -> Progress {
        self.awaited.store(RequestId::COMPLETE.to_bits(), Relaxed);
        self.record(match self.phase() {
            LAST => Step::Done(Completion::Message(status)),
            _ => self.kind().resume(runtime, status).unwrap_or_else(Step::failed),
        })
    }

    /// Takes the steps of an active request that need no waiting. It polls nothing.
    fn advance(&self, runtime: &Runtime<S>) -> Result<Progress, Error> {
        let mut progress = Progress::Stalled;
        while let Some(status) = runtime.take(self.awaited())? {
            match self.resume(runtime, status) {
                Progress::Stalled => break,
                Progress::Moved => progress = Progress::Moved,
                Progress::Ended => return Ok(Progress::Ended),
            }
        }
        Ok(progress)
    }

    /// Applies `action` to each of the engine's requests that are under way for it.
    fn each_part(&self, action: impl Fn(RequestId) -> Result<(), Error>) -> Result<(), Error> {
        let mut result = Ok(());
        if self.is_under_way() {
            self.kind().unawaited(&mut |request| result = result.and(action(request)));
            result = result.and(action(self.awaited()));
        }
        result
    }
}

impl<S: Shell> Drop for State<S> {
    fn drop(&mut self) {
        // The engine may still use what an active one owns.
        if !self.is_under_way() {
            // SAFETY: `kind` is not used again.
            unsafe { (self.release)(self.kind.cast()) }
        }
    }
}

/// A request of any [`RequestKind`]. Its methods take the runtime that it was made with. An active
/// one that is dropped without [`Request::detach`] is leaked.
pub struct Request<S: Shell>(Shared<State<S>>);

impl<S: Shell> Request<S> {
    /// Makes a request, and starts it unless it is persistent.
    pub fn new<K: RequestKind<S> + 'static>(runtime: &Runtime<S>, kind: K) -> Result<Self, Error> {
        unsafe fn release<K>(kind: NonNull<()>) {
            // SAFETY: the caller passes the pointer from `into_raw` below, once.
            drop(unsafe { Shared::<K>::from_raw(kind.cast()) });
        }
        let (upkeep, is_persistent) = (kind.upkeep(), kind.is_persistent());
        let kind: NonNull<K> = runtime.heap().share(kind)?.into_raw();
        let request = Self(runtime.heap().share(State {
            kind,
            release: release::<K>,
            upkeep,
            is_persistent,
            phase: INACTIVE.into(),
            awaited: RequestId::COMPLETE.to_bits().into(),
            completion: Cell::new(Completion::Empty),
            next: Cell::new(None),
        })?);
        if !is_persistent {
            request.begin(runtime)?;
        }
        Ok(request)
    }

    /// Whether it outlives its completion.
    #[inline]
    pub fn is_persistent(&self) -> bool {
        self.0.is_persistent
    }

    /// Whether it has been started, and its completion not yet taken.
    #[inline]
    pub fn is_active(&self) -> bool {
        self.0.phase() != INACTIVE
    }

    /// Starts a persistent request that is inactive.
    #[inline(always)]
    pub fn start(&self, runtime: &Runtime<S>) -> Result<(), Error> {
        match (self.is_persistent(), self.is_active()) {
            (true, false) => self.begin(runtime),
            (true, true) => Err(ArgumentError::Active.into()),
            (false, _) => Err(ArgumentError::NotPersistent.into()),
        }
    }

    #[inline(always)]
    fn begin(&self, runtime: &Runtime<S>) -> Result<(), Error> {
        let step = self.0.kind().start(runtime)?;
        if self.0.record(step) != Progress::Ended && self.0.upkeep == Upkeep::Polls {
            runtime.add_task(self.0.clone());
        }
        Ok(())
    }

    /// Whether it is inactive or has completed. It polls nothing.
    #[inline]
    pub fn is_complete(&self, runtime: &Runtime<S>) -> Result<bool, Error> {
        if self.0.upkeep != Upkeep::Polls && self.0.is_under_way() {
            self.0.advance(runtime)?;
        }
        Ok(!self.0.is_under_way())
    }

    /// Advances all work until it is complete, and then does as [`Request::take`].
    #[inline(always)]
    pub fn wait(&self, runtime: &Runtime<S>) -> Result<Option<Completion>, Error> {
        if self.is_in_last_step() {
            return self.wait_last(runtime).map(|status| Some(Completion::Message(status)));
        }
        self.await_steps(runtime).map(|()| self.take())
    }

    /// Whether it only awaits one request of the engine's, as a persistent send or receive does.
    #[inline(always)]
    pub fn is_in_last_step(&self) -> bool {
        self.0.phase() == LAST && self.0.upkeep != Upkeep::Polls
    }

    /// [`Request::wait`], for a request that [is in its last step](Request::is_in_last_step).
    #[inline(always)]
    pub fn wait_last(&self, runtime: &Runtime<S>) -> Result<Status, Error> {
        let status = runtime.wait(self.0.awaited())?;
        self.0.phase.store(INACTIVE, Relaxed);
        Ok(status)
    }

    #[inline(never)]
    fn await_steps(&self, runtime: &Runtime<S>) -> Result<(), Error> {
        while self.0.is_under_way() {
            if self.0.upkeep == Upkeep::Polls
                || self.0.resume(runtime, runtime.wait(self.0.awaited())?) == Progress::Stalled
            {
                let done = || self.is_complete(runtime).map(|done| done.then_some(())).transpose();
                return runtime.wait_until(done)?;
            }
        }
        Ok(())
    }

    /// How it ended, if it has been found complete.
    #[inline]
    pub fn peek(&self) -> Option<Completion> {
        (self.0.phase() == COMPLETE).then(|| self.0.completion.get())
    }

    /// As [`Request::peek`], but a request that has completed becomes inactive.
    #[inline]
    pub fn take(&self) -> Option<Completion> {
        self.peek().inspect(|_| self.0.phase.store(INACTIVE, Relaxed))
    }

    /// As [`Runtime::cancel`], for all that it has under way.
    pub fn cancel(&self, runtime: &Runtime<S>) -> Result<(), Error> {
        self.check_may_end()?;
        self.0.each_part(|request| runtime.cancel(request))
    }

    /// Lets it run to its end with nobody waiting for it. What it owns is dropped no sooner.
    ///
    /// # Safety
    /// Nothing may be done with it afterwards, except to drop it.
    pub unsafe fn detach(&self, runtime: &Runtime<S>) -> Result<(), Error> {
        if let Some(partitioned) = self.0.kind().as_partitioned() {
            return self.check_may_end().and_then(|()| partitioned.close(runtime));
        }
        match self.0.upkeep {
            _ if self.is_complete(runtime)? => {}
            Upkeep::None => {
                self.0.each_part(|request| runtime.detach(request))?;
                self.0.phase.store(INACTIVE, Relaxed);
            }
            Upkeep::Memory => runtime.add_task(self.0.clone()),
            Upkeep::Polls => {}
        }
        Ok(())
    }
}
