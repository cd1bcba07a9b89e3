//! A thread's open counters.

use std::io;
use std::mem::MaybeUninit;

use rondo_core::pmu::{Quantity, Reading, Source};
use serde::{Deserialize, Serialize};

use super::Setup;
use super::msr::Msr;
use super::perf::Perf;
use super::step::{self, Stepper};

/// A source that is open for the calling thread.
pub(super) trait Counters {
    /// The totals so far.
    fn read(&mut self, into: &mut [Reading]) -> io::Result<()>;

    /// Lets events that are waiting for a counter have their turn.
    fn rotate(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What the operating system has counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Time on a CPU, in user and kernel mode.
    pub cpu_seconds: f64,
    /// Minor and major faults.
    pub page_faults: u64,
    /// Voluntary and forced switches.
    pub context_switches: u64,
}

impl Usage {
    pub(super) const QUANTITIES: [Quantity; 2] = [Quantity::PageFaults, Quantity::ContextSwitches];

    /// The totals of `who`, which is one of the `RUSAGE_` constants.
    pub(crate) fn of(who: libc::c_int) -> Self {
        let mut usage = MaybeUninit::<libc::rusage>::zeroed();
        // SAFETY: the call writes one `rusage`, and all zeros are a valid one if it fails.
        let usage = unsafe {
            libc::getrusage(who, usage.as_mut_ptr());
            usage.assume_init()
        };
        let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        Self {
            cpu_seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
            page_faults: (usage.ru_minflt + usage.ru_majflt) as u64,
            context_switches: (usage.ru_nvcsw + usage.ru_nivcsw) as u64,
        }
    }

    pub(super) fn readings(self) -> [Reading; 2] {
        [self.page_faults, self.context_switches]
            .map(|value| Reading { value, ..Reading::default() })
    }
}

/// One stretch of a sample may be this many times its limit, and is cut short there.
const LONGEST_SAMPLE: u64 = 16;

/// How many instructions may be stepped in a series of stretches.
#[derive(Clone, Copy)]
pub(crate) enum Steps {
    /// This many in all. Past that, the counts are lower bounds.
    Total(u64),
    /// Whole stretches, until there are this many in all. The rest are estimated: by their bytes if
    /// they are passes (see [`step::expect_pass`]), and otherwise as if they were alike.
    Sample(u64),
}

/// Counts the calling thread between [`start`](Self::start) and [`stop`](Self::stop).
pub(crate) struct Meter {
    counters: Option<Box<dyn Counters>>,
    software: usize,
    /// Which reading counts the stepped instructions.
    steps: Option<usize>,
    started: Vec<Reading>,
    stopped: Vec<Reading>,
}

impl Meter {
    pub fn open(setup: &Setup) -> io::Result<Self> {
        let counters: Option<Box<dyn Counters>> = match setup.source {
            Source::Perf => Some(Box::new(Perf::for_thread(setup)?)),
            Source::Msr => Some(Box::new(Msr::for_thread(setup)?)),
            Source::Step => Some(Box::new(Stepper::new()?)),
            _ => None,
        };
        let zeros = vec![Reading::default(); setup.readings()];
        let steps = (setup.source == Source::Step).then_some(setup.software);
        Ok(Self {
            counters,
            software: setup.software,
            steps,
            started: zeros.clone(),
            stopped: zeros,
        })
    }

    pub fn start(&mut self) -> io::Result<()> {
        let (software, rest) = self.started.split_at_mut(self.software);
        read_software(software);
        self.counters.as_mut().map_or(Ok(()), |counters| counters.read(rest))
    }

    /// Adds what has been counted since the start to `totals`.
    pub fn stop(&mut self, totals: &mut [Reading]) -> io::Result<()> {
        let (software, rest) = self.stopped.split_at_mut(self.software);
        self.counters.as_mut().map_or(Ok(()), |counters| counters.read(rest))?;
        read_software(software);
        for ((total, stopped), started) in totals.iter_mut().zip(&self.stopped).zip(&self.started) {
            *total += *stopped - *started;
        }
        Ok(())
    }

    /// Gives other events a turn. To be called while stopped.
    pub fn rotate(&mut self) -> io::Result<()> {
        self.counters.as_mut().map_or(Ok(()), |counters| counters.rotate())
    }

    /// Says whether the caller is to call [`step::resume`] for a stretch that will be added to
    /// `totals`. To be called once started.
    pub fn allow_steps(&self, totals: &[Reading], steps: Steps) -> bool {
        let Some(so_far) = self.steps.map(|at| totals[at]) else { return false };
        // A sender's copy is followed by a short stretch of prefetches, so a sample is whole pairs.
        // Each stretch has an odd weight.
        let (taken, is_odd) = (so_far.value, so_far.running % 2 == 1);
        match steps {
            Steps::Total(limit) => step::allow(limit.saturating_sub(taken)),
            Steps::Sample(limit) if taken < limit || is_odd => step::allow(LONGEST_SAMPLE * limit),
            Steps::Sample(_) => {
                step::skip();
                false
            }
        }
    }
}

fn read_software(into: &mut [Reading]) {
    if !into.is_empty() {
        into.copy_from_slice(&Usage::of(libc::RUSAGE_THREAD).readings());
    }
}
