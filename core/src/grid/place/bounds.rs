//! The smallest box around some cells of a grid, or some nodes of a network.

use crate::grid::cartesian::Line;
use crate::grid::{Axis, Few};

/// A side of a box.
#[derive(Clone, Copy)]
pub(super) struct Interval {
    line: Line,
    low: u32,
    /// Periodic only if it goes all the way round a periodic axis.
    pub axis: Axis,
}

impl Interval {
    pub fn offset(self, point: u32) -> u32 {
        self.line.position(point) - self.low
    }
}

/// The sides longer than 1 of the box around `points`, in the order of `lines`.
pub(super) fn sides(lines: &[Line], points: impl Iterator<Item = u32> + Clone) -> Few<Interval> {
    let side = |&line: &Line| {
        let positions = points.clone().map(|point| line.position(point));
        let (low, high) = positions.fold((u32::MAX, 0), |(low, high), p| (p.min(low), p.max(high)));
        (low < high).then(|| {
            let len = high - low + 1;
            Interval { line, low, axis: Axis { len, periodic: line.axis == Axis::periodic(len) } }
        })
    };
    lines.iter().filter_map(side).collect()
}

/// As [`sides`], with the longest first.
pub(super) fn longest_sides(
    lines: &[Line],
    points: impl Iterator<Item = u32> + Clone,
) -> Few<Interval> {
    let mut sides = sides(lines, points);
    sides.sort_unstable_by_key(|side| core::cmp::Reverse((side.axis.len, side.line.stride)));
    sides
}

/// The points in a box.
pub(super) fn volume(sides: &[Interval]) -> usize {
    sides.iter().map(|side| side.axis.len as usize).product()
}
