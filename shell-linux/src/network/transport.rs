//! The rank's side of the network, which it shares with its progress thread.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rondo_core::net::Datagrams;
use rondo_core::seam::{Arrival, Fetch, Header, Key, Limits, NetworkMemory, RemoteCopy, Transport};

use super::endpoint::FabricEndpoint;
use super::progress::SharedEndpoint;

/// The transport between nodes.
pub struct NetworkTransport {
    endpoint: Arc<SharedEndpoint>,
    limits: Limits,
    /// Whether the next poll that finds nothing is the last before a sleep.
    about_to_sleep: bool,
}

impl NetworkTransport {
    pub(super) fn new(endpoint: Arc<SharedEndpoint>, limits: Limits) -> Self {
        Self { endpoint, limits, about_to_sleep: false }
    }

    /// `None` once the endpoint is closed.
    #[inline(always)]
    fn with<R>(&mut self, work: impl FnOnce(&mut Datagrams<FabricEndpoint>) -> R) -> Option<R> {
        // SAFETY: an endpoint has one transport, which is borrowed for as long as the guard lives.
        unsafe { self.endpoint.datagrams.own() }.as_mut().map(work)
    }
}

// SAFETY: it is `Datagrams` behind a lock, and the progress thread's polls leave a lent packet alone.
unsafe impl Transport for NetworkTransport {
    fn limits(&self, _peer: u32) -> Limits {
        self.limits
    }

    /// Inlined so that what `fill` refers to stays in registers on the caller's path within a node.
    #[inline(always)]
    fn send(&mut self, peer: u32, header: Header, len: usize, fill: impl FnOnce(*mut u8)) -> bool {
        // SAFETY: as in `with`.
        match &mut *unsafe { self.endpoint.datagrams.own() } {
            Some(datagrams) => datagrams.send(peer, header, len, fill),
            None => false,
        }
    }

    #[inline(never)]
    fn receive(&mut self) -> Option<Arrival> {
        // SAFETY: as in `with`.
        let mut guard = unsafe { self.endpoint.datagrams.own() };
        let datagrams = guard.as_mut()?;
        let arrival = datagrams.receive();
        // It is the progress thread that reports a fault, so after one it must not be kept away.
        self.endpoint.polled.store(datagrams.fault().is_none(), Relaxed);
        let has_more = arrival.is_some() && datagrams.has_packets();
        drop(guard);
        if has_more {
            self.endpoint.note_packets_left();
        }
        if arrival.is_some() {
            // A packet wakes every sleeping thread of the rank.
            self.endpoint.asleep.store(false, Relaxed);
        } else if std::mem::take(&mut self.about_to_sleep) {
            // Not before now, when the sleep has been announced and a ring cannot be lost.
            self.endpoint.hand_over();
        }
        arrival
    }

    fn release(&mut self, arrival: &Arrival) {
        self.with(|datagrams| datagrams.release(arrival));
    }

    fn prepare_sleep(&mut self, _wants_room: bool) {
        self.about_to_sleep = true;
    }

    fn expose(&mut self, peer: u32, start: *const u8, len: usize) -> Option<Key> {
        self.with(|datagrams| datagrams.expose(peer, start, len))?
    }

    fn withdraw(&mut self, peer: u32, key: Key) {
        self.with(|datagrams| datagrams.withdraw(peer, key));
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
        self.with(|datagrams| unsafe { datagrams.fetch(peer, key, into, len, token) })
            .unwrap_or(Fetch::Failed)
    }

    fn fetched(&mut self) -> Option<(u32, bool)> {
        self.with(Datagrams::fetched)?
    }

    fn network_memory(&mut self) -> Option<&mut dyn NetworkMemory> {
        Some(self)
    }

    unsafe fn set_lent(&mut self, lent: bool) {
        // SAFETY: the caller's contract.
        self.with(|datagrams| unsafe { datagrams.set_lent(lent) });
    }
}

// SAFETY: as for the transport. Once the endpoint is closed, it has no copy under way.
unsafe impl NetworkMemory for NetworkTransport {
    fn register(&mut self, start: *mut u8, len: usize) -> Option<Key> {
        self.with(|datagrams| datagrams.register(start, len))?
    }

    fn expect_access(&mut self, is_expected: bool) {
        self.endpoint.set_has_windows(is_expected);
    }

    fn unregister(&mut self, key: Key) {
        self.with(|datagrams| datagrams.unregister(key));
    }

    unsafe fn start(&mut self, peer: u32, copy: &RemoteCopy, token: u32) -> bool {
        // SAFETY: the caller's contract.
        self.with(|datagrams| unsafe { datagrams.start(peer, copy, token) }).unwrap_or(false)
    }
}
