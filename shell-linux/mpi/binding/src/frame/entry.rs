//! The way into a call and out of it. In a job with one thread and no profile, that is one test of
//! the library's state and one store of the call's name.
//!
//! A front end passes closures for what only a failure or a rare mode needs, so that the usual call
//! decodes nothing for them.

use std::collections::BTreeSet;
use std::mem::ManuallyDrop;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{LazyLock, Mutex};

use rondo::profile::Profiler;
use rondo::raw::{Notices, Process, Runtime};
use rondo_core::seam::Probe;

use super::abi::two_abis;
pub use super::abi::{Abi, load, refuse};
pub(crate) use super::abi::{abi, limit, refuse_two_abis};
use super::*;
use crate::comm::Comm;
use crate::datatype::Type;
use crate::environment;
use crate::errors::handlers::{raise, raise_with};
use crate::op::Operation;
use crate::tools::listening;

const UNSTARTED: u8 = 0;
const PLAIN: u8 = 1;
/// Running, with threads, a profile or a tool: calls need a [`Tracked`].
const TRACKED: u8 = 2;
/// The last user has left. Another may come.
const ENDED: u8 = 3;

/// The state that a call through the ABI `number` expects.
#[inline(always)]
const fn through(number: u8, state: u8) -> u8 {
    number << 2 | state
}

/// One of the above, [`through`] the ABI that started MPI. So the test that a call makes anyway also
/// stops a call through another. `enter` stores it with `Release`, which pairs with the `Acquire` in
/// `state`.
static STATE: AtomicU8 = AtomicU8::new(UNSTARTED);
/// Written once, before `STATE`. Not atomic, so that a call loads it only once.
static mut PROCESS: Option<&Process> = None;

#[inline(always)]
fn state() -> u8 {
    STATE.load(Acquire)
}

/// `MPI_Init` is one user of the runtime, and each session is another.
struct Users {
    count: usize,
    /// The only thread that may call MPI, while all users have promised that.
    confined_to: Option<libc::pthread_t>,
}

static USERS: Mutex<Users> = Mutex::new(Users { count: 0, confined_to: None });

/// A user of the runtime, with the thread level that it asks for.
#[derive(Clone, Copy)]
pub(crate) enum Model {
    World(Constant),
    Sessions(Option<Constant>),
}

/// Counts one more user, and starts the runtime if it is the only one. Gives its thread level.
pub(crate) fn enter(model: Model) -> Result<Constant> {
    let mut users = lock(&USERS);
    refuse_two_abis();
    (abi().prepare)();
    // Two sessions may be used by two threads, whatever each has asked for.
    let (asked, wants_lock) = match model {
        Model::World(level) => (Some(level), level == THREAD_MULTIPLE),
        Model::Sessions(level) => (level, level != Some(THREAD_SINGLE)),
    };
    let is_first = !has_started();
    let process = Process::start(wants_lock).map_err(|error| Error::new(ERR_OTHER, || error))?;
    let thread = environment::this_thread();
    let is_alone = users.count == 0 || users.confined_to == Some(thread);
    if wants_lock && is_alone {
        // SAFETY: no other thread may call MPI.
        unsafe { process.allow_threads() };
    }
    let level = match asked.unwrap_or(THREAD_MULTIPLE) {
        THREAD_MULTIPLE if !process.allows_threads() => THREAD_SERIALIZED,
        level => level,
    };
    let is_confined = matches!(level, THREAD_SINGLE | THREAD_FUNNELED);
    users.confined_to = (is_alone && is_confined).then_some(thread);
    users.count += 1;
    if is_first {
        // SAFETY: this holds the lock, and nothing reads it until the state has changed.
        unsafe { PROCESS = Some(process) };
    }
    STATE.store(running_state(), Release);
    listening::mpi_has_started();
    if is_first {
        environment::first_start(level)?;
    }
    Ok(level)
}

/// Counts one user less, without waiting for other ranks. After the last, calls are refused until the
/// next enters.
pub(crate) fn leave() -> Result {
    // Not under the lock, because it may wait for a message, and may run a program's callbacks.
    if lock(&USERS).count == 1 {
        crate::p2p::buffered::release_all_but(&BTreeSet::new())?;
    }
    process().leave()?;
    let mut users = lock(&USERS);
    users.count -= 1;
    if users.count == 0 {
        STATE.store(ENDED, Release);
    }
    Ok(())
}

fn running_state() -> u8 {
    let tracked =
        process().allows_threads() || runtime().active_probe().is_some() || listening::is_engaged();
    through(abi().number, if tracked { TRACKED } else { PLAIN })
}

/// A tool has come or gone. Any thread may call it, but only one at a time.
pub(crate) fn retrack() {
    let update = |state| matches!(state & 3, PLAIN | TRACKED).then(running_state);
    _ = STATE.fetch_update(Release, Acquire, update);
}

/// The only thread that may call MPI, if the program has promised that.
pub(crate) fn confined_to() -> Option<libc::pthread_t> {
    lock(&USERS).confined_to
}

#[inline(always)]
pub(crate) fn is_running() -> bool {
    matches!(state() & 3, PLAIN | TRACKED)
}

#[inline(always)]
fn runs_through(abi: u8) -> bool {
    matches!(state().wrapping_sub(through(abi, 0)), PLAIN | TRACKED)
}

pub(crate) fn has_started() -> bool {
    state() != UNSTARTED
}

/// The rank. Only an `anytime` row must ask [`has_started`] first.
#[inline(always)]
pub(crate) fn process() -> &'static Process {
    // SAFETY: the caller has seen a state that `enter` stored after its one write.
    unsafe { PROCESS }.expect("MPI has started")
}

#[inline(always)]
pub(crate) fn runtime() -> &'static Runtime {
    &process().runtime
}

/// A call that may move messages. `handles` gives its communicators, datatypes and operations.
#[inline(always)]
pub fn engine<const N: usize>(
    abi: u8,
    name: &'static &'static str,
    handles: impl FnOnce() -> [AnyHandle; N],
    body: impl FnOnce() -> Result,
) -> Result {
    let mut tracked = ManuallyDrop::new(None);
    if state() != through(abi, PLAIN) {
        std::hint::cold_path();
        Tracked::begin(&mut tracked, abi, name, &handles())?;
    }
    runtime().name_call(name);
    let result = body();
    if tracked.is_some() {
        Tracked::end(&mut tracked);
    }
    result
}

/// A call that never waits for another rank.
#[inline(always)]
pub fn local(abi: u8, body: impl FnOnce() -> Result) -> Result {
    if runs_through(abi) { body() } else { Err(not_running()) }
}

/// Tells the handler of `culprit` that the call `name` has failed, and gives the code to return.
#[cold]
pub fn failed(name: &'static str, culprit: Culprit, error: Error) -> Code {
    raise(name, culprit, error)
}

/// As [`failed`], for a call that is given the handler of the object that it makes. `null` is the
/// null handle of that kind.
#[cold]
pub fn failed_with(
    name: &'static str,
    handler: ErrhandlerHandle,
    null: Culprit,
    error: Error,
) -> Code {
    raise_with(name, handler, null, error)
}

/// Tells the profiler about a call, and keeps its objects alive in case another thread frees them.
#[derive(Default)]
struct Tracked {
    /// Absent if all are predefined, so that there is then nothing to look through.
    held: Option<HeldObjects>,
    /// The probe, if it was told of the call. A tool may switch it on or off meanwhile.
    probe: Option<&'static Profiler>,
}

#[derive(Default)]
struct HeldObjects {
    comms: [Option<Held<Comm>>; 2],
    types: [Option<Held<Type>>; 3],
    op: [Option<Held<Operation>>; 1],
}

impl Tracked {
    /// Leaves `place` empty if there is nothing to do, as for most calls of a job that only has threads.
    #[inline(never)]
    fn begin(
        place: &mut Option<Self>,
        abi: u8,
        name: &'static str,
        handles: &[AnyHandle],
    ) -> Result {
        if !runs_through(abi) {
            return Err(not_running());
        }
        for handle in handles {
            match *handle {
                AnyHandle::Comm(comm) => Self::hold(place, comm, |it| &mut it.comms),
                AnyHandle::Datatype(datatype) => Self::hold(place, datatype, |it| &mut it.types),
                AnyHandle::Op(op) => Self::hold(place, op, |it| &mut it.op),
                // No call on a window may be under way while it is freed.
                AnyHandle::Win(_) => {}
            }
        }
        if listening::is_engaged() {
            listening::catch_up();
        }
        if let Some(probe) = runtime().active_probe() {
            place.get_or_insert_default().probe = Some(probe);
            probe.begin(name);
        }
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn end(place: &mut Option<Self>) {
        if let Some(probe) = place.as_ref().and_then(|it| it.probe) {
            probe.end();
            if listening::is_engaged() {
                listening::catch_up();
            }
        }
        *place = None;
    }

    /// Holds the object if the program could free it.
    #[inline(always)]
    fn hold<T: Object>(
        tracked: &mut Option<Self>,
        handle: Handle<T::Kind>,
        places: impl FnOnce(&mut HeldObjects) -> &mut [Option<Held<T>>],
    ) {
        if let Id::Object(_) = handle.id
            && let Some(place) =
                places(tracked.get_or_insert_default().held.get_or_insert_default())
                    .iter_mut()
                    .find(|it| it.is_none())
        {
            *place = T::table().lookup(handle).map(|object| object.hold());
        }
    }
}

#[cold]
fn not_running() -> Error {
    if is_running() {
        two_abis();
    }
    let when = match (has_started(), environment::is_finalized()) {
        (false, _) => "before MPI_Init or MPI_Session_init",
        (true, false) => "after the last MPI_Session_finalize",
        (true, true) => "after MPI_Finalize, with no session open",
    };
    error!(ERR_OTHER, "called {when}")
}

/// A library that gets the error back often reports something else, so the node's first rank to
/// come here also prints it. Each function has a `number` of its own.
#[cold]
#[inline(never)]
pub fn unsupported(name: &'static str, number: usize, comm: CommHandle) -> Code {
    static OWN: LazyLock<Notices> = LazyLock::new(Notices::default);
    const WHY: &str = "Rondo does not support this function";
    let code = raise(name, Culprit::Comm(comm), error!(ERR_UNSUPPORTED_OPERATION, "{WHY}"));
    if OWN.is_new(number) && (!has_started() || process().notices.is_new(number)) {
        environment::say(&format!("{name}: {WHY}, and has returned an error to its caller"));
    }
    code
}
