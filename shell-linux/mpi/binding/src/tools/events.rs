//! Events, their source and their registrations (MPI 4.1, 15.3.8). None of them takes any hints.

use std::ffi::{CStr, c_void};
use std::sync::Arc;

use rondo_core::seam::{Milestone, Traced};

use super::catalog::EVENT_TYPES;
use super::control::ELEMENT_NAMES;
use super::delivery::{self, Instance, LEVELS, Safety};
use super::listening::{self, change};
use super::*;
use crate::frame::names::Datatypes::{self, *};
use crate::info::{Info, info_create};

const NOUN: &str = "type of event";

/// The index of the only source, which is the engine.
pub(super) const SOURCE: i32 = 0;
const TICKS_PER_SECOND: i64 = 1_000_000_000;

/// One of the numbers that an event carries.
#[derive(Clone, Copy)]
pub(super) struct Element {
    pub name: &'static str,
    datatype: Datatypes,
    displacement: usize,
    of: fn(&Traced) -> u64,
}

/// Every type of event is about a message. The displacements are those of a C struct.
pub(super) const ELEMENTS: [Element; 5] = [
    Element { name: "peer", datatype: INT, displacement: 0, of: |it| it.peer.into() },
    Element { name: "tag", datatype: INT, displacement: 4, of: |it| it.tag.into() },
    Element { name: "bytes", datatype: COUNT, displacement: 8, of: |it| it.bytes },
    Element {
        name: "context",
        datatype: UNSIGNED_LONG_LONG,
        displacement: 16,
        of: |it| it.context,
    },
    Element {
        name: "in_collective",
        datatype: INT,
        displacement: 24,
        of: |it| it.in_collective.into(),
    },
];

impl Element {
    /// # Safety
    /// `place` has room for the element's datatype.
    unsafe fn store(&self, message: &Traced, place: Value) {
        let number = (self.of)(message);
        // SAFETY: the caller's contract.
        unsafe { if self.datatype == INT { place.set(number as u32) } else { place.set(number) } }
    }
}

/// A callback with its state. A delivery keeps it while the program replaces it.
type Registered = Arc<(EventFunction, UserState)>;

pub(super) struct Registration {
    pub milestone: Milestone,
    /// One for each of [`LEVELS`].
    callbacks: [Option<Registered>; LEVELS.len()],
    pub dropped_handler: Option<Arc<EventDroppedFunction>>,
    /// The events that were dropped since the last that was queued.
    pub dropped: i64,
}

impl Registration {
    pub fn has_callbacks(&self) -> bool {
        self.callback(Safety::None).is_some()
    }

    /// The callback of the lowest level that is safe enough.
    pub fn callback(&self, safety: Safety) -> Option<&Registered> {
        self.callbacks[safety as usize..].iter().flatten().next()
    }
}

impl Tools {
    fn registration(&mut self, handle: ToolHandle) -> Result<&mut Registration> {
        self.registrations.get_mut(&handle).ok_or_else(|| bad_handle(handle, "registration"))
    }
}

/// The position of a level among [`LEVELS`].
fn level(safety: Int) -> Result<usize> {
    let position = LEVELS.iter().position(|&level| safety.is(level));
    position.ok_or_else(|| error!(T_ERR_INVALID, "cb_safety is {safety}, which is no level"))
}

/// The source's clock, which all ranks of a node share.
pub(super) fn now() -> i64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec * TICKS_PER_SECOND + time.tv_nsec
}

pub fn t_source_get_num(count: Out<i32>) -> Result {
    counted(1, count)
}

pub fn t_source_get_info(
    index: i32,
    name: Option<OutText>,
    name_length: Wanted<i32>,
    text: Option<OutText>,
    text_length: Wanted<i32>,
    ordering: Wanted<Int>,
    ticks_per_second: Wanted<i64>,
    most_ticks: Wanted<i64>,
    info: Wanted<InfoHandle>,
) -> Result {
    at([SOURCE], index, "source")?;
    give("engine", (name, name_length));
    give("This rank's messages, timed by CLOCK_MONOTONIC.", (text, text_length));
    ordering.set(T_SOURCE_ORDERED);
    ticks_per_second.set(TICKS_PER_SECOND);
    most_ticks.set(i64::MAX);
    info.set_empty()
}

pub fn t_source_get_timestamp(index: i32, timestamp: Out<i64>) -> Result {
    at([SOURCE], index, "source").map(|_| timestamp.set(now()))
}

pub fn t_event_get_num(count: Out<i32>) -> Result {
    counted(EVENT_TYPES.len(), count)
}

pub fn t_event_get_index(name: &CStr, index: Out<i32>) -> Result {
    let position = EVENT_TYPES.iter().position(|it| it.name.as_bytes() == name.to_bytes());
    found(position, (NOUN, name), index)
}

pub fn t_event_get_info(
    index: i32,
    name: Option<OutText>,
    name_length: Wanted<i32>,
    verbosity: Wanted<Int>,
    datatypes: Slots<DatatypeHandle>,
    displacements: Slots<i64>,
    elements: Wanted<i32>,
    enumeration: Wanted<ToolHandle>,
    info: Wanted<InfoHandle>,
    text: Option<OutText>,
    text_length: Wanted<i32>,
    bind: Wanted<Int>,
) -> Result {
    let event = at(EVENT_TYPES, index, NOUN)?;
    give(event.name, (name, name_length));
    give(format!("A message was {}.", event.clause), (text, text_length));
    verbosity.set(T_VERBOSITY_USER_BASIC);
    let fitting = ELEMENTS.iter().take(elements.0.map_or(0, |room| room.get().max(0) as usize));
    // The program may decline either array with a null pointer, which is all that can fail here.
    _ = datatypes.fill(fitting.clone().map(|element| element.datatype));
    _ = displacements.fill(fitting.map(|element| element.displacement as i64));
    elements.set(ELEMENTS.len() as i32);
    enumeration.set(ELEMENT_NAMES);
    bind.set(T_BIND_NO_OBJECT);
    info.set_empty()
}

pub fn t_event_handle_alloc(
    index: i32,
    _object: *mut c_void,
    _hints: Option<&Info>,
    handle: Out<ToolHandle>,
) -> Result {
    let (milestone, mut tools) = (at(EVENT_TYPES, index, NOUN)?.milestone, tools()?);
    let (callbacks, dropped_handler, dropped) = Default::default();
    handle.set(tools.new_handle());
    let registration = Registration { milestone, callbacks, dropped_handler, dropped };
    tools.registrations.insert(handle.get(), registration);
    Ok(())
}

pub fn t_event_handle_free(
    handle: ToolHandle,
    state: *mut c_void,
    callback: Option<EventFreeFunction>,
) -> Result {
    tools()?.registration(handle)?;
    let safety = if listening::refresh() { Safety::None } else { Safety::MpiRestricted };
    if safety == Safety::None {
        delivery::deliver_events(safety);
    }
    let registration = change(|tools| {
        tools.registrations.remove(&handle).ok_or_else(|| bad_handle(handle, "registration"))
    })?;
    delivery::bid_farewell((handle, registration), (callback, state), safety);
    Ok(())
}

pub fn t_event_handle_set_info(handle: ToolHandle, _hints: Option<&Info>) -> Result {
    tools()?.registration(handle).map(drop)
}

pub fn t_event_handle_get_info(handle: ToolHandle, hints: Out<InfoHandle>) -> Result {
    t_event_handle_set_info(handle, None).and_then(|()| info_create(hints))
}

pub fn t_event_register_callback(
    handle: ToolHandle,
    safety: Int,
    _hints: Option<&Info>,
    state: *mut c_void,
    callback: Option<EventFunction>,
) -> Result {
    let registered = callback.map(|callback| Arc::new((callback, UserState::new(state, None))));
    change(|tools| {
        let registration = tools.registration(handle)?;
        registration.callbacks[level(safety)?] = registered;
        Ok(())
    })
}

pub fn t_event_callback_set_info(handle: ToolHandle, safety: Int, _hints: Option<&Info>) -> Result {
    tools()?.registration(handle).and_then(|_| level(safety)).map(drop)
}

pub fn t_event_callback_get_info(
    handle: ToolHandle,
    safety: Int,
    hints: Out<InfoHandle>,
) -> Result {
    t_event_callback_set_info(handle, safety, None).and_then(|()| info_create(hints))
}

pub fn t_event_set_dropped_handler(
    handle: ToolHandle,
    handler: Option<EventDroppedFunction>,
) -> Result {
    tools()?.registration(handle)?.dropped_handler = handler.map(Arc::new);
    Ok(())
}

fn instance(handle: ToolHandle) -> Result<Instance> {
    let current = tools()?.backlog.current.filter(|(current, _)| *current == handle);
    let stale =
        || error!(T_ERR_INVALID_HANDLE, "{handle:#x} is no event whose callback is running");
    current.map(|(_, instance)| instance).ok_or_else(stale)
}

pub fn t_event_read(handle: ToolHandle, index: i32, value: Value) -> Result {
    let message = instance(handle)?.message;
    // SAFETY: the program has been told the element's datatype.
    at(ELEMENTS, index, "element").map(|element| unsafe { element.store(&message, value) })
}

pub fn t_event_copy(handle: ToolHandle, buffer: Value) -> Result {
    let message = instance(handle)?.message;
    for element in ELEMENTS {
        // SAFETY: the program has been told each element's datatype and displacement.
        unsafe { element.store(&message, Value(buffer.0.add(element.displacement))) };
    }
    Ok(())
}

pub fn t_event_get_timestamp(handle: ToolHandle, timestamp: Out<i64>) -> Result {
    instance(handle).map(|instance| timestamp.set(instance.timestamp))
}

pub fn t_event_get_source(handle: ToolHandle, source: Out<i32>) -> Result {
    instance(handle).map(|_| source.set(SOURCE))
}
