//! Performance variables (MPI 4.1, 15.3.7).
//!
//! The process has one tally of each thing. A handle keeps what it has gathered while it was started,
//! so sessions do not disturb each other, and the engine knows nothing of them.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_void};
use std::time::Duration;

use rondo::profile::tally::Queue;

use super::catalog::{Measure, VARIABLES};
use super::listening::{self, change};
use super::*;
use crate::frame::names::Datatypes;

const NOUN: &str = "performance variable";

pub(super) type Session = BTreeMap<ToolHandle, Gauge>;

/// A handle of a performance variable, or `None` for `MPI_T_PVAR_ALL_HANDLES`.
pub type Gauges = Option<ToolHandle>;

/// What a handle has measured.
pub(super) struct Gauge {
    pub measure: Measure,
    pub is_started: bool,
    value: u64,
    /// The process's sum when `value` was last brought up to date.
    seen: u64,
}

impl Gauge {
    /// Adds what has happened since the last time, if it is started.
    fn update(&mut self, peaks: &[(Queue, u64)]) {
        match self.measure {
            Measure::Sum(sum) => {
                let before = std::mem::replace(&mut self.seen, sum.read());
                let growth = if self.is_started { self.seen.wrapping_sub(before) } else { 0 };
                self.value = self.value.wrapping_add(growth);
            }
            Measure::Peak(queue) if self.is_started => {
                let peak = peaks.iter().find(|it| it.0 == queue).map(|it| it.1);
                self.value = self.value.max(peak.max(listening::length(queue)).unwrap_or(0));
            }
            Measure::Peak(_) | Measure::Length(_) => {}
        }
    }

    fn reset(&mut self) {
        self.value = match self.measure {
            Measure::Peak(queue) => listening::length(queue).unwrap_or(0),
            _ => 0,
        };
    }

    fn read(&self, into: Value) -> Result {
        let number = match self.measure {
            Measure::Length(queue) => listening::length(queue).ok_or_else(|| {
                error!(T_ERR_NOT_ACCESSIBLE, "this thread sees the queues after the next MPI call")
            })?,
            _ => self.value,
        };
        // SAFETY: each is the datatype that the program has been told.
        unsafe {
            if self.measure.is_time() { into.set(number as f64 / 1e9) } else { into.set(number) }
        }
        Ok(())
    }

    fn write(&mut self, from: Value) -> Result {
        // SAFETY: as in `read`.
        self.value =
            unsafe { if self.measure.is_time() { nanos(from.get())? } else { from.get() } };
        Ok(())
    }
}

fn nanos(seconds: f64) -> Result<u64> {
    let time = Duration::try_from_secs_f64(seconds).ok();
    let nanos = time.and_then(|time| time.as_nanos().try_into().ok());
    nanos.ok_or_else(|| error!(T_ERR_INVALID, "a timer cannot be {seconds} seconds"))
}

/// Runs `work` on a session whose handles are up to date.
fn in_session<R>(session: ToolHandle, work: impl FnOnce(&mut Session) -> Result<R>) -> Result<R> {
    listening::refresh();
    change(|tools| {
        // A peak can be taken only once, so the handles of all sessions get it.
        let peaks = [Queue::Posted, Queue::Unexpected].map(|queue| (queue, queue.take_peak()));
        tools.sessions.values_mut().flat_map(Session::values_mut).for_each(|it| it.update(&peaks));
        work(tools.sessions.get_mut(&session).ok_or_else(|| bad_session(session))?)
    })
}

fn bad_session(session: ToolHandle) -> Error {
    error!(T_ERR_INVALID_SESSION, "{session:#x} is no session: was it freed, or never set?")
}

fn one(session: &mut Session, handle: Gauges) -> Result<&mut Gauge> {
    let all = || error!(T_ERR_INVALID_HANDLE, "this call cannot take MPI_T_PVAR_ALL_HANDLES");
    let handle = handle.ok_or_else(all)?;
    session.get_mut(&handle).ok_or_else(|| bad_handle(handle, "handle of this session"))
}

/// One handle that is to be changed. For a length that is the error `class`.
fn changeable(session: &mut Session, handle: Gauges, class: Class) -> Result<&mut Gauge> {
    let gauge = one(session, handle)?;
    match gauge.measure.is_length() {
        true => Err(Error::new(class, || "a queue's length is continuous and read-only")),
        false => Ok(gauge),
    }
}

/// Changes one handle, or all of a session's that can be changed.
fn each(session: ToolHandle, handle: Gauges, class: Class, edit: impl Fn(&mut Gauge)) -> Result {
    in_session(session, |session| {
        match handle {
            Some(_) => edit(changeable(session, handle, class)?),
            None => session.values_mut().filter(|it| !it.measure.is_length()).for_each(edit),
        }
        Ok(())
    })
}

pub fn t_pvar_get_num(count: Out<i32>) -> Result {
    counted(VARIABLES.len(), count)
}

pub fn t_pvar_get_index(name: &CStr, class: Int, index: Out<i32>) -> Result {
    let position = VARIABLES
        .iter()
        .position(|it| it.name.as_bytes() == name.to_bytes() && class.is(it.measure.class()));
    found(position, ("performance variable of that class with the name", name), index)
}

pub fn t_pvar_get_info(
    index: i32,
    name: Option<OutText>,
    name_length: Wanted<i32>,
    verbosity: Wanted<Int>,
    class: Wanted<Int>,
    datatype: Wanted<DatatypeHandle>,
    enumeration: Wanted<ToolHandle>,
    text: Option<OutText>,
    text_length: Wanted<i32>,
    bind: Wanted<Int>,
    is_read_only: Wanted<bool>,
    is_continuous: Wanted<bool>,
    is_atomic: Wanted<bool>,
) -> Result {
    let variable = at(&*VARIABLES, index, NOUN)?;
    let measure = variable.measure;
    give(&variable.name, (name, name_length));
    give(&variable.description, (text, text_length));
    verbosity.set(T_VERBOSITY_USER_BASIC);
    class.set(measure.class());
    datatype.set(if measure.is_time() { Datatypes::DOUBLE } else { Datatypes::UNSIGNED_LONG_LONG });
    enumeration.set(NULL);
    bind.set(T_BIND_NO_OBJECT);
    is_read_only.set(measure.is_length());
    is_continuous.set(measure.is_length());
    is_atomic.set(!measure.is_length());
    Ok(())
}

pub fn t_pvar_session_create(session: Out<ToolHandle>) -> Result {
    let mut tools = tools()?;
    session.set(tools.new_handle());
    tools.sessions.insert(session.get(), Session::new());
    Ok(())
}

pub fn t_pvar_session_free(session: Out<ToolHandle>) -> Result {
    change(|tools| {
        tools.sessions.remove(&session.get()).ok_or_else(|| bad_session(session.get()))
    })?;
    session.set(NULL);
    Ok(())
}

pub fn t_pvar_handle_alloc(
    session: ToolHandle,
    index: i32,
    _object: *mut c_void,
    handle: Out<Gauges>,
    count: Out<i32>,
) -> Result {
    let (measure, new) = (at(&*VARIABLES, index, NOUN)?.measure, tools()?.new_handle());
    // A peak starts at the queue's length, which the engine gives only while a handle is started.
    let is_started = !matches!(measure, Measure::Sum(_));
    in_session(session, |it| Ok(it.insert(new, Gauge { measure, is_started, value: 0, seen: 0 })))?;
    if let Measure::Peak(_) = measure {
        set_started(STOP, session, Some(new))?;
    }
    handle.set(new);
    count.set(1);
    Ok(())
}

pub fn t_pvar_handle_free(session: ToolHandle, handle: Out<Gauges>) -> Result {
    in_session(session, |session| {
        one(session, handle.get())?;
        session.retain(|other, _| Some(*other) != handle.get());
        handle.set(NULL);
        Ok(())
    })
}

pub const START: bool = true;
pub const STOP: bool = false;

pub fn set_started(is_started: bool, session: ToolHandle, handle: Gauges) -> Result {
    each(session, handle, T_ERR_PVAR_NO_STARTSTOP, |gauge| gauge.is_started = is_started)
}

pub fn t_pvar_reset(session: ToolHandle, handle: Gauges) -> Result {
    each(session, handle, T_ERR_PVAR_NO_WRITE, Gauge::reset)
}

pub fn t_pvar_read(session: ToolHandle, handle: Gauges, value: Value) -> Result {
    in_session(session, |session| one(session, handle)?.read(value))
}

pub fn t_pvar_write(session: ToolHandle, handle: Gauges, value: Value) -> Result {
    in_session(session, |session| changeable(session, handle, T_ERR_PVAR_NO_WRITE)?.write(value))
}

pub fn t_pvar_readreset(session: ToolHandle, handle: Gauges, value: Value) -> Result {
    in_session(session, |session| {
        let gauge = changeable(session, handle, T_ERR_PVAR_NO_ATOMIC)?;
        gauge.read(value).map(|()| gauge.reset())
    })
}
