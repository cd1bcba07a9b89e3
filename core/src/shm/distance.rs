//! Whether a peer's core is far from this one: on another chiplet or socket.
//!
//! It is measured and not looked up, because a hypervisor hides where its virtual cores are, and
//! moves them every few seconds. A sample is the time to read a line that the peer has just written.

use super::ring::Producer;

/// A verdict changes after two samples against it, so that one interrupt does not turn it.
const CERTAIN: u8 = 3;
/// The questions between two samples, while the last one agreed with the verdict.
const REST: u8 = 32;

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
    let [first, before] = [now()?, now()?];
    let moved = ring.unread() != known;
    let (read, idle) = (now()?.saturating_sub(before), before.saturating_sub(first));
    moved.then(|| read.saturating_sub(idle))
}

#[cfg(test)]
mod tests {
    use super::*;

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
