//! What the probe adds up for `MPI_T`: messages, the lengths of the queues, and the time in each phase.
//!
//! The sums belong to the process. Any thread may read them, and each grows only while it is wanted.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Instant;

use rondo_core::seam::{Milestone, Phase, Traced};

use super::totals::{Activity, PHASES};

const MILESTONES: usize = Milestone::Pulled as usize + 1;

static WANTED: AtomicBool = AtomicBool::new(false);
static TIMED: AtomicBool = AtomicBool::new(false);
/// Whether times have ever been wanted. Until then, no call needs its depth counted.
static WAS_TIMED: AtomicBool = AtomicBool::new(false);
static LISTENER: OnceLock<fn(Milestone, &Traced)> = OnceLock::new();

static MESSAGES: [AtomicU64; MILESTONES] = [const { AtomicU64::new(0) }; _];
static BYTES: [AtomicU64; MILESTONES] = [const { AtomicU64::new(0) }; _];
static NANOS: [AtomicU64; PHASES] = [const { AtomicU64::new(0) }; _];
static LENGTHS: [AtomicU64; 2] = [const { AtomicU64::new(0) }; _];
static PEAKS: [AtomicU64; 2] = [const { AtomicU64::new(0) }; _];

/// A number that only grows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sum {
    /// The messages that have reached a milestone.
    Messages(Milestone),
    /// Their sizes.
    Bytes(Milestone),
    /// The time that calls have spent in a phase, on all threads.
    Nanos(Phase),
}

impl Sum {
    /// Its value now.
    pub fn read(self) -> u64 {
        match self {
            Self::Messages(milestone) => &MESSAGES[milestone as usize],
            Self::Bytes(milestone) => &BYTES[milestone as usize],
            Self::Nanos(phase) => &NANOS[Activity::from(phase) as usize],
        }
        .load(Relaxed)
    }
}

/// One of the queues of matching.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    /// The receives that wait for a message.
    Posted,
    /// The messages that wait for a receive.
    Unexpected,
}

impl Queue {
    /// Its length when the engine last gave it.
    pub fn length(self) -> u64 {
        LENGTHS[self as usize].load(Relaxed)
    }

    /// The greatest length that the engine has given since this was last called.
    pub fn take_peak(self) -> u64 {
        PEAKS[self as usize].swap(0, Relaxed)
    }
}

/// Says whether anything is wanted, and whether the clock is too. The runtime learns of it in
/// `Runtime::refresh_probe`.
pub fn want(anything: bool, times: bool) {
    WANTED.store(anything, Relaxed);
    WAS_TIMED.fetch_or(times, Relaxed);
    TIMED.store(times, Relaxed);
}

/// Whether anything is wanted.
#[inline(always)]
pub fn is_wanted() -> bool {
    WANTED.load(Relaxed)
}

/// Names the function that hears of each milestone. The rank or its helper calls it, inside the guard.
pub fn listen(listener: fn(Milestone, &Traced)) {
    LISTENER.get_or_init(|| listener);
}

pub(super) fn reached(milestone: Milestone, message: &Traced) {
    if is_wanted() {
        MESSAGES[milestone as usize].fetch_add(1, Relaxed);
        BYTES[milestone as usize].fetch_add(message.bytes, Relaxed);
        LISTENER.get().inspect(|listener| listener(milestone, message));
    }
}

pub(super) fn queued(lengths: [usize; 2]) {
    for ((length, latest), peak) in lengths.into_iter().zip(&LENGTHS).zip(&PEAKS) {
        latest.store(length as u64, Relaxed);
        if length as u64 > peak.load(Relaxed) {
            peak.fetch_max(length as u64, Relaxed);
        }
    }
}

thread_local! {
    /// How many calls this thread is in.
    static DEPTH: Cell<u32> = const { Cell::new(0) };
    /// The phase that it is in and since when, if the outermost call is being timed.
    static STRETCH: Cell<Option<(Phase, Instant)>> = const { Cell::new(None) };
}

#[inline(always)]
pub(super) fn begin() {
    if WAS_TIMED.load(Relaxed) && DEPTH.replace(DEPTH.get() + 1) == 0 && TIMED.load(Relaxed) {
        STRETCH.set(Some((Phase::Protocol, Instant::now())));
    }
}

#[inline(always)]
pub(super) fn enter(phase: Phase) {
    if !cfg!(feature = "_no-probes") && TIMED.load(Relaxed) {
        change_phase(phase);
    }
}

#[inline(never)]
fn change_phase(phase: Phase) {
    if STRETCH.get().is_some_and(|(current, _)| current != phase) {
        end_stretch(Some(phase));
    }
}

#[inline(never)]
pub(super) fn end() {
    if WAS_TIMED.load(Relaxed) && DEPTH.replace(DEPTH.get().saturating_sub(1)) == 1 {
        end_stretch(None);
    }
}

fn end_stretch(next: Option<Phase>) {
    if let Some((phase, since)) = STRETCH.get() {
        let now = Instant::now();
        NANOS[Activity::from(phase) as usize].fetch_add((now - since).as_nanos() as u64, Relaxed);
        STRETCH.set(next.map(|next| (next, now)));
    }
}
