//! Deals the cells of a grid to the ranks, so that neighbours in the grid are near in the machine.
//!
//! The cells are divided among the nodes, then each node's among its sockets, and each socket's
//! among its caches. At each level several divisions are measured, and the ranks' own order is
//! kept unless one is better. The result depends only on the arguments, so ranks that compute it
//! apart agree.

mod bisect;
mod bounds;
mod tile;

use super::cartesian::Line;
use super::{Cartesian, Error, Few, Location, Machine};
use crate::store::{Array, Heap};
use bisect::Bisection;

/// The edges between neighbouring cells of a grid, by the outermost border that they cross.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(not(rondo_all_items), doc(hidden))]
pub struct Traffic {
    /// All edges between two different cells. A periodic axis of length 2 has two for each pair.
    pub edges: u64,
    /// The edges between nodes.
    pub across_nodes: u64,
    /// The edges between the sockets of a node.
    pub across_sockets: u64,
    /// The edges between the caches of a socket.
    pub across_caches: u64,
    /// The links of the network that all edges pass. A switch counts as one.
    pub hops: u64,
}

impl Traffic {
    /// What a division at `level` should keep low, most important first.
    fn cost(self, level: usize) -> (u64, u64) {
        [(self.hops, self.across_nodes), (0, self.across_sockets), (0, self.across_caches)][level]
    }
}

/// Which rank takes each cell of a grid.
#[derive(Debug)]
#[cfg_attr(not(rondo_all_items), doc(hidden))]
pub struct Placement {
    owners: Array<u32>,
    before: Traffic,
    after: Traffic,
}

impl Placement {
    /// Places the first `grid.size()` of the ranks that run at `locations`. Only the network of
    /// `machine` matters here; without one, all nodes are equally far apart.
    ///
    /// Neither the edges across nodes nor the hops exceed those of the ranks' own order. Where
    /// both are the same, the edges across sockets do not; and so on for caches.
    pub fn new(
        heap: Heap,
        grid: Cartesian<'_>,
        locations: &[Location],
        machine: Option<&Machine>,
    ) -> Result<Self, Error> {
        let locations = (locations.get(..grid.size() as usize))
            .ok_or(Error::TooLarge { ranks: locations.len() as u32 })?;
        let network = machine.and_then(Machine::network);
        if let Some(network) = network
            && let Some(outside) = locations.iter().find(|place| place.node >= network.size())
        {
            return Err(Error::Node { node: outside.node, nodes: network.size() });
        }
        let identity = || heap.array(0..grid.size());
        let (mut ranks, mut cells) = (identity()?, identity()?);
        let mut dealer =
            Dealer { heap, lines: long_lines(grid), locations, network, owners: identity()? };
        let before = dealer.measure(&cells);
        dealer.divide(0, &mut ranks, &mut cells)?;
        Ok(Self { before, after: dealer.measure(&cells), owners: dealer.owners })
    }

    /// For each rank of the grid, the rank that it had before.
    pub fn old_ranks(&self) -> &[u32] {
        &self.owners
    }

    /// The rank in the grid of an old rank, unless the grid is too small to include it.
    pub fn new_rank(&self, old: u32) -> Option<u32> {
        self.owners.iter().position(|&owner| owner == old).map(|cell| cell as u32)
    }

    /// The traffic if every rank kept its number.
    pub fn before(&self) -> Traffic {
        self.before
    }

    /// The traffic of this placement.
    pub fn after(&self) -> Traffic {
        self.after
    }
}

fn long_lines(grid: Cartesian<'_>) -> Few<Line> {
    grid.lines().filter(|line| line.axis.len > 1).collect()
}

/// The ranks of one node, socket or cache.
#[derive(Clone, Copy)]
struct Domain {
    /// The number of the node, socket or cache.
    id: u32,
    /// One of the ranks, which stands for all of them as the owner of a cell.
    member: u32,
    size: usize,
}

struct Dealer<'a> {
    heap: Heap,
    lines: Few<Line>,
    locations: &'a [Location],
    network: Option<Cartesian<'a>>,
    /// For each cell, a rank that is in the right place at all levels divided so far.
    owners: Array<u32>,
}

impl Dealer<'_> {
    /// Gives `cells` to `ranks`, which share all levels above `level`. Both are sorted.
    fn divide(&mut self, level: usize, ranks: &mut [u32], cells: &mut [u32]) -> Result<(), Error> {
        self.assign(cells, ranks);
        if level == Location::LEVELS || cells.len() <= 1 {
            return Ok(());
        }
        let locations = self.locations;
        let id = |rank: u32| locations[rank as usize].path()[level];
        let mut best = self.heap.array(ranks.iter().copied())?;
        ranks.sort_unstable_by_key(|&rank| (id(rank), rank));
        let chunks = || ranks.chunk_by(|&a, &b| id(a) == id(b));
        let mut groups =
            self.heap.filled(Domain { id: 0, member: 0, size: 0 }, chunks().count())?;
        for (group, chunk) in groups.iter_mut().zip(chunks()) {
            *group = Domain { id: id(chunk[0]), member: chunk[0], size: chunk.len() };
        }
        if groups.len() > 1 {
            self.improve(level, &mut groups, cells, &mut best)?;
        }
        cells.sort_unstable_by_key(|&cell| (id(self.owners[cell as usize]), cell));

        let mut cells = cells;
        for ranks in ranks.chunk_by_mut(|&a, &b| id(a) == id(b)) {
            let (share, rest) = cells.split_at_mut(ranks.len());
            self.divide(level + 1, ranks, share)?;
            cells = rest;
        }
        Ok(())
    }

    /// Tries each way to divide `cells` among `groups`, against their present owners in `best`.
    fn improve(
        &mut self,
        level: usize,
        groups: &mut [Domain],
        cells: &[u32],
        best: &mut [u32],
    ) -> Result<(), Error> {
        let mut least = self.measure(cells).cost(level);
        let most_crossings = least.1;
        let mut consider = |dealer: &Self| {
            let cost = dealer.measure(cells).cost(level);
            if cost < least && cost.1 <= most_crossings {
                least = cost;
                best.iter_mut()
                    .zip(cells)
                    .for_each(|(to, &cell)| *to = dealer.owners[cell as usize]);
            }
        };
        let network = self.network.filter(|_| level == 0).map(long_lines);
        if self.tile(groups, cells, network.as_deref()) {
            consider(self);
        }
        let mut shuffled = self.heap.array(cells.iter().copied())?;
        for cut in [Bisection::Slabs, Bisection::Halves]
            .into_iter()
            .chain(network.as_deref().map(Bisection::Network))
        {
            self.bisect(cut, groups, &mut shuffled);
            consider(self);
        }
        self.assign(cells, best);
        Ok(())
    }

    fn assign(&mut self, cells: &[u32], ranks: &[u32]) {
        cells.iter().zip(ranks).for_each(|(&cell, &rank)| self.owners[cell as usize] = rank);
    }

    /// Counts the edges from each of `cells` to its successor along each axis.
    fn measure(&self, cells: &[u32]) -> Traffic {
        let location = |cell: u32| self.locations[self.owners[cell as usize] as usize];
        let mut traffic = Traffic::default();
        for &cell in cells {
            let here = location(cell);
            for there in self.lines.iter().filter_map(|line| line.step(cell, 1)).map(location) {
                traffic.edges += 1;
                if here.node != there.node {
                    let hops = self.network.map_or(1, |net| net.distance(here.node, there.node));
                    traffic.across_nodes += 1;
                    traffic.hops += u64::from(hops);
                } else if here.socket != there.socket {
                    traffic.across_sockets += 1;
                } else if here.cache != there.cache {
                    traffic.across_caches += 1;
                }
            }
        }
        traffic
    }
}
