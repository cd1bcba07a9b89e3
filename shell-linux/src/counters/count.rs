//! A number that says how far it can be trusted.

use std::iter::Sum;
use std::ops::Add;

use serde::{Deserialize, Serialize};

/// The outcome of counting something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Count {
    /// It was counted all the time.
    Exact(u64),
    /// A part of it was counted, and is scaled up to the whole.
    Scaled(u64),
    /// Some of it was not counted.
    AtLeast(u64),
    /// None of it was counted.
    Unavailable,
}

impl Count {
    /// The number, if there is one.
    pub fn value(self) -> Option<u64> {
        match self {
            Self::Exact(value) | Self::Scaled(value) | Self::AtLeast(value) => Some(value),
            Self::Unavailable => None,
        }
    }

    /// The count with `change` applied to its number.
    #[must_use]
    pub fn map(self, change: impl FnOnce(u64) -> u64) -> Self {
        match self {
            Self::Exact(value) => Self::Exact(change(value)),
            Self::Scaled(value) => Self::Scaled(change(value)),
            Self::AtLeast(value) => Self::at_least(change(value)),
            Self::Unavailable => self,
        }
    }

    /// A lower bound. One of zero says nothing, and must not look like a count.
    pub fn at_least(value: u64) -> Self {
        if value == 0 { Self::Unavailable } else { Self::AtLeast(value) }
    }
}

impl Add for Count {
    type Output = Self;

    /// A sum is as good as the worse of its parts.
    fn add(self, other: Self) -> Self {
        let sum = self.value().unwrap_or(0).saturating_add(other.value().unwrap_or(0));
        match (self, other) {
            (Self::Exact(_), Self::Exact(_)) => Self::Exact(sum),
            (Self::Exact(_) | Self::Scaled(_), Self::Exact(_) | Self::Scaled(_)) => {
                Self::Scaled(sum)
            }
            _ => Self::at_least(sum),
        }
    }
}

impl Sum for Count {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::Exact(0), Add::add)
    }
}
