//! MPI for Rust programs on Linux.
