//! One thread's totals, by region, call and size class.

use std::collections::HashMap;

use rondo_core::pmu::Reading;
use rondo_core::seam::Phase;

use super::process::ProcessProfile;
use super::sites::{Ended, Sites};

/// What a thread's time is charged to. The first five are the phases of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Activity {
    Protocol,
    Copy,
    Reduction,
    Wait,
    File,
    /// The program's own work, between calls.
    Program,
    /// Whatever happens while recording is off.
    Unrecorded,
}

pub(super) const PHASES: usize = Activity::Program as usize;
pub(super) const ACTIVITIES: usize = Activity::Unrecorded as usize + 1;

impl From<Phase> for Activity {
    #[inline(always)]
    fn from(phase: Phase) -> Self {
        match phase {
            Phase::Copy => Self::Copy,
            Phase::Reduce => Self::Reduction,
            Phase::Wait => Self::Wait,
            Phase::File => Self::File,
            _ => Self::Protocol,
        }
    }
}

/// The sum of some stretches between probes.
#[derive(Clone, Debug, Default)]
pub(super) struct Spent {
    pub stretches: u64,
    pub ticks: u64,
    pub readings: Vec<Reading>,
}

impl Spent {
    pub fn new(readings: usize) -> Self {
        Self { readings: vec![Reading::default(); readings], ..Self::default() }
    }

    #[inline]
    pub fn add(&mut self, other: &Self) {
        self.stretches += other.stretches;
        self.ticks += other.ticks;
        if !other.readings.is_empty() {
            std::hint::cold_path();
            self.add_readings(&other.readings);
        }
    }

    #[inline(never)]
    fn add_readings(&mut self, readings: &[Reading]) {
        self.readings.resize(readings.len(), Reading::default());
        self.readings.iter_mut().zip(readings).for_each(|(sum, more)| *sum += *more);
    }

    /// Adds `other`, and leaves it empty.
    #[inline(always)]
    pub fn take(&mut self, other: &mut Self) {
        self.stretches += std::mem::take(&mut other.stretches);
        self.ticks += std::mem::take(&mut other.ticks);
        if !other.readings.is_empty() {
            std::hint::cold_path();
            self.add_readings(&other.readings);
            other.readings.fill(Reading::default());
        }
    }
}

/// Stretches in which nothing happened but the probes themselves.
#[derive(Clone, Debug, Default)]
pub(super) struct Overhead(pub Spent);

impl Overhead {
    /// `spent` without the probes' share.
    pub fn removed_from(&self, spent: &Spent) -> Spent {
        let scale = |value: u64, by: u64, over: u64| {
            (u128::from(value) * u128::from(by) / u128::from(over.max(1))) as u64
        };
        let share = |of| scale(of, spent.stretches, self.0.stretches);
        let mut net = Spent::new(self.0.readings.len());
        net.add(spent);
        net.ticks = net.ticks.saturating_sub(share(self.0.ticks));
        for (reading, probes) in net.readings.iter_mut().zip(&self.0.readings) {
            let mut probes = share(probes.scaled().unwrap_or(probes.value));
            // A multiplexed event saw the probes only while it had a counter.
            if !reading.is_whole() {
                probes = scale(probes, reading.running, reading.enabled);
            }
            reading.value = reading.value.saturating_sub(probes);
        }
        net
    }
}

/// The calls of one name and size class.
#[derive(Clone, Debug, Default)]
pub(super) struct CallTotals {
    pub calls: u64,
    pub bytes: u64,
    pub phases: [Spent; PHASES],
}

/// Class 0 is for calls with no payload, 1 for empty ones, and `k + 2` for sizes up to 2^k.
fn size_class(bytes: Option<u64>) -> usize {
    match bytes {
        None => 0,
        Some(0) => 1,
        Some(bytes) => 2 + (u64::BITS - (bytes - 1).leading_zeros()) as usize,
    }
}

/// The largest size in a class.
pub(super) fn class_limit(class: usize) -> Option<u64> {
    let limit = |class: usize| 1u64.checked_shl(class as u32 - 2).unwrap_or(u64::MAX);
    (class > 0).then(|| if class == 1 { 0 } else { limit(class) })
}

#[derive(Clone, Debug, Default)]
pub(super) struct RegionTotals {
    pub entries: u64,
    pub program: Spent,
    /// For each call, its totals by size class.
    pub calls: Vec<(&'static str, Vec<CallTotals>)>,
}

impl RegionTotals {
    /// Records a call, adds its `phases` to `whole`, and leaves them empty.
    #[inline(always)]
    fn record(
        &mut self,
        call: &'static str,
        bytes: Option<u64>,
        (phases, whole): (&mut [Spent; PHASES], &mut Spent),
    ) {
        // One name may have several addresses. They are merged when the profile is stored.
        let known = self.calls.iter().position(|(name, _)| std::ptr::eq(*name, call));
        let at = known.unwrap_or_else(|| {
            self.calls.push((call, Vec::new()));
            self.calls.len() - 1
        });
        let sum = grown(&mut self.calls[at].1, size_class(bytes));
        sum.calls += 1;
        sum.bytes = sum.bytes.saturating_add(bytes.unwrap_or(0));
        for (sum, phase) in sum.phases.iter_mut().zip(phases).filter(|(_, it)| it.stretches != 0) {
            whole.add(phase);
            sum.take(phase);
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Totals {
    /// The position of each region, by its path. What is outside all regions has the empty path.
    pub paths: HashMap<String, usize>,
    pub regions: Vec<RegionTotals>,
    /// The messages and bytes sent to each world rank.
    pub sent: Vec<(u64, u64)>,
    pub sites: Sites,
    /// The position of the thread's innermost region, and the tick up to which its work is in these totals.
    pub current: usize,
    pub until: u64,
}

impl Totals {
    /// Books a call at its site and in the current region, and leaves `phases` empty.
    #[inline(always)]
    pub fn record(&mut self, call: &Ended, phases: &mut [Spent; PHASES], process: &ProcessProfile) {
        let site = self.sites.record(call, process);
        site.waited.add(&phases[Activity::Wait as usize]);
        self.regions[self.current].record(call.name, call.bytes, (phases, &mut site.spent));
    }

    /// The position of the region at `path`, which is added if it is new.
    pub fn region(&mut self, path: String) -> usize {
        *self.paths.entry(path).or_insert_with(|| {
            self.regions.push(RegionTotals::default());
            self.regions.len() - 1
        })
    }

    #[inline]
    pub fn record_message(&mut self, peer: u32, bytes: u64) {
        let (messages, sum) = grown(&mut self.sent, peer as usize);
        (*messages, *sum) = (*messages + 1, sum.saturating_add(bytes));
    }
}

#[inline]
fn grown<T: Default>(list: &mut Vec<T>, at: usize) -> &mut T {
    if at >= list.len() {
        list.resize_with(at + 1, T::default);
    }
    &mut list[at]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_class_ends_at_a_power_of_two() {
        let limit = |bytes| class_limit(size_class(Some(bytes))).unwrap();
        let sizes = [0, 1, 2, 3, 16384, 16385, u64::MAX];
        assert_eq!(sizes.map(limit), [0, 1, 2, 4, 16384, 32768, u64::MAX]);
        assert_eq!(class_limit(size_class(None)), None);
    }
}
