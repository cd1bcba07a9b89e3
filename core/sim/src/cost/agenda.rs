//! Who acts next: the earliest time first, and among equals the lowest rank.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

/// Most ranks of a collective act at one of a few times, so ranks are kept in a list for each
/// time. Times are held as bits, which sort as the times do because none is negative.
pub(super) struct Agenda {
    now: u64,
    /// Those that were due when `now` came, in descending order.
    due: Vec<u32>,
    /// Those that have been added for `now` since.
    added: BinaryHeap<Reverse<u32>>,
    later: BTreeMap<u64, Vec<u32>>,
}

impl Agenda {
    /// Every rank is due at time 0.
    pub fn new(ranks: u32) -> Self {
        let due = (0..ranks).rev().collect();
        Self { now: 0, due, added: BinaryHeap::new(), later: BTreeMap::new() }
    }

    /// A time that has passed counts as now.
    pub fn push(&mut self, time: f64, rank: u32) {
        match time.to_bits() {
            bits if bits > self.now => self.later.entry(bits).or_default().push(rank),
            _ => self.added.push(Reverse(rank)),
        }
    }

    pub fn pop(&mut self) -> Option<(f64, u32)> {
        if self.due.is_empty() && self.added.is_empty() {
            (self.now, self.due) = self.later.pop_first()?;
            self.due.sort_unstable_by_key(|&rank| Reverse(rank));
        }
        let added = self.added.peek().map_or(u32::MAX, |rank| rank.0);
        let rank = self.due.pop_if(|due| *due < added).or_else(|| Some(self.added.pop()?.0))?;
        Some((f64::from_bits(self.now), rank))
    }
}
