//! Lists of partitioned calls on the real engine, against a naive model of what may have arrived.
#![no_main]
#![allow(dead_code, reason = "each target uses a part of these modules")]

#[path = "../../core/sim/tests/engine/partitioned.rs"]
mod partitioned;
#[path = "../../core/sim/tests/engine/setup.rs"]
mod setup;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // An error only means that the input ran out.
    _ = partitioned::check(&mut arbitrary::Unstructured::new(bytes));
});
