//! The origin's end: issuing operations, and learning that they are complete.

use super::{Contents, Messages};
use crate::Error;
use crate::buffer::Buffer;
use crate::communicator::Context;
use crate::engine::messages::matching::Pattern;
use crate::engine::messages::request::{Owner, Request, RequestId, State};
use crate::error::WindowError;
use crate::rank::{Peer, Rank};
use crate::seam::{Phase, RemoteCopy, Shell, Transport};
use crate::store::Slot;
use crate::window::{PartState, Record, Route, WindowState};

/// What a request that awaits an answer counts for in `window_backlog`, besides the answer.
const REQUEST_BYTES: u64 = size_of::<Request>() as u64;

impl<S: Shell> Messages<S> {
    /// The most bytes of operand, or of answer, that one record to `peer` should have.
    pub(crate) fn record_limit(&self, peer: Peer) -> u64 {
        let packet = self.peers[peer].limits.fragment as u64 - Record::PREFIX;
        self.one_sided.settings.window_batch.min(packet)
    }

    /// Sends a record, or gathers it with others. The operand is free when this returns, and the
    /// result once a [flush](Self::start_flush) has completed. Says whether the caller should flush
    /// now, because too much is under way.
    ///
    /// # Safety
    /// Both buffers have as many bytes as the record says, and are valid for that long.
    #[inline(always)]
    pub(crate) unsafe fn issue(
        &mut self,
        peer: Peer,
        record: &Record,
        operand: &Buffer,
        result: Buffer,
    ) -> Result<bool, Error> {
        self.fault.map_or(Ok(()), Err)?;
        let index = self.channel_to(peer)?;
        let (prefix, len) = (record.prefix_bytes(), record.operand_bytes());
        let answer = record.answer_bytes();
        // SAFETY: the caller's contract, and the place has room for the prefix and the operand.
        let fill = |mover: &super::super::Mover<_>, _: &_, place: *mut u8| unsafe {
            record.emit(place);
            mover.gather(place.add(prefix), operand, 0, len);
        };
        // A lone question should not wait for company, and a large record has no need of any.
        let is_due = answer != 0 && self.one_sided.channels[index].awaiting.is_empty()
            || 2 * (len + answer) as u64 > self.record_limit(peer);
        let sizes = ((prefix + len) as u32, answer as u32);
        let send = |this: &mut Self| this.gather((peer, index), sizes, is_due, fill);
        match answer {
            0 => send(self)?,
            _ => _ = self.ask(peer, Owner::Nobody, (result, answer as u64), send)?,
        }
        let channel = &mut self.one_sided.channels[index];
        channel.is_unconfirmed = answer == 0;
        Ok(channel.queue.bytes + channel.awaited > self.one_sided.settings.window_backlog)
    }

    /// Runs `send`, which asks `peer` for `wanted` bytes, and gives the request that takes them.
    #[inline(always)]
    pub(super) fn ask(
        &mut self,
        peer: Peer,
        owner: Owner,
        (into, wanted): (Buffer, u64),
        send: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<RequestId, Error> {
        let index = self.channel_to(peer)?;
        let slot = self.window_request(State::AwaitingAnswer, owner, peer, into)?;
        send(self).inspect_err(|_| self.discard(slot))?;
        self.requests[slot].wanted = wanted;
        let channel = &mut self.one_sided.channels[index];
        channel.awaiting.push(&mut self.requests, slot);
        channel.awaited += wanted + REQUEST_BYTES;
        channel.is_unconfirmed &= wanted == 0;
        Ok(self.id(slot))
    }

    #[inline(always)]
    pub(super) fn window_request(
        &mut self,
        state: State,
        owner: Owner,
        peer: Peer,
        buffer: Buffer,
    ) -> Result<Slot<Request>, Error> {
        self.new_request(state, owner, Pattern { context: Context::WORLD, peer, tag: 0 }, buffer)
    }

    /// Gives a request that completes when all operations to `peer` have done so here, and with
    /// `is_remote` at the peer too.
    pub(crate) fn start_flush(&mut self, peer: Peer, is_remote: bool) -> Result<RequestId, Error> {
        let Some(index) = self.peers[peer].channel else { return Ok(RequestId::COMPLETE) };
        let channel = &self.one_sided.channels[index as usize];
        let request = if is_remote && channel.is_unconfirmed {
            self.ask(peer, Owner::Caller, (Buffer::EMPTY, 1), |this| {
                match this.one_sided.channels[index as usize].queue.end_batch() {
                    true => Ok(()),
                    false => this.send_word(peer, Contents::Operations { answer: 1 }),
                }
            })?
        } else if !channel.awaiting.is_empty() {
            self.ask(peer, Owner::Caller, (Buffer::EMPTY, 0), |_| Ok(()))?
        } else if channel.copies != 0 {
            let state = State::AwaitingAnswer;
            let slot = self.window_request(state, Owner::Caller, peer, Buffer::EMPTY)?;
            self.finish_answer(index as usize, slot);
            self.id(slot)
        } else {
            return Ok(RequestId::COMPLETE);
        };
        self.send_batch(peer);
        Ok(request)
    }

    /// Sends what has been gathered for `peer`, and says whether all of it has left.
    pub(crate) fn send_batch(&mut self, peer: Peer) -> bool {
        if self.peers[peer].has_parcels {
            self.flush(peer);
        }
        !self.peers[peer].has_parcels
    }

    /// The next rank of a window, from the channel at `*from` on, with which anything is incomplete.
    pub(crate) fn next_incomplete(&self, window: &WindowState, from: &mut usize) -> Option<Peer> {
        self.one_sided.channels[*from..].iter().find_map(|channel| {
            *from += 1;
            let is_incomplete =
                channel.is_unconfirmed || !channel.awaiting.is_empty() || channel.copies != 0;
            (is_incomplete && window.comm.group().has(channel.peer)).then_some(channel.peer)
        })
    }

    pub(super) fn on_answer(
        &mut self,
        peer: Peer,
        mut bytes: &[u8],
        by_helper: bool,
    ) -> Result<(), Error> {
        let index = self.channel_to(peer)?;
        self.one_sided.channels[index].was_away = by_helper;
        while let Some(slot) = self.one_sided.channels[index].awaiting.first() {
            let Request { wanted, moved, .. } = self.requests[slot];
            let own;
            (own, bytes) = bytes.split_at(bytes.len().min((wanted - moved) as usize));
            // SAFETY: the bytes are readable.
            unsafe { self.deliver(slot, own.as_ptr(), own.len()) };
            self.requests[slot].moved += own.len() as u64;
            if self.requests[slot].moved < wanted {
                break;
            }
            let channel = &mut self.one_sided.channels[index];
            channel.awaiting.remove(&mut self.requests, slot);
            channel.awaited -= wanted + REQUEST_BYTES;
            self.finish_answer(index, slot);
        }
        if bytes.is_empty() { Ok(()) } else { Err(Error::BadPacket(peer.0)) }
    }

    /// A request that the caller waits for also stands for the copies before it.
    fn finish_answer(&mut self, channel: usize, slot: Slot<Request>) {
        let channel = &mut self.one_sided.channels[channel];
        if channel.copies != 0 && matches!(self.requests[slot].owner, Owner::Caller) {
            channel.after_copies.push(&mut self.requests, slot);
        } else {
            self.complete(slot, State::Done);
        }
    }

    pub(super) fn on_refusal(&mut self, peer: Peer, number: u32, body: &[u8]) -> Result<(), Error> {
        let mut note = || {
            let [address, bytes] = bytemuck::try_pod_read_unaligned::<[u64; 2]>(body).ok()?;
            let entry = self.one_sided.windows.get_mut(number as usize)?;
            let state = entry.state.as_ref()?;
            let (window, Rank(rank)) = (state.id(), state.comm.group().find(peer)?);
            entry.failure.get_or_insert(WindowError::Unattached { window, rank, address, bytes });
            Some(())
        };
        note().ok_or(Error::BadPacket(peer.0))
    }
}

/// Copies that need nothing from the target's engine.
impl<S: Shell> Messages<S> {
    /// The fewest contiguous bytes that are better copied than sent to the part's owner just now.
    /// Within a node that is any number while the owner is away, so that it is not disturbed.
    #[inline(always)]
    pub(crate) fn copy_min(&mut self, part: &PartState, is_one_run: bool) -> Option<u64> {
        match part.route {
            Route::None => None,
            Route::Network(_) => self.one_sided.settings.window_network_min,
            Route::Node(..) => {
                let min = self.one_sided.settings.window_copy_min?;
                let channel = self.peers[part.peer].channel;
                let channel = channel.map(|index| &self.one_sided.channels[index as usize]);
                let was_away = !self.settings.helper || channel.is_some_and(|it| it.was_away);
                Some(if is_one_run && was_away && self.is_away(part.peer) { 0 } else { min })
            }
        }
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
                let slot = self.window_request(state, Owner::Nobody, peer, Buffer::EMPTY)?;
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
            let mut flushes = core::mem::take(&mut channel.after_copies);
            while let Some(flush) = flushes.pop(&mut self.requests) {
                self.complete(flush, State::Done);
            }
        }
    }
}
