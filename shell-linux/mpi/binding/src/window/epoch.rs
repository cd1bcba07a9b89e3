//! Synchronization (MPI 4.1, 12.5). A call on `MPI_PROC_NULL` does nothing.

use rondo_core::rma::{Completion, LockKind};

use super::Window;
use crate::frame::*;
use crate::group::Group;

pub const LOCAL: Completion = Completion::Local;
pub const REMOTE: Completion = Completion::Remote;

/// Whether `assertions` has `wanted`. The others may be ignored (MPI 4.1, 12.5.5).
#[inline(always)]
fn asserts(assertions: Flags, wanted: Constant) -> Result<bool> {
    let unknown = assertions.unknown;
    ensure!(unknown == 0, ERR_ASSERT, "assert has the bits {unknown:#x}, which are no assertion");
    Ok(assertions.has(wanted))
}

#[inline(always)]
pub fn win_fence(assertions: Flags, window: &Window) -> Result {
    Ok(window.core.fence(runtime(), asserts(assertions, MODE_NOSUCCEED)?)?)
}

pub fn win_post(group: &Group, assertions: Flags, window: &Window) -> Result {
    Ok(window.core.post(runtime(), group, asserts(assertions, MODE_NOCHECK)?)?)
}

pub fn win_start(group: &Group, assertions: Flags, window: &Window) -> Result {
    Ok(window.core.start(runtime(), group, asserts(assertions, MODE_NOCHECK)?)?)
}

pub fn win_complete(window: &Window) -> Result {
    Ok(window.core.complete(runtime())?)
}

pub fn win_wait(window: &Window) -> Result {
    Ok(window.core.wait(runtime())?)
}

pub fn win_test(window: &Window, flag: Out<bool>) -> Result {
    flag.set(window.core.test(runtime())?);
    Ok(())
}

#[inline(always)]
pub fn win_lock(lock_type: Int, rank: Int, assertions: Flags, window: &Window) -> Result {
    let kind = match lock_type.constant {
        Some(LOCK_SHARED) => LockKind::Shared,
        Some(LOCK_EXCLUSIVE) => LockKind::Exclusive,
        _ => {
            let kinds = "MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE";
            return Err(error!(ERR_LOCKTYPE, "lock_type is {lock_type}, and must be {kinds}"));
        }
    };
    let no_check = asserts(assertions, MODE_NOCHECK)?;
    let Some(rank) = window.peer(rank, "rank")? else { return Ok(()) };
    Ok(window.core.lock(runtime(), rank, kind, no_check)?)
}

#[inline(always)]
pub fn win_unlock(rank: Int, window: &Window) -> Result {
    let Some(rank) = window.peer(rank, "rank")? else { return Ok(()) };
    Ok(window.core.unlock(runtime(), rank)?)
}

#[inline(always)]
pub fn win_lock_all(assertions: Flags, window: &Window) -> Result {
    Ok(window.core.lock_all(runtime(), asserts(assertions, MODE_NOCHECK)?)?)
}

#[inline(always)]
pub fn win_unlock_all(window: &Window) -> Result {
    Ok(window.core.unlock_all(runtime())?)
}

#[inline(always)]
pub fn flush(completion: Completion, rank: Int, window: &Window) -> Result {
    let Some(rank) = window.peer(rank, "rank")? else { return Ok(()) };
    Ok(window.core.flush(runtime(), Some(rank), completion)?)
}

#[inline(always)]
pub fn flush_all(completion: Completion, window: &Window) -> Result {
    Ok(window.core.flush(runtime(), None, completion)?)
}

#[inline(always)]
pub fn win_sync(window: &Window) -> Result {
    Ok(window.core.sync(runtime())?)
}
