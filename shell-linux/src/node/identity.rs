//! Having the kernel copy to and from another rank's memory.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use rondo_core::seam::RemoteCopy;

/// How to reach a rank's memory. A process id means another process in another PID namespace, so a
/// peer first checks that it finds the secret where the rank says it is.
#[repr(C)]
pub(crate) struct ProcessIdentity {
    process: AtomicU64,
    secret: AtomicU64,
    secret_at: AtomicU64,
    /// Whether the process may end without failing the jobs that it is connected to.
    has_finished: AtomicBool,
}

static SECRET: AtomicU64 = AtomicU64::new(0);

impl ProcessIdentity {
    /// Peers read this only after a packet from this rank, which orders it.
    pub fn publish(&self) {
        SECRET.store(RandomState::new().hash_one(0) | 1, Ordering::Relaxed);
        self.process.store(std::process::id().into(), Ordering::Relaxed);
        self.secret.store(SECRET.load(Ordering::Relaxed), Ordering::Relaxed);
        self.secret_at.store(SECRET.as_ptr().expose_provenance() as u64, Ordering::Relaxed);
    }

    pub fn process(&self) -> u64 {
        self.process.load(Ordering::Relaxed)
    }

    pub fn has_finished(&self) -> bool {
        self.has_finished.load(Ordering::SeqCst)
    }

    pub fn set_finished(&self, has_finished: bool) {
        self.has_finished.store(has_finished, Ordering::SeqCst);
    }

    pub fn is_reachable(&self) -> bool {
        let (mut secret, key) = (0, [self.secret_at.load(Ordering::Relaxed), 0]);
        // SAFETY: `secret` has 8 bytes.
        let read =
            unsafe { self.copy(&RemoteCopy::new(false, (key, 0), (&raw mut secret).cast(), 8)) };
        read && self.secret.load(Ordering::Relaxed) == secret
    }

    /// The key begins with an address. One system call moves a little under 2 GiB at most.
    ///
    /// # Safety
    /// Both ranges may be used as the copy says.
    pub unsafe fn copy(&self, copy: &RemoteCopy) -> bool {
        let call = if copy.is_put { libc::process_vm_writev } else { libc::process_vm_readv };
        let (process, start) = (self.process.load(Ordering::Relaxed), copy.key[0] + copy.offset);
        let mut done = 0;
        while done < copy.len {
            let (iov_base, iov_len) = (copy.local.wrapping_add(done).cast(), copy.len - done);
            let local = libc::iovec { iov_base, iov_len };
            let remote = libc::iovec { iov_base: (start as usize + done) as *mut _, iov_len };
            // SAFETY: the caller's contract, and the kernel checks the other side.
            match unsafe { call(process as i32, &local, 1, &remote, 1, 0) } {
                ..=0 => return false,
                copied => done += copied as usize,
            }
        }
        true
    }
}
