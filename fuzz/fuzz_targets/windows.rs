//! Random epochs on a window, over any mix of paths, against arrays of bytes.
#![no_main]
#![allow(dead_code, reason = "each target uses a part of these modules")]

#[path = "../../core/sim/tests/engine/setup.rs"]
mod setup;
#[path = "../../core/tests/data/typemap.rs"]
mod typemap;
#[path = "../../core/sim/tests/engine/windows/mod.rs"]
mod windows;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // An error only means that the input ran out.
    _ = windows::check(&mut arbitrary::Unstructured::new(bytes));
});
