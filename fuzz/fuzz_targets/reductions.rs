//! Reduction kernels and users' functions, with every aliasing, against a scalar loop.
#![no_main]

#[path = "../../core/tests/data/kernels.rs"]
mod kernels;
#[path = "../../core/tests/data/typemap.rs"]
#[allow(dead_code, reason = "each target uses a part")]
mod typemap;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // An error only means that the input ran out.
    _ = kernels::check(&mut arbitrary::Unstructured::new(bytes));
});
