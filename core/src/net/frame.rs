//! A datagram: a prefix, then the engine's header and payload. A receipt is the prefix alone.

use bytemuck::{Pod, Zeroable};

use crate::seam::Header;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Prefix {
    pub sender: u32,
    /// Counts the packets from the sender to the receiver. A receipt has none of its own, and has
    /// [`ASKS`] here if it wants another in answer.
    pub sequence: u16,
    /// How many of the receiver's packets the sender has released.
    pub released: u16,
}

pub(super) const ASKS: u16 = 1;
pub(super) const RECEIPT: usize = size_of::<Prefix>();
pub(super) const PAYLOAD_AT: usize = RECEIPT + size_of::<Header>();
