//! What an entry does only on failure or in a rare mode. It is not inlined, so that the hundreds of
//! entries stay small and quick to compile.

use rondo_binding::frame::entry::{self, Listener};
use rondo_binding::frame::names::Comms;
use rondo_binding::frame::{AnyHandle, Codec, Culprit, Error};

use crate::handle::{FileHandles, Handles};
use crate::integer::{Codes, named};

pub(crate) const SUCCESS: i32 = named("SUCCESS");
pub(crate) const NO_COMM: i32 = Handles::<Comms>::NULL.cast_signed();

#[cold]
#[inline(never)]
pub(crate) fn failed(name: &'static str, comm: i32, error: Error) -> i32 {
    Codes::encode(entry::failed(name, Culprit::Comm(Handles::decode(comm)), error))
}

#[cold]
#[inline(never)]
pub(crate) fn failed_file(name: &'static str, file: usize, error: Error) -> i32 {
    Codes::encode(entry::failed(name, Culprit::File(FileHandles::decode(file)), error))
}

#[cold]
#[inline(never)]
pub(crate) fn failed_window(name: &'static str, window: i32, error: Error) -> i32 {
    Codes::encode(entry::failed(name, Culprit::Win(Handles::decode(window)), error))
}

#[inline(never)]
pub(crate) fn unsupported(name: &'static str, number: usize, comm: i32) -> i32 {
    Codes::encode(entry::unsupported(name, number, Listener::Comm(Handles::decode(comm))))
}

#[inline(never)]
pub(crate) fn unsupported_with(name: &'static str, number: usize, handler: i32) -> i32 {
    Codes::encode(entry::unsupported(name, number, Listener::Handler(Handles::decode(handler))))
}

#[inline(never)]
pub(crate) fn unsupported_tool(name: &'static str, number: usize) -> i32 {
    Codes::encode(entry::unsupported(name, number, Listener::Caller))
}

#[inline(never)]
pub(crate) fn comm(handle: i32) -> AnyHandle {
    AnyHandle::Comm(Handles::decode(handle))
}

#[inline(never)]
pub(crate) fn datatype(handle: i32) -> AnyHandle {
    AnyHandle::Datatype(Handles::decode(handle))
}

#[inline(never)]
pub(crate) fn op(handle: i32) -> AnyHandle {
    AnyHandle::Op(Handles::decode(handle))
}
