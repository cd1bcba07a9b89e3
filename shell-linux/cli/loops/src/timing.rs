//! Turning runs of a case into one figure.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use rondo::{Collectives, Comm, InPlace, Max};

use super::bench::Bench;
use crate::Result;

const BATCHES: usize = 7;
/// A batch lasts at least this long.
const BATCH: Duration = Duration::from_millis(5);
const HOP_TRIPS: u64 = 50;

/// The measurement of one batch.
#[derive(Clone, Copy)]
pub struct Sample {
    /// The time of one operation on the slowest rank.
    pub seconds: f64,
    /// The time for a bare cache line to pass between ranks 0 and 1, just afterwards. It tells how
    /// far apart their cores were, which can change every figure severalfold.
    pub hop: Option<f64>,
}

/// The middle one of several batches. Only rank 0's answer is complete.
pub fn median(world: &Comm, bench: &mut Bench) -> Result<Sample> {
    let pair = world.subset(world.rank() < 2)?;
    let mut samples = vec![Sample { seconds: 0.0, hop: None }];
    if let Some(active) = if bench.is_pair() { pair.as_ref() } else { Some(world) } {
        if active.size() < world.size() {
            // The other ranks need their time to fall asleep.
            std::thread::sleep(Duration::from_millis(100));
        }
        let mut iterations = 1;
        bench.run(iterations)?;
        while batch(active, bench, iterations)?.0 < BATCH.as_secs_f64() {
            iterations *= 2;
        }
        samples.clear();
        for _ in 0..BATCHES {
            let (seconds, operations) = batch(active, bench, iterations)?;
            let hop = if active.size() == 2 { hop(active)? } else { None };
            samples.push(Sample { seconds: seconds / operations as f64, hop });
        }
    }
    world.barrier()?;
    samples.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    Ok(samples[samples.len() / 2])
}

fn batch(active: &Comm, bench: &mut Bench, iterations: u64) -> Result<(f64, u64)> {
    active.barrier()?;
    let start = Instant::now();
    let operations = bench.run(iterations)?;
    let mut seconds = [start.elapsed().as_secs_f64()];
    active.allreduce(InPlace, &mut seconds, Max)?;
    Ok((seconds[0], operations))
}

/// Passes a counter back and forth on each spare line, with no library in between. Gives up if the
/// two ranks are not running at once.
fn hop(pair: &Comm) -> Result<Option<f64>> {
    let lines = pair.raw().0.with_transport(|transport| transport.local().host().spare_lines())?;
    pair.barrier()?;
    let give_up = Instant::now() + BATCH;
    let time = |line: &rondo::raw::SpareLine| {
        let start = Instant::now();
        for turn in 1..=2 * HOP_TRIPS {
            let mut polls = 0u32;
            if turn % 2 == u64::from(pair.rank()) {
                line.0.store(turn, Ordering::Relaxed);
            }
            while line.0.load(Ordering::Relaxed) < turn {
                polls += 1;
                (!polls.is_multiple_of(1 << 16) || Instant::now() < give_up).then_some(())?;
            }
        }
        Some(start.elapsed().as_secs_f64() / (2 * HOP_TRIPS) as f64)
    };
    let times: Option<Vec<f64>> = lines.iter().map(time).collect();
    pair.barrier()?;
    lines.iter().for_each(|line| line.0.store(0, Ordering::Relaxed));
    Ok(times.map(|mut times| *times.select_nth_unstable_by(lines.len() / 2, f64::total_cmp).1))
}
