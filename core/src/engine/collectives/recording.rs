//! The schedules of recent small collectives, with every rank and span worked out.
//!
//! Programs repeat their collectives, and choosing and generating a small one takes longer than
//! running it. A recording is made from the same plan that the verifier checks.

use core::ptr::NonNull;

use super::operation::{Operation, Root};
use crate::communicator::Communicator;
use crate::rank::{Peer, Rank};
use crate::schedule::{Call, MAX_STEPS, Order, Place, Plan, Round, Schedule, Span, Step};
use crate::settings::Collectives;
use crate::store::{Region, bytes_for};

/// Everything that a call's schedule depends on, and the sizes of its buffers, packed so that it is
/// quick to compare.
#[derive(Clone, Copy, PartialEq, Eq)]
struct CallKey {
    comm: u64,
    /// The bytes, and above them the size of an element.
    sizes: u64,
    /// The root, and above it the collective and two flags.
    kind: u64,
    input: u64,
    output: u64,
}

/// The start of a span: the input, output or scratch by number in the top bits, and an offset.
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
    /// Sends the bytes of the move before, which has the same step.
    SendAgain,
    Copy,
    /// Reduces them as the left operand.
    ReduceLeft,
    ReduceRight,
}

/// A step, or one of the sends of a step that has many.
#[derive(Clone, Copy)]
pub(super) struct Move {
    pub action: Action,
    /// The step's place in its round.
    pub step: u8,
    /// For a send or a receive.
    pub peer: Peer,
    pub len: u32,
    pub from: SpanStart,
    /// The other operand of a reduction.
    pub with: SpanStart,
    pub into: SpanStart,
}

/// A round's moves, a bit for each.
#[derive(Clone, Copy, Default)]
pub(super) struct RecordedRound {
    /// The sends and the local work.
    pub own: u32,
    pub receives: u32,
    /// The sends after the first, whose slots are fetched side by side before any is filled.
    pub later_sends: u32,
}

#[derive(Default)]
pub(super) struct Recording {
    pub scratch: u64,
    pub rounds: heapless::Vec<RecordedRound, MAX_STEPS>,
    pub moves: heapless::Vec<Move, MAX_STEPS>,
}

/// `None` is a call that cannot be replayed.
type CacheEntry = (CallKey, Option<Recording>);

/// A cache with one place for each hash of a call.
pub(super) struct Recordings {
    entries: NonNull<CacheEntry>,
    /// The entries that are initialized.
    filled: u64,
    /// Calls of this many bytes or more are not recorded.
    too_large: u64,
    serials: u64,
}

/// As many as `filled` has bits.
const ENTRIES: usize = u64::BITS as usize;

impl Recordings {
    pub(super) fn storage_bytes() -> usize {
        bytes_for::<CacheEntry>(ENTRIES)
    }

    pub(super) fn new(region: &mut Region, settings: &Collectives) -> Option<Self> {
        let too_large = settings.replay_limit.map_or(0, |limit| limit.min(u32::MAX.into()) + 1);
        Some(Self { entries: region.take_array(ENTRIES)?, filled: 0, too_large, serials: 0 })
    }

    /// The recording of a call, which `record` makes if it is new. It lasts until the next call.
    #[inline(always)]
    pub(super) fn find(
        &mut self,
        comm: &Communicator,
        operation: &Operation,
        record: impl FnOnce() -> Option<Recording>,
    ) -> Option<NonNull<Recording>> {
        let Operation { bytes, ref input, ref output, .. } = *operation;
        let Root::Rank(root) = operation.root else { return None };
        if bytes >= self.too_large
            || input.layout.is_some() | output.layout.is_some()
            || operation.tables.is_some() | operation.remote_bytes.is_some()
        {
            return None;
        }
        let (element, commutative) = operation
            .reduction
            .as_ref()
            .map_or((1, true), |it| (it.element(), it.is_commutative()));
        let kind = (operation.collective as u64) << 2
            | u64::from(operation.in_place) << 1
            | u64::from(commutative);
        let key = CallKey {
            comm: comm.serial(&mut self.serials),
            sizes: bytes | element << 32,
            kind: u64::from(root) | kind << 32,
            input: input.len,
            output: output.len,
        };
        // The roots of one call follow each other, so a rotating root does not evict its own.
        let hash = (key.comm << 40 ^ bytes << 8 ^ kind).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58;
        let index = (hash as usize + root as usize) % ENTRIES;
        // SAFETY: the index is within the table, and an entry is read only once it is filled.
        unsafe {
            let mut entry = self.entries.add(index);
            if self.filled >> index & 1 == 0 || entry.as_ref().0 != key {
                Self::fill(entry, key, record);
                self.filled |= 1 << index;
            }
            entry.as_mut().1.as_mut().map(NonNull::from)
        }
    }

    #[cold]
    #[inline(never)]
    unsafe fn fill(
        entry: NonNull<CacheEntry>,
        key: CallKey,
        record: impl FnOnce() -> Option<Recording>,
    ) {
        // SAFETY: the caller gives an entry of the table.
        unsafe { entry.write((key, record())) }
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
    /// Gives `None` unless the whole schedule fits, each of its messages is one eager packet, and
    /// no span is cut short.
    pub(super) fn record(&self, mut plan: Plan) -> Option<Recording> {
        let mut recording = Recording { scratch: plan.scratch(&self.call), ..Recording::default() };
        let mut round = Round::new();
        while plan.next(&self.call, &mut round) {
            let mut recorded = RecordedRound::default();
            for (index, step) in (0..).zip(&round) {
                self.add(&mut recording, &mut recorded, index, step)?;
            }
            recorded.later_sends &= recorded.later_sends.wrapping_sub(1);
            recording.rounds.push(recorded).ok()?;
            round.clear();
        }
        Some(recording)
    }

    fn add(
        &self,
        recording: &mut Recording,
        recorded: &mut RecordedRound,
        index: u8,
        step: &Step,
    ) -> Option<()> {
        let scratch = recording.scratch;
        let mut push = |action, rank: Option<u32>, spans: [Span; 3]| {
            let peer = rank.map_or(Ok(Peer(0)), |rank| self.comm.member(Rank(rank))).ok()?;
            let len = spans[0].len;
            if rank.is_some() && len > (self.short_limit)(peer) {
                return None;
            }
            let [from, with, into] = spans.map(|span| self.span_start(span, len, scratch));
            let (len, from, with, into) = (len.try_into().ok()?, from?, with?, into?);
            recording.moves.push(Move { action, step: index, peer, len, from, with, into }).ok()?;
            let receives = matches!(step, Step::Recv { .. } | Step::RecvReduce { .. });
            let bit = 1 << (recording.moves.len() - 1);
            *if receives { &mut recorded.receives } else { &mut recorded.own } |= bit;
            if rank.is_some() && !receives {
                recorded.later_sends |= bit;
            }
            Some(())
        };
        match *step {
            Step::Send { direct: true, .. } => None,
            Step::Send { to, from, .. } => push(Action::Send, Some(to), [from; 3]),
            Step::SendMany { to, from } => {
                to.ranks(&self.call).enumerate().try_for_each(|(nth, to)| {
                    push(
                        if nth == 0 { Action::Send } else { Action::SendAgain },
                        Some(to),
                        [from; 3],
                    )
                })
            }
            Step::Recv { from, into } => push(Action::Copy, Some(from), [into; 3]),
            Step::RecvReduce { from, with, into, order } => {
                let left = order == Order::ReceivedLeft;
                let action = if left { Action::ReduceLeft } else { Action::ReduceRight };
                push(action, Some(from), [with, with, into])
            }
            Step::Reduce { left, right, into } => {
                push(Action::ReduceLeft, None, [left, right, into])
            }
            Step::Copy { from, into } => push(Action::Copy, None, [from, from, into]),
        }
    }

    /// Where a span starts, if it has `len` bytes and they all lie within its buffer.
    fn span_start(&self, span: Span, len: u64, scratch: u64) -> Option<SpanStart> {
        let (buffer, room) = match span.place {
            Place::Input => (0, self.operation.input.len),
            Place::Output => (1, self.operation.output.len),
            Place::Scratch => (2, scratch),
            Place::InputBlock(_) | Place::OutputBlock(_) => return None,
        };
        let fits =
            len <= room.saturating_sub(span.offset) && span.offset < 1 << SpanStart::OFFSET_BITS;
        (fits && span.len == len)
            .then_some(SpanStart(buffer << SpanStart::OFFSET_BITS | span.offset as u32))
    }
}
