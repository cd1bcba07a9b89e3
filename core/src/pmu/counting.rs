//! Carrying out a plan, and leaving the PMU as it was found.

use core::ops::{AddAssign, Sub};

use heapless::Vec;

use super::{Counter, MAX_EVENTS, Plan, Vendor, Write};

/// Bit 13 of this MSR says that Intel's counters can be written at their full width.
const INTEL_CAPABILITIES: u32 = 0x345;

/// A select and a count for each of 12 counters, and the global control.
const MAX_SAVED: usize = 25;

/// Access to the model-specific registers of one hardware thread.
#[cfg_attr(not(rondo_all_items), doc(hidden))]
pub trait Registers {
    /// Why an access failed.
    type Error;

    /// RDMSR.
    fn read(&mut self, msr: u32) -> Result<u64, Self::Error>;

    /// WRMSR.
    fn write(&mut self, msr: u32, value: u64) -> Result<(), Self::Error>;

    /// Reads a counter. Where RDPMC may be used, with [`Counter::rdpmc_selector`], it is quicker.
    fn count(&mut self, vendor: Vendor, counter: Counter) -> Result<u64, Self::Error> {
        self.read(counter.count_msr(vendor))
    }
}

/// A count, with how much of the time it covers. The unit of time is the caller's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(not(rondo_all_items), doc(hidden))]
pub struct Reading {
    /// The events that were seen.
    pub value: u64,
    /// For how long the event was wanted.
    pub enabled: u64,
    /// For how long it had a counter.
    pub running: u64,
}

impl Reading {
    /// Whether it had a counter all the time.
    pub fn is_whole(&self) -> bool {
        self.running >= self.enabled
    }

    /// The count over the whole time, at the rate that was seen, unless it never had a counter.
    pub fn scaled(&self) -> Option<u64> {
        if self.is_whole() {
            return Some(self.value);
        }
        let product = u128::from(self.value) * u128::from(self.enabled);
        Some(product.checked_div(self.running.into())?.try_into().unwrap_or(u64::MAX))
    }
}

impl AddAssign for Reading {
    fn add_assign(&mut self, other: Self) {
        self.value = self.value.saturating_add(other.value);
        self.enabled = self.enabled.saturating_add(other.enabled);
        self.running = self.running.saturating_add(other.running);
    }
}

impl Sub for Reading {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        Self {
            value: self.value.saturating_sub(earlier.value),
            enabled: self.enabled.saturating_sub(earlier.enabled),
            running: self.running.saturating_sub(earlier.running),
        }
    }
}

/// A [`Plan`] at work on one hardware thread. Dropping it puts back every register that it wrote.
///
/// Each method takes the present time, in any unit. Counters are usually 48 bits wide, so reading
/// them every few minutes is enough to see each wrap.
#[derive(Debug)]
#[cfg_attr(not(rondo_all_items), doc(hidden))]
pub struct Counting<R: Registers> {
    plan: Plan,
    registers: R,
    /// The writes that restore what was found: the counts, and then the controls, the global last.
    saved: Vec<Write, MAX_SAVED>,
    round: usize,
    read_at: u64,
    raw: [u64; MAX_EVENTS],
    totals: [Reading; MAX_EVENTS],
}

impl<R: Registers> Counting<R> {
    /// Saves the registers that `plan` uses, and starts its first round.
    pub fn start(plan: Plan, mut registers: R, now: u64) -> Result<Self, R::Error> {
        let saved = save(&plan, &mut registers)?;
        let (raw, totals) = ([0; MAX_EVENTS], [Reading::default(); MAX_EVENTS]);
        let mut counting = Self { plan, registers, saved, round: 0, read_at: now, raw, totals };
        counting.start_round(0)?;
        Ok(counting)
    }

    fn start_round(&mut self, round: usize) -> Result<(), R::Error> {
        (self.round, self.raw) = (round, [0; MAX_EVENTS]);
        let writes = self.plan.writes(round);
        writes.iter().try_for_each(|write| self.registers.write(write.msr, write.value))
    }

    /// The totals since the start, in the order of the plan's events.
    pub fn read(&mut self, now: u64) -> Result<&[Reading], R::Error> {
        let elapsed = now.saturating_sub(core::mem::replace(&mut self.read_at, now));
        let (cpu, slots) = (self.plan.cpu(), self.plan.slots());
        for ((slot, raw), total) in slots.iter().zip(&mut self.raw).zip(&mut self.totals) {
            let mut step = Reading { enabled: elapsed, ..Reading::default() };
            if slot.round == self.round {
                let after = self.registers.count(cpu.model.vendor(), slot.counter)?;
                step.value = cpu.advance(slot.counter, core::mem::replace(raw, after), after);
                step.running = elapsed;
            }
            *total += step;
        }
        Ok(&self.totals[..slots.len()])
    }

    /// Reads the counters and, if the plan has several rounds, gives them to the next.
    pub fn rotate(&mut self, now: u64) -> Result<(), R::Error> {
        self.read(now)?;
        let next = (self.round + 1) % self.plan.rounds();
        if next == self.round { Ok(()) } else { self.start_round(next) }
    }

    /// Puts the registers back, as dropping does, and reports the first that could not be written.
    pub fn stop(mut self) -> Result<(), R::Error> {
        self.restore()
    }

    fn restore(&mut self) -> Result<(), R::Error> {
        let saved = core::mem::take(&mut self.saved);
        if saved.is_empty() {
            return Ok(());
        }
        let halt = self.plan.controls().map(|msr| Write { msr, value: 0 });
        let mut outcome = Ok(());
        for write in halt.chain(saved) {
            outcome = outcome.and(self.registers.write(write.msr, write.value));
        }
        outcome
    }
}

impl<R: Registers> Drop for Counting<R> {
    fn drop(&mut self) {
        // Those who want to hear of a failure call `stop`.
        let _ = self.restore();
    }
}

fn save<R: Registers>(plan: &Plan, registers: &mut R) -> Result<Vec<Write, MAX_SAVED>, R::Error> {
    let vendor = plan.cpu().model.vendor();
    let wide = vendor == Vendor::Intel
        && plan.cpu().global_control
        && registers.read(INTEL_CAPABILITIES).is_ok_and(|bits| bits & 1 << 13 != 0);
    let counts = plan.counters().map(|counter| match wide {
        true => counter.wide_msr(vendor),
        false => counter.count_msr(vendor),
    });
    let save = |msr| Ok(Write { msr, value: registers.read(msr)? });
    let mut saved: Vec<_, _> = plan.controls().chain(counts).map(save).collect::<Result<_, _>>()?;
    saved.reverse();
    Ok(saved)
}
