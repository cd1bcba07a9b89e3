//! The plan of a collective transfer: whether it goes through aggregators, and which has what.
//!
//! The file is cut into *windows* of one buffer each, which are dealt to the aggregators in turn. One
//! window for each aggregator is a *round*.
//!
//! ```text
//! offset      0         B         2B        3B        4B
//!             | window  | window  | window  | window  |
//! aggregator  |    0    |    1    |    0    |    1    |
//!             |      round 0      |      round 1      |
//! ```

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::hints::Use;
use super::{Direction, Hints, Transfer};
use crate::schedule::Nodes;

/// What each rank tells the others about its part.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Summary {
    /// The offsets that it spans, which are none if it has no part.
    pub start: u64,
    pub end: u64,
    bytes: u64,
    /// About how many pieces it has, or 0 if they are out of order.
    pieces: u64,
}

impl Summary {
    pub(super) fn of(transfer: &Transfer) -> Self {
        let (view, range) = (&transfer.view, transfer.range());
        let bytes = transfer.buffer.len;
        if bytes == 0 || !view.ascends(&range) {
            return Self { bytes, ..Self::zeroed() };
        }
        let Range { start, end } = view.span(&range);
        Self { start, end, bytes, pieces: view.pieces(range).max(1) }
    }

    /// The summary of all parts, unless there is nothing that could be aggregated.
    pub(super) fn total(all: &[Self]) -> Option<Self> {
        let parts = all.iter().copied().filter(|it| it.bytes != 0);
        parts.clone().all(|it| it.pieces != 0).then_some(())?;
        parts.reduce(|a, b| Self {
            start: a.start.min(b.start),
            end: a.end.max(b.end),
            bytes: a.bytes.saturating_add(b.bytes),
            pieces: a.pieces.saturating_add(b.pieces),
        })
    }
}

/// Fewer calls than this take less time than the exchange that would save them.
const FEW_PIECES: u64 = 64;
/// An exchange costs about as much as reading a few times more than is wanted, and a write to a file
/// a few times as much as a read.
const FEW_TIMES: u64 = 4;

fn is_small(piece: u64, direction: Direction, hints: &Hints) -> bool {
    piece < hints.call_size * if direction == Direction::Write { FEW_TIMES } else { 1 }
}

/// Whether ranks whose views have pieces of this size need to hear of each other's parts at all.
pub(super) fn may_pay(piece: u64, direction: Direction, hints: &Hints) -> bool {
    hints.aggregates(direction).decide(is_small(piece, direction, hints))
}

/// Whether to aggregate: if there are many small pieces, which together fill most of their span.
pub(super) fn pays(all: &[Summary], total: &Summary, direction: Direction, hints: &Hints) -> bool {
    let is_dense = (total.end - total.start) / FEW_TIMES <= total.bytes;
    // Ranks that sieve read each other's pieces too.
    let sieved = all.iter().fold(0u64, |sum, it| sum.saturating_add(it.end - it.start));
    let sieves_suffice = direction == Direction::Read
        && sieved / FEW_TIMES <= total.bytes
        && hints.sieves(direction) != Use::Disable;
    let alone_is_slow = is_small(total.bytes / total.pieces, direction, hints) && !sieves_suffice;
    hints.aggregates(direction).decide(total.pieces >= FEW_PIECES && is_dense && alone_is_slow)
}

/// The ranks in the order in which they are made aggregators: the first of each node, then the
/// second of each, and so on.
pub(super) fn candidates(nodes: Nodes<'_>, size: u32) -> impl Iterator<Item = u32> {
    (0..size).flat_map(move |place| {
        let members = (0..nodes.count()).map(move |node| nodes.members(node, size));
        members.filter(move |it| place < it.len()).map(move |it| it.rank(place))
    })
}

/// The round of a pair of ranks that have nothing more to exchange.
pub(super) const NEVER: u64 = u64::MAX;

#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub window_size: u64,
    pub aggregators: u64,
}

impl Plan {
    pub(super) fn window(self, round: u64, aggregator: usize) -> Range<u64> {
        let start = (round * self.aggregators + aggregator as u64) * self.window_size;
        start..start + self.window_size
    }

    /// The first round in which an aggregator's window overlaps `offsets`.
    pub(super) fn first_round(self, aggregator: usize, offsets: Range<u64>) -> u64 {
        let window = offsets.start / self.window_size;
        let is_past = (aggregator as u64) < window % self.aggregators;
        let round = window / self.aggregators + u64::from(is_past);
        let overlaps = !offsets.is_empty() && self.window(round, aggregator).start < offsets.end;
        if overlaps { round } else { NEVER }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aggregators_go_round_the_nodes() {
        let mut words = [0; Nodes::words(6)];
        let nodes = Nodes::build(&mut words, 6, |rank| [7, 7, 7, 3, 9, 9][rank as usize]);
        assert_eq!(candidates(nodes, 6).collect::<Vec<_>>(), [0, 3, 4, 1, 5, 2]);
        assert_eq!(candidates(Nodes::ONE, 3).collect::<Vec<_>>(), [0, 1, 2]);
    }

    #[test]
    fn only_many_small_pieces_that_fill_their_span_are_aggregated() {
        let mut hints = Hints::zeroed();
        hints.call_size = 4096;
        let verdicts = |ranks: u64, piece: u64, pieces: u64, gap: u64| {
            let part = |rank: u64| Summary {
                start: rank * piece,
                end: (pieces - 1) * ranks * piece * gap + (rank + 1) * piece,
                bytes: piece * pieces,
                pieces,
            };
            let all: Vec<_> = (0..ranks).map(part).collect();
            let total = Summary::total(&all).unwrap();
            [Direction::Read, Direction::Write].map(|way| pays(&all, &total, way, &hints))
        };
        assert_eq!(verdicts(2, 8, 1000, 1), [false, true]);
        assert_eq!(verdicts(16, 8, 1000, 1), [true, true]);
        assert_eq!(verdicts(1000, 100, 1, 1), [false, true]);
        assert_eq!(verdicts(16, 1 << 20, 1000, 1), [false, false]);
        assert_eq!(verdicts(16, 8, 1000, 100), [false, false]);
        assert_eq!(verdicts(4, 8, 2, 1), [false, false]);
        let asks = |piece| [Direction::Read, Direction::Write].map(|it| may_pay(piece, it, &hints));
        assert_eq!([0, 8192, 16384].map(asks), [[true, true], [false, true], [false, false]]);
    }
}
