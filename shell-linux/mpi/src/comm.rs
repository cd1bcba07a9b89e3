//! Communicators (MPI 4.1, chapter 7).

use rondo::raw::{Communicator, Context};
use rondo_abi::*;

use crate::errors::handlers::HandlerSlot;
use crate::frame::*;

pub(crate) struct Comm {
    pub(crate) core: Communicator,
    pub(crate) errhandler: HandlerSlot,
}

object!(Comm, CommHandle, |handle| {
    let core = match handle {
        COMM_WORLD => runtime().world().clone(),
        COMM_SELF => runtime().alone().ok()?,
        _ => return None,
    };
    Some(Comm { core, errhandler: HandlerSlot::default() })
});

/// The communicator that has `context`, or null if it has been freed.
pub(crate) fn with_context(context: Context) -> CommHandle {
    let has_it = |comm: &Comm| comm.core.context() == context;
    let predefined = |handle: &_| Comm::table().lookup(*handle).is_some_and(|comm| has_it(comm));
    let found = [COMM_WORLD, COMM_SELF].into_iter().find(predefined);
    found.or_else(|| Comm::table().find(has_it)).unwrap_or(COMM_NULL)
}

pub(crate) fn comm_rank(comm: &Comm, rank: Out<i32>) -> Result {
    rank.set(comm.core.rank() as i32);
    Ok(())
}

pub(crate) fn comm_size(comm: &Comm, size: Out<i32>) -> Result {
    size.set(comm.core.size() as i32);
    Ok(())
}
