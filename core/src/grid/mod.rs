//! Process grids: their shape, which rank sits where, and who is whose neighbour.
//!
//! - The shape comes from [`balanced`], which is `MPI_Dims_create`; from [`least_halo`], for a
//!   known problem; or from [`Machine::dims`], for a known machine.
//! - [`Cartesian`] is the arithmetic of a grid. A reordered communicator has its cells dealt to
//!   the ranks so that neighbours are near in the machine.
//! - [`Topology`] is what a communicator keeps of a grid or a graph.
//!
//! ```
//! use rondo_core::grid::{self, Axis, Machine};
//!
//! let mut dims = [0; 3];
//! grid::balanced(8, &mut dims)?;
//! assert_eq!(dims, [2, 2, 2]);
//!
//! let mut dims = [0; 3];
//! "2x4x1".parse::<Machine>()?.dims(8, &mut dims)?;
//! assert_eq!(dims, [2, 4, 1]);
//!
//! let mut dims = [0; 2];
//! grid::least_halo(16, &[Axis::open(100), Axis::open(400)], &mut dims)?;
//! assert_eq!(dims, [2, 8]);
//! # Ok::<(), grid::Error>(())
//! ```

mod cartesian;
mod error;
mod graph;
mod machine;
mod place;
mod resource;
mod shape;
mod topology;

pub use cartesian::{Axis, Cartesian, Shift};
pub use error::Error;
pub use graph::{Graph, Link};
pub use machine::{Location, Machine, parse_lengths};
pub use place::{Placement, Traffic};
pub use resource::Hardware;
pub use shape::{balanced, least_halo};
pub use topology::{Neighbor, Topology};

/// The most ranks in a grid: the largest C `int`.
pub const MAX_RANKS: u32 = i32::MAX as u32;

/// The most factors above 1 of any number of ranks, and so the most axes longer than 1.
const MAX_FACTORS: usize = MAX_RANKS.ilog2() as usize;

/// Room for one item for each such factor or axis.
type Few<T> = heapless::Vec<T, MAX_FACTORS>;
