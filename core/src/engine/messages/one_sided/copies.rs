//! Puts and gets that the kernel or the network copies, with no work for the target's engine.

use super::Messages;
use crate::Error;
use crate::buffer::Buffer;
use crate::engine::messages::request::{Owner, Request, State};
use crate::error::WindowError;
use crate::rank::{Peer, Rank};
use crate::seam::{Phase, RemoteCopy, Shell, Transport};
use crate::store::Slot;
use crate::window::{PartState, Route, WindowState};

impl<S: Shell> Messages<S> {
    /// The fewest contiguous bytes that are better copied than sent to the part's owner just now,
    /// unless an operation of `len` bytes has too few.
    ///
    /// Within a node, two pipelined copies beat the kernel's one if the owner is there to make the
    /// second. They do not if its core is far, and it will not read the bytes itself.
    pub(crate) fn copy_min(&mut self, part: &PartState, len: u64, is_passive: bool) -> Option<u64> {
        let (peer, settings) = (part.peer, &self.one_sided.settings);
        let is_reached = |min: &u64| len >= *min;
        match part.route {
            Route::None => None,
            Route::Network(_) => settings.window_network_min.filter(is_reached),
            Route::Node(..) => {
                let min = settings.window_copy_min.filter(is_reached)?;
                let is_better = match is_passive {
                    true => self.is_away(peer) || self.transport.is_far(peer.0),
                    false => len > settings.window_backlog,
                };
                is_better.then_some(min)
            }
        }
    }

    /// Whether a packet would have to wake the peer's helper, as the last one did, or wait for the
    /// peer itself. Any contiguous put or get is then better copied.
    #[inline(always)]
    pub(crate) fn stays_away(&self, peer: Peer) -> bool {
        let was_away = !self.settings.helper || self.channel_of(peer).is_some_and(|it| it.was_away);
        was_away && self.one_sided.settings.window_copy_min.is_some() && self.is_away(peer)
    }

    /// Whether the network has a copy under way, which a packet could overtake.
    pub(crate) fn is_copying(&self, peer: Peer) -> bool {
        self.channel_of(peer).is_some_and(|channel| channel.copies != 0)
    }

    /// Makes or starts a copy between `local` and an offset in a part, and says whether it could.
    ///
    /// # Safety
    /// The range lies within the part, and the local bytes are valid until a flush has completed.
    pub(crate) unsafe fn copy_part(
        &mut self,
        (window, rank): (&WindowState, u32),
        is_put: bool,
        offset: u64,
        (local, len): (*mut u8, usize),
    ) -> Result<bool, Error> {
        let part = &window.parts[rank as usize];
        match part.route {
            Route::None => Ok(false),
            Route::Node(owner, key) => {
                let copy = RemoteCopy::new(is_put, (key, offset), local, len);
                self.mover.enter::<true>(Phase::Copy);
                let memory = self.transport.node_memory();
                // SAFETY: the caller's contract.
                let is_done = memory.is_some_and(|memory| unsafe { memory.copy(owner, &copy) });
                self.mover.enter::<true>(Phase::Protocol);
                Ok(is_done)
            }
            Route::Network(key) => {
                let (peer, copy) = (part.peer, RemoteCopy::new(is_put, (key, offset), local, len));
                let index = self.channel_to(peer)?;
                let state = State::Copying(window.own().number);
                let slot = self.peer_request(state, Owner::Nobody, peer, Buffer::EMPTY)?;
                self.requests[slot].source = Rank(rank);
                let (token, memory) = (self.requests.handle(slot), self.transport.network_memory());
                // SAFETY: the caller's contract.
                if !memory.is_some_and(|memory| unsafe { memory.start(peer.0, &copy, token) }) {
                    self.discard(slot);
                    return Ok(false);
                }
                self.one_sided.channels[index].copies += 1;
                self.direct.fetching += 1;
                Ok(true)
            }
        }
    }

    /// The network has ended a copy on the window with this number.
    pub(in crate::engine::messages) fn on_copied(
        &mut self,
        slot: Slot<Request>,
        number: u32,
        has_succeeded: bool,
    ) {
        let Request { source, pattern, .. } = self.requests[slot];
        self.complete(slot, State::Done);
        self.direct.fetching -= 1;
        if !has_succeeded {
            let failure = &mut self.one_sided.windows[number as usize].failure;
            failure.get_or_insert(WindowError::Network(source.0));
        }
        let Some(index) = self.peers[pattern.peer].channel else { return };
        let channel = &mut self.one_sided.channels[index as usize];
        channel.copies -= 1;
        if channel.copies == 0 {
            let mut requests = core::mem::take(&mut channel.after_copies);
            while let Some(request) = requests.pop(&mut self.requests) {
                self.complete(request, State::Done);
            }
        }
    }
}
