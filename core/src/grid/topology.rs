//! What a communicator keeps of a grid or a graph: its description, this rank's neighbours, and
//! the transfers of a neighbourhood collective (MPI 4.1, 8.6).

use super::{Axis, Cartesian, Error, Graph};
use crate::catalog::Edge;
use crate::store::{Array, Heap};

/// One end of an edge. Each has a block in the buffer of a neighbourhood collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Neighbor {
    /// The rank. `None` is beyond the edge of a grid, and its block is left alone.
    pub rank: Option<u32>,
    /// The weight of the edge in a weighted graph, and otherwise 1.
    pub weight: u32,
}

impl Neighbor {
    fn plain(rank: Option<u32>) -> Self {
        Self { rank, weight: 1 }
    }
}

#[derive(Debug)]
enum TopologyKind {
    Cartesian(Array<Axis>),
    Graph(Graph),
    Distributed { weighted: bool },
}

/// One rank's view of a process topology.
#[derive(Debug)]
pub struct Topology {
    kind: TopologyKind,
    sources: Array<Neighbor>,
    destinations: Array<Neighbor>,
    /// `None` if some edge, on any rank, is known to only one of its ends.
    transfers: Option<Array<Edge>>,
}

impl Topology {
    /// The view of `rank` in the grid with these axes. Its neighbours are the one below and the
    /// one above along each axis in turn.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    pub fn of_grid(heap: Heap, axes: Array<Axis>, rank: u32) -> Result<Self, Error> {
        let grid = Cartesian::new(&axes)?;
        let size = grid.size();
        Error::check_rank(rank, size)?;
        let mut sources = heap.filled(Neighbor::plain(None), 2 * axes.len())?;
        for (pair, line) in sources.chunks_exact_mut(2).zip(grid.lines()) {
            pair.copy_from_slice(&[-1, 1].map(|steps| Neighbor::plain(line.step(rank, steps))));
        }
        let destinations = heap.array(sources.iter().copied())?;
        Self::new(heap, TopologyKind::Cartesian(axes), sources, destinations, rank, size)
    }

    /// The view of `rank` in a graph.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    pub fn of_graph(heap: Heap, graph: Graph, rank: u32) -> Result<Self, Error> {
        let size = graph.size();
        let mut imbalance = 0u64;
        for from in 0..size {
            for &to in graph.neighbors(from)? {
                imbalance = imbalance.wrapping_add(mark(from, to)).wrapping_sub(mark(to, from));
            }
        }
        let neighbors = graph.neighbors(rank)?;
        let list = || heap.array(neighbors.iter().map(|&rank| Neighbor::plain(Some(rank))));
        let (sources, destinations) = (list()?, list()?);
        let mut topology =
            Self::new(heap, TopologyKind::Graph(graph), sources, destinations, rank, size)?;
        topology.settle(imbalance);
        Ok(topology)
    }

    /// The view of `rank` in a distributed graph of `size` ranks. Repeated edges between two
    /// ranks match in the order in which each end lists them.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    pub fn of_neighbors(
        heap: Heap,
        (sources, destinations): (Array<Neighbor>, Array<Neighbor>),
        weighted: bool,
        rank: u32,
        size: u32,
    ) -> Result<Self, Error> {
        let peers = sources.iter().chain(&*destinations).filter_map(|neighbor| neighbor.rank);
        peers.chain([rank]).try_for_each(|peer| Error::check_rank(peer, size))?;
        Self::new(heap, TopologyKind::Distributed { weighted }, sources, destinations, rank, size)
    }

    fn new(
        heap: Heap,
        kind: TopologyKind,
        sources: Array<Neighbor>,
        destinations: Array<Neighbor>,
        rank: u32,
        size: u32,
    ) -> Result<Self, Error> {
        let ends = || edges(&destinations, true).chain(edges(&sources, false));
        let blank = (0, Edge { peer: 0, block: 0, outgoing: false });
        let mut numbered = heap.filled(blank, ends().count())?;
        numbered.iter_mut().zip(ends()).for_each(|(slot, edge)| slot.1 = edge);

        // Number the repeats of each edge alike at both ends. On a grid, what is sent up arrives
        // from below, which matters when both neighbours along an axis are the same rank.
        let crossed = matches!(kind, TopologyKind::Cartesian(_));
        numbered.sort_unstable_by_key(|(_, edge)| {
            (edge.peer, edge.outgoing, edge.block ^ u32::from(crossed && !edge.outgoing))
        });
        for repeats in
            numbered.chunk_by_mut(|a, b| (a.1.peer, a.1.outgoing) == (b.1.peer, b.1.outgoing))
        {
            repeats.iter_mut().zip(0u32..).for_each(|(slot, number)| slot.0 = number);
        }
        // Both ends compute the same key, so the first unfinished edge of all is always within
        // both their windows. Distance comes first, so that all ranks are busy at once.
        numbered.sort_unstable_by_key(|&(number, edge)| {
            let (from, to) = if edge.outgoing { (rank, edge.peer) } else { (edge.peer, rank) };
            (
                to.checked_sub(from).unwrap_or_else(|| size - (from - to)),
                from,
                number,
                !edge.outgoing,
            )
        });
        let transfers = Some(heap.array(numbered.iter().map(|&(_, edge)| edge))?);
        Ok(Self { kind, sources, destinations, transfers })
    }

    /// A number whose wrapping sum over all ranks is 0 if both ends know of every edge, and
    /// otherwise almost surely is not.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    pub fn imbalance(&self, rank: u32) -> u64 {
        let sent = edges(&self.destinations, true).map(|edge| mark(rank, edge.peer));
        let received = edges(&self.sources, false).map(|edge| mark(edge.peer, rank).wrapping_neg());
        sent.chain(received).fold(0, u64::wrapping_add)
    }

    /// Takes the sum of [`Topology::imbalance`] over all ranks. Unless it is 0, neighbourhood
    /// collectives are refused, where they would otherwise hang.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    pub fn settle(&mut self, imbalance: u64) {
        self.transfers.take_if(|_| imbalance != 0);
    }

    /// The grid, if this is a Cartesian topology.
    pub fn grid(&self) -> Option<Cartesian<'_>> {
        match &self.kind {
            TopologyKind::Cartesian(axes) => Some(Cartesian::of_valid(axes)),
            _ => None,
        }
    }

    /// The graph, if this is a graph that every rank knows in full.
    pub fn graph(&self) -> Option<&Graph> {
        match &self.kind {
            TopologyKind::Graph(graph) => Some(graph),
            _ => None,
        }
    }

    /// Whether the edges have weights, if this is a distributed graph.
    pub fn weighted(&self) -> Option<bool> {
        match self.kind {
            TopologyKind::Distributed { weighted } => Some(weighted),
            _ => None,
        }
    }

    /// The neighbours that this rank receives from, one for each block of the receive buffer.
    pub fn sources(&self) -> &[Neighbor] {
        &self.sources
    }

    /// The neighbours that this rank sends to, one for each block of the send buffer.
    pub fn destinations(&self) -> &[Neighbor] {
        &self.destinations
    }

    /// The transfers of a neighbourhood collective, in an order that all ranks share.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    pub fn transfers(&self) -> Result<&[Edge], Error> {
        self.transfers.as_deref().ok_or(Error::Unmatched)
    }
}

fn edges(neighbors: &[Neighbor], outgoing: bool) -> impl Iterator<Item = Edge> {
    (neighbors.iter().zip(0..))
        .filter_map(move |(neighbor, block)| Some(Edge { peer: neighbor.rank?, block, outgoing }))
}

/// A hash of a directed edge that is never 0.
fn mark(from: u32, to: u32) -> u64 {
    const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
    (0..3).fold(!(u64::from(from) << 32 | u64::from(to)), |x, _| (x ^ x >> 31).wrapping_mul(GOLDEN))
}
