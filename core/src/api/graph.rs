//! Communicators whose ranks form a directed graph (MPI 4.1, 8.5.4).

use super::Comm;
use crate::Error;
use crate::grid::{Link, Neighbor, Topology};
use crate::seam::Shell;

/// A communicator in which each rank has neighbours that it receives from, and ones that it sends to.
///
/// It is a [`Comm`] too, with the same ranks, and [`Neighborhood`](super::Neighborhood) has its exchanges.
///
/// ```
/// use rondo_core::Neighborhood;
///
/// rondo_sim::run(4, |world| {
///     // Each rank knows only that it sends to its parent in a binary tree.
///     let up = world.rank().checked_sub(1).map(|it| (world.rank(), it / 2));
///     let tree = world.graph_of_edges(up.as_slice())?;
///     let mut children = vec![0; tree.sources().len()];
///     tree.neighbor_allgather(&[tree.rank()], &mut children)?;
///     assert_eq!(children, [&[1, 2][..], &[3], &[], &[]][tree.rank() as usize]);
///     Ok(())
/// });
/// ```
pub struct GraphComm<'r, S: Shell>(Comm<'r, S>);

kind_of_comm!(GraphComm, "degrees" = |it| (it.sources().len(), it.destinations().len()));

/// All ranks of the communicator call the first two.
impl<'r, S: Shell> Comm<'r, S> {
    /// A graph in which this rank has these neighbours, in this order. Both ends must list each edge,
    /// or else the graph's collectives are errors.
    pub fn graph(&self, sources: &[u32], destinations: &[u32]) -> Result<GraphComm<'r, S>, Error> {
        let runtime = self.runtime;
        let list = |ranks: &[u32]| {
            runtime.heap().array(ranks.iter().map(|&rank| Neighbor { rank: Some(rank), weight: 1 }))
        };
        let neighbors = (list(sources)?, list(destinations)?);
        let make = || runtime.graph_of_neighbors(&self.inner, neighbors, false);
        Ok(GraphComm(Self { runtime, inner: runtime.as_call(&"graph", make)? }))
    }

    /// A graph of the edges that all ranks give, each as its source and its destination. Any rank may
    /// give any edge.
    pub fn graph_of_edges(&self, edges: &[(u32, u32)]) -> Result<GraphComm<'r, S>, Error> {
        let runtime = self.runtime;
        let links = edges.iter().map(|&(from, to)| Link { from, to, weight: 1 });
        let links = runtime.heap().array(links)?;
        let make = || runtime.graph_of_links(&self.inner, &links, false);
        Ok(GraphComm(Self { runtime, inner: runtime.as_call(&"graph_of_edges", make)? }))
    }

    /// This communicator as a graph, if it is one or a duplicate of one.
    pub fn as_graph(&self) -> Option<GraphComm<'r, S>> {
        self.inner.topology()?.grid().is_none().then(|| GraphComm(self.clone()))
    }
}

impl<S: Shell> GraphComm<'_, S> {
    /// The ranks that this one receives from, one for each block of an output.
    pub fn sources(&self) -> impl ExactSizeIterator<Item = u32> {
        self.neighbors(Topology::sources)
    }

    /// The ranks that this one sends to, one for each block of an input.
    pub fn destinations(&self) -> impl ExactSizeIterator<Item = u32> {
        self.neighbors(Topology::destinations)
    }

    fn neighbors(&self, side: fn(&Topology) -> &[Neighbor]) -> impl ExactSizeIterator<Item = u32> {
        let neighbors = self.inner.topology().map_or(&[][..], side);
        neighbors.iter().map(|it| it.rank.expect("only a grid has neighbours beyond its edge"))
    }
}
