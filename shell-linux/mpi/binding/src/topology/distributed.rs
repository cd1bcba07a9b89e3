//! Distributed graphs (MPI 4.1, 8.5.4 and 8.5.5). Their ranks are never reordered.

use std::iter::{repeat_n, zip};

use rondo_core::grid::{Link, Neighbor, Topology};
use rondo_core::store::Array;

use super::{natural, naturals, store, topology};
use crate::comm::{Comm, NewComm};
use crate::frame::*;
use crate::info::Info;

/// An array of weights, or one of the two constants that may stand in its place.
pub struct Weights {
    /// `None` for `MPI_UNWEIGHTED`. A front end makes `MPI_WEIGHTS_EMPTY` null, which is good for no edges.
    start: Option<*mut i32>,
    name: &'static str,
}

arguments! {
    Option<*mut i32> => Weights = |start, name| Ok(Weights { start, name });
}

impl Weights {
    fn are_given(&self) -> bool {
        self.start.is_some()
    }

    fn list<L: Argument<*mut i32>>(&self) -> Result<Option<L>> {
        // SAFETY: promised when the argument was accepted.
        self.start.map(|start| unsafe { L::accept(start, self.name) }).transpose()
    }

    fn read(&self, len: usize) -> Result<Vec<u32>> {
        match self.list::<List<i32>>()? {
            Some(list) => naturals(list.read(len)?, self.name, ERR_ARG),
            None => Ok(vec![1; len]),
        }
    }
}

/// One side of this rank's edges. The names are for the degree and for one of the ranks.
fn read_neighbors(
    degree: i32,
    ranks: Slots<Int>,
    weights: &Weights,
    names: [&str; 2],
) -> Result<Array<Neighbor>> {
    let degree = natural(degree, names[0], ERR_ARG)? as usize;
    let neighbor = |(rank, weight): (Int, _)| {
        let rank = (!rank.is(PROC_NULL)).then(|| natural(rank.number, names[1], ERR_RANK));
        Ok(Neighbor { rank: rank.transpose()?, weight })
    };
    let edges = zip(ranks.read(degree)?, weights.read(degree)?);
    Ok(runtime().heap().array(edges.map(neighbor).collect::<Result<Vec<_>>>()?.into_iter())?)
}

pub fn dist_graph_create_adjacent(
    comm_old: &Comm,
    indegree: i32,
    sources: Slots<Int>,
    sourceweights: Weights,
    outdegree: i32,
    destinations: Slots<Int>,
    destweights: Weights,
    _info: Option<&Info>,
    _reorder: bool,
    comm_dist_graph: NewComm,
) -> Result {
    let neighbors = (
        read_neighbors(indegree, sources, &sourceweights, ["indegree", "a source"])?,
        read_neighbors(outdegree, destinations, &destweights, ["outdegree", "a destination"])?,
    );
    let weighted = sourceweights.are_given() || destweights.are_given();
    let made = runtime().graph_of_neighbors(&comm_old.core, neighbors, weighted)?;
    comm_old.child(Some(made), comm_dist_graph)
}

pub fn dist_graph_create(
    comm_old: &Comm,
    n: i32,
    sources: List<i32>,
    degrees: List<i32>,
    destinations: List<i32>,
    weights: Weights,
    _info: Option<&Info>,
    _reorder: bool,
    comm_dist_graph: NewComm,
) -> Result {
    let n = natural(n, "n", ERR_ARG)? as usize;
    let degrees = naturals(degrees.read(n)?, "degrees", ERR_ARG)?;
    let edges = degrees.iter().map(|&degree| degree as usize).sum();
    let from = zip(naturals(sources.read(n)?, "sources", ERR_RANK)?, degrees)
        .flat_map(|(source, degree)| repeat_n(source, degree as usize));
    let to = naturals(destinations.read(edges)?, "destinations", ERR_RANK)?;
    let links: Vec<_> = (from.zip(to).zip(weights.read(edges)?))
        .map(|((from, to), weight)| Link { from, to, weight })
        .collect();
    let made = runtime().graph_of_links(&comm_old.core, &links, weights.are_given())?;
    comm_old.child(Some(made), comm_dist_graph)
}

/// The topology of a distributed graph, and whether it has weights.
fn distributed(comm: &Comm) -> Result<(&Topology, bool)> {
    topology(comm, "distributed graph", |topology| Some((topology, topology.weighted()?)))
}

pub fn dist_graph_neighbors_count(
    comm: &Comm,
    indegree: Out<i32>,
    outdegree: Out<i32>,
    weighted: Out<bool>,
) -> Result {
    let (topology, has_weights) = distributed(comm)?;
    indegree.set(topology.sources().len() as i32);
    outdegree.set(topology.destinations().len() as i32);
    weighted.set(has_weights);
    Ok(())
}

pub fn dist_graph_neighbors(
    comm: &Comm,
    maxindegree: i32,
    sources: Slots<Int>,
    sourceweights: Weights,
    maxoutdegree: i32,
    destinations: Slots<Int>,
    destweights: Weights,
) -> Result {
    let (topology, weighted) = distributed(comm)?;
    let side = |all: &[Neighbor], room, ranks, weights: Weights| {
        store(ranks, room, all.iter().map(|neighbor| Int::or(neighbor.rank, PROC_NULL)))?;
        let Some(weights) = weights.list()?.filter(|_| weighted) else { return Ok(()) };
        store(weights, room, all.iter().map(|neighbor| neighbor.weight.cast_signed()))
    };
    let room = natural(maxindegree, "maxindegree", ERR_ARG)?;
    side(topology.sources(), room, sources, sourceweights)?;
    let room = natural(maxoutdegree, "maxoutdegree", ERR_ARG)?;
    side(topology.destinations(), room, destinations, destweights)
}
