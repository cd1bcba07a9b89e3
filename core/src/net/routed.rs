//! Two transports as one.

use core::hint::{cold_path, spin_loop};
use core::ops::Range;
use core::ptr::NonNull;

use super::neighbours::Neighbours;
use crate::Error;
use crate::rank::{NodeRank, Peer};
use crate::seam::{
    Arrival, Claims, Fetch, Header, Key, Limits, NetworkMemory, NodeMemory, Presence, Transport,
};
use crate::settings::{Network, Transports};
use crate::store::Region;

/// The network transport gets the first look after this many packets in a row from the local one.
const LOCAL_RUN: u32 = 32;

/// Reaches the ranks of this node through `L`, which numbers them from 0 in world order, and all
/// others through `N`, which knows them by their world ranks.
///
/// Without a network transport, each call costs one test more than `L`'s own.
pub struct Routed<L, N> {
    pub(super) local: L,
    pub(super) network: Option<Routes<N>>,
}

/// The network, and which peers it reaches.
pub(super) struct Routes<N> {
    pub transport: N,
    pub neighbours: Neighbours,
    local_run: u32,
    /// Whether the last send went to the local transport, which alone is asked to repeat one. The
    /// engine repeats only straight after a send that succeeded.
    local_has_last: bool,
    /// The extra looks at the local transport that a send to it earns, and those that are left.
    deferral: u32,
    deferred: u32,
}

/// Calls a method of the transport that reaches `$peer`, with that transport's number for it.
macro_rules! route {
    ($local:expr, $network:expr, $method:ident($peer:ident $(, $argument:expr)*)) => {
        'routed: {
            let mut to = $peer;
            if let Some(network) = $network {
                cold_path();
                match network.neighbours.local(Peer($peer)) {
                    Some(NodeRank(rank)) => to = rank,
                    None => break 'routed network.transport.$method($peer $(, $argument)*),
                }
            }
            $local.$method(to $(, $argument)*)
        }
    };
}

impl<L: Transport, N: Transport> Routed<L, N> {
    /// The transport of a job that `local` covers alone.
    pub fn alone(local: L) -> Self {
        Self { local, network: None }
    }

    /// The storage that [`Routed::new`] takes in a job of `size` ranks.
    pub fn storage_bytes(size: u32) -> usize {
        Neighbours::storage_bytes(size)
    }

    /// The transport of `rank`, given the node of every rank. Under [`Transports::Network`],
    /// `local` carries only what the rank sends to itself.
    pub fn new(
        (local, network): (L, N),
        rank: u32,
        nodes: &[u32],
        settings: &Network,
        storage: Region,
    ) -> Result<Self, Error> {
        let mut routed = Self::alone(local);
        routed.add_network(network, rank, nodes, settings, storage).and(Ok(routed))
    }

    /// The second half of [`Routed::new`], for a transport that has had no network.
    #[doc(hidden)]
    pub fn add_network(
        &mut self,
        network: N,
        rank: u32,
        nodes: &[u32],
        settings: &Network,
        mut storage: Region,
    ) -> Result<(), Error> {
        let size = nodes.len() as u32;
        Error::check_rank(rank, size)?;
        let short = Error::NoStorage { needed: Self::storage_bytes(size) as u64 };
        let mut neighbours = Neighbours::new(&mut storage, rank, nodes).ok_or(short)?;
        if settings.transport == Transports::Network {
            neighbours.route_only(Peer(rank));
        }
        let network = Routes {
            transport: network,
            neighbours,
            local_run: 0,
            local_has_last: false,
            deferral: settings.network_deferral,
            deferred: 0,
        };
        self.network = Some(network);
        Ok(())
    }

    /// The transport within this node.
    #[inline(always)]
    pub fn local(&self) -> &L {
        &self.local
    }

    /// The transport between nodes, if there is one.
    pub fn network(&self) -> Option<&N> {
        self.network.as_ref().map(|network| &network.transport)
    }

    /// The old name of [`Routed::local`].
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    #[deprecated = "renamed to `local`"]
    #[inline(always)]
    pub fn near(&self) -> &L {
        self.local()
    }

    /// The old name of [`Routed::network`].
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    #[deprecated = "renamed to `network`"]
    pub fn far(&self) -> Option<&N> {
        self.network()
    }
}

impl<N: Transport> Routes<N> {
    /// A packet is about to go to `peer`. Gives the local transport's number for it, or else the network.
    #[inline(always)]
    fn turn_to(routes: &mut Option<Self>, peer: u32) -> Result<u32, &mut N> {
        let Some(routes) = routes else { return Ok(peer) };
        cold_path();
        let local = routes.neighbours.local(Peer(peer));
        (routes.local_has_last, routes.deferred) =
            local.map_or((false, 0), |_| (true, routes.deferral));
        local.map(u32::from).ok_or(&mut routes.transport)
    }

    /// `None` follows a look at both transports, so a rank may go to sleep on it.
    #[inline(never)]
    fn receive(&mut self, local: &mut impl Transport) -> Option<Arrival> {
        let looked = self.local_run >= LOCAL_RUN;
        if looked {
            self.local_run = 0;
            if let arrival @ Some(_) = self.transport.receive() {
                return arrival;
            }
        }
        let mut arrival = local.receive();
        while arrival.is_none() && self.deferred != 0 {
            self.deferred -= 1;
            spin_loop();
            arrival = local.receive();
        }
        match arrival {
            Some(arrival) => {
                self.local_run += 1;
                Some(Arrival { peer: self.neighbours.peer(NodeRank(arrival.peer)).0, ..arrival })
            }
            None if looked => None,
            None => {
                self.local_run = 0;
                self.transport.receive()
            }
        }
    }

    #[inline(never)]
    fn release(&mut self, local: &mut impl Transport, arrival: Arrival) {
        match self.neighbours.local(arrival.sender()) {
            Some(NodeRank(peer)) => local.release(&Arrival { peer, ..arrival }),
            None => self.transport.release(&arrival),
        }
    }
}

// SAFETY: every pointer is one of the two transports' own, and goes back to the one that gave it.
unsafe impl<L: Transport, N: Transport> Transport for Routed<L, N> {
    fn limits(&self, peer: u32) -> Limits {
        route!(self.local, &self.network, limits(peer))
    }

    #[inline(always)]
    fn send(&mut self, peer: u32, header: Header, len: usize, fill: impl FnOnce(*mut u8)) -> bool {
        match Routes::turn_to(&mut self.network, peer) {
            Ok(to) => self.local.send(to, header, len, fill),
            Err(network) => network.send(peer, header, len, fill),
        }
    }

    #[inline(always)]
    fn send_in_pieces(
        &mut self,
        peer: u32,
        header: Header,
        sizes: (usize, usize),
        fill: impl FnMut(*mut u8, Range<usize>),
    ) -> bool {
        match Routes::turn_to(&mut self.network, peer) {
            Ok(to) => self.local.send_in_pieces(to, header, sizes, fill),
            Err(network) => network.send_in_pieces(peer, header, sizes, fill),
        }
    }

    #[inline]
    fn unfinished(&mut self, peer: u32) -> Option<Arrival> {
        let arrival = route!(self.local, &mut self.network, unfinished(peer))?;
        Some(Arrival { peer, ..arrival })
    }

    #[inline(always)]
    fn receive(&mut self) -> Option<Arrival> {
        if let Some(network) = &mut self.network {
            cold_path();
            return network.receive(&mut self.local);
        }
        self.local.receive()
    }

    #[inline(always)]
    fn release(&mut self, arrival: &Arrival) {
        if let Some(network) = &mut self.network {
            cold_path();
            return network.release(&mut self.local, *arrival);
        }
        self.local.release(arrival);
    }

    #[inline]
    fn postpone(&mut self, arrival: &Arrival) -> bool {
        match self
            .network
            .as_mut()
            .map(|network| (network.neighbours.local(arrival.sender()), &mut network.transport))
        {
            None => self.local.postpone(arrival),
            Some((Some(NodeRank(peer)), _)) => self.local.postpone(&Arrival { peer, ..*arrival }),
            Some((None, network)) => network.postpone(arrival),
        }
    }

    #[inline]
    fn repeat(&mut self, peer: u32, header: Header) -> bool {
        match &self.network {
            None => self.local.repeat(peer, header),
            Some(network) => {
                network.local_has_last
                    && network
                        .neighbours
                        .local(Peer(peer))
                        .is_some_and(|to| self.local.repeat(to.0, header))
            }
        }
    }

    #[inline]
    fn anticipate(&mut self, peer: u32, len: usize) {
        route!(self.local, &mut self.network, anticipate(peer, len))
    }

    #[inline]
    fn is_far(&mut self, peer: u32) -> bool {
        route!(self.local, &mut self.network, is_far(peer))
    }

    fn prepare_sleep(&mut self, wants_room: bool) {
        self.local.prepare_sleep(wants_room);
        if let Some(network) = &mut self.network {
            network.transport.prepare_sleep(wants_room);
        }
    }

    #[inline]
    fn is_mapped(&self, peer: u32, start: *const u8, len: usize) -> bool {
        route!(self.local, &self.network, is_mapped(peer, start, len))
    }

    fn expose(&mut self, peer: u32, start: *const u8, len: usize) -> Option<Key> {
        route!(self.local, &mut self.network, expose(peer, start, len))
    }

    fn withdraw(&mut self, peer: u32, key: Key) {
        route!(self.local, &mut self.network, withdraw(peer, key))
    }

    unsafe fn fetch(
        &mut self,
        peer: u32,
        key: Key,
        into: Option<*mut u8>,
        len: usize,
        token: u32,
    ) -> Fetch {
        // SAFETY: the caller's contract. The key came by the same route in the other direction.
        unsafe { route!(self.local, &mut self.network, fetch(peer, key, into, len, token)) }
    }

    fn fetched(&mut self) -> Option<(u32, bool)> {
        self.local.fetched().or_else(|| self.network.as_mut()?.transport.fetched())
    }

    fn is_starved(&mut self, peer: u32) -> bool {
        route!(self.local, &mut self.network, is_starved(peer))
    }

    #[inline]
    fn claims(&self, peer: u32, outgoing: bool) -> Option<&Claims> {
        route!(self.local, &self.network, claims(peer, outgoing))
    }

    fn presence(&self, peer: u32) -> Option<NonNull<Presence>> {
        route!(self.local, &self.network, presence(peer))
    }

    unsafe fn pull(&mut self, peer: u32, key: Key, range: Range<usize>, into: *mut u8) -> bool {
        // SAFETY: as in `fetch`.
        unsafe { route!(self.local, &mut self.network, pull(peer, key, range, into)) }
    }

    fn summon(&mut self, peer: u32) {
        route!(self.local, &mut self.network, summon(peer))
    }

    /// A node's ranks share memory even if their packets take the network.
    fn node_rank(&self, peer: u32) -> Option<u32> {
        let Some(network) = &self.network else { return self.local.node_rank(peer) };
        self.local.node_rank(network.neighbours.on_node(Peer(peer))?.0)
    }

    fn node_memory(&mut self) -> Option<&mut dyn NodeMemory> {
        self.local.node_memory()
    }

    fn network_memory(&mut self) -> Option<&mut dyn NetworkMemory> {
        self.network.as_mut()?.transport.network_memory()
    }

    unsafe fn set_lent(&mut self, lent: bool) {
        // SAFETY: the caller's contract.
        unsafe {
            self.local.set_lent(lent);
            self.network.iter_mut().for_each(|network| network.transport.set_lent(lent));
        }
    }
}
