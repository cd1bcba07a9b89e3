//! Loading libfabric.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::{self, ManuallyDrop};
use std::ptr::{self, NonNull};

use rondo_core::net::Code;

use super::NetworkError;
use super::abi::{self, Info};

pub(super) const NAME: &str = "libfabric.so.1";

type GetInfo = unsafe extern "C" fn(
    u32,
    *const c_char,
    *const c_char,
    u64,
    *const Info,
    *mut *mut Info,
) -> c_int;

/// The functions that libfabric exports. It is never unloaded.
#[derive(Clone, Copy)]
pub(super) struct Library {
    version: extern "C" fn() -> u32,
    strerror: extern "C" fn(c_int) -> *const c_char,
    pub getinfo: GetInfo,
    pub dupinfo: unsafe extern "C" fn(*const Info) -> *mut Info,
    pub freeinfo: unsafe extern "C" fn(*mut Info),
    pub fabric:
        unsafe extern "C" fn(*mut abi::FabricAttr, *mut *mut abi::Fabric, *mut c_void) -> c_int,
}

impl Library {
    pub fn load(name: &str) -> Result<Self, NetworkError> {
        // SAFETY: these are the types of libfabric's functions, and the library stays loaded.
        let load = || unsafe {
            let library = ManuallyDrop::new(libloading::Library::new(name)?);
            Ok(Self {
                version: *library.get(b"fi_version")?,
                strerror: *library.get(b"fi_strerror")?,
                getinfo: *library.get(b"fi_getinfo")?,
                dupinfo: *library.get(b"fi_dupinfo")?,
                freeinfo: *library.get(b"fi_freeinfo")?,
                fabric: *library.get(b"fi_fabric")?,
            })
        };
        keeping_signal_actions(load).map_err(|error: libloading::Error| {
            NetworkError(format!(
                "this job needs the network, and {NAME} cannot be loaded ({error}): install \
                 libfabric on every node, or put its directory in LD_LIBRARY_PATH"
            ))
        })
    }

    /// Such as `1.17`.
    pub fn version(&self) -> String {
        let version = (self.version)();
        format!("{}.{}", version >> 16, version & 0xffff)
    }

    /// The version of the interface to ask for. A library refuses one that is newer than itself.
    pub fn interface(&self) -> u32 {
        (self.version)().min(abi::VERSION)
    }

    pub fn explain(&self, Code(code): Code) -> String {
        // SAFETY: the library describes every number.
        unsafe { text((self.strerror)(code)) }
    }
}

/// # Safety
/// `text` is null or a C string.
pub(super) unsafe fn text(text: *const c_char) -> String {
    // SAFETY: the caller's contract.
    NonNull::new(text.cast_mut())
        .map(|text| unsafe { CStr::from_ptr(text.as_ptr()) }.to_string_lossy().into_owned())
        .unwrap_or_default()
}

/// The libraries of some providers catch fatal signals as soon as they are loaded, used or not.
/// That would replace the program's handlers, change its exit status, and leave files behind.
pub(super) fn keeping_signal_actions<R>(work: impl FnOnce() -> R) -> R {
    use libc::{SIGABRT, SIGBUS, SIGILL, SIGINT, SIGSEGV, SIGTERM};
    // SAFETY: zero is a valid action, and each signal gets back the action that it had.
    unsafe {
        let before = [SIGABRT, SIGBUS, SIGILL, SIGINT, SIGSEGV, SIGTERM].map(|signal| {
            let mut action = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut action);
            (signal, action)
        });
        let result = work();
        for (signal, action) in before {
            libc::sigaction(signal, &action, ptr::null_mut());
        }
        result
    }
}
