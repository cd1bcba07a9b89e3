//! Runs a small blocking collective from its recording: with no request, no posting, and each
//! message taken straight from its slot.
//!
//! A replay sends the packets that a run would, so ranks need not agree on using one. When it cannot
//! go on at once, a run takes over from where it stopped.

use core::num::NonZero;
use core::ptr::NonNull;

use super::Executor;
use super::operation::Operation;
use super::recording::{Action, Move, Recording, RecordingBuilder, SpanStart};
use super::run::{Handover, lay_out};
use crate::buffer::Buffer;
use crate::communicator::Communicator;
use crate::engine::messages::{Address, Envelope, Messages, Pattern};
use crate::op::Reduction;
use crate::schedule::Plan;
use crate::seam::Shell;

/// How far a replay got.
pub(crate) enum Replayed {
    /// It has done nothing, and taken no tag.
    Not,
    /// [`Executor::take_over`] must follow.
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
    fn at(&self, start: SpanStart) -> *mut u8 {
        start.among(&self.buffers)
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

impl Executor {
    /// Replays a blocking collective, and stops waiting for packets when `give_up` says so.
    #[inline(always)]
    pub(in crate::engine) fn replay<S: Shell, const PROBED: bool>(
        &mut self,
        messages: &mut Messages<S>,
        comm: &Communicator,
        operation: &Operation,
        mut give_up: impl FnMut() -> bool,
    ) -> Replayed {
        let recording = self.recordings.find(comm, operation, || {
            let call = operation.call(comm, self.crowded).ok()??;
            let plan = Plan::select(&call, &self.settings);
            let short_limit = &|peer| messages.short_limit(peer);
            RecordingBuilder { call, comm, operation, short_limit }.record(plan)
        });
        let Some(recording) = recording.filter(|_| messages.fault().is_none()) else {
            return Replayed::Not;
        };
        // SAFETY: only another replay changes the recordings.
        let Recording { scratch, rounds, moves } = unsafe { recording.as_ref() };
        let reduction = operation.reduction.as_ref();
        let sizes = [*scratch, reduction.map_or(0, Reduction::scratch) as u64];
        let (mut memory, mut temporaries) = (None, [core::ptr::null_mut(); 2]);
        if sizes != [0; 2] {
            let (offsets, total) = lay_out(sizes);
            memory = messages.allocate(total).ok();
            let Some(block) = memory else { return Replayed::Not };
            temporaries = offsets.map(|offset| block.as_ptr().wrapping_add(offset as usize));
        }
        let buffers = [operation.input.base, operation.output.base, temporaries[0], temporaries[1]];
        let (context, tag) = (comm.context().for_collectives(), comm.next_tag(false));
        let envelope = Envelope { context, tag, source: comm.own_rank() };
        let replay = Replay { moves, buffers, reduction, envelope };

        for (round, recorded) in rounds.iter().enumerate() {
            let mut left = recorded.own | recorded.receives;
            for (_, send) in replay.each(recorded.later_sends) {
                messages.anticipate_short(send.peer);
            }
            for (bit, own) in replay.each(recorded.own) {
                if !replay.make::<S, PROBED>(messages, own) {
                    self.handover = replay.stop(round, left);
                    return Replayed::Partly;
                }
                left ^= bit;
            }
            while left != 0 {
                if !replay.receive_one::<S, PROBED>(messages, &mut left, &mut give_up) {
                    self.handover = replay.stop(round, left);
                    return Replayed::Partly;
                }
            }
        }
        if let Some(memory) = memory {
            // SAFETY: the block is this replay's own.
            unsafe { messages.free(memory) };
        }
        Replayed::Wholly
    }
}

impl Replay<'_> {
    /// Sends, or does local work. Returns false if a send cannot leave at once.
    #[inline(always)]
    fn make<S: Shell, const PROBED: bool>(&self, messages: &mut Messages<S>, own: &Move) -> bool {
        let (from, len) = (self.at(own.from), own.len);
        match own.action {
            Action::Send | Action::SendAgain => {
                let to = Address { peer: own.peer, envelope: self.envelope };
                own.action == Action::SendAgain && messages.repeat_short(&to, len.into())
                    || messages.send_short::<PROBED>(&to, &Buffer::contiguous(from, len.into()))
            }
            Action::Copy | Action::ReduceLeft | Action::ReduceRight => {
                // SAFETY: a recorded span lies within its buffer.
                unsafe { self.take::<S, PROBED>(messages, own, from) };
                true
            }
        }
    }

    /// Copies or reduces the bytes that a move works on.
    #[inline(always)]
    unsafe fn take<S: Shell, const PROBED: bool>(
        &self,
        messages: &Messages<S>,
        taker: &Move,
        bytes: *const u8,
    ) {
        // SAFETY: the caller gives as many readable bytes as the move has, its spans lie within
        // their buffers, and the schedule keeps them the same or apart.
        unsafe {
            match taker.action {
                Action::Copy => {
                    messages.mover().copy::<PROBED>(self.at(taker.into), bytes, taker.len as usize)
                }
                _ => self.reduce_into::<S, PROBED>(messages, taker, bytes),
            }
        }
    }

    /// Not inlined, or every replay would begin by loading the parts of a reduction.
    #[inline(never)]
    unsafe fn reduce_into<S: Shell, const PROBED: bool>(
        &self,
        messages: &Messages<S>,
        taker: &Move,
        bytes: *const u8,
    ) {
        let Some(reduction) = self.reduction else { return };
        let (with, into) = (self.at(taker.with).cast_const(), self.at(taker.into));
        let [left, right] =
            if taker.action == Action::ReduceLeft { [bytes, with] } else { [with, bytes] };
        let (len, scratch) = (taker.len as usize, self.buffers[3]);
        messages.reducing::<PROBED>(
            // SAFETY: as for `take`.
            #[inline(always)]
            || unsafe { reduction.apply(left, right, into, len, scratch) },
        );
    }

    /// Deals with one message, which may make one of the receives that are `left`. Returns false
    /// if only a run can go on.
    #[inline(always)]
    fn receive_one<S: Shell, const PROBED: bool>(
        &self,
        messages: &mut Messages<S>,
        left: &mut u32,
        give_up: impl FnMut() -> bool,
    ) -> bool {
        if messages.needs_poll() {
            return false;
        }
        if messages.has_unexpected() {
            core::hint::cold_path();
            match self.take_unexpected(messages, *left) {
                None => return false,
                Some(0) => {}
                Some(made) => {
                    *left ^= made;
                    return true;
                }
            }
        }
        messages.take_next_short::<PROBED>(
            &self.envelope,
            give_up,
            #[inline(always)]
            |messages, peer, bytes, len| {
                let found = self.each(*left).find(|(_, it)| it.peer == peer);
                let Some((bit, receive)) = found.filter(|(_, it)| it.len as usize == len) else {
                    return false;
                };
                // SAFETY: the message has as many bytes as the move.
                unsafe { self.take::<S, PROBED>(messages, receive, bytes) };
                *left ^= bit;
                true
            },
        )
    }

    /// Makes the first receive whose message came early, and gives its bit, or 0 if there is none.
    /// Gives `None` if that message is not simply the expected bytes.
    #[inline(never)]
    fn take_unexpected<S: Shell>(&self, messages: &mut Messages<S>, left: u32) -> Option<u32> {
        for (bit, receive) in self.each(left) {
            let pattern = Pattern::of(receive.peer, &self.envelope);
            // SAFETY: the message has as many bytes as the move.
            let take =
                |messages: &_, bytes| unsafe { self.take::<S, true>(messages, receive, bytes) };
            if messages.take_unexpected(&pattern, receive.len.into(), take)? {
                return Some(bit);
            }
        }
        Some(0)
    }
}
