//! What other threads can see of a thread's record.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::process::ProcessProfile;
use super::sites::Ended;
use super::totals::{Activity, PHASES, Spent, Totals};
use super::waits::CallLog;
use crate::thread::lock;

/// No communicator has this context.
const NO_CONTEXT: u64 = u64::MAX;

/// The totals, and the call that is not yet in them. A call takes the lock only at its end.
#[derive(Default)]
pub(super) struct SharedRecord {
    pub totals: Mutex<Totals>,
    /// The tick at which the call began, or 0.
    began: AtomicU64,
    caller: AtomicU32,
    context: AtomicU64,
}

impl SharedRecord {
    #[inline(always)]
    pub fn begin_call(&self, tick: u64, caller: u32) {
        self.caller.store(caller, Relaxed);
        self.context.store(NO_CONTEXT, Relaxed);
        self.began.store(tick, Relaxed);
    }

    #[inline(always)]
    pub fn set_context(&self, context: Option<u64>) {
        self.context.store(context.unwrap_or(NO_CONTEXT), Relaxed);
    }

    /// The caller holds the lock, and adds the call to the totals.
    #[inline(always)]
    pub fn end_call(&self) {
        self.began.store(0, Relaxed);
    }

    /// The totals as if the call that the thread is in ended `now`, and for how many ticks it has lasted. All
    /// of that counts as waiting.
    pub fn cut_short(&self, now: u64, process: &ProcessProfile) -> (Totals, Option<u64>) {
        let guard = lock(&self.totals);
        let (began, caller) = (self.began.load(Relaxed), self.caller.load(Relaxed));
        let mut totals = guard.clone();
        drop(guard);
        if began == 0 {
            return (totals, None);
        }
        let (gap, ticks) = (began.saturating_sub(totals.until), now.saturating_sub(began));
        let (mut phases, mut log) = (<[Spent; PHASES]>::default(), CallLog::default());
        phases[Activity::Wait as usize] = Spent { stretches: 1, ticks, ..Spent::default() };
        log.context = Some(self.context.load(Relaxed)).filter(|context| *context != NO_CONTEXT);
        log.explain(ticks, (began, now));
        let (name, times) = (totals.sites.callers[caller as usize].name, (began, now));
        let call = Ended { name, caller, bytes: None, times, log: &log, is_cut_short: true };
        totals.sites.gap += gap;
        totals.regions[totals.current].program.ticks += gap;
        totals.record(&call, &mut phases, process);
        (totals, Some(ticks))
    }
}
