//! The ranks of one node: their shared region, and reading each other's buffers.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::Instant;

use rondo_core::runtime::NodeWords;
use rondo_core::seam::{Fetch, Key};
use rondo_core::settings::{Bind, Settings};
use rondo_core::shm::{Bell, Host, Layout, SharedMemory};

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

/// The second word of a key, when the first is an offset among the node buffers and not an address.
const IN_NODE_BUFFER: u64 = 1;

/// How to read a rank's memory. A process id means another process in another PID namespace, so a
/// reader first checks that it finds the secret where the rank says it is.
#[repr(C)]
struct ProcessIdentity {
    process: AtomicU64,
    secret: AtomicU64,
    secret_at: AtomicU64,
}

static SECRET: AtomicU64 = AtomicU64::new(0);

/// What Linux does for the shared-memory transport.
pub struct LinuxHost {
    header: &'static RegionHeader,
    load: NodeLoad,
    /// The node buffers of all ranks.
    buffers: NonNull<[u8]>,
    /// The size of each rank's part of them, and how much of each part has been made readable here.
    part: usize,
    opened: Vec<usize>,
    identities: &'static [ProcessIdentity],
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
    let rings_at =
        (identities_at + ranks as usize * size_of::<ProcessIdentity>()).next_multiple_of(page());
    let buffers_at = (rings_at + layout.bytes()).next_multiple_of(page());
    let part = memory::node_buffer_bytes(&settings.memory, ranks);
    let (shared, file) = job.share(buffers_at, ranks as usize * part)?;
    // SAFETY: the region is zeroed, page-aligned and never unmapped. The first two parts hold only
    // atomics, and no other rank writes this one's node buffers.
    let (header, identities, rings, buffers) = unsafe {
        let own_at = buffers_at + rank as usize * part;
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
    let node = LinuxHost {
        header,
        load,
        buffers,
        part,
        opened: vec![0; ranks as usize],
        identities,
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

/// Yama, where it exists, lets only a process's ancestors read its memory. Pulls need the other
/// children of the launcher to do so. Whoever asks for single copies gets them under any wrapper.
fn allow_readers(settings: &Settings) {
    let ancestor = match (settings.protocol.single_copy_min, std::os::unix::process::parent_id()) {
        (Some(_), _) => libc::PR_SET_PTRACER_ANY,
        (None, parent @ 2..) if settings.progress.pull_min.is_some() => parent.into(),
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

    pub(crate) fn words(&self) -> NodeWords {
        &self.header.words
    }

    /// Where a buffer lies among the node buffers, if it does.
    fn offset_of(&self, start: *const u8, len: usize) -> Option<usize> {
        let offset = start.addr().wrapping_sub(self.buffers.addr().get());
        (len <= self.buffers.len().checked_sub(offset)?).then_some(offset)
    }

    /// Has the kernel copy `len` bytes from an address of `peer`. After a failure it is not asked again.
    unsafe fn read(&mut self, peer: u32, from: u64, into: *mut u8, len: usize) -> bool {
        let (identity, readable) =
            (&self.identities[peer as usize], &mut self.readable[peer as usize]);
        // SAFETY: the caller gives `len` writable bytes.
        let read = readable.unwrap_or_else(|| identity.is_reachable())
            && unsafe { identity.read(from, into, len) };
        *readable = Some(read);
        read
    }

    /// The address of `len` bytes at `offset` among the node buffers, if they are `peer`'s.
    fn open(&mut self, peer: u32, offset: usize, len: usize) -> Option<*const u8> {
        let part_at = peer as usize * self.part;
        let end = offset.checked_sub(part_at)?.checked_add(len).filter(|end| *end <= self.part)?;
        let opened = &mut self.opened[peer as usize];
        // SAFETY: the bytes lie in a peer's part, which this rank only ever reads.
        unsafe {
            if end > *opened {
                let wider = end.next_power_of_two().min(self.part);
                memory::protect(self.buffers.cast().add(part_at), wider, libc::PROT_READ)
                    .then(|| *opened = wider)?;
            }
            Some(self.buffers.cast::<u8>().add(offset).as_ptr())
        }
    }
}

impl ProcessIdentity {
    /// Peers read this only after a packet from this rank, which orders it.
    fn publish(&self) {
        SECRET.store(RandomState::new().hash_one(0) | 1, Ordering::Relaxed);
        self.process.store(std::process::id().into(), Ordering::Relaxed);
        self.secret.store(SECRET.load(Ordering::Relaxed), Ordering::Relaxed);
        self.secret_at.store(SECRET.as_ptr().expose_provenance() as u64, Ordering::Relaxed);
    }

    fn is_reachable(&self) -> bool {
        let mut secret = 0;
        // SAFETY: `secret` has 8 bytes.
        let read = unsafe {
            self.read(self.secret_at.load(Ordering::Relaxed), (&raw mut secret).cast(), 8)
        };
        read && self.secret.load(Ordering::Relaxed) == secret
    }

    /// One system call moves a little under 2 GiB at most.
    unsafe fn read(&self, from: u64, into: *mut u8, len: usize) -> bool {
        let mut done = 0;
        while done < len {
            let local =
                libc::iovec { iov_base: into.wrapping_add(done).cast(), iov_len: len - done };
            let remote =
                libc::iovec { iov_base: (from as usize + done) as *mut libc::c_void, ..local };
            // SAFETY: the caller gives `len` writable bytes, and the kernel checks the other side.
            match unsafe {
                libc::process_vm_readv(
                    self.process.load(Ordering::Relaxed) as i32,
                    &local,
                    1,
                    &remote,
                    1,
                    0,
                )
            } {
                ..=0 => return false,
                read => done += read as usize,
            }
        }
        true
    }
}

// SAFETY: a fetch or a pull writes only the bytes that it is given.
unsafe impl Host for LinuxHost {
    fn wake(&self, _peer: u32, bell: &Bell) {
        wait::wake(self.load, bell);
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

    fn is_mapped(&self, _peer: u32, start: *const u8, len: usize) -> bool {
        self.offset_of(start, len).is_some()
    }

    fn expose(&mut self, _peer: u32, start: *const u8, len: usize) -> Option<Key> {
        let elsewhere = [start.expose_provenance() as u64, 0];
        Some(self.offset_of(start, len).map_or(elsewhere, |offset| [offset as u64, IN_NODE_BUFFER]))
    }

    unsafe fn fetch(&mut self, peer: u32, key: Key, into: Option<*mut u8>, len: usize) -> Fetch {
        if key[1] == IN_NODE_BUFFER {
            return self.open(peer, key[0] as usize, len).map_or(Fetch::Failed, Fetch::Mapped);
        }
        // SAFETY: the caller's contract.
        let read = into.is_some_and(|into| unsafe { self.read(peer, key[0], into, len) });
        if read { Fetch::Done } else { Fetch::Failed }
    }

    unsafe fn pull(&mut self, peer: u32, key: Key, range: Range<usize>, into: *mut u8) -> bool {
        // SAFETY: the caller's contract. Node buffers are fetched instead, being mapped.
        key[1] != IN_NODE_BUFFER
            && unsafe { self.read(peer, key[0] + range.start as u64, into, range.len()) }
    }
}
