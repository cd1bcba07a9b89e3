//! Cartesian communicators, and the collectives among their neighbours.

use super::Comm;
use super::collective::sealed;
use super::slices::Counts::{Each, Listed};
use super::slices::Slice;
use crate::grid::{Axis, Cartesian, Machine, Shift, Topology};
use crate::seam::Shell;
use crate::{Element, Error};

/// A communicator whose ranks form a grid, in which the last coordinate changes fastest.
///
/// It is a [`Comm`] too, and [`Neighborhood`] has its halo exchanges.
///
/// ```
/// use rondo_core::{Neighborhood, grid::{self, Axis}};
///
/// rondo_sim::run(6, |world| {
///     let mut dims = [0; 2];
///     grid::balanced(world.size(), &mut dims)?;
///     let torus = world.cartesian(&dims.map(Axis::periodic), true)?.expect("a cell for each rank");
///     let mut around = [0; 4];
///     torus.neighbor_allgather(&[torus.rank()], &mut around)?;
///     if torus.rank() == 0 {
///         assert_eq!((dims, around), ([3, 2], [4, 2, 1, 1]));
///     }
///     Ok(())
/// });
/// ```
pub struct Grid<'r, S: Shell>(Comm<'r, S>);

kind_of_comm!(Grid, "axes" = |it| it.layout().axes());

impl<'r, S: Shell> Comm<'r, S> {
    /// Arranges the first ranks in a grid; any others get `None`. All ranks call it alike.
    ///
    /// With `reorder`, the ranks are renumbered so that each node, socket and shared cache has a
    /// compact block. [`grid`](crate::grid) has three ways to choose the lengths of the axes.
    pub fn cartesian(&self, axes: &[Axis], reorder: bool) -> Result<Option<Grid<'r, S>>, Error> {
        let runtime = self.runtime;
        let made =
            runtime.as_call(&"cartesian", || runtime.cartesian(&self.inner, axes, reorder))?;
        Ok(made.map(|inner| Grid(Self { runtime, inner })))
    }

    /// This communicator as a grid, if it is one or a duplicate of one.
    pub fn as_grid(&self) -> Option<Grid<'r, S>> {
        self.inner.topology()?.grid().map(|_| Grid(self.clone()))
    }

    /// The machine that the setting `machine` describes, or else the hierarchy of nodes, sockets
    /// and caches that these ranks run on. All ranks call it.
    pub fn machine(&self) -> Result<Machine, Error> {
        self.inner.check_intra()?;
        self.runtime.as_call(&"machine", || self.runtime.machine(&self.inner))
    }
}

impl<S: Shell> Grid<'_, S> {
    /// The axes, and the conversions between any rank and its coordinates.
    pub fn layout(&self) -> Cartesian<'_> {
        self.inner.topology().and_then(Topology::grid).expect("a Grid is only made from a grid")
    }

    /// This rank's coordinates.
    pub fn coords(&self) -> impl Iterator<Item = u32> {
        self.layout().coords(self.rank()).into_iter().flatten()
    }

    /// This rank's partners when data moves `steps` positions along dimension `dim`.
    pub fn shift(&self, dim: usize, steps: i32) -> Result<Shift, Error> {
        Ok(self.layout().shift(self.rank(), dim, steps)?)
    }

    /// The grid through this rank along the dimensions to `keep`, such as its row. All ranks call
    /// it alike.
    pub fn slice(&self, keep: &[bool]) -> Result<Self, Error> {
        let runtime = self.runtime;
        let inner = runtime.as_call(&"slice", || runtime.slice_grid(&self.inner, keep))?;
        Ok(Self(Comm { runtime, inner }))
    }
}

/// The collectives among the neighbours in a [`Grid`] or a [`GraphComm`](super::GraphComm), in the same
/// three forms as [`Collectives`](super::Collectives).
///
/// On a grid, a buffer has a block for the neighbour below and the one above along each axis in turn.
/// What is sent up arrives from below. Beyond the end of an open axis, the block is left alone. On a
/// graph, the input has a block for each destination, and the output one for each source.
pub trait Neighborhood<'b>: sealed::Form<'b> {
    /// Sends the whole input to each neighbour, and receives one of the same length from each.
    fn neighbor_allgather<T: Element>(
        &self,
        input: &'b [T],
        output: &'b mut [T],
    ) -> Result<Self::Output, Error> {
        let receive = Slice::output(output).cut(Each(input.len()));
        let mut arguments = self.arguments();
        let operation = arguments.neighbor_allgather(&Slice::of(input), &receive)?;
        // SAFETY: the signature borrows both buffers for `'b`.
        unsafe { self.submit(&"neighbor_allgather", operation) }
    }

    /// As [`neighbor_allgather`](Self::neighbor_allgather), with `counts[n]` elements from
    /// neighbour `n`.
    fn neighbor_allgatherv<T: Element>(
        &self,
        input: &'b [T],
        output: &'b mut [T],
        counts: &[usize],
    ) -> Result<Self::Output, Error> {
        let receive = Slice::output(output).cut(Listed(counts));
        let mut arguments = self.arguments();
        let operation = arguments.neighbor_allgather(&Slice::of(input), &receive)?;
        // SAFETY: the signature borrows both buffers for `'b`.
        unsafe { self.submit(&"neighbor_allgatherv", operation) }
    }

    /// Exchanges one block with each neighbour. All blocks have one length.
    fn neighbor_alltoall<T: Element>(
        &self,
        input: &'b [T],
        output: &'b mut [T],
    ) -> Result<Self::Output, Error> {
        let count = match self.place().0.topology() {
            Some(it) if !it.destinations().is_empty() => {
                input.len().div_ceil(it.destinations().len())
            }
            Some(it) => output.len().div_ceil(it.sources().len().max(1)),
            None => 0,
        };
        let send = Slice::of(input).cut(Each(count));
        let receive = Slice::output(output).cut(Each(count));
        let mut arguments = self.arguments();
        let operation = arguments.neighbor_alltoall(&send, &receive)?;
        // SAFETY: the signature borrows both buffers for `'b`.
        unsafe { self.submit(&"neighbor_alltoall", operation) }
    }

    /// As [`neighbor_alltoall`](Self::neighbor_alltoall), with blocks of the given lengths.
    fn neighbor_alltoallv<T: Element>(
        &self,
        input: &'b [T],
        input_counts: &[usize],
        output: &'b mut [T],
        output_counts: &[usize],
    ) -> Result<Self::Output, Error> {
        let send = Slice::of(input).cut(Listed(input_counts));
        let receive = Slice::output(output).cut(Listed(output_counts));
        let mut arguments = self.arguments();
        let operation = arguments.neighbor_alltoall(&send, &receive)?;
        // SAFETY: the signature borrows both buffers for `'b`.
        unsafe { self.submit(&"neighbor_alltoallv", operation) }
    }
}

impl<'b, F: sealed::Form<'b>> Neighborhood<'b> for F {}
