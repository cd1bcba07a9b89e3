//! Shapes, placement and topologies, against exhaustive searches and naive models.

mod machine;
mod model;
mod place;
mod shape;
mod topology;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() }
}
