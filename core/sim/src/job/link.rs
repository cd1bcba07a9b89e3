//! A rank's end of either wire, which counts what passes.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::ptr::NonNull;
use std::rc::Rc;

use fastrand::Rng;
use rondo_core::seam::{
    Arrival, Claims, Fetch, Header, Key, Limits, NetworkMemory, NodeMemory, Presence, Transport,
};
use rondo_core::shm::{Host, SharedMemory};

use super::memory::Reach;
use super::network::Network;
use super::turns::Turns;

/// What the ranks of a simulation have asked of their transport.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// Packets sent, repeats included.
    pub sent: u64,
    /// Packets released by their receiver.
    pub released: u64,
    /// Payload bytes written into the transport's slots.
    pub written: u64,
    /// Bytes for which a direct transfer was made or started.
    pub fetched: u64,
    /// Bytes that receivers have pulled from senders that were away.
    pub pulled: u64,
    /// Buffers that are exposed now. Only the network counts them.
    pub exposed: u64,
    /// The fences that cells have cost. Only [`Link::traffic`] counts them.
    #[doc(hidden)]
    pub fences: u64,
    /// The looks that have found a packet while it was being written.
    #[doc(hidden)]
    pub unfinished: u64,
}

pub(super) enum Medium {
    Network(Rc<Network>),
    Shared(Box<SharedMemory<Neighbours>>),
}

/// The transport of a simulated rank.
pub struct Link {
    rank: u32,
    medium: Medium,
    reach: Reach,
    turns: Rc<Turns>,
    lent: bool,
    traffic: Cell<Traffic>,
}

/// Calls the method of the same name on either medium.
macro_rules! forward {
    ($link:ident, $medium:expr, $method:ident($($argument:expr),*)) => {
        match $medium {
            Medium::Network(network) => network.$method($link.rank, $($argument),*),
            Medium::Shared(shared) => shared.$method($($argument),*),
        }
    };
}

impl Link {
    pub(super) fn new(medium: Medium, reach: Reach, turns: &Rc<Turns>) -> Self {
        Self {
            rank: reach.rank,
            medium,
            reach,
            turns: turns.clone(),
            lent: false,
            traffic: Cell::default(),
        }
    }

    /// What this rank alone has asked of its transport.
    #[doc(hidden)]
    pub fn traffic(&self) -> Traffic {
        let fences = self.shared().map_or(0, |shared| shared.host().1.get());
        Traffic { fences, ..self.traffic.get() }
    }

    fn check_not_lent(&self) {
        assert!(!self.lent, "only the engine may move packets");
    }

    /// Says `happened` again.
    fn count(&self, happened: bool, change: impl Fn(&mut Traffic)) -> bool {
        for total in [&self.turns.traffic, &self.traffic].into_iter().filter(|_| happened) {
            let mut traffic = total.get();
            change(&mut traffic);
            total.set(traffic);
        }
        happened
    }

    fn count_sent(&self, sent: bool, len: usize) -> bool {
        self.count(sent, |traffic| {
            traffic.sent += 1;
            traffic.written += len as u64;
        })
    }

    fn on_network(&self) -> bool {
        self.shared().is_none()
    }

    fn shared(&self) -> Option<&SharedMemory<Neighbours>> {
        if let Medium::Shared(shared) = &self.medium { Some(shared) } else { None }
    }

    /// Calls a method that the network leaves at its default.
    fn if_shared<R: Default>(
        &mut self,
        call: impl FnOnce(&mut SharedMemory<Neighbours>) -> R,
    ) -> R {
        if let Medium::Shared(shared) = &mut self.medium { call(shared) } else { R::default() }
    }
}

// SAFETY: both media keep the contract, and their pointers pass through unchanged.
unsafe impl Transport for Link {
    fn limits(&self, peer: u32) -> Limits {
        forward!(self, &self.medium, limits(peer))
    }

    fn send(&mut self, peer: u32, header: Header, len: usize, fill: impl FnOnce(*mut u8)) -> bool {
        self.check_not_lent();
        self.turns.preempt();
        let sent = forward!(self, &mut self.medium, send(peer, header, len, fill));
        self.count_sent(sent, len)
    }

    fn send_in_pieces(
        &mut self,
        peer: u32,
        header: Header,
        sizes @ (len, _): (usize, usize),
        mut fill: impl FnMut(*mut u8, Range<usize>),
    ) -> bool {
        self.check_not_lent();
        let Medium::Shared(shared) = &mut self.medium else {
            return self.send(peer, header, len, |slot| fill(slot, 0..len));
        };
        self.turns.preempt();
        let sent = shared.send_in_pieces(peer, header, sizes, |slot, range| {
            if range.start != 0 {
                self.turns.preempt();
            }
            fill(slot, range);
        });
        self.count_sent(sent, len)
    }

    fn unfinished(&mut self, peer: u32) -> Option<Arrival> {
        self.check_not_lent();
        let part = self.if_shared(|shared| shared.unfinished(peer));
        self.count(part.is_some(), |traffic| traffic.unfinished += 1);
        part
    }

    fn receive(&mut self) -> Option<Arrival> {
        self.check_not_lent();
        let arrival = forward!(self, &mut self.medium, receive());
        self.turns.preempt();
        arrival
    }

    fn release(&mut self, arrival: &Arrival) {
        self.check_not_lent();
        forward!(self, &mut self.medium, release(arrival));
        self.count(true, |traffic| traffic.released += 1);
    }

    fn postpone(&mut self, arrival: &Arrival) -> bool {
        forward!(self, &mut self.medium, postpone(arrival))
    }

    fn repeat(&mut self, peer: u32, header: Header) -> bool {
        self.check_not_lent();
        self.turns.preempt();
        let sent = forward!(self, &mut self.medium, repeat(peer, header));
        self.count(sent, |traffic| traffic.sent += 1)
    }

    fn prepare_sleep(&mut self, wants_room: bool) {
        forward!(self, &mut self.medium, prepare_sleep(wants_room));
        self.turns.preempt();
    }

    fn is_mapped(&self, peer: u32, start: *const u8, len: usize) -> bool {
        forward!(self, &self.medium, is_mapped(peer, start, len))
    }

    fn expose(&mut self, peer: u32, start: *const u8, len: usize) -> Option<Key> {
        let key = forward!(self, &mut self.medium, expose(peer, start, len));
        self.count(key.is_some() && self.on_network(), |traffic| traffic.exposed += 1);
        key
    }

    fn withdraw(&mut self, peer: u32, key: Key) {
        self.check_not_lent();
        forward!(self, &mut self.medium, withdraw(peer, key));
        self.count(self.on_network(), |traffic| traffic.exposed -= 1);
    }

    unsafe fn fetch(
        &mut self,
        peer: u32,
        key: Key,
        into: Option<*mut u8>,
        len: usize,
        token: u32,
    ) -> Fetch {
        // SAFETY: the caller's contract.
        let fetch = unsafe { forward!(self, &mut self.medium, fetch(peer, key, into, len, token)) };
        self.count(!matches!(fetch, Fetch::Failed), |traffic| traffic.fetched += len as u64);
        fetch
    }

    fn fetched(&mut self) -> Option<(u32, bool)> {
        self.check_not_lent();
        self.reach.take_ended().or_else(|| forward!(self, &mut self.medium, fetched()))
    }

    fn is_starved(&mut self, peer: u32) -> bool {
        self.if_shared(|shared| shared.is_starved(peer))
    }

    fn claims(&self, peer: u32, outgoing: bool) -> Option<&Claims> {
        self.turns.preempt();
        self.shared()?.claims(peer, outgoing)
    }

    fn presence(&self, peer: u32) -> Option<NonNull<Presence>> {
        self.shared()?.presence(peer)
    }

    unsafe fn pull(&mut self, peer: u32, key: Key, range: Range<usize>, into: *mut u8) -> bool {
        self.turns.preempt();
        let len = range.len() as u64;
        // SAFETY: the caller's contract.
        let pulled = self.if_shared(|shared| unsafe { shared.pull(peer, key, range, into) });
        self.count(pulled, |traffic| traffic.pulled += len)
    }

    fn summon(&mut self, peer: u32) {
        self.if_shared(|shared| shared.summon(peer));
    }

    fn node_rank(&self, peer: u32) -> Option<u32> {
        self.reach.node_rank(peer)
    }

    fn node_memory(&mut self) -> Option<&mut dyn NodeMemory> {
        Some(&mut self.reach)
    }

    fn network_memory(&mut self) -> Option<&mut dyn NetworkMemory> {
        Some(&mut self.reach)
    }

    unsafe fn set_lent(&mut self, lent: bool) {
        self.lent = lent;
    }
}

/// Ranks on a node that read each other's buffers in place, or by a copy that may be refused. It
/// counts a rank's fences.
pub(super) struct Neighbours(pub RefCell<Rng>, pub Cell<u64>);

// SAFETY: there is one address space, and a key is the address of an exposed buffer.
unsafe impl Host for Neighbours {
    fn note_fence(&self) {
        self.1.update(|fences| fences + 1);
    }

    fn is_crowded(&self) -> bool {
        self.0.borrow_mut().bool()
    }

    fn expose(&mut self, _peer: u32, start: *const u8, _len: usize) -> Option<Key> {
        Some([start.expose_provenance() as u64, 0])
    }

    unsafe fn fetch(&mut self, _peer: u32, key: Key, into: Option<*mut u8>, len: usize) -> Fetch {
        let from = std::ptr::with_exposed_provenance(key[0] as usize);
        match (self.0.get_mut().u8(..4), into) {
            (0, _) => Fetch::Failed,
            (1, Some(into)) => {
                // SAFETY: the caller gives both buffers.
                unsafe { into.copy_from_nonoverlapping(from, len) };
                Fetch::Done
            }
            _ => Fetch::Mapped(from),
        }
    }

    unsafe fn pull(&mut self, _peer: u32, key: Key, range: Range<usize>, into: *mut u8) -> bool {
        let from = std::ptr::with_exposed_provenance(key[0] as usize + range.start);
        // SAFETY: the caller gives both buffers.
        unsafe { into.copy_from_nonoverlapping(from, range.len()) };
        self.0.get_mut().u8(..16) != 0
    }
}
