//! What an entry does only on failure or in a rare mode. It is not inlined, so that the hundreds of
//! entries stay small and quick to compile.

use rondo_binding::frame::entry;
use rondo_binding::frame::{AnyHandle, Codec, Culprit, Error, Handle};

use crate::front_end::FrontEnd;
use crate::handle::{FileHandles, Handles};
use crate::integer::Codes;

/// `MPI_SUCCESS`, which the standard fixes.
pub(crate) const SUCCESS: i32 = 0;

#[cold]
#[inline(never)]
pub(crate) fn failed<F: FrontEnd>(
    name: &'static str,
    comm: Option<F::Handle>,
    error: Error,
) -> i32 {
    let comm = comm.map_or(Handle::NULL, Handles::<F, _>::decode);
    Codes::<F>::encode(entry::failed(name, Culprit::Comm(comm), error))
}

#[cold]
#[inline(never)]
pub(crate) fn failed_file<F: FrontEnd>(
    name: &'static str,
    file: Option<usize>,
    error: Error,
) -> i32 {
    let file = file.map_or(Handle::NULL, FileHandles::<F>::decode);
    Codes::<F>::encode(entry::failed(name, Culprit::File(file), error))
}

#[cold]
#[inline(never)]
pub(crate) fn failed_window<F: FrontEnd>(
    name: &'static str,
    window: F::Handle,
    error: Error,
) -> i32 {
    Codes::<F>::encode(entry::failed(name, Culprit::Win(Handles::<F, _>::decode(window)), error))
}

#[cold]
#[inline(never)]
pub(crate) fn failed_session<F: FrontEnd>(
    name: &'static str,
    session: F::Handle,
    error: Error,
) -> i32 {
    let culprit = Culprit::Session(Handles::<F, _>::decode(session));
    Codes::<F>::encode(entry::failed(name, culprit, error))
}

#[cold]
#[inline(never)]
pub(crate) fn failed_group<F: FrontEnd>(name: &'static str, group: F::Handle, error: Error) -> i32 {
    let culprit = rondo_binding::group::culprit(Handles::<F, _>::decode(group));
    Codes::<F>::encode(entry::failed(name, culprit, error))
}

#[cold]
#[inline(never)]
pub(crate) fn failed_with<F: FrontEnd>(
    name: &'static str,
    handler: F::Handle,
    null: Culprit,
    error: Error,
) -> i32 {
    Codes::<F>::encode(entry::failed_with(name, Handles::<F, _>::decode(handler), null, error))
}

#[inline(never)]
pub(crate) fn unsupported<F: FrontEnd>(
    name: &'static str,
    number: usize,
    comm: Option<F::Handle>,
) -> i32 {
    let comm = comm.map_or(Handle::NULL, Handles::<F, _>::decode);
    Codes::<F>::encode(entry::unsupported(name, number, comm))
}

#[inline(never)]
pub(crate) fn comm<F: FrontEnd>(handle: F::Handle) -> AnyHandle {
    AnyHandle::Comm(Handles::<F, _>::decode(handle))
}

#[inline(never)]
pub(crate) fn datatype<F: FrontEnd>(handle: F::Handle) -> AnyHandle {
    AnyHandle::Datatype(Handles::<F, _>::decode(handle))
}

#[inline(never)]
pub(crate) fn op<F: FrontEnd>(handle: F::Handle) -> AnyHandle {
    AnyHandle::Op(Handles::<F, _>::decode(handle))
}
