//! What can be wrong with a view of an array.

use core::fmt;

/// Why a [`View`](crate::View) or an [`Indexed`](crate::Indexed) cannot be made or used.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ViewError {
    /// The lengths of the axes do not multiply to the length of the slice.
    Shape {
        /// The length of the slice.
        len: usize,
    },
    /// A range of indices is reversed, or reaches past the end of its axis.
    Range {
        /// The axis, counted from 0.
        axis: usize,
        /// The start of the range.
        start: usize,
        /// Its end.
        end: usize,
        /// The length of the axis.
        len: usize,
    },
    /// The step along this axis is 0.
    Step(usize),
    /// The view does not have this axis.
    Axis(usize),
    /// An index is past the end of the slice.
    Index {
        /// The index.
        index: usize,
        /// The length of the slice.
        len: usize,
    },
    /// This index is listed more than once among elements that are to be written.
    Repeated(usize),
}

impl fmt::Display for ViewError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Shape { len } => {
                write!(f, "the lengths of the view's axes must multiply to the slice's, {len}")
            }
            Self::Range { axis, start, end, len } => {
                write!(f, "{start}..{end} is no part of axis {axis}, whose length is {len}")
            }
            Self::Step(axis) => write!(f, "the step along axis {axis} must be at least 1"),
            Self::Axis(axis) => write!(f, "the view has no axis {axis}: they are counted from 0"),
            Self::Index { index, len } => {
                write!(f, "the index {index} is past the end of a slice whose length is {len}")
            }
            Self::Repeated(index) => {
                write!(f, "the index {index} is listed twice, and an output's must all differ")
            }
        }
    }
}

crate::impl_error!(ViewError);

impl From<ViewError> for super::Error {
    fn from(error: ViewError) -> Self {
        Self::View(error)
    }
}
