//! Locks for the origins that have not mapped them. The target's engine takes their tickets, and
//! waits in their place.

use super::{Contents, Messages};
use crate::Error;
use crate::buffer::Buffer;
use crate::engine::messages::request::{Owner, Request, RequestId, State};
use crate::rank::Peer;
use crate::seam::Shell;
use crate::store::Shared;
use crate::window::{Lock, LockKind, PartState, Ticket, WindowState};

/// The origin's end.
impl<S: Shell> Messages<S> {
    pub(crate) fn start_lock(
        &mut self,
        &PartState { peer, number: window, .. }: &PartState,
        kind: LockKind,
    ) -> Result<RequestId, Error> {
        let slot = self.peer_request(State::AwaitingGrant, Owner::Caller, peer, Buffer::EMPTY)?;
        let asker = self.requests.handle(slot);
        let sent = self.send_word(peer, Contents::Lock { window, asker, kind });
        sent.inspect_err(|_| self.discard(slot)).map(|()| RequestId(asker))
    }

    /// Asks for a shared lock if that needs no waiting. A flush then brings 1 if it is held.
    ///
    /// # Safety
    /// `outcome` stays writable until then.
    pub(crate) unsafe fn try_lock(
        &mut self,
        part: &PartState,
        outcome: *mut u8,
    ) -> Result<(), Error> {
        let (peer, contents) = (part.peer, Contents::TryLock { window: part.number });
        let (index, into) = (self.channel_to(peer)?, Buffer::contiguous(outcome, 1));
        self.ask((peer, index), (1, Some(into)), |this| this.send_word(peer, contents))
    }

    /// A remote flush completes it, and needs no packet of its own.
    pub(crate) fn start_unlock(&mut self, part: &PartState, kind: LockKind) -> Result<(), Error> {
        let (peer, contents) = (part.peer, Contents::Unlock { window: part.number, kind });
        let index = self.channel_to(peer)?;
        self.ask((peer, index), (1, None), |this| this.send_word(peer, contents))
    }

    pub(super) fn on_grant(&mut self, peer: Peer, asker: u32) -> Result<(), Error> {
        let slot = self.asker((peer, asker), |state| matches!(state, State::AwaitingGrant))?;
        self.complete(slot, State::Done);
        Ok(())
    }

    /// Tells those whom [`Lock::release`] has named. The packet wakes a rank that sleeps.
    #[cold]
    pub(crate) fn wake_sleepers(&mut self, window: &WindowState, bits: u64) -> Result<(), Error> {
        let tell =
            |it: &PartState| self.send_word(it.peer, Contents::Released { window: it.number });
        window.sleepers(bits).try_for_each(tell)
    }
}

/// The target's end.
impl<S: Shell> Messages<S> {
    /// Runs `work` on this rank's own lock in a window, if there is such a window.
    fn with_lock<R>(
        &mut self,
        number: u32,
        work: impl FnOnce(&mut Self, &WindowState, &Lock) -> R,
    ) -> Option<R> {
        let state = Shared::clone(self.one_sided.windows.get(number as usize)?.state.as_ref()?);
        Some(work(self, &state, &state.own().control()?.lock))
    }

    pub(super) fn on_lock(
        &mut self,
        (peer, asker): (Peer, u32),
        window: u32,
        kind: LockKind,
    ) -> Result<(), Error> {
        let ask = |this: &mut Self, _: &_, lock: &Lock| {
            let ticket = lock.ask(kind);
            if lock.is_granted(kind, ticket) {
                return this.send_word(peer, Contents::Grant { asker });
            }
            let slot =
                this.peer_request(State::Parked(kind), Owner::Nobody, peer, Buffer::EMPTY)?;
            (this.requests[slot].rts.sender, this.requests[slot].moved) = (asker, ticket.0);
            this.one_sided.windows[window as usize].parked.push(&mut this.requests, slot);
            this.grant_locks(window)
        };
        self.with_lock(window, ask).ok_or(Error::BadPacket(peer.0))?
    }

    pub(super) fn on_try_lock(&mut self, peer: Peer, window: u32) -> Result<(), Error> {
        let is_held = self.with_lock(window, |_, _, lock| lock.try_shared());
        self.answer_byte(peer, is_held.ok_or(Error::BadPacket(peer.0))?.into())
    }

    pub(super) fn on_unlock(
        &mut self,
        peer: Peer,
        window: u32,
        kind: LockKind,
    ) -> Result<(), Error> {
        let release = |this: &mut Self, state: &WindowState, lock: &Lock| {
            let sleepers = lock.release(kind);
            this.grant_locks(window)?;
            if sleepers == 0 { Ok(()) } else { this.wake_sleepers(state, sleepers) }
        };
        self.with_lock(window, release).ok_or(Error::BadPacket(peer.0))??;
        self.answer_byte(peer, 0)
    }

    /// Grants the parked locks whose turn it is. The window may have been freed since a release.
    pub(super) fn grant_locks(&mut self, window: u32) -> Result<(), Error> {
        let grant = |this: &mut Self, state: &WindowState, lock: &Lock| {
            let mut is_watched = false;
            while let Some(slot) = this.one_sided.windows[window as usize].parked.first()
                && let Request { state: State::Parked(kind), moved, rts, pattern, .. } =
                    this.requests[slot]
            {
                if lock.is_granted(kind, Ticket(moved)) {
                    this.one_sided.windows[window as usize].parked.remove(&mut this.requests, slot);
                    this.complete(slot, State::Done);
                    this.send_word(pattern.peer, Contents::Grant { asker: rts.sender })?;
                    is_watched = false;
                } else if core::mem::replace(&mut is_watched, true) {
                    break;
                } else {
                    lock.watch(state.place);
                }
            }
            Ok(())
        };
        self.with_lock(window, grant).unwrap_or(Ok(()))
    }
}
