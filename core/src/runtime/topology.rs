//! Making communicators that have a topology (MPI 4.1, 8.5). Unless it says otherwise, each call
//! is collective.

use bytemuck::{Pod, Zeroable};

use super::{Buffer, Communicator, Operation, Runtime};
use crate::Error;
use crate::grid::{
    self, Axis, Cartesian, Graph, Link, Location, Machine, Neighbor, Placement, Topology,
};
use crate::rank::Peer;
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

fn collect<T>(heap: Heap, items: impl Iterator<Item = T> + Clone) -> Result<Array<T>, Error> {
    let (count, mut items) = (items.clone().count(), items);
    Ok(heap.array((0..count).map(|_| items.next().expect("a clone has as many items")))?)
}

impl Buffer {
    /// Cuts a buffer of `T` into consecutive blocks of these lengths.
    pub(crate) fn blocks<T>(
        &self,
        heap: Heap,
        counts: impl ExactSizeIterator<Item = usize>,
    ) -> Result<Array<Self>, Error> {
        let mut end = 0;
        Ok(heap.array(counts.map(|count| {
            let bytes = (count * size_of::<T>()) as u64;
            end += bytes;
            self.slice(end - bytes, bytes)
        }))?)
    }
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
        let rank = match reorder {
            true => self.placed_rank(comm, grid, true)?,
            false => Some(comm.rank()).filter(|&rank| rank < grid.size()),
        };
        let axes = self.heap.array(axes.iter().copied())?;
        self.subset(comm, rank.map(|rank| (0, rank)), |rank| {
            Topology::of_grid(self.heap, axes, rank)
        })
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
        let axes = collect(self.heap, kept)?;
        let topology = |rank| Topology::of_grid(self.heap, axes, rank);
        self.subset(comm, Some((origin, 0)), topology)?.ok_or(grid::Error::NoTopology.into())
    }

    /// A communicator of as many of the first ranks of `comm` as `graph` has nodes.
    pub fn graph(&self, comm: &Communicator, graph: Graph) -> Result<Option<Communicator>, Error> {
        comm.check_intra()?;
        let color_and_key = (comm.rank() < graph.size()).then_some((0, 0));
        self.subset(comm, color_and_key, |rank| Topology::of_graph(self.heap, graph, rank))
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
        let imbalances = self.gather_all(comm, topology.imbalance(rank))?;
        topology.settle(imbalances.iter().copied().fold(0, u64::wrapping_add));
        self.dup(comm)?.with_topology(self.heap, topology)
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
        let ends = self.deliver(comm, ends)?;
        let side = |outgoing| {
            let ends = ends.iter().filter(move |end| end.outgoing == outgoing);
            collect(
                self.heap,
                ends.map(|end| Neighbor { rank: Some(end.peer), weight: end.weight }),
            )
        };
        self.graph_of_neighbors(comm, (side(0)?, side(1)?), weighted)
    }

    /// Splits by a colour and a key, and gives each new communicator a topology.
    fn subset(
        &self,
        comm: &Communicator,
        color_and_key: Option<(u32, u32)>,
        topology: impl FnOnce(u32) -> Result<Topology, grid::Error>,
    ) -> Result<Option<Communicator>, Error> {
        let key = color_and_key.map_or(0, |(_, key)| key.cast_signed());
        let made = self.split(comm, color_and_key.map(|(color, _)| color), key)?;
        made.map(|made| made.with_topology(self.heap, topology(made.rank())?)).transpose()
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
        let last = self.jobs.own_nodes().iter().max();
        let nodes = last.map_or(1, |last| last.saturating_add(1));
        // The description says where the ranks of one job run, and nothing about those of several.
        if let Some(machine) = &self.settings.grid.machine
            && !machine.only_wires(nodes)
            && ranks.clone().all(|peer| peer < world)
        {
            return Ok(self.heap.array(ranks.map(|rank| machine.locate(rank, world)))?);
        }
        let mut places = match ask {
            true => self.gather_all(comm, S::locate())?,
            false => self.heap.filled(Location::default(), comm.size() as usize)?,
        };
        for (place, peer) in places.iter_mut().zip(ranks) {
            place.node = self.shared_node(comm, Peer(peer));
        }
        Ok(places)
    }

    /// Sends each item to its rank, and returns those that arrive, in the order of their senders.
    fn deliver<T: Pod>(
        &self,
        comm: &Communicator,
        items: impl Iterator<Item = (u32, T)> + Clone,
    ) -> Result<Array<T>, Error> {
        let zeros = || self.heap.filled(0usize, comm.size() as usize);
        let (mut sent, mut received) = (zeros()?, zeros()?);
        for (to, _) in items.clone() {
            Error::check_rank(to, comm.size())?;
            sent[to as usize] += 1;
        }
        let mut counts = Operation::new(Collective::Alltoall, size_of::<usize>() as u64);
        (counts.input, counts.output) = (Buffer::target(&mut sent), Buffer::target(&mut received));
        // SAFETY: both buffers outlive the call.
        unsafe { self.collective(comm, &counts) }?;

        let mut order = collect(self.heap, items.enumerate())?;
        order.sort_unstable_by_key(|&(index, (to, _))| (to, index));
        let mut input = self.heap.array(order.iter().map(|&(_, (_, item))| item))?;
        let mut output = self.heap.filled(T::zeroed(), received.iter().sum())?;
        let blocks = |items: &mut [T], counts: &[usize]| {
            Buffer::target(items).blocks::<T>(self.heap, counts.iter().copied()).map(Some)
        };
        let mut exchange = Operation::new(Collective::Alltoallv, 0);
        exchange.set_blocks(
            self.heap,
            blocks(&mut input, &sent)?,
            blocks(&mut output, &received)?,
            &[],
        )?;
        // SAFETY: both buffers outlive the call, and any bytes are a `T`.
        unsafe { self.collective(comm, &exchange) }.and(Ok(output))
    }
}
