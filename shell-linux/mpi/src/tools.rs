//! What each ABI spells in its own way in the tool interface: a handle, the codes and the callbacks.

use std::ffi::c_void;
use std::marker::PhantomData;

use rondo_binding::frame::{Codec, Constant, Convention, Error};
use rondo_binding::tools;

use crate::address::all_handles;
use crate::callback::typed;
use crate::front_end::FrontEnd;
use crate::integer::{Codes, value_of};

type Opaque = *mut c_void;
type Function = *const ();

/// The codec of a performance variable's handle, which is `None` for `MPI_T_PVAR_ALL_HANDLES`.
pub(crate) struct PvarHandles<F>(PhantomData<F>);

impl<F: FrontEnd> Codec for PvarHandles<F> {
    type C = usize;
    type Value = Option<usize>;

    fn decode(handle: usize) -> Option<usize> {
        (handle != all_handles::<F>()).then_some(handle)
    }

    fn encode(handle: Option<usize>) -> usize {
        handle.unwrap_or_else(all_handles::<F>)
    }
}

#[cold]
#[inline(never)]
pub(crate) fn failed<F: FrontEnd>(name: &'static str, error: Error) -> i32 {
    Codes::<F>::encode(tools::failed(name, error))
}

pub(crate) unsafe fn raise_event<F: FrontEnd>(
    function: Function,
    _: Convention,
    (event, registration, safety, state): (usize, usize, Constant, Opaque),
) {
    type Raise = unsafe extern "C-unwind" fn(usize, usize, i32, Opaque);
    // SAFETY: the contract of a `Caller`.
    unsafe { typed::<Raise>(function)(event, registration, value_of::<F>(safety), state) }
}

pub(crate) unsafe fn free_registration<F: FrontEnd>(
    function: Function,
    _: Convention,
    (registration, safety, state): (usize, Constant, Opaque),
) {
    type Free = unsafe extern "C-unwind" fn(usize, i32, Opaque);
    // SAFETY: the contract of a `Caller`.
    unsafe { typed::<Free>(function)(registration, value_of::<F>(safety), state) }
}

pub(crate) unsafe fn report_drops<F: FrontEnd>(
    function: Function,
    _: Convention,
    (count, registration, source, safety, state): (i64, usize, i32, Constant, Opaque),
) {
    type Report = unsafe extern "C-unwind" fn(i64, usize, i32, i32, Opaque);
    // SAFETY: the contract of a `Caller`.
    unsafe { typed::<Report>(function)(count, registration, source, value_of::<F>(safety), state) }
}
