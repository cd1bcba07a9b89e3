//! Which counter counts which event, and the register writes that make it so.

use heapless::Vec;

use super::counter::{INTEL_FIXED_CONTROL, MOST_FIXED, most_general};
use super::{Allowed, Counter, Cpu, Error, EventSelect, Flags, Vendor};

/// The most events in a plan.
#[cfg_attr(not(rondo_all_items), doc(hidden))]
pub const MAX_EVENTS: usize = 32;

/// The most counters of any CPU.
const MAX_COUNTERS: usize = (most_general(Vendor::Intel) + MOST_FIXED) as usize;

/// A round writes each counter's select twice and its count once, and the global control twice.
const MAX_WRITES: usize = 3 * MAX_COUNTERS + 2;

/// One WRMSR.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(rondo_all_items), doc(hidden))]
pub struct Write {
    /// The register.
    pub msr: u32,
    /// What goes into it.
    pub value: u64,
}

/// Where and when one event is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(not(rondo_all_items), doc(hidden))]
pub struct Slot {
    /// The event.
    pub select: EventSelect,
    /// The round in which it has a counter.
    pub round: usize,
    /// The counter.
    pub counter: Counter,
    /// The counter that holds its Merge word, if it needs one.
    pub merge: Option<Counter>,
}

impl Slot {
    /// Each counter that it takes, with the word for it. The Merge word goes in first.
    fn words(&self) -> impl Iterator<Item = (Counter, EventSelect)> + use<> {
        let merge = self.merge.map(|counter| (counter, EventSelect::MERGE));
        merge.into_iter().chain([(self.counter, self.select)])
    }
}

/// An assignment of events to counters. Events that do not fit at once take turns, in rounds.
///
/// ```
/// use rondo_core::pmu::{Cpu, EventSelect, Plan};
///
/// let cpu = Cpu::named("broadwell-ep")?;
/// let word = EventSelect::parse("fp_arith_inst_retired.256b_packed_double:u", cpu.model)?;
/// let plan = Plan::new(&cpu, &[word])?;
/// assert!(plan.writes(0).iter().any(|write| (write.msr, write.value) == (0x186, 0x4110c7)));
/// # Ok::<(), rondo_core::pmu::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(not(rondo_all_items), doc(hidden))]
pub struct Plan {
    cpu: Cpu,
    slots: Vec<Slot, MAX_EVENTS>,
}

impl Plan {
    /// Assigns `events` in as few rounds as their limits allow. An event that names no privilege
    /// level counts in user mode, and none interrupts.
    pub fn new(cpu: &Cpu, events: &[EventSelect]) -> Result<Self, Error> {
        if events.len() > MAX_EVENTS {
            return Err(Error::TooManyEvents(events.len()));
        }
        // The sets of allowed counters are nested, so first fit is best if the fussiest go first.
        let mut order: Vec<usize, MAX_EVENTS> = (0..events.len()).collect();
        order.sort_unstable_by_key(|&at| {
            (cpu.model.allowed(events[at]), cpu.model.fixed_twin(events[at]).is_none(), at)
        });
        let mut placed = Vec::<(usize, Slot), MAX_EVENTS>::new();
        for at in order {
            let is_free = |round, counter| {
                let mut in_round = placed.iter().filter(|(_, slot)| slot.round == round);
                !in_round.any(|(_, slot)| slot.words().any(|(taken, _)| taken == counter))
            };
            let slot = first_fit(cpu, events[at], is_free)?;
            placed.extend([(at, slot)]);
        }
        placed.sort_unstable_by_key(|(at, _)| *at);
        Ok(Self { cpu: *cpu, slots: placed.iter().map(|(_, slot)| *slot).collect() })
    }

    /// The CPU that it is for.
    pub fn cpu(&self) -> &Cpu {
        &self.cpu
    }

    /// The place of each event, in the order in which they were given.
    pub fn slots(&self) -> &[Slot] {
        &self.slots
    }

    /// The number of rounds, which is 1 if all events fit at once.
    pub fn rounds(&self) -> usize {
        self.slots.iter().map(|slot| slot.round + 1).max().unwrap_or(1)
    }

    /// The counters that any round uses.
    pub(super) fn counters(&self) -> impl Iterator<Item = Counter> {
        let general = (0..self.cpu.general).map(Counter::General);
        general.chain((0..self.cpu.fixed).map(Counter::Fixed)).filter(|counter| {
            self.slots.iter().flat_map(Slot::words).any(|(used, _)| used == *counter)
        })
    }

    /// The registers that say whether and what the plan's counters count, the global one first.
    pub(super) fn controls(&self) -> impl Iterator<Item = u32> {
        let vendor = self.cpu.model.vendor();
        let is_fixed = |counter: &Counter| matches!(counter, Counter::Fixed(_));
        let general = self.counters().filter(move |counter| !is_fixed(counter));
        let selects = general.chain(self.counters().find(is_fixed));
        let global = self.cpu.global_control.then_some(vendor.global_control());
        global.into_iter().chain(selects.map(move |counter| counter.select_msr(vendor)))
    }

    /// The writes that start `round` from zero, whatever was counting before.
    pub fn writes(&self, round: usize) -> Vec<Write, MAX_WRITES> {
        let vendor = self.cpu.model.vendor();
        let mut writes: Vec<_, _> = self.controls().map(|msr| Write { msr, value: 0 }).collect();
        let mut write = |msr, value| writes.extend([Write { msr, value }]);
        let (mut fixed_control, mut enabled) = (0, 0);
        let in_round = self.slots.iter().filter(|slot| slot.round == round);
        for (counter, select) in in_round.flat_map(Slot::words) {
            write(counter.count_msr(vendor), 0);
            match counter {
                Counter::General(_) => write(counter.select_msr(vendor), select.0),
                Counter::Fixed(index) => fixed_control |= nibble(select.flags()) << (4 * index),
            }
            enabled |= 1 << counter.enable_bit();
        }
        if fixed_control != 0 {
            write(INTEL_FIXED_CONTROL, fixed_control);
        }
        if self.cpu.global_control {
            write(vendor.global_control(), enabled);
        }
        writes
    }
}

/// The earliest place for `event` in which `is_free(round, counter)` holds for all it needs.
fn first_fit(
    cpu: &Cpu,
    event: EventSelect,
    is_free: impl Fn(usize, Counter) -> bool,
) -> Result<Slot, Error> {
    let allowed = cpu.model.allowed(event);
    if allowed == Allowed::Odd {
        return Err(Error::Merge);
    }
    let select = EventSelect(event.0 & !Flags::INT.bits()).or_rings(Flags::USR).with(Flags::EN);
    let fixed = match allowed {
        Allowed::Fixed(index) => Some(index),
        _ => cpu.model.fixed_twin(event),
    };
    let general = (0..cpu.general).filter(|&index| allowed.includes(Counter::General(index)));
    let places =
        fixed.map(|index| (Counter::Fixed(index), None)).into_iter().chain(general.map(|index| {
            let merge = (allowed == Allowed::Paired).then_some(Counter::General(index + 1));
            (Counter::General(index), merge)
        }));
    (0..MAX_EVENTS)
        .flat_map(|round| {
            places.clone().map(move |(counter, merge)| Slot { select, round, counter, merge })
        })
        .find(|slot| {
            slot.words().all(|(counter, _)| cpu.has(counter) && is_free(slot.round, counter))
        })
        .ok_or(Error::NoCounter(event, allowed))
}

/// A fixed counter's share of the control register.
fn nibble(flags: Flags) -> u64 {
    let bit = |flag, at: u32| u64::from(flags.contains(flag)) << at;
    bit(Flags::OS, 0) | bit(Flags::USR, 1) | bit(Flags::ANY_THREAD, 2)
}
