//! Lists of point-to-point calls on the real engine, against a naive model of matching.
#![no_main]
#![allow(dead_code, reason = "each target uses a part of these modules")]

#[path = "../../core/sim/tests/engine/model.rs"]
mod model;
#[path = "../../core/sim/tests/engine/point.rs"]
mod point;
#[path = "../../core/sim/tests/engine/setup.rs"]
mod setup;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // An error only means that the input ran out.
    _ = point::check(&mut arbitrary::Unstructured::new(bytes));
});
