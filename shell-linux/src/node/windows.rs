//! The memory of windows, which the ranks of a node map from each other.
//!
//! A small window lies in its rank's node buffers, which costs no mapping and usually no system
//! call. A large one is an *extension* of the node's file, so that no setting bounds its size.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicU64, Ordering};

use rondo_core::seam::{Key, NodeMemory, RemoteCopy};

use super::{AT_ADDRESS, IN_EXTENSION, IN_NODE_BUFFER, LinuxHost};
use crate::memory::{self, page};
use crate::node_buffer::NodeBytes;

/// From this size, a window is an extension. A fork copies the node buffers, and not these.
const EXTENSION_MIN: usize = 32 << 20;

pub(super) struct Windows {
    file: &'static File,
    /// The size of the node's region, and how much of the file past that has been given out.
    region: u64,
    extended: &'static AtomicU64,
    /// By their addresses.
    buffers: BTreeMap<usize, NodeBytes>,
    mappings: BTreeMap<usize, Mapping>,
}

/// Whole pages of the file.
#[derive(Clone, Copy)]
struct Mapping {
    offset: u64,
    len: usize,
}

impl Windows {
    pub fn new(file: &'static File, region: u64, extended: &'static AtomicU64) -> Self {
        Self { file, region, extended, buffers: BTreeMap::new(), mappings: BTreeMap::new() }
    }

    /// Offsets are never reused. The file ends one byte into a spare page, which tells a rank that is
    /// still starting that the size is not that of a region.
    fn extend(&mut self, len: usize) -> Option<NonNull<u8>> {
        let pages = (len <= memory::capacity()).then(|| len.next_multiple_of(page()) + page())?;
        let offset = self.region + self.extended.fetch_add(pages as u64, Ordering::Relaxed);
        memory::lengthen(self.file, offset + (pages - page()) as u64 + 1).ok()?;
        self.map(offset, pages)
    }

    fn map(&mut self, at: u64, len: usize) -> Option<NonNull<u8>> {
        let skew = at as usize % page();
        let (offset, len) = (at - skew as u64, (skew + len).next_multiple_of(page()));
        let (access, file) = (libc::PROT_READ | libc::PROT_WRITE, self.file.as_raw_fd());
        // SAFETY: a mapping at an address of the kernel's choice replaces nothing.
        let start = unsafe {
            libc::mmap(ptr::null_mut(), len, access, libc::MAP_SHARED, file, offset as _)
        };
        let start = NonNull::new(start.cast::<u8>()).filter(|_| start != libc::MAP_FAILED)?;
        // A core dump would commit every page.
        // SAFETY: the advice changes no contents, and the skew is within the mapping.
        unsafe {
            libc::madvise(start.as_ptr().cast(), len, libc::MADV_DONTDUMP);
            self.mappings.insert(start.addr().get(), Mapping { offset, len });
            Some(start.add(skew))
        }
    }

    /// Ends the mapping that `map` gave this address for, if it did.
    unsafe fn unmap(&mut self, start: NonNull<u8>, discards: bool) {
        // SAFETY: the address is in the mapping's first page, which the caller does not use again.
        unsafe {
            let start = start.sub(start.addr().get() % page());
            if let Some(Mapping { len, .. }) = self.mappings.remove(&start.addr().get()) {
                if discards {
                    memory::discard(start, len, libc::MADV_REMOVE);
                }
                libc::munmap(start.as_ptr().cast(), len);
            }
        }
    }

    /// Where some bytes lie in the file, if they are in an extension.
    fn offset_of(&self, start: *const u8, len: usize) -> Option<u64> {
        let (first, mapping) = self.mappings.range(..=start.addr()).next_back()?;
        let skipped = start.addr() - first;
        (len <= mapping.len.checked_sub(skipped)?).then_some(mapping.offset + skipped as u64)
    }
}

// SAFETY: all mappings are shared ones of the node's file, and a copy is the kernel's.
unsafe impl NodeMemory for LinuxHost {
    fn allocate(&mut self, len: usize) -> Option<NonNull<u8>> {
        let Some(mut bytes) = (len < EXTENSION_MIN).then(|| NodeBytes::new(len)).flatten() else {
            return self.windows.extend(len);
        };
        let start = NonNull::new(bytes.as_mut_ptr())?;
        self.windows.buffers.insert(start.addr().get(), bytes);
        Some(start)
    }

    unsafe fn free(&mut self, start: NonNull<u8>, _len: usize) {
        if self.windows.buffers.remove(&start.addr().get()).is_none() {
            // SAFETY: the caller's contract.
            unsafe { self.windows.unmap(start, true) }
        }
    }

    fn key(&self, start: *mut u8, len: usize) -> Key {
        match (self.offset_of(start, len), self.windows.offset_of(start, len)) {
            (Some(offset), _) => [offset as u64, IN_NODE_BUFFER],
            (_, Some(offset)) => [offset, IN_EXTENSION],
            _ => [start.expose_provenance() as u64, AT_ADDRESS],
        }
    }

    fn map(&mut self, _rank: u32, [place, kind]: Key, len: usize) -> Option<NonNull<u8>> {
        match kind {
            IN_NODE_BUFFER => self.open(place as usize, len, libc::PROT_READ | libc::PROT_WRITE),
            IN_EXTENSION => self.windows.map(place, len),
            _ => None,
        }
    }

    unsafe fn unmap(&mut self, start: NonNull<u8>, _len: usize) {
        // SAFETY: the caller's contract.
        unsafe { self.windows.unmap(start, false) }
    }

    unsafe fn copy(&mut self, rank: u32, copy: &RemoteCopy) -> bool {
        // SAFETY: the caller's contract.
        copy.key[1] == AT_ADDRESS && unsafe { self.copy_by_kernel(rank, copy) }
    }
}
