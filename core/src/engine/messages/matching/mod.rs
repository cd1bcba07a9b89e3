//! MPI's matching rules: receives that wait for a message, and messages that wait for a receive.
//!
//! Both are hashed by their pattern of context, peer and tag, into first-in, first-out chains. Four
//! patterns take a given message: its own, and that with a wildcard for the peer, the tag or both. So
//! a match is at most four look-ups, however much else waits on this communicator or on others.

mod posted;
mod table;
mod unexpected;

pub(super) use self::posted::Posted;
pub(super) use self::unexpected::{Content, Unexpected, UnexpectedMessage};
use super::packet::Envelope;
use crate::communicator::Context;
use crate::rank::Peer;

/// Stands for any tag.
pub(crate) const ANY_TAG: u32 = u32::MAX;

/// The kinds of pattern. Each is a set of wildcards, with a bit for each.
const EXACT: usize = 0;
const WILD_PEER: usize = 1;
const WILD_TAG: usize = 2;
const WILD_BOTH: usize = WILD_PEER | WILD_TAG;

/// Which messages a receive takes, or where a send goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pattern {
    pub context: Context,
    pub peer: Peer,
    pub tag: u32,
}

impl Pattern {
    #[inline(always)]
    pub(in crate::engine) fn of(peer: Peer, envelope: &Envelope) -> Self {
        Self { context: envelope.context, peer, tag: envelope.tag }
    }

    #[inline(always)]
    fn is_wild(&self) -> bool {
        self.peer == Peer::ANY || self.tag == ANY_TAG
    }

    #[inline(always)]
    fn kind(&self) -> usize {
        (usize::from(self.peer == Peer::ANY) * WILD_PEER)
            | (usize::from(self.tag == ANY_TAG) * WILD_TAG)
    }

    /// This pattern with the wildcards of `kind`.
    #[inline(always)]
    fn widened(&self, kind: usize) -> Self {
        let peer = if kind & WILD_PEER == 0 { self.peer } else { Peer::ANY };
        Self { peer, tag: if kind & WILD_TAG == 0 { self.tag } else { ANY_TAG }, ..*self }
    }

    #[inline(always)]
    pub(super) fn takes(&self, message: &Self) -> bool {
        self.context == message.context
            && (self.peer == message.peer || self.peer == Peer::ANY)
            && (self.tag == message.tag || self.tag == ANY_TAG)
    }

    #[inline(always)]
    fn hash(&self) -> usize {
        const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
        let word =
            self.context.0.rotate_left(23) ^ (u64::from(self.peer.0) << 32 | u64::from(self.tag));
        let product = u128::from(word) * u128::from(GOLDEN);
        (product as u64 >> 32 ^ (product >> 64) as u64) as usize
    }
}
