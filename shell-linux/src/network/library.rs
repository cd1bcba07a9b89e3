//! Loading libfabric, and choosing a provider.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::{self, ManuallyDrop};
use std::ptr::{self, NonNull};
use std::{env, iter};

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
    getinfo: GetInfo,
    dupinfo: unsafe extern "C" fn(*const Info) -> *mut Info,
    freeinfo: unsafe extern "C" fn(*mut Info),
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

    pub fn explain(&self, Code(code): Code) -> String {
        // SAFETY: the library describes every number.
        unsafe { text((self.strerror)(code)) }
    }

    /// The best provider that can carry Rondo's packets. libfabric lists them best first, and
    /// leaves out those that `FI_PROVIDER` and the providers' own variables rule out.
    pub fn choose(&self) -> Result<NonNull<Info>, NetworkError> {
        let out_of_memory = || NetworkError("libfabric has run out of memory".into());
        let mut list = ptr::null_mut();
        // SAFETY: the copy of nothing is a zeroed description with all of its parts. The list is
        // read only if it was made, and one entry is copied before it is freed.
        unsafe {
            let hints = (self.dupinfo)(ptr::null()).as_mut().ok_or_else(out_of_memory)?;
            hints.caps = abi::MSG | abi::SEND | abi::RECV | abi::RMA | abi::READ | abi::REMOTE_READ;
            hints.mode = abi::CONTEXT | abi::CONTEXT2;
            (*hints.ep_attr).r#type = abi::EP_RDM;
            (*hints.tx_attr).msg_order = abi::ORDER_SAS;
            (*hints.rx_attr).msg_order = abi::ORDER_SAS;
            let domain = &mut *hints.domain_attr;
            domain.threading = abi::THREAD_DOMAIN;
            domain.data_progress = abi::PROGRESS_MANUAL;
            domain.resource_mgmt = abi::RM_ENABLED;
            domain.mr_mode = abi::MR_LOCAL
                | abi::MR_VIRT_ADDR
                | abi::MR_ALLOCATED
                | abi::MR_PROV_KEY
                | abi::MR_ENDPOINT;
            let status = keeping_signal_actions(|| {
                (self.getinfo)(abi::VERSION, ptr::null(), ptr::null(), 0, hints, &mut list)
            });
            (self.freeinfo)(hints);
            if status != 0 {
                return Err(self.no_provider(Code(-status)));
            }
            // Some providers and interfaces reach only this node.
            let mut entries = iter::successors(list.as_ref(), |entry| entry.next.as_ref());
            let remote = entries.find(|entry| entry.caps & abi::REMOTE_COMM != 0);
            let chosen = (self.dupinfo)(remote.map_or(list.cast_const(), ptr::from_ref));
            (self.freeinfo)(list);
            NonNull::new(chosen).ok_or_else(out_of_memory)
        }
    }

    fn no_provider(&self, code: Code) -> NetworkError {
        let among = env::var("FI_PROVIDER").map(|names| format!(" under FI_PROVIDER={names}"));
        NetworkError(format!(
            "libfabric {} has no provider of ordered, reliable datagrams with remote reads{} ({}): \
             `fi_info -t FI_EP_RDM` lists the providers, and FI_LOG_LEVEL=info says what each lacks",
            self.version(),
            among.unwrap_or_default(),
            self.explain(code)
        ))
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
fn keeping_signal_actions<R>(work: impl FnOnce() -> R) -> R {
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
