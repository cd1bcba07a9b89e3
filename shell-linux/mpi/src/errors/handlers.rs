//! Error handlers, and the way from a failure to one.

use std::ffi::c_void;
use std::sync::{Mutex, OnceLock};

use rondo_abi::*;

use super::codes;
use crate::comm::Comm;
use crate::environment;
use crate::frame::*;

/// What MPICH's C++ library sets to make its calls throw: to this library, `MPI_ERRORS_RETURN`.
const ERRORS_THROW_EXCEPTIONS: ErrhandlerHandle = ErrhandlerHandle(0x5400_0002);

/// Calls a handler that was written for MPICH's C++ classes: kind of object, handle, code, handler.
type CxxProxy = unsafe extern "C-unwind" fn(i32, *mut CommHandle, *mut i32, CommErrhandlerFunction);

pub(crate) enum Errhandler {
    Fatal,
    Return,
    Function(CommErrhandlerFunction, OnceLock<CxxProxy>),
    Closure(CommErrhandlerFunctionX, UserState),
}

object!(Errhandler, ErrhandlerHandle, |handle| match handle {
    // A job cannot go on without some of its ranks, so aborting a communicator is fatal too.
    ERRORS_ARE_FATAL | ERRORS_ABORT => Some(Errhandler::Fatal),
    ERRORS_RETURN | ERRORS_THROW_EXCEPTIONS => Some(Errhandler::Return),
    _ => None,
});

impl Errhandler {
    /// On MPICH a call succeeds once a handler from its extensions has returned. Its C++ classes
    /// count on that: they answer an error code by calling the handler again.
    fn consumes_errors(&self) -> bool {
        match self {
            Self::Function(_, proxy) => proxy.get().is_some(),
            Self::Closure(..) => true,
            Self::Fatal | Self::Return => false,
        }
    }

    /// The program sees `code`. A fatal error prints the sentence of `detailed`.
    fn invoke(&self, mut comm: CommHandle, mut code: i32, detailed: i32) {
        // SAFETY: the program gave these functions for this purpose.
        unsafe {
            match self {
                Self::Fatal => fatal(detailed),
                Self::Return => {}
                Self::Function(function, proxy) => match proxy.get() {
                    Some(proxy) => proxy(0, &mut comm, &mut code, *function),
                    None => function(&mut comm, &mut code, std::ptr::null::<c_void>()),
                },
                Self::Closure(function, state) => function(comm, code, state.pointer()),
            }
        }
    }
}

fn fatal(code: i32) -> ! {
    let text = codes::text_of(code).ok().filter(|text| !text.is_empty());
    let text = text.map_or(format!("error code {code}"), |it| String::from_utf8_lossy(&it).into());
    let class = codes::class_of(code).ok().filter(|class| (1..=LAST_CLASS).contains(class));
    environment::fail(&text, class.unwrap_or(ERR_OTHER))
}

/// A communicator's error handler, if one was set. A clone inherits it.
#[derive(Default)]
pub(crate) struct HandlerSlot(Mutex<Option<Held<Errhandler>>>);

impl HandlerSlot {
    fn get(&self) -> Option<Held<Errhandler>> {
        lock(&self.0).clone()
    }
}

impl Clone for HandlerSlot {
    fn clone(&self) -> Self {
        Self(Mutex::new(self.get()))
    }
}

/// Tells the right handler that `call` failed, and returns the error code if the handler does.
#[cold]
pub(crate) fn raise(call: &str, comm: CommHandle, error: Error) -> i32 {
    let detailed = codes::record(call, &error.0);
    // The standard promises this very code, and not only its class (MPI 4.1, 3.7.5).
    let code = if error.0.code == ERR_IN_STATUS { ERR_IN_STATUS } else { detailed };
    let comm = error.0.comm.unwrap_or(comm);
    // An error with no communicator goes to MPI_COMM_SELF since MPI 4, and went to MPI_COMM_WORLD
    // before. Programs of either age get the one that they set. As on MPICH, the world's also serves
    // a communicator that was made before any was set.
    let lookup = |handle| Comm::table().lookup(handle).filter(|_| is_running());
    let candidates = [if lookup(comm).is_some() { comm } else { COMM_SELF }, COMM_WORLD];
    match candidates.iter().find_map(|&comm| Some((comm, lookup(comm)?.errhandler.get()?))) {
        Some((comm, handler)) => {
            handler.invoke(comm, code, detailed);
            if handler.consumes_errors() { SUCCESS } else { code }
        }
        None => fatal(detailed),
    }
}

/// As [`raise`], for a call that is given the handler to use.
pub(crate) fn raise_with(call: &str, handler: ErrhandlerHandle, error: Error) -> i32 {
    match handler {
        ERRORS_RETURN => codes::record(call, &error.0),
        _ => raise(call, COMM_NULL, error),
    }
}

pub(crate) fn create(function: CommErrhandlerFunction, handle: Out<ErrhandlerHandle>) -> Result {
    handle.set(Errhandler::Function(function, OnceLock::new()).register()?);
    Ok(())
}

pub(crate) fn create_closure(
    function: CommErrhandlerFunctionX,
    destructor: Option<DestructorFunction>,
    state: *mut c_void,
    handle: Out<ErrhandlerHandle>,
) -> Result {
    handle.set(Errhandler::Closure(function, UserState::new(state, destructor)).register()?);
    Ok(())
}

pub(crate) fn errhandler_set_cxx(handle: ErrhandlerHandle, proxy: *mut c_void) {
    if let Some(Errhandler::Function(_, slot)) = Errhandler::table().lookup(handle).map(|it| &**it)
    {
        // SAFETY: this is the type of the function that MPICH's C++ library passes.
        slot.get_or_init(|| unsafe { std::mem::transmute::<*mut c_void, CxxProxy>(proxy) });
    }
}

pub(crate) fn set(comm: &Comm, handler: &Named<Errhandler>) -> Result {
    // The old handler's destructor may call MPI, so it must not run under the lock.
    let old = lock(&comm.errhandler.0).replace(handler.hold());
    drop(old);
    Ok(())
}

pub(crate) fn get(comm: &Comm, handle: Out<ErrhandlerHandle>) -> Result {
    handle.set(comm.errhandler.get().map_or(ERRORS_ARE_FATAL, |handler| handler.reissue()));
    Ok(())
}

pub(crate) fn call(comm: &Named<Comm>, code: i32) -> Result {
    match comm.errhandler.get() {
        Some(handler) => handler.invoke(comm.handle(), code, code),
        None => fatal(code),
    }
    Ok(())
}

pub(crate) fn errhandler_free(handle: Out<ErrhandlerHandle>) -> Result {
    // A program frees whatever `MPI_Comm_get_errhandler` gave it.
    if Errhandler::get(handle.get(), handle.name())?.is_predefined() {
        handle.set(ERRHANDLER_NULL);
        return Ok(());
    }
    Errhandler::free(handle)
}
