//! Making communicators that have a topology (MPI 4.1, 8.5). Unless it says otherwise, each call
//! is collective.

use bytemuck::{Pod, Zeroable, cast};

use super::{Buffer, Communicator, Context, Group, Operation, Runtime};
use crate::Error;
use crate::grid::{
    self, Axis, Cartesian, Graph, Link, Location, Machine, Neighbor, Placement, Topology,
};
use crate::op::Op;
use crate::schedule::Collective;
use crate::seam::Shell;
use crate::store::{Array, Heap};

/// Tells a rank of one of its edges.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct End {
    peer: u32,
    weight: u32,
    /// 1 if the rank is the edge's source, and otherwise 0.
    outgoing: u32,
}

impl Operation {
    /// A neighbourhood collective with a block for each destination and each source of `topology`.
    pub fn among_neighbors(
        heap: Heap,
        topology: &Topology,
        input: Array<Buffer>,
        output: Array<Buffer>,
    ) -> Result<Self, Error> {
        let mut operation = Self::new(Collective::Neighbor, 0);
        operation.set_blocks(heap, Some(input), Some(output), topology.transfers()?)?;
        Ok(operation)
    }
}

impl<S: Shell> Runtime<S> {
    /// The machine that the settings describe, or else the hierarchy that `comm` runs on.
    pub fn machine(&self, comm: &Communicator) -> Result<Machine, Error> {
        match &self.settings.grid.machine {
            Some(machine) => Ok(machine.clone()),
            None => Ok(Machine::occupied_by(self.heap, &self.locations(comm, true)?)?),
        }
    }

    /// A grid of the first ranks of `comm`. With `reorder`, they are renumbered to suit the machine.
    pub fn cartesian(
        &self,
        comm: &Communicator,
        axes: &[Axis],
        reorder: bool,
    ) -> Result<Option<Communicator>, Error> {
        comm.check_intra()?;
        let grid = Cartesian::within(axes, comm.size())?;
        let made = match reorder {
            true => {
                let rank = self.placed_rank(comm, grid, true)?;
                self.split(comm, rank.and(Some(0)), rank.unwrap_or(0).cast_signed())?
            }
            false => self.first_ranks(comm, grid.size())?,
        };
        made.map(|made| self.as_grid(&made, axes.iter().copied())).transpose()
    }

    /// A good rank for this one in a grid, judged without communicating.
    pub fn map_to_grid(&self, comm: &Communicator, axes: &[Axis]) -> Result<Option<u32>, Error> {
        comm.check_intra()?;
        self.placed_rank(comm, Cartesian::within(axes, comm.size())?, false)
    }

    /// The part of a grid that lies through this rank along the dimensions to `keep`.
    pub fn slice_grid(&self, comm: &Communicator, keep: &[bool]) -> Result<Communicator, Error> {
        let grid = comm.topology().and_then(Topology::grid).ok_or(grid::Error::NoTopology)?;
        let origin = grid.slice_origin(comm.rank(), keep)?;
        let kept = grid.axes().iter().zip(keep).filter_map(|(&axis, &keep)| keep.then_some(axis));
        let long = grid.axes().iter().zip(keep).filter(|(axis, _)| axis.len > 1);
        let context =
            self.agree_on(comm, long.fold(0, |bits, (_, &keep)| bits << 1 | u64::from(keep)))?;
        let group = comm.group().include(self.heap, grid.slice(origin, keep))?;
        self.as_grid(&self.agree(context, 0, &group, None)?, kept)
    }

    /// A communicator of as many of the first ranks of `comm` as `graph` has nodes.
    pub fn graph(&self, comm: &Communicator, graph: Graph) -> Result<Option<Communicator>, Error> {
        comm.check_intra()?;
        let Some(made) = self.first_ranks(comm, graph.size())? else { return Ok(None) };
        made.with_topology(self.heap, Topology::of_graph(self.heap, graph, made.rank())?).map(Some)
    }

    /// A distributed graph in which each rank gives its own sources and destinations.
    pub fn graph_of_neighbors(
        &self,
        comm: &Communicator,
        neighbors: (Array<Neighbor>, Array<Neighbor>),
        weighted: bool,
    ) -> Result<Communicator, Error> {
        comm.check_intra()?;
        let (rank, size) = (comm.rank(), comm.size());
        let mut topology = Topology::of_neighbors(self.heap, neighbors, weighted, rank, size)?;
        let own = [topology.imbalance(rank), self.context_of_first(comm)];
        let [imbalance, context] = self.reduce_all(comm, &Op::Sum, own)?;
        topology.settle(imbalance);
        comm.with_context(self.heap, cast(context))?.with_topology(self.heap, topology)
    }

    /// A distributed graph in which any rank may give any edge. Both ends of an edge list it
    /// after those that lower ranks gave, so repeated edges match.
    pub fn graph_of_links(
        &self,
        comm: &Communicator,
        links: &[Link],
        weighted: bool,
    ) -> Result<Communicator, Error> {
        comm.check_intra()?;
        let ends = links.iter().flat_map(|&Link { from, to, weight }| {
            [
                (from, End { peer: to, weight, outgoing: 1 }),
                (to, End { peer: from, weight, outgoing: 0 }),
            ]
        });
        let (rank, size) = (comm.rank(), comm.size());
        ends.clone().try_for_each(|(to, _)| Error::check_rank(to, size))?;
        let contexts = [self.context_of_first(comm), self.context_of_first(comm)];
        let [context, private] = self.reduce_all(comm, &Op::Max, contexts)?.map(cast);
        let ends = self.deliver((comm, private), ends)?;
        let side = |outgoing| {
            let ends = ends.iter().filter(move |end| end.outgoing == outgoing);
            self.heap.collect(ends.map(|end| Neighbor { rank: Some(end.peer), weight: end.weight }))
        };
        let topology =
            Topology::of_neighbors(self.heap, (side(0)?, side(1)?), weighted, rank, size)?;
        comm.with_context(self.heap, context)?.with_topology(self.heap, topology)
    }

    /// The bits of a new context on rank 0, and elsewhere 0, for a reduction to spread.
    fn context_of_first(&self, comm: &Communicator) -> u64 {
        if comm.rank() == 0 { cast(self.fresh_context()) } else { 0 }
    }

    /// A new context for all ranks, unless they differ in the `value` that says who belongs together.
    fn agree_on(&self, comm: &Communicator, value: u64) -> Result<Context, Error> {
        let own = [self.context_of_first(comm), value, !value];
        let [context, most, not_least] = self.reduce_all(comm, &Op::Max, own)?;
        if most == !not_least { Ok(cast(context)) } else { Err(grid::Error::Disagreement.into()) }
    }

    /// A communicator of the first `count` ranks, for those.
    fn first_ranks(&self, comm: &Communicator, count: u32) -> Result<Option<Communicator>, Error> {
        let context = self.agree_on(comm, count.into())?;
        if comm.rank() >= count {
            return Ok(None);
        } else if count >= comm.size() {
            return comm.with_context(self.heap, context).map(Some);
        }
        let group = Group::new(self.heap, comm.group().members().take(count as usize))?;
        self.communicator(context, group, None).map(Some)
    }

    fn as_grid(
        &self,
        made: &Communicator,
        axes: impl Iterator<Item = Axis> + Clone,
    ) -> Result<Communicator, Error> {
        let topology = Topology::of_grid(self.heap, self.heap.collect(axes)?, made.rank())?;
        made.with_topology(self.heap, topology)
    }

    fn placed_rank(
        &self,
        comm: &Communicator,
        grid: Cartesian<'_>,
        ask: bool,
    ) -> Result<Option<u32>, Error> {
        let (locations, machine) =
            (self.locations(comm, ask)?, self.settings.grid.machine.as_ref());
        Ok(Placement::new(self.heap, grid, &locations, machine)?.new_rank(comm.rank()))
    }

    /// Where each rank of `comm` runs. Only a rank knows its own socket and cache, so those are
    /// left out unless all ranks may `ask`.
    fn locations(&self, comm: &Communicator, ask: bool) -> Result<Array<Location>, Error> {
        let ranks = comm.group().world_ranks();
        let world = self.world.size();
        // The description says where the ranks of one job run, and nothing about those of several.
        if let Some(machine) = &self.settings.grid.machine
            && !machine.only_wires(self.jobs.node_count())
            && ranks.clone().all(|peer| peer < world)
        {
            return Ok(self.heap.array(ranks.map(|rank| machine.locate(rank, world)))?);
        }
        let mut places = match ask {
            true => self.gather_all(comm, S::locate())?,
            false => self.heap.filled(Location::default(), comm.size() as usize)?,
        };
        places.iter_mut().zip(self.shared_nodes(comm)).for_each(|(place, node)| place.node = node);
        Ok(places)
    }
}
