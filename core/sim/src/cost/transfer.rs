//! What the parts of one message cost, before it has to wait for anything.

use std::ops::Range;

use rondo_core::runtime::Route;
use rondo_core::schedule::{Call, Step};
use rondo_core::settings::Transports;

use super::{Link, Model};

/// Where a rank runs.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub node: u32,
    /// Its socket, NUMA node and cache.
    pub pieces: [u32; 3],
}

/// A call on a machine.
#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    pub model: &'a Model,
    /// Of the ranks of both groups, and how many of them are in the first.
    pub places: &'a [Place],
    pub first_group: u32,
    pub call: &'a dyn Fn(u32) -> Option<Call<'a>>,
}

/// The way of one message.
#[derive(Clone, Copy)]
pub(super) struct Transfer<'a> {
    pub model: &'a Model,
    pub link: &'a Link,
    /// Whether it goes through shared memory.
    pub is_shared: bool,
    pub route: Route,
    pub len: u64,
    pub fragment: u64,
    /// How many ranks read the same payload.
    pub readers: u32,
    /// Whether the receiver reduces it as it arrives.
    pub reduces: bool,
}

impl<'a> Job<'a> {
    pub fn ranks(&self) -> Range<u32> {
        0..self.places.len() as u32
    }

    pub fn node(&self, rank: u32) -> u32 {
        self.places[rank as usize].node
    }

    /// The rank that a step of `rank` means by `peer`, if there is one.
    pub fn resolve(&self, rank: u32, peer: u32) -> Option<u32> {
        let total = self.ranks().end;
        (peer < total)
            .then(|| if rank < self.first_group { peer } else { (self.first_group + peer) % total })
    }

    /// `direct` is as in [`Step::Send`].
    pub fn transfer(&self, (from, to): (u32, u32), len: u64, direct: bool) -> Transfer<'a> {
        let (model, protocols) = (self.model, &self.model.protocols);
        let is_shared = match protocols.transport {
            Transports::SharedMemory => true,
            Transports::Network => false,
            _ => self.node(from) == self.node(to),
        };
        let pieces = |rank: u32| self.places[rank as usize].pieces;
        let link = match (pieces(from), pieces(to)) {
            _ if !is_shared => &model.inter,
            (a, b) if a[0] != b[0] => &model.inter_socket,
            (a, b) if a[1] != b[1] => &model.inter_numa,
            (a, b) if a[2] != b[2] => &model.inter_cache,
            _ => &model.intra,
        };
        let limits = if is_shared { &protocols.shared } else { &protocols.network };
        let route = match direct {
            true if len == 0 => Route::Pipelined,
            true => Route::SingleCopy,
            false => Route::choose(len, limits, u64::MAX),
        };
        let fragment = limits.fragment as u64;
        Transfer { model, link, is_shared, route, len, fragment, readers: 1, reduces: false }
    }

    /// Whether a call is charged as a run. One with tables always is, as on many ranks, where they are too long to replay.
    pub fn is_run(&self, call: &Call) -> bool {
        use rondo_core::schedule::Collective::*;
        self.model.protocols.replay_limit.is_none_or(|limit| call.bytes > limit)
            || matches!(
                call.collective,
                Gatherv | Scatterv | Allgatherv | Alltoallv | ReduceScatter | Neighbor
            )
    }

    /// The time of a step that sends and receives nothing.
    pub fn local(&self, step: Step) -> Option<f64> {
        let (into, per_byte) = match step {
            Step::Reduce { into, .. } => (into, self.model.reduce_per_byte),
            Step::Copy { into, .. } => (into, self.model.copy_per_byte),
            _ => return None,
        };
        Some(self.model.step + into.len as f64 * per_byte)
    }
}

impl Transfer<'_> {
    /// Whether it is one eager packet.
    pub fn is_short(&self) -> bool {
        self.route == Route::Eager
    }

    /// Whether the cells of other messages can point at its payload.
    pub fn can_repeat(&self) -> bool {
        self.is_short() && self.is_in_bulk(self.len)
    }

    pub fn is_rendezvous(&self) -> bool {
        matches!(self.route, Route::Pipelined | Route::SingleCopy)
    }

    /// Whether the receiver reads the sender's buffer. A reduction has no place to read it into.
    pub fn is_fetched(&self) -> bool {
        self.route == Route::SingleCopy && !self.reduces
    }

    /// The packets that carry its bytes.
    pub fn fragments(&self) -> u64 {
        if self.len <= self.fragment { 1 } else { self.len.div_ceil(self.fragment) }
    }

    /// The size of the first of them, and of the last.
    pub fn ends(&self) -> [u64; 2] {
        [self.len.min(self.fragment), self.len - (self.fragments() - 1) * self.fragment]
    }

    /// Whether a payload lies in the sender's bulk space, and not in its cell.
    pub fn is_in_bulk(&self, len: u64) -> bool {
        self.is_shared && len > self.model.protocols.inline_limit
    }

    /// What the sender spends on a packet with so much payload.
    pub fn write_packet(&self, len: u64) -> f64 {
        let fence = if self.is_shared { self.model.fence } else { 0.0 };
        self.link.overhead + fence + len as f64 * self.model.copy_per_byte
    }

    /// What the receiver spends on it. A payload in the bulk space is a second miss after the cell,
    /// and is released with a fence.
    pub fn read_packet(&self, len: u64) -> f64 {
        let Model { fence, step, copy_per_byte, reduce_per_byte, shared_per_byte, .. } =
            *self.model;
        let (mut time, mut per_byte) = (self.link.overhead, copy_per_byte);
        if self.is_shared {
            per_byte = self.link.per_byte.max(f64::from(self.readers) * shared_per_byte);
        }
        if self.is_in_bulk(len) {
            time += self.link.latency + fence;
        }
        // Reducing from the packet takes the place of copying from it.
        if self.reduces {
            (time, per_byte) = (time + step, per_byte + (reduce_per_byte - copy_per_byte).max(0.0));
        }
        time + len as f64 * per_byte
    }

    /// What each cell costs `sender` more, if its receiver does not poll its ring: it sets a bit in a word
    /// of the receiver's, and fences again.
    ///
    /// Senders fall in classes by their numbers. Once a call has been repeated, a receiver polls the
    /// first classes that it hears from, which this adds to `watched`.
    pub fn notice(&self, watched: &mut u64, sender: u32) -> Option<f64> {
        let class = 1 << (sender % u64::BITS);
        if self.is_shared && watched.count_ones() < self.model.protocols.watched_peers {
            *watched |= class;
        }
        (self.is_shared && *watched & class == 0).then_some(self.link.latency + self.model.fence)
    }

    /// The sum of `each` over the fragments.
    pub fn over_fragments(&self, each: impl Fn(&Self, u64) -> f64) -> f64 {
        match (self.fragments(), self.ends()) {
            (1, [only, _]) => each(self, only),
            (count, [first, last]) => (count - 1) as f64 * each(self, first) + each(self, last),
        }
    }

    /// What the receiver spends on reading the sender's buffer, or on having the network read it.
    pub fn fetch(&self) -> f64 {
        let per_byte = self.link.per_byte + self.model.single_copy_per_byte;
        match self.is_shared {
            true => self.model.single_copy + self.len as f64 * per_byte,
            false => self.link.overhead,
        }
    }

    /// How long it occupies a port of the network.
    pub fn port(&self) -> f64 {
        let packets = if self.is_fetched() { 1 } else { self.fragments() };
        (packets as f64 * self.link.gap).max(self.len as f64 * self.link.per_byte)
    }

    /// How long before the end of a pipelined rendezvous its sender may have written everything.
    pub fn lead(&self) -> f64 {
        let window = if self.is_shared { self.model.protocols.window } else { u64::MAX };
        self.over_fragments(Self::read_packet) * (window as f64 / self.len.max(1) as f64)
    }

    /// The time of a packet with no message bytes, from sending it to having taken it.
    pub fn signal(&self) -> f64 {
        self.write_packet(0) + self.link.latency + self.link.overhead
    }

    /// The time until it has been received, if it waits for nothing.
    pub fn alone(&self) -> f64 {
        let wire = |len: u64| if self.is_shared { 0.0 } else { len as f64 * self.link.per_byte };
        if self.is_fetched() {
            let read = if self.is_shared { 0.0 } else { 2.0 * self.link.latency + wire(self.len) };
            return self.signal() + self.fetch() + read + self.write_packet(0);
        }
        let handshake = if self.is_rendezvous() { 2.0 * self.signal() } else { 0.0 };
        let [first, last] = self.ends();
        let read = wire(first) + self.over_fragments(Self::read_packet);
        let stream = read.max(wire(self.len) + self.read_packet(last));
        handshake + self.write_packet(first) + self.link.latency + stream
    }
}
