//! Making and freeing windows (MPI 4.1, 12.2).
//!
//! A rank with a bad argument must not leave the others waiting. So a constructor takes its
//! arguments unchecked, and joins in with its error.

use std::ffi::c_void;

use rondo_core::WindowError;
use rondo_core::rma::{self, Memory};

use super::{Window, hints};
use crate::attribute::{Attributes, OfWindow};
use crate::comm::Comm;
use crate::frame::*;
use crate::info::Info;
use crate::memory::alignment;

/// Where a constructor puts its window. It is null after an error.
type NewWindow = Result<Out<WinHandle>>;
/// Where it puts the address of what it has allocated.
type NewBase = Result<Out<*mut c_void>>;

fn checked_size(size: i64) -> Result<u64> {
    u64::try_from(size).map_err(|_| error!(ERR_SIZE, "size is {size}, and cannot be negative"))
}

/// The program's own memory.
fn region(base: Choice, size: i64) -> Result<(*mut u8, u64)> {
    let (address, size) = (base.address, checked_size(size)?);
    ensure!(!base.in_place, ERR_BASE, "base cannot be MPI_IN_PLACE");
    ensure!(!address.is_null() || size == 0, ERR_BASE, "base is null, but size is {size}");
    Ok((address.cast(), size))
}

/// Gives the program a window on `memory`. Returns the address of this rank's part.
fn construct(
    comm: &Comm,
    memory: impl FnOnce(Option<&Info>) -> Result<Memory>,
    disp_unit: i64,
    info: Lookup<Info>,
    handle: NewWindow,
) -> Result<*mut c_void> {
    let own = handle.and_then(|handle| {
        handle.set(Handle::NULL);
        let info = info.optional()?;
        let memory = memory(info)?;
        ensure!(disp_unit > 0, ERR_DISP, "disp_unit is {disp_unit}, and must be positive");
        Ok((memory, hints::of_new(&memory, info), handle))
    });
    let rank = comm.core.rank();
    let ballot = match &own {
        Ok((memory, ..)) => Ok((*memory, disp_unit.cast_unsigned())),
        Err(error) => Err(WindowError::refusal(rank, error.refusal_code()).into()),
    };
    // SAFETY: the standard makes the program keep memory that it gives until the window is freed.
    let core = unsafe { rma::Window::new(runtime(), &comm.core, ballot) };
    let ((_, hints, handle), core) = (own?, core?);
    let part = core.part(rank)?;
    let (errhandler, attributes, name) = Default::default();
    let description = OfWindow::new(core.flavor(), part);
    let session = comm.session;
    let window = Window { core, session, errhandler, attributes, description, name, hints };
    handle.set(window.register()?);
    Ok(part.base.cast())
}

pub fn win_create(
    base: Choice,
    size: i64,
    disp_unit: i64,
    info: Lookup<Info>,
    comm: &Comm,
    handle: NewWindow,
) -> Result {
    let given = region(base, size).map(|(base, size)| Memory::Given { base, size });
    construct(comm, |_| given, disp_unit, info, handle).map(drop)
}

pub fn win_allocate(
    size: i64,
    disp_unit: i64,
    info: Lookup<Info>,
    comm: &Comm,
    base: NewBase,
    handle: NewWindow,
) -> Result {
    let memory = |info: Option<&Info>| {
        let size = base.clone().and(checked_size(size))?;
        Ok(Memory::Allocated { size, alignment: alignment(info) })
    };
    let address = construct(comm, memory, disp_unit, info, handle)?;
    base.map(|base| base.set(address))
}

pub fn win_allocate_shared(
    size: i64,
    disp_unit: i64,
    info: Lookup<Info>,
    comm: &Comm,
    base: NewBase,
    handle: NewWindow,
) -> Result {
    let memory = |info: Option<&Info>| {
        let (size, alignment) = (base.clone().and(checked_size(size))?, alignment(info));
        Ok(Memory::Shared { size, alignment, is_contiguous: hints::is_contiguous(info) })
    };
    let address = construct(comm, memory, disp_unit, info, handle)?;
    base.map(|base| base.set(address))
}

pub fn win_create_dynamic(info: Lookup<Info>, comm: &Comm, handle: NewWindow) -> Result {
    construct(comm, |_| Ok(Memory::Dynamic), 1, info, handle).map(drop)
}

pub fn win_attach(window: &Window, base: Choice, size: i64) -> Result {
    let (base, size) = region(base, size)?;
    // SAFETY: the standard makes the program keep the memory until it is detached.
    Ok(unsafe { window.core.attach(runtime(), base, size) }?)
}

pub fn win_detach(window: &Window, base: Choice) -> Result {
    Ok(window.core.detach(runtime(), base.address.cast())?)
}

/// The attributes go first, because their callbacks may still use the window.
pub fn win_free(handle: Out<WinHandle>) -> Result {
    let window = Window::get(handle.get(), handle.name())?.hold();
    let free = || {
        Attributes::clear(&window)?;
        // SAFETY: its only handle goes next, and the standard allows no other call on it meanwhile.
        unsafe { window.core.free(runtime()) }?;
        Window::free(handle)
    };
    free().map_err(|error| error.on_window(window.handle()))
}
