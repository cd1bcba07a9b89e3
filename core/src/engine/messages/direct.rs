//! Buffers that the transport uses by itself, and what a panic must do about them.
//!
//! A panic under the guard stops the engine for good, so it touches no buffer again. A direct
//! transfer goes on all the same, while the panic ends the borrow of its buffer.

/// How many direct transfers are under way.
#[derive(Default)]
pub(super) struct DirectTransfers {
    /// Into this rank's buffers.
    pub fetching: u32,
    /// Out of them.
    pub exposed: u32,
}

impl DirectTransfers {
    /// Runs the program's own code under the guard. If it panics while the transport has a buffer,
    /// the process is aborted.
    #[inline(always)]
    pub(super) fn protect<R>(&self, work: impl FnOnce() -> R) -> R {
        let unwinding = Unwinding(self);
        let result = work();
        core::mem::forget(unwinding);
        result
    }
}

struct Unwinding<'a>(&'a DirectTransfers);

impl Drop for Unwinding<'_> {
    /// A second panic is the core's only way to abort.
    #[cold]
    fn drop(&mut self) {
        assert!(
            self.0.fetching == 0 && self.0.exposed == 0,
            "a panic cannot unwind out of MPI while a direct transfer is using a buffer"
        );
    }
}
