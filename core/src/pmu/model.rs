//! A microarchitecture, and the look-ups in its table of events.

use core::fmt::{self, Formatter};
use core::ops::RangeInclusive;

use super::event::Counts;
use super::tables::{self, Cores};
use super::{Allowed, CoreKind, Error, Event, EventSelect, Quantity, letters, same_letters};

/// Whose register layout a CPU follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(not(rondo_all_items), doc(hidden))]
pub enum Vendor {
    /// Intel's architectural performance monitoring.
    Intel,
    /// AMD's core performance counter extensions.
    Amd,
}

/// How well a model's events count floating-point operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(not(rondo_all_items), doc(hidden))]
pub enum FlopCounting {
    /// They count retired operations.
    Exact,
    /// They count at issue, and again at each reissue: up to ten times too many.
    Overcounts,
    /// There are no such events.
    Absent,
}

/// A microarchitecture.
#[derive(Debug, PartialEq, Eq)]
#[cfg_attr(not(rondo_all_items), doc(hidden))]
pub struct Model {
    /// The name that users give, such as `broadwell-ep`.
    pub name: &'static str,
    /// The name in prose, such as `Broadwell-EP`.
    pub title: &'static str,
    pub(super) cores: Cores,
    pub(super) family: u16,
    pub(super) numbers: &'static [RangeInclusive<u8>],
    pub(super) kind: Option<CoreKind>,
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(self.title)
    }
}

impl Model {
    /// Every model: Intel's and then AMD's, each line of CPUs oldest first. Each vendor's end with a
    /// generic one.
    pub fn all() -> impl Iterator<Item = &'static Self> + Clone {
        tables::MODELS.iter()
    }

    /// Whose register layout it follows.
    pub fn vendor(&self) -> Vendor {
        if self.is(Cores::AMD) { Vendor::Amd } else { Vendor::Intel }
    }

    /// Whether it stands for all the CPUs of its vendor that have no table of their own.
    pub fn is_generic(&self) -> bool {
        self.is(Cores::OTHER_INTEL | Cores::OTHER_AMD)
    }

    /// Whether it is the efficiency core of a hybrid CPU, which has a PMU of its own.
    pub fn is_efficiency_core(&self) -> bool {
        self.kind == Some(CoreKind::Efficiency)
    }

    pub(super) fn is_haswell(&self) -> bool {
        self.is(Cores::HSW)
    }

    pub(super) fn is(&self, cores: Cores) -> bool {
        self.cores.intersects(cores)
    }

    /// How many general counters a hardware thread has, with its sibling thread on or off.
    pub fn general_counters(&self, smt: bool) -> u8 {
        match self {
            _ if self.is(Cores::AMD | Cores::ADL_E) => 6,
            _ if self.is(Cores::OTHER_INTEL) || (smt && self.is(Cores::BEFORE_ICL)) => 4,
            _ if self.is(Cores::LNC) => 10,
            _ => 8,
        }
    }

    /// How many fixed counters a hardware thread has.
    pub fn fixed_counters(&self) -> u8 {
        match self {
            _ if self.is(Cores::AMD) => 0,
            _ if self.is(Cores::FROM_ICL | Cores::FROM_LNC) => 4,
            _ => 3,
        }
    }

    /// How well its events count FLOPs.
    pub fn flop_counting(&self) -> FlopCounting {
        match self {
            _ if self.is(Cores::SNB | Cores::IVB) => FlopCounting::Overcounts,
            _ if self.is(Cores::FP_ARITH | Cores::CMT | Cores::ZEN) => FlopCounting::Exact,
            _ => FlopCounting::Absent,
        }
    }

    /// What to tell a user about counts of `quantity` on this model, if they are not as named.
    pub fn caveat(&self, quantity: Quantity) -> Option<&'static str> {
        if quantity.precision().is_some() && self.flop_counting() == FlopCounting::Overcounts {
            Some(
                "Sandy Bridge and Ivy Bridge count an operation each time it is issued, so they \
                 overcount up to tenfold when data comes from memory; --source step is exact",
            )
        } else if quantity == Quantity::LlcMisses && self.is(Cores::AMD) {
            Some("on AMD these are demand fills from memory, without prefetches")
        } else {
            None
        }
    }

    /// Its table of events.
    pub fn events(&self) -> impl Iterator<Item = &'static Event> + Clone + use<> {
        let cores = self.cores;
        tables::events().filter(move |event| event.cores.intersects(cores))
    }

    /// The event of the table that has this name, or once had it.
    pub(super) fn event_named(&self, name: &str) -> Option<&'static Event> {
        let renamed = tables::FORMER_NAMES.iter().filter(|(_, _, cores)| self.is(*cores));
        self.events().find(|event| {
            let was_named = |(former, present, _): &(&str, &str, Cores)| {
                let rest = event.name.strip_prefix(present);
                rest.is_some_and(|rest| letters(former).chain(letters(rest)).eq(letters(name)))
            };
            same_letters(event.name, name) || renamed.clone().any(was_named)
        })
    }

    /// The event of the table that has the code and umask of `select`.
    pub fn event(&self, select: EventSelect) -> Option<&'static Event> {
        self.events().find(|event| (event.code, event.umask) == (select.code(), select.umask()))
    }

    /// The event for a quantity other than FLOPs. One that may use any counter comes first.
    pub(super) fn event_for(&'static self, quantity: Quantity) -> Result<&'static Event, Error> {
        let event = self.events().find(|event| event.counts == Counts::Portable(quantity));
        event.ok_or(Error::NoEventFor(self, quantity))
    }

    /// The counters that `select` may use. Limits go by event code, so they hold for a umask that
    /// is not in the table.
    pub fn allowed(&self, select: EventSelect) -> Allowed {
        let same_code = || self.events().find(|event| event.code == select.code());
        self.event(select)
            .or_else(|| same_code().filter(|event| !matches!(event.allowed, Allowed::Fixed(_))))
            .map_or(Allowed::Any, |event| event.allowed)
    }

    /// The fixed counter that counts the same as `select`, if there is one.
    pub(super) fn fixed_twin(&self, select: EventSelect) -> Option<u8> {
        let counts = self.event(select).filter(|_| !select.counts_cycles())?.counts;
        self.events().filter(|event| event.counts == counts).find_map(|event| match event.allowed {
            Allowed::Fixed(index) => Some(index),
            _ => None,
        })
    }

    /// The value of `config` with which Linux's `PERF_TYPE_RAW` counts `select`.
    pub fn perf_config(&'static self, select: EventSelect) -> Result<u64, Error> {
        match self.event(select).map(|event| event.counts) {
            Some(Counts::Merge) => Err(Error::Merge),
            // Linux knows the first two fixed counters by the codes of their general twins.
            Some(Counts::Portable(quantity)) if select.code() == 0 => {
                Ok(self.event_for(quantity)?.select().without_control().0)
            }
            _ => Ok(select.without_control().0),
        }
    }
}
