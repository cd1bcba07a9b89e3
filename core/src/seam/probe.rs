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

/// Something that happens to a message.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Milestone {
    /// It has been sent eagerly, in one packet.
    SentShort,
    /// It is being sent eagerly, in fragments.
    SentEager,
    /// Its request to send has left.
    SentRendezvous,
    /// It is a rendezvous only because its sender has no credit.
    LackedCredit,
    /// Consecutive partitions of it have become ready.
    SentPartitions,
    /// It has arrived before its receive.
    Unexpected,
    /// Its receiver has read it from the sender's buffer.
    SingleCopy,
    /// Its receiver has read the end of it from a sender that was away.
    Pulled,
}

/// A message, as a probe is shown it.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Traced {
    /// The process at the other end.
    pub peer: u32,
    /// Its tag. In a collective it is the serial number of the call.
    pub tag: u32,
    /// The context of its communicator, which is 0 for the world.
    pub context: u64,
    /// Whether it belongs to a collective, or to the making of a communicator.
    pub in_collective: bool,
    /// Its size.
    pub bytes: u64,
}

/// What a request does for its caller.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It sends a message.
    Send,
    /// It receives one, or a probe finds one.
    Receive,
    /// It is a collective, and has no one peer.
    Collective,
}

/// What the current call has to do with other ranks. From these a probe can tell whom it has waited for.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Observation {
    /// It starts a send.
    Sending(Traced),
    /// It starts a receive, or looks for a message, on the communicator with this context.
    Receiving(u64),
    /// It starts a collective on the communicator with this context.
    Collective(u64),
    /// A collective can go on, because this peer has sent to it or is ready to receive from it.
    Heard(u32),
    /// It has found a message, which stays to be received.
    Found(Traced),
    /// It has just received a message, with no request.
    Received(Traced),
    /// It completes a request. The number is the [`Probe::stamp`] of the moment at which the peer turned
    /// out to be ready: when the envelope matched, or when the receiver had cleared or made room for the send.
    Completed(Role, Traced, u64),
}

/// Told whenever the engine changes [`Phase`]. A call begins and ends in [`Phase::Protocol`].
pub trait Probe {
    /// Whether this probe wants to hear anything. Asked when the runtime is created, and again only
    /// if the shell says so: the small-message paths of a runtime with an inactive probe hold no
    /// probe code at all.
    fn is_active(&self) -> bool;

    /// The calling thread is in `phase` from now on. It may be in it already.
    fn enter(&self, phase: Phase);

    /// As [`enter`](Self::enter), for work that is one pass over `bytes` in ascending order. They are
    /// not to be read.
    #[doc(hidden)]
    fn enter_pass(&self, phase: Phase, _bytes: *const [u8]) {
        self.enter(phase);
    }

    /// Whether to enter [`Phase::Copy`] for a copy of at most `inline_limit` bytes, which takes less
    /// time than reading a clock. Asked once.
    fn wants_inline_copies(&self) -> bool {
        true
    }

    /// A message of `bytes` bytes has been started towards the world rank `peer`.
    fn sent(&self, _peer: u32, _bytes: u64) {}

    /// As [`sent`](Self::sent), for a message that the rank's helper has started. A helper tells a
    /// probe of no phase and no call.
    fn sent_by_helper(&self, _peer: u32, _bytes: u64) {}

    /// A message has reached a milestone. The rank or its helper says so, inside the guard.
    #[doc(hidden)]
    fn reached(&self, _milestone: Milestone, _message: &Traced) {}

    /// The calling thread's call has made an observation.
    #[doc(hidden)]
    fn observed(&self, _observation: Observation) {}

    /// Both [`sized`](Self::sized) and [`observed`](Self::observed), which a probe may do more cheaply as one.
    #[doc(hidden)]
    fn observed_with_size(&self, observation: Observation, bytes: u64) {
        self.sized(bytes);
        self.observed(observation);
    }

    /// A number for this moment, which comes back in [`Observation::Completed`]. The rank or its helper
    /// asks, inside the guard.
    #[doc(hidden)]
    fn stamp(&self) -> u64 {
        0
    }

    /// So many receives wait for a message, and so many messages for a receive. The rank or its
    /// helper says so inside the guard: not at every change, but before either falls from a peak.
    #[doc(hidden)]
    fn queued(&self, _posted: usize, _unexpected: usize) {}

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
