//! What one message costs, in nanoseconds: the defaults of `rondo simulate`, rounded.

/// The default `max_send_size`, which is also the eager limit of the network.
pub(super) const FRAGMENT: u64 = 32 << 10;
const EAGER_LIMIT: u64 = 256 << 10;
const INLINE_LIMIT: u64 = 40;

/// Posting a cell, with its fence, and taking one.
pub(super) const POST: u64 = 24;
const TAKE: u64 = 16;
const FENCE: u64 = 8;
const STEP: u64 = 17;
const REQUEST: u64 = 120;

/// The ranks that are taken to share a cache, a NUMA node and a socket, and then any number. No rank
/// knows those of the other nodes, so they cannot be the real ones. Each has its latency, and its
/// picoseconds for a byte.
pub(super) const TIERS: [(u64, u64, u64); 4] =
    [(8, 83, 80), (32, 329, 130), (128, 400, 150), (u64::MAX, 600, 200)];

/// The network's latency, overhead and gap, and its picoseconds for a byte.
const LATENCY: u64 = 1000;
const OVERHEAD: u64 = 200;
const GAP: u64 = 20;
const WIRE: u64 = 80;

/// The picoseconds to copy a byte, to reduce one, and to hand one to two of its many readers.
const COPY: u64 = 30;
const REDUCE: u64 = 43;
const TWO_READERS: u64 = 5;

fn at(picoseconds: u64, bytes: u64) -> u64 {
    picoseconds * bytes / 1000
}

/// `count` local copies of so many bytes in all.
pub(super) fn copies(count: u64, bytes: u64) -> u64 {
    count * STEP + at(COPY, bytes)
}

/// One local reduction.
pub(super) fn reduction(bytes: u64) -> u64 {
    STEP + at(REDUCE, bytes)
}

/// How many segments of at most `most` bytes there are, and their mean size.
pub(super) fn segments(bytes: u64, most: u64) -> (u64, u64) {
    let count = bytes.div_ceil(most).max(1);
    (count, bytes.div_ceil(count))
}

/// The contents of a message.
#[derive(Clone, Copy)]
pub(super) struct Load {
    pub bytes: u64,
    /// Whether the receiver reduces it.
    pub reduces: bool,
}

pub(super) fn plain(bytes: u64) -> Load {
    Load { bytes, reduces: false }
}

pub(super) fn reduced(bytes: u64) -> Load {
    Load { bytes, reduces: true }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Message {
    /// What the sender and the receiver spend on it.
    pub send: u64,
    pub receive: u64,
    /// From its start to its end, if it waits for nothing.
    pub time: u64,
    pub latency: u64,
    /// The part of that in which nothing else can be streamed.
    pub handshake: u64,
    pub is_rendezvous: bool,
    /// How long it occupies a port of the network, or 0 within a node.
    pub port: u64,
    /// What the sender spends more if the receiver does not poll its ring.
    pub notice: u64,
}

impl Message {
    /// `is_run` says that every receive takes a request. `tier` is `None` for the network.
    pub fn new(tier: Option<usize>, load: Load, readers: u64, is_run: bool) -> Self {
        let Load { bytes, reduces } = load;
        let (fragments, first) = (bytes.div_ceil(FRAGMENT).max(1), bytes.min(FRAGMENT));
        let request = if bytes > FRAGMENT { REQUEST } else { 0 };
        let posting = if is_run { REQUEST } else { request };
        let reducing = |bytes| if reduces { STEP + at(REDUCE - COPY, bytes) } else { 0 };
        let all_reducing = fragments * reducing(bytes / fragments);
        let Some((_, latency, per_byte)) = tier.map(|tier| TIERS[tier]) else {
            let (signal, wire) = (LATENCY + 2 * OVERHEAD, at(WIRE, bytes));
            let (port, is_rendezvous) = (wire.max(GAP), bytes > FRAGMENT);
            let common = Self { latency: LATENCY, port, is_rendezvous, ..Self::default() };
            if is_rendezvous && !reduces {
                // The receiver's adapter reads it.
                let (send, receive) = (request + 2 * OVERHEAD, request + 4 * OVERHEAD);
                return Self { send, receive, time: request + 3 * signal + wire, ..common };
            }
            let handshake = if is_rendezvous { 2 * signal } else { 0 };
            let either_end = fragments * OVERHEAD + at(COPY, bytes);
            return Self {
                send: either_end + request,
                receive: either_end + all_reducing + posting,
                time: handshake + request + signal + 2 * at(COPY, first) + reducing(first) + wire,
                handshake,
                ..common
            };
        };
        let second_miss = if bytes > INLINE_LIMIT { latency + FENCE } else { 0 };
        let per_byte = per_byte.max(readers * TWO_READERS / 2);
        let read = fragments * (TAKE + second_miss) + at(per_byte, bytes) + all_reducing;
        let is_rendezvous = bytes > EAGER_LIMIT;
        let handshake = if is_rendezvous { 2 * (POST + latency + TAKE) } else { 0 };
        Self {
            send: fragments * POST + at(COPY, bytes) + request,
            receive: read + posting,
            time: handshake + request + POST + at(COPY, first) + latency + read,
            latency,
            handshake,
            is_rendezvous,
            port: 0,
            notice: fragments * (latency + FENCE),
        }
    }

    /// The time from one to the next, when one rank sends many.
    pub fn outflow(&self) -> u64 {
        self.send.max(self.port)
    }

    /// The same when one rank receives many.
    pub fn inflow(&self) -> u64 {
        self.receive.max(self.port)
    }

    /// The same when a rank sends one and receives one.
    pub fn both_ways(&self) -> u64 {
        self.send + self.receive + self.handshake
    }

    /// The part of its time that is left when `busy` is taken away.
    pub fn beyond(&self, busy: u64) -> u64 {
        self.time.saturating_sub(busy)
    }
}
