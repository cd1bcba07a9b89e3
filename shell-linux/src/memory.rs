//! Address space for the core's pools, reserved once and committed page by page as it is used.

use std::io;
use std::ptr::NonNull;

use rondo_core::settings::Memory;
use rondo_core::store::Region;

pub(crate) const PAGE: usize = 4096;
/// The part of `ulimit -v` that the pools may take. The rest is the program's.
const SHARE_OF_LIMIT: u64 = 4;
/// The pools are not shrunk once `object_memory` is this small.
const SMALLEST: u64 = 64 << 10;

/// One of the process's limits, if it has it.
fn limit(resource: u32) -> Option<u64> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: `limit` is writable.
    unsafe { libc::getrlimit(resource as _, &mut limit) };
    Some(limit.rlim_cur).filter(|limit| *limit != libc::RLIM_INFINITY)
}

/// Each rank's room for node buffers. Every rank maps that of all `ranks`, as part of one file, so
/// there is none under `ulimit -v` or `ulimit -f`.
pub(crate) fn node_buffer_bytes(pools: &Memory, ranks: u32) -> usize {
    const ALL_RANKS: u64 = 1 << 40;
    match limit(libc::RLIMIT_AS as _).or(limit(libc::RLIMIT_FSIZE as _)) {
        Some(_) => 0,
        None => pools.node_buffer_memory.min(ALL_RANKS / u64::from(ranks)) as usize / PAGE * PAGE,
    }
}

/// Zeroed private memory that lasts as long as the process.
pub(crate) fn reserve(len: usize) -> io::Result<Region> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: a fresh anonymous mapping disturbs nothing, and is never unmapped.
    unsafe {
        let start =
            libc::mmap(std::ptr::null_mut(), len, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0);
        match NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED) {
            Some(start) => {
                // A huge page at the start of each pool would make a rank several MiB larger.
                libc::madvise(start.as_ptr() as *mut libc::c_void, len, libc::MADV_NOHUGEPAGE);
                // A core dump would write out every untouched page.
                libc::madvise(start.as_ptr() as *mut libc::c_void, len, libc::MADV_DONTDUMP);
                Ok(Region::from_raw(start, len))
            }
            None => Err(io::Error::last_os_error()),
        }
    }
}

/// Reserves the `bytes` that the pools need, first shrinking them until they fit under `ulimit -v`
/// and the kernel's overcommit limit. `eager_memory` stays, because all ranks rely on its value.
pub(crate) fn reserve_pools(
    pools: &mut Memory,
    bytes: impl Fn(&Memory) -> usize,
) -> io::Result<Region> {
    let budget = limit(libc::RLIMIT_AS as _)
        .map_or(u64::MAX, |limit| limit / SHARE_OF_LIMIT + 2 * pools.eager_memory);
    loop {
        let smallest = pools.object_memory <= SMALLEST;
        if smallest || bytes(pools) as u64 <= budget {
            match reserve(bytes(pools)) {
                Err(_) if !smallest => {}
                result => return result,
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
