//! A row of an event table.

use core::fmt::{self, Formatter};

use super::tables::Cores;
use super::{Counter, EventSelect, Precision, Quantity};

/// The counters on which an event counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
#[cfg_attr(not(rondo_all_items), doc(hidden))]
pub enum Allowed {
    /// Only this fixed counter. The event's code is a convention that no select register takes.
    Fixed(u8),
    /// An even general counter, with the Merge word on the next.
    Paired,
    /// The odd half of a pair.
    Odd,
    /// General counters 0 to 3.
    FirstFour,
    /// Any general counter.
    Any,
}

impl Allowed {
    /// Whether `counter` is one of them.
    pub fn includes(self, counter: Counter) -> bool {
        match (self, counter) {
            (Self::Fixed(only), Counter::Fixed(index)) => index == only,
            (Self::Fixed(_), _) | (_, Counter::Fixed(_)) => false,
            (Self::Paired, Counter::General(index)) => index % 2 == 0,
            (Self::Odd, Counter::General(index)) => index % 2 == 1,
            (Self::FirstFour, Counter::General(index)) => index < 4,
            (Self::Any, Counter::General(_)) => true,
        }
    }
}

impl fmt::Display for Allowed {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(index) => Counter::Fixed(*index).fmt(f),
            Self::Paired => f.write_str("an even counter with Merge on the next"),
            Self::Odd => f.write_str("an odd counter"),
            Self::FirstFour => f.write_str("counters 0 to 3"),
            Self::Any => f.write_str("any general counter"),
        }
    }
}

/// What one count stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Counts {
    Portable(Quantity),
    /// This many floating-point operations.
    Flops(u8, Precision),
    /// One x87 operation, which a total of FLOPs may include but does not need.
    X87,
    /// A floating-point instruction that does an unknown number of operations.
    Mixed,
    /// Nothing: it lends its counter to the one before.
    Merge,
}

/// A named event of some microarchitectures.
#[derive(Debug, PartialEq, Eq)]
#[cfg_attr(not(rondo_all_items), doc(hidden))]
pub struct Event {
    /// The name in the vendor's or Linux's tables.
    pub name: &'static str,
    /// The event code.
    pub code: u16,
    /// The unit mask.
    pub umask: u8,
    /// The counters on which it counts.
    pub allowed: Allowed,
    pub(super) counts: Counts,
    pub(super) cores: Cores,
}

impl Event {
    /// The word that selects it, with no flag set.
    pub fn select(&self) -> EventSelect {
        EventSelect::new(self.code, self.umask)
    }

    /// The portable quantity that it counts by itself, if any.
    pub fn quantity(&self) -> Option<Quantity> {
        match self.counts {
            Counts::Portable(quantity) => Some(quantity),
            _ => None,
        }
    }
}
