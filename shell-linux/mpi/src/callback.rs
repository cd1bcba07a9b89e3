//! Calling a program's functions. Each C type of callback has a constructor here, under its name in
//! lower case without the prefix.
//!
//! MPICH's C++ library and the Fortran libraries hand their users' functions to the C ones, and then
//! name a proxy of their own to call them through.

use std::ffi::c_void;
use std::ptr;

use rondo_abi::Abi;
use rondo_binding::frame::*;

use crate::front_end::{FrontEnd, Word};
use crate::handle::{FileHandles, Handles, Keyvals};
use crate::integer::Codes;
use crate::language::Languages;
use crate::status;
use crate::tools::{free_registration, raise_event, report_drops};

type Opaque = *mut c_void;
type Function = *const ();

type Combine<Count, Type> = unsafe extern "C-unwind" fn(Opaque, Opaque, *mut Count, *mut Type);
type CombineX<Type> = unsafe extern "C-unwind" fn(Opaque, Opaque, i64, Type, Opaque);
type CombineProxy<Type> = unsafe extern "C-unwind" fn(Opaque, Opaque, i32, Type, Function);
type Destroy = unsafe extern "C-unwind" fn(Opaque);
type Handler = unsafe extern "C-unwind" fn(Opaque, *mut i32, ...);
type HandlerX<Object> = unsafe extern "C-unwind" fn(Object, i32, Opaque);
/// The first argument is the kind of object: 0 for a communicator, 1 for a file and 2 for a window.
/// The libraries that have proxies know no sessions.
type HandlerProxy = unsafe extern "C-unwind" fn(i32, Opaque, *mut i32, Function);
type Convert<Count, Type> =
    unsafe extern "C-unwind" fn(Opaque, Type, Count, Opaque, i64, Opaque) -> i32;
type Extent<Type> = unsafe extern "C-unwind" fn(Type, *mut i64, Opaque) -> i32;
type CopyValue<Object> =
    unsafe extern "C-unwind" fn(Object, i32, Opaque, Opaque, *mut Opaque, *mut i32) -> i32;
/// The `i32` before the value is its language.
type CopyProxy<Object> = unsafe extern "C-unwind" fn(
    Function,
    Object,
    i32,
    Opaque,
    i32,
    Opaque,
    *mut Opaque,
    *mut i32,
) -> i32;
type Delete<Object> = unsafe extern "C-unwind" fn(Object, i32, Opaque, Opaque) -> i32;
type DeleteProxy<Object> =
    unsafe extern "C-unwind" fn(Function, Object, i32, i32, Opaque, Opaque) -> i32;
type Query = unsafe extern "C-unwind" fn(Opaque, *mut i32) -> i32;
type Free = unsafe extern "C-unwind" fn(Opaque) -> i32;
type Cancel = unsafe extern "C-unwind" fn(Opaque, i32) -> i32;
/// Fortran takes every argument by reference, and gives its error code in one more.
type Subroutine = unsafe extern "C-unwind" fn(Opaque, Opaque, *mut i32);

/// What the standard ABI has for `MPI_COMM_DUP_FN` and its like, in place of a function.
const STANDARD_DUP_FN: usize = 1;

/// # Safety
/// `T` must be the type of the function.
pub(crate) unsafe fn typed<T>(function: Function) -> T {
    const { assert!(size_of::<T>() == size_of::<Function>()) };
    // SAFETY: the caller's contract.
    unsafe { std::mem::transmute_copy(&function) }
}

/// The address of the proxy, if there is one.
fn proxy(convention: Convention) -> Option<Function> {
    let Convention::Proxy(address) = convention else { return None };
    Some(ptr::with_exposed_provenance(address))
}

macro_rules! constructors {
    ($($($name:ident)|+ -> $type:ty = $caller:ident;)*) => {$($(
        /// # Safety
        /// `function` must be null, or have the C type that this is named after.
        pub(crate) unsafe fn $name<F: FrontEnd>(function: Function) -> Option<$type> {
            // SAFETY: the caller's contract, and the caller below is for that type.
            unsafe { Callback::new(function, $caller::<F>) }
        }
    )+)*};
}

constructors! {
    user_function -> UserFunction = combine;
    user_function_c -> UserFunction = combine_c;
    user_function_x -> UserFunction = combine_x;
    destructor_function -> DestructorFunction = destroy;
    comm_errhandler_function | file_errhandler_function | session_errhandler_function | win_errhandler_function
        -> ErrhandlerFunction = handle_error;
    comm_errhandler_function_x | file_errhandler_function_x | session_errhandler_function_x
        | win_errhandler_function_x
        -> ErrhandlerFunction = handle_error_x;
    copy_function | comm_copy_attr_function | type_copy_attr_function | win_copy_attr_function
        -> CopyFunction = copy;
    delete_function | comm_delete_attr_function | type_delete_attr_function | win_delete_attr_function
        -> DeleteFunction = delete;
    grequest_query_function -> QueryFunction = query;
    grequest_free_function -> FreeFunction = free;
    grequest_cancel_function -> CancelFunction = cancel;
    datarep_conversion_function -> ConversionFunction = convert;
    datarep_conversion_function_c -> ConversionFunction = convert_c;
    datarep_extent_function -> ExtentFunction = extent;
    t_event_cb_function -> EventFunction = raise_event;
    t_event_free_cb_function -> EventFreeFunction = free_registration;
    t_event_dropped_cb_function -> EventDroppedFunction = report_drops;
}

unsafe fn combine<F: FrontEnd>(function: Function, convention: Convention, it: Operands) {
    let (mut count, mut datatype) = (it.count as i32, Handles::<F, _>::encode(it.datatype));
    // SAFETY: here and below, the contract of a `Caller`. A proxy has the type that MPICH's
    // libraries give it.
    unsafe {
        match proxy(convention) {
            Some(proxy) => {
                typed::<CombineProxy<_>>(proxy)(it.input, it.inout, count, datatype, function)
            }
            None => {
                typed::<Combine<i32, _>>(function)(it.input, it.inout, &mut count, &mut datatype)
            }
        }
    }
}

unsafe fn combine_c<F: FrontEnd>(function: Function, _: Convention, it: Operands) {
    let (mut count, mut datatype) = (it.count as i64, Handles::<F, _>::encode(it.datatype));
    // SAFETY: as in `combine`.
    unsafe { typed::<Combine<i64, _>>(function)(it.input, it.inout, &mut count, &mut datatype) }
}

unsafe fn combine_x<F: FrontEnd>(function: Function, _: Convention, it: Operands) {
    let datatype = Handles::<F, _>::encode(it.datatype);
    // SAFETY: as in `combine`.
    unsafe {
        typed::<CombineX<_>>(function)(it.input, it.inout, it.count as i64, datatype, it.state)
    }
}

unsafe fn destroy<F: FrontEnd>(function: Function, _: Convention, state: Opaque) {
    // SAFETY: as in `combine`.
    unsafe { typed::<Destroy>(function)(state) }
}

/// On MPICH a call succeeds once a handler from its extensions has returned. Its C++ classes count
/// on that: they answer an error code by calling the handler again.
unsafe fn handle_error<F: FrontEnd>(
    function: Function,
    convention: Convention,
    (culprit, code, _): (Culprit, Code, Opaque),
) -> bool {
    let (mut integer, mut file, mut code) = (F::Handle::from_bits(0), 0, Codes::<F>::encode(code));
    let (kind, object) = match culprit {
        Culprit::Comm(handle) => (0, place(&mut integer, Handles::<F, _>::encode(handle))),
        Culprit::File(handle) => (1, place(&mut file, FileHandles::<F>::encode(handle))),
        Culprit::Session(handle) => (3, place(&mut integer, Handles::<F, _>::encode(handle))),
        Culprit::Win(handle) => (2, place(&mut integer, Handles::<F, _>::encode(handle))),
    };
    // SAFETY: as in `combine`.
    unsafe {
        match proxy(convention) {
            Some(proxy) => typed::<HandlerProxy>(proxy)(kind, object, &mut code, function),
            None => typed::<Handler>(function)(object, &mut code, ptr::null::<c_void>()),
        }
    }
    proxy(convention).is_some()
}

fn place<T>(variable: &mut T, value: T) -> Opaque {
    *variable = value;
    ptr::from_mut(variable).cast()
}

unsafe fn handle_error_x<F: FrontEnd>(
    function: Function,
    _: Convention,
    (culprit, code, state): (Culprit, Code, Opaque),
) -> bool {
    let code = Codes::<F>::encode(code);
    // SAFETY: as in `combine`.
    unsafe {
        match culprit {
            Culprit::Comm(it) => {
                typed::<HandlerX<_>>(function)(Handles::<F, _>::encode(it), code, state)
            }
            Culprit::Session(it) => {
                typed::<HandlerX<_>>(function)(Handles::<F, _>::encode(it), code, state)
            }
            Culprit::Win(it) => {
                typed::<HandlerX<_>>(function)(Handles::<F, _>::encode(it), code, state)
            }
            Culprit::File(it) => {
                typed::<HandlerX<_>>(function)(FileHandles::<F>::encode(it), code, state)
            }
        }
    }
    true
}

unsafe fn convert<F: FrontEnd>(function: Function, _: Convention, it: Conversion) -> Code {
    // SAFETY: as in `combine`.
    unsafe { convert_with::<F, _>(function, it.count as i32, it) }
}

unsafe fn convert_c<F: FrontEnd>(function: Function, _: Convention, it: Conversion) -> Code {
    // SAFETY: as in `combine`.
    unsafe { convert_with::<F, _>(function, it.count as i64, it) }
}

unsafe fn convert_with<F: FrontEnd, Count>(
    function: Function,
    count: Count,
    it: Conversion,
) -> Code {
    let (datatype, position) = (Handles::<F, _>::encode(it.datatype), it.position as i64);
    // SAFETY: as in `combine`.
    Codes::<F>::decode(unsafe {
        typed::<Convert<Count, _>>(function)(
            it.memory, datatype, count, it.file, position, it.state,
        )
    })
}

unsafe fn extent<F: FrontEnd>(
    function: Function,
    _: Convention,
    (datatype, state): (DatatypeHandle, Opaque),
) -> (Code, i64) {
    let mut extent = 0;
    // SAFETY: as in `combine`.
    let code = unsafe {
        typed::<Extent<_>>(function)(Handles::<F, _>::encode(datatype), &mut extent, state)
    };
    (Codes::<F>::decode(code), extent)
}

/// The object, the key and the language of an attribute.
fn encode<F: FrontEnd>(call: &AttributeCall) -> (F::Handle, i32, i32) {
    let object = match call.object {
        AnyHandle::Comm(comm) => Handles::<F, _>::encode(comm),
        AnyHandle::Datatype(datatype) => Handles::<F, _>::encode(datatype),
        AnyHandle::Op(op) => Handles::<F, _>::encode(op),
        AnyHandle::Win(window) => Handles::<F, _>::encode(window),
    };
    (object, Keyvals::<F>::encode(call.key), Languages::encode(call.language))
}

unsafe fn copy<F: FrontEnd>(
    function: Function,
    convention: Convention,
    call: AttributeCall,
) -> (Code, Option<Opaque>) {
    if F::ABI == Abi::Standard && function.addr() == STANDARD_DUP_FN {
        return (Code::SUCCESS, Some(call.value));
    }
    let ((object, key, language), AttributeCall { value, state, .. }) = (encode::<F>(&call), call);
    let (mut copy, mut flag) = (ptr::null_mut(), 0);
    // SAFETY: as in `combine`.
    let code = unsafe {
        match proxy(convention).map(|proxy| typed::<CopyProxy<_>>(proxy)) {
            Some(proxy) => {
                proxy(function, object, key, state, language, value, &mut copy, &mut flag)
            }
            None => {
                typed::<CopyValue<_>>(function)(object, key, state, value, &mut copy, &mut flag)
            }
        }
    };
    (Codes::<F>::decode(code), (flag != 0).then_some(copy))
}

unsafe fn delete<F: FrontEnd>(
    function: Function,
    convention: Convention,
    call: AttributeCall,
) -> Code {
    let ((object, key, language), AttributeCall { value, state, .. }) = (encode::<F>(&call), call);
    // SAFETY: as in `combine`.
    Codes::<F>::decode(unsafe {
        match proxy(convention) {
            Some(proxy) => {
                typed::<DeleteProxy<_>>(proxy)(function, object, key, language, value, state)
            }
            None => typed::<Delete<_>>(function)(object, key, value, state),
        }
    })
}

unsafe fn query<F: FrontEnd>(
    function: Function,
    convention: Convention,
    state: Opaque,
) -> (Code, Status) {
    let mut code = 0;
    // SAFETY: as in `combine`.
    let status = status::filled_by::<F>(|status| unsafe {
        code = match convention {
            Convention::Fortran => subroutine(function, state, Some(status.cast())),
            _ => typed::<Query>(function)(state, status),
        }
    });
    (Codes::<F>::decode(code), status)
}

unsafe fn free<F: FrontEnd>(function: Function, convention: Convention, state: Opaque) -> Code {
    // SAFETY: as in `combine`.
    Codes::<F>::decode(unsafe {
        match convention {
            Convention::Fortran => subroutine(function, state, None),
            _ => typed::<Free>(function)(state),
        }
    })
}

unsafe fn cancel<F: FrontEnd>(
    function: Function,
    convention: Convention,
    (state, complete): (Opaque, bool),
) -> Code {
    let mut complete = i32::from(complete);
    // SAFETY: as in `combine`.
    Codes::<F>::decode(unsafe {
        match convention {
            Convention::Fortran => subroutine(function, state, Some((&raw mut complete).cast())),
            _ => typed::<Cancel>(function)(state, complete),
        }
    })
}

/// Calls a Fortran subroutine with the extra state and up to one more argument.
///
/// # Safety
/// That must be what it takes, before its error code.
unsafe fn subroutine(function: Function, state: Opaque, argument: Option<Opaque>) -> i32 {
    let mut code = 0;
    let place = &raw mut code;
    // SAFETY: the caller's contract. A subroutine of two arguments ignores the third.
    unsafe { typed::<Subroutine>(function)(state, argument.unwrap_or(place.cast()), place) };
    code
}
