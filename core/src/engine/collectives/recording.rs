//! The schedule of a small collective, with every rank and span worked out.
//!
//! Programs repeat their collectives, and choosing and generating a small one takes longer than
//! running it. A recording is made from the same plan that the verifier checks. It may have any
//! number of rounds, which lie in [`Pools`] with those of the other recordings.

use core::ptr::NonNull;

use super::operation::Operation;
use crate::communicator::Communicator;
use crate::rank::{Peer, Rank};
use crate::schedule::{Call, MAX_STEPS, Order, Place, Plan, Round, Schedule, Span, Step};
use crate::store::{Region, bytes_for};

// A round has a bit for each of its steps.
const _: () = assert!(MAX_STEPS <= u32::BITS as usize);

/// The start of a span: the input, output or scratch by number in the top bits, and an offset from its
/// [origin](Operation::origins).
#[derive(Clone, Copy)]
pub(super) struct SpanStart(u32);

impl SpanStart {
    const OFFSET_BITS: u32 = 30;

    #[inline(always)]
    pub(super) fn among(self, buffers: &[*mut u8; 4]) -> *mut u8 {
        let (buffer, offset) = (self.0 >> Self::OFFSET_BITS, self.0 % (1 << Self::OFFSET_BITS));
        buffers[buffer as usize].wrapping_add(offset as usize)
    }
}

/// What a move does with its bytes, which come from a peer if it is among a round's receives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    Send,
    SendMany,
    Copy,
    /// Reduces them as the left operand.
    ReduceLeft,
    ReduceRight,
}

/// A step.
#[derive(Clone, Copy)]
pub(super) struct Move {
    pub action: Action,
    /// For a receive, or a send to one peer.
    pub peer: Peer,
    /// For a send to many.
    pub readers: Pooled<Peer>,
    pub len: u32,
    pub from: SpanStart,
    /// The other operand of a reduction.
    pub with: SpanStart,
    pub into: SpanStart,
}

/// A round's moves, and sets of them with a bit for each.
#[derive(Clone, Copy)]
pub(super) struct RecordedRound {
    pub moves: Pooled<Move>,
    /// The sends and the local work.
    pub own: u32,
    pub receives: u32,
    /// The sends after the first, whose slots are fetched side by side before any is filled.
    pub later_sends: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Recording {
    pub scratch: u64,
    pub rounds: Pooled<RecordedRound>,
    /// That of the tables that it was made for.
    pub shape: Pooled<u64>,
}

/// Why a call has no recording.
pub(super) enum Unrecorded {
    /// A message is more than one eager packet, or a span is cut short.
    Unsuitable,
    NoRoom,
}

/// Some consecutive values of a pool.
#[derive(Clone, Copy)]
pub(super) struct Pooled<T>(NonNull<[T]>);

impl<T> Pooled<T> {
    /// # Safety
    /// The pools have not been cleared since these were added, and are not while the slice is used.
    #[inline(always)]
    pub(super) unsafe fn get<'a>(self) -> &'a [T] {
        // SAFETY: the caller's contract. Values are not changed once they have been added.
        unsafe { self.0.as_ref() }
    }
}

/// Values that are only added to, or all dropped together.
struct Pool<T> {
    start: NonNull<T>,
    len: usize,
    capacity: usize,
}

impl<T: Copy> Pool<T> {
    fn new(region: &mut Region, capacity: usize) -> Option<Self> {
        Some(Self { start: region.take_array(capacity)?, len: 0, capacity })
    }

    fn push(&mut self, value: T) -> Result<(), Unrecorded> {
        if self.len == self.capacity {
            return Err(Unrecorded::NoRoom);
        }
        // SAFETY: the place is within the pool, and no `Pooled` that is in use covers it.
        unsafe { self.start.add(self.len).write(value) };
        self.len += 1;
        Ok(())
    }

    /// What has been added since the pool had `len` values.
    fn since(&self, len: usize) -> Pooled<T> {
        // SAFETY: that was within the pool too.
        Pooled(NonNull::slice_from_raw_parts(unsafe { self.start.add(len) }, self.len - len))
    }
}

/// The parts of all recordings.
pub(super) struct Pools {
    rounds: Pool<RecordedRound>,
    moves: Pool<Move>,
    readers: Pool<Peer>,
    shapes: Pool<u64>,
}

impl Pools {
    /// How many of each fit in `bytes`. A round may have only one move.
    fn capacity(bytes: usize) -> usize {
        bytes
            / (size_of::<RecordedRound>()
                + size_of::<Move>()
                + size_of::<Peer>()
                + size_of::<u64>())
    }

    /// A call with more would soon fill the pools.
    #[inline(always)]
    pub(super) fn most_shape_words(&self) -> usize {
        self.shapes.capacity / 4
    }

    pub(super) fn storage_bytes(bytes: usize) -> usize {
        let count = Self::capacity(bytes);
        bytes_for::<RecordedRound>(count)
            + bytes_for::<Move>(count)
            + bytes_for::<Peer>(count)
            + bytes_for::<u64>(count)
    }

    pub(super) fn new(region: &mut Region, bytes: usize) -> Option<Self> {
        let count = Self::capacity(bytes);
        Some(Self {
            rounds: Pool::new(region, count)?,
            moves: Pool::new(region, count)?,
            readers: Pool::new(region, count)?,
            shapes: Pool::new(region, count)?,
        })
    }

    pub(super) fn clear(&mut self) {
        self.truncate([0; 4]);
    }

    fn truncate(&mut self, lens: [usize; 4]) {
        [self.rounds.len, self.moves.len, self.readers.len, self.shapes.len] = lens;
    }
}

/// What a recording is made for.
pub(super) struct RecordingBuilder<'a> {
    pub call: Call<'a>,
    pub comm: &'a Communicator,
    pub operation: &'a Operation,
    /// The size of the largest message to a peer that is one eager packet.
    pub short_limit: &'a dyn Fn(Peer) -> u64,
}

impl RecordingBuilder<'_> {
    /// Leaves the pools as they were if it fails.
    pub(super) fn record(&self, plan: Plan, pools: &mut Pools) -> Result<Recording, Unrecorded> {
        let before = [pools.rounds.len, pools.moves.len, pools.readers.len, pools.shapes.len];
        self.add_rounds(plan, pools).inspect_err(|_| pools.truncate(before))
    }

    fn add_rounds(&self, mut plan: Plan, pools: &mut Pools) -> Result<Recording, Unrecorded> {
        let (scratch, first_round) = (plan.scratch(&self.call), pools.rounds.len);
        let mut round = Round::new();
        while plan.next(&self.call, &mut round) {
            let (first_move, mut own, mut receives, mut sends) = (pools.moves.len, 0, 0, 0u32);
            for (index, step) in round.iter().enumerate() {
                let next = self.move_of(step, scratch, &mut pools.readers)?;
                let is_receive = matches!(step, Step::Recv { .. } | Step::RecvReduce { .. });
                *if is_receive { &mut receives } else { &mut own } |= 1 << index;
                sends |= u32::from(next.action == Action::Send) << index;
                pools.moves.push(next)?;
            }
            let (moves, later_sends) =
                (pools.moves.since(first_move), sends & sends.wrapping_sub(1));
            pools.rounds.push(RecordedRound { moves, own, receives, later_sends })?;
            round.clear();
        }
        let (first_word, tables) = (pools.shapes.len, self.operation.tables.iter());
        tables.flat_map(|it| it.shape_words()).try_for_each(|&word| pools.shapes.push(word))?;
        let (rounds, shape) = (pools.rounds.since(first_round), pools.shapes.since(first_word));
        Ok(Recording { scratch, rounds, shape })
    }

    fn move_of(
        &self,
        step: &Step,
        scratch: u64,
        readers: &mut Pool<Peer>,
    ) -> Result<Move, Unrecorded> {
        let first_reader = readers.len;
        let (action, rank, spans) = match *step {
            Step::Send { direct: true, .. } => return Err(Unrecorded::Unsuitable),
            Step::Send { to, from, .. } => (Action::Send, Some(to), [from; 3]),
            Step::SendMany { to, from } => {
                to.ranks(&self.call).try_for_each(|to| readers.push(self.peer(to, from.len)?))?;
                (Action::SendMany, None, [from; 3])
            }
            Step::Recv { from, into } => (Action::Copy, Some(from), [into; 3]),
            Step::RecvReduce { from, with, into, order } => {
                let left = order == Order::ReceivedLeft;
                let action = if left { Action::ReduceLeft } else { Action::ReduceRight };
                (action, Some(from), [with, with, into])
            }
            Step::Reduce { left, right, into } => (Action::ReduceLeft, None, [left, right, into]),
            Step::Copy { from, into } => (Action::Copy, None, [from, from, into]),
        };
        let len = spans[0].len;
        let [from, with, into] =
            spans.map(|span| self.span_start(span, len, scratch).ok_or(Unrecorded::Unsuitable));
        Ok(Move {
            action,
            peer: rank.map_or(Ok(Peer(0)), |rank| self.peer(rank, len))?,
            readers: readers.since(first_reader),
            len: len.try_into().or(Err(Unrecorded::Unsuitable))?,
            from: from?,
            with: with?,
            into: into?,
        })
    }

    /// The peer behind a rank, if a message of `len` bytes to it or from it is one eager packet.
    fn peer(&self, rank: u32, len: u64) -> Result<Peer, Unrecorded> {
        let peer = self.comm.member(Rank(rank)).ok();
        peer.filter(|&peer| len <= (self.short_limit)(peer)).ok_or(Unrecorded::Unsuitable)
    }

    /// Where a span starts, if it has `len` bytes and they all lie within its buffer.
    fn span_start(&self, span: Span, len: u64, scratch: u64) -> Option<SpanStart> {
        let (buffer, start, room) = match span.place {
            Place::Scratch => (2, 0, scratch),
            place => {
                let side = usize::from(matches!(place, Place::Output | Place::OutputBlock(_)));
                let (buffer, origin) =
                    (self.operation.buffer(place)?, self.operation.origins()[side]);
                // The shape does not say where a whole buffer lies among blocks, or where an empty block does.
                let has_blocks =
                    self.operation.tables.as_ref().is_some_and(|it| it.origin(side).is_some());
                if buffer.len == 0 || has_blocks && matches!(place, Place::Input | Place::Output) {
                    return (len == 0 && span.len == 0).then_some(SpanStart(0));
                }
                (side as u32, buffer.base.addr().checked_sub(origin.addr())? as u64, buffer.len)
            }
        };
        let offset = start.checked_add(span.offset)?;
        let fits = len <= room.saturating_sub(span.offset) && offset < 1 << SpanStart::OFFSET_BITS;
        (fits && span.len == len)
            .then_some(SpanStart(buffer << SpanStart::OFFSET_BITS | offset as u32))
    }
}
