//! The probe, which a shell may switch on and off while the rank runs.

use core::sync::atomic::Ordering::Relaxed;

use super::guard::Mode;
use super::{Buffer, Communicator, Context, Operation, RequestId, Runtime};
use crate::Error;
use crate::seam::{Observation, Phase, Probe, Shell};

impl<S: Shell> Runtime<S> {
    /// Asks the probe again whether it is active, and if so tells it the lengths of the queues.
    #[doc(hidden)]
    pub fn refresh_probe(&self) -> Result<(), Error> {
        let probed = self.inspect(|engine| {
            let probed = self.mover.any_probe().is_active();
            engine.messages.set_probed(probed);
            engine.messages.trace_queues();
            self.probed.store(probed, Relaxed);
            Ok(probed)
        })?;
        // With threads the mode never changes, and every path asks the probe.
        let mut mode = self.guard.mode();
        if !mode.contains(Mode::THREADED) {
            mode.set(Mode::PROBED, probed);
            self.guard.set_mode(mode);
        }
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn enter_phase(&self, phase: Phase) {
        if let Some(probe) = self.active_probe() {
            core::hint::cold_path();
            probe.enter(phase);
        }
    }

    /// The call starts to send or to receive `bytes` bytes.
    #[inline(always)]
    pub(super) fn note_start(&self, bytes: u64, observation: impl FnOnce() -> Observation) {
        if let Some(probe) = self.active_probe() {
            core::hint::cold_path();
            probe.observed_with_size(observation(), bytes);
        }
    }

    /// The call may wait for a message on the communicator with this context.
    #[inline(always)]
    pub(super) fn note_receiving(&self, context: Context) {
        if let Some(probe) = self.active_probe() {
            core::hint::cold_path();
            probe.observed(Observation::Receiving(context.0));
        }
    }

    /// For an active probe: the call starts a collective. Gives its size.
    #[cold]
    #[inline(never)]
    pub(super) fn note_collective(&self, comm: &Communicator, operation: &Operation) -> u64 {
        let bytes = operation.payload();
        self.note_start(bytes, || Observation::Collective(comm.context().of_communicator().0));
        bytes
    }

    /// The same, for one that has a request. The call that completes that is told its size too.
    #[cold]
    #[inline(never)]
    pub(super) fn note_launch(
        &self,
        comm: &Communicator,
        operation: &Operation,
        request: RequestId,
    ) {
        let bytes = self.note_collective(comm, operation);
        _ = self.inspect(|engine| {
            engine.messages.trace_collective(request, bytes);
            Ok(())
        });
    }

    /// [`Runtime::copy`], for an active probe.
    #[cold]
    #[inline(never)]
    pub(super) unsafe fn copy_probed(&self, to: &Buffer, from: &Buffer) {
        // SAFETY: the caller's contract.
        unsafe { self.mover.with_active(true).transfer(to, from) }
    }
}
