//! The core's [`Endpoint`] on libfabric.

use std::cell::UnsafeCell;
use std::collections::HashMap;
use std::ffi::c_void;
use std::ops::Range;
use std::ptr;

use rondo_core::net::{Code, Completion, Endpoint, OPERATIONS, Sizes};
use rondo_core::seam::Key;

use super::abi;
use super::addresses::Addresses;
use super::port::{Owned, Port};
use super::registrations::{Hold, Registrations};
use crate::memory;

type Region = Owned<abi::Region>;
type Registration = Hold<Region>;

/// The regions are closed before the port, and the contexts are freed after it.
pub(super) struct FabricEndpoint {
    /// The slots, and the local bytes of each read or write, if the provider wants them registered.
    pinned: Option<Registration>,
    locals: Vec<Option<Registration>>,
    /// Exposures that begin at one address may have the same key. Each has its length, and they ascend.
    exposed: HashMap<Key, Vec<(usize, Registration)>>,
    registrations: Registrations<Region>,
    pub port: Port,
    contexts: Box<[UnsafeCell<abi::Context>]>,
    peers: Addresses,
}

impl FabricEndpoint {
    /// `kept` is the setting `network_registrations`.
    pub fn new(port: Port, peers: Addresses, kept: u32) -> Self {
        Self {
            pinned: None,
            locals: (0..OPERATIONS).map(|_| None).collect(),
            exposed: HashMap::new(),
            registrations: Registrations::new(kept as usize),
            port,
            contexts: (0..OPERATIONS).map(|_| UnsafeCell::default()).collect(),
            peers,
        }
    }

    /// Has `peer`, which belongs to another job, stand for an address.
    pub fn link(&mut self, peer: u32, address: &[u8]) -> Result<(), Code> {
        self.peers.link(&mut self.port, peer, address)
    }

    pub fn unlink(&mut self, peer: u32) {
        self.peers.unlink(&mut self.port, peer);
    }

    /// How many addresses of this job's ranks the provider has been given, and how many registrations
    /// it has been asked for, other than those of windows.
    pub fn counts(&self) -> (u32, u64) {
        (self.peers.resolved(), self.registrations.made())
    }

    /// Whether a peer may be reading or writing memory of this rank.
    pub fn exposes(&self) -> bool {
        !self.exposed.is_empty()
    }

    fn context(&self, operation: u32) -> *mut abi::Context {
        self.contexts[operation as usize].get()
    }

    fn address(&mut self, peer: u32) -> Result<u64, Code> {
        self.peers.resolve(&mut self.port, peer)
    }

    fn register(&mut self, bytes: *const [u8], access: u64) -> Result<Registration, Code> {
        let range = addresses_of(bytes);
        let pages = (memory::is_own(&range), memory::discards());
        self.registrations.hold(range, access, pages, || self.port.register(bytes, access))
    }

    fn register_local(
        &mut self,
        bytes: *const [u8],
        access: u64,
    ) -> Result<Option<Registration>, Code> {
        (self.port.rules & abi::MR_LOCAL != 0).then(|| self.register(bytes, access)).transpose()
    }

    /// The key is the provider's, and then the place at which a peer finds the first byte.
    fn note_exposed(&mut self, bytes: *const [u8], hold: Registration) -> Key {
        let origin = if self.port.rules & abi::MR_VIRT_ADDR != 0 { 0 } else { hold.start() };
        let key = [hold.region().key, (bytes.addr() - origin) as u64];
        let holds = self.exposed.entry(key).or_default();
        holds.insert(holds.partition_point(|(len, _)| *len <= bytes.len()), (bytes.len(), hold));
        key
    }

    /// A completion, given the address of its operation's context.
    fn complete(&mut self, context: usize, result: Result<usize, Code>) -> Completion {
        let index = context.wrapping_sub(self.contexts.as_ptr().addr()) / size_of::<abi::Context>();
        let operation = self.locals.get_mut(index).map(|local| {
            *local = None;
            index as u32
        });
        Completion { operation, result }
    }

    #[cold]
    fn take_error(&mut self) -> Option<Completion> {
        let (queue, mut entry) = (&self.port.completions, abi::ErrorEntry::default());
        // SAFETY: there is room for one entry.
        let count = unsafe { (queue.ops.readerr)(queue.raw(), &mut entry, 0) };
        (count > 0).then(|| self.complete(entry.op_context, Err(Code(entry.err.abs()))))
    }
}

fn addresses_of(bytes: *const [u8]) -> Range<usize> {
    bytes.addr()..bytes.addr() + bytes.len()
}

fn descriptor(region: &Option<Registration>) -> *mut c_void {
    region.as_ref().map_or(ptr::null_mut(), |hold| hold.region().mem_desc)
}

fn started(status: isize) -> Result<bool, Code> {
    match -status as i32 {
        0 => Ok(true),
        libc::EAGAIN => Ok(false),
        code => Err(Code(code)),
    }
}

// SAFETY: each operation is libfabric's of the same name, on the same bytes. The provider was asked
// to keep sends in order, and to manage its resources.
unsafe impl Endpoint for FabricEndpoint {
    fn sizes(&self) -> Sizes {
        self.port.sizes
    }

    /// When two ranks connect to each other at once, `tcp` may take the request that has lost for that
    /// of a restarted peer. It then drops the connection that has won, with what has been sent on it.
    /// `net` is its older name. Beneath `ofi_rxm` it makes no connections of its own accord.
    fn needs_handshake(&self) -> bool {
        ["tcp", "net"].contains(&&*self.port.provider)
    }

    fn pin(&mut self, start: *mut u8, len: usize) -> Result<(), Code> {
        let slots = ptr::slice_from_raw_parts(start, len);
        self.pinned = self.register_local(slots, abi::SEND | abi::RECV)?;
        Ok(())
    }

    fn inject(&mut self, peer: u32, bytes: &[u8]) -> Result<bool, Code> {
        let (to, endpoint) = (self.address(peer)?, &self.port.endpoint);
        // SAFETY: the bytes are copied before the call returns.
        started(unsafe { (endpoint.msg.inject)(endpoint.raw(), bytes.as_ptr(), bytes.len(), to) })
    }

    unsafe fn send(&mut self, operation: u32, peer: u32, bytes: *const [u8]) -> Result<bool, Code> {
        let (to, endpoint) = (self.address(peer)?, &self.port.endpoint);
        let (region, context) = (descriptor(&self.pinned), self.context(operation));
        // SAFETY: the caller's contract, and no other operation has the context.
        started(unsafe {
            (endpoint.msg.send)(endpoint.raw(), bytes.cast(), bytes.len(), region, to, context)
        })
    }

    unsafe fn receive(&mut self, operation: u32, into: *mut [u8]) -> Result<bool, Code> {
        let (endpoint, from) = (&self.port.endpoint, abi::ADDR_UNSPEC);
        let (region, context) = (descriptor(&self.pinned), self.context(operation));
        // SAFETY: as in `send`.
        started(unsafe {
            (endpoint.msg.recv)(endpoint.raw(), into.cast(), into.len(), region, from, context)
        })
    }

    fn expose(&mut self, bytes: *const [u8]) -> Option<Key> {
        let hold = self.register(bytes, abi::REMOTE_READ).ok()?;
        Some(self.note_exposed(bytes, hold))
    }

    fn expose_writable(&mut self, bytes: *mut [u8]) -> Option<Key> {
        let access = self.port.writes.then_some(abi::REMOTE_READ | abi::REMOTE_WRITE)?;
        let region = self.port.register(bytes, access).ok()?;
        Some(self.note_exposed(bytes, Hold::alone(region, addresses_of(bytes))))
    }

    fn withdraw(&mut self, key: Key) {
        if let Some(regions) = self.exposed.get_mut(&key) {
            // A key does not say which has ended. If the longest goes first, those that are left
            // never vouch for more bytes than are still in use.
            regions.pop();
            if regions.is_empty() {
                self.exposed.remove(&key);
            }
        }
    }

    unsafe fn read(
        &mut self,
        operation: u32,
        peer: u32,
        ([key, start], offset): (Key, usize),
        into: *mut [u8],
    ) -> Result<bool, Code> {
        let destination = self.register_local(into, abi::READ)?;
        let (from, endpoint) = (self.address(peer)?, &self.port.endpoint);
        // SAFETY: as in `send`. The destination stays registered until the completion.
        let started = started(unsafe {
            (endpoint.rma.read)(
                endpoint.raw(),
                into.cast(),
                into.len(),
                descriptor(&destination),
                from,
                start.wrapping_add(offset as u64),
                key,
                self.context(operation),
            )
        })?;
        self.locals[operation as usize] = destination.filter(|_| started);
        Ok(started)
    }

    unsafe fn write(
        &mut self,
        operation: u32,
        peer: u32,
        ([key, start], offset): (Key, usize),
        from: *const [u8],
    ) -> Result<bool, Code> {
        if !self.port.writes {
            return Err(Code(libc::ENOSYS));
        }
        let (source, len) = (self.register_local(from, abi::WRITE)?, from.len());
        let local = libc::iovec { iov_base: from.cast_mut().cast(), iov_len: len };
        let remote = abi::RemoteRange { addr: start.wrapping_add(offset as u64), len, key };
        let mut region = descriptor(&source);
        let message = abi::RemoteMessage {
            msg_iov: &local,
            desc: &mut region,
            iov_count: 1,
            addr: self.address(peer)?,
            rma_iov: &remote,
            rma_iov_count: 1,
            context: self.context(operation),
            data: 0,
        };
        let (endpoint, flags) = (&self.port.endpoint, abi::COMPLETION | abi::DELIVERY_COMPLETE);
        // SAFETY: as in `read`. The provider keeps no pointer to the message or its ranges, because
        // the mode FI_ASYNC_IOV was not offered to it.
        let started = started(unsafe { (endpoint.rma.writemsg)(endpoint.raw(), &message, flags) })?;
        self.locals[operation as usize] = source.filter(|_| started);
        Ok(started)
    }

    fn poll(&mut self, completions: &mut [Completion]) -> usize {
        let (queue, mut entries) = (&self.port.completions, [abi::Entry::default(); 16]);
        let most = entries.len().min(completions.len());
        // SAFETY: there is room for that many entries.
        let count = unsafe { (queue.ops.read)(queue.raw(), entries.as_mut_ptr(), most) };
        let failure = match -count as i32 {
            ..=0 => {
                for (completion, entry) in completions.iter_mut().zip(&entries[..count as usize]) {
                    *completion = self.complete(entry.op_context, Ok(entry.len));
                }
                return count as usize;
            }
            libc::EAGAIN | libc::EINTR => None,
            abi::EAVAIL => self.take_error(),
            code => Some(Completion { operation: None, result: Err(Code(code)) }),
        };
        completions.iter_mut().zip(failure).map(|(to, failure)| *to = failure).count()
    }
}
