//! The part of libfabric's binary interface that Rondo uses. It is the same in 1.x and 2.x.
//!
//! Most calls go through tables of functions in the objects. A structure that the library
//! allocates is declared only as far as the last field that is needed, and `Unused` fills a gap.
//! A test compares every offset and value with the installed headers.

use std::ffi::{c_char, c_int, c_void};

type Unused<const WORDS: usize> = [usize; WORDS];
type Pointer = *mut c_void;

/// The newest version of the interface that is asked for: 1.18. Below it, efa emulates remote reads
/// on the first devices that can do them (fi_efa(7)).
pub(super) const VERSION: u32 = 1 << 16 | 18;

pub(super) const MSG: u64 = 1 << 1;
pub(super) const RMA: u64 = 1 << 2;
pub(super) const READ: u64 = 1 << 8;
pub(super) const WRITE: u64 = 1 << 9;
pub(super) const RECV: u64 = 1 << 10;
pub(super) const SEND: u64 = 1 << 11;
pub(super) const REMOTE_READ: u64 = 1 << 12;
pub(super) const REMOTE_WRITE: u64 = 1 << 13;
pub(super) const COMPLETION: u64 = 1 << 24;
pub(super) const DELIVERY_COMPLETE: u64 = 1 << 28;
pub(super) const LOCAL_COMM: u64 = 1 << 51;
pub(super) const REMOTE_COMM: u64 = 1 << 52;
pub(super) const CONTEXT: u64 = 1 << 59;
pub(super) const CONTEXT2: u64 = 1 << 52;
pub(super) const ORDER_SAS: u64 = 1 << 8;
pub(super) const ADDR_UNSPEC: u64 = u64::MAX;

pub(super) const MR_LOCAL: c_int = 1 << 2;
pub(super) const MR_VIRT_ADDR: c_int = 1 << 4;
pub(super) const MR_ALLOCATED: c_int = 1 << 5;
pub(super) const MR_PROV_KEY: c_int = 1 << 6;
pub(super) const MR_ENDPOINT: c_int = 1 << 9;

pub(super) const EP_RDM: c_int = 3;
pub(super) const THREAD_DOMAIN: c_int = 3;
pub(super) const PROGRESS_MANUAL: c_int = 2;
pub(super) const RM_ENABLED: c_int = 2;
pub(super) const CQ_FORMAT_MSG: c_int = 2;
pub(super) const WAIT_NONE: c_int = 0;
pub(super) const WAIT_FD: c_int = 3;
pub(super) const GETWAIT: c_int = 5;
pub(super) const ENABLE: c_int = 6;
pub(super) const BUS_PCI: c_int = 1;
pub(super) const LINK_DOWN: c_int = 1;
pub(super) const ETOOSMALL: c_int = 257;
pub(super) const EAVAIL: c_int = 259;

/// The room that a provider may use while an operation is under way.
pub(super) type Context = [u64; 8];

#[repr(C)]
pub(super) struct Info {
    pub next: *mut Info,
    pub caps: u64,
    pub mode: u64,
    pub addr_format: u32,
    _addresses: Unused<5>,
    pub tx_attr: *mut QueueAttr,
    pub rx_attr: *mut QueueAttr,
    pub ep_attr: *mut EndpointAttr,
    pub domain_attr: *mut DomainAttr,
    pub fabric_attr: *mut FabricAttr,
    pub nic: *const Nic,
}

/// A provider may leave out this, or any of its parts.
#[repr(C)]
pub(super) struct Nic {
    _fid_and_device: Unused<4>,
    pub bus_attr: *const BusAttr,
    pub link_attr: *const LinkAttr,
}

#[repr(C)]
pub(super) struct BusAttr {
    pub bus_type: c_int,
    pub attr: PciAttr,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub(super) struct PciAttr {
    pub domain_id: u16,
    pub bus_id: u8,
    pub device_id: u8,
    pub function_id: u8,
}

#[repr(C)]
pub(super) struct LinkAttr {
    _address_and_mtu: Unused<2>,
    pub speed: usize,
    pub state: c_int,
    pub network_type: *const c_char,
}

/// Of either direction. Only the sending one has an `inject_size`.
#[repr(C)]
pub(super) struct QueueAttr {
    _capabilities: Unused<2>,
    pub op_flags: u64,
    pub msg_order: u64,
    _completion_order: u64,
    pub inject_size: usize,
}

#[repr(C)]
pub(super) struct EndpointAttr {
    pub r#type: c_int,
    _protocol: [u32; 2],
    pub max_msg_size: usize,
}

#[repr(C)]
pub(super) struct DomainAttr {
    _domain: Pointer,
    pub name: *const c_char,
    pub threading: c_int,
    _control_progress: c_int,
    pub data_progress: c_int,
    pub resource_mgmt: c_int,
    pub av_type: c_int,
    pub mr_mode: c_int,
    pub mr_key_size: usize,
}

#[repr(C)]
pub(super) struct FabricAttr {
    _fabric: Pointer,
    pub name: *const c_char,
    pub prov_name: *const c_char,
}

#[derive(Default)]
#[repr(C)]
pub(super) struct AddressesAttr {
    pub r#type: c_int,
    pub count: usize,
    pub _rest: Unused<4>,
}

#[derive(Default)]
#[repr(C)]
pub(super) struct CompletionsAttr {
    pub size: usize,
    pub _flags: u64,
    pub format: c_int,
    pub wait_obj: c_int,
    pub _rest: Unused<2>,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Entry {
    pub op_context: usize,
    _flags: u64,
    pub len: usize,
}

#[derive(Default)]
#[repr(C)]
pub(super) struct ErrorEntry {
    pub op_context: usize,
    _details: Unused<6>,
    pub err: c_int,
    /// With room for what later versions have added.
    _rest: Unused<8>,
}

/// What every object begins with.
#[repr(C)]
pub(super) struct Fid {
    _class: Unused<2>,
    pub ops: &'static FidOps,
}

#[repr(C)]
pub(super) struct FidOps {
    _size: usize,
    pub close: unsafe extern "C" fn(*mut Fid) -> c_int,
    pub bind: unsafe extern "C" fn(*mut Fid, *mut Fid, u64) -> c_int,
    pub control: unsafe extern "C" fn(*mut Fid, c_int, Pointer) -> c_int,
}

/// Makes an `O` within a `P`, from an `A`.
type Open<P, A, O> = unsafe extern "C" fn(*mut P, *mut A, *mut *mut O, Pointer) -> c_int;

#[repr(C)]
pub(super) struct Fabric {
    _fid: Fid,
    pub ops: &'static FabricOps,
}

#[repr(C)]
pub(super) struct FabricOps {
    _size: usize,
    pub domain: Open<Fabric, Info, Domain>,
    _others: Unused<3>,
    pub trywait: unsafe extern "C" fn(*mut Fabric, *mut *mut Fid, c_int) -> c_int,
}

#[repr(C)]
pub(super) struct Domain {
    _fid: Fid,
    pub ops: &'static DomainOps,
    pub mr: &'static RegionOps,
}

#[repr(C)]
pub(super) struct DomainOps {
    _size: usize,
    pub av_open: Open<Domain, AddressesAttr, Addresses>,
    pub cq_open: Open<Domain, CompletionsAttr, Completions>,
    pub endpoint: Open<Domain, Info, Endpoint>,
}

#[repr(C)]
pub(super) struct RegionOps {
    _size: usize,
    /// Takes the bytes, the access, an offset, the key that is asked for, and flags.
    pub reg: unsafe extern "C" fn(
        *mut Domain,
        *const u8,
        usize,
        u64,
        u64,
        u64,
        u64,
        *mut *mut Region,
        Pointer,
    ) -> c_int,
}

#[repr(C)]
pub(super) struct Region {
    _fid: Fid,
    pub mem_desc: Pointer,
    pub key: u64,
}

#[repr(C)]
pub(super) struct Addresses {
    _fid: Fid,
    pub ops: &'static AddressesOps,
}

#[repr(C)]
pub(super) struct AddressesOps {
    _size: usize,
    pub insert:
        unsafe extern "C" fn(*mut Addresses, *const u8, usize, *mut u64, u64, Pointer) -> c_int,
    _other_inserts: Unused<2>,
    pub remove: unsafe extern "C" fn(*mut Addresses, *mut u64, usize, u64) -> c_int,
}

#[repr(C)]
pub(super) struct Completions {
    _fid: Fid,
    pub ops: &'static CompletionsOps,
}

#[repr(C)]
pub(super) struct CompletionsOps {
    _size: usize,
    pub read: unsafe extern "C" fn(*mut Completions, *mut Entry, usize) -> isize,
    _read_from: usize,
    pub readerr: unsafe extern "C" fn(*mut Completions, *mut ErrorEntry, u64) -> isize,
}

#[repr(C)]
pub(super) struct Endpoint {
    _fid: Fid,
    _options: usize,
    pub cm: &'static NameOps,
    pub msg: &'static MessageOps,
    pub rma: &'static RemoteOps,
}

#[repr(C)]
pub(super) struct NameOps {
    _others: Unused<2>,
    pub getname: unsafe extern "C" fn(*mut Endpoint, *mut u8, *mut usize) -> c_int,
}

/// Takes the bytes, their descriptor, a peer's address and a context.
type Transfer =
    unsafe extern "C" fn(*mut Endpoint, *const u8, usize, Pointer, u64, *mut Context) -> isize;

#[repr(C)]
pub(super) struct MessageOps {
    _size: usize,
    pub recv: Transfer,
    _other_receives: Unused<2>,
    pub send: Transfer,
    _other_sends: Unused<2>,
    pub inject: unsafe extern "C" fn(*mut Endpoint, *const u8, usize, u64) -> isize,
}

#[repr(C)]
pub(super) struct RemoteOps {
    _size: usize,
    /// As a `Transfer`, with the remote place and its key before the context.
    pub read: unsafe extern "C" fn(
        *mut Endpoint,
        *mut u8,
        usize,
        Pointer,
        u64,
        u64,
        u64,
        *mut Context,
    ) -> isize,
    _others: Unused<4>,
    /// Takes flags too, which the plain write does not.
    pub writemsg: unsafe extern "C" fn(*mut Endpoint, *const RemoteMessage, u64) -> isize,
}

/// A remote write from some local ranges to some remote ones.
#[repr(C)]
pub(super) struct RemoteMessage {
    pub msg_iov: *const libc::iovec,
    pub desc: *mut Pointer,
    pub iov_count: usize,
    pub addr: u64,
    pub rma_iov: *const RemoteRange,
    pub rma_iov_count: usize,
    pub context: *mut Context,
    pub data: u64,
}

#[repr(C)]
pub(super) struct RemoteRange {
    pub addr: u64,
    pub len: usize,
    pub key: u64,
}
