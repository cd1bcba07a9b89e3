//! Jobs on the real engine in which some ranks stay away from MPI for ever.
#![no_main]
#![allow(dead_code, reason = "each target uses a part of these modules")]

#[path = "../../core/sim/tests/engine/absent.rs"]
mod absent;
#[path = "../../core/sim/tests/engine/collective.rs"]
mod collective;
#[path = "../../core/sim/tests/engine/serial.rs"]
mod serial;
#[path = "../../core/sim/tests/engine/setup.rs"]
mod setup;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // An error only means that the input ran out.
    _ = absent::check(&mut arbitrary::Unstructured::new(bytes));
});
