//! The settings that choose collective algorithms.

use super::kind::{Choice, Count, Or};
use super::section;

/// How ranks are dealt to virtual nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Placement {
    /// Runs of consecutive ranks, as even as can be.
    Blocks,
    /// One rank to each node in turn.
    RoundRobin,
    /// Nodes of growing size, whose ranks are not consecutive.
    Uneven,
}

const PLACEMENTS: &[(&str, Placement)] = &[
    ("blocks", Placement::Blocks),
    ("round-robin", Placement::RoundRobin),
    ("uneven", Placement::Uneven),
];

section! {
    /// The settings that choose collective algorithms.
    pub struct Collectives in collectives {
        /// Treats the ranks as if they were spread over this many nodes.
        virtual_nodes: Option<u32> = None => Or("off", Count(1, 1 << 24));
        /// How ranks are dealt to virtual nodes.
        virtual_placement: Placement = Placement::Blocks => Choice(PLACEMENTS);
    }
}
