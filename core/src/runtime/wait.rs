//! Completing requests. All waiting goes through one loop.

use super::guard::Mode;
use super::{RequestId, Runtime};
use crate::atomic::{Ordering, fence};
use crate::engine::Engine;
use crate::seam::{Idle, Phase, Presence, Shell, Waiter};
use crate::{Error, Status};

/// Other threads are busy in MPI once they have begun so many waits or tests.
const BUSY_WAITS: u16 = 4;

/// What a waiting thread has seen of the others.
#[derive(Default)]
struct Company {
    /// The count of all waits and tests when it first looked, or before its last nap.
    waits: Option<u16>,
    wait: Idle,
}

/// What one turn of the waiting loop came to.
enum Turn<R> {
    Ready(R),
    Moved,
    Nothing,
}

impl<S: Shell> Runtime<S> {
    /// Takes turns until one is ready: spinning, then announcing a sleep, taking one more turn,
    /// and sleeping. The guard is not held in between. A turn is told whether it is that last one.
    #[inline(always)]
    fn wait_with<R>(
        &self,
        mut idle: Idle,
        mut turn: impl FnMut(bool) -> Result<Turn<R>, Error>,
    ) -> Result<R, Error> {
        let (mut announced, mut ticket, mut is_counted) = (false, None::<u32>, false);
        let mut company = Company::default();
        let result = loop {
            self.enter_phase(Phase::Wait);
            let mut moved = match turn(ticket.is_some()) {
                Ok(Turn::Ready(value)) => break Ok(value),
                Err(error) => break Err(error),
                Ok(turn) => self.advance_tasks() | matches!(turn, Turn::Moved),
            };
            if !core::mem::replace(&mut is_counted, true) {
                self.count_polls(Presence::POLL + Presence::WAITER);
            }
            if moved {
            } else if let Some(ticket) = ticket.take() {
                moved = self.sleep(ticket);
            } else if self.guard.mode().contains(Mode::THREADED) && self.gives_way(&mut company) {
            } else if self.waiter.pause(&mut idle) {
                match self.announce() {
                    Ok(new) => (announced, ticket) = (true, Some(new)),
                    Err(error) => break Err(error),
                }
            }
            if moved {
                (idle, ticket) = (Idle::default(), None);
                if core::mem::take(&mut announced) {
                    self.waiter.rouse();
                }
            }
        };
        if announced {
            self.waiter.rouse();
        }
        if is_counted {
            self.end_wait();
        }
        self.enter_phase(Phase::Protocol);
        result
    }

    /// Whether a call may spin inside the guard, and watch only the transport. Neither a probe nor the lock
    /// changes the path of a thread that is alone.
    #[inline(always)]
    pub(super) fn may_spin_inside(&self) -> bool {
        let mode = self.guard.mode();
        (Mode::PROBED | Mode::THREADED).contains(mode)
            && self.tasks.is_empty()
            && !self.has_rival(mode)
    }

    /// Passes the time between such polls. Says whether it is time to leave the guard.
    #[inline(always)]
    pub(super) fn pause_inside(&self, idle: &mut Idle) -> bool {
        self.has_rival(self.guard.mode()) || self.waiter.pause(idle)
    }

    #[inline(always)]
    fn has_rival(&self, mode: Mode) -> bool {
        mode.contains(Mode::THREADED) && !self.waiter.has_one_thread()
    }

    /// A thread that polls beside busy ones takes their lock and their core, and one that has announced a sleep
    /// is woken by each of their packets. So it naps instead. Says whether it has.
    #[cold]
    fn gives_way(&self, company: &mut Company) -> bool {
        let waits = (self.presence.polls.load(Ordering::Relaxed) / Presence::POLL) as u16;
        let are_busy = waits.wrapping_sub(*company.waits.get_or_insert(waits)) >= BUSY_WAITS;
        let has_napped = are_busy && self.waiter.nap(&mut company.wait);
        if has_napped {
            company.waits = Some(waits);
        }
        has_napped
    }

    #[cold]
    fn announce(&self) -> Result<u32, Error> {
        self.inspect(|engine| {
            engine.prepare_sleep();
            Ok(self.waiter.announce())
        })
    }

    /// Sleeps, unless something can be done about peers that are away. Says whether it could.
    #[cold]
    fn sleep(&self, ticket: u32) -> bool {
        let moved = self.poll_with(|engine| Ok(engine.messages.relieve(true))) != Ok(false);
        if !moved {
            self.waiter.block(ticket);
        }
        moved
    }

    /// Waits until `ready` finds something in the engine.
    #[inline(always)]
    pub(crate) fn wait_for<R>(
        &self,
        idle: Idle,
        mut ready: impl FnMut(&mut Engine<S>) -> Result<Option<R>, Error>,
    ) -> Result<R, Error> {
        let wakes = |turn: &Result<_, _>| !matches!(turn, Ok(Turn::Nothing));
        self.wait_with(idle, |_| {
            self.guard.enter(&self.waiter, wakes, |engine| {
                Ok(match ready(engine)? {
                    Some(value) => Turn::Ready(value),
                    None if engine.poll()? => Turn::Moved,
                    None => Turn::Nothing,
                })
            })
        })
    }

    /// Advances all work until `ready` gives something. It runs outside the guard, and may look at
    /// requests with [`Runtime::peek`] and [`Runtime::take`]. If another thread changes anything
    /// else that it depends on, that thread must call [`Runtime::rouse`].
    pub fn wait_until<R>(&self, mut ready: impl FnMut() -> Option<R>) -> Result<R, Error> {
        self.wait_watching(|_| ready())
    }

    /// As [`Runtime::wait_until`], but `ready` is told when the rank will sleep unless it gives
    /// something, so that it can ask another rank for a packet.
    #[inline(always)]
    pub(crate) fn wait_watching<R>(
        &self,
        mut ready: impl FnMut(bool) -> Option<R>,
    ) -> Result<R, Error> {
        self.wait_with(Idle::default(), |will_sleep| {
            Ok(match ready(will_sleep) {
                Some(value) => Turn::Ready(value),
                None if self.poll_with(Engine::poll)? => Turn::Moved,
                None => Turn::Nothing,
            })
        })
    }

    /// Wakes the threads in [`Runtime::wait_until`], so that they look again.
    pub fn rouse(&self) {
        // Pairs with the fence after an announcement: either the sleeper's last look finds what the
        // caller has changed, or the waiter finds the announcement.
        fence(Ordering::SeqCst);
        self.waiter.rouse();
    }

    /// Waits for a request, and frees it. See [`Status::check`] for truncation.
    #[inline(always)]
    pub fn wait(&self, request: RequestId) -> Result<Status, Error> {
        match request {
            RequestId::COMPLETE => Ok(Status::EMPTY),
            _ => self.wait_from(request, Idle::default()),
        }
    }

    #[inline(always)]
    pub(super) fn wait_from(&self, request: RequestId, idle: Idle) -> Result<Status, Error> {
        let mut status = Status::EMPTY;
        self.wait_into(request, idle, &mut status).map(|()| status)
    }

    /// Within a result, a status would be copied in pieces of odd sizes, each of which stalls the core.
    #[inline(never)]
    fn wait_into(&self, request: RequestId, idle: Idle, status: &mut Status) -> Result<(), Error> {
        self.wait_for(idle, |engine| {
            Ok(engine.outcome(request, true)?.map(|found| *status = found))
        })
    }

    /// The status of a request that has completed. It polls nothing and frees nothing.
    #[inline]
    pub fn peek(&self, request: RequestId) -> Result<Option<Status>, Error> {
        self.inspect(|engine| engine.outcome(request, false))
    }

    /// As [`Runtime::peek`], but a request that has completed is freed.
    #[inline]
    pub fn take(&self, request: RequestId) -> Result<Option<Status>, Error> {
        self.inspect(|engine| engine.outcome(request, true))
    }

    /// Advances all work as far as it goes without waiting, and frees the request if it completes.
    #[inline]
    pub fn test(&self, request: RequestId) -> Result<Option<Status>, Error> {
        let (mut status, mut outcome) = (Status::EMPTY, Ok(None));
        self.test_for(|engine| {
            outcome = engine.outcome(request, true).map(|it| it.map(|found| status = found));
            matches!(outcome, Ok(None))
        })?;
        Ok(outcome?.map(|()| status))
    }

    /// Advances all work as far as it goes without waiting.
    pub fn progress(&self) -> Result<(), Error> {
        self.test_for(|_| true)
    }

    /// Polls while something is `missing`. A caller that is in a loop of fruitless tests is in
    /// effect waiting, so the waiter gets its chance to give up the core.
    pub(super) fn test_for(
        &self,
        mut missing: impl FnMut(&mut Engine<S>) -> bool,
    ) -> Result<(), Error> {
        self.count_polls(Presence::POLL);
        let mut found = false;
        let enough = |engine: &mut Engine<S>| {
            found = !missing(engine);
            found
        };
        let moved = self.poll_with(|engine| engine.drain(enough))? | self.advance_tasks();
        if moved {
            self.leave_backlog();
        } else if !found {
            self.enter_phase(Phase::Wait);
            self.waiter.tested();
            self.enter_phase(Phase::Protocol);
        }
        Ok(())
    }

    #[inline(always)]
    fn poll_with(
        &self,
        poll: impl FnOnce(&mut Engine<S>) -> Result<bool, Error>,
    ) -> Result<bool, Error> {
        self.guard.enter(&self.waiter, |moved| *moved != Ok(false), poll)
    }

    /// Asks for a send or receive not to happen. It must still be completed, and its status then
    /// says whether it did. Unless the transport has [`Claims`](crate::seam::Claims),
    /// cancelling a rendezvous needs the receiver or its helper to poll.
    pub fn cancel(&self, request: RequestId) -> Result<(), Error> {
        self.enter(|engine| engine.cancel(request)).map(|()| self.leave_work())
    }

    /// Lets a request run to its end with nobody waiting for it. Its buffer stays in use until then.
    /// A request of a [`Scope`](crate::Scope) gives [`Error::Borrowed`].
    pub fn detach(&self, request: RequestId) -> Result<(), Error> {
        self.inspect(|engine| engine.detach(request))
    }

    /// Makes [`Runtime::detach`] refuse a request, because safe code has lent it a buffer.
    #[inline]
    pub(crate) fn mark_borrowed(&self, request: RequestId) -> Result<(), Error> {
        self.inspect(|engine| engine.mark_borrowed(request))
    }
}
