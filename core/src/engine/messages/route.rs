//! Which protocol a message takes.

use crate::seam::Limits;

/// A way for a message to travel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(not(rondo_all_items), doc(hidden))]
pub enum Route {
    /// At once, in one packet.
    Eager,
    /// At once, in several fragments.
    EagerFragments,
    /// In fragments, once the receive has been posted.
    Pipelined,
    /// Read from the sender's buffer, once the receive has been posted.
    SingleCopy,
}

impl Route {
    /// The route of a standard send of `bytes` contiguous bytes, given `credit` for eager ones.
    #[inline]
    pub fn choose(bytes: u64, limits: &Limits, credit: u64) -> Self {
        if bytes > limits.eager || bytes + super::credit::MESSAGE_OVERHEAD > credit {
            Self::rendezvous(bytes, limits)
        } else if bytes > limits.fragment as u64 {
            Self::EagerFragments
        } else {
            Self::Eager
        }
    }

    /// The route of a send that must wait for its receive.
    #[inline]
    pub fn rendezvous(bytes: u64, limits: &Limits) -> Self {
        if limits.direct_min.is_some_and(|min| bytes >= min) {
            Self::SingleCopy
        } else {
            Self::Pipelined
        }
    }
}
