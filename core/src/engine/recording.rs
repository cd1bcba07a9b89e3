//! The schedules of recent small collectives, with every rank and span worked out.
//!
//! Programs repeat their collectives, and choosing and generating a small one takes longer than
//! running it. A recording is made from the same plan that the verifier checks.

use core::ptr::NonNull;

use super::operation::{Operation, Root};
use super::peer::Peer;
use crate::communicator::Communicator;
use crate::schedule::{
    Call, Collective, MAX_STEPS, Order, Place, Plan, Round, Schedule, Span, Step,
};
use crate::settings::Collectives;
use crate::store::{Lent, Region, bytes_for};

/// Everything that a call's schedule depends on, and the sizes of its buffers.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Shape {
    comm: u64,
    bytes: u64,
    lens: [u64; 2],
    element: u64,
    root: Root,
    collective: Collective,
    in_place: bool,
    commutative: bool,
}

/// The start of a span: the input, output or scratch by number, and an offset.
#[derive(Clone, Copy, Default)]
pub(super) struct Spot {
    pub buffer: u8,
    pub offset: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    Send,
    /// Sends the bytes of the move before, which has the same step.
    SendAgain,
    Copy,
    Reduce,
    Recv,
    RecvReduce(Order),
}

/// A step, or one of the sends of a step that has many.
#[derive(Clone, Copy)]
pub(super) struct Move {
    pub action: Action,
    /// The step's place in its round.
    pub step: u8,
    /// A world rank.
    pub peer: u32,
    pub len: u32,
    pub from: [Spot; 2],
    pub into: Spot,
}

/// A round's moves, a bit for each.
#[derive(Clone, Copy, Default)]
pub(super) struct Lap {
    /// The sends and the local work.
    pub own: u32,
    pub receives: u32,
}

#[derive(Default)]
pub(super) struct Recording {
    pub scratch: u64,
    pub laps: heapless::Vec<Lap, MAX_STEPS>,
    pub moves: heapless::Vec<Move, MAX_STEPS>,
}

/// `None` is a call that cannot be replayed.
type Entry = (Shape, Option<Recording>);

/// A cache with one place for each hash of a call.
pub(super) struct Recordings {
    entries: NonNull<Entry>,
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
        bytes_for::<Entry>(ENTRIES)
    }

    pub(super) fn new(region: &mut Region, settings: &Collectives) -> Option<Self> {
        let too_large = settings.replay_limit.map_or(0, |limit| limit.saturating_add(1));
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
        let Operation { collective, root, bytes, in_place, input, output, .. } = operation;
        if *bytes >= self.too_large
            || input.layout.is_some() | output.layout.is_some()
            || operation.tables.is_some() | operation.remote_bytes.is_some_and(|n| n != *bytes)
        {
            return None;
        }
        let reduction = operation.reduction.as_ref();
        let shape = Shape {
            comm: comm.serial(&mut self.serials),
            bytes: *bytes,
            lens: [input.len, output.len],
            element: reduction.map_or(1, |reduction| reduction.element()),
            root: *root,
            collective: *collective,
            in_place: *in_place,
            commutative: reduction.is_none_or(|reduction| reduction.is_commutative()),
        };
        let index = shape.hash() % ENTRIES;
        // SAFETY: the index is within the table, and an entry is read only once it is filled.
        unsafe {
            let mut entry = self.entries.add(index);
            if self.filled >> index & 1 == 0 || entry.as_ref().0 != shape {
                core::hint::cold_path();
                entry.write((shape, record()));
                self.filled |= 1 << index;
            }
            entry.as_mut().1.as_mut().map(NonNull::from)
        }
    }
}

impl Shape {
    /// The roots of one call follow each other, so a rotating root does not evict its own.
    #[inline(always)]
    fn hash(&self) -> usize {
        let kind = self.collective as u64 * 2 + u64::from(self.in_place);
        let word = (self.comm << 32 ^ self.bytes << 6 ^ kind).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let root = if let Root::Rank(root) = self.root { root } else { 0 };
        (word >> 58) as usize + root as usize
    }
}

/// What a recording is made for.
pub(super) struct Recorder<'a> {
    pub call: Call<'a>,
    pub comm: &'a Communicator,
    pub operation: &'a Operation,
    pub peers: &'a Lent<Peer>,
}

impl Recorder<'_> {
    /// Gives `None` unless the whole schedule fits, each of its messages is one eager packet, and
    /// no span is cut short.
    #[inline(never)]
    pub(super) fn record(&self, mut plan: Plan) -> Option<Recording> {
        let mut recording = Recording { scratch: plan.scratch(&self.call), ..Recording::default() };
        let mut round = Round::new();
        while plan.next(&self.call, &mut round) {
            let mut lap = Lap::default();
            for (index, step) in (0..).zip(&round) {
                self.add(&mut recording, &mut lap, index, step)?;
            }
            recording.laps.push(lap).ok()?;
            round.clear();
        }
        Some(recording)
    }

    fn add(&self, recording: &mut Recording, lap: &mut Lap, index: u8, step: &Step) -> Option<()> {
        let scratch = recording.scratch;
        let mut push = |action, rank: Option<u32>, spans: [Span; 3]| {
            let peer = rank.map_or(Ok(0), |rank| self.comm.member(rank)).ok()?;
            let len = spans[0].len;
            if rank.is_some() && len > self.peers[peer].short {
                return None;
            }
            let [left, right, into] = spans.map(|span| self.spot(span, len, scratch));
            let (len, from, into) = (len.try_into().ok()?, [left?, right?], into?);
            recording.moves.push(Move { action, step: index, peer, len, from, into }).ok()?;
            let receives = matches!(action, Action::Recv | Action::RecvReduce(_));
            *if receives { &mut lap.receives } else { &mut lap.own } |=
                1 << (recording.moves.len() - 1);
            Some(())
        };
        match *step {
            Step::Send { direct: true, .. } => None,
            Step::Send { to, from, .. } => push(Action::Send, Some(to), [from; 3]),
            Step::SendMany { to, from } => {
                to.ranks(&self.call).enumerate().try_for_each(|(nth, to)| {
                    push(if nth == 0 { Action::Send } else { Action::SendAgain }, Some(to), [from; 3])
                })
            }
            Step::Recv { from, into } => push(Action::Recv, Some(from), [into; 3]),
            Step::RecvReduce { from, with, into, order } => {
                push(Action::RecvReduce(order), Some(from), [with, with, into])
            }
            Step::Reduce { left, right, into } => push(Action::Reduce, None, [left, right, into]),
            Step::Copy { from, into } => push(Action::Copy, None, [from, from, into]),
        }
    }

    /// Where a span starts, if it has `len` bytes and they all lie within its buffer.
    fn spot(&self, span: Span, len: u64, scratch: u64) -> Option<Spot> {
        let (buffer, room) = match span.place {
            Place::Input => (0, self.operation.input.len),
            Place::Output => (1, self.operation.output.len),
            Place::Scratch => (2, scratch),
            Place::InputBlock(_) | Place::OutputBlock(_) => return None,
        };
        let offset = span.offset.try_into().ok()?;
        (span.len == len && len <= room.saturating_sub(span.offset))
            .then_some(Spot { buffer, offset })
    }
}
