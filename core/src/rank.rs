//! The ways to number a process. Each has its own type, so that none is taken for another.
//!
//! Public signatures have plain `u32`s, which are wrapped where they enter the core.

use core::sync::atomic::AtomicBool;

use bytemuck::{Pod, Zeroable};

macro_rules! number {
    ($(#[$about:meta])* $name:ident) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
        #[repr(transparent)]
        pub(crate) struct $name(pub u32);

        impl From<$name> for u32 {
            #[inline(always)]
            fn from(number: $name) -> Self {
                number.0
            }
        }
    };
}

number! {
    /// A place in a group or a communicator.
    Rank
}

number! {
    /// A process that this one can send to, as this one's transport numbers it.
    ///
    /// The ranks of its own job come first, in the order of the world. Those of other jobs follow in
    /// an order that differs between processes. So the number of such a
    /// peer means nothing to another process.
    Peer
}

number! {
    /// A place among the ranks that share memory with this one.
    NodeRank
}

impl Peer {
    /// Stands for any peer in a receive.
    pub(crate) const ANY: Self = Self(u32::MAX);
}

/// A process, as every process names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Process {
    pub job: u64,
    /// Its rank in that job's world, and its node as that job numbers them.
    pub rank: u32,
    pub node: u32,
}

/// A peer that belongs to another job. The flags change only under the guard.
#[derive(Debug)]
pub(crate) struct Other {
    pub process: Process,
    pub peer: Peer,
    /// This process's number for its node.
    pub node: u32,
    pub is_linked: AtomicBool,
    /// Whether this process has offered to drop the link, and waits for the answer.
    pub is_parting: AtomicBool,
}

impl Other {
    pub(crate) fn new(process: Process, peer: Peer, node: u32) -> Self {
        Self { process, peer, node, is_linked: false.into(), is_parting: false.into() }
    }
}
