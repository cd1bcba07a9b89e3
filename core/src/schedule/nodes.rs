//! Which node each rank of a communicator is on.

use crate::settings::{Collectives, Placement};

/// The words before the tables: the number of nodes, and whether each holds a run of ranks.
const HEADER: usize = 2;

/// Which node each rank of a communicator is on. Nodes may be uneven, and their ranks scattered.
///
/// A node's leader is its lowest rank, and nodes are numbered in the order of their leaders.
///
/// ```
/// use rondo_core::schedule::Nodes;
///
/// let mut words = vec![0; Nodes::words(5)];
/// let nodes = Nodes::build(&mut words, 5, |rank| 70 + rank % 2);
/// assert_eq!(nodes.count(), 2);
/// assert_eq!(nodes.ranks(1), Some(&[1, 3][..]));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Nodes<'a> {
    /// Empty for one node. Otherwise the header, then four tables: each rank's node, each rank's
    /// place on its node, the ranks sorted by node, and where each node starts among those.
    words: &'a [u32],
}

impl<'a> Nodes<'a> {
    /// All ranks on one node.
    pub const ONE: Self = Self { words: &[] };

    /// The storage that [`Nodes::build`] needs for `size` ranks.
    pub const fn words(size: u32) -> usize {
        HEADER + 4 * size as usize + 1
    }

    /// Fills `words` from a function that gives equal numbers to the ranks of one node.
    ///
    /// # Panics
    /// If `words` is shorter than [`Nodes::words`] says.
    pub fn build(words: &'a mut [u32], size: u32, node_of: impl Fn(u32) -> u32) -> Self {
        let words = &mut words[..Self::words(size)];
        let (header, tables) = words.split_at_mut(HEADER);
        let (node, tables) = tables.split_at_mut(size as usize);
        let (place, tables) = tables.split_at_mut(size as usize);
        let (sorted, starts) = tables.split_at_mut(size as usize);

        for rank in 0..size {
            (node[rank as usize], sorted[rank as usize]) = (node_of(rank), rank);
        }
        sorted.sort_unstable_by_key(|&rank| (node[rank as usize], rank));
        // Until the second sort is over, `place` holds each rank's leader.
        for ranks in sorted.chunk_by(|&a, &b| node[a as usize] == node[b as usize]) {
            ranks.iter().for_each(|&rank| place[rank as usize] = ranks[0]);
        }
        sorted.sort_unstable_by_key(|&rank| (place[rank as usize], rank));

        let mut count = 0;
        for (index, &rank) in (0..).zip(&*sorted) {
            if place[rank as usize] == rank {
                starts[count] = index;
                count += 1;
            }
            node[rank as usize] = count as u32 - 1;
            place[rank as usize] = index - starts[count - 1];
        }
        starts[count] = size;
        header.copy_from_slice(&[count as u32, sorted.is_sorted().into()]);
        Self::view(words)
    }

    /// The layout that [`Nodes::build`] left in `words`, which must have just the length that
    /// [`Nodes::words`] gave. An empty slice is [`Nodes::ONE`].
    #[inline]
    pub fn view(words: &'a [u32]) -> Self {
        if words.first().is_some_and(|&count| count > 1) { Self { words } } else { Self::ONE }
    }

    /// The number of nodes.
    #[inline]
    pub fn count(self) -> u32 {
        self.words.first().map_or(1, |&count| count)
    }

    /// Whether the ranks of every node are consecutive.
    pub fn consecutive(self) -> bool {
        self.words.get(1).is_none_or(|&flag| flag != 0)
    }

    /// The node of a rank.
    pub fn node(self, rank: u32) -> u32 {
        self.table(0).get(rank as usize).map_or(0, |&node| node)
    }

    /// How many lower ranks share the node of `rank`.
    pub fn place(self, rank: u32) -> u32 {
        self.table(1).get(rank as usize).map_or(rank, |&place| place)
    }

    /// The ranks of a node in ascending order, or `None` if all ranks are on one node.
    pub fn ranks(self, node: u32) -> Option<&'a [u32]> {
        let starts = self.table(3).get(..=self.count() as usize)?;
        let bounds = starts.get(node as usize..node as usize + 2)?;
        self.table(2).get(bounds[0] as usize..bounds[1] as usize)
    }

    /// The lowest rank of a node.
    pub fn leader(self, node: u32) -> u32 {
        self.ranks(node).map_or(0, |ranks| ranks[0])
    }

    /// How many ranks the nodes before `node` have, or `None` if all ranks are on one node.
    pub(super) fn ranks_before(self, node: u32) -> Option<u32> {
        self.table(3).get(node as usize).copied()
    }

    /// Whether this is the layout of `size` ranks.
    pub(super) fn fits(self, size: u32) -> bool {
        self.words.is_empty() || self.words.len() == Self::words(size)
    }

    /// The words from the start of a table on.
    fn table(self, index: usize) -> &'a [u32] {
        let size = self.words.len().saturating_sub(HEADER) / 4;
        self.words.get(HEADER + index * size..).unwrap_or(&[])
    }
}

/// The node on which the `virtual_nodes` setting puts a rank of the world, if it is set.
#[cfg_attr(not(rondo_all_items), doc(hidden))]
pub fn virtual_node(settings: &Collectives, world_rank: u32, world_size: u32) -> Option<u32> {
    let size = u64::from(world_size.max(1));
    let (rank, nodes) = (u64::from(world_rank), u64::from(settings.virtual_nodes?).clamp(1, size));
    let node = match settings.virtual_placement {
        Placement::Blocks => rank * nodes / size,
        Placement::RoundRobin => rank % nodes,
        // Each node has one of the first ranks. The others go to node i in proportion to 2i + 1.
        Placement::Uneven if rank < nodes => rank,
        Placement::Uneven => {
            let spare = u128::from(size.saturating_sub(nodes).max(1));
            (u128::from(rank - nodes + 1) * u128::from(nodes * nodes - 1) / spare).isqrt() as u64
        }
    };
    Some(node as u32)
}
