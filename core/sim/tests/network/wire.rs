//! Endpoints that take every liberty which the trait allows.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use fastrand::Rng;
use rondo_core::net::{Code, Completion, Datagrams, Endpoint, Sizes};
use rondo_core::seam::Key;
use rondo_core::settings::Network;
use rondo_core::store::Region;

pub const BROKEN: Code = Code(32);

/// Work whose effect comes only with its completion, at any later poll.
enum Late {
    Send(u32),
    Receive(u32, *mut [u8], Vec<u8>),
    /// A read or a write.
    Copy(u32, *const u8, *mut [u8]),
}

#[derive(Default)]
pub struct Station {
    /// Datagrams that have no receive yet.
    pub waiting: VecDeque<Vec<u8>>,
    /// Whether nothing can be sent to it for now, and whether sending to it fails.
    pub unready: bool,
    pub dead: bool,
    posted: VecDeque<(u32, *mut [u8])>,
    late: Vec<Late>,
    in_use: Vec<u32>,
    /// The ranks that a datagram has come from.
    heard: Vec<usize>,
}

pub struct Wire {
    pub stations: Vec<Station>,
    pub copies_fail: bool,
    /// How many datagrams have been lost on first contact, if any may be.
    pub lost: Option<u32>,
    sizes: Sizes,
    random: Rng,
    /// The ends' storage.
    blocks: Vec<Box<[std::mem::MaybeUninit<u8>]>>,
}

pub struct End(usize, Rc<RefCell<Wire>>);

pub fn connect(
    ranks: u32,
    settings: &Network,
    sizes: Sizes,
    seed: u64,
) -> (Vec<Datagrams<End>>, Rc<RefCell<Wire>>) {
    connect_with(ranks, settings, sizes, (seed, false))
}

/// With `is_lossy`, half of what is sent to a rank that has not been heard from is lost.
pub fn connect_with(
    ranks: u32,
    settings: &Network,
    sizes: Sizes,
    (seed, is_lossy): (u64, bool),
) -> (Vec<Datagrams<End>>, Rc<RefCell<Wire>>) {
    let stations = (0..ranks).map(|_| Station::default()).collect();
    let random = Rng::with_seed(seed);
    let lost = is_lossy.then_some(0);
    let wire = Wire { stations, copies_fail: false, lost, sizes, random, blocks: Vec::new() };
    let wire = Rc::new(RefCell::new(wire));
    let ends = (0..ranks).map(|rank| {
        let storage = wire.borrow_mut().lend(Datagrams::<End>::storage_bytes(settings, ranks));
        Datagrams::new(End(rank as usize, wire.clone()), (rank, ranks), settings, storage).unwrap()
    });
    (ends.collect(), wire)
}

impl Wire {
    pub fn lend(&mut self, len: usize) -> Region {
        self.blocks.push(Box::new_uninit_slice(len));
        let block = self.blocks.last_mut().unwrap();
        // SAFETY: the wire outlives the ends, which hold references to it.
        unsafe { Region::from_raw(std::ptr::NonNull::from(&mut **block).cast(), len) }
    }

    fn accepts(&mut self, peer: u32) -> Result<bool, Code> {
        match &self.stations[peer as usize] {
            station if station.dead => Err(BROKEN),
            station => Ok(!station.unready && self.random.u8(..16) != 0),
        }
    }

    fn carry(&mut self, from: usize, to: u32, bytes: &[u8]) {
        match &mut self.lost {
            Some(lost)
                if !self.stations[from].heard.contains(&(to as usize)) && self.random.bool() =>
            {
                *lost += 1;
            }
            _ => {
                let station = &mut self.stations[to as usize];
                station.waiting.push_back(bytes.to_vec());
                station.heard.extend((!station.heard.contains(&from)).then_some(from));
            }
        }
    }

    fn start(&mut self, rank: usize, operation: u32) -> &mut Station {
        let station = &mut self.stations[rank];
        assert!(!station.in_use.contains(&operation), "operation {operation} is started twice");
        station.in_use.push(operation);
        station
    }
}

// SAFETY: a receive, a read or a write moves its bytes just before its completion is handed over.
unsafe impl Endpoint for End {
    fn sizes(&self) -> Sizes {
        self.1.borrow().sizes
    }

    fn needs_handshake(&self) -> bool {
        self.1.borrow().lost.is_some()
    }

    fn pin(&mut self, _start: *mut u8, _len: usize) -> Result<(), Code> {
        Ok(())
    }

    fn inject(&mut self, peer: u32, bytes: &[u8]) -> Result<bool, Code> {
        let wire = &mut *self.1.borrow_mut();
        assert!(bytes.len() <= wire.sizes.inject);
        let taken = wire.accepts(peer)?;
        if taken {
            wire.carry(self.0, peer, bytes);
        }
        Ok(taken)
    }

    unsafe fn send(&mut self, operation: u32, peer: u32, bytes: *const [u8]) -> Result<bool, Code> {
        let wire = &mut *self.1.borrow_mut();
        assert!(bytes.len() <= wire.sizes.message);
        let taken = wire.accepts(peer)?;
        if taken {
            // SAFETY: the caller's contract.
            wire.carry(self.0, peer, unsafe { &*bytes });
            wire.start(self.0, operation).late.push(Late::Send(operation));
        }
        Ok(taken)
    }

    unsafe fn receive(&mut self, operation: u32, into: *mut [u8]) -> Result<bool, Code> {
        let wire = &mut *self.1.borrow_mut();
        let taken = wire.stations[self.0].posted.len() < 20;
        if taken {
            wire.start(self.0, operation).posted.push_back((operation, into));
        }
        Ok(taken)
    }

    fn expose(&mut self, bytes: *const [u8]) -> Option<Key> {
        Some([bytes.expose_provenance() as u64, bytes.len() as u64])
    }

    fn expose_writable(&mut self, bytes: *mut [u8]) -> Option<Key> {
        self.expose(bytes)
    }

    fn withdraw(&mut self, _key: Key) {}

    unsafe fn read(
        &mut self,
        operation: u32,
        peer: u32,
        ([start, len], offset): (Key, usize),
        into: *mut [u8],
    ) -> Result<bool, Code> {
        let wire = &mut *self.1.borrow_mut();
        assert!(into.len() <= wire.sizes.message && offset + into.len() <= len as usize);
        let taken = wire.accepts(peer)?;
        if taken {
            let from = std::ptr::with_exposed_provenance(start as usize + offset);
            wire.start(self.0, operation).late.push(Late::Copy(operation, from, into));
        }
        Ok(taken)
    }

    unsafe fn write(
        &mut self,
        operation: u32,
        peer: u32,
        ([start, len], offset): (Key, usize),
        from: *const [u8],
    ) -> Result<bool, Code> {
        let wire = &mut *self.1.borrow_mut();
        assert!(from.len() <= wire.sizes.message && offset + from.len() <= len as usize);
        let taken = wire.accepts(peer)?;
        if taken {
            let into = std::ptr::with_exposed_provenance_mut(start as usize + offset);
            let into = std::ptr::slice_from_raw_parts_mut(into, from.len());
            wire.start(self.0, operation).late.push(Late::Copy(operation, from.cast(), into));
        }
        Ok(taken)
    }

    fn poll(&mut self, completions: &mut [Completion]) -> usize {
        let Wire { stations, random, copies_fail, .. } = &mut *self.1.borrow_mut();
        let station = &mut stations[self.0];
        while let Some(&(operation, into)) = station.posted.front()
            && let Some(bytes) = station.waiting.pop_front()
        {
            station.posted.pop_front();
            station.late.push(Late::Receive(operation, into, bytes));
        }
        let most = if random.u8(..32) == 0 { 0 } else { random.usize(1..=completions.len()) };
        let count = most.min(station.late.len());
        for completion in &mut completions[..count] {
            let late = station.late.swap_remove(random.usize(..station.late.len()));
            let copy = |from, into: *mut [u8], len| {
                // SAFETY: both were given for at least `len` bytes.
                unsafe { into.cast::<u8>().copy_from(from, len) };
                Ok(len)
            };
            let (operation, result) = match late {
                Late::Send(operation) => (operation, Ok(0)),
                Late::Receive(operation, into, bytes) if bytes.len() > into.len() => {
                    (operation, Err(BROKEN))
                }
                Late::Receive(operation, into, bytes) => {
                    (operation, copy(bytes.as_ptr(), into, bytes.len()))
                }
                Late::Copy(operation, ..) if *copies_fail => (operation, Err(BROKEN)),
                Late::Copy(operation, from, into) => (operation, copy(from, into, into.len())),
            };
            station.in_use.retain(|other| *other != operation);
            *completion = Completion { operation: Some(operation), result };
        }
        count
    }
}
