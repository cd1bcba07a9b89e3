//! What `check_collectives` reports when two ranks make different calls.

use core::fmt;

use crate::rank::Peer;

/// Text, padded with zeros. It holds any `u64`, and any collective's name.
pub(crate) type Word = [u8; 20];

const ASPECTS: [&str; 7] =
    ["kind", "form", "root", "operation", "type", "size in bytes", "schedule"];

/// A word for each of [`ASPECTS`]. An empty one agrees with any.
pub(crate) type Description = [Word; ASPECTS.len()];

/// How a collective call differs between two ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mismatch {
    peer: u32,
    aspect: u8,
    ours: Word,
    theirs: Word,
}

impl Mismatch {
    /// The first aspect in which this rank's call differs from the call of `peer`.
    pub(crate) fn between(ours: Description, theirs: Description, peer: Peer) -> Option<Self> {
        let differs = |(_, (a, b)): &(u8, (Word, Word))| a != b && a[0] != 0 && b[0] != 0;
        let (aspect, (ours, theirs)) = (0..).zip(ours.into_iter().zip(theirs)).find(differs)?;
        Some(Self { peer: peer.0, aspect, ours, theirs })
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [ours, theirs] = [&self.ours, &self.theirs]
            .map(|word| str::from_utf8(word).unwrap_or("?").trim_end_matches('\0'));
        write!(
            f,
            "the ranks disagree on a collective call: its {} is {ours} here and {theirs} on world rank {}",
            ASPECTS[usize::from(self.aspect)],
            self.peer
        )
    }
}
