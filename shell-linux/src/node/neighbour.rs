//! The memory that this process shares with processes of other jobs on its machine.
//!
//! Each opens the other's anonymous files through `/proc`, which the kernel allows only to the same
//! user. So nothing has a name, and memory is freed when the last process unmaps it.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use rondo_core::shm::Layout;

use super::identity::ProcessIdentity;
use super::{LinuxHost, Parts, RegionHeader};
use crate::oversubscription::NodeLoad;

/// A shared mapping, until it is dropped.
pub(crate) struct Mapping(NonNull<[u8]>);

// SAFETY: it is only an address, of memory that other processes change too.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    pub(crate) fn new(file: &File, offset: u64, len: usize) -> io::Result<Self> {
        if file.metadata()?.len() < offset + len as u64 {
            return Err(io::Error::other("the memory is smaller than its owner has said"));
        }
        let (access, file) = (libc::PROT_READ | libc::PROT_WRITE, file.as_raw_fd());
        // SAFETY: a mapping at an address of the kernel's choice replaces nothing, and the advice
        // changes no contents.
        unsafe {
            let start =
                libc::mmap(ptr::null_mut(), len, access, libc::MAP_SHARED, file, offset as _);
            let mapped = NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED);
            let mapped = mapped.ok_or_else(io::Error::last_os_error)?;
            libc::madvise(start, len, libc::MADV_DONTDUMP);
            Ok(Self(NonNull::slice_from_raw_parts(mapped, len)))
        }
    }

    pub(crate) fn start(&self) -> NonNull<u8> {
        self.0.cast()
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: whatever points into it keeps it alive.
        unsafe { libc::munmap(self.0.as_ptr().cast(), self.0.len()) };
    }
}

/// Opens a file that another process has open.
pub(crate) fn open_file_of(process: u32, descriptor: u32) -> io::Result<File> {
    File::options().read(true).write(true).open(format!("/proc/{process}/fd/{descriptor}"))
}

/// The region of another job's node, without its node buffers.
pub(crate) struct OtherRegion {
    mapping: Mapping,
    parts: Parts,
    pub ranks: u32,
    pub cores: u32,
}

impl OtherRegion {
    pub(crate) fn map(file: &File, layout: Layout, (ranks, cores): (u32, u32)) -> io::Result<Self> {
        let parts = Parts::new(layout, ranks);
        Ok(Self { mapping: Mapping::new(file, 0, parts.buffers_at)?, parts, ranks, cores })
    }

    /// The part that belongs to the transport.
    pub(crate) fn rings(&self) -> (NonNull<u8>, &Layout) {
        // SAFETY: it lies in the mapping.
        (unsafe { self.mapping.start().add(self.parts.rings_at) }, &self.parts.layout)
    }
}

/// A rank of such a region.
#[derive(Clone)]
pub(crate) struct Neighbour {
    pub region: Arc<OtherRegion>,
    pub rank: u32,
}

impl Neighbour {
    pub(super) fn identity(&self) -> &ProcessIdentity {
        let start = self.region.mapping.start();
        // SAFETY: the identities follow the header, and hold only atomics.
        unsafe { start.cast::<RegionHeader>().add(1).cast().add(self.rank as usize).as_ref() }
    }

    /// The load on its node, for a moment.
    pub(super) fn with_load(&self, work: impl FnOnce(NodeLoad)) {
        // SAFETY: the header holds only atomics, and the load is not kept beyond the mapping.
        let header = unsafe { self.region.mapping.start().cast::<RegionHeader>().as_ref() };
        work(NodeLoad::new(&header.sleepers, self.region.ranks, self.region.cores));
    }

    /// Whether it is outside MPI by its own will, and so will wake nobody.
    pub(crate) fn has_finished(&self) -> bool {
        self.identity().has_finished()
    }

    /// Whether its process has ended.
    pub(crate) fn has_ended(&self) -> bool {
        match fs::read_to_string(format!("/proc/{}/status", self.identity().process())) {
            Ok(status) => status.contains("State:\tZ"),
            Err(error) => error.kind() == io::ErrorKind::NotFound,
        }
    }
}

impl LinuxHost {
    /// Says who has the number `peer`, which is beyond the node's own ranks.
    pub(crate) fn set_neighbour(&mut self, peer: u32, neighbour: Option<Neighbour>) {
        let peer = peer as usize;
        let index = peer - self.identities.len();
        self.readable.resize(self.readable.len().max(peer + 1), None);
        self.neighbours.resize(self.neighbours.len().max(index + 1), None);
        (self.readable[peer], self.neighbours[index]) = (None, neighbour);
    }

    #[inline]
    pub(super) fn neighbour(&self, peer: u32) -> Option<&Neighbour> {
        self.neighbours.get((peer as usize).checked_sub(self.identities.len())?)?.as_ref()
    }
}
