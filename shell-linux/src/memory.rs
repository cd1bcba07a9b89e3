//! Address space for the core's pools, reserved once and made accessible as they grow.
//!
//! The reservation is tens of GiB. If it were readable, whatever visits all of a process's memory
//! would never end: valgrind's leak check, or `mlockall`.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::ptr::NonNull;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use rondo_core::settings::Memory;
use rondo_core::store::{Pager, Region};

use crate::thread::lock;

/// The part of `ulimit -v` that the pools may take. The rest is the program's.
const SHARE_OF_LIMIT: u64 = 4;
/// The pools are not shrunk once `object_memory` is this small.
const SMALLEST: u64 = 64 << 10;

/// The memory whose pages change only by [`discard`], and how often that has been called. A network
/// card that was given such pages still has the right ones while the count is the same.
static OWN: Mutex<Vec<Range<usize>>> = Mutex::new(Vec::new());
static DISCARDS: AtomicUsize = AtomicUsize::new(0);

/// Notes that these bytes are never unmapped, and that their pages are given back only by [`discard`].
pub(crate) fn note_own(start: NonNull<u8>, len: usize) {
    lock(&OWN).push(start.addr().get()..start.addr().get() + len);
}

/// Whether these addresses lie in one stretch that [`note_own`] was told of.
pub(crate) fn is_own(bytes: &Range<usize>) -> bool {
    lock(&OWN).iter().any(|own| own.start <= bytes.start && bytes.end <= own.end)
}

/// How often pages have been given back. Whoever allocates them again sees the later count, by the
/// lock of their pool.
pub(crate) fn discards() -> usize {
    DISCARDS.load(Ordering::Relaxed)
}

/// The size of a page.
pub(crate) fn page() -> usize {
    // SAFETY: it has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Sets the access to every page that has one of these bytes, and says whether it could.
///
/// # Safety
/// Nothing in those pages needs an access that this takes away.
pub(crate) unsafe fn protect(start: NonNull<u8>, len: usize, access: i32) -> bool {
    let skew = start.addr().get() % page();
    // SAFETY: the caller's contract.
    unsafe { libc::mprotect(start.as_ptr().wrapping_sub(skew).cast(), len + skew, access) == 0 }
}

/// Gives back the pages that lie wholly within these bytes. `advice` is `MADV_DONTNEED` for private
/// memory, and `MADV_REMOVE` for shared.
///
/// # Safety
/// The values of the bytes are no longer needed.
pub(crate) unsafe fn discard(start: NonNull<u8>, len: usize, advice: i32) {
    let skip = start.align_offset(page());
    let whole = len.saturating_sub(skip) / page() * page();
    if whole != 0 {
        // SAFETY: the caller's contract.
        unsafe { libc::madvise(start.as_ptr().add(skip).cast(), whole, advice) };
        DISCARDS.fetch_add(1, Ordering::Relaxed);
    }
}

/// Opens the pages of an inaccessible mapping to the pools in it.
#[derive(Debug)]
pub(crate) struct Pages {
    advice: i32,
    retained: usize,
    /// The address at which the committed bytes end.
    end: AtomicUsize,
}

impl Pages {
    /// `advice` is that of [`discard`].
    pub(crate) fn leak(advice: i32, pools: &Memory) -> &'static Self {
        let retained = pools.retained_memory as usize;
        Box::leak(Box::new(Self { advice, retained, end: AtomicUsize::new(0) }))
    }

    /// How many bytes from `start` cover all the pages that have been committed.
    pub(crate) fn extent(&self, start: NonNull<u8>) -> usize {
        self.end.load(Ordering::Relaxed).saturating_sub(start.addr().get()).next_multiple_of(page())
    }
}

// SAFETY: access is only ever added, and only whole pages of released bytes are discarded.
unsafe impl Pager for Pages {
    unsafe fn commit(&self, start: NonNull<u8>, len: usize) -> bool {
        // SAFETY: it takes no access away.
        let committed = unsafe { protect(start, len, libc::PROT_READ | libc::PROT_WRITE) };
        if committed {
            self.end.fetch_max(start.addr().get() + len, Ordering::Relaxed);
        }
        committed
    }

    unsafe fn release(&self, start: NonNull<u8>, len: usize) {
        // SAFETY: the caller's contract.
        unsafe { discard(start, len, self.advice) }
    }

    fn retained(&self) -> usize {
        self.retained
    }
}

/// One of the process's limits, if it has it.
fn limit(resource: u32) -> Option<u64> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: `limit` is writable.
    unsafe { libc::getrlimit(resource as _, &mut limit) };
    Some(limit.rlim_cur).filter(|limit| *limit != libc::RLIM_INFINITY)
}

/// Makes shared memory at least `len` bytes long. Unlike setting its size, this cannot undo what
/// another rank has added.
pub(crate) fn lengthen(memory: &File, len: u64) -> io::Result<()> {
    // Past this limit the kernel would send a fatal signal.
    if limit(libc::RLIMIT_FSIZE as _).is_some_and(|limit| len > limit) {
        return Err(io::Error::other("it counts as a file, so raise `ulimit -f`"));
    }
    loop {
        // SAFETY: it changes no contents.
        if unsafe { libc::fallocate(memory.as_raw_fd(), 0, len as libc::off_t - 1, 1) } == 0 {
            return Ok(());
        }
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
}

/// The machine's memory and swap. Shared memory of any size can be had, until it is touched.
pub(crate) fn capacity() -> usize {
    // SAFETY: zeros are a valid value, and it is writable.
    let info = unsafe {
        let mut info: libc::sysinfo = std::mem::zeroed();
        libc::sysinfo(&mut info);
        info
    };
    (info.totalram + info.totalswap) as usize * info.mem_unit as usize
}

/// Each rank's room for node buffers. Every rank maps that of all `ranks`, as part of one file, so
/// there is none under `ulimit -v` or `ulimit -f`.
pub(crate) fn node_buffer_bytes(pools: &Memory, ranks: u32) -> usize {
    const ALL_RANKS: u64 = 1 << 40;
    match limit(libc::RLIMIT_AS as _).or(limit(libc::RLIMIT_FSIZE as _)) {
        Some(_) => 0,
        None => {
            pools.node_buffer_memory.min(ALL_RANKS / u64::from(ranks)) as usize / page() * page()
        }
    }
}

/// A private mapping of zeros, at `place` or wherever there is room.
///
/// # Safety
/// Whatever lies at `place` is no longer needed.
pub(crate) unsafe fn map(
    place: Option<NonNull<u8>>,
    len: usize,
    access: i32,
) -> io::Result<NonNull<u8>> {
    let (place, fixed) =
        place.map_or((std::ptr::null_mut(), 0), |at| (at.as_ptr(), libc::MAP_FIXED));
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | fixed;
    // SAFETY: the caller's contract.
    let start = unsafe { libc::mmap(place.cast(), len, access, flags, -1, 0) };
    NonNull::new(start.cast())
        .filter(|_| start != libc::MAP_FAILED)
        .ok_or_else(io::Error::last_os_error)
}

fn map_pool(len: usize, access: i32) -> io::Result<NonNull<u8>> {
    // SAFETY: the mapping replaces nothing, and the advice changes no contents.
    unsafe {
        let start = map(None, len, access)?;
        // A huge page at the start of each pool would make a rank several MiB larger.
        libc::madvise(start.as_ptr().cast(), len, libc::MADV_NOHUGEPAGE);
        // A core dump would write out every untouched page.
        libc::madvise(start.as_ptr().cast(), len, libc::MADV_DONTDUMP);
        Ok(start)
    }
}

/// Zeroed private memory that lasts as long as the process.
pub(crate) fn reserve(len: usize) -> io::Result<Region> {
    let start = map_pool(len, libc::PROT_READ | libc::PROT_WRITE)?;
    // SAFETY: the mapping is fresh, and is never unmapped.
    Ok(unsafe { Region::from_raw(start, len) })
}

/// Reserves the `bytes` that the pools need, first shrinking them until they fit under `ulimit -v`
/// and in the address space. `eager_memory` stays, because all ranks rely on its value.
pub(crate) fn reserve_pools(
    pools: &mut Memory,
    bytes: impl Fn(&Memory) -> usize,
) -> io::Result<Region> {
    let budget = limit(libc::RLIMIT_AS as _)
        .map_or(u64::MAX, |limit| limit / SHARE_OF_LIMIT + 2 * pools.eager_memory);
    let pager = Pages::leak(libc::MADV_DONTNEED, pools);
    loop {
        let smallest = pools.object_memory <= SMALLEST;
        if smallest || bytes(pools) as u64 <= budget {
            match map_pool(bytes(pools), libc::PROT_NONE) {
                Ok(start) => {
                    note_own(start, bytes(pools));
                    // SAFETY: the mapping is fresh, and is never unmapped.
                    return Ok(unsafe { Region::reserved(start, bytes(pools), pager) });
                }
                Err(error) if smallest => return Err(error),
                Err(_) => {}
            }
        }
        // The two largest go first: they are mostly there in case.
        pools.scratch_memory /= 2;
        pools.object_memory /= 2;
        if pools.scratch_memory < 1 << 30 {
            pools.max_requests = pools.max_requests.div_ceil(2);
            pools.max_envelopes = pools.max_envelopes.div_ceil(2);
        }
    }
}
