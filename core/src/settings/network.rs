//! The settings for messages between nodes.

use super::kind::{Bytes, Choice, Count, Or, Switch};
use super::profile::{Text, TextOr};

const K: u64 = 1 << 10;
const M: u64 = 1 << 20;
const G: u64 = 1 << 30;
const T: u64 = 1 << 40;

/// Which transports a job may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Transports {
    /// Shared memory within a node, and the network between nodes.
    Auto,
    /// Shared memory alone.
    SharedMemory,
    /// The network between any two ranks.
    Network,
}

const TRANSPORTS: &[(&str, Transports)] = &[
    ("auto", Transports::Auto),
    ("shared-memory", Transports::SharedMemory),
    ("network", Transports::Network),
];

/// How a sleeping rank learns that the network has something for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NetworkWait {
    /// From the provider's descriptor if it has one that works, and otherwise by polling.
    Auto,
    /// From the provider's descriptor.
    Descriptor,
    /// By polling at intervals.
    Poll,
}

const WAITS: &[(&str, NetworkWait)] = &[
    ("auto", NetworkWait::Auto),
    ("descriptor", NetworkWait::Descriptor),
    ("poll", NetworkWait::Poll),
];

section! {
    /// The settings for messages between nodes.
    pub struct Network in network {
        /// Uses shared memory within a node and the network between nodes (auto), refuses a job
        /// that spans nodes (shared-memory), or uses the network within a node too (network).
        transport: Transports = Transports::Auto => Choice(TRANSPORTS);
        /// The NICs that ranks may take, between commas, as `fi_info` names its domains. Left to
        /// itself it is libfabric's first, and all that are like it.
        network_nics: Text = Text::default() => TextOr("auto");
        /// How many registrations of Rondo's own memory, such as that of `MPI_Alloc_mem`, are kept
        /// for later transfers.
        network_registrations: u32 = 64 => Count(0, 4096);
        /// The largest message that crosses the network without waiting for its receive.
        network_eager_limit: u64 = 32 * K => Bytes(0, G);
        /// The most payload in one network packet. Rounded down to a multiple of 64, and to what
        /// the provider can carry.
        network_fragment: u64 = 32 * K => Bytes(64, 16 * M);
        /// What network_eager_limit and network_fragment are over TCP, as long as both are left at their defaults.
        /// Each packet costs system calls there, and a remote read takes three.
        tcp_eager_limit: Option<u64> = Some(64 * K) => Or("off", Bytes(64, 16 * M));
        /// The smallest rendezvous message that the receiver reads straight from the sender's
        /// buffer on another node.
        network_direct_min: Option<u64> = Some(32 * K) => Or("never", Bytes(0, T));
        /// The most packets to one peer that it has not yet taken.
        network_window: u32 = 128 => Count(2, 16 << 10);
        /// How many times a rank that has sent within its node looks there for an answer before it
        /// looks at the network again, which may cost a system call.
        network_deferral: u32 = 64 => Count(0, 4096);
        /// Wakes a sleeping rank by the provider's descriptor (descriptor) or by polling (poll).
        /// `auto` polls on psm2, psm3 and providers that have no descriptor.
        network_wait: NetworkWait = NetworkWait::Auto => Choice(WAITS);
        /// How many microseconds pass between polls for a sleeping rank that no descriptor wakes,
        /// or for a provider that has refused work.
        network_poll_interval: u32 = 1000 => Count(1, 50_000);
        /// Tells the providers efa and cxi to keep registered memory safe from `fork`, at some
        /// cost in speed. `auto` does so before Linux 5.13.
        network_fork_safe: Option<bool> = None => Or("auto", Switch);
        /// Makes each rank print, as it ends, what it has received from each node by network.
        network_report: bool = false => Switch;
    }
}

impl Network {
    /// The settings for a provider that runs over TCP.
    #[doc(hidden)]
    pub fn over_tcp(&self) -> Self {
        let sizes = |it: &Self| (it.network_eager_limit, it.network_fragment);
        let mut settings = self.clone();
        if let Some(size) = self.tcp_eager_limit.filter(|_| sizes(self) == sizes(&Self::default()))
        {
            (settings.network_eager_limit, settings.network_fragment) = (size, size);
        }
        settings
    }
}
