//! The core of the Rondo MPI runtime. It never allocates, blocks or calls an operating system.
#![cfg_attr(not(test), no_std)]

pub mod copy;
pub mod cpu;
pub mod datatype;
pub mod grid;
pub mod op;
pub mod pmi;
pub mod pmu;
pub mod schedule;
pub mod seam;
pub mod settings;
pub mod store;
