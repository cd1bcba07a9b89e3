//! Whether a peer's core is far from this one: on another chiplet or socket.
//!
//! It is measured and not looked up, because a hypervisor hides where its virtual cores are, and
//! moves them every few seconds. A sample is the time to read a line that the peer has just written.

use super::ring::Producer;
use crate::cpu::evict;
use crate::settings::Protocol;

/// A verdict changes after two samples against it, so that one interrupt does not turn it.
const CERTAIN: u8 = 3;
/// The questions between two samples, while the last one agreed with the verdict.
const REST: u8 = 32;
/// The reads from memory whose median is taken. Together they take a few microseconds.
const MEMORY_SAMPLES: usize = 9;

/// The time of a read from which a peer is far. Streaming sends a fragment through memory, so it pays where
/// a peer's cache is about as slow to reach as that.
#[derive(Clone, Copy, Debug)]
pub struct FarLatency {
    nanoseconds: Option<u32>,
    /// `far_percent`, until memory has been timed.
    percent: Option<u32>,
}

impl FarLatency {
    /// As the settings have it.
    pub fn new(settings: &Protocol) -> Self {
        let is_default = settings.far_latency == Protocol::default().far_latency;
        Self {
            nanoseconds: settings.far_latency,
            percent: settings.far_percent.filter(|_| is_default),
        }
    }

    /// In nanoseconds, by the clock `now`, or `None` if no peer is ever far.
    #[inline]
    pub fn get(&mut self, now: impl Fn() -> Option<u64>) -> Option<u32> {
        if let Some(percent) = self.percent {
            self.limit_to(percent, memory_latency(now));
        }
        self.nanoseconds
    }

    fn limit_to(&mut self, percent: u32, memory: Option<u64>) {
        // A clock that is too coarse gives 0.
        let limit = memory.map(|it| it.saturating_mul(percent.into()) / 100).filter(|it| *it != 0);
        let lowered = |most: u32| limit.map_or(most, |it| it.min(most.into()) as u32);
        *self = Self { nanoseconds: self.nanoseconds.map(lowered), percent: None };
    }
}

#[cold]
#[inline(never)]
fn memory_latency(now: impl Fn() -> Option<u64>) -> Option<u64> {
    /// Alone in a pair of cache lines, so that nothing else brings it back.
    #[repr(align(128))]
    struct Line(u8);

    let (line, mut samples) = (Line(0), [0; MEMORY_SAMPLES]);
    for sample in &mut samples {
        evict(&line).then_some(())?;
        // SAFETY: the byte is initialized.
        *sample = time(&now, || unsafe { core::ptr::from_ref(&line.0).read_volatile() })?.0;
    }
    samples.sort_unstable();
    Some(samples[MEMORY_SAMPLES / 2])
}

/// How much longer `read` takes than the clock itself, and what it gives.
#[inline(always)]
fn time<T>(now: impl Fn() -> Option<u64>, read: impl FnOnce() -> T) -> Option<(u64, T)> {
    let [first, before] = [now()?, now()?];
    let value = read();
    let (busy, idle) = (now()?.saturating_sub(before), before.saturating_sub(first));
    Some((busy.saturating_sub(idle), value))
}

#[derive(Default)]
pub(super) struct Distance {
    /// From 0 for surely near to [`CERTAIN`] for surely far.
    votes: u8,
    rest: u8,
}

impl Distance {
    /// `now` is a clock in nanoseconds, and a read that takes `far_latency` of them is far.
    #[inline]
    pub(super) fn is_far(
        &mut self,
        ring: &mut Producer,
        far_latency: u64,
        now: impl Fn() -> Option<u64>,
    ) -> bool {
        if self.rest != 0 {
            self.rest -= 1;
        } else if let Some(latency) = sample(ring, now) {
            self.vote(latency >= far_latency);
        }
        self.votes > CERTAIN / 2
    }

    fn vote(&mut self, far: bool) {
        self.votes = if far { (self.votes + 1).min(CERTAIN) } else { self.votes.saturating_sub(1) };
        if self.votes == if far { CERTAIN } else { 0 } {
            self.rest = REST;
        }
    }
}

/// Times a read of the peer's position, unless that has not moved and so was in this core's cache.
#[inline(never)]
fn sample(ring: &mut Producer, now: impl Fn() -> Option<u64>) -> Option<u64> {
    let known = ring.known_unread();
    let (latency, unread) = time(now, || ring.unread())?;
    (unread != known).then_some(latency)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_of_memory_lowers_only_the_default() {
        let limit = |far_latency, memory| {
            let mut far = FarLatency::new(&Protocol { far_latency, ..Protocol::default() });
            far.percent.into_iter().for_each(|percent| far.limit_to(percent, memory));
            far.get(|| None)
        };
        assert_eq!(
            [Some(80), Some(200), Some(0), None].map(|it| limit(Some(90), it)),
            [60, 90, 90, 90].map(Some)
        );
        assert_eq!([Some(150), None].map(|it| limit(it, Some(80))), [Some(150), None]);
    }

    #[test]
    fn one_odd_sample_does_not_turn_a_verdict_and_two_do() {
        let mut distance = Distance::default();
        let verdicts = [true, false, true, true, true, false, true, false, false].map(|far| {
            distance.vote(far);
            distance.votes > CERTAIN / 2
        });
        assert_eq!(verdicts, [false, false, false, true, true, true, true, true, false]);
    }
}
