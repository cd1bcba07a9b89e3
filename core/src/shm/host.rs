//! What the transport asks of its shell.

use core::ops::Range;
use core::ptr::NonNull;

use super::Bell;
use crate::seam::{Fetch, Key, NodeMemory};

/// What the shared-memory transport asks of its shell. Ranks are numbered within the node.
///
/// The defaults suit ranks that never sleep and cannot read each other's buffers.
///
/// # Safety
/// As for [`Transport`](crate::seam::Transport), whose methods of the same names these are.
pub unsafe trait Host {
    /// `peer` had announced a sleep on `bell`, which has just been rung: end the sleep.
    fn wake(&self, _peer: u32, _bell: &Bell) {}

    /// The bell of the helper of `peer` has been rung: end its rest.
    fn wake_helper(&self, _peer: u32, _bell: &Bell) {}

    /// A clock in nanoseconds, for timing one cache miss. Without one, no peer counts as far.
    fn now(&self) -> Option<u64> {
        None
    }

    /// Whether more ranks are awake than there are cores.
    fn is_crowded(&self) -> bool {
        false
    }

    /// A cell has cost this rank a fence. The simulator counts them.
    #[doc(hidden)]
    #[inline(always)]
    fn note_fence(&self) {}

    /// This rank is about to use all of these shared bytes, which are cheaper to map in one go.
    fn populate(&self, _start: NonNull<u8>, _len: usize) {}

    /// See [`Transport::is_mapped`](crate::seam::Transport::is_mapped).
    fn is_mapped(&self, _peer: u32, _start: *const u8, _len: usize) -> bool {
        false
    }

    /// See [`Transport::expose`](crate::seam::Transport::expose).
    fn expose(&mut self, _peer: u32, _start: *const u8, _len: usize) -> Option<Key> {
        None
    }

    /// See [`Transport::fetch`](crate::seam::Transport::fetch). The transfer ends before this returns.
    ///
    /// # Safety
    /// As for [`Transport::fetch`](crate::seam::Transport::fetch).
    unsafe fn fetch(
        &mut self,
        _peer: u32,
        _key: Key,
        _into: Option<*mut u8>,
        _len: usize,
    ) -> Fetch {
        Fetch::Failed
    }

    /// See [`Transport::pull`](crate::seam::Transport::pull).
    ///
    /// # Safety
    /// As for that.
    unsafe fn pull(&mut self, _peer: u32, _key: Key, _range: Range<usize>, _into: *mut u8) -> bool {
        false
    }

    /// See [`Transport::node_memory`](crate::seam::Transport::node_memory).
    fn node_memory(&mut self) -> Option<&mut dyn NodeMemory> {
        None
    }
}

/// The host for ranks that never sleep and share one address space, where the single-copy
/// protocol is a plain copy.
#[derive(Debug)]
pub struct OneAddressSpace(pub(super) ());

impl OneAddressSpace {
    /// # Safety
    /// An address must mean the same on every rank.
    pub unsafe fn new() -> Self {
        Self(())
    }
}

// SAFETY: a key is the address of a buffer that its owner keeps exposed.
unsafe impl Host for OneAddressSpace {
    fn expose(&mut self, _peer: u32, start: *const u8, _len: usize) -> Option<Key> {
        Some([start.expose_provenance() as u64, 0])
    }

    unsafe fn fetch(&mut self, _peer: u32, key: Key, _into: Option<*mut u8>, _len: usize) -> Fetch {
        Fetch::Mapped(core::ptr::with_exposed_provenance(key[0] as usize))
    }

    unsafe fn pull(&mut self, _peer: u32, key: Key, range: Range<usize>, into: *mut u8) -> bool {
        let from = core::ptr::with_exposed_provenance(key[0] as usize + range.start);
        // SAFETY: the caller's contract, and a send's buffer is no receive's.
        unsafe { crate::copy::Copier::default().copy(into, from, range.len()) };
        true
    }

    fn node_memory(&mut self) -> Option<&mut dyn NodeMemory> {
        Some(self)
    }
}

// SAFETY: a key is an address, which means the same memory on every rank.
unsafe impl NodeMemory for OneAddressSpace {
    fn key(&self, start: *mut u8, _len: usize) -> Key {
        [start.expose_provenance() as u64, 0]
    }

    fn map(&mut self, _rank: u32, key: Key, _len: usize) -> Option<NonNull<u8>> {
        NonNull::new(core::ptr::with_exposed_provenance_mut(key[0] as usize))
    }
}
