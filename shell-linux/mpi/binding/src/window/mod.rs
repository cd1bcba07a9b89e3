//! One-sided communication (MPI 4.1, chapter 12). The core checks ranges and epochs, and moves the
//! data. Handles, attributes, names and info are here.

pub mod access;
pub mod construct;
pub mod epoch;
pub mod hints;

use std::ffi::{CStr, c_void};

use rondo::raw::Context;
use rondo_core::WindowError;
use rondo_core::rma;

use crate::attribute::{Attributes, OfWindow};
use crate::errors::handlers::HandlerSlot;
use crate::frame::*;
use crate::info::Info;
use crate::{group, p2p};

pub struct Window {
    core: rma::Window,
    session: SessionHandle,
    pub(crate) errhandler: HandlerSlot,
    pub(crate) attributes: Attributes,
    pub(crate) description: OfWindow,
    name: Label,
    hints: Info,
}

object!(Window, Wins);

pub(crate) fn class_of(error: WindowError) -> Class {
    use WindowError::*;
    match error {
        Range { .. } | Unattached { .. } => ERR_RMA_RANGE,
        NoEpoch { .. } | InEpoch(_) | NeedsEpoch(_) | Locked(_) | NotLocked(_) => ERR_RMA_SYNC,
        Size { .. } => ERR_TRUNCATE,
        Type => ERR_TYPE,
        UserOp => ERR_OP,
        NotDynamic => ERR_RMA_FLAVOR,
        Overlap(_) | NotAttached(_) => ERR_RMA_ATTACH,
        NoMemory { .. } => ERR_NO_MEM,
        NotShared => ERR_RMA_SHARED,
        Refused { code, .. } => class_of_refusal(code),
        _ => ERR_OTHER,
    }
}

impl Window {
    /// What messages call it, if the program has given it a name.
    pub(crate) fn title(&self) -> Option<String> {
        let name = self.name.text();
        (!name.is_empty()).then(|| format!("the window {name:?}"))
    }

    /// The rank in the argument `name`, or `None` for `MPI_PROC_NULL`.
    #[inline(always)]
    fn peer(&self, rank: Int, name: &'static str) -> Result<Option<u32>> {
        p2p::peer(self.core.size(), rank, name)
    }
}

/// The name of the window that has `context`, for a report on a hang.
pub(crate) fn name_of(context: Context) -> Option<String> {
    let handle = Window::table().find(|window| window.core.comm().context() == context)?;
    Window::table().lookup(handle)?.title()
}

/// Any flavor may be asked. A part that this rank cannot load from and store to has the size 0.
pub fn win_shared_query(
    window: &Window,
    rank: Int,
    size: Out<i64>,
    disp_unit: OutCount,
    base: Out<*mut c_void>,
) -> Result {
    let part = match window.peer(rank, "rank")? {
        Some(rank) => window.core.part(rank)?,
        None => window.core.first_part(),
    };
    size.set(if part.base.is_null() { 0 } else { part.size.cast_signed() });
    disp_unit.set(part.disp_unit);
    base.set(part.base.cast::<c_void>());
    Ok(())
}

pub fn win_get_group(window: &Window, handle: Out<GroupHandle>) -> Result {
    group::hand_out(window.core.comm().group().clone(), window.session, handle)
}

pub fn win_set_name(window: &Window, name: &CStr) -> Result {
    window.name.set(name)
}

pub fn win_get_name(window: Option<&Window>, name: OutText, length: Out<i32>) -> Result {
    Label::get::<names::Wins>(window.map(|it| &it.name), name, length)
}
