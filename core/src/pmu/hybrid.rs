//! CPUs with several kinds of core, each with a PMU and a table of events of its own.
//!
//! An event counts only while a thread is on its own kind of core. Linux reports the rest as time
//! in which the event was enabled and had no counter, just as when events take turns:
//!
//! ```text
//! thread             |---- P-core ----|-- E-core --|---- P-core ----|
//! event on cpu_core  |==== running ===|............|== running ==|..|
//!                                       elsewhere                 lost to another event
//! ```
//!
//! Only the lost time may be made up for by scaling. What the thread did elsewhere is the other
//! PMU's to count.

use super::tables::Cores;
use super::{Error, EventSelect, Model, Reading};

/// A kind of core in a hybrid CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
#[doc(hidden)]
pub enum CoreKind {
    /// A P-core.
    Performance,
    /// An E-core.
    Efficiency,
    /// An E-core of an older design beside the others, as in Arrow Lake-H.
    LowPower,
}

impl CoreKind {
    /// All of them.
    pub const ALL: &[Self] = &[Self::Performance, Self::Efficiency, Self::LowPower];

    /// The name that Linux gives its PMU.
    pub const fn pmu(self) -> &'static str {
        match self {
            Self::Performance => "cpu_core",
            Self::Efficiency => "cpu_atom",
            Self::LowPower => "cpu_lowpower",
        }
    }

    /// The kind whose PMU an event names, as `cpu_atom/instructions/` does.
    pub fn named_by(event: &str) -> Option<Self> {
        let (pmu, _) = event.trim().split_once('/')?;
        Self::ALL.iter().copied().find(|kind| kind.pmu().eq_ignore_ascii_case(pmu))
    }
}

impl Model {
    /// Which core of a hybrid CPU it is, if it is one.
    #[doc(hidden)]
    pub fn kind(&self) -> Option<CoreKind> {
        self.kind
    }

    /// The name in prose of the whole CPU, such as `Alder Lake` for either of its cores.
    #[doc(hidden)]
    pub fn cpu_title(&self) -> &'static str {
        self.title.trim_end_matches(" P-core").trim_end_matches(" E-core")
    }

    /// The model of the same CPU's cores of `kind`, if it has any. The generic Intel model has only
    /// the events that all cores have, so it stands for every kind.
    #[doc(hidden)]
    pub fn of_kind(&'static self, kind: CoreKind) -> Option<&'static Self> {
        let is_small = kind != CoreKind::Performance;
        let is_same_cpu = |model: &&Self| model.cpu_title() == self.cpu_title();
        (Self::all().filter(is_same_cpu))
            .find(|model| model.is(Cores::ATOM) == is_small || model.is(Cores::OTHER_INTEL))
    }
}

impl EventSelect {
    /// Reads an event for the cores of `kind` in the hybrid CPU that `model` is part of. It is
    /// `None` if the event names another kind's PMU.
    ///
    /// One code counts different things on different kinds of core. So a code that names no PMU is
    /// for the kinds whose tables have it, and for the P-cores if none has.
    #[doc(hidden)]
    pub fn parse_for_kind(
        text: &str,
        model: &'static Model,
        kind: CoreKind,
    ) -> Result<Option<Self>, Error> {
        let model_of = |kind| model.of_kind(kind).unwrap_or(model);
        let parse = |kind| Self::parse(text, model_of(kind));
        if let Some(named) = CoreKind::named_by(text) {
            return (named == kind).then(|| parse(kind)).transpose();
        }
        let select = parse(kind)?;
        let lists = |kind: &CoreKind| {
            parse(*kind).is_ok_and(|select| model_of(*kind).event(select).is_some())
        };
        if lists(&kind) || (kind == CoreKind::Performance && !CoreKind::ALL.iter().any(lists)) {
            Ok(Some(select))
        } else {
            Err(Error::CodeOfAnotherKind(model_of(kind)))
        }
    }
}

impl Reading {
    /// The same stretch without the time that the thread spent on other kinds of core. `presence`
    /// is the stretch as read from an event of the same PMU that never gives up its counter.
    #[doc(hidden)]
    #[must_use]
    pub fn without_time_elsewhere(self, presence: Self) -> Self {
        // The two are read one after the other, which blurs the times that are growing just then:
        // the running times on this kind of core, and the idle ones on another. The lost time can
        // be had from either pair, and the pair that stood still gives 0 if none was lost.
        let idle = |reading: Self| reading.enabled.saturating_sub(reading.running);
        let by_running = presence.running.saturating_sub(self.running);
        let by_idle = idle(self).saturating_sub(idle(presence));
        Self { enabled: self.running + by_running.min(by_idle), ..self }
    }
}
