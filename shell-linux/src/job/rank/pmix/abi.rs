//! The part of libpmix's binary interface that Rondo uses. It is the same in versions 4 and 5.
//!
//! A test compares every offset, value and prototype with the installed headers.

use std::ffi::{CStr, c_char, c_int};
use std::mem::ManuallyDrop;

pub(super) type Status = c_int;

pub(super) const SUCCESS: Status = 0;
/// The call has done its work without asking the server.
pub(super) const OPERATION_SUCCEEDED: Status = -157;
pub(super) const RANK_WILDCARD: u32 = u32::MAX - 1;
/// The scope of a value that ranks on any node may get.
pub(super) const GLOBAL: u8 = 3;

pub(super) const BOOL: u16 = 1;
pub(super) const STRING: u16 = 3;
pub(super) const INT: u16 = 6;
pub(super) const UINT32: u16 = 14;
pub(super) const BYTE_OBJECT: u16 = 27;

pub(super) const JOB_SIZE: &CStr = c"pmix.job.size";
pub(super) const UNIV_SIZE: &CStr = c"pmix.univ.size";
pub(super) const APPNUM: &CStr = c"pmix.appnum";
pub(super) const HOSTNAME: &CStr = c"pmix.hname";
pub(super) const LOCAL_PEERS: &CStr = c"pmix.lpeers";
pub(super) const COLLECT_DATA: &CStr = c"pmix.collect";

pub(super) type Key = [u8; 512];

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Proc {
    pub nspace: [u8; 256],
    pub rank: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Bytes {
    pub bytes: *mut u8,
    pub size: usize,
}

#[repr(C)]
pub(super) union Data {
    pub flag: bool,
    pub string: *mut c_char,
    pub uint32: u32,
    pub bo: Bytes,
    /// The size of the largest member.
    pub words: [usize; 3],
}

#[repr(C)]
pub(super) struct Value {
    pub r#type: u16,
    pub data: Data,
}

#[repr(C)]
pub(super) struct Info {
    pub key: Key,
    pub flags: u32,
    pub value: Value,
}

/// A published value, and who has published it.
#[repr(C)]
pub(super) struct Published {
    pub proc: Proc,
    pub key: Key,
    pub value: Value,
}

/// Declares [`Library`]. Each function has the C prototype that the test checks.
macro_rules! functions {
    ($($field:ident: fn($($argument:ty),*) -> $result:ty = $name:literal $prototype:literal;)*) => {
        /// The functions of libpmix. It is never unloaded.
        pub(super) struct Library {
            $(pub $field: unsafe extern "C" fn($($argument),*) -> $result,)*
        }

        impl Library {
            #[cfg(test)]
            pub const PROTOTYPES: &[(&str, &str)] = &[$(($name, $prototype)),*];

            pub fn load(file: &str) -> Result<Self, libloading::Error> {
                // SAFETY: these are the types of the functions, and the library stays loaded.
                unsafe {
                    let library = ManuallyDrop::new(libloading::Library::new(file)?);
                    Ok(Self { $($field: *library.get($name.as_bytes())?,)* })
                }
            }
        }
    };
}

functions! {
    init: fn(*mut Proc, *mut Info, usize) -> Status
        = "PMIx_Init" "int (pmix_proc_t *, pmix_info_t *, size_t)";
    finalize: fn(*const Info, usize) -> Status
        = "PMIx_Finalize" "int (const pmix_info_t *, size_t)";
    abort: fn(c_int, *const c_char, *mut Proc, usize) -> Status
        = "PMIx_Abort" "int (int, const char *, pmix_proc_t *, size_t)";
    put: fn(u8, *const u8, *mut Value) -> Status
        = "PMIx_Put" "int (uint8_t, const char *, pmix_value_t *)";
    commit: fn() -> Status
        = "PMIx_Commit" "int (void)";
    fence: fn(*const Proc, usize, *const Info, usize) -> Status
        = "PMIx_Fence" "int (const pmix_proc_t *, size_t, const pmix_info_t *, size_t)";
    get: fn(*const Proc, *const u8, *const Info, usize, *mut *mut Value) -> Status
        = "PMIx_Get"
          "int (const pmix_proc_t *, const char *, const pmix_info_t *, size_t, pmix_value_t **)";
    publish: fn(*const Info, usize) -> Status
        = "PMIx_Publish" "int (const pmix_info_t *, size_t)";
    lookup: fn(*mut Published, usize, *const Info, usize) -> Status
        = "PMIx_Lookup" "int (pmix_pdata_t *, size_t, const pmix_info_t *, size_t)";
    unpublish: fn(*mut *mut u8, *const Info, usize) -> Status
        = "PMIx_Unpublish" "int (char **, const pmix_info_t *, size_t)";
    error_string: fn(Status) -> *const c_char
        = "PMIx_Error_string" "const char *(int)";
}
