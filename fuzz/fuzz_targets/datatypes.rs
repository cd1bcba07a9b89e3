//! Random derived types against a naive type map.
#![no_main]

#[path = "../../core/tests/data/typemap.rs"]
#[allow(dead_code, reason = "each target uses a part")]
mod typemap;
#[path = "../../core/tests/data/walker.rs"]
mod walker;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // An error only means that the input ran out.
    _ = walker::check(&mut arbitrary::Unstructured::new(bytes));
});
