//! The probe that the runtime reports to.

use std::io;

use rondo_core::pmu::Source;
use rondo_core::seam::{Phase, Probe};
use rondo_core::settings::Settings;

use super::ledger::{Overhead, Part, Spent};
use super::session::Session;
use super::thread::{Event, Thread};
use crate::counters::step;

/// The runtime's probe. It is inactive unless the setting `profile_dir` names a directory.
///
/// What it records belongs to the process and its threads, so all copies are alike.
#[derive(Clone, Copy, Debug, Default)]
pub struct Recorder {
    source: Option<Source>,
}

impl Recorder {
    /// Starts this process's profile, if the settings ask for one.
    pub fn new(settings: &Settings, rank: u32, size: u32) -> io::Result<Self> {
        if settings.profile.profile_dir.is_empty() {
            return Ok(Self::default());
        } else if cfg!(feature = "_no-probes") {
            return Err(io::Error::other("this build has no probes"));
        }
        let session = Session::start(&settings.profile, rank, size)?;
        Thread::attach(session)?;
        let recorder = Self::current();
        session.set_overhead(recorder.calibrate(session));
        recorder.tell(move || Event::Record(true));
        Ok(recorder)
    }

    /// The recorder of this process.
    #[inline]
    pub(super) fn current() -> Self {
        Self { source: Session::get().map(|session| session.setup.source) }
    }

    /// Stores the profile. A failure is reported on standard error and does not fail the job.
    pub fn finish(&self) {
        self.tell(move || Event::Finish);
    }

    /// Undoes [`Recorder::finish`]. The next finish stores the sum of all that has been recorded.
    pub(crate) fn resume(&self) {
        Session::get().inspect(|session| session.set_finished(false));
        self.tell(move || Event::Record(true));
    }

    /// The event comes as a closure, so that each kind gets code of its own, with no dispatch.
    #[inline(always)]
    pub(super) fn tell<'a>(self, event: impl FnOnce() -> Event<'a>) {
        match self.source {
            _ if cfg!(feature = "_no-probes") => {}
            None => {}
            Some(Source::Step) => tell_between_steps(event),
            Some(_) => _ = Thread::tell(event),
        }
    }

    /// What is counted between two probes with nothing in between. Interrupts only ever add to
    /// it, so the cheapest of several batches is taken.
    fn calibrate(self, session: &Session) -> Overhead {
        let (batches, pairs) = if self.source == Some(Source::Step) { (1, 2) } else { (16, 64) };
        let batch = |_| {
            Thread::rehearse(session, || {
                for _ in 0..pairs {
                    std::hint::black_box(self).enter(Phase::Copy);
                    std::hint::black_box(self).enter(Phase::Protocol);
                }
            })[Part::Copy as usize]
                .clone()
        };
        let cheapest = (0..batches).map(batch).min_by_key(|spent: &Spent| spent.ticks);
        Overhead(cheapest.unwrap_or_default())
    }
}

/// Keeps the recorder's own work out of the stepped instructions, but for a constant few.
#[inline(never)]
fn tell_between_steps<'a>(event: impl FnOnce() -> Event<'a>) {
    step::pause();
    if Thread::tell(event) {
        step::resume();
    }
}

impl Probe for Recorder {
    #[inline(always)]
    fn is_active(&self) -> bool {
        self.source.is_some()
    }

    #[inline(always)]
    fn enter(&self, phase: Phase) {
        self.tell(move || Event::Enter(phase.into()));
    }

    fn wants_inline_copies(&self) -> bool {
        self.source != Some(Source::Time)
            || Session::get().is_some_and(|session| session.settings.time_inline_copies)
    }

    #[inline(always)]
    fn sent(&self, peer: u32, bytes: u64) {
        self.tell(move || Event::Sent(peer, bytes));
    }

    #[inline(always)]
    fn begin(&self, call: &'static str) {
        self.tell(move || Event::Begin(call));
    }

    #[inline(always)]
    fn sized(&self, bytes: u64) {
        self.tell(move || Event::Sized(bytes));
    }

    #[inline(always)]
    fn end(&self) {
        self.tell(move || Event::End);
    }
}
