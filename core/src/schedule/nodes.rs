//! Which node each rank of a communicator is on.

use super::regular::{Blocks, dealt_in_turn};
use crate::settings::{Collectives, Placement};

/// The words before the tables or the formula: the number of nodes, and some of the flags below.
const HEADER: usize = 2;
/// Each node holds a run of ranks.
const CONSECUTIVE: u32 = 1;
/// All nodes have the same number of ranks.
const EVEN: u32 = 2;
/// There are no tables. The number of ranks follows, and for consecutive ones their [`Blocks`].
const REGULAR: u32 = 4;
/// The ranks are consecutive, so their number and the last of the tables say all.
const RUNS: u32 = 8;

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
    /// Empty for one node. Otherwise the header, and then a formula or four tables: each rank's node, each
    /// rank's place on its node, the ranks sorted by node, and where each node starts among those.
    words: &'a [u32],
}

/// How a layout of several nodes is stored.
#[derive(Clone, Copy)]
enum Form {
    Tables,
    Blocks(Blocks),
    /// The ranks are dealt to the nodes in turn.
    InTurn,
    Runs,
}

/// The ranks of one node.
#[derive(Clone, Copy)]
pub(crate) enum Members<'a> {
    Listed(&'a [u32]),
    Spaced { first: u32, stride: u32, len: u32 },
}

impl Members<'_> {
    #[inline]
    pub(crate) fn len(self) -> u32 {
        match self {
            Self::Listed(ranks) => ranks.len() as u32,
            Self::Spaced { len, .. } => len,
        }
    }

    /// The rank at a place below [`Members::len`].
    #[inline]
    pub(crate) fn rank(self, place: u32) -> u32 {
        match self {
            Self::Listed(ranks) => ranks[place as usize],
            Self::Spaced { first, stride, .. } => first + place * stride,
        }
    }

    /// All but the first.
    pub(super) fn rest(self) -> Self {
        match self {
            Self::Listed(ranks) => Self::Listed(&ranks[1..]),
            Self::Spaced { first, stride, len } => {
                Self::Spaced { first: first + stride, stride, len: len - 1 }
            }
        }
    }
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
        let is_even = starts[..=count].windows(2).all(|node| node[1] - node[0] == starts[1]);
        let flags = u32::from(sorted.is_sorted()) * CONSECUTIVE + u32::from(is_even) * EVEN;
        header.copy_from_slice(&[count as u32, flags]);
        Self::view(words)
    }

    /// The few words that stand for a regular layout, in place of those of [`Nodes::build`]. A layout is regular
    /// if its nodes hold runs of ranks whose lengths repeat evenly, or are dealt the ranks in turn. Its
    /// [`Nodes::ranks`] are `None`.
    pub(crate) fn regular(size: u32, node_of: impl Fn(u32) -> u32) -> Option<[u32; 6]> {
        let mut words = match Blocks::fit(size, &node_of) {
            Some(blocks @ Blocks { offset, rise, run }) => {
                [blocks.node(size - 1) + 1, REGULAR | CONSECUTIVE, size, offset, rise, run]
            }
            None => [dealt_in_turn(size, &node_of)?, REGULAR, size, 0, 0, 0],
        };
        let nodes = Nodes::view(&words);
        let len = |node| nodes.members(node, size).len();
        words[1] |= u32::from((1..nodes.count()).all(|node| len(node) == len(0))) * EVEN;
        Some(words)
    }

    /// The words that stand for tables of `size` ranks in one word a node, if the ranks are consecutive. Their
    /// [`Nodes::ranks`] are `None`.
    pub(crate) fn runs(self, size: u32) -> Option<impl Iterator<Item = u32> + Clone> {
        let starts = self.table(3).get(..=self.count() as usize).filter(|_| self.consecutive())?;
        Some([self.count(), self.words[1] | RUNS, size].into_iter().chain(starts.iter().copied()))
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
        self.words.get(1).is_none_or(|&flags| flags & CONSECUTIVE != 0)
    }

    /// Whether all nodes have the same number of ranks.
    pub(super) fn is_even(self) -> bool {
        self.words.get(1).is_none_or(|&flags| flags & EVEN != 0)
    }

    /// The node of a rank.
    pub fn node(self, rank: u32) -> u32 {
        match self.form() {
            Form::Tables => self.table(0).get(rank as usize).map_or(0, |&node| node),
            Form::Blocks(blocks) => blocks.node(rank),
            Form::InTurn => rank % self.count(),
            Form::Runs => self.starts()[1..].partition_point(|&start| start <= rank) as u32,
        }
    }

    /// How many lower ranks share the node of `rank`.
    pub fn place(self, rank: u32) -> u32 {
        match self.form() {
            Form::Tables => self.table(1).get(rank as usize).map_or(rank, |&place| place),
            Form::Blocks(blocks) => rank - blocks.first(blocks.node(rank)),
            Form::InTurn => rank / self.count(),
            Form::Runs => rank - self.ranks_before(self.node(rank)),
        }
    }

    /// The ranks of a node in ascending order, or `None` if all ranks are on one node.
    pub fn ranks(self, node: u32) -> Option<&'a [u32]> {
        let starts = self.table(3).get(..=self.count() as usize).filter(|_| !self.is_regular())?;
        let bounds = starts.get(node as usize..node as usize + 2)?;
        self.table(2).get(bounds[0] as usize..bounds[1] as usize)
    }

    /// The ranks of a node in ascending order, in a group of `size`.
    pub(crate) fn members(self, node: u32, size: u32) -> Members<'a> {
        let (first, stride) = match self.form() {
            Form::Tables => {
                let all = Members::Spaced { first: 0, stride: 1, len: size };
                return self.ranks(node).map_or(all, Members::Listed);
            }
            Form::Blocks(blocks) => (blocks.first(node), 1),
            Form::InTurn => (node, self.count()),
            Form::Runs => (self.ranks_before(node), 1),
        };
        Members::Spaced {
            first,
            stride,
            len: self.ranks_before(node + 1) - self.ranks_before(node),
        }
    }

    /// The lowest rank of a node.
    pub fn leader(self, node: u32) -> u32 {
        self.members(node, 1).rank(0)
    }

    /// How many ranks the nodes before `node` have. There must be several nodes.
    pub(super) fn ranks_before(self, node: u32) -> u32 {
        match self.form() {
            Form::Tables => self.table(3)[node as usize],
            Form::Runs => self.starts()[node as usize],
            Form::Blocks(blocks) => blocks.first(node).min(self.words[HEADER]),
            Form::InTurn => {
                let (size, count) = (self.words[HEADER], self.count());
                node * (size / count) + node.min(size % count)
            }
        }
    }

    /// Where a rank comes when the ranks are sorted by node.
    pub(super) fn position(self, rank: u32) -> u32 {
        if self.consecutive() {
            rank
        } else {
            self.ranks_before(self.node(rank)) + self.place(rank)
        }
    }

    /// Undoes [`Nodes::position`].
    pub(super) fn rank_at(self, position: u32) -> u32 {
        match self.form() {
            Form::Tables if !self.consecutive() => self.table(2)[position as usize],
            Form::InTurn => {
                // The first nodes may have one rank more than the others.
                let (size, count) = (self.words[HEADER], self.count());
                let (few, longer) = (size / count, size % count);
                let node = (position / (few + 1)).max(position.saturating_sub(longer) / few);
                node + (position - self.ranks_before(node)) * count
            }
            _ => position,
        }
    }

    /// Whether this is the layout of `size` ranks.
    pub(super) fn fits(self, size: u32) -> bool {
        match self.form() {
            Form::Tables => self.words.is_empty() || self.words.len() == Self::words(size),
            _ => self.words[HEADER] == size,
        }
    }

    /// Whether it lacks the tables of its ranks.
    pub(crate) fn is_regular(self) -> bool {
        !matches!(self.form(), Form::Tables)
    }

    #[inline]
    fn form(self) -> Form {
        match *self.words {
            [_, flags, _, offset, rise, run] if flags & REGULAR != 0 => match flags & CONSECUTIVE {
                0 => Form::InTurn,
                _ => Form::Blocks(Blocks { offset, rise, run }),
            },
            [_, flags, ..] if flags & RUNS != 0 => Form::Runs,
            _ => Form::Tables,
        }
    }

    /// The first rank of each node of [`Form::Runs`], and then the number of ranks.
    fn starts(self) -> &'a [u32] {
        &self.words[HEADER + 1..]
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the layout is regular. Its short forms must answer as its tables do.
    fn agrees_with_tables(size: u32, node_of: impl Fn(u32) -> u32) -> bool {
        let mut words = [0; Nodes::words(200)];
        let tables = Nodes::build(&mut words, size, &node_of);
        if let Some(runs) = tables.runs(size) {
            compare([Nodes::view(&Vec::from_iter(runs)), tables], size);
        }
        let formula = Nodes::regular(size, &node_of);
        formula.inspect(|words| compare([Nodes::view(words), tables], size)).is_some()
    }

    fn compare(both: [Nodes; 2], size: u32) {
        let same = |ask: &dyn Fn(Nodes) -> u32| assert_eq!(ask(both[0]), ask(both[1]), "{both:?}");
        same(&|it| it.count());
        same(&|it| u32::from(it.consecutive()) + 2 * u32::from(it.is_even()));
        same(&|it| it.fits(size).into());
        for rank in 0..size {
            same(&|it| it.node(rank));
            same(&|it| it.place(rank));
            same(&|it| it.position(rank));
            same(&|it| it.rank_at(rank));
            same(&|it| it.leader(it.node(rank)));
            same(&|it| it.members(it.node(rank), size).len());
            assert_eq!(both[0].members(both[0].node(rank), size).rank(both[0].place(rank)), rank);
        }
    }

    #[test]
    fn rows_and_columns_of_even_nodes_are_regular() {
        for (size, per_node) in
            [1, 2, 7, 200].into_iter().flat_map(|size| (1..20).map(move |it| (size, it)))
        {
            for (first, stride) in
                (0..per_node).flat_map(|first| (1..25).map(move |it| (first, it)))
            {
                assert!(agrees_with_tables(size, |rank| (first + rank * stride) / per_node));
                assert!(agrees_with_tables(size, |rank| (9000 + first - rank * stride) / per_node));
            }
            assert!(agrees_with_tables(size, |rank| rank % per_node));
            assert!(agrees_with_tables(size, |rank| rank * per_node / size));
        }
    }

    #[test]
    fn no_layout_gets_a_wrong_formula() {
        let digits =
            (0..3u32.pow(8)).filter(|all| agrees_with_tables(8, |rank| all / 3u32.pow(rank) % 3));
        assert!(digits.count() > 20);
        let steps = (0..1u32 << 13)
            .filter(|all| agrees_with_tables(14, |rank| (all % (1 << rank)).count_ones()));
        // The number of balanced words of 13 letters.
        assert_eq!(steps.count(), 282);
    }
}
