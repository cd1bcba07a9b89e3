//! The ways to number a process. Each has its own type, so that none is taken for another.
//!
//! Public signatures have plain `u32`s, which are wrapped where they enter the core.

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
    /// the order that they were added, which may differ between processes. So the number of such a
    /// peer means nothing to another process.
    Peer
}

number! {
    /// A process, as every process of the connected jobs numbers it: the first number of its job
    /// plus its world rank.
    Process
}

number! {
    /// A place among the ranks that share memory with this one.
    NodeRank
}

impl Peer {
    /// Stands for any peer in a receive.
    pub(crate) const ANY: Self = Self(u32::MAX);
}
