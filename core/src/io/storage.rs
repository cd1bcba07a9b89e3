//! The seam to a file system.

use core::ops::Range;

use super::view::END;
use crate::Error;
use crate::error::{Cause, FileError};

/// Why a call to the file system failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Nothing was done, and the call may be made again.
    Interrupted,
    /// The system's own number for the error.
    Code(i32),
}

impl Fault {
    pub(super) fn because(self, cause: Cause) -> Error {
        let code = if let Self::Code(code) = self { code } else { 0 };
        Error::File(FileError { cause, code, rank: None })
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        fault.because(Cause::System)
    }
}

/// A kind of lock on a range of offsets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lock {
    /// Others may hold a shared one too.
    Shared,
    /// Nobody else holds any.
    Exclusive,
}

/// One rank's descriptor of an open file. Its locks and its mark are seen through every other
/// descriptor of the file, in any job.
pub trait Storage {
    /// Reads up to `len` bytes, and at least one unless the file ends at `offset`.
    ///
    /// # Safety
    /// `into` is writable for `len` bytes.
    unsafe fn read(&self, offset: u64, into: *mut u8, len: usize) -> Result<usize, Fault>;

    /// Writes up to `len` bytes.
    ///
    /// # Safety
    /// `from` is readable for `len` bytes.
    unsafe fn write(&self, offset: u64, from: *const u8, len: usize) -> Result<usize, Fault>;

    /// Whether it may be read, which a file in the mode `WRONLY` often may.
    fn is_readable(&self) -> bool;

    /// The size of the file.
    fn size(&self) -> Result<u64, Fault>;

    /// Cuts or extends the file.
    fn set_size(&self, size: u64) -> Result<(), Fault>;

    /// Reserves room for the first `size` bytes, which are not none, and extends the file to them.
    fn allocate(&self, size: u64) -> Result<(), Fault>;

    /// Waits until what was written is on the device.
    fn sync(&self) -> Result<(), Fault>;

    /// Waits for a lock on a range that is not empty, which may be stricter than was asked for. A
    /// descriptor has one lock at a time, so another thread's call waits for [`Storage::unlock`].
    fn lock(&self, range: Range<u64>, lock: Lock) -> Result<(), Fault>;

    /// Gives up the lock.
    fn unlock(&self, range: Range<u64>);

    /// Sets or clears the mark of a writer that takes no locks. It does not wait, and may fail.
    fn mark(&self, is_set: bool) -> bool;

    /// Whether this or another descriptor has the mark, or that cannot be known.
    fn is_marked(&self) -> bool;

    /// Ends the descriptor, even if it fails. Only [`Storage::delete`] may follow.
    fn close(&self) -> Result<(), Fault>;

    /// Removes the file's name.
    fn delete(&self) -> Result<(), Fault>;
}

/// Makes a call until it is not interrupted.
pub(super) fn retry<T>(mut call: impl FnMut() -> Result<T, Fault>) -> Result<T, Fault> {
    loop {
        match call() {
            Err(Fault::Interrupted) => {}
            result => return result,
        }
    }
}

impl dyn Storage + '_ {
    /// Reads `len` bytes, or as many as the file has, and gives their number.
    pub(super) unsafe fn read_all(&self, at: u64, into: *mut u8, len: u64) -> Result<u64, Error> {
        let mut done = 0;
        while done < len {
            let (into, rest) = (into.wrapping_add(done as usize), (len - done) as usize);
            // SAFETY: the caller gives `len` writable bytes.
            match retry(|| unsafe { self.read(at + done, into, rest) })? {
                0 => break,
                more => done += more as u64,
            }
        }
        Ok(done)
    }

    /// Reads `len` bytes, of which those beyond the end of the file are zeros.
    pub(super) unsafe fn read_padded(&self, at: u64, into: *mut u8, len: u64) -> Result<(), Error> {
        // SAFETY: the caller gives `len` writable bytes.
        unsafe {
            let done = self.read_all(at, into, len)?;
            into.add(done as usize).write_bytes(0, (len - done) as usize);
        }
        Ok(())
    }

    pub(super) unsafe fn write_all(&self, at: u64, from: *const u8, len: u64) -> Result<(), Error> {
        let mut done = 0;
        while done < len {
            let (from, rest) = (from.wrapping_add(done as usize), (len - done) as usize);
            // SAFETY: the caller gives `len` readable bytes.
            match retry(|| unsafe { self.write(at + done, from, rest) })? {
                0 => return Err(Cause::NoProgress.into()),
                more => done += more as u64,
            }
        }
        Ok(())
    }

    /// Takes a lock that is in nobody's way, and gives it up. A client of NFS then has written what it
    /// had cached, and reads anew.
    pub(super) fn touch_lock(&self) -> Result<(), Fault> {
        self.hold(END - 1..END, Lock::Shared).map(drop)
    }

    /// A lock that lasts until it is dropped.
    pub(super) fn hold(&self, range: Range<u64>, lock: Lock) -> Result<Held<'_>, Fault> {
        retry(|| self.lock(range.clone(), lock)).map(|()| Held(self, range))
    }
}

pub(super) struct Held<'a>(&'a dyn Storage, Range<u64>);

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.0.unlock(self.1.clone());
    }
}
