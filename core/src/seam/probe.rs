//! The probe seam: where a call's time goes.

/// What the engine is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Phase {
    /// Matching, packets, schedules and bookkeeping.
    Protocol,
    /// Moving payload bytes.
    Copy,
    /// Applying a reduction operation.
    Reduce,
    /// Polling and finding nothing, yielding, or sleeping.
    Wait,
    /// In the file system.
    File,
}

/// Told whenever the engine changes [`Phase`]. A call begins and ends in [`Phase::Protocol`].
pub trait Probe {
    /// Whether this probe wants to hear anything. Asked once, when the runtime is created: the
    /// small-message paths of a runtime with an inactive probe hold no probe code at all.
    fn is_active(&self) -> bool;

    /// The calling thread is in `phase` from now on. It may be in it already.
    fn enter(&self, phase: Phase);

    /// Whether to enter [`Phase::Copy`] for a copy of at most `inline_limit` bytes, which takes less
    /// time than reading a clock. Asked once.
    fn wants_inline_copies(&self) -> bool {
        true
    }

    /// A message of `bytes` bytes has been started towards the world rank `peer`.
    fn sent(&self, _peer: u32, _bytes: u64) {}

    /// As [`sent`](Self::sent), for a message that the rank's helper has started. This is all that a
    /// helper tells a probe.
    fn sent_by_helper(&self, _peer: u32, _bytes: u64) {}

    /// The calling thread starts the API call named `call`. Calls may nest, and only the outermost
    /// counts.
    fn begin(&self, _call: &'static str) {}

    /// The payload of the current call is `bytes` bytes. The last word counts, so a receive may
    /// give the size of what arrived once it is known.
    fn sized(&self, _bytes: u64) {}

    /// The call of the matching [`begin`](Self::begin) returns.
    fn end(&self) {}
}

/// The probe that compiles to nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoProbe;

impl Probe for NoProbe {
    #[inline(always)]
    fn is_active(&self) -> bool {
        false
    }

    #[inline(always)]
    fn enter(&self, _phase: Phase) {}
}
