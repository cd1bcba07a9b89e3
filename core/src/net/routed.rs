//! Two transports as one.

use core::hint::{cold_path, spin_loop};

use crate::Error;
use crate::seam::{Arrival, Fetch, Header, Key, Limits, Transport};
use crate::settings::{Network, Transports};
use crate::store::{Lent, Region, bytes_for};

/// The far transport gets the first look after this many packets in a row from the near one.
const NEAR_RUN: u32 = 32;

/// Reaches the ranks of this node through `N`, which numbers them from 0 in world order, and all
/// others through `F`, which knows them by their world ranks.
///
/// Without a far transport, each call costs one test more than `N`'s own.
pub struct Routed<N, F> {
    near: N,
    far: Option<Far<F>>,
}

struct Far<F> {
    transport: F,
    /// The near transport's number for each world rank that it reaches, and the reverse.
    locals: Lent<Option<u32>>,
    worlds: Lent<u32>,
    near_run: u32,
    /// Whether the last send went to the near transport, which alone is asked to repeat one. The
    /// engine repeats only straight after a send that succeeded.
    near_has_last: bool,
    /// The extra looks at the near transport that a send to it earns, and those that are left.
    deferral: u32,
    deferred: u32,
}

/// Calls a method of the transport that reaches `$peer`, with that transport's number for it.
macro_rules! route {
    ($near:expr, $far:expr, $method:ident($peer:ident $(, $argument:expr)*)) => {
        'routed: {
            let mut local = $peer;
            if let Some(far) = $far {
                cold_path();
                match far.locals[$peer] {
                    Some(near) => local = near,
                    None => break 'routed far.transport.$method($peer $(, $argument)*),
                }
            }
            $near.$method(local $(, $argument)*)
        }
    };
}

impl<N: Transport, F: Transport> Routed<N, F> {
    /// The transport of a job that `near` covers alone.
    pub fn alone(near: N) -> Self {
        Self { near, far: None }
    }

    /// The storage that [`Routed::new`] takes in a job of `size` ranks.
    pub fn storage_bytes(size: u32) -> usize {
        bytes_for::<Option<u32>>(size as usize) + bytes_for::<u32>(size as usize)
    }

    /// The transport of `rank`, given the node of every rank. Under [`Transports::Network`],
    /// `near` carries only what the rank sends to itself.
    pub fn new(
        (near, far): (N, F),
        rank: u32,
        nodes: &[u32],
        settings: &Network,
        mut storage: Region,
    ) -> Result<Self, Error> {
        let size = nodes.len() as u32;
        Error::check_rank(rank, size)?;
        let short = Error::NoStorage { needed: Self::storage_bytes(size) as u64 };
        let mut locals = storage.take_slice(nodes.len(), |_| None).ok_or(short)?;
        let mut worlds = storage.take_slice(nodes.len(), |_| 0).ok_or(short)?;
        let forced = settings.transport == Transports::Network;
        let neighbours = (0..size).filter(|peer| nodes[*peer as usize] == nodes[rank as usize]);
        for (local, world) in (0..).zip(neighbours) {
            worlds[local] = world;
            locals[world] = (world == rank || !forced).then_some(local);
        }
        let far = Far {
            transport: far,
            locals,
            worlds,
            near_run: 0,
            near_has_last: false,
            deferral: settings.network_deferral,
            deferred: 0,
        };
        Ok(Self { near, far: Some(far) })
    }

    /// The transport within this node.
    #[inline(always)]
    pub fn near(&self) -> &N {
        &self.near
    }

    /// The transport between nodes, if there is one.
    pub fn far(&self) -> Option<&F> {
        self.far.as_ref().map(|far| &far.transport)
    }
}

impl<F: Transport> Far<F> {
    /// `None` follows a look at both transports, so a rank may go to sleep on it.
    #[inline(never)]
    fn receive(&mut self, near: &mut impl Transport) -> Option<Arrival> {
        let looked = self.near_run >= NEAR_RUN;
        if looked {
            self.near_run = 0;
            if let arrival @ Some(_) = self.transport.receive() {
                return arrival;
            }
        }
        let mut arrival = near.receive();
        while arrival.is_none() && self.deferred != 0 {
            self.deferred -= 1;
            spin_loop();
            arrival = near.receive();
        }
        match arrival {
            Some(arrival) => {
                self.near_run += 1;
                Some(Arrival { peer: self.worlds[arrival.peer], ..arrival })
            }
            None if looked => None,
            None => {
                self.near_run = 0;
                self.transport.receive()
            }
        }
    }

    #[inline(never)]
    fn release(&mut self, near: &mut impl Transport, arrival: Arrival) {
        match self.locals[arrival.peer] {
            Some(peer) => near.release(&Arrival { peer, ..arrival }),
            None => self.transport.release(&arrival),
        }
    }
}

// SAFETY: every pointer is one of the two transports' own, and goes back to the one that gave it.
unsafe impl<N: Transport, F: Transport> Transport for Routed<N, F> {
    fn limits(&self, peer: u32) -> Limits {
        route!(self.near, &self.far, limits(peer))
    }

    #[inline(always)]
    fn send(&mut self, peer: u32, header: Header, len: usize, fill: impl FnOnce(*mut u8)) -> bool {
        let mut local = peer;
        if let Some(far) = &mut self.far {
            cold_path();
            let Some(near) = far.locals[peer] else {
                (far.near_has_last, far.deferred) = (false, 0);
                return far.transport.send(peer, header, len, fill);
            };
            (local, far.near_has_last, far.deferred) = (near, true, far.deferral);
        }
        self.near.send(local, header, len, fill)
    }

    #[inline(always)]
    fn receive(&mut self) -> Option<Arrival> {
        if let Some(far) = &mut self.far {
            cold_path();
            return far.receive(&mut self.near);
        }
        self.near.receive()
    }

    #[inline(always)]
    fn release(&mut self, arrival: &Arrival) {
        if let Some(far) = &mut self.far {
            cold_path();
            return far.release(&mut self.near, *arrival);
        }
        self.near.release(arrival);
    }

    #[inline]
    fn postpone(&mut self, arrival: &Arrival) -> bool {
        match self.far.as_mut().map(|far| (far.locals[arrival.peer], &mut far.transport)) {
            None => self.near.postpone(arrival),
            Some((Some(peer), _)) => self.near.postpone(&Arrival { peer, ..*arrival }),
            Some((None, far)) => far.postpone(arrival),
        }
    }

    #[inline]
    fn repeat(&mut self, peer: u32, header: Header) -> bool {
        match &self.far {
            None => self.near.repeat(peer, header),
            Some(far) => {
                far.near_has_last && far.locals[peer].is_some_and(|to| self.near.repeat(to, header))
            }
        }
    }

    #[inline]
    fn anticipate(&mut self, peer: u32, len: usize) {
        route!(self.near, &mut self.far, anticipate(peer, len))
    }

    #[inline]
    fn is_far(&mut self, peer: u32) -> bool {
        route!(self.near, &mut self.far, is_far(peer))
    }

    fn prepare_sleep(&mut self, wants_room: bool) {
        self.near.prepare_sleep(wants_room);
        if let Some(far) = &mut self.far {
            far.transport.prepare_sleep(wants_room);
        }
    }

    #[inline]
    fn is_mapped(&self, peer: u32, start: *const u8, len: usize) -> bool {
        route!(self.near, &self.far, is_mapped(peer, start, len))
    }

    fn expose(&mut self, peer: u32, start: *const u8, len: usize) -> Option<Key> {
        route!(self.near, &mut self.far, expose(peer, start, len))
    }

    fn withdraw(&mut self, peer: u32, key: Key) {
        route!(self.near, &mut self.far, withdraw(peer, key))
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
        unsafe { route!(self.near, &mut self.far, fetch(peer, key, into, len, token)) }
    }

    fn fetched(&mut self) -> Option<(u32, bool)> {
        self.near.fetched().or_else(|| self.far.as_mut()?.transport.fetched())
    }

    unsafe fn set_lent(&mut self, lent: bool) {
        // SAFETY: the caller's contract.
        unsafe {
            self.near.set_lent(lent);
            self.far.iter_mut().for_each(|far| far.transport.set_lent(lent));
        }
    }
}
