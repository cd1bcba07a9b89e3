//! Runs a small blocking collective from its recording: with no request, no posting, and each
//! message taken straight from its slot.
//!
//! A replay sends the packets that a run would, so ranks need not agree on using one. When it cannot
//! go on at once, a run takes over from where it stopped.

use core::num::NonZero;
use core::ptr::NonNull;

use super::Engine;
use super::matching::{Content, Pattern};
use super::operation::Operation;
use super::packet::{Envelope, Packet};
use super::recording::{Action, Move, Recorder, Recording, Spot};
use super::run::{Handover, lay_out};
use super::send::Address;
use crate::buffer::Buffer;
use crate::communicator::Communicator;
use crate::op::Reduction;
use crate::schedule::Plan;
use crate::seam::{Shell, Transport};

/// How far a replay got.
pub(crate) enum Replayed {
    /// It has done nothing, and taken no tag.
    Not,
    /// [`Engine::take_over`] must follow.
    Partly,
    Wholly,
}

/// One call's part in a replay.
struct Replay<'a> {
    moves: &'a [Move],
    /// The input, the output, the schedule's scratch, and the reduction's.
    buffers: [*mut u8; 4],
    reduction: Option<&'a Reduction>,
    envelope: Envelope,
}

impl Replay<'_> {
    #[inline(always)]
    fn at(&self, spot: Spot) -> *mut u8 {
        spot.among(&self.buffers)
    }

    /// The moves whose bits are set, each with its bit.
    #[inline(always)]
    fn each(&self, mut bits: u32) -> impl Iterator<Item = (u32, &Move)> {
        core::iter::from_fn(move || {
            let index = NonZero::new(bits)?.trailing_zeros();
            bits &= bits - 1;
            Some((1 << index, &self.moves[index as usize]))
        })
    }

    /// The state of a replay that stops in round `round` with the moves `left` not made.
    #[cold]
    fn stop(&self, round: usize, left: u32) -> Handover {
        let steps = self.each(left).fold(0, |steps, (_, next)| steps | 1 << next.step);
        let mut served = 0;
        if let Some((bit, Move { action: Action::SendAgain, .. })) = self
            .each(left)
            .find(|(_, next)| matches!(next.action, Action::Send | Action::SendAgain))
        {
            let before = self.moves[..bit.trailing_zeros() as usize].iter().rev();
            served = 1 + before.take_while(|made| made.action == Action::SendAgain).count();
        }
        Handover {
            tag: self.envelope.tag,
            round,
            steps,
            served,
            memory: NonNull::new(self.buffers[2]),
        }
    }
}

impl<S: Shell> Engine<S> {
    /// Replays a blocking collective, and stops waiting for packets when `tired` says so.
    #[inline(always)]
    pub(crate) fn replay<const PROBED: bool>(
        &mut self,
        comm: &Communicator,
        operation: &Operation,
        mut tired: impl FnMut() -> bool,
    ) -> Replayed {
        let recording = self.recordings.find(comm, operation, || {
            let call = operation.call(comm, self.crowded).ok()??;
            let plan = Plan::select(&call, &self.collectives);
            Recorder { call, comm, operation, peers: &self.peers }.record(plan)
        });
        let Some(recording) = recording.filter(|_| self.fault.is_none()) else {
            return Replayed::Not;
        };
        // SAFETY: only another replay changes the recordings.
        let Recording { scratch, laps, moves } = unsafe { recording.as_ref() };
        let reduction = operation.reduction.as_ref();
        let sizes = [*scratch, reduction.map_or(0, Reduction::scratch) as u64];
        let (mut memory, mut temporaries) = (None, [core::ptr::null_mut(); 2]);
        if sizes != [0; 2] {
            let (offsets, total) = lay_out(sizes);
            memory = self.arena.allocate(total as usize);
            let Some(block) = memory else { return Replayed::Not };
            temporaries = offsets.map(|offset| block.as_ptr().wrapping_add(offset as usize));
        }
        let buffers = [operation.input.base, operation.output.base, temporaries[0], temporaries[1]];
        let (context, tag) = (comm.context().for_collectives(), comm.next_tag(false));
        let envelope = Envelope { context, tag, source: comm.rank() };
        let replay = Replay { moves, buffers, reduction, envelope };

        for (round, lap) in laps.iter().enumerate() {
            let mut left = lap.own | lap.receives;
            for (_, send) in replay.each(lap.later_sends) {
                self.transport.anticipate(send.peer, 0);
            }
            for (bit, own) in replay.each(lap.own) {
                if !self.make::<PROBED>(&replay, own) {
                    self.handover = replay.stop(round, left);
                    return Replayed::Partly;
                }
                left ^= bit;
            }
            while left != 0 {
                if !self.receive_one::<PROBED>(&replay, &mut left, &mut tired) {
                    self.handover = replay.stop(round, left);
                    return Replayed::Partly;
                }
            }
        }
        if let Some(memory) = memory {
            // SAFETY: the block is this replay's own.
            unsafe { self.arena.free(memory) };
        }
        Replayed::Wholly
    }

    /// Sends, or does local work. Returns false if a send cannot leave at once.
    #[inline(always)]
    fn make<const PROBED: bool>(&mut self, replay: &Replay, own: &Move) -> bool {
        let (from, len) = (replay.at(own.from), own.len);
        match own.action {
            Action::Send | Action::SendAgain => {
                let to = Address { peer: own.peer, envelope: replay.envelope };
                own.action == Action::SendAgain && self.repeat_short(&to, len.into())
                    || self.send_short::<PROBED>(&to, &Buffer::contiguous(from, len.into()))
            }
            Action::Copy | Action::ReduceLeft | Action::ReduceRight => {
                // SAFETY: a recorded span lies within its buffer.
                unsafe { self.take::<PROBED>(replay, own, from) };
                true
            }
        }
    }

    /// Copies or reduces the bytes that a move works on.
    #[inline(always)]
    unsafe fn take<const PROBED: bool>(&self, replay: &Replay, taker: &Move, bytes: *const u8) {
        // SAFETY: the caller gives as many readable bytes as the move has, its spans lie within
        // their buffers, and the schedule keeps them the same or apart.
        unsafe {
            match taker.action {
                Action::Copy => {
                    self.mover.copy::<PROBED>(replay.at(taker.into), bytes, taker.len as usize)
                }
                _ => self.reduce_into::<PROBED>(replay, taker, bytes),
            }
        }
    }

    /// Not inlined, or every replay would begin by loading the parts of a reduction.
    #[inline(never)]
    unsafe fn reduce_into<const PROBED: bool>(
        &self,
        replay: &Replay,
        taker: &Move,
        bytes: *const u8,
    ) {
        let Some(reduction) = replay.reduction else { return };
        let (with, into) = (replay.at(taker.with).cast_const(), replay.at(taker.into));
        let [left, right] =
            if taker.action == Action::ReduceLeft { [bytes, with] } else { [with, bytes] };
        let (len, scratch) = (taker.len as usize, replay.buffers[3]);
        self.mover.reducing::<PROBED>(
            &self.loans,
            // SAFETY: as for `take`.
            #[inline(always)]
            || unsafe { reduction.apply(left, right, into, len, scratch) },
        );
    }

    /// Deals with one message, which may make one of the receives that are `left`. Returns false
    /// if only a run can go on.
    #[inline(always)]
    fn receive_one<const PROBED: bool>(
        &mut self,
        replay: &Replay,
        left: &mut u32,
        tired: impl FnMut() -> bool,
    ) -> bool {
        if self.has_chores() | self.fault.is_some() {
            return false;
        }
        if !self.unexpected.is_empty() {
            core::hint::cold_path();
            match self.take_stored(replay, *left) {
                None => return false,
                Some(0) => {}
                Some(made) => {
                    *left ^= made;
                    return true;
                }
            }
        }
        let Some(arrival) = self.await_packet::<PROBED>(tired) else { return false };
        let Envelope { context, tag, .. } = replay.envelope;
        if Packet::parse_short(arrival.header)
            .is_some_and(|it| (it.context, it.tag) == (context, tag))
            && let Some((bit, receive)) = replay.each(*left).find(|(_, it)| it.peer == arrival.peer)
            && receive.len as usize == arrival.len
        {
            // SAFETY: the arrival has that many bytes, and is not yet released.
            unsafe { self.take::<PROBED>(replay, receive, arrival.payload) };
            self.transport.release(&arrival);
            self.repay(arrival.peer, arrival.len as u64);
            *left ^= bit;
        } else {
            core::hint::cold_path();
            self.handle(&{ arrival });
        }
        true
    }

    /// Makes the first receive whose message came early, and gives its bit, or 0 if there is none.
    /// Gives `None` if that message is not simply the expected bytes.
    #[inline(never)]
    fn take_stored(&mut self, replay: &Replay, left: u32) -> Option<u32> {
        for (bit, receive) in replay.each(left) {
            let pattern = Pattern::of(receive.peer, &replay.envelope);
            let Some(slot) = self.unexpected.find(&pattern) else { continue };
            let message = &self.unexpected.messages[slot];
            let Content::Stored { bytes, filled } = message.content else { return None };
            if filled != message.size || filled != receive.len.into() {
                return None;
            }
            self.unexpected.unlink(slot);
            self.unexpected.messages.remove(slot);
            // SAFETY: the block was the message's own, and has that many bytes.
            unsafe {
                self.take::<true>(replay, receive, bytes.as_ptr());
                self.arena.free(bytes);
            }
            self.repay(receive.peer, filled);
            return Some(bit);
        }
        Some(0)
    }
}
