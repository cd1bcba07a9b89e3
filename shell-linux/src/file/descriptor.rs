//! The system calls behind a file.

use std::ffi::c_int;
use std::fs::{self, OpenOptions};
use std::io;
use std::ops::Range;
use std::os::fd::IntoRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32};
use std::sync::{Condvar, Mutex, PoisonError};

use rondo_core::io::{Fault, Lock, Mode, Storage};

use super::size_limit;

/// A writer's mark is a shared lock on this byte, which no file has.
const MARK: Range<u64> = i64::MAX as u64 - 1..i64::MAX as u64;

/// An open file description. Its locks are its own (`F_OFD_SETLK`), and not the process's, so
/// closing another descriptor of the file does not drop them.
pub struct Descriptor {
    /// It is -1 once closed.
    number: AtomicI32,
    /// Absolute, because the program may change its directory before the file is deleted.
    path: PathBuf,
    is_readable: bool,
    has_mark: AtomicBool,
    /// Whether a thread has the lock. The kernel would let two threads share it.
    is_locked: Mutex<bool>,
    unlocked: Condvar,
}

pub(super) fn fault(error: io::Error) -> Fault {
    match error.raw_os_error() {
        Some(libc::EINTR) => Fault::Interrupted,
        code => Fault::Code(code.unwrap_or(libc::EINVAL)),
    }
}

fn check(result: impl TryInto<usize>) -> Result<usize, Fault> {
    result.try_into().map_err(|_| fault(io::Error::last_os_error()))
}

impl Descriptor {
    pub(super) fn open(path: &Path, mode: Mode, permissions: u32) -> Result<Self, Fault> {
        let open = |reads| {
            let mut options = OpenOptions::new();
            options.read(reads).write(!mode.contains(Mode::RDONLY)).mode(permissions);
            options.create(mode.contains(Mode::CREATE));
            options.create_new(mode.contains(Mode::CREATE | Mode::EXCL)).open(path)
        };
        // Sieves and shared locks need to read, even in a file that the program only writes.
        let (file, is_readable) = match open(true) {
            Err(_) if mode.contains(Mode::WRONLY) => (open(false).map_err(fault)?, false),
            opened => (opened.map_err(fault)?, true),
        };
        if !mode.contains(Mode::RDONLY) {
            size_limit::catch_signal();
        } else if file.metadata().map_err(fault)?.is_dir() {
            return Err(Fault::Code(libc::EISDIR));
        }
        Ok(Self {
            path: std::path::absolute(path).map_err(fault)?,
            number: file.into_raw_fd().into(),
            is_readable,
            has_mark: false.into(),
            is_locked: Mutex::new(false),
            unlocked: Condvar::new(),
        })
    }

    fn number(&self) -> c_int {
        self.number.load(Relaxed)
    }

    /// Gives the kind that the call leaves in its argument.
    fn control(&self, command: c_int, kind: c_int, range: Range<u64>) -> Result<c_int, Fault> {
        let mut lock = libc::flock {
            l_type: kind as _,
            l_whence: libc::SEEK_SET as _,
            l_start: range.start as i64,
            l_len: (range.end - range.start) as i64,
            l_pid: 0,
        };
        // SAFETY: each of the commands takes such a structure.
        check(unsafe { libc::fcntl(self.number(), command, &mut lock) }).and(Ok(lock.l_type.into()))
    }

    fn let_next_thread_lock(&self) {
        *self.is_locked.lock().unwrap_or_else(PoisonError::into_inner) = false;
        self.unlocked.notify_one();
    }
}

impl Storage for Descriptor {
    unsafe fn read(&self, offset: u64, into: *mut u8, len: usize) -> Result<usize, Fault> {
        // SAFETY: the caller's contract.
        check(unsafe { libc::pread(self.number(), into.cast(), len, offset as i64) })
    }

    unsafe fn write(&self, offset: u64, from: *const u8, len: usize) -> Result<usize, Fault> {
        // SAFETY: the caller's contract.
        let write = || unsafe { libc::pwrite(self.number(), from.cast(), len, offset as i64) };
        check(size_limit::as_error(write))
    }

    fn is_readable(&self) -> bool {
        self.is_readable
    }

    fn size(&self) -> Result<u64, Fault> {
        // SAFETY: it touches no memory. No call here uses the descriptor's own position.
        check(unsafe { libc::lseek(self.number(), 0, libc::SEEK_END) }).map(|size| size as u64)
    }

    fn set_size(&self, size: u64) -> Result<(), Fault> {
        // SAFETY: it touches no memory.
        let resize = || unsafe { libc::ftruncate(self.number(), size as i64) };
        check(size_limit::as_error(resize)).map(drop)
    }

    fn allocate(&self, size: u64) -> Result<(), Fault> {
        // SAFETY: it touches no memory.
        let allocate = || unsafe { libc::posix_fallocate(self.number(), 0, size as i64) };
        match size_limit::as_error(allocate) {
            0 => Ok(()),
            code => Err(fault(io::Error::from_raw_os_error(code))),
        }
    }

    fn sync(&self) -> Result<(), Fault> {
        // SAFETY: it touches no memory.
        match check(unsafe { libc::fsync(self.number()) }) {
            // Such as /dev/null, which has nothing to keep.
            Err(Fault::Code(libc::EINVAL)) => Ok(()),
            result => result.map(drop),
        }
    }

    fn lock(&self, range: Range<u64>, lock: Lock) -> Result<(), Fault> {
        let is_locked = self.is_locked.lock().unwrap_or_else(PoisonError::into_inner);
        let turn = self.unlocked.wait_while(is_locked, |is_locked| *is_locked);
        *turn.unwrap_or_else(PoisonError::into_inner) = true;
        let is_shared = lock == Lock::Shared && self.is_readable;
        let kind = if is_shared { libc::F_RDLCK } else { libc::F_WRLCK };
        let result = self.control(libc::F_OFD_SETLKW, kind, range);
        result.map(drop).inspect_err(|_| self.let_next_thread_lock())
    }

    fn unlock(&self, range: Range<u64>) {
        _ = self.control(libc::F_OFD_SETLK, libc::F_UNLCK, range);
        self.let_next_thread_lock();
    }

    fn mark(&self, is_set: bool) -> bool {
        let kind = if is_set { libc::F_RDLCK } else { libc::F_UNLCK };
        self.has_mark.store(is_set, SeqCst);
        self.control(libc::F_OFD_SETLK, kind, MARK).is_ok()
    }

    fn is_marked(&self) -> bool {
        self.has_mark.load(SeqCst)
            || self.control(libc::F_OFD_GETLK, libc::F_WRLCK, MARK) != Ok(libc::F_UNLCK)
    }

    fn close(&self) -> Result<(), Fault> {
        // A child of the process would keep the mark.
        self.has_mark.load(Relaxed).then(|| self.mark(false));
        match self.number.swap(-1, Relaxed) {
            -1 => Ok(()),
            // SAFETY: the descriptor is this value's own, and is not used again.
            number => match check(unsafe { libc::close(number) }) {
                Err(Fault::Interrupted) => Err(Fault::Code(libc::EINTR)),
                result => result.map(drop),
            },
        }
    }

    fn delete(&self) -> Result<(), Fault> {
        fs::remove_file(&self.path).map_err(fault)
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        _ = self.close();
    }
}
