//! Runs a small collective from its recording: with no request for any message, no posting, and each
//! message taken straight from its slot.
//!
//! A replay sends the packets that a run would, so ranks need not agree on using one. When it cannot
//! go on, a run takes over from where it stopped.

use core::num::NonZero;
use core::ops::Range;
use core::ptr::NonNull;

use super::Executor;
use super::operation::Operation;
use super::recording::{
    Action, Move, Pooled, RecordedRound, RecordingBuilder, SpanStart, Unrecorded,
};
use super::run::{Handover, lay_out};
use crate::buffer::Buffer;
use crate::communicator::Communicator;
use crate::engine::messages::{Address, Envelope, Flow, Messages, Parent, Pattern, RequestId};
use crate::op::Reduction;
use crate::rank::Peer;
use crate::schedule::MAX_STEPS;
use crate::seam::{MIN_FRAGMENT, Phase, Shell};

/// How far the replay of a blocking call got.
pub(crate) enum Replayed {
    /// It has done nothing, and taken no tag.
    Not,
    /// A run has taken over.
    Partly(RequestId),
    Wholly,
}

/// One call's part in a replay.
pub(super) struct Replay {
    rounds: Pooled<RecordedRound>,
    /// The input, the output, the schedule's scratch, and the reduction's.
    buffers: [*mut u8; 4],
    pub envelope: Envelope,
}

/// Where a replay has come to.
#[derive(Clone, Copy)]
pub(super) struct Position {
    pub round: usize,
    /// A bit for each step of the round that is not done, or none if the round has not begun.
    pub steps: u32,
    /// The receives whose message may be among the unexpected ones. Looking for all that are left after
    /// each packet would cost a wide round more than its requests cost a run.
    pub maybe_early: u32,
    /// If the first step that is left is a send to many, how many have been sent to.
    pub served: usize,
}

impl Position {
    pub(super) const START: Self = Self { round: 0, steps: 0, maybe_early: 0, served: 0 };
}

/// How long a replay waits for messages.
pub(super) enum Patience<'a, F> {
    /// It spins until this says to give up, or the engine has other work.
    Until(F),
    /// It looks at so many that have come, and counts them off.
    Messages(&'a mut u32),
}

pub(super) enum Stop {
    Finished,
    /// For a message, and it can go on later.
    Waiting,
    /// Only a run can go on.
    Stuck,
}

/// The round that a replay is in.
#[derive(Clone, Copy)]
struct Playing<'a> {
    moves: &'a [Move],
    buffers: &'a [*mut u8; 4],
    reduction: Option<&'a Reduction>,
    envelope: Envelope,
}

impl Executor {
    /// Replays a blocking collective, and stops waiting for packets when `give_up` says so.
    #[inline(always)]
    pub(in crate::engine) fn replay<S: Shell, const PROBED: bool>(
        &mut self,
        messages: &mut Messages<S>,
        comm: &Communicator,
        operation: &Operation,
        give_up: impl FnMut() -> bool,
    ) -> Replayed {
        if self.has_paused() {
            self.end_pause(messages);
        }
        let Some(mut replay) = self.prepare(messages, comm, operation) else {
            return Replayed::Not;
        };
        replay.envelope.tag = comm.next_tag(false);
        let (reduction, mut position) = (operation.reduction.as_ref(), Position::START);
        match replay.proceed::<S, PROBED>(
            messages,
            reduction,
            &mut position,
            Patience::Until(give_up),
        ) {
            Stop::Finished => {
                replay.end(messages);
                Replayed::Wholly
            }
            // After a failure, starting the call again reports it.
            Stop::Waiting | Stop::Stuck => self
                .take_over(messages, (comm, operation), replay.handover(position, None))
                .map_or(Replayed::Not, Replayed::Partly),
        }
    }

    /// All but the tag of a call's replay, if it can have one. No replay is paused.
    #[inline(always)]
    pub(super) fn prepare<S: Shell>(
        &mut self,
        messages: &mut Messages<S>,
        comm: &Communicator,
        operation: &Operation,
    ) -> Option<Replay> {
        let serial = comm.serial(&mut self.serials);
        let recording = self.recordings.find(serial, operation, |pools| {
            let call = operation.call(comm).ok().flatten();
            let call = call.ok_or(Unrecorded::Unsuitable)?;
            let plan = self.plans.select(&call, &self.settings, serial);
            let short_limit = &|peer| messages.short_limit(peer);
            RecordingBuilder { call, comm, operation, short_limit }.record(plan, pools)
        });
        let recording = recording.filter(|_| messages.fault().is_none())?;
        let own = operation.reduction.as_ref().map_or(0, Reduction::scratch) as u64;
        let mut temporaries = [core::ptr::null_mut(); 2];
        if [recording.scratch, own] != [0; 2] {
            let (offsets, total) = lay_out([recording.scratch, own]);
            let block = messages.allocate(total).ok()?;
            temporaries = offsets.map(|offset| block.as_ptr().wrapping_add(offset as usize));
        }
        let ([input, output], context) = (operation.origins(), comm.context().for_collectives());
        Some(Replay {
            rounds: recording.rounds,
            buffers: [input, output, temporaries[0], temporaries[1]],
            envelope: Envelope { context, tag: 0, source: comm.own_rank() },
        })
    }
}

impl Replay {
    /// Goes on from `position`, as far as it can.
    #[inline(always)]
    pub(super) fn proceed<S: Shell, const PROBED: bool>(
        &self,
        messages: &mut Messages<S>,
        reduction: Option<&Reduction>,
        position: &mut Position,
        mut patience: Patience<impl FnMut() -> bool>,
    ) -> Stop {
        // SAFETY: the pools are cleared only by `prepare`, when no other replay is under way.
        while let Some(recorded) = unsafe { self.rounds.get() }.get(position.round) {
            // SAFETY: as above.
            let (moves, buffers) = (unsafe { recorded.moves.get() }, &self.buffers);
            let round = Playing { moves, buffers, reduction, envelope: self.envelope };
            if position.steps == 0 {
                (position.steps, position.maybe_early) =
                    (recorded.own | recorded.receives, u32::MAX);
                for (_, send) in round.each(recorded.later_sends) {
                    messages.anticipate_short(send.peer);
                }
                let flow = if recorded.receives == 0 { Flow::OneWay } else { Flow::Exchange };
                for (bit, own) in round.each(recorded.own) {
                    if let Err(served) = round.make::<S, PROBED>(messages, own, flow) {
                        position.served = served;
                        return Stop::Stuck;
                    }
                    position.steps ^= bit;
                }
            }
            while position.steps != 0 {
                if let Err(stop) = round.receive_one::<S, PROBED>(messages, position, &mut patience)
                {
                    return stop;
                }
            }
            position.round += 1;
        }
        Stop::Finished
    }

    /// Frees its temporary memory. Nothing is done with it afterwards.
    #[inline(always)]
    pub(super) fn end<S: Shell>(&self, messages: &mut Messages<S>) {
        if let Some(memory) = NonNull::new(self.buffers[2]) {
            // SAFETY: the block is this replay's own.
            unsafe { messages.free(memory) };
        }
    }

    #[inline(always)]
    pub(super) fn handover(self, position: Position, parent: Option<Parent>) -> Handover {
        Handover { tag: self.envelope.tag, position, memory: NonNull::new(self.buffers[2]), parent }
    }
}

impl Playing<'_> {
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

    /// Sends, or does local work. If a send cannot leave at once, says how many of the move's have.
    #[inline(always)]
    fn make<S: Shell, const PROBED: bool>(
        &self,
        messages: &mut Messages<S>,
        own: &Move,
        flow: Flow,
    ) -> Result<(), usize> {
        let from = self.at(own.from);
        let buffer = || Buffer::contiguous(from, own.len.into());
        match own.action {
            Action::Send => {
                let to = Address { peer: own.peer, envelope: self.envelope };
                messages.send_short::<PROBED>(&to, &buffer(), flow).then_some(()).ok_or(0)
            }
            Action::SendMany => {
                // SAFETY: the pools are not cleared during a replay.
                let readers = unsafe { own.readers.get() };
                send_many::<S, PROBED>(messages, readers, self.envelope, &buffer())
            }
            Action::Copy | Action::ReduceLeft | Action::ReduceRight => {
                // SAFETY: a recorded span lies within its buffer.
                unsafe { self.take::<S, PROBED>(messages, own, from, 0..own.len as usize) };
                Ok(())
            }
        }
    }

    /// Copies or reduces a range of the bytes that a move works on, which lies at `bytes`.
    #[inline(always)]
    unsafe fn take<S: Shell, const PROBED: bool>(
        &self,
        messages: &Messages<S>,
        taker: &Move,
        bytes: *const u8,
        range: Range<usize>,
    ) {
        // SAFETY: the caller gives a range within the move that is readable and has whole elements. The spans
        // lie within their buffers, and the schedule keeps them the same or apart.
        unsafe {
            match taker.action {
                Action::Copy => {
                    let into = self.at(taker.into).wrapping_add(range.start);
                    messages.mover().copy::<PROBED>(into, bytes, range.end - range.start)
                }
                _ => self.reduce_into::<S, PROBED>(messages, taker, bytes, range),
            }
        }
    }

    /// [Follows](Messages::follow) the message of a receive, and gives how many of its bytes that has taken.
    #[inline(never)]
    fn follow<S: Shell>(
        &self,
        messages: &mut Messages<S>,
        receive: &Move,
        give_up: impl FnMut() -> bool,
    ) -> usize {
        // A piece may be taken twice, and must not end inside an element.
        let suits = |it: &Reduction| {
            !it.is_users()
                && (MIN_FRAGMENT as u64).is_multiple_of(it.element())
                && self.at(receive.with) != self.at(receive.into)
        };
        if receive.action != Action::Copy && !self.reduction.is_some_and(suits) {
            return 0;
        }
        // SAFETY: the range is within the move, and its bytes have been written.
        let take = |messages: &_, bytes, range| unsafe {
            self.take::<S, true>(messages, receive, bytes, range)
        };
        messages.follow(
            &Pattern::of(receive.peer, &self.envelope),
            receive.len as usize,
            give_up,
            take,
        )
    }

    /// Not inlined, or every replay would begin by loading the parts of a reduction.
    #[inline(never)]
    unsafe fn reduce_into<S: Shell, const PROBED: bool>(
        &self,
        messages: &Messages<S>,
        taker: &Move,
        bytes: *const u8,
        range: Range<usize>,
    ) {
        let Some(reduction) = self.reduction else { return };
        let [with, into] = [taker.with, taker.into].map(|it| self.at(it).wrapping_add(range.start));
        let with = with.cast_const();
        let [left, right] =
            if taker.action == Action::ReduceLeft { [bytes, with] } else { [with, bytes] };
        let (len, scratch) = (range.end - range.start, self.buffers[3]);
        messages.reducing::<PROBED>(
            // SAFETY: as for `take`.
            #[inline(always)]
            || unsafe { reduction.apply(left, right, into, len, scratch) },
        );
    }

    /// Deals with one message, which may make one of the receives.
    #[inline(always)]
    fn receive_one<S: Shell, const PROBED: bool>(
        &self,
        messages: &mut Messages<S>,
        Position { steps, maybe_early, .. }: &mut Position,
        patience: &mut Patience<impl FnMut() -> bool>,
    ) -> Result<(), Stop> {
        match patience {
            Patience::Until(_) if messages.needs_poll() => return Err(Stop::Waiting),
            Patience::Messages(0) => return Err(Stop::Waiting),
            _ => {}
        }
        if messages.has_unexpected() && *steps & *maybe_early != 0 {
            core::hint::cold_path();
            let (looked_for, made) =
                self.take_unexpected(messages, *steps & *maybe_early).ok_or(Stop::Stuck)?;
            (*steps, *maybe_early) = (*steps ^ made, *maybe_early & !looked_for);
            if let Patience::Messages(left) = patience {
                **left -= u32::from(made != 0);
            }
            return Ok(());
        }
        let mut early = 0;
        let arrival = match patience {
            Patience::Until(give_up) => {
                let first = &self.moves[steps.trailing_zeros() as usize];
                if messages.may_follow(first.len.into()) {
                    early = { *self }.follow(messages, first, &mut *give_up);
                }
                match messages.holds_packet() {
                    true => messages.next_packet(),
                    false => messages.await_packet::<PROBED>(give_up),
                }
            }
            Patience::Messages(left) => messages.next_packet().inspect(|_| {
                messages.mover().enter::<PROBED>(Phase::Protocol);
                **left -= 1;
            }),
        };
        let (arrival, waiting) = (arrival.ok_or(Stop::Waiting)?, *steps);
        let is_used = messages.offer_short::<PROBED>(
            arrival,
            &self.envelope,
            #[inline(always)]
            |messages, peer, bytes, len| {
                let found = self.each(waiting).find(|(_, it)| it.peer == peer);
                let Some((bit, receive)) = found.filter(|(_, it)| it.len as usize == len) else {
                    return false;
                };
                // SAFETY: the message has as many bytes as the move.
                unsafe { self.take::<S, PROBED>(messages, receive, bytes.add(early), early..len) };
                *steps ^= bit;
                true
            },
        );
        if !is_used {
            let from_peer = self.each(waiting).filter(|(_, it)| it.peer == arrival.sender());
            from_peer.for_each(|(bit, _)| *maybe_early |= bit);
            if matches!(patience, Patience::Until(_)) && messages.serves_windows() {
                return Err(Stop::Waiting);
            }
        }
        Ok(())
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
            let take = |messages: &_, bytes| unsafe {
                self.take::<S, true>(messages, receive, bytes, 0..receive.len as usize)
            };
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
        if !is_repeated && !messages.send_short::<PROBED>(&to, from, Flow::Exchange) {
            return Err(served);
        }
    }
    Ok(())
}
