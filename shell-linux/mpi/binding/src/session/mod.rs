//! Sessions (MPI 5.0, 11.3). Each is one user of the process's runtime.
//!
//! A group, communicator, window or file knows the session that it is *derived* from by its handle,
//! which is null in the world model. That decides which buffer a buffered send takes, who hears of a
//! group's errors, and which work a session waits for as it ends.

pub mod sets;

use std::collections::BTreeSet;
use std::sync::Mutex;

use rondo::raw::Context;

use crate::comm::Comm;
use crate::errors::handlers::{self, Errhandler, HandlerSlot};
use crate::frame::entry::Model;
use crate::frame::*;
use crate::info::Info;
use crate::{environment, p2p};

const THREAD_LEVEL: &str = "thread_level";
const THREAD_LEVELS: [Constant; 4] =
    [THREAD_SINGLE, THREAD_FUNNELED, THREAD_SERIALIZED, THREAD_MULTIPLE];

/// The key for the kinds of memory that buffers may be in (MPI 5.0, 11.4.3).
pub(crate) const MEMORY_KINDS: &str = "mpi_memory_alloc_kinds";
const ALL_MEMORY: &str = "mpi,system";
/// What may follow `mpi:` to name a part of that kind.
const RESTRICTORS: [&str; 3] = ["alloc_mem", "win_allocate", "win_allocate_shared"];

pub struct Session {
    pub(crate) errhandler: HandlerSlot,
    thread_level: Constant,
    memory_kinds: String,
    /// The contexts of those of its communicators that have been freed, and may have work under way.
    unfinished: Mutex<BTreeSet<Context>>,
}

object!(Session, Sessions);

/// Where `MPI_Session_init` puts its session. It is null until then, and so after an error.
pub struct NewSession(Out<SessionHandle>);

arguments! {
    Pointer<SessionHandle> => NewSession = |place, name| {
        // SAFETY: the caller's contract is the same.
        unsafe { Argument::accept(place, name) }.inspect(|out: &Out<_>| out.set(Handle::NULL)).map(NewSession)
    };
}

/// The level that `info` asks for, in any case, and with or without its prefix.
fn thread_level_in(info: &Info) -> Result<Option<Constant>> {
    let Some(given) = info.text(THREAD_LEVEL) else { return Ok(None) };
    let name = given.to_ascii_uppercase();
    let names = [format!("MPI_THREAD_{name}"), format!("MPI_{name}"), name];
    let level = THREAD_LEVELS.into_iter().find(|level| names.contains(&level.c_name()));
    level.map(Some).ok_or_else(|| {
        let levels = THREAD_LEVELS.map(Name::c_name).join(", ");
        error!(ERR_INFO_VALUE, "{THREAD_LEVEL} is {given:?}, and must be one of {levels}")
    })
}

/// A program looks for the very words that it has asked for, so the parts of a kind are repeated.
fn memory_kinds_for(asked: &str) -> String {
    let is_part = |kind: &&str| {
        let restrictors = kind.strip_prefix("mpi:");
        restrictors.is_some_and(|all| all.split(':').all(|it| RESTRICTORS.contains(&it)))
    };
    let mut kinds = vec![ALL_MEMORY];
    for part in asked.split(',').map(str::trim).filter(is_part) {
        if !kinds.contains(&part) {
            kinds.push(part);
        }
    }
    kinds.join(",")
}

/// The value of [`MEMORY_KINDS`] for what is derived from `session`.
pub(crate) fn memory_kinds(session: SessionHandle) -> String {
    Session::table().lookup(session).map_or(ALL_MEMORY.into(), |it| it.memory_kinds.clone())
}

/// Has the session of `comm`, which is being freed, remember any work that is under way on it.
pub(crate) fn note_freed(comm: &Comm) -> Result {
    if let Some(session) = Session::table().lookup(comm.session) {
        let (mut unfinished, mut busy) = (lock(&session.unfinished), BTreeSet::new());
        unfinished.insert(comm.core.context());
        runtime().pending(|pending| busy.extend(unfinished.get(&pending.context)))?;
        *unfinished = busy;
    }
    Ok(())
}

/// The contexts in which `session` may have work under way.
pub(crate) fn contexts_of(session: SessionHandle) -> BTreeSet<Context> {
    let found = Session::table().lookup(session);
    let mut contexts = found.map(|it| lock(&it.unfinished).clone()).unwrap_or_default();
    contexts.extend(Comm::table().each(|it| (it.session == session).then(|| it.core.context())));
    contexts
}

/// Those of all sessions, unless none is open.
pub(crate) fn contexts_of_all() -> Option<BTreeSet<Context>> {
    let sessions = Session::table().each(|session| Some(session.handle()));
    (!sessions.is_empty()).then(|| sessions.into_iter().flat_map(contexts_of).collect())
}

pub fn session_init(
    info: Lookup<Info>,
    handler: Lookup<Errhandler>,
    NewSession(handle): NewSession,
) -> Result {
    let (info, errhandler) = (info.optional()?, HandlerSlot::default());
    if !handler.is_null() {
        errhandler.set(handlers::SESSION, handler.get()?)?;
    }
    let asked = info.map_or(Ok(None), thread_level_in)?;
    let kinds = info.and_then(|info| info.text(MEMORY_KINDS)).unwrap_or_default();
    let session = Session {
        errhandler,
        thread_level: entry::enter(Model::Sessions(asked))?,
        memory_kinds: memory_kinds_for(&kinds),
        unfinished: Mutex::default(),
    };
    handle.set(session.register().inspect_err(|_| _ = entry::leave())?);
    Ok(())
}

/// Waits only for the session's own messages. Nothing is sent to the other ranks.
pub fn session_finalize(handle: Out<SessionHandle>) -> Result {
    let session = Session::get(handle.get(), handle.name())?.hold();
    let finalize = || {
        let mut contexts = contexts_of(session.handle());
        // A spawned job's parent is derived from no session, and there may be no MPI_Finalize.
        if !environment::is_initialized() && Session::table().each(|_| Some(())).len() == 1 {
            contexts.extend(contexts_of(Handle::NULL));
        }
        p2p::buffered::release_session(session.handle(), &contexts)?;
        runtime().complete_work_in(|context| contexts.contains(&context))?;
        entry::leave()?;
        Session::free(handle)
    };
    finalize().map_err(|error| error.on_session(&session))
}

pub fn session_get_info(session: &Session, handle: Out<InfoHandle>) -> Result {
    let info = Info::default();
    info.set(THREAD_LEVEL, session.thread_level.c_name());
    info.set(MEMORY_KINDS, session.memory_kinds.clone());
    handle.set(info.register()?);
    Ok(())
}
