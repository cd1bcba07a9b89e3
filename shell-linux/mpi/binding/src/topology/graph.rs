//! Graphs that every rank knows in full (MPI 4.1, 8.5.3 and 8.5.5). Their ranks are never reordered.

use rondo_core::grid::{Graph, Topology};

use super::{natural, naturals, store, topology};
use crate::comm::{Comm, NewComm};
use crate::frame::*;

fn read_graph(comm: &Comm, nnodes: i32, index: List<i32>, edges: List<i32>) -> Result<Graph> {
    let index =
        naturals(index.read(natural(nnodes, "nnodes", ERR_ARG)? as usize)?, "index", ERR_ARG)?;
    let edges =
        naturals(edges.read(index.last().map_or(0, |&all| all as usize))?, "edges", ERR_RANK)?;
    Ok(Graph::new(runtime().heap(), &index, &edges, comm.core.size())?)
}

fn graph(comm: &Comm) -> Result<&Graph> {
    topology(comm, "graph", Topology::graph)
}

/// Stores as many of `values` as the argument `name` says that there is room for.
fn store_some(list: Slots<i32>, (room, name): (i32, &str), values: &[u32]) -> Result {
    store(list, natural(room, name, ERR_ARG)?, values.iter().map(|value| value.cast_signed()))
}

pub fn graph_create(
    comm_old: &Comm,
    nnodes: i32,
    index: List<i32>,
    edges: List<i32>,
    _reorder: bool,
    comm_graph: NewComm,
) -> Result {
    let graph = read_graph(comm_old, nnodes, index, edges)?;
    comm_old.child(runtime().graph(&comm_old.core, graph)?, comm_graph)
}

pub fn graph_map(
    comm: &Comm,
    nnodes: i32,
    index: List<i32>,
    edges: List<i32>,
    newrank: Out<Int>,
) -> Result {
    let (rank, nodes) = (comm.core.rank(), read_graph(comm, nnodes, index, edges)?.size());
    newrank.set(Int::or((rank < nodes).then_some(rank), UNDEFINED));
    Ok(())
}

pub fn graphdims_get(comm: &Comm, nnodes: Out<i32>, nedges: Out<i32>) -> Result {
    nnodes.set(graph(comm)?.size() as i32);
    nedges.set(graph(comm)?.edges().len() as i32);
    Ok(())
}

pub fn graph_get(
    comm: &Comm,
    maxindex: i32,
    maxedges: i32,
    index: Slots<i32>,
    edges: Slots<i32>,
) -> Result {
    store_some(index, (maxindex, "maxindex"), graph(comm)?.index())?;
    store_some(edges, (maxedges, "maxedges"), graph(comm)?.edges())
}

pub fn graph_neighbors_count(comm: &Comm, rank: i32, nneighbors: Out<i32>) -> Result {
    nneighbors.set(graph(comm)?.neighbors(natural(rank, "rank", ERR_RANK)?)?.len() as i32);
    Ok(())
}

pub fn graph_neighbors(comm: &Comm, rank: i32, maxneighbors: i32, neighbors: Slots<i32>) -> Result {
    let all = graph(comm)?.neighbors(natural(rank, "rank", ERR_RANK)?)?;
    store_some(neighbors, (maxneighbors, "maxneighbors"), all)
}
