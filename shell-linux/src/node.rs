//! The ranks of one node: their shared region, and reading each other's buffers.

use std::hash::{BuildHasher, RandomState};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use rondo_core::seam::{Fetch, Key};
use rondo_core::settings::Settings;
use rondo_core::shm::{Bell, Host, Layout, SharedMemory};

use crate::job::Job;
use crate::memory;
use crate::start::StartError;
use crate::wait::{Futex, Sleepers};

const PAGE: usize = 4096;

/// How to read a rank's memory. A process id means another process in another PID namespace, so a
/// reader first checks that it finds the secret where the rank says it is.
#[repr(C)]
struct Identity {
    process: AtomicU64,
    secret: AtomicU64,
    secret_at: AtomicU64,
}

static SECRET: AtomicU64 = AtomicU64::new(0);

/// What Linux does for the shared-memory transport.
pub struct Node {
    sleepers: Sleepers,
    identities: &'static [Identity],
    /// Whether each peer's memory can be read, once that has been tried.
    readable: Vec<Option<bool>>,
}

/// Maps the node's region: a page for the count of sleepers, the identities, and the rings.
pub(crate) fn attach(
    job: &Job,
    settings: &Settings,
    rank: u32,
    ranks: u32,
) -> Result<(SharedMemory<Node>, Futex), StartError> {
    let layout = Layout::new(ranks, &settings.protocol).ok_or(StartError::TooManyRanks(ranks))?;
    let rings_at = (PAGE + ranks as usize * size_of::<Identity>()).next_multiple_of(PAGE);
    let shared = job.share(rings_at + layout.bytes())?;
    // SAFETY: the region is zeroed, page-aligned and never unmapped, and these parts are atomics.
    let (sleepers, identities, rings) = unsafe {
        let identities =
            NonNull::slice_from_raw_parts(shared.add(PAGE).cast::<Identity>(), ranks as usize);
        (Sleepers(shared.cast::<AtomicU32>().as_ref()), identities.as_ref(), shared.add(rings_at))
    };
    identities[rank as usize].publish();
    if settings.protocol.single_copy_min.is_some() {
        // SAFETY: it only lifts Yama's rule that a reader must be an ancestor, where Yama exists.
        unsafe { libc::prctl(libc::PR_SET_PTRACER, libc::PR_SET_PTRACER_ANY) };
    }
    let node = Node { sleepers, identities, readable: vec![None; ranks as usize] };
    let storage = memory::reserve(SharedMemory::<Node>::storage_bytes(&layout))
        .map_err(StartError::Memory)?;
    // SAFETY: every rank of the node attaches once, with the same settings, to this zeroed region.
    let (transport, bell) = unsafe {
        (
            SharedMemory::new(rings, &layout, rank, &settings.protocol, storage, node)?,
            layout.bell(rings, rank),
        )
    };
    Ok((transport, Futex::new(bell, sleepers, ranks, job.cores(), &settings.protocol)))
}

impl Identity {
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

// SAFETY: a fetch writes only the bytes that it is given.
unsafe impl Host for Node {
    fn wake(&self, _peer: u32, bell: &Bell) {
        self.sleepers.wake(bell);
    }

    fn expose(&mut self, _peer: u32, start: *const u8, _len: usize) -> Option<Key> {
        Some([start.expose_provenance() as u64, 0])
    }

    unsafe fn fetch(&mut self, peer: u32, key: Key, into: Option<*mut u8>, len: usize) -> Fetch {
        let Some(into) = into else { return Fetch::Failed };
        let (identity, readable) =
            (&self.identities[peer as usize], &mut self.readable[peer as usize]);
        // SAFETY: the caller's contract.
        let read = readable.unwrap_or_else(|| identity.is_reachable())
            && unsafe { identity.read(key[0], into, len) };
        *readable = Some(read);
        if read { Fetch::Done } else { Fetch::Failed }
    }
}
