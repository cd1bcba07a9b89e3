//! The probe that the runtime reports to.

use std::io;

use rondo_core::pmu::Source;
use rondo_core::seam::{Milestone, Observation, Phase, Probe, Traced};
use rondo_core::settings::Settings;

use super::process::ProcessProfile;
use super::thread::{ProfileEvent, ThreadProfile};
use super::totals::{Activity, Overhead, Spent};
use super::{callers, rescue, tally};
use crate::counters::step;
use crate::job::Job;
use crate::start::Runtime;
use crate::{Comm, Error};

/// The runtime's probe. It is inactive unless the setting `profile_dir` names a directory, or a tool
/// of `MPI_T` wants a [`tally`].
///
/// What it records belongs to the process and its threads, so all copies are alike.
#[derive(Clone, Copy, Debug, Default)]
pub struct Profiler {
    source: Option<Source>,
}

impl Profiler {
    /// Starts this process's profile, if the settings ask for one. It records once it is resumed.
    pub(crate) fn new(settings: &Settings, job: &'static Job) -> io::Result<Self> {
        if settings.profile.profile_dir.is_empty() {
            return Ok(Self::default());
        } else if cfg!(feature = "_no-probes") {
            return Err(io::Error::other("this build has no probes"));
        }
        let process = ProcessProfile::start(&settings.profile, job)?;
        ThreadProfile::attach(process)?;
        let profiler = Self::current();
        process.set_overhead(profiler.calibrate(process));
        rescue::arrange()?;
        Ok(profiler)
    }

    /// Compares the clocks of the nodes, if there is a profile and there are several. All ranks call it.
    pub(crate) fn align_clocks(runtime: &'static Runtime, job: &Job) -> Result<(), Error> {
        match ProcessProfile::get().filter(|_| job.node_count() > 1) {
            Some(process) => ThreadProfile::unheard(|| {
                process.clock.align(&Comm::world(runtime).dup()?, job.nodes())
            }),
            None => Ok(()),
        }
    }

    /// The profiler of this process.
    #[inline]
    pub(super) fn current() -> Self {
        Self { source: ProcessProfile::get().map(|process| process.setup.source) }
    }

    /// Stores the profile. A failure is reported on standard error and does not fail the job.
    pub fn finish(&self) {
        self.tell(move || ProfileEvent::Finish);
    }

    /// Starts to record, also after [`Profiler::finish`]. The next finish stores the sum of all that has been recorded.
    pub(crate) fn resume(&self) {
        ProcessProfile::get().inspect(|process| process.set_finished(false));
        self.tell(move || ProfileEvent::Record(true));
    }

    /// The event comes as a closure, so that each kind gets code of its own, with no dispatch.
    #[inline(always)]
    pub(super) fn tell<'a>(self, event: impl FnOnce() -> ProfileEvent<'a>) {
        match self.source {
            _ if cfg!(feature = "_no-probes") => {}
            None => {}
            Some(Source::Step) => tell_between_steps(event),
            Some(_) => _ = ThreadProfile::tell(event),
        }
    }

    /// What is counted between two probes with nothing in between. Interrupts only ever add to
    /// it, so the cheapest of several batches is taken.
    fn calibrate(self, process: &ProcessProfile) -> Overhead {
        let (batches, pairs) = if self.source == Some(Source::Step) { (1, 2) } else { (16, 64) };
        let batch = |_| {
            ThreadProfile::dry_run(process, || {
                for _ in 0..pairs {
                    std::hint::black_box(self).enter(Phase::Copy);
                    std::hint::black_box(self).enter(Phase::Protocol);
                }
            })[Activity::Copy as usize]
                .clone()
        };
        let cheapest = (0..batches).map(batch).min_by_key(|spent: &Spent| spent.ticks);
        Overhead(cheapest.unwrap_or_default())
    }
}

/// Keeps the profiler's own work out of the stepped instructions, but for a constant few.
#[inline(never)]
fn tell_between_steps<'a>(event: impl FnOnce() -> ProfileEvent<'a>) {
    step::pause();
    if ThreadProfile::tell(event) {
        step::resume();
    }
}

impl Probe for Profiler {
    #[inline(always)]
    fn is_active(&self) -> bool {
        self.source.is_some() || tally::is_wanted()
    }

    #[inline(always)]
    fn enter(&self, phase: Phase) {
        tally::enter(phase);
        self.tell(move || ProfileEvent::Enter(phase.into()));
    }

    #[inline(always)]
    fn enter_pass(&self, phase: Phase, bytes: *const [u8]) {
        tally::enter(phase);
        self.tell(move || {
            step::expect_pass(bytes);
            ProfileEvent::Enter(phase.into())
        });
    }

    fn wants_inline_copies(&self) -> bool {
        self.source.is_some_and(|source| source != Source::Time)
            || ProcessProfile::get().is_some_and(|process| process.settings.time_inline_copies)
    }

    #[inline(always)]
    fn sent(&self, peer: u32, bytes: u64) {
        self.tell(move || ProfileEvent::Sent(peer, bytes));
    }

    fn sent_by_helper(&self, peer: u32, bytes: u64) {
        ProcessProfile::get().inspect(|process| process.record_helper_message(peer, bytes));
    }

    fn reached(&self, milestone: Milestone, message: &Traced) {
        tally::reached(milestone, message);
    }

    fn queued(&self, posted: usize, unexpected: usize) {
        tally::queued([posted, unexpected]);
    }

    #[inline(always)]
    fn observed(&self, observation: Observation) {
        self.tell(move || ProfileEvent::Observe(observation, None));
    }

    #[inline(always)]
    fn observed_with_size(&self, observation: Observation, bytes: u64) {
        self.tell(move || ProfileEvent::Observe(observation, Some(bytes)));
    }

    #[inline(always)]
    fn stamp(&self) -> u64 {
        // A stepped profile has no times.
        if self.source.is_none_or(|it| it == Source::Step) { 0 } else { ThreadProfile::stamp() }
    }

    /// The search for the caller starts at this function's frame.
    #[inline(never)]
    fn begin(&self, call: &'static str) {
        tally::begin();
        let stack = callers::stack_pointer();
        self.tell(move || ProfileEvent::Begin(call, stack));
        // A tail call would give up the frame.
        std::hint::black_box(());
    }

    #[inline(always)]
    fn sized(&self, bytes: u64) {
        self.tell(move || ProfileEvent::Sized(bytes));
    }

    #[inline(always)]
    fn end(&self) {
        self.tell(move || ProfileEvent::End);
        tally::end();
    }
}
