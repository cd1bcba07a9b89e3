//! The job's time, which is that of rank 0's monotonic clock, and the ticks in which a rank measures it.

use std::sync::OnceLock;

use crate::counters::ticks;
use crate::{Comm, Error, Tag};

/// The round trips in which a rank compares its clock with another node's. The quickest counts.
const ROUND_TRIPS: u32 = 16;

/// The node's monotonic clock, in nanoseconds.
fn monotonic() -> i64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes only there.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    now.tv_sec * 1_000_000_000 + now.tv_nsec
}

/// The ticks and the node's clock at one moment. An interrupt may come between the two, so this is the
/// quicker of two tries.
fn moment() -> (u64, i64) {
    let read = || {
        let (before, nanos, after) = (ticks(), monotonic(), ticks());
        (after.wrapping_sub(before), (before, nanos))
    };
    read().min(read()).1
}

pub(super) struct Clock {
    started: (u64, i64),
    /// A time of the node's and what makes it the job's, at the start and at the end of the job.
    offsets: [OnceLock<(i64, i64)>; 2],
}

/// Turns ticks into the job's time.
#[derive(Clone, Copy)]
pub(super) struct Scale {
    pub nanos_per_tick: f64,
    /// One moment, in both.
    pub now: (u64, u64),
}

impl Scale {
    pub fn time(&self, ticks: u64) -> u64 {
        let since = ticks.wrapping_sub(self.now.0) as i64 as f64 * self.nanos_per_tick;
        self.now.1.saturating_add_signed(since as i64)
    }

    pub fn ticks(&self, time: u64) -> u64 {
        let since = time.wrapping_sub(self.now.1) as i64 as f64 / self.nanos_per_tick;
        self.now.0.saturating_add_signed(since as i64)
    }
}

impl Clock {
    pub fn new() -> Self {
        Self { started: moment(), offsets: Default::default() }
    }

    pub fn seconds(&self) -> f64 {
        (monotonic() - self.started.1) as f64 / 1e9
    }

    /// Once the clocks have been compared twice, it also makes up for their drift.
    pub fn scale(&self) -> Scale {
        let (ticks, nanos) = moment();
        // A program may trap on a division by zero, even on one whose result is not used.
        let ratio = |over: i64, under: i64| over as f64 / under.max(1) as f64;
        let rate =
            ratio((nanos - self.started.1).max(1), ticks.wrapping_sub(self.started.0) as i64);
        let [first, last] = self.offsets.each_ref().map(|offset| offset.get().copied());
        let (first_at, offset) = first.unwrap_or_default();
        let drift = last.map_or(0.0, |(at, last)| ratio(last - offset, at - first_at));
        let now = nanos + offset + (drift * (nanos - first_at) as f64) as i64;
        Scale { nanos_per_tick: rate * (1.0 + drift), now: (ticks, now as u64) }
    }

    /// Compares the clocks of all ranks, along a binomial tree. It is collective, and `world` is idle.
    pub fn align(&self, world: &Comm, nodes: &[u32]) -> Result<(), Error> {
        let (rank, tag) = (world.rank(), Tag::MAX);
        let is_far = |other: u32| nodes[other as usize] != nodes[rank as usize];
        let (mut offset, mut answer) = (0, [0_i64]);
        if rank > 0 {
            let (parent, mut quickest) = (rank & (rank - 1), i64::MAX);
            world.recv(&mut answer, parent, tag)?;
            offset = answer[0];
            for _ in (0..ROUND_TRIPS).filter(|_| is_far(parent)) {
                let sent = monotonic();
                world.send::<u8>(&[], parent, tag)?;
                world.recv(&mut answer, parent, tag)?;
                let trip = monotonic() - sent;
                if trip < quickest {
                    (quickest, offset) = (trip, answer[0] - (sent + trip / 2));
                }
            }
        }
        let children = (0..rank.trailing_zeros().min(31)).rev().map(|bit| rank + (1 << bit));
        for child in children.filter(|child| *child < world.size()) {
            world.send(&[offset], child, tag)?;
            for _ in (0..ROUND_TRIPS).filter(|_| is_far(child)) {
                world.recv::<u8>(&mut [], child, tag)?;
                world.send(&[monotonic() + offset], child, tag)?;
            }
        }
        let unset = self.offsets.iter().find(|offset| offset.get().is_none());
        unset.inspect(|unset| _ = unset.set((monotonic(), offset)));
        Ok(())
    }
}
