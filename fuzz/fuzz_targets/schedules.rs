//! Random calls and settings through the verifier and the cost model.
#![no_main]

#[path = "../../core/sim/tests/schedules/edited.rs"]
mod edited;
#[path = "../../core/sim/tests/schedules/random.rs"]
mod random;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // An error only means that the input ran out.
    _ = random::check(&mut arbitrary::Unstructured::new(bytes));
});
