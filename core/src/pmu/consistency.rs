//! Finding counts that cannot all be right.
//!
//! A floating-point event that is a union of others must count as much as they do together. If it
//! does not, a hypervisor has made the counts up, an event was on a counter that cannot count it,
//! or the counts come from different runs.

use heapless::Vec;

use super::formula::{Leaves, MAX_LEAVES};
use super::{EventSelect, Model};

/// Counters start and stop one after another, so they may differ by this many events,
const SLACK: u128 = 1000;
/// and by this percentage.
const EXACT_PERCENT: u128 = 2;
/// Events that took turns on a counter saw different parts of the program.
const ESTIMATE_PERCENT: u128 = 25;

/// The count of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Observed {
    select: EventSelect,
    count: u64,
    is_estimate: bool,
}

impl Observed {
    /// `is_estimate` says that the count was scaled up from a part of the time.
    pub fn new(select: EventSelect, count: u64, is_estimate: bool) -> Self {
        Self { select, count, is_estimate }
    }
}

/// Events that add up to more than one that includes them, or to less than one that they make up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Contradiction {
    /// Each covers a leaf of its own, in user or in kernel mode.
    parts: Vec<usize, { 2 * MAX_LEAVES }>,
    is_whole: bool,
}

impl Contradiction {
    /// What among `counts` contradicts the one at the position `whole`, if anything does.
    pub fn find(model: &'static Model, counts: &[Observed], whole: usize) -> Option<Self> {
        let leaves = Leaves::of(model).ok()?;
        let leaves_of = |observed: &Observed| match observed.select.counts_cycles() {
            true => 0,
            false => leaves.counted_in_rings(observed.select),
        };
        let observed = counts.get(whole)?;
        let all = leaves_of(observed);
        // The parts may overlap each other, so try the narrowest ones and then the widest.
        [1, -1].into_iter().find_map(|order| {
            let (mut parts, mut sum, mut left) = (Vec::new(), 0, all);
            while let Some((at, set)) = (counts.iter().map(leaves_of).enumerate())
                .filter(|&(at, set)| at != whole && set != 0 && set & !left == 0)
                .min_by_key(|(_, set)| order * set.count_ones() as i32)
            {
                left &= !set;
                parts.extend([at]);
                sum += u128::from(counts[at].count);
            }
            parts.sort_unstable();
            let is_estimate = parts.iter().chain([&whole]).any(|at| counts[*at].is_estimate);
            let percent = if is_estimate { ESTIMATE_PERCENT } else { EXACT_PERCENT };
            let exceeds = |more: u128, less: u128| more > less + less * percent / 100 + SLACK;
            let (count, is_whole) = (observed.count.into(), all != 0 && left == 0);
            (exceeds(sum, count) || (is_whole && exceeds(count, sum)))
                .then_some(Self { parts, is_whole })
        })
    }

    /// The positions of the events that were added up.
    pub fn parts(&self) -> &[usize] {
        &self.parts
    }

    /// Whether they make up the whole event, and not only some of it.
    pub fn is_whole(&self) -> bool {
        self.is_whole
    }
}
