//! The shape that cuts a given mesh the least.

use super::factors::cheapest;
use super::{fill, free_share};
use crate::grid::{Axis, Error};

/// A mesh has fewer than 2^96 points, so that no sum of cuts overflows 128 bits.
const MESH_BITS: usize = 96;

/// Fills the entries of `dims` that are 0 so that all multiply to `ranks`, and the blocks into
/// which they divide `mesh` have the least total surface between them.
///
/// No entry exceeds its axis of the mesh. Ties go to the larger entry in the earlier dimension.
pub fn least_halo(ranks: u32, mesh: &[Axis], dims: &mut [u32]) -> Result<(), Error> {
    Error::check_dimensions(mesh.len(), dims.len())?;
    let (share, _) = free_share(ranks, dims)?;
    if let Some(dim) = mesh.iter().position(|axis| axis.len == 0) {
        return Err(Error::EmptyAxis(dim));
    }
    let points = mesh
        .iter()
        .try_fold(1, |points: u128, axis| points.checked_mul(axis.len.into()))
        .filter(|points| points >> MESH_BITS == 0)
        .ok_or(Error::MeshTooLarge)?;
    if mesh.iter().zip(&*dims).any(|(axis, &len)| len > axis.len) {
        return Err(Error::MeshTooSmall(ranks));
    }

    // The axes that are free and can be cut, each with the area of one cut.
    let open: heapless::Vec<(Axis, u128), MESH_BITS> = (mesh.iter().zip(&*dims))
        .filter(|&(axis, &len)| len == 0 && axis.len > 1)
        .map(|(&axis, _)| (axis, points / u128::from(axis.len)))
        .collect();
    let parts = &mut [1; MESH_BITS][..open.len()];
    cheapest(share, parts, |index, parts| {
        let (axis, area) = open[index];
        (parts <= axis.len).then(|| u128::from(axis.cuts(parts)) * area)
    })
    .ok_or(Error::MeshTooSmall(ranks))?;

    for (len, _) in dims.iter_mut().zip(mesh).filter(|(_, axis)| axis.len == 1) {
        *len = 1;
    }
    fill(dims, parts);
    Ok(())
}
