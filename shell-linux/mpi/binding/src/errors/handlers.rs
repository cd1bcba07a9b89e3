//! Error handlers, and the way from a failure to one.

use std::ffi::c_void;
use std::sync::Mutex;

use super::codes;
use crate::comm::Comm;
use crate::environment;
use crate::file::File;
use crate::frame::names::Comms::*;
use crate::frame::names::Errhandlers::*;
use crate::frame::*;
use crate::session::Session;
use crate::window::Window;

pub enum Errhandler {
    Fatal,
    Return,
    Function(Purpose, ErrhandlerFunction, UserState),
}

/// The kind of object that a handler's function takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Comm,
    File,
    Session,
    Win,
}

pub const COMM: Purpose = Purpose::Comm;
pub const FILE: Purpose = Purpose::File;
pub const SESSION: Purpose = Purpose::Session;
pub const WIN: Purpose = Purpose::Win;

object!(Errhandler, Errhandlers, |name| Some(match name {
    // A job cannot go on without some of its ranks, so aborting a communicator is fatal too.
    ERRORS_ARE_FATAL | ERRORS_ABORT => Errhandler::Fatal,
    // The C++ classes throw when they get the code back.
    ERRORS_RETURN | ERRORS_THROW_EXCEPTIONS => Errhandler::Return,
}));

impl Errhandler {
    /// The program sees `code`. A fatal error prints the sentence of `detailed`. Gives the code that
    /// the call is to return.
    fn invoke(&self, culprit: Culprit, code: Code, detailed: Code) -> Code {
        let is_consumed = match self {
            Self::Fatal => fatal(detailed),
            Self::Return => false,
            // SAFETY: the program gave this function for this purpose.
            Self::Function(_, function, state) => unsafe {
                function.call((culprit, code, state.pointer()))
            },
        };
        // A call on a file that has lost data must not look as if it had succeeded.
        if is_consumed && !matches!(culprit, Culprit::File(_)) { Code::SUCCESS } else { code }
    }
}

fn fatal(code: Code) -> ! {
    let text = codes::text_of(code).ok().filter(|text| !text.is_empty());
    let text = text.map_or(format!("error code {code}"), |it| String::from_utf8_lossy(&it).into());
    match codes::class_of(code) {
        Ok(Code::Predefined { class, .. }) if class != SUCCESS => environment::fail(&text, class),
        _ => environment::fail(&text, ERR_OTHER),
    }
}

/// An object's error handler, if one was set. A clone inherits it.
#[derive(Default)]
pub(crate) struct HandlerSlot(Mutex<Option<Held<Errhandler>>>);

impl HandlerSlot {
    fn get(&self) -> Option<Held<Errhandler>> {
        lock(&self.0).clone()
    }

    /// Gives the program the handler of a communicator, a session or a window.
    fn hand_out(&self, handle: Out<ErrhandlerHandle>) -> Result {
        handle.set(self.get().map_or(ERRORS_ARE_FATAL.into(), |handler| handler.reissue()));
        Ok(())
    }

    /// As [`Errhandler::invoke`]. With no handler the error is fatal.
    fn invoke(&self, culprit: Culprit, code: Code, detailed: Code) -> Code {
        match self.get() {
            Some(handler) => handler.invoke(culprit, code, detailed),
            None => fatal(detailed),
        }
    }

    pub(crate) fn set(&self, purpose: Purpose, handler: &Named<Errhandler>) -> Result {
        if let Errhandler::Function(own, ..) = **handler {
            ensure!(
                own == purpose,
                ERR_ERRHANDLER,
                "errhandler is from MPI_{own:?}_create_errhandler"
            );
        }
        // The old handler's destructor may call MPI, so it must not run under the lock.
        let old = lock(&self.0).replace(handler.hold());
        drop(old);
        Ok(())
    }
}

/// The handler of `MPI_FILE_NULL`, which new files inherit (MPI 4.1, 14.7).
pub(crate) static FOR_FILES: HandlerSlot = HandlerSlot(Mutex::new(None));

fn slot_of(file: Option<&File>) -> &HandlerSlot {
    file.map_or(&FOR_FILES, |file| &file.errhandler)
}

/// Errors of files are returned unless the program says otherwise.
fn tell_file(handle: FileHandle, code: Code, detailed: Code) -> Code {
    let file = File::table().lookup(handle);
    let culprit = Culprit::File(file.map_or(Handle::NULL, Named::handle));
    slot_of(file.map(|it| &**it)).get().map_or(code, |it| it.invoke(culprit, code, detailed))
}

impl Clone for HandlerSlot {
    fn clone(&self) -> Self {
        Self(Mutex::new(self.get()))
    }
}

/// Tells the right handler that `call` failed, and returns the error code if the handler does.
#[cold]
pub(crate) fn raise(call: &str, culprit: Culprit, error: Error) -> Code {
    let culprit = error.0.culprit.unwrap_or(culprit);
    let window = match culprit {
        Culprit::Win(window) if is_running() => Window::table().lookup(window),
        _ => None,
    };
    let detailed = match window.and_then(|window| window.title()) {
        Some(title) => codes::record(&format!("{call} on {title}"), &error.0),
        None => codes::record(call, &error.0),
    };
    // The standard promises this very code, and not only its class (MPI 4.1, 3.7.5).
    let code = if error.0.code == ERR_IN_STATUS.into() { error.0.code } else { detailed };
    // A window inherits no handler, and uses no other object's (MPI 4.1, 12.6.1).
    if let Some(window) = window {
        return window.errhandler.invoke(Culprit::Win(window.handle()), code, detailed);
    }
    if let Culprit::Session(session) = culprit
        && let Some(session) = Session::table().lookup(session)
    {
        return session.errhandler.invoke(Culprit::Session(session.handle()), code, detailed);
    }
    let comm = match culprit {
        Culprit::Comm(comm) => comm,
        Culprit::File(file) if is_running() => return tell_file(file, code, detailed),
        Culprit::File(_) | Culprit::Session(_) | Culprit::Win(_) => Handle::NULL,
    };
    // An error with no communicator goes to MPI_COMM_SELF since MPI 4, and went to MPI_COMM_WORLD
    // before. Programs of either age get the one that they set. As on MPICH, the world's also serves
    // a communicator that was made before any was set.
    let lookup = |handle| Comm::table().lookup(handle).filter(|_| is_running());
    let candidates =
        [if lookup(comm).is_some() { comm } else { COMM_SELF.into() }, COMM_WORLD.into()];
    match candidates.iter().find_map(|&comm| Some((comm, lookup(comm)?.errhandler.get()?))) {
        Some((comm, handler)) => handler.invoke(Culprit::Comm(comm), code, detailed),
        None => fatal(detailed),
    }
}

/// As [`raise`], for a call that is given the handler to use. That gets `null` as its object.
pub(crate) fn raise_with(
    call: &str,
    handler: ErrhandlerHandle,
    null: Culprit,
    error: Error,
) -> Code {
    let purpose = if matches!(null, Culprit::Session(_)) { SESSION } else { COMM };
    let slot = HandlerSlot::default();
    match Errhandler::get(handler, "errhandler").and_then(|it| slot.set(purpose, it)) {
        Ok(()) => {
            let code = codes::record(call, &error.0);
            slot.invoke(null, code, code);
            code
        }
        Err(_) => raise(call, null, error),
    }
}

pub fn create(
    purpose: Purpose,
    function: ErrhandlerFunction,
    handle: Out<ErrhandlerHandle>,
) -> Result {
    create_closure(purpose, function, None, std::ptr::null_mut(), handle)
}

pub fn create_closure(
    purpose: Purpose,
    function: ErrhandlerFunction,
    destructor: Option<DestructorFunction>,
    state: *mut c_void,
    handle: Out<ErrhandlerHandle>,
) -> Result {
    handle.set(
        Errhandler::Function(purpose, function, UserState::new(state, destructor)).register()?,
    );
    Ok(())
}

pub fn errhandler_set_cxx(handle: ErrhandlerHandle, proxy: *mut c_void) {
    if let Some(Errhandler::Function(_, function, _)) =
        Errhandler::table().lookup(handle).map(|it| &**it)
    {
        function.set_proxy(proxy);
    }
}

pub fn set(comm: &Comm, handler: &Named<Errhandler>) -> Result {
    comm.errhandler.set(COMM, handler)
}

pub fn get(comm: &Comm, handle: Out<ErrhandlerHandle>) -> Result {
    comm.errhandler.hand_out(handle)
}

pub fn call(comm: &Named<Comm>, code: Code) -> Result {
    comm.errhandler.invoke(Culprit::Comm(comm.handle()), code, code);
    Ok(())
}

pub fn session_set_errhandler(session: &Session, handler: &Named<Errhandler>) -> Result {
    session.errhandler.set(SESSION, handler)
}

pub fn session_get_errhandler(session: &Session, handle: Out<ErrhandlerHandle>) -> Result {
    session.errhandler.hand_out(handle)
}

pub fn session_call_errhandler(session: &Named<Session>, code: Code) -> Result {
    session.errhandler.invoke(Culprit::Session(session.handle()), code, code);
    Ok(())
}

pub fn win_set_errhandler(window: &Window, handler: &Named<Errhandler>) -> Result {
    window.errhandler.set(WIN, handler)
}

pub fn win_get_errhandler(window: &Window, handle: Out<ErrhandlerHandle>) -> Result {
    window.errhandler.hand_out(handle)
}

pub fn win_call_errhandler(window: &Named<Window>, code: Code) -> Result {
    window.errhandler.invoke(Culprit::Win(window.handle()), code, code);
    Ok(())
}

pub fn file_set_errhandler(file: Option<&File>, handler: &Named<Errhandler>) -> Result {
    slot_of(file).set(FILE, handler)
}

pub fn file_get_errhandler(file: Option<&File>, handle: Out<ErrhandlerHandle>) -> Result {
    handle.set(slot_of(file).get().map_or(ERRORS_RETURN.into(), |handler| handler.reissue()));
    Ok(())
}

pub fn file_call_errhandler(file: Lookup<File>, code: Code) -> Result {
    tell_file(if file.is_null() { Handle::NULL } else { file.get()?.handle() }, code, code);
    Ok(())
}

pub fn errhandler_free(handle: Out<ErrhandlerHandle>) -> Result {
    // A program frees whatever `MPI_Comm_get_errhandler` gave it.
    if Errhandler::get(handle.get(), handle.name())?.is_predefined() {
        handle.set(Handle::NULL);
        return Ok(());
    }
    Errhandler::free(handle)
}
