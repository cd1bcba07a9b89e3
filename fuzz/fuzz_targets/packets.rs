//! Forged packets into engines that have live requests.
#![no_main]
#![allow(dead_code, reason = "each target uses a part of these modules")]

#[path = "../../core/sim/tests/engine/collective.rs"]
mod collective;
#[path = "../../core/sim/tests/engine/packets.rs"]
mod packets;
#[path = "../../core/sim/tests/engine/serial.rs"]
mod serial;
#[path = "../../core/sim/tests/engine/setup.rs"]
mod setup;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // An error only means that the input ran out.
    _ = packets::check(&mut arbitrary::Unstructured::new(bytes));
});
