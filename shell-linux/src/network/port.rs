//! An open endpoint with the objects around it.

use std::ffi::{c_int, c_void};
use std::ops::Deref;
use std::os::fd::RawFd;
use std::ptr::{self, NonNull};

use rondo_core::net::{Code, OPERATIONS, Sizes};
use rondo_core::settings::NetworkWait;

use super::NetworkError;
use super::abi::{self, Fid};
use super::choice;
use super::library::Library;

/// Providers that offer a wait descriptor, but signal it only while they are being polled.
const SILENT_DESCRIPTORS: [&str; 2] = ["psm2", "psm3"];
/// The room that a provider is first offered for its address. One that needs more says so.
const ADDRESS_BYTES: usize = 512;
/// The most peers that the table of addresses is told to expect. Some providers make an entry for
/// each at once, and the table grows past this as it has to.
const EXPECTED_PEERS: u32 = 1024;

/// One of libfabric's objects, which is closed when it is dropped.
pub(super) struct Owned<T>(NonNull<T>);

// SAFETY: libfabric asks only that the calls on one domain's objects do not overlap.
unsafe impl<T> Send for Owned<T> {}
// SAFETY: as above. A shared reference makes a call only under the endpoint's lock.
unsafe impl Sync for Owned<abi::Region> {}

impl<T> Owned<T> {
    /// # Safety
    /// If `open` returns 0, it has stored a pointer to a new object that begins with a [`Fid`].
    unsafe fn open(open: impl FnOnce(*mut *mut T) -> c_int) -> Result<Self, Code> {
        let mut object = ptr::null_mut();
        check(open(&mut object))?;
        NonNull::new(object).map(Self).ok_or(Code(libc::ENOMEM))
    }

    pub fn raw(&self) -> *mut T {
        self.0.as_ptr()
    }

    fn fid(&self) -> *mut Fid {
        self.raw().cast()
    }

    fn bind<U>(&self, other: &Owned<U>, flags: u64) -> Result<(), Code> {
        // SAFETY: both are open.
        check(unsafe { ((*self.fid()).ops.bind)(self.fid(), other.fid(), flags) })
    }

    /// # Safety
    /// `argument` is what `command` calls for.
    unsafe fn control(&self, command: c_int, argument: *mut c_void) -> Result<(), Code> {
        // SAFETY: the object is open, and the rest is the caller's contract.
        check(unsafe { ((*self.fid()).ops.control)(self.fid(), command, argument) })
    }

    fn enable(&self) -> Result<(), Code> {
        // SAFETY: the command has no argument.
        unsafe { self.control(abi::ENABLE, ptr::null_mut()) }
    }
}

impl<T> Deref for Owned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the object is open, and the fields that are declared do not change.
        unsafe { self.0.as_ref() }
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: the object is open, and is not used again.
        unsafe { ((*self.fid()).ops.close)(self.fid()) };
    }
}

fn check(status: c_int) -> Result<(), Code> {
    if status < 0 { Err(Code(-status)) } else { Ok(()) }
}

/// The objects are closed in the order of the fields.
pub(super) struct Port {
    pub endpoint: Owned<abi::Endpoint>,
    pub completions: Owned<abi::Completions>,
    addresses: Owned<abi::Addresses>,
    domain: Owned<abi::Domain>,
    fabric: Owned<abi::Fabric>,
    /// Becomes readable when there may be work, if the provider offers that.
    descriptor: Option<RawFd>,
    pub provider: String,
    pub nic: String,
    /// What a peer needs in order to reach this endpoint.
    pub address: Vec<u8>,
    pub sizes: Sizes,
    /// The `MR_` rules that the provider has for registered memory.
    pub rules: c_int,
    /// Whether the provider has remote writes.
    pub writes: bool,
    next_key: u64,
    key_mask: u64,
}

impl Port {
    /// Opens what [`choice::choose`] has given, for a job of `ranks` ranks. The description is never
    /// freed, because providers may keep pointers into it.
    pub fn open(
        library: &Library,
        (info, writes): (NonNull<abi::Info>, bool),
        ranks: u32,
        wait: NetworkWait,
    ) -> Result<Self, NetworkError> {
        let info = info.as_ptr();
        let none = ptr::null_mut();
        // SAFETY: the description has all of its parts, and each call opens what it is said to.
        unsafe {
            let domain_attr = &*(*info).domain_attr;
            let (provider, nic) = (choice::provider(&*info), choice::nic(&*info));
            let cannot = |action| {
                let (provider, nic) = (&provider, &nic);
                move |code| {
                    let cause = library.explain(code);
                    NetworkError(format!(
                        "libfabric's provider {provider} cannot {action} on {nic}: {cause}"
                    ))
                }
            };
            let fabric = Owned::open(|new| (library.fabric)((*info).fabric_attr, new, none))
                .map_err(cannot("open its fabric"))?;
            let domain = Owned::open(|new| (fabric.ops.domain)(fabric.raw(), info, new, none))
                .map_err(cannot("open its domain"))?;

            let (r#type, count) = (domain_attr.av_type, ranks.min(EXPECTED_PEERS) as usize);
            let mut wanted = abi::AddressesAttr { r#type, count, ..Default::default() };
            let addresses =
                Owned::open(|new| (domain.ops.av_open)(domain.raw(), &mut wanted, new, none))
                    .map_err(cannot("make a table of addresses"))?;

            let queue = |wait_obj| {
                let (size, format) = (2 * OPERATIONS, abi::CQ_FORMAT_MSG);
                let mut wanted =
                    abi::CompletionsAttr { size, format, wait_obj, ..Default::default() };
                Owned::open(|new| (domain.ops.cq_open)(domain.raw(), &mut wanted, new, none))
            };
            let with_descriptor = || {
                let (completions, mut descriptor) = (queue(abi::WAIT_FD)?, -1 as RawFd);
                completions.control(abi::GETWAIT, (&raw mut descriptor).cast())?;
                if descriptor < 0 {
                    Err(Code(libc::EBADF))
                } else {
                    Ok((completions, Some(descriptor)))
                }
            };
            let polled = || {
                let completions = queue(abi::WAIT_NONE).map_err(cannot("make a completion queue"));
                completions.map(|completions| (completions, None))
            };
            let is_silent = provider.split(';').any(|layer| SILENT_DESCRIPTORS.contains(&layer));
            let (completions, descriptor) = match wait {
                NetworkWait::Descriptor => with_descriptor()
                    .map_err(cannot("give the descriptor that network_wait asks for")),
                NetworkWait::Auto if !is_silent => with_descriptor().or_else(|_| polled()),
                _ => polled(),
            }?;

            let endpoint = Owned::open(|new| (domain.ops.endpoint)(domain.raw(), info, new, none))
                .and_then(|endpoint| {
                    endpoint.bind(&addresses, 0)?;
                    endpoint.bind(&completions, abi::SEND | abi::RECV)?;
                    endpoint.enable().map(|()| endpoint)
                })
                .map_err(cannot("open an endpoint"))?;
            let address = address_of(&endpoint).map_err(cannot("name its endpoint"))?;
            Ok(Self {
                endpoint,
                completions,
                addresses,
                domain,
                fabric,
                descriptor,
                provider,
                nic,
                address,
                sizes: Sizes {
                    inject: (*(*info).tx_attr).inject_size,
                    message: (*(*info).ep_attr).max_msg_size,
                },
                rules: domain_attr.mr_mode,
                writes,
                next_key: 0,
                key_mask: u64::MAX >> (64 - 8 * domain_attr.mr_key_size.clamp(1, 8)),
            })
        }
    }

    /// How a sleeping rank is woken, in the words of the setting `network_wait`.
    pub fn wait_name(&self) -> &'static str {
        if self.descriptor.is_some() { "descriptor" } else { "poll" }
    }

    /// The provider's number for a peer's address.
    pub fn learn(&mut self, address: &[u8]) -> Result<u64, Code> {
        // The provider is not told the length, so a short address is padded to any that it expects.
        let mut padded = address.to_vec();
        padded.resize(address.len().max(self.address.len()).max(ADDRESS_BYTES) + 1, 0);
        let (table, mut number) = (&self.addresses, abi::ADDR_UNSPEC);
        // SAFETY: one address is read, and one number is written.
        let inserted = unsafe {
            (table.ops.insert)(table.raw(), padded.as_ptr(), 1, &mut number, 0, ptr::null_mut())
        };
        check(inserted)?;
        if inserted == 1 { Ok(number) } else { Err(Code(libc::EADDRNOTAVAIL)) }
    }

    /// Undoes [`Port::learn`]. No operation may be under way with that peer.
    pub fn forget(&mut self, mut number: u64) {
        // SAFETY: one number is read. A provider that cannot remove it keeps the entry.
        unsafe { (self.addresses.ops.remove)(self.addresses.raw(), &mut number, 1, 0) };
    }

    /// Registers memory for the operations in `access`, until the result is dropped.
    pub fn register(
        &mut self,
        bytes: *const [u8],
        access: u64,
    ) -> Result<Owned<abi::Region>, Code> {
        self.next_key = self.next_key.wrapping_add(1) & self.key_mask;
        let (domain, key, none) = (&self.domain, self.next_key, ptr::null_mut());
        // SAFETY: the call opens a region, and reads none of its bytes.
        let region = unsafe {
            Owned::open(|new| {
                (domain.mr.reg)(
                    domain.raw(),
                    bytes.cast(),
                    bytes.len(),
                    access,
                    0,
                    key,
                    0,
                    new,
                    none,
                )
            })
        }?;
        if self.rules & abi::MR_ENDPOINT != 0 {
            region.bind(&self.endpoint, 0)?;
            region.enable()?;
        }
        Ok(region)
    }

    /// The descriptor to sleep on, if there is one and the provider has no work left to do first.
    pub fn try_wait(&self) -> Wait {
        let Some(descriptor) = self.descriptor else { return Wait::NoDescriptor };
        // SAFETY: the queue is open, and has a descriptor.
        let status =
            unsafe { (self.fabric.ops.trywait)(self.fabric.raw(), &mut self.completions.fid(), 1) };
        match -status {
            0 => Wait::On(descriptor),
            libc::EAGAIN => Wait::NotYet,
            _ => Wait::NoDescriptor,
        }
    }
}

fn address_of(endpoint: &Owned<abi::Endpoint>) -> Result<Vec<u8>, Code> {
    let mut len = ADDRESS_BYTES;
    loop {
        let mut address = vec![0; len];
        // SAFETY: the provider writes at most `len` bytes, and sets it to what the address needs.
        match check(unsafe {
            (endpoint.cm.getname)(endpoint.raw(), address.as_mut_ptr(), &mut len)
        }) {
            // The length is believed, whether or not the provider calls it an error.
            Ok(()) | Err(Code(abi::ETOOSMALL)) if len > address.len() => {}
            result => return result.map(|()| address[..len].to_vec()),
        }
    }
}

/// How to wait for the network.
pub(super) enum Wait {
    /// Until this descriptor is readable.
    On(RawFd),
    /// Not before another poll.
    NotYet,
    /// For a while, because nothing will say when there is work.
    NoDescriptor,
}
