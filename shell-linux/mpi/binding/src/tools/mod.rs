//! The tool information interface, `MPI_T` (MPI 4.1, 15.3).
//!
//! | Module | Has |
//! |---|---|
//! | `control` | control variables, which are the settings, and enumerations |
//! | `catalog` | the performance variables and the types of events |
//! | `performance` | sessions, and the handles in them |
//! | `events`, `delivery` | registrations, and the calls of their callbacks |
//! | `categories` | the groups that all of those are in |
//! | `listening` | switching the runtime's probe on and off |
//!
//! It has a life of its own, and needs no runtime. One lock covers all of its state. The engine takes
//! that lock to queue an event, so whoever holds it must not enter the engine, or call the program.

mod catalog;
pub mod categories;
pub mod control;
mod delivery;
pub mod events;
pub(crate) mod listening;
pub mod performance;

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::{LazyLock, Mutex, MutexGuard};

use rondo_core::settings::Setting;

use crate::environment;
use crate::errors::codes;
use crate::frame::*;

/// A handle of any of this chapter's kinds. No number is given out twice, so a stale handle and one
/// of another kind are always caught.
pub type ToolHandle = usize;

const NULL: ToolHandle = 0;
/// The numbers below this are for enumerations.
const FIRST_HANDLE: ToolHandle = 1 << 16;

#[derive(Default)]
struct Tools {
    /// The calls of `MPI_T_init_thread`, less those of `MPI_T_finalize`.
    users: u64,
    /// Whether any of them has asked for `MPI_THREAD_MULTIPLE`.
    threads: bool,
    handles_made: usize,
    controls: BTreeMap<ToolHandle, &'static Setting>,
    sessions: BTreeMap<ToolHandle, performance::Session>,
    registrations: BTreeMap<ToolHandle, events::Registration>,
    backlog: delivery::Backlog,
}

impl Tools {
    fn new_handle(&mut self) -> ToolHandle {
        self.handles_made += 1;
        FIRST_HANDLE + self.handles_made
    }
}

static TOOLS: LazyLock<Mutex<Tools>> = LazyLock::new(Mutex::default);

/// The state, for a call that needs the interface to have been started.
fn tools() -> Result<MutexGuard<'static, Tools>> {
    let tools = lock(&TOOLS);
    ensure!(tools.users > 0, T_ERR_NOT_INITIALIZED, "call MPI_T_init_thread first");
    Ok(tools)
}

/// The same check, for a call that needs no state.
fn check_started() -> Result {
    tools().map(drop)
}

pub fn t_init_thread(required: Int, provided: Wanted<Int>) -> Result {
    let level = environment::nearest_level(required);
    let mut tools = lock(&TOOLS);
    tools.users += 1;
    tools.threads |= level == THREAD_MULTIPLE;
    provided.set(level);
    Ok(())
}

/// The last one frees every handle. What was written to control variables stays.
pub fn t_finalize() -> Result {
    listening::change(|tools| {
        tools.users -= 1;
        if tools.users == 0 {
            tools.threads = false;
            tools.controls.clear();
            tools.sessions.clear();
            tools.registrations.clear();
            tools.backlog.events.clear();
        }
        Ok(())
    })
}

/// The code for a failure of the call `name`. No handler hears of it (MPI 4.1, 15.3.10), and it is a
/// class in every ABI, because tools compare it with one.
#[cold]
pub fn failed(name: &'static str, mut error: Error) -> Code {
    if !matches!(error.0.code, Code::Predefined { class, .. } if class.is_of_tools()) {
        // An argument was refused before the body ran.
        error.0.code = T_ERR_INVALID.into();
        error = check_started().err().unwrap_or(error);
    }
    codes::record(name, &error.0);
    error.0.code
}

fn bad_handle(handle: ToolHandle, noun: &'static str) -> Error {
    error!(T_ERR_INVALID_HANDLE, "{handle:#x} is no {noun}: was it freed, or never set?")
}

/// The one of `all` that is at `index`.
fn at<T>(all: impl IntoIterator<Item = T>, index: i32, noun: &'static str) -> Result<T> {
    check_started()?;
    let found = usize::try_from(index).ok().and_then(|index| all.into_iter().nth(index));
    found.ok_or_else(|| error!(T_ERR_INVALID_INDEX, "there is no {noun} with the index {index}"))
}

/// Tells the program where `name` was found, if it was.
fn found(position: Option<usize>, (noun, name): (&str, &CStr), index: Out<i32>) -> Result {
    check_started()?;
    let unknown = || error!(T_ERR_INVALID_NAME, "there is no {noun} {name:?}");
    index.set(position.ok_or_else(unknown)? as i32);
    Ok(())
}

/// Tells the program how many there are.
fn counted(count: usize, place: Out<i32>) -> Result {
    check_started()?;
    place.set(count as i32);
    Ok(())
}

/// Returns a string as the standard says (MPI 4.1, 15.3.3): as much as fits, and the room for all of it.
fn give(text: impl AsRef<[u8]>, (buffer, length): (Option<OutText>, Wanted<i32>)) {
    if let Some(length) = length.0 {
        buffer.inspect(|buffer| _ = buffer.set_within(&text, length.get()));
        length.set(text.as_ref().len() as i32 + 1);
    }
}

/// A result that the program may decline, by passing a null pointer.
#[derive(Clone, Copy)]
pub struct Wanted<T: 'static>(Option<Out<T>>);

impl<T> Wanted<T> {
    fn set(&self, value: impl Into<T>) {
        if let Some(place) = &self.0 {
            place.set(value);
        }
    }
}

impl Wanted<InfoHandle> {
    /// Rondo's events and sources have no hints.
    fn set_empty(&self) -> Result {
        self.0.map_or(Ok(()), crate::info::info_create)
    }
}

/// The program's variable for a value, which has the datatype of what it is read from.
#[derive(Clone, Copy)]
pub struct Value(*mut u8);

impl Value {
    /// # Safety
    /// The standard has the program pass a `T` here.
    unsafe fn get<T>(self) -> T {
        // SAFETY: the caller's contract. Tools often pass a plain array of bytes.
        unsafe { self.0.cast::<T>().read_unaligned() }
    }

    /// # Safety
    /// As for [`Value::get`].
    unsafe fn set<T>(self, value: T) {
        // SAFETY: as above.
        unsafe { self.0.cast::<T>().write_unaligned(value) }
    }
}

arguments! {
    // SAFETY: the caller's contract is the same.
    @[T] Pointer<T> => Wanted<T> = |place, name| Ok(Wanted(unsafe { Argument::accept(place, name) }.ok()));
    // SAFETY: as above.
    @[T: Copy] *mut T => Wanted<T> = |place, name| Ok(Wanted(unsafe { Argument::accept(place, name) }.ok()));
    Choice => Value = |buffer, name| match buffer.address.is_null() || buffer.in_place {
        true => Err(error!(ERR_ARG, "{name} is no variable")),
        false => Ok(Value(buffer.address.cast())),
    };
}
