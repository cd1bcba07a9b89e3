//! Getting buffers back from operations, for the typed window, whose borrows must not end before that.

use super::Window;
use crate::Error;
use crate::runtime::Runtime;
use crate::seam::Shell;

impl Window {
    /// A local flush of `rank` that any epoch may make.
    #[inline(always)]
    pub(crate) fn complete_here<S: Shell>(
        &self,
        runtime: &Runtime<S>,
        rank: u32,
    ) -> Result<(), Error> {
        match self.part_state(rank)? {
            part if part.is_mapped => Ok(()),
            part => self.settle(runtime, part.peer, false),
        }
    }

    /// Waits until no operation on the window uses a buffer of the caller's. It takes no request, so
    /// it works after a flush has failed for want of one.
    #[cold]
    pub(crate) fn await_buffers<S: Shell>(&self, runtime: &Runtime<S>) {
        let is_busy = || runtime.inspect(|engine| Ok(engine.messages.uses_buffers(&self.state)));
        // Only an engine that has stopped for good makes this fail.
        _ = runtime.wait_until(|| (is_busy() != Ok(true)).then_some(()));
    }
}
