//! What can be wrong with a view of an array.

use core::fmt;

/// Why a [`View`](crate::View) cannot be made.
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
        }
    }
}

crate::impl_error!(ViewError);

impl From<ViewError> for super::Error {
    fn from(error: ViewError) -> Self {
        Self::View(error)
    }
}
