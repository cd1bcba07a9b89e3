//! The node of each rank of the job, virtual ones counted.

use crate::store::{Array, Heap, OutOfMemory};

/// Launchers deal blocks of ranks to the nodes in turn, and such a map takes constant space. That
/// includes filling one node after another, and round robin.
pub(in crate::runtime) struct NodeMap {
    block: u32,
    /// The highest number of a node.
    last: u32,
    /// The node of each rank, if the map is of any other kind.
    listed: Option<Array<u32>>,
}

impl NodeMap {
    pub(in crate::runtime) fn new(
        heap: Heap,
        size: u32,
        node: impl Fn(u32) -> u32,
    ) -> Result<Self, OutOfMemory> {
        let mut map = Self { block: size, last: 0, listed: None };
        if let Some(block) = (1..size).find(|&rank| node(rank) != node(0)) {
            (map.block, map.last) = (block, (0..size).map(&node).max().unwrap_or(0));
            if !(0..size).all(|rank| map.node(rank) == node(rank)) {
                map.listed = Some(heap.array((0..size).map(node))?);
            }
        }
        Ok(map)
    }

    /// How many nodes there are, if they are numbered without gaps.
    pub(in crate::runtime) fn count(&self) -> u32 {
        self.last.saturating_add(1)
    }

    pub(in crate::runtime) fn node(&self, rank: u32) -> u32 {
        match &self.listed {
            Some(listed) => listed.get(rank as usize).copied().unwrap_or(0),
            None => rank / self.block % self.count(),
        }
    }
}
