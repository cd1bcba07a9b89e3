//! The times that the model charges. docs/collectives.md says where each default comes from.

use std::fmt::{self, Formatter};
use std::str::FromStr;

use rondo_core::seam::Limits;
use rondo_core::settings::{Settings, Transports};

/// The largest parameter of a model: 1,000 seconds, so that no sum of them overflows.
pub(super) const MAX_PARAMETER: f64 = 1e12;

/// The LogGP parameters of one level, in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Link {
    /// L: the time that the first byte takes to arrive.
    pub latency: f64,
    /// o: the time that a rank spends on sending a packet, or on receiving one.
    pub overhead: f64,
    /// g: the least time between two packets through a node's port, or two cells that a rank takes.
    pub gap: f64,
    /// G: the time that a byte occupies a port, or that a rank takes to read one from shared memory.
    pub per_byte: f64,
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{},{},{},{}", self.latency, self.overhead, self.gap, self.per_byte)
    }
}

/// Reads `L,o,g,G`.
impl FromStr for Link {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let times: Result<Vec<f64>, _> = text.split(',').map(|time| time.trim().parse()).collect();
        match times.as_deref() {
            Ok(&[latency, overhead, gap, per_byte]) => {
                Ok(Self { latency, overhead, gap, per_byte })
            }
            _ => Err("write four numbers of nanoseconds, such as 1000,200,20,0.08"),
        }
    }
}

/// A machine on which every rank has a core, and the engine's protocols on it. Times are in
/// nanoseconds.
///
/// Inside a node, a packet costs its sender o and a fence, and its receiver o. Both copy its
/// payload. Between nodes, all ranks of a node share one outgoing and one incoming port.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Model {
    /// Between ranks that share a cache, as all ranks of a node do unless the case says otherwise.
    pub intra: Link,
    /// Between two caches of a NUMA node.
    pub inter_cache: Link,
    /// Between two NUMA nodes of a socket.
    pub inter_numa: Link,
    /// Between two sockets.
    pub inter_socket: Link,
    /// Between nodes.
    pub inter: Link,
    /// The nanoseconds to reduce a byte.
    pub reduce_per_byte: f64,
    /// The nanoseconds to copy a byte within a rank, or into the transport.
    pub copy_per_byte: f64,
    /// A full fence.
    pub fence: f64,
    /// A copy or a reduction, besides its bytes.
    pub step: f64,
    /// A request, which a replay does without.
    pub request: f64,
    /// Starting and ending a call that is not replayed.
    pub run: f64,
    /// Handing a byte to one of its many readers, who each wait for all of those turns.
    pub shared_per_byte: f64,
    /// The kernel's single copy, besides its bytes.
    pub single_copy: f64,
    /// What that adds to the time to read a byte.
    pub single_copy_per_byte: f64,
    pub(super) protocols: Protocols,
}

/// The settings that decide which packets a message takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Protocols {
    pub transport: Transports,
    pub shared: Limits,
    pub network: Limits,
    pub inline_limit: u64,
    pub watched_peers: u32,
    /// How many bytes a sender can be ahead of one receiver in shared memory.
    pub window: u64,
    pub replay_limit: Option<u64>,
}

impl Protocols {
    fn new(Settings { protocol, network, collectives, .. }: &Settings) -> Self {
        let limits = |eager, fragment: u64, direct| Limits::new(eager, fragment as usize, direct);
        Self {
            transport: network.transport,
            shared: limits(protocol.eager_limit, protocol.max_send_size, protocol.single_copy_min),
            network: limits(
                network.network_eager_limit,
                network.network_fragment,
                network.network_direct_min,
            ),
            inline_limit: protocol.inline_limit,
            watched_peers: protocol.watched_peers,
            window: protocol.bulk_size / 2,
            replay_limit: collectives.replay_limit,
        }
    }
}

impl Default for Model {
    /// An AMD EPYC on a 100 Gbit/s network, with the default settings.
    fn default() -> Self {
        let link = |latency, overhead, gap, per_byte| Link { latency, overhead, gap, per_byte };
        Self {
            intra: link(83.0, 16.0, 10.0, 0.08),
            inter_cache: link(329.0, 16.0, 40.0, 0.13),
            inter_numa: link(400.0, 16.0, 50.0, 0.15),
            inter_socket: link(600.0, 16.0, 75.0, 0.2),
            inter: link(1000.0, 200.0, 20.0, 0.08),
            reduce_per_byte: 0.043,
            copy_per_byte: 0.03,
            fence: 8.0,
            step: 17.0,
            request: 120.0,
            run: 270.0,
            shared_per_byte: 0.0025,
            single_copy: 2500.0,
            single_copy_per_byte: 0.045,
            protocols: Protocols::new(&Settings::default()),
        }
    }
}

impl Model {
    /// The same machine, for a job with these limits, fragments and transports.
    #[must_use]
    pub fn with_settings(self, settings: &Settings) -> Self {
        Self { protocols: Protocols::new(settings), ..self }
    }

    pub(super) fn is_valid(&self) -> bool {
        let links = [self.intra, self.inter_cache, self.inter_numa, self.inter_socket, self.inter];
        let links = links.into_iter().flat_map(|it| [it.latency, it.overhead, it.gap, it.per_byte]);
        links
            .chain([self.reduce_per_byte, self.copy_per_byte, self.shared_per_byte])
            .chain([self.fence, self.step, self.request, self.run])
            .chain([self.single_copy, self.single_copy_per_byte])
            .all(|time| (0.0..=MAX_PARAMETER).contains(&time))
    }
}
