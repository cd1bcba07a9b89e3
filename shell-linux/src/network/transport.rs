//! The rank's side of the network, which it shares with its sentinel.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rondo_core::net::Datagrams;
use rondo_core::seam::{Arrival, Fetch, Header, Key, Limits, Transport};

use super::endpoint::Fabric;
use super::sentinel::Post;

/// The transport between nodes.
pub struct Network {
    post: Arc<Post>,
    limits: Limits,
    /// Whether the next poll that finds nothing is the last before a sleep.
    drowsy: bool,
}

impl Network {
    pub(super) fn new(post: Arc<Post>, limits: Limits) -> Self {
        Self { post, limits, drowsy: false }
    }

    /// `None` once the endpoint is closed.
    #[inline(always)]
    fn with<R>(&self, work: impl FnOnce(&mut Datagrams<Fabric>) -> R) -> Option<R> {
        self.post.lock().as_mut().map(work)
    }
}

// SAFETY: it is `Datagrams` behind a lock, and the sentinel's polls leave a lent packet alone.
unsafe impl Transport for Network {
    fn limits(&self, _peer: u32) -> Limits {
        self.limits
    }

    /// Inlined so that what `fill` refers to stays in registers on the caller's path within a node.
    #[inline(always)]
    fn send(&mut self, peer: u32, header: Header, len: usize, fill: impl FnOnce(*mut u8)) -> bool {
        match &mut *self.post.lock() {
            Some(datagrams) => datagrams.send(peer, header, len, fill),
            None => false,
        }
    }

    #[inline(never)]
    fn receive(&mut self) -> Option<Arrival> {
        let mut guard = self.post.lock();
        let datagrams = guard.as_mut()?;
        let arrival = datagrams.receive();
        // It is the sentinel that reports a fault, so after one it must not be kept away.
        self.post.polled.store(datagrams.fault().is_none(), Relaxed);
        drop(guard);
        if arrival.is_some() {
            // A packet wakes every sleeping thread of the rank.
            self.post.asleep.store(false, Relaxed);
        } else if std::mem::take(&mut self.drowsy) {
            // Not before now, when the sleep has been announced and a ring cannot be lost.
            self.post.hand_over();
        }
        arrival
    }

    fn release(&mut self, arrival: &Arrival) {
        self.with(|datagrams| datagrams.release(arrival));
    }

    fn prepare_sleep(&mut self, _wants_room: bool) {
        self.drowsy = true;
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

    unsafe fn set_lent(&mut self, lent: bool) {
        // SAFETY: the caller's contract.
        self.with(|datagrams| unsafe { datagrams.set_lent(lent) });
    }
}
