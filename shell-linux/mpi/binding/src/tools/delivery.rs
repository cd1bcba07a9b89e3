//! From a message's milestone to a tool's callback (MPI 4.1, 15.3.8).
//!
//! The engine only queues an event, because it holds its guard then, and may be running on the helper.
//! The callbacks run as an MPI call begins or ends, in order, and one at a time in the whole process.
//! So they need be neither thread safe nor reentrant, and may call MPI for as long as it is running.

use std::collections::VecDeque;
use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rondo::profile::tally;
use rondo_core::seam::{Milestone, Traced};

use super::events::{self, Registration};
use super::*;

/// What a callback can do without, from the least to the most.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Safety {
    None,
    MpiRestricted,
}

/// The standard's levels, in the order of [`Safety`]. Rondo never requires the last two.
pub(super) const LEVELS: [Constant; 4] = [
    T_CB_REQUIRE_NONE,
    T_CB_REQUIRE_MPI_RESTRICTED,
    T_CB_REQUIRE_THREAD_SAFE,
    T_CB_REQUIRE_ASYNC_SIGNAL_SAFE,
];

/// An event, as a callback may ask about it.
#[derive(Clone, Copy)]
pub(super) struct Instance {
    pub message: Traced,
    pub timestamp: i64,
}

pub(super) struct Queued {
    registration: ToolHandle,
    /// The registration's events that were dropped just before this one.
    dropped_before: i64,
    instance: Instance,
}

/// The callbacks that are due.
#[derive(Default)]
pub(super) struct Backlog {
    pub events: VecDeque<Queued>,
    /// The last calls for registrations that have been freed.
    farewells: VecDeque<Call>,
    /// The event whose callback is running, with its handle.
    pub current: Option<(ToolHandle, Instance)>,
    is_delivering: bool,
}

/// A call of one of the program's functions, at the level that it is given.
type Call = Box<dyn FnOnce(Constant) + Send>;

/// Whether any registration has a callback. It spares the engine the lock.
static IS_WANTED: AtomicBool = AtomicBool::new(false);
/// Whether there may be events or drops to tell of. It changes under the lock.
static IS_DUE: AtomicBool = AtomicBool::new(false);

pub(super) fn want(events: bool) {
    tally::listen(queue);
    IS_WANTED.store(events, Relaxed);
}

/// The engine calls this.
fn queue(milestone: Milestone, message: &Traced) {
    if !IS_WANTED.load(Relaxed) {
        return;
    }
    let Tools { registrations, backlog, .. } = &mut *lock(&TOOLS);
    let wanting = registrations.iter_mut().filter(|(_, it)| it.milestone == milestone);
    let mut timestamp = None;
    for (&handle, registration) in wanting.filter(|(_, it)| it.has_callbacks()) {
        IS_DUE.store(true, Relaxed);
        if backlog.events.len() >= runtime().settings().profile.event_backlog as usize {
            registration.dropped += 1;
            continue;
        }
        let timestamp = *timestamp.get_or_insert_with(events::now);
        backlog.events.push_back(Queued {
            registration: handle,
            dropped_before: std::mem::take(&mut registration.dropped),
            instance: Instance { message: *message, timestamp },
        });
    }
}

/// Runs the callbacks of the events that are queued now. Those that they cause wait for the next time.
pub(super) fn deliver_events(safety: Safety) {
    if IS_DUE.load(Relaxed) {
        deliver(safety, true);
    }
}

/// Ends a registration, which is no longer among the tools'. Its queued events count as dropped.
pub(super) fn bid_farewell(
    (handle, registration): (ToolHandle, Registration),
    (callback, state): (Option<EventFreeFunction>, *mut c_void),
    safety: Safety,
) {
    let mut tools = lock(&TOOLS);
    let (backlog, mut dropped) = (&mut tools.backlog, registration.dropped);
    backlog.events.retain(|event| {
        dropped += if event.registration == handle { event.dropped_before + 1 } else { 0 };
        event.registration != handle
    });
    backlog.farewells.extend(tell_of_drops(handle, &registration, dropped, safety));
    if let Some(callback) = callback {
        let state = UserState::new(state, None);
        // SAFETY: the program gave this function for this pointer.
        let call = move |level| unsafe { callback.call((handle, level, state.pointer())) };
        backlog.farewells.push_back(Box::new(call));
    }
    drop(tools);
    deliver(safety, false);
}

/// If another callback is running, on any thread, its caller makes the farewells.
fn deliver(safety: Safety, with_events: bool) {
    let mut tools = lock(&TOOLS);
    if std::mem::replace(&mut tools.backlog.is_delivering, true) {
        return;
    }
    let mut events = if with_events { tools.backlog.events.len() } else { 0 };
    let mut has_told_of_drops = !with_events;
    loop {
        let calls = if let Some(farewell) = tools.backlog.farewells.pop_front() {
            vec![farewell]
        } else if events > 0 {
            events -= 1;
            tools.take_event(safety)
        } else if !std::mem::replace(&mut has_told_of_drops, true) {
            tools.take_drops(safety)
        } else {
            break;
        };
        drop(tools);
        calls.into_iter().for_each(|call| call(LEVELS[safety as usize]));
        tools = lock(&TOOLS);
        tools.backlog.current = None;
    }
    tools.backlog.is_delivering = false;
    let has_drops = tools.registrations.values().any(|it| it.dropped > 0);
    IS_DUE.store(has_drops || !tools.backlog.events.is_empty(), Relaxed);
}

impl Tools {
    /// The calls for the oldest event. It is dropped if it has no callback that is safe enough.
    fn take_event(&mut self, safety: Safety) -> Vec<Call> {
        let (id, event) = (self.new_handle(), self.backlog.events.pop_front());
        let Some(Queued { registration: handle, dropped_before, instance }) = event else {
            return Vec::new();
        };
        let Some(registration) = self.registrations.get_mut(&handle) else { return Vec::new() };
        let Some(callback) = registration.callback(safety).map(Arc::clone) else {
            registration.dropped += dropped_before + 1;
            return Vec::new();
        };
        self.backlog.current = Some((id, instance));
        // SAFETY: the program gave this function for this pointer.
        let call =
            move |level| unsafe { callback.0.call((id, handle, level, callback.1.pointer())) };
        let drops = tell_of_drops(handle, registration, dropped_before, safety);
        drops.into_iter().chain([Box::new(call) as Call]).collect()
    }

    /// The calls for the drops that no later event has followed. They wait for the earlier events.
    fn take_drops(&mut self, safety: Safety) -> Vec<Call> {
        let Self { registrations, backlog, .. } = self;
        let is_next = |handle| backlog.events.iter().all(|event| event.registration != handle);
        let due =
            registrations.iter_mut().filter(|(handle, it)| it.dropped > 0 && is_next(**handle));
        due.filter_map(|(&handle, registration)| {
            let count = std::mem::take(&mut registration.dropped);
            tell_of_drops(handle, registration, count, safety)
        })
        .collect()
    }
}

/// The handler gets the state of the callback that suits the level, or else of any.
fn tell_of_drops(
    handle: ToolHandle,
    registration: &Registration,
    count: i64,
    safety: Safety,
) -> Option<Call> {
    let handler = registration.dropped_handler.clone().filter(|_| count > 0)?;
    let callback = registration.callback(safety).or(registration.callback(Safety::None)).cloned();
    Some(Box::new(move |level| {
        let state = callback.map_or(std::ptr::null_mut(), |callback| callback.1.pointer());
        // SAFETY: the program gave this function for this registration.
        unsafe { handler.call((count, handle, events::SOURCE, level, state)) }
    }))
}
