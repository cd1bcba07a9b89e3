//! Random views and calls on a file that fails at random, against an array of bytes.
#![no_main]
#![allow(dead_code, reason = "each target uses a part of these modules")]

#[path = "../../core/sim/tests/engine/disk.rs"]
mod disk;
#[path = "../../core/sim/tests/engine/files.rs"]
mod files;
#[path = "../../core/sim/tests/engine/setup.rs"]
mod setup;
#[path = "../../core/tests/data/typemap.rs"]
mod typemap;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // An error only means that the input ran out.
    _ = files::check(&mut arbitrary::Unstructured::new(bytes));
});
