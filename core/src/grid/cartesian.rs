//! The arithmetic of a grid whose ranks are numbered in row-major order (MPI 4.1, 8.5.5 to 8.5.7).

use super::{Error, Few, MAX_RANKS};

/// One dimension of a grid or a mesh.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Axis {
    /// The number of positions.
    pub len: u32,
    /// Whether the last position is next to the first.
    pub periodic: bool,
}

impl Axis {
    /// An axis with two ends.
    pub const fn open(len: u32) -> Self {
        Self { len, periodic: false }
    }

    /// An axis that wraps around.
    pub const fn periodic(len: u32) -> Self {
        Self { len, periodic: true }
    }

    /// The cuts that divide the axis into `parts`.
    pub(super) fn cuts(self, parts: u32) -> u32 {
        parts - 1 + u32::from(self.periodic && parts > 1)
    }

    fn wrap(self, position: i64) -> Option<u32> {
        let wrapped = position.rem_euclid(self.len.into());
        (self.periodic || wrapped == position).then_some(wrapped as u32)
    }
}

/// An axis within its grid.
#[derive(Clone, Copy)]
pub(super) struct Line {
    pub axis: Axis,
    /// The difference between the ranks at successive positions.
    pub stride: u32,
}

impl Line {
    pub fn position(self, rank: u32) -> u32 {
        rank / self.stride % self.axis.len
    }

    /// The rank `steps` further along, if there is one.
    pub fn step(self, rank: u32, steps: i64) -> Option<u32> {
        let from = self.position(rank);
        let to = self.axis.wrap(i64::from(from) + steps)?;
        Some(rank - from * self.stride + to * self.stride)
    }
}

/// The partners of a rank when all ranks pass data along one dimension. `None` is beyond the end
/// of an axis that is not periodic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shift {
    /// The rank to receive from.
    pub source: Option<u32>,
    /// The rank to send to.
    pub destination: Option<u32>,
}

/// A grid of ranks, in which the last coordinate changes fastest.
///
/// ```
/// use rondo_core::grid::{Axis, Cartesian};
///
/// let axes = [Axis::open(2), Axis::periodic(3)];
/// let grid = Cartesian::new(&axes)?;
/// assert!(grid.coords(5)?.eq([1, 2]));
/// assert_eq!(grid.rank(&[1, -1])?, 5);
/// assert_eq!(grid.shift(5, 1, 1)?.destination, Some(3));
/// assert_eq!(grid.shift(5, 0, 1)?.destination, None);
/// # Ok::<(), rondo_core::grid::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cartesian<'a> {
    axes: &'a [Axis],
    size: u32,
}

impl<'a> Cartesian<'a> {
    /// The grid with these axes. With none, it has one rank.
    pub fn new(axes: &'a [Axis]) -> Result<Self, Error> {
        Self::within(axes, MAX_RANKS)
    }

    /// As [`Cartesian::new`], for a grid that may have at most `ranks` cells.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    pub fn within(axes: &'a [Axis], ranks: u32) -> Result<Self, Error> {
        if let Some(dim) = axes.iter().position(|axis| axis.len == 0) {
            return Err(Error::EmptyAxis(dim));
        }
        let ranks = ranks.min(MAX_RANKS);
        match axes.iter().try_fold(1, |size: u32, axis| size.checked_mul(axis.len)) {
            Some(size) if size <= ranks => Ok(Self { axes, size }),
            _ => Err(Error::TooLarge { ranks }),
        }
    }

    /// For axes that [`Cartesian::new`] has accepted.
    pub(super) fn of_valid(axes: &'a [Axis]) -> Self {
        Self { axes, size: axes.iter().map(|axis| axis.len).product() }
    }

    /// The dimensions.
    pub fn axes(self) -> &'a [Axis] {
        self.axes
    }

    /// The number of ranks.
    pub fn size(self) -> u32 {
        self.size
    }

    /// The coordinates of a rank.
    pub fn coords(self, rank: u32) -> Result<impl ExactSizeIterator<Item = u32> + use<'a>, Error> {
        Error::check_rank(rank, self.size)?;
        Ok(self.lines().map(move |line| line.position(rank)))
    }

    /// The rank at some coordinates, which wrap around along a periodic axis.
    pub fn rank<C: Copy + Into<i64>>(self, coords: &[C]) -> Result<u32, Error> {
        Error::check_dimensions(coords.len(), self.axes.len())?;
        self.axes.iter().zip(coords).enumerate().try_fold(0, |rank, (dim, (axis, &value))| {
            let value = value.into();
            let outside = Error::Coordinate { dim, value, len: axis.len };
            Ok(rank * axis.len + axis.wrap(value).ok_or(outside)?)
        })
    }

    /// The partners of `rank` when data moves `steps` positions along dimension `dim`.
    pub fn shift(self, rank: u32, dim: usize, steps: i32) -> Result<Shift, Error> {
        Error::check_rank(rank, self.size)?;
        let line = self.lines().nth(dim).ok_or(Error::Dimension { dim, dims: self.axes.len() })?;
        let steps = i64::from(steps);
        Ok(Shift { source: line.step(rank, -steps), destination: line.step(rank, steps) })
    }

    /// The lowest rank of the slice through `rank` along the dimensions to `keep`.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    pub fn slice_origin(self, rank: u32, keep: &[bool]) -> Result<u32, Error> {
        Error::check_rank(rank, self.size)?;
        Error::check_dimensions(keep.len(), self.axes.len())?;
        let dropped = self.lines().zip(keep).filter(|(_, keep)| !**keep);
        Ok(dropped.map(|(line, _)| line.position(rank) * line.stride).sum())
    }

    /// The ranks of the slice from `origin` along the dimensions to `keep`, in order.
    pub(crate) fn slice(self, origin: u32, keep: &[bool]) -> impl Iterator<Item = u32> + Clone {
        let kept = self.lines().zip(keep).filter(|(line, keep)| **keep && line.axis.len > 1);
        let lines: Few<Line> = kept.map(|(line, _)| line).collect();
        (0..lines.iter().map(|line| line.axis.len).product()).map(move |index: u32| {
            let add = |(rank, rest), line: &Line| {
                (rank + rest % line.axis.len * line.stride, rest / line.axis.len)
            };
            lines.iter().rev().fold((origin, index), add).0
        })
    }

    /// The steps of the shortest path between two ranks.
    pub(super) fn distance(self, a: u32, b: u32) -> u32 {
        let along = |line: Line| {
            let direct = line.position(a).abs_diff(line.position(b));
            if line.axis.periodic { direct.min(line.axis.len - direct) } else { direct }
        };
        self.lines().map(along).sum()
    }

    pub(super) fn lines(self) -> impl ExactSizeIterator<Item = Line> + use<'a> {
        let mut stride = self.size;
        self.axes.iter().map(move |&axis| {
            stride /= axis.len;
            Line { axis, stride }
        })
    }
}
