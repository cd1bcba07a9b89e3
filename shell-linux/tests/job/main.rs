//! Jobs of Rust programs, run with `rondo::test`.

mod failures;
mod grid;
mod soak;
