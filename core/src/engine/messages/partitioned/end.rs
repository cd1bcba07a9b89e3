//! One end of a partitioned operation: what the program's threads and the engine both look at.

use core::cell::Cell;
use core::ops::Range;
use core::ptr::NonNull;

use super::handover::{Run, Runs};
use crate::Error;
use crate::atomic::AtomicU64;
use crate::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::buffer::Buffer;
use crate::datatype::Signature;
use crate::engine::messages::request::{Request, RequestId};
use crate::error::PartitionError;
use crate::store::{Array, Heap, Slot};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Send,
    Receive,
}

/// What a sender tells its receiver, once.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Announcement {
    pub bytes: u64,
    pub partitions: u32,
    pub anchor: u32,
    /// Tells the end from a later one whose anchor has the same handle.
    pub serial: u32,
    /// 1 if there is a signature to compare.
    pub is_typed: u32,
    pub signature: Signature,
}

/// The word of a receive's partition once it is whole.
const ARRIVED: u64 = u64::MAX;

/// Any thread may use the methods that are public in the crate. Only the engine touches the cells.
pub(crate) struct End {
    pub(super) direction: Direction,
    /// All the partitions, one after another.
    pub(super) buffer: Buffer,
    pub(super) partitions: u32,
    /// In a send, a bit for each partition, which says that it is ready. In a receive, a word for
    /// each, which counts the [units](End::units) that have come.
    words: Array<AtomicU64>,
    /// In a send, a place for the run that may begin at each partition.
    runs: Array<Run>,

    /// A send's own, or the one that a receive has matched.
    pub(super) announcement: Cell<Announcement>,
    pub(super) is_announced: Cell<bool>,
    pub(super) is_closed: Cell<bool>,
    pub(super) transfer: Cell<Option<Slot<Request>>>,
    /// The units that the transfer has yet to move.
    pub(super) left: Cell<u64>,
    /// How many transfers the receiver has cleared that have not ended here.
    pub(super) clears: Cell<u64>,
    /// Whether a send's anchor is in its peer's `streams`.
    pub(super) is_streaming: Cell<bool>,
    /// The runs that are ready, and have not begun to leave.
    pub(super) ready: Cell<Runs>,
    /// Why the two ends do not go together. Each transfer ends with it.
    pub(super) failure: Cell<Option<Error>>,
}

impl End {
    /// The partitions, of which there is at least one, divide the buffer evenly.
    pub(crate) fn new(
        heap: Heap,
        direction: Direction,
        buffer: Buffer,
        partitions: u32,
    ) -> Result<Self, Error> {
        let (words, runs) = match direction {
            Direction::Send => (partitions.div_ceil(u64::BITS), partitions),
            Direction::Receive => (partitions, 0),
        };
        Ok(Self {
            direction,
            buffer,
            partitions,
            words: heap.array((0..words).map(|_| AtomicU64::new(0)))?,
            runs: heap.array((0..runs).map(|_| Run::default()))?,
            announcement: Cell::default(),
            is_announced: Cell::new(false),
            is_closed: Cell::new(false),
            transfer: Cell::new(None),
            left: Cell::new(0),
            clears: Cell::new(0),
            is_streaming: Cell::new(false),
            ready: Cell::default(),
            failure: Cell::new(None),
        })
    }

    /// The size of a partition. Progress is counted in bytes, unless the message is empty. Then each of
    /// the sender's partitions is one unit, so that even an empty one arrives only after it was ready.
    pub(super) fn units(&self) -> u64 {
        (self.buffer.len / u64::from(self.partitions)).max(1)
    }

    /// No partition is ready, and none has arrived.
    pub(super) fn reset(&self) {
        self.words.iter().for_each(|word| word.store(0, Relaxed));
    }

    /// Takes the ranges for the caller, who must hand over the result. If any partition is ready already,
    /// or is named twice, none is taken. The ranges are within the partitions of a send, and not empty.
    pub(crate) fn mark_ready(
        &self,
        anchor: RequestId,
        ranges: impl Iterator<Item = Range<u32>> + Clone,
    ) -> Result<Runs, PartitionError> {
        // The bits only settle who has a partition. Its bytes are published by the hand-over.
        let masks = ranges.clone().flat_map(masks);
        for (done, (index, mask)) in masks.clone().enumerate() {
            let twice = self.words[index].fetch_or(mask, Relaxed) & mask;
            if twice != 0 {
                for (index, mask) in masks.take(done).chain([(index, mask & !twice)]) {
                    self.words[index].fetch_and(!mask, Relaxed);
                }
                let partition = index as u32 * u64::BITS + twice.trailing_zeros();
                return Err(PartitionError::ReadyTwice(partition));
            }
        }
        let mut runs = Runs::default();
        for range in ranges {
            let place = NonNull::from(&self.runs[range.start as usize]);
            // SAFETY: the place is this thread's, as its partition is, and lasts until that has left.
            unsafe { runs.push(place, anchor.0, range) };
        }
        Ok(runs)
    }

    /// Whether a partition of a receive is whole.
    pub(crate) fn has_arrived(&self, partition: u32) -> bool {
        // Pairs with the `Release` in `count_arrival`.
        self.words[partition as usize].load(Acquire) == ARRIVED
    }

    /// Counts a range that has been stored, where each partition has the length `each`.
    pub(super) fn count_arrival(&self, range: Range<u64>, each: u64) {
        for partition in range.start / each..range.end.div_ceil(each) {
            let overlap = range.end.min((partition + 1) * each) - range.start.max(partition * each);
            let word = &self.words[partition as usize];
            let sum = word.load(Relaxed).saturating_add(overlap);
            word.store(if sum >= each { ARRIVED } else { sum }, Release);
        }
    }

    /// The first partition that is not ready, or has not arrived.
    pub(super) fn first_missing(&self) -> Option<u32> {
        let is_ready = |partition: u32| {
            self.words[(partition / u64::BITS) as usize].load(Relaxed) >> (partition % u64::BITS)
                & 1
        };
        (0..self.partitions).find(|&partition| match self.direction {
            Direction::Send => is_ready(partition) == 0,
            Direction::Receive => !self.has_arrived(partition),
        })
    }

    /// Why its transfers fail, if they do. The caller holds the guard, or has seen a transfer end.
    pub(crate) fn failure(&self) -> Option<Error> {
        self.failure.get()
    }
}

/// The words of a bitmap that a range touches, each with the range's bits.
fn masks(range: Range<u32>) -> impl Iterator<Item = (usize, u64)> + Clone {
    (range.start / u64::BITS..range.end.div_ceil(u64::BITS)).map(move |index| {
        let first = index * u64::BITS;
        let (low, high) = (range.start.saturating_sub(first), (range.end - first).min(u64::BITS));
        (index as usize, u64::MAX >> (u64::BITS - (high - low)) << low)
    })
}
