//! Divides a box of cells into equal blocks for equal groups, and lays them along a network.
//!
//! The index of a group is read as digits, each of which counts blocks along one side of the box.
//! An axis of the network with several digits is split among those sides. A side with several
//! digits is folded over those axes, and runs back and forth so that each step changes one digit.

use super::bounds::{Interval, sides, volume};
use super::{Dealer, Domain};
use crate::grid::cartesian::Line;
use crate::grid::{Few, MAX_FACTORS};

#[derive(Clone, Copy)]
struct Digit {
    side: usize,
    base: u32,
}

impl Dealer<'_> {
    /// Gives `cells` to `groups`, which are sorted, and says whether they were regular enough.
    pub(super) fn tile(
        &mut self,
        groups: &[Domain],
        cells: &[u32],
        network: Option<&[Line]>,
    ) -> bool {
        let cell_box = sides(&self.lines, cells.iter().copied());
        if volume(&cell_box) != cells.len() || groups.iter().any(|g| g.size != groups[0].size) {
            return false;
        }
        let node_box = network
            .map(|lines| sides(lines, groups.iter().map(|group| group.id)))
            .filter(|node_box| volume(node_box) == groups.len());
        let axes: Few<u32> = match &node_box {
            Some(node_box) => node_box.iter().map(|side| side.axis.len).collect(),
            None => Few::from_iter([groups.len() as u32]),
        };
        let mut search = TileSearch {
            sides: &cell_box,
            cells: cells.len() as u64,
            wired: node_box.is_some(),
            parts: [1; MAX_FACTORS],
            digits: Few::new(),
            best: Few::new(),
            least: u64::MAX,
            // One axis takes at most two steps a cell, so only a network's search is cut short.
            steps: 64 * cells.len().max(1024),
        };
        search.choose(1, &axes, 0, 0);
        for &cell in cells {
            self.owners[cell as usize] = groups[group_of(cell, &cell_box, &search.best)].member;
        }
        true
    }
}

fn group_of(cell: u32, sides: &[Interval], digits: &[Digit]) -> usize {
    // Along each side: the offset within, and the length of, the stretch that the digits have left.
    let mut stretches: Few<_> =
        sides.iter().map(|side| (side.offset(cell), side.axis.len)).collect();
    digits.iter().fold(0, |group, digit| {
        let (offset, len) = &mut stretches[digit.side];
        *len /= digit.base;
        let (value, rest) = (*offset / *len, *offset % *len);
        *offset = if value % 2 == 0 { rest } else { *len - 1 - rest };
        group * digit.base + value
    }) as usize
}

/// A branch and bound for the digits with the fewest hops.
struct TileSearch<'a> {
    sides: &'a [Interval],
    cells: u64,
    /// Whether groups whose indices differ more are further apart.
    wired: bool,
    /// The product of the digits of each side.
    parts: [u32; MAX_FACTORS],
    digits: Few<Digit>,
    best: Few<Digit>,
    least: u64,
    steps: usize,
}

impl TileSearch<'_> {
    /// Spreads what is `left` of one axis over the sides from `first` on, and then the `later` axes.
    fn choose(&mut self, left: u32, later: &[u32], first: usize, hops: u64) {
        if hops >= self.least || (self.steps == 0 && !self.best.is_empty()) {
            return;
        }
        self.steps = self.steps.saturating_sub(1);
        if left == 1 {
            match later.split_first() {
                Some((&axis, later)) => self.choose(axis, later, 0, hops),
                None => (self.least, self.best) = (hops, self.digits.clone()),
            }
            return;
        }
        for side in first..self.sides.len() {
            let (axis, parts) = (self.sides[side].axis, self.parts[side]);
            let room = axis.len / parts;
            let divides = |&base: &u32| left.is_multiple_of(base) && room.is_multiple_of(base);
            for base in (2..=left.min(room)).rev().filter(divides) {
                let cuts = axis.cuts(parts * base) - axis.cuts(parts);
                let distance = if self.wired { left / base } else { 1 };
                let edges = u64::from(cuts) * (self.cells / u64::from(axis.len));
                self.parts[side] = parts * base;
                self.digits.extend([Digit { side, base }]);
                self.choose(left / base, later, side + 1, hops + edges * u64::from(distance));
                self.digits.pop();
            }
            self.parts[side] = parts;
        }
    }
}
