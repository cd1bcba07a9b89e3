//! The window seams: ways into a peer's memory that need nothing from the peer.
//!
//! Both are optional. Without them, a window's operations travel as packets.

use core::ptr::NonNull;

use super::Key;

/// A contiguous put or get.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RemoteCopy {
    /// Whether the bytes go to the peer, or come from it.
    pub is_put: bool,
    /// Names the peer's memory.
    pub key: Key,
    /// Where in that memory the bytes begin.
    pub offset: u64,
    /// Where they begin in this rank's memory.
    pub local: *mut u8,
    /// How many there are.
    pub len: usize,
}

impl RemoteCopy {
    /// A put if `is_put`, and otherwise a get.
    pub fn new(is_put: bool, (key, offset): (Key, u64), local: *mut u8, len: usize) -> Self {
        Self { is_put, key, offset, local, len }
    }
}

/// The memory of the ranks of one node, which are numbered by
/// [`Transport::node_rank`](super::Transport::node_rank). No method waits for another rank.
///
/// # Safety
/// A mapping must be the same memory as its owner's, so that atomic instructions on it exclude each
/// other. A copy must touch only the bytes that it was given.
pub unsafe trait NodeMemory {
    /// Memory that the node's other ranks can map, aligned to 64 bytes. Without it, a window lies in
    /// the rank's `object_memory`.
    fn allocate(&mut self, _len: usize) -> Option<NonNull<u8>> {
        None
    }

    /// Gives back what [`NodeMemory::allocate`] gave.
    ///
    /// # Safety
    /// No rank uses the bytes again.
    unsafe fn free(&mut self, _start: NonNull<u8>, _len: usize) {}

    /// Names any bytes of this rank's to the others. A dynamic window names the whole address space,
    /// as `usize::MAX` bytes at null.
    fn key(&self, start: *mut u8, len: usize) -> Key;

    /// The bytes that `rank` has named, for loads and stores, until [`NodeMemory::unmap`].
    fn map(&mut self, rank: u32, key: Key, len: usize) -> Option<NonNull<u8>>;

    /// Ends what [`NodeMemory::map`] began. The owner may have freed the bytes already.
    ///
    /// # Safety
    /// This rank does not use the mapping again.
    unsafe fn unmap(&mut self, _start: NonNull<u8>, _len: usize) {}

    /// Copies to or from bytes that `rank` has named, and says whether it could. If not, it may have
    /// copied some, and they all travel as packets.
    ///
    /// # Safety
    /// Both ranges are valid.
    unsafe fn copy(&mut self, _rank: u32, _copy: &RemoteCopy) -> bool {
        false
    }
}

/// A network's remote reads and writes. Peers are numbered as in its transport.
///
/// # Safety
/// A copy must touch only the bytes that it was given, and none after its end has been reported.
pub unsafe trait NetworkMemory {
    /// Lets every peer read and write these bytes, until [`NetworkMemory::unregister`].
    fn register(&mut self, start: *mut u8, len: usize) -> Option<Key>;

    /// This rank now has a window that peers reach through the network, or no longer has any. While
    /// it has, their copies and packets should be served at once, even if the rank is away from MPI.
    fn expect_access(&mut self, _is_expected: bool) {}

    /// Ends a registration.
    fn unregister(&mut self, key: Key);

    /// Starts a copy, or returns false if it cannot do so now.
    /// [`Transport::fetched`](super::Transport::fetched) reports `token` once the bytes are in their
    /// place: for a put, that is in the peer's memory.
    ///
    /// # Safety
    /// Both ranges stay valid until then.
    unsafe fn start(&mut self, peer: u32, copy: &RemoteCopy, token: u32) -> bool;
}
