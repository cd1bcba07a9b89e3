//! Runs a small blocking collective from its recording: with no request, no posting, and each
//! message taken straight from its slot.
//!
//! A replay sends the packets that a run would, so ranks need not agree on using one. When it cannot
//! go on at once, a run takes over from where it stopped.

use core::num::NonZero;
use core::ptr::NonNull;

use super::Executor;
use super::operation::Operation;
use super::recording::{Action, Move, RecordingBuilder, SpanStart, Unrecorded};
use super::run::{Handover, lay_out};
use crate::buffer::Buffer;
use crate::communicator::Communicator;
use crate::engine::messages::{Address, Envelope, Messages, Pattern};
use crate::op::Reduction;
use crate::rank::Peer;
use crate::schedule::{MAX_STEPS, Plan};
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
    /// Those of the current round.
    moves: &'a [Move],
    /// The input, the output, the schedule's scratch, and the reduction's.
    buffers: &'a [*mut u8; 4],
    reduction: Option<&'a Reduction>,
    envelope: Envelope,
}

/// Receives of the current round, with a bit for each.
struct Receives {
    left: u32,
    /// Those whose message may be among the unexpected ones. Looking for all that are left after
    /// each packet would cost a wide round more than its requests cost a run.
    maybe_early: u32,
}

impl Replay<'_> {
    #[inline(always)]
    fn at(&self, start: SpanStart) -> *mut u8 {
        start.among(self.buffers)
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

    /// The state of a replay that stops in round `round` with the moves `steps` not made. If the
    /// first of its own is a send to many, `served` of them have been sent to.
    #[cold]
    fn stop(&self, round: usize, steps: u32, served: usize) -> Handover {
        let (tag, memory) = (self.envelope.tag, NonNull::new(self.buffers[2]));
        Handover { tag, round, steps, served, memory }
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
        let recording = self.recordings.find(comm, operation, |pools| {
            let call = operation.call(comm).ok().flatten();
            let call = call.ok_or(Unrecorded::Unsuitable)?;
            let plan = Plan::select(&call, &self.settings);
            let short_limit = &|peer| messages.short_limit(peer);
            RecordingBuilder { call, comm, operation, short_limit }.record(plan, pools)
        });
        let Some(recording) = recording.filter(|_| messages.fault().is_none()) else {
            return Replayed::Not;
        };
        let reduction = operation.reduction.as_ref();
        let sizes = [recording.scratch, reduction.map_or(0, Reduction::scratch) as u64];
        let (mut memory, mut temporaries) = (None, [core::ptr::null_mut(); 2]);
        if sizes != [0; 2] {
            let (offsets, total) = lay_out(sizes);
            memory = messages.allocate(total).ok();
            let Some(block) = memory else { return Replayed::Not };
            temporaries = offsets.map(|offset| block.as_ptr().wrapping_add(offset as usize));
        }
        let buffers =
            &[operation.input.base, operation.output.base, temporaries[0], temporaries[1]];
        let (context, tag) = (comm.context().for_collectives(), comm.next_tag(false));
        let envelope = Envelope { context, tag, source: comm.own_rank() };

        // SAFETY: only another replay clears the pools.
        for (round, recorded) in unsafe { recording.rounds.get() }.iter().enumerate() {
            // SAFETY: as above.
            let moves = unsafe { recorded.moves.get() };
            let replay = Replay { moves, buffers, reduction, envelope };
            let mut left = recorded.own | recorded.receives;
            for (_, send) in replay.each(recorded.later_sends) {
                messages.anticipate_short(send.peer);
            }
            for (bit, own) in replay.each(recorded.own) {
                if let Err(served) = replay.make::<S, PROBED>(messages, own) {
                    self.handover = replay.stop(round, left, served);
                    return Replayed::Partly;
                }
                left ^= bit;
            }
            let mut receives = Receives { left, maybe_early: left };
            while receives.left != 0 {
                if !replay.receive_one::<S, PROBED>(messages, &mut receives, &mut give_up) {
                    self.handover = replay.stop(round, receives.left, 0);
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
    /// Sends, or does local work. If a send cannot leave at once, says how many of the move's have.
    #[inline(always)]
    fn make<S: Shell, const PROBED: bool>(
        &self,
        messages: &mut Messages<S>,
        own: &Move,
    ) -> Result<(), usize> {
        let from = self.at(own.from);
        let buffer = || Buffer::contiguous(from, own.len.into());
        match own.action {
            Action::Send => {
                let to = Address { peer: own.peer, envelope: self.envelope };
                messages.send_short::<PROBED>(&to, &buffer()).then_some(()).ok_or(0)
            }
            Action::SendMany => {
                // SAFETY: the pools are not cleared during a replay.
                let readers = unsafe { own.readers.get() };
                send_many::<S, PROBED>(messages, readers, self.envelope, &buffer())
            }
            Action::Copy | Action::ReduceLeft | Action::ReduceRight => {
                // SAFETY: a recorded span lies within its buffer.
                unsafe { self.take::<S, PROBED>(messages, own, from) };
                Ok(())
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

    /// Deals with one message, which may make one of the receives. Returns false if only a run can
    /// go on.
    #[inline(always)]
    fn receive_one<S: Shell, const PROBED: bool>(
        &self,
        messages: &mut Messages<S>,
        receives: &mut Receives,
        give_up: impl FnMut() -> bool,
    ) -> bool {
        if messages.needs_poll() {
            return false;
        }
        let Receives { left, maybe_early } = receives;
        if messages.has_unexpected() && *left & *maybe_early != 0 {
            core::hint::cold_path();
            let made = self.take_unexpected(messages, *left & *maybe_early);
            let Some((looked_for, made)) = made else { return false };
            (*left, *maybe_early) = (*left ^ made, *maybe_early & !looked_for);
            return true;
        }
        let waiting = *left;
        messages.take_next_short::<PROBED>(
            &self.envelope,
            give_up,
            #[inline(always)]
            |messages, peer, bytes, len| {
                let found = self.each(waiting).find(|(_, it)| it.peer == peer);
                let Some((bit, receive)) = found.filter(|(_, it)| it.len as usize == len) else {
                    return false;
                };
                // SAFETY: the message has as many bytes as the move.
                unsafe { self.take::<S, PROBED>(messages, receive, bytes) };
                *left ^= bit;
                true
            },
            |peer| {
                let from_peer = self.each(waiting).filter(|(_, it)| it.peer == peer);
                from_peer.for_each(|(bit, _)| *maybe_early |= bit);
            },
        )
    }

    /// Looks for the messages of `receives` until one has come early, and takes it. Gives the bits of
    /// those that it looked for, and of the one that it made, if any. Gives `None` if that message is
    /// not simply the expected bytes.
    #[inline(never)]
    fn take_unexpected<S: Shell>(
        &self,
        messages: &mut Messages<S>,
        receives: u32,
    ) -> Option<(u32, u32)> {
        for (bit, receive) in self.each(receives) {
            let pattern = Pattern::of(receive.peer, &self.envelope);
            // SAFETY: the message has as many bytes as the move.
            let take =
                |messages: &_, bytes| unsafe { self.take::<S, true>(messages, receive, bytes) };
            if messages.take_unexpected(&pattern, receive.len.into(), take)? {
                return Some((bit | (bit - 1), bit));
            }
        }
        Some((receives, 0))
    }
}

/// Writes the bytes once for all the readers that can share a slot. If a send cannot leave at once,
/// says how many have.
#[inline(never)]
fn send_many<S: Shell, const PROBED: bool>(
    messages: &mut Messages<S>,
    readers: &[Peer],
    envelope: Envelope,
    from: &Buffer,
) -> Result<(), usize> {
    for (served, &peer) in readers.iter().enumerate() {
        // As for single sends, the slots of a round's worth are fetched side by side.
        if served % MAX_STEPS == 0 {
            let next = readers[served..].iter().take(MAX_STEPS).skip(1);
            next.for_each(|&peer| messages.anticipate_short(peer));
        }
        let to = Address { peer, envelope };
        let is_repeated = served != 0 && messages.repeat_short(&to, from.len);
        if !is_repeated && !messages.send_short::<PROBED>(&to, from) {
            return Err(served);
        }
    }
    Ok(())
}
