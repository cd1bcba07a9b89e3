//! The sizes of packets that suit a provider.

use std::env;
use std::ffi::CString;

use rondo_core::settings::Network;

use super::variables::add_variables;

/// Above this, 16K unless it is set, the layer `ofi_rxm` sends a datagram by a protocol of its own.
const RXM_EAGER_LIMIT: &str = "FI_OFI_RXM_EAGER_LIMIT";
/// More than a datagram has besides its payload.
const FRAME: u64 = 64;

/// The settings for `provider`, which is told what it needs to know of them. No endpoint is open yet.
pub(super) fn suit(provider: &str, settings: &Network) -> Network {
    let (core, layer) = provider.split_once(';').unwrap_or((provider, ""));
    if !["tcp", "net"].contains(&core) {
        return settings.clone();
    }
    let settings = settings.over_tcp();
    // Only over TCP may that limit exceed the layer's buffers, which would take 4 KiB of memory for each byte more.
    if layer == "ofi_rxm" && env::var_os(RXM_EAGER_LIMIT).is_none() {
        let assignment = format!("{RXM_EAGER_LIMIT}={}", settings.network_fragment + FRAME);
        add_variables(
            CString::new(assignment).into_iter().map(|it| &*Box::leak(it.into_boxed_c_str())),
        );
    }
    settings
}
