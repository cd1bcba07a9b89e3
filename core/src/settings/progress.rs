//! The settings for what moves while ranks are away from MPI.

use super::kind::{Bytes, Count, Or, Switch};

section! {
    /// The settings for progress while ranks compute.
    pub struct Progress in progress {
        /// Whether a thread may move a rank's messages while it computes. The thread is started when
        /// the rank first leaves MPI with work under way, and sleeps unless it is needed.
        helper: bool = true => Switch;
        /// How many microseconds the helper sleeps between looks at a rank that has work under way.
        /// It takes over once the rank has not polled for that long, or sooner if a peer waits.
        helper_interval: u32 = 50_000 => Count(100, u32::MAX);
        /// After this many polls in a row that find nothing, a waiting rank does what it can without
        /// its peers. After 16 times as many, it wakes their helpers. Rounded up to a power of two.
        stall_polls: u32 = 32 => Count(1, 1 << 20);
        /// The smallest rendezvous message that a waiting receiver reads from an absent sender.
        pull_min: Option<u64> = Some(16 << 10) => Or("never", Bytes(1, 1 << 40));
        /// How much of it the receiver reads at a time, before it looks whether the sender is back.
        pull_size: u64 = 256 << 10 => Bytes(1, 1 << 30);
    }
}
