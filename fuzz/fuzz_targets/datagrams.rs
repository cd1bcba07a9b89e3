//! Forged datagrams into the network's transport.
#![no_main]
#![allow(dead_code, reason = "the target uses a part of these modules")]

#[path = "../../core/sim/tests/network/forged.rs"]
mod forged;
#[path = "../../core/sim/tests/network/wire.rs"]
mod wire;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // An error only means that the input ran out.
    _ = forged::check(&mut arbitrary::Unstructured::new(bytes));
});
