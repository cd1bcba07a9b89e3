//! The names of the collectives and of their algorithms.
//!
//! The settings choose among these names, and the schedules implement them and read the settings.
//! So the names lie below both. Users find them in [`crate::schedule`].

mod algorithm;
mod collective;

pub use algorithm::{Algorithm, Options};
pub use collective::{Collective, Edge};

/// The largest factor of a k-nomial tree.
pub(crate) const MAX_FACTOR: u32 = 32;
