//! Datatypes and reductions against naive models, which the fuzz targets share.

mod cases;
mod kernels;
mod typemap;
mod walker;

use arbitrary::Unstructured;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

/// Runs a fuzz target's check on seeded random input.
fn on_random_input(rounds: usize, check: fn(&mut Unstructured) -> arbitrary::Result<()>) {
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let mut bytes = [0; 4096];
    for _ in 0..rounds {
        random.fill_bytes(&mut bytes);
        check(&mut Unstructured::new(&bytes)).unwrap();
    }
}

#[test]
fn random_types_match_their_type_maps() {
    on_random_input(10_000, walker::check);
}

#[test]
fn random_reductions_match_the_scalar_loop() {
    on_random_input(20_000, kernels::check);
}
