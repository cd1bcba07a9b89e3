//! The functions that a program hands to the library. Only the front end that took one knows how to
//! call it. A C++ exception may leave any of them.

use std::ffi::c_void;
use std::ptr;
use std::sync::OnceLock;

use super::*;

type Opaque = *mut c_void;

/// How a function must be called. A library for another language, which sits on top of the C
/// functions, says so after it has handed one over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Convention {
    /// As the front end's own language does.
    Own,
    /// As a Fortran subroutine.
    Fortran,
    /// Through that library's function at this address.
    Proxy(usize),
}

/// Calls the function at an address with arguments in the library's terms.
///
/// # Safety
/// The function must be of the type that this was written for, and the arguments fit for it.
pub type Caller<A, R> = unsafe fn(*const (), Convention, A) -> R;

/// A function of the program's, which takes `A` and gives `R` once they are translated.
pub struct Callback<A, R = ()> {
    function: usize,
    convention: OnceLock<Convention>,
    caller: Caller<A, R>,
}

impl<A, R> Callback<A, R> {
    /// Gives nothing for a null pointer.
    ///
    /// # Safety
    /// `caller` must be written for the type of `function`.
    pub unsafe fn new(function: *const (), caller: Caller<A, R>) -> Option<Self> {
        let (function, convention) = (function.expose_provenance(), OnceLock::new());
        (function != 0).then_some(Self { function, convention, caller })
    }

    #[inline]
    pub(crate) fn convention(&self) -> Convention {
        self.convention.get().copied().unwrap_or(Convention::Own)
    }

    pub(crate) fn set_convention(&self, convention: Convention) {
        self.convention.get_or_init(|| convention);
    }

    /// Has it called through `proxy`, unless that is null.
    pub(crate) fn set_proxy(&self, proxy: Opaque) {
        if !proxy.is_null() {
            self.set_convention(Convention::Proxy(proxy.expose_provenance()));
        }
    }

    /// # Safety
    /// The pointers among the arguments must be what the standard promises the function.
    #[inline]
    pub(crate) unsafe fn call(&self, arguments: A) -> R {
        let function = ptr::with_exposed_provenance(self.function);
        // SAFETY: the contracts of `new` and of this function.
        unsafe { (self.caller)(function, self.convention(), arguments) }
    }
}

/// The arguments of a user's operation.
pub struct Operands {
    pub input: Opaque,
    pub inout: Opaque,
    /// It fits the function's own type of count.
    pub count: u64,
    pub datatype: DatatypeHandle,
    pub state: Opaque,
}

/// The arguments of an attribute's copy or delete callback.
pub struct AttributeCall {
    pub object: AnyHandle,
    pub key: KeyvalHandle,
    pub value: Opaque,
    /// How `value` is to be read.
    pub language: Language,
    pub state: Opaque,
}

/// The arguments of a data representation's conversion function.
pub struct Conversion {
    pub memory: Opaque,
    pub datatype: DatatypeHandle,
    /// How many predefined items to convert. It fits an `int`.
    pub count: u64,
    pub file: Opaque,
    /// The number of the first of them in `memory`.
    pub position: u64,
    pub state: Opaque,
}

pub type UserFunction = Callback<Operands>;
/// Gives the duplicate's value, if it is to have one.
pub type CopyFunction = Callback<AttributeCall, (Code, Option<Opaque>)>;
pub type DeleteFunction = Callback<AttributeCall, Code>;
/// Takes the extra state last, and says whether the call that failed is now to succeed.
pub type ErrhandlerFunction = Callback<(Culprit, Code, Opaque), bool>;
pub type DestructorFunction = Callback<Opaque>;
pub type QueryFunction = Callback<Opaque, (Code, Status)>;
pub type FreeFunction = Callback<Opaque, Code>;
/// Is told whether the request is complete.
pub type CancelFunction = Callback<(Opaque, bool), Code>;
pub type ConversionFunction = Callback<Conversion, Code>;
/// Gives the bytes that a predefined type takes in a file.
pub type ExtentFunction = Callback<(DatatypeHandle, Opaque), (Code, i64)>;
/// Takes the handles of the event and of its registration, and the level of safety.
pub type EventFunction = Callback<(usize, usize, Constant, Opaque)>;
pub type EventFreeFunction = Callback<(usize, Constant, Opaque)>;
/// Takes the count, the registration and the source.
pub type EventDroppedFunction = Callback<(i64, usize, i32, Constant, Opaque)>;

/// The `extra_state` that a program gives with a callback.
#[derive(Default)]
pub struct UserState {
    address: usize,
    destructor: Option<DestructorFunction>,
}

impl UserState {
    pub(crate) fn new(pointer: Opaque, destructor: Option<DestructorFunction>) -> Self {
        Self { address: pointer.expose_provenance(), destructor }
    }

    #[inline]
    pub(crate) fn pointer(&self) -> Opaque {
        ptr::with_exposed_provenance_mut(self.address)
    }
}

impl Drop for UserState {
    fn drop(&mut self) {
        if let Some(destructor) = &self.destructor {
            // SAFETY: the program gave this function for this pointer.
            unsafe { destructor.call(self.pointer()) }
        }
    }
}
