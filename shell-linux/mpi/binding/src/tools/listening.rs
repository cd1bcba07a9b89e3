//! Switches the runtime's probe on while a tool wants something from it, and off again.
//!
//! The probe is off the fast paths, so until then a program pays nothing. A tool may call from any
//! thread, but without `MPI_THREAD_MULTIPLE` the engine has no lock, and only the thread that makes
//! MPI calls may enter it. Any other thread only marks calls as tracked, and the next of them does
//! the switching.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rondo::profile::tally::{self, Queue};

use super::delivery::{self, Safety};
use super::*;
use crate::environment;

/// Whether a tool wants something, or the runtime has yet to learn that none does. It changes under
/// the lock.
static ENGAGED: AtomicBool = AtomicBool::new(false);
/// Whether the engine has given the lengths of the queues since a tool came to want something.
static HAS_LENGTHS: AtomicBool = AtomicBool::new(false);

/// Whether each call has to [`catch_up`] as it begins and as it ends.
#[inline(always)]
pub(crate) fn is_engaged() -> bool {
    ENGAGED.load(Relaxed)
}

/// Has calls tracked if a tool has come before MPI started, or while it did.
pub(crate) fn mpi_has_started() {
    let _tools = lock(&TOOLS);
    entry::retrack();
}

/// Runs `edit` on the state, and then has the probe listen for whatever is wanted.
pub(super) fn change<R>(edit: impl FnOnce(&mut Tools) -> Result<R>) -> Result<R> {
    let mut tools = tools()?;
    let result = edit(&mut tools);
    let gauges = tools.sessions.values().flat_map(|session| session.values());
    let mut started = gauges.filter(|gauge| gauge.is_started).peekable();
    let wants_events = tools.registrations.values().any(|it| it.has_callbacks());
    let (was_wanted, is_wanted) = (tally::is_wanted(), wants_events || started.peek().is_some());
    tally::want(is_wanted, started.any(|gauge| gauge.measure.is_time()));
    delivery::want(wants_events);
    if is_wanted != was_wanted {
        ENGAGED.store(true, Relaxed);
        HAS_LENGTHS.store(false, Relaxed);
        entry::retrack();
        drop(tools);
        refresh();
    }
    result
}

/// Brings the probe and the lengths of the queues up to date, if this thread may enter the engine.
/// Says whether it has.
pub(super) fn refresh() -> bool {
    let is_only_caller = || match entry::confined_to() {
        Some(thread) => thread == environment::this_thread(),
        // The program keeps its calls apart, but not those of a tool that has asked for threads.
        None => !lock(&TOOLS).threads,
    };
    is_running() && (process().allows_threads() || is_only_caller()) && refresh_in_call()
}

/// As [`refresh`], on a thread that is making an MPI call. It fails inside a reduction's function.
fn refresh_in_call() -> bool {
    let was_wanted = tally::is_wanted();
    if !is_running() || runtime().refresh_probe().is_err() {
        return false;
    }
    if was_wanted {
        HAS_LENGTHS.store(true, Relaxed);
    } else if is_engaged() {
        let _tools = lock(&TOOLS);
        ENGAGED.store(tally::is_wanted(), Relaxed);
        entry::retrack();
    }
    true
}

/// What a tracked call does for tools, outside the engine.
#[cold]
#[inline(never)]
pub(crate) fn catch_up() {
    if refresh_in_call() {
        delivery::deliver_events(Safety::None);
    } else if !is_running() {
        delivery::deliver_events(Safety::MpiRestricted);
    }
}

/// The length of a queue, unless the engine has yet to give it.
pub(super) fn length(queue: Queue) -> Option<u64> {
    if is_running() { HAS_LENGTHS.load(Relaxed).then(|| queue.length()) } else { Some(0) }
}
