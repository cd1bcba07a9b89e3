//! Process topologies (MPI 4.1, chapter 8).

pub mod cartesian;
pub mod distributed;
pub mod graph;

use rondo_core::grid::{self, Topology};

use crate::comm::Comm;
use crate::frame::*;

pub fn topo_test(comm: &Comm, status: Out<Int>) -> Result {
    status.set(match comm.core.topology() {
        None => UNDEFINED,
        Some(topology) if topology.grid().is_some() => CART,
        Some(topology) if topology.graph().is_some() => GRAPH,
        Some(_) => DIST_GRAPH,
    });
    Ok(())
}

/// The `part` of the communicator's topology that only one `kind` has.
fn topology<'a, T>(
    comm: &'a Comm,
    kind: &str,
    part: impl FnOnce(&'a Topology) -> Option<T>,
) -> Result<T> {
    let part = comm.core.topology().and_then(part);
    part.ok_or_else(|| error!(ERR_TOPOLOGY, "comm has no {kind} topology"))
}

/// A number that cannot be negative. If it is, the error has this class.
fn natural(value: i32, name: &str, class: Class) -> Result<u32> {
    let refuse = |_| Error::new(class, || format!("{name} is {value}, and cannot be negative"));
    u32::try_from(value).map_err(refuse)
}

/// A list of such numbers.
fn naturals(list: &[i32], name: &str, class: Class) -> Result<Vec<u32>> {
    let each = |(index, &value): (usize, &i32)| {
        u32::try_from(value).or_else(|_| natural(value, &format!("{name}[{index}]"), class))
    };
    list.iter().enumerate().map(each).collect()
}

/// Stores the first `room` of `values`.
fn store<T>(list: Slots<T>, room: u32, values: impl ExactSizeIterator<Item = T>) -> Result {
    list.fill(values.take(room as usize))
}

pub(crate) fn error_class(error: grid::Error) -> Class {
    use grid::Error::*;
    match error {
        Ranks(_) | Indivisible { .. } | Product { .. } | EmptyAxis(_) => ERR_DIMS,
        Rank { .. } => ERR_RANK,
        Unmatched | NoTopology => ERR_TOPOLOGY,
        Memory(_) => ERR_NO_MEM,
        _ => ERR_ARG,
    }
}

impl From<grid::Error> for Error {
    fn from(error: grid::Error) -> Self {
        rondo::Error::from(error).into()
    }
}
