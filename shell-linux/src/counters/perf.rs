//! The PMUs through `perf_event_open`.

use std::io;

use perf_event_open_sys::bindings::perf_event_attr;
use rondo_core::pmu::{EventSelect, Flags, Reading};

use super::Setup;
use super::meter::Counters;
use super::perf_event::{PerfEvent, explain, inherited};
use super::pmu::CorePmu;

/// Whether perf can count on `pmu`, or the reason and the remedy.
pub(super) fn check(pmu: &CorePmu) -> io::Result<()> {
    let reading = PerfEvent::open(attributes(pmu, pmu.instructions())?)?.read()?;
    // Some hypervisors accept the register writes and count nothing.
    if reading.running > 0 && reading.value == 0 {
        return Err(explain(io::Error::from_raw_os_error(libc::ENOENT)));
    }
    Ok(())
}

/// Whether the kernel accepts an event.
pub(super) fn try_event(pmu: &CorePmu, select: EventSelect) -> io::Result<()> {
    PerfEvent::open(attributes(pmu, select)?).map(drop)
}

fn attributes(pmu: &CorePmu, select: EventSelect) -> io::Result<perf_event_attr> {
    let config = pmu.cpu.model.perf_config(select).map_err(io::Error::other)?;
    let flags = select.or_rings(Flags::USR).flags();
    let config = config | (flags & Flags::ANY_THREAD).bits();
    let mut attributes = perf_event_attr { type_: pmu.perf_type, config, ..Default::default() };
    attributes.set_exclude_user((!flags.contains(Flags::USR)).into());
    attributes.set_exclude_kernel((!flags.contains(Flags::OS)).into());
    attributes.set_exclude_host(flags.contains(Flags::GUEST).into());
    attributes.set_exclude_hv(1);
    Ok(attributes)
}

/// An open event: the kernel's, or a simulated one in tests.
pub(super) trait OpenEvent {
    /// The count and the times since it was opened.
    fn total(&mut self) -> io::Result<Reading>;
}

impl OpenEvent for PerfEvent {
    fn total(&mut self) -> io::Result<Reading> {
        self.read()
    }
}

/// An event, and what it read last.
struct Tracked<E> {
    event: E,
    last: Reading,
}

impl<E: OpenEvent> Tracked<E> {
    /// What has been added since the last call.
    fn advance(&mut self) -> io::Result<Reading> {
        let now = self.event.total()?;
        Ok(now - std::mem::replace(&mut self.last, now))
    }
}

/// The events of one PMU.
struct EventGroup<E> {
    /// On a hybrid CPU, an event that is pinned to a counter. It runs for exactly as long as the
    /// thread is on this PMU's cores.
    presence: Option<Tracked<E>>,
    /// Each with the position of its reading.
    events: Vec<(usize, Tracked<E>)>,
}

impl<E: OpenEvent> EventGroup<E> {
    /// Adds what is new to `totals`, and gives the thread's presence in that time.
    fn add_to(&mut self, totals: &mut [Reading]) -> io::Result<Option<Reading>> {
        let presence = self.presence.as_mut().map(Tracked::advance).transpose()?;
        for (at, event) in &mut self.events {
            let new = event.advance()?;
            totals[*at] += presence.map_or(new, |presence| new.without_time_elsewhere(presence));
        }
        Ok(presence)
    }
}

/// Events that the kernel schedules one by one, and multiplexes if it must.
pub(super) struct Perf<E = PerfEvent> {
    /// The first is the one on whose cores the thread has lately run most.
    groups: Vec<EventGroup<E>>,
    totals: Vec<Reading>,
}

impl Perf {
    /// Counts the calling thread.
    pub fn for_thread(setup: &Setup) -> io::Result<Self> {
        Self::open(setup, PerfEvent::open)
    }

    /// Counts the programs that the calling thread starts from now on, with all their threads.
    pub fn for_children(setup: &Setup) -> io::Result<Self> {
        Self::open(setup, |attributes| PerfEvent::open(inherited(attributes)))
    }
}

impl<E> Perf<E> {
    pub fn open(
        setup: &Setup,
        open: impl Fn(perf_event_attr) -> io::Result<E>,
    ) -> io::Result<Self> {
        let track =
            |attributes| open(attributes).map(|event| Tracked { event, last: Reading::default() });
        let mut groups = Vec::new();
        for (index, pmu) in setup.pmus.iter().enumerate() {
            let mut events = Vec::new();
            for (at, select) in setup.events_of(index) {
                events.push((at, track(attributes(pmu, select)?)?));
            }
            // Opened last and read first, it never shows time that the others were too late for.
            let mut pinned = attributes(pmu, pmu.instructions())?;
            pinned.set_pinned(1);
            if !events.is_empty() {
                let presence = (setup.pmus.len() > 1).then(|| track(pinned)).transpose()?;
                groups.push(EventGroup { presence, events });
            }
        }
        Ok(Self { groups, totals: vec![Reading::default(); setup.events.len()] })
    }
}

impl<E: OpenEvent> Counters for Perf<E> {
    fn read(&mut self, into: &mut [Reading]) -> io::Result<()> {
        let (mut home, mut longest) = (0, 0);
        for (at, group) in self.groups.iter_mut().enumerate() {
            let Some(presence) = group.add_to(&mut self.totals)? else { continue };
            if presence.running > longest {
                (home, longest) = (at, presence.running);
            }
            // Reading the PMU of other cores takes system calls. A thread that has not left its
            // own kind of core, as a bound rank never does, has nothing new there.
            if at == 0 && presence.is_whole() {
                break;
            }
        }
        if home > 0 {
            self.groups.swap(0, home);
        }
        into.copy_from_slice(&self.totals);
        Ok(())
    }
}
