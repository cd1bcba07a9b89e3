//! The settings for one-sided communication.

use super::kind::{Bytes, Or};

section! {
    /// The settings for windows whose memory an origin has not mapped.
    pub struct Windows in windows {
        /// The most bytes of operations that travel to a target together. Smaller operations are
        /// gathered up to this size, and larger ones are cut to it.
        window_batch: u64 = 16 << 10 => Bytes(128, 16 << 20);
        /// The most bytes that may wait to leave for one target, or be awaited from it. An operation
        /// that goes past this waits for the target.
        window_backlog: u64 = 512 << 10 => Bytes(0, 1 << 30);
        /// The smallest contiguous put or get that the kernel copies within a node, if its target is
        /// away from MPI or on a far core. Smaller ones are copied too while it stays away.
        window_copy_min: Option<u64> = Some(8 << 10) => Or("never", Bytes(0, 1 << 40));
        /// The smallest contiguous put or get that is a remote write or read, between nodes.
        window_network_min: Option<u64> = Some(16 << 10) => Or("never", Bytes(0, 1 << 40));
    }
}
