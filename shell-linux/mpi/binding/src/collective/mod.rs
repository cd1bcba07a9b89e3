//! Collective communication (MPI 4.1, chapter 6 and 8.6). One body serves a call's three forms.
//!
//! What the arguments mean is in [`rondo_core::arguments`]. A body only says which is which.

mod buffers;
pub mod movement;
pub mod neighbor;
pub mod reduce;

use rondo::raw::request::CollectiveRequest;
use rondo::raw::{Operation, Persistent, Root};
use rondo_core::arguments::Arguments;

use crate::comm::Comm;
use crate::frame::*;
use crate::request;

type Type<'call> = Lookup<'call, crate::datatype::Type>;

#[inline(always)]
fn root(root: Int) -> Result<Root> {
    Ok(match (u32::try_from(root.number), root.constant) {
        (Ok(rank), _) => Root::Rank(rank),
        (_, Some(ROOT)) => Root::Here,
        (_, Some(PROC_NULL)) => Root::Beside,
        _ => return Err(error!(ERR_ROOT, "root is {root}, and cannot be negative")),
    })
}

#[inline(always)]
fn on(comm: &Comm) -> Arguments<'_> {
    Arguments::new(&comm.core, runtime().heap())
}

/// Runs, starts or prepares an operation on the call's buffers that combines nothing.
#[inline(always)]
fn run(comm: &Named<Comm>, operation: &Operation, form: Form) -> Result {
    debug_assert!(operation.reduction.is_none());
    // SAFETY: the program vouches for its buffers, which hold their own layouts.
    unsafe { run_keeping(comm, operation, form, || None::<()>) }
}

/// Runs, starts or prepares a collective. What `keep` gives lives as long as the request.
///
/// # Safety
/// The operation's buffers must be the program's for this call, and anything else that it refers to
/// must be an argument of the call that `keep` holds.
#[inline(always)]
unsafe fn run_keeping<K: Send + Sync + 'static>(
    comm: &Named<Comm>,
    operation: &Operation,
    form: Form,
    keep: impl FnOnce() -> Option<K>,
) -> Result {
    // SAFETY: the caller's contract.
    unsafe {
        match form {
            Form::Blocking => runtime().collective(&comm.core, operation)?,
            Form::Nonblocking(handle) => handle.set(match keep() {
                None => request::plain(runtime().icollective(&comm.core, operation)?),
                Some(keep) => request::compound(
                    CollectiveRequest::once(&comm.core, operation.clone(), keep),
                    None,
                )?,
            }),
            Form::Persistent(handle) => {
                let collective = Persistent::new(&comm.core, operation.clone())?;
                let kind = CollectiveRequest::persistent(collective, keep());
                handle.set(request::compound(kind, Some(comm))?);
            }
        }
    }
    Ok(())
}
