//! Divides any cells among any groups, by cutting across the longest side again and again.

use super::bounds::{Interval, longest_sides};
use super::{Dealer, Domain};
use crate::grid::MAX_FACTORS;
use crate::grid::cartesian::Line;

/// Which groups go on each side of a cut.
#[derive(Clone, Copy)]
pub(super) enum Bisection<'a> {
    /// Half on each.
    Halves,
    /// Whole slabs of blocks that are nearly cubes: three and six of nine, in a square.
    Slabs,
    /// The nodes on each side of a cut across the longest side of their network.
    Network(&'a [Line]),
}

impl Bisection<'_> {
    /// Brings the groups of the low side to the front, and counts them. Neither side is empty.
    fn low_groups(self, groups: &mut [Domain], sides: &[Interval]) -> usize {
        match self {
            Self::Halves => groups.len() / 2,
            Self::Slabs => {
                let slabs = slabs(groups.len(), sides);
                (groups.len() * (slabs / 2) + slabs / 2) / slabs
            }
            Self::Network(lines) => {
                let side = longest_sides(lines, groups.iter().map(|group| group.id))[0];
                groups.sort_unstable_by_key(|group| (side.offset(group.id), group.id));
                groups.partition_point(|group| side.offset(group.id) < side.axis.len / 2)
            }
        }
    }
}

/// How many blocks lie along the first side when the box is cut into about `blocks` cubes.
fn slabs(blocks: usize, sides: &[Interval]) -> usize {
    let parts = &mut [1; MAX_FACTORS][..sides.len()];
    while parts.iter().product::<usize>() < blocks {
        let thickness =
            |&index: &usize| (u64::from(sides[index].axis.len) << 32) / parts[index] as u64;
        let thickest = (0..sides.len()).rev().max_by_key(thickness).unwrap_or(0);
        parts[thickest] += 1;
    }
    parts[0]
}

impl Dealer<'_> {
    /// Gives `cells` to `groups`, and leaves both in another order.
    pub(super) fn bisect(&mut self, cut: Bisection<'_>, groups: &mut [Domain], cells: &mut [u32]) {
        if let [group] = groups {
            return cells.iter().for_each(|&cell| self.owners[cell as usize] = group.member);
        }
        let sides = longest_sides(&self.lines, cells.iter().copied());
        let middle = cut.low_groups(groups, &sides);
        let (low, high) = groups.split_at_mut(middle);
        let count = low.iter().map(|group| group.size).sum();
        // A cut that ends within a layer takes whole rows of it, and so leaves one step.
        cells.select_nth_unstable_by_key(count, |&cell| {
            sides.iter().fold(0, |order, side| order * side.axis.len + side.offset(cell))
        });
        let (low_cells, high_cells) = cells.split_at_mut(count);
        self.bisect(cut, low, low_cells);
        self.bisect(cut, high, high_cells);
    }
}
