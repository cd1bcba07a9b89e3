//! Grids (MPI 4.1, 8.5.1, 8.5.2 and 8.5.5 to 8.5.8).

use std::sync::OnceLock;

use rondo_core::grid::{self, Axis, Cartesian, Machine, Topology};

use super::{natural, naturals, store, topology};
use crate::comm::{Comm, NewComm};
use crate::frame::*;

/// The machine whose shape `MPI_Dims_create` returns, under the setting `hardware_dims`.
static HARDWARE: OnceLock<Machine> = OnceLock::new();

/// Part of `MPI_Init`, because finding the machine takes all ranks and `MPI_Dims_create` is local.
pub(crate) fn find_hardware() -> Result {
    if runtime().settings().grid.hardware_dims {
        _ = HARDWARE.set(runtime().machine(runtime().world())?);
    }
    Ok(())
}

pub fn dims_create(nnodes: i32, ndims: i32, dims: OutList<i32>) -> Result {
    let ranks = natural(nnodes, "nnodes", ERR_DIMS)?;
    let dims = dims.write(natural(ndims, "ndims", ERR_DIMS)? as usize)?;
    let mut lengths = naturals(dims, "dims", ERR_DIMS)?;
    match HARDWARE.get() {
        Some(machine) => machine.dims(ranks, &mut lengths)?,
        None => grid::balanced(ranks, &mut lengths)?,
    }
    dims.iter_mut().zip(lengths).for_each(|(dim, len)| *dim = len.cast_signed());
    Ok(())
}

fn axes(ndims: i32, dims: List<i32>, periods: Slots<bool>) -> Result<Vec<Axis>> {
    let ndims = natural(ndims, "ndims", ERR_DIMS)? as usize;
    let axes = naturals(dims.read(ndims)?, "dims", ERR_DIMS)?.into_iter().zip(periods.read(ndims)?);
    Ok(axes.map(|(len, periodic)| Axis { len, periodic }).collect())
}

fn layout(comm: &Comm) -> Result<Cartesian<'_>> {
    topology(comm, "Cartesian", Topology::grid)
}

pub fn cart_create(
    comm_old: &Comm,
    ndims: i32,
    dims: List<i32>,
    periods: Slots<bool>,
    reorder: bool,
    comm_cart: NewComm,
) -> Result {
    let made = runtime().cartesian(&comm_old.core, &axes(ndims, dims, periods)?, reorder)?;
    comm_old.child(made, comm_cart)
}

pub fn cart_map(
    comm: &Comm,
    ndims: i32,
    dims: List<i32>,
    periods: Slots<bool>,
    newrank: Out<Int>,
) -> Result {
    newrank
        .set(Int::or(runtime().map_to_grid(&comm.core, &axes(ndims, dims, periods)?)?, UNDEFINED));
    Ok(())
}

pub fn cart_sub(comm: &Comm, remain_dims: Slots<bool>, newcomm: NewComm) -> Result {
    let keep: Vec<_> = remain_dims.read(layout(comm)?.axes().len())?.collect();
    comm.child(Some(runtime().slice_grid(&comm.core, &keep)?), newcomm)
}

pub fn cartdim_get(comm: &Comm, ndims: Out<i32>) -> Result {
    ndims.set(layout(comm)?.axes().len() as i32);
    Ok(())
}

pub fn cart_get(
    comm: &Comm,
    maxdims: i32,
    dims: Slots<i32>,
    periods: Slots<bool>,
    coords: Slots<i32>,
) -> Result {
    cart_coords(comm, comm.core.rank().cast_signed(), maxdims, coords)?;
    let (axes, room) = (layout(comm)?.axes().iter(), maxdims.cast_unsigned());
    store(dims, room, axes.clone().map(|axis| axis.len.cast_signed()))?;
    store(periods, room, axes.map(|axis| axis.periodic))
}

pub fn cart_coords(comm: &Comm, rank: i32, maxdims: i32, coords: Slots<i32>) -> Result {
    let values = layout(comm)?.coords(natural(rank, "rank", ERR_RANK)?)?;
    let ndims = values.len() as i32;
    ensure!(maxdims >= ndims, ERR_ARG, "maxdims is {maxdims}, but the grid has {ndims} dimensions");
    store(coords, maxdims.cast_unsigned(), values.map(u32::cast_signed))
}

pub fn cart_rank(comm: &Comm, coords: List<i32>, rank: Out<i32>) -> Result {
    let grid = layout(comm)?;
    rank.set(grid.rank(coords.read(grid.axes().len())?)?.cast_signed());
    Ok(())
}

pub fn cart_shift(
    comm: &Comm,
    direction: i32,
    disp: i32,
    rank_source: Out<Int>,
    rank_dest: Out<Int>,
) -> Result {
    let (grid, dim) = (layout(comm)?, natural(direction, "direction", ERR_ARG)?);
    let shift = grid.shift(comm.core.rank(), dim as usize, disp)?;
    rank_source.set(Int::or(shift.source, PROC_NULL));
    rank_dest.set(Int::or(shift.destination, PROC_NULL));
    Ok(())
}
