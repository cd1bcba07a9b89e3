//! The Rondo simulator.
