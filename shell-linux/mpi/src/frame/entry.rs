//! The way into a call and out of it. In a job with one thread and no profile, that is one test of
//! the library's state and one store of the call's name.

use std::sync::LazyLock;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Release};

use rondo::raw::{Notices, Process, Runtime};
use rondo_abi::*;
use rondo_core::seam::Probe;

use super::{Error, Held, Object, Result, error};
use crate::comm::Comm;
use crate::datatype::Type;
use crate::environment;
use crate::errors::handlers::{raise, raise_with};
use crate::op::Operation;

const UNSTARTED: u8 = 0;
const PLAIN: u8 = 1;
/// Running, with threads or a profile: calls need a [`Watch`].
const WATCHED: u8 = 2;
const FINALIZED: u8 = 3;

/// `start` stores it with `Release`, which pairs with the `Acquire` in `state`.
static STATE: AtomicU8 = AtomicU8::new(UNSTARTED);
/// Written once, before `STATE`. Not atomic, so that a call loads it only once.
static mut PROCESS: Option<&Process> = None;

#[inline(always)]
fn state() -> u8 {
    STATE.load(Acquire)
}

pub(crate) fn start(process: &'static Process, threads: bool) {
    // SAFETY: a process starts only once, and nothing reads this until the state has changed.
    unsafe { PROCESS = Some(process) };
    let watched = threads || process.runtime.active_probe().is_some();
    STATE.store(if watched { WATCHED } else { PLAIN }, Release);
}

pub(crate) fn finish() {
    STATE.store(FINALIZED, Release);
}

#[inline(always)]
pub(crate) fn is_running() -> bool {
    matches!(state(), PLAIN | WATCHED)
}

pub(crate) fn has_started() -> bool {
    state() != UNSTARTED
}

/// The rank. Only an `anytime` row must ask [`has_started`] first.
#[inline(always)]
pub(crate) fn process() -> &'static Process {
    // SAFETY: the caller has seen a state that `start` stored after its one write.
    unsafe { PROCESS }.expect("MPI has started")
}

#[inline(always)]
pub(crate) fn runtime() -> &'static Runtime {
    &process().runtime
}

/// A call that may move messages. `handles` are its communicators, datatypes and operations.
#[inline(always)]
pub(crate) fn engine<const N: usize>(
    name: &'static &'static str,
    comm: CommHandle,
    handles: [u32; N],
    body: impl FnOnce() -> Result,
) -> i32 {
    anytime(name, comm, || {
        let mut watch = None;
        if state() != PLAIN {
            std::hint::cold_path();
            watch = Some(Watch::begin(name, &{ handles })?);
        }
        runtime().name_call(name);
        let result = body();
        if let Some(watch) = watch {
            watch.end();
        }
        result
    })
}

/// A call that never waits for another rank.
#[inline(always)]
pub(crate) fn local(name: &'static str, comm: CommHandle, body: impl FnOnce() -> Result) -> i32 {
    anytime(name, comm, || if is_running() { body() } else { Err(not_running()) })
}

/// A call that needs no runtime.
#[inline(always)]
pub(crate) fn anytime(name: &'static str, comm: CommHandle, body: impl FnOnce() -> Result) -> i32 {
    match body() {
        Ok(()) => SUCCESS,
        Err(error) => raise(name, comm, error),
    }
}

/// Tells the profiler about a call, and keeps its objects alive in case another thread frees them.
#[derive(Default)]
struct Watch {
    comms: [Option<Held<Comm>>; 2],
    types: [Option<Held<Type>>; 2],
    op: [Option<Held<Operation>>; 1],
}

impl Watch {
    #[inline(never)]
    fn begin(name: &'static str, handles: &[u32]) -> Result<Self> {
        if !is_running() {
            return Err(not_running());
        }
        let mut watch = Self::default();
        for &bits in handles {
            hold(&mut watch.comms, CommHandle(bits));
            hold(&mut watch.types, DatatypeHandle(bits));
            hold(&mut watch.op, OpHandle(bits));
        }
        if let Some(probe) = runtime().active_probe() {
            probe.begin(name);
        }
        Ok(watch)
    }

    #[cold]
    #[inline(never)]
    fn end(self) {
        if let Some(probe) = runtime().active_probe() {
            probe.end();
        }
    }
}

/// Holds the object if there is one of this kind, and the program could free it.
fn hold<T: Object>(places: &mut [Option<Held<T>>], handle: T::Handle) {
    if handle.payload(Storage::Indirect).is_some()
        && let Some(place) = places.iter_mut().find(|place| place.is_none())
    {
        *place = T::table().lookup(handle).map(|object| object.hold());
    }
}

#[cold]
fn not_running() -> Error {
    let when = if has_started() { "after MPI_Finalize" } else { "before MPI_Init" };
    error!(ERR_OTHER, "called {when}")
}

/// Who hears that a function is not supported.
pub(crate) enum Listener {
    Comm(CommHandle),
    Handler(ErrhandlerHandle),
    /// The tool interface has no error handlers (MPI 4.1, 15.3.10).
    Caller,
}

/// A library that gets the error back often reports something else, so the node's first rank to
/// come here also prints it. Each function has a `number` of its own.
#[cold]
#[inline(never)]
pub(crate) fn unsupported(name: &'static str, number: usize, listener: Listener) -> i32 {
    static OWN: LazyLock<Notices> = LazyLock::new(Notices::default);
    const WHY: &str = "Rondo does not support this function";
    let code = match listener {
        Listener::Comm(comm) => raise(name, comm, error!(ERR_UNSUPPORTED_OPERATION, "{WHY}")),
        Listener::Handler(it) => raise_with(name, it, error!(ERR_UNSUPPORTED_OPERATION, "{WHY}")),
        Listener::Caller => ERR_UNSUPPORTED_OPERATION,
    };
    if OWN.is_new(number) && (!has_started() || process().notices.is_new(number)) {
        environment::say(&format!("{name}: {WHY}, and has returned an error to its caller"));
    }
    code
}
