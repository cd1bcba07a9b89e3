//! The origin's end: issuing operations, and taking their answers.

use super::{Contents, Label, Messages};
use crate::Error;
use crate::buffer::Buffer;
use crate::engine::messages::Mover;
use crate::engine::messages::request::{Owner, Request, State};
use crate::error::WindowError;
use crate::rank::{Peer, Rank};
use crate::seam::{Shell, Transport};
use crate::store::Slot;
use crate::window::{PartState, Record, Route};

/// What a request that awaits an answer counts for in `window_backlog`, besides the answer.
const REQUEST_BYTES: u64 = size_of::<Request>() as u64;

impl<S: Shell> Messages<S> {
    /// The most bytes of operand, or of answer, that one record to `peer` should have.
    #[inline(always)]
    pub(crate) fn record_limit(&self, peer: Peer) -> u64 {
        let packet = self.peers[peer].limits.fragment as u64 - Record::PREFIX;
        self.one_sided.settings.window_batch.min(packet)
    }

    /// Sends a record, or gathers it with others. The operand is free when this returns, and the
    /// result after a [flush](super::flush). `will_flush` says that the epoch ends with a remote one.
    /// Says whether the caller should flush now, because too much is under way.
    ///
    /// # Safety
    /// Both buffers have as many bytes as the record says, and are valid for that long.
    #[inline(always)]
    pub(crate) unsafe fn issue(
        &mut self,
        (part, will_flush): (&PartState, bool),
        record: &Record,
        operand: &Buffer,
        result: Buffer,
    ) -> Result<bool, Error> {
        if let Some(fault) = &self.fault {
            return Err(*fault);
        }
        let (peer, index) = (part.peer, self.channel_to(part.peer)?);
        let (prefix, len) = (record.prefix_bytes(), record.operand_bytes());
        let (wanted, channel) = (record.answer_bytes(), &mut self.one_sided.channels[index]);
        // An operation that may be the only one does not wait for company, and neither does a large
        // one. Across nodes a packet costs so much that a put does wait, if only for its flush.
        let is_first = !core::mem::replace(&mut channel.has_issued, true);
        let is_lone = match wanted {
            0 => is_first && matches!(part.route, Route::Node(..)),
            _ => channel.awaiting.is_empty(),
        };
        let is_due = is_lone || 2 * (len + wanted) as u64 > self.record_limit(peer);
        let confirms = wanted == 0 && is_lone && will_flush;
        let answer = (wanted + usize::from(confirms)) as u32;
        let far = operand.dense().filter(|_| {
            is_due && self.mover.copier.suits_far(len) && self.transport.is_far(peer.0)
        });
        // SAFETY: the caller's contract, and the place has room for the prefix and the operand.
        let fill = |mover: &Mover<_>, _: &_, place: *mut u8| unsafe {
            record.emit(place);
            match far {
                Some(from) => mover.stream(place.add(prefix), from, len),
                None => mover.gather(place.add(prefix), operand, 0, len),
            }
        };
        let label = Label { contents: Contents::Operations { answer }, len: (prefix + len) as u32 };
        let into = (wanted != 0).then_some(result);
        self.ask(
            (peer, index),
            (answer, into),
            #[inline(always)]
            |this| match is_due {
                true => this.send_parcel(peer, label, fill),
                false => this.gather((peer, index), (label.len, answer), fill),
            },
        )?;
        let channel = &self.one_sided.channels[index];
        let awaited =
            channel.asked - channel.answered + u64::from(channel.requests) * REQUEST_BYTES;
        Ok(channel.queue.bytes + awaited > self.one_sided.settings.window_backlog)
    }

    /// Runs `send`, which asks the peer for an answer of `wanted` bytes. They go `into` a buffer,
    /// unless they only confirm what came before.
    #[inline(always)]
    pub(super) fn ask(
        &mut self,
        (peer, index): (Peer, usize),
        (wanted, into): (u32, Option<Buffer>),
        send: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut request = None;
        if let Some(into) = into {
            request = Some(self.peer_request(State::AwaitingAnswer, Owner::Nobody, peer, into)?);
        }
        send(self).inspect_err(|_| request.into_iter().for_each(|slot| self.discard(slot)))?;
        if let Some(slot) = request {
            self.await_answer(index, slot, wanted);
        }
        let channel = &mut self.one_sided.channels[index];
        (channel.asked, channel.is_unconfirmed) = (channel.asked + u64::from(wanted), wanted == 0);
        Ok(())
    }

    /// Gives a request the next `wanted` bytes that are asked for.
    #[inline(always)]
    pub(super) fn await_answer(&mut self, index: usize, slot: Slot<Request>, wanted: u32) {
        let (channel, request) = (&mut self.one_sided.channels[index], &mut self.requests[slot]);
        (request.posting, request.wanted) = (channel.asked, wanted.into());
        channel.awaiting.push(&mut self.requests, slot);
        channel.requests += 1;
    }

    #[inline(never)]
    pub(super) fn on_answer(
        &mut self,
        peer: Peer,
        bytes: &[u8],
        by_helper: bool,
    ) -> Result<(), Error> {
        let index = self.channel_to(peer)?;
        let channel = &mut self.one_sided.channels[index];
        let (start, end) = (channel.answered, channel.answered + bytes.len() as u64);
        if end > channel.asked {
            return Err(Error::BadPacket(peer.0));
        }
        (channel.answered, channel.was_away) = (end, by_helper);
        let mut next = channel.awaiting.first();
        while let Some(slot) = next {
            let Request { posting, wanted, moved, .. } = self.requests[slot];
            let Some(rest) = bytes.get((posting + moved - start) as usize..) else { break };
            let len = rest.len().min((wanted - moved) as usize);
            // SAFETY: the bytes are readable, and the buffer's owner keeps it writable for all of them.
            unsafe {
                self.mover.scatter::<true>(
                    &self.requests[slot].buffer,
                    moved,
                    rest.as_ptr(),
                    len,
                    0,
                )
            };
            self.requests[slot].moved += len as u64;
            if moved + (len as u64) < wanted {
                break;
            }
            let channel = &mut self.one_sided.channels[index];
            channel.awaiting.remove(&mut self.requests, slot);
            (next, channel.requests) = (channel.awaiting.first(), channel.requests - 1);
            if wanted == 0 && channel.copies != 0 {
                channel.after_copies.push(&mut self.requests, slot);
            } else {
                self.complete(slot, State::Done);
            }
        }
        Ok(())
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
