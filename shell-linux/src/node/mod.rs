//! The ranks of one node: their shared region, and reading each other's buffers.

mod identity;
pub(crate) mod neighbour;
mod numa;
mod windows;

use std::ops::Range;
use std::os::fd::{AsRawFd, RawFd};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::Instant;

use rondo_core::runtime::NodeWords;
use rondo_core::seam::{Fetch, Key, NodeMemory, RemoteCopy};
use rondo_core::settings::{Bind, Settings};
use rondo_core::shm::{Bell, Host, Layout, SharedMemory};

pub(crate) use self::identity::ProcessIdentity;
use self::neighbour::Neighbour;
use self::windows::Windows;
use crate::job::Job;
use crate::memory::{self, page};
use crate::node_buffer;
use crate::oversubscription::{HomeCpu, NodeLoad};
use crate::start::StartError;
use crate::wait::{self, Futex};

/// The start of the node's region.
#[repr(C, align(128))]
struct RegionHeader {
    sleepers: AtomicU32,
    spare: [SpareLine; 9],
    notices: Notices,
    /// The shared pointers of files. Further files keep theirs in the engine.
    words: [AtomicU64; 256],
    /// How much of the file past the region has been given out for large windows.
    extended: AtomicU64,
}

/// Where the parts of a node's region begin. The identities follow the header.
struct Parts {
    layout: Layout,
    rings_at: usize,
    buffers_at: usize,
}

impl Parts {
    fn new(layout: Layout, ranks: u32) -> Self {
        let identities = ranks as usize * size_of::<ProcessIdentity>();
        let rings_at = (size_of::<RegionHeader>() + identities).next_multiple_of(page());
        Self { layout, rings_at, buffers_at: (rings_at + layout.bytes()).next_multiple_of(page()) }
    }
}

/// Which of some numbered notices have been printed, so that each is printed once.
#[derive(Default)]
pub struct Notices([AtomicU64; 16]);

impl Notices {
    /// Whether this is the first time that `notice`, which is below 1,024, is asked about.
    pub fn is_new(&self, notice: usize) -> bool {
        let bit = 1 << (notice % 64);
        self.0[notice / 64].fetch_or(bit, Ordering::Relaxed) & bit == 0
    }
}

/// A cache line that all the node's ranks share and Rondo does not use, for timing the hardware.
#[repr(align(128))]
pub struct SpareLine(pub AtomicU64);

/// The second word of a key says what the first is: an address, an offset among the node buffers, or
/// one in the node's file.
const AT_ADDRESS: u64 = 0;
const IN_NODE_BUFFER: u64 = 1;
const IN_EXTENSION: u64 = 2;

/// What Linux does for the shared-memory transport.
pub struct LinuxHost {
    header: &'static RegionHeader,
    load: NodeLoad,
    /// The node buffers of all ranks.
    buffers: NonNull<[u8]>,
    /// The size of each rank's part of them, and how much of each has been opened here, for what.
    part: usize,
    opened: Vec<(usize, i32)>,
    windows: Windows,
    identities: &'static [ProcessIdentity],
    /// The peers after the node's own ranks, which belong to other jobs.
    neighbours: Vec<Option<Neighbour>>,
    file: RawFd,
    /// Whether each peer's memory can be read, once that has been tried.
    readable: Vec<Option<bool>>,
    epoch: Instant,
}

/// Maps the node's region: its header, the identities, the rings, and the node buffers.
pub(crate) fn attach(
    job: &Job,
    settings: &Settings,
    rank: u32,
    ranks: u32,
) -> Result<(SharedMemory<LinuxHost>, Futex), StartError> {
    let layout = Layout::new(ranks, &settings.protocol).ok_or(StartError::TooManyRanks(ranks))?;
    let identities_at = size_of::<RegionHeader>();
    let Parts { rings_at, buffers_at, .. } = Parts::new(layout, ranks);
    let part = memory::node_buffer_bytes(&settings.memory, ranks);
    let (shared, file) = job.share(buffers_at, ranks as usize * part)?;
    let file = &*Box::leak(Box::new(file));
    let own_at = buffers_at + rank as usize * part;
    if let Some(home) = numa::home() {
        for bytes in layout.incoming(rank) {
            numa::prefer(home, shared, rings_at + bytes.start..rings_at + bytes.end);
        }
        numa::prefer(home, shared, own_at..own_at + part);
    }
    // SAFETY: the region is zeroed, page-aligned and never unmapped. The first two parts hold only
    // atomics, and other ranks write this one's node buffers only where it has given them out.
    let (header, identities, rings, buffers) = unsafe {
        let own = NonNull::slice_from_raw_parts(shared.add(own_at), part);
        node_buffer::adopt(own, (file, own_at), &settings.memory);
        (
            shared.cast::<RegionHeader>().as_ref(),
            NonNull::slice_from_raw_parts(
                shared.add(identities_at).cast::<ProcessIdentity>(),
                ranks as usize,
            )
            .as_ref(),
            shared.add(rings_at),
            NonNull::slice_from_raw_parts(shared.add(buffers_at), ranks as usize * part),
        )
    };
    identities[rank as usize].publish();
    if ranks > 1 {
        allow_readers(settings);
    }
    let load = NodeLoad::new(&header.sleepers, ranks, job.cores());
    let home = HomeCpu::new(rank, job.cores()).filter(|_| settings.job.bind == Bind::Auto);
    let mut opened = vec![(0, libc::PROT_NONE); ranks as usize];
    // The rank's own arena opens what it gives out.
    opened[rank as usize] = (part, libc::PROT_READ | libc::PROT_WRITE);
    let node = LinuxHost {
        header,
        load,
        buffers,
        part,
        opened,
        windows: Windows::new(file, (buffers_at + ranks as usize * part) as u64, &header.extended),
        identities,
        neighbours: Vec::new(),
        file: file.as_raw_fd(),
        readable: vec![None; ranks as usize],
        epoch: Instant::now(),
    };
    let storage = memory::reserve(SharedMemory::<LinuxHost>::storage_bytes(&layout))
        .map_err(StartError::Memory)?;
    // SAFETY: every rank of the node attaches once, with the same settings, to this zeroed region.
    let (transport, bells) = unsafe {
        (
            SharedMemory::new(rings, &layout, rank, &settings.protocol, storage, node)?,
            (layout.bell(rings, rank), layout.helper_bell(rings, rank)),
        )
    };
    Ok((transport, Futex::new(bells, load, home, &settings.protocol)))
}

/// Yama, where it exists, lets only a process's ancestors read its memory. Pulls and windows need the other
/// children of the launcher to do so. Whoever asks for single copies gets them under any wrapper.
fn allow_readers(settings: &Settings) {
    let ancestor = match (settings.protocol.single_copy_min, std::os::unix::process::parent_id()) {
        (Some(_), _) => libc::PR_SET_PTRACER_ANY,
        (None, parent @ 2..)
            if settings.progress.pull_min.or(settings.windows.window_copy_min).is_some() =>
        {
            parent.into()
        }
        (None, _) => return,
    };
    // SAFETY: it changes only who may read this process.
    unsafe { libc::prctl(libc::PR_SET_PTRACER, ancestor) };
}

impl LinuxHost {
    /// Nine lines, because the time of a hop depends a little on the line's address.
    pub fn spare_lines(&self) -> &'static [SpareLine] {
        &self.header.spare
    }

    pub(crate) fn notices(&self) -> &'static Notices {
        &self.header.notices
    }

    /// The descriptor of the node's region, and the identity in it of the node's rank `rank`.
    pub(crate) fn seen_from_outside(&self, rank: u32) -> (RawFd, &'static ProcessIdentity) {
        (self.file, &self.identities[rank as usize])
    }

    pub(crate) fn words(&self) -> NodeWords {
        &self.header.words
    }

    /// Where a buffer lies among the node buffers, if it does.
    fn offset_of(&self, start: *const u8, len: usize) -> Option<usize> {
        let offset = start.addr().wrapping_sub(self.buffers.addr().get());
        (len <= self.buffers.len().checked_sub(offset)?).then_some(offset)
    }

    /// Has the kernel copy to or from an address of `peer`. After a failure it is not asked again.
    unsafe fn copy_by_kernel(&mut self, peer: u32, copy: &RemoteCopy) -> bool {
        let own = || &self.identities[peer as usize];
        let identity = self.neighbour(peer).map_or_else(own, Neighbour::identity);
        // SAFETY: the caller gives both ranges.
        let is_done = self.readable[peer as usize].unwrap_or_else(|| identity.is_reachable())
            && unsafe { identity.copy(copy) };
        self.readable[peer as usize] = Some(is_done);
        is_done
    }

    /// The address of `len` bytes at `offset` among the node buffers, if they are in one rank's
    /// part. It need not be the rank that has named them, which may have them from a shared window.
    fn open(&mut self, offset: usize, len: usize, access: i32) -> Option<NonNull<u8>> {
        let owner = offset.checked_div(self.part)?;
        let (part_at, opened) = (owner * self.part, self.opened.get_mut(owner)?);
        let end = (offset - part_at).checked_add(len).filter(|end| *end <= self.part)?;
        let wider = (end.next_power_of_two().min(self.part).max(opened.0), access | opened.1);
        // SAFETY: the bytes lie in one part, and no access is taken away.
        unsafe {
            if wider != *opened {
                memory::protect(self.buffers.cast().add(part_at), wider.0, wider.1)
                    .then(|| *opened = wider)?;
            }
            Some(self.buffers.cast::<u8>().add(offset))
        }
    }
}

// SAFETY: a fetch or a pull writes only the bytes that it is given.
unsafe impl Host for LinuxHost {
    fn wake(&self, peer: u32, bell: &Bell) {
        match self.neighbour(peer) {
            Some(neighbour) => neighbour.with_load(|load| wait::wake(load, bell)),
            None => wait::wake(self.load, bell),
        }
    }

    fn wake_helper(&self, _peer: u32, bell: &Bell) {
        wait::wake_all(bell);
    }

    fn is_crowded(&self) -> bool {
        self.load.lacks_cores()
    }

    fn now(&self) -> Option<u64> {
        Some(self.epoch.elapsed().as_nanos() as u64)
    }

    fn populate(&self, start: NonNull<u8>, len: usize) {
        let skew = start.addr().get() % page();
        // SAFETY: the pages lie in the node's region, and the advice changes none of their bytes.
        // If the kernel refuses it, they are mapped one by one as they are touched.
        unsafe {
            libc::madvise(start.as_ptr().sub(skew).cast(), len + skew, libc::MADV_POPULATE_WRITE)
        };
    }

    fn is_mapped(&self, peer: u32, start: *const u8, len: usize) -> bool {
        self.offset_of(start, len).is_some() && (peer as usize) < self.identities.len()
    }

    fn expose(&mut self, peer: u32, start: *const u8, len: usize) -> Option<Key> {
        let elsewhere = [start.expose_provenance() as u64, AT_ADDRESS];
        let offset = self.offset_of(start, len).filter(|_| self.is_mapped(peer, start, len));
        Some(offset.map_or(elsewhere, |offset| [offset as u64, IN_NODE_BUFFER]))
    }

    unsafe fn fetch(&mut self, peer: u32, key: Key, into: Option<*mut u8>, len: usize) -> Fetch {
        if key[1] == IN_NODE_BUFFER {
            return self
                .open(key[0] as usize, len, libc::PROT_READ)
                .map_or(Fetch::Failed, |start| Fetch::Mapped(start.as_ptr()));
        }
        let copy = into.map(|into| RemoteCopy::new(false, (key, 0), into, len));
        // SAFETY: the caller's contract.
        let read = copy.is_some_and(|copy| unsafe { self.copy_by_kernel(peer, &copy) });
        if read { Fetch::Done } else { Fetch::Failed }
    }

    unsafe fn pull(&mut self, peer: u32, key: Key, range: Range<usize>, into: *mut u8) -> bool {
        let copy = RemoteCopy::new(false, (key, range.start as u64), into, range.len());
        // SAFETY: the caller's contract. Node buffers are fetched instead, being mapped.
        key[1] != IN_NODE_BUFFER && unsafe { self.copy_by_kernel(peer, &copy) }
    }

    fn node_memory(&mut self) -> Option<&mut dyn NodeMemory> {
        Some(self)
    }
}
