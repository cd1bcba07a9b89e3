//! Communicators (MPI 4.1, chapter 7).

pub mod construct;
pub mod hints;
pub mod resource;

use std::ffi::CStr;
use std::sync::Mutex;

use rondo::raw::{Communicator, Context, Group, GroupError};

use self::hints::Hints;
use crate::attribute::Attributes;
use crate::errors::handlers::HandlerSlot;
use crate::frame::names::Comms::*;
use crate::frame::*;
use crate::{environment, group, p2p, session};

pub struct Comm {
    pub(crate) core: Communicator,
    pub(crate) session: SessionHandle,
    pub(crate) errhandler: HandlerSlot,
    pub(crate) attributes: Attributes,
    name: Label,
    hints: Hints,
}

object!(Comm, Comms, |name: names::Comms| {
    let core = match name {
        _ if !environment::has_world() => return None,
        COMM_WORLD => runtime().world().clone(),
        COMM_SELF => runtime().alone().ok()?,
    };
    Some(Comm { name: Label::of(name), ..Comm::new(core, Handle::NULL, HandlerSlot::default()) })
});

impl Comm {
    fn new(core: Communicator, session: SessionHandle, errhandler: HandlerSlot) -> Self {
        let (attributes, name, hints) = Default::default();
        Self { core, session, errhandler, attributes, name, hints }
    }

    /// A communicator that was made from this one. It inherits only the session and the error handler.
    fn heir(&self, core: Communicator) -> Self {
        Self::new(core, self.session, self.errhandler.clone())
    }

    /// Gives the program a communicator that was made from this one, or else `MPI_COMM_NULL`.
    pub(crate) fn child(&self, core: Option<Communicator>, handle: NewComm) -> Result {
        hand_out(core.map(|core| self.heir(core)), handle)
    }

    fn remote_group(&self) -> Result<&Group> {
        Ok(self.core.remote_group().ok_or(rondo::Error::from(GroupError::NotInter))?)
    }
}

/// Where a constructor puts its communicator. It is null until then, and so after an error.
#[derive(Clone, Copy)]
pub struct NewComm(Out<CommHandle>);

arguments! {
    Pointer<CommHandle> => NewComm = |place, name| {
        // SAFETY: the caller's contract is the same.
        unsafe { Argument::accept(place, name) }.inspect(|out: &Out<_>| out.set(Handle::NULL)).map(NewComm)
    };
}

fn hand_out(comm: Option<Comm>, NewComm(handle): NewComm) -> Result {
    handle.set(comm.map_or(Ok(Handle::NULL), Comm::register)?);
    Ok(())
}

/// The communicator that has `context`, or null if it has been freed.
pub(crate) fn with_context(context: Context) -> CommHandle {
    Comm::table().find(|comm| comm.core.context() == context).unwrap_or(Handle::NULL)
}

/// The name of the communicator, file or window that has `context`, for a report on a hang.
pub(crate) fn name_of(context: Context) -> String {
    let comm = Comm::table().lookup(with_context(context));
    let name = comm.map(|comm| comm.name.text()).or_else(|| crate::file::name_of(context));
    name.or_else(|| crate::window::name_of(context)).unwrap_or_default()
}

#[inline]
pub fn comm_rank(comm: &Comm, rank: Out<i32>) -> Result {
    rank.set(comm.core.rank() as i32);
    Ok(())
}

#[inline]
pub fn comm_size(comm: &Comm, size: Out<i32>) -> Result {
    size.set(comm.core.size() as i32);
    Ok(())
}

pub fn comm_remote_size(comm: &Comm, size: Out<i32>) -> Result {
    size.set(comm.remote_group()?.size().cast_signed());
    Ok(())
}

pub fn comm_group(comm: &Comm, handle: Out<GroupHandle>) -> Result {
    group::hand_out(comm.core.group().clone(), comm.session, handle)
}

pub fn comm_remote_group(comm: &Comm, handle: Out<GroupHandle>) -> Result {
    group::hand_out(comm.remote_group()?.clone(), comm.session, handle)
}

pub fn comm_test_inter(comm: &Comm, flag: Out<bool>) -> Result {
    flag.set(comm.core.remote_group().is_some());
    Ok(())
}

pub fn comm_compare(first: &Comm, second: &Comm, result: Out<Int>) -> Result {
    result.set(group::similarity(first.core.compare(&second.core)));
    Ok(())
}

/// The handle of the intercommunicator to the parents, from its first use until it is freed.
static PARENT: Mutex<CommHandle> = Mutex::new(Handle::NULL);

pub fn comm_get_parent(NewComm(handle): NewComm) -> Result {
    let mut parent = lock(&PARENT);
    if let Some(core) = process().take_parent() {
        let comm = Comm::new(core, Handle::NULL, HandlerSlot::default());
        comm.name.set(c"MPI_COMM_PARENT")?;
        *parent = comm.register()?;
    }
    handle.set(*parent);
    Ok(())
}

/// Gives the program a communicator that was made from no other.
pub(crate) fn orphan(core: Communicator, new: NewComm) -> Result {
    hand_out(Some(Comm::new(core, Handle::NULL, HandlerSlot::default())), new)
}

/// PETSc asks this of every communicator. None has threads as its ranks.
pub fn comm_test_threadcomm(_: &Comm, flag: Out<bool>) -> Result {
    flag.set(false);
    Ok(())
}

pub fn comm_set_name(comm: &Comm, name: &CStr) -> Result {
    comm.name.set(name)
}

pub fn comm_get_name(comm: Option<&Comm>, name: OutText, length: Out<i32>) -> Result {
    Label::get::<names::Comms>(comm.map(|it| &it.name), name, length)
}

/// Tells no other rank: a context is never used again, so late messages can do no harm.
pub fn comm_free(handle: Out<CommHandle>) -> Result {
    let comm = Comm::get(handle.get(), handle.name())?.hold();
    let free = || {
        if comm.has_last_handle() {
            Attributes::clear(&comm)?;
            p2p::buffered::release(&comm)?;
            session::note_freed(&comm)?;
            let mut parent = lock(&PARENT);
            if *parent == comm.handle() {
                *parent = Handle::NULL;
            }
        }
        Comm::free(handle)
    };
    free().map_err(|error| error.on(comm.handle()))
}
