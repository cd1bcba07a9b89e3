//! The window seams. They panic if the engine touches memory that it has no right to.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::ptr::{NonNull, with_exposed_provenance_mut};
use std::rc::Rc;

use fastrand::Rng;
use rondo_core::seam::{Key, NetworkMemory, NodeMemory, RemoteCopy};

use super::turns::Turns;

/// What new memory holds.
const JUNK: u8 = 0xdb;

/// How windows can reach memory, apart from packets. By default all ranks are on one node, and
/// nothing fails.
#[derive(Clone, Copy, Debug, arbitrary::Arbitrary)]
#[non_exhaustive]
pub struct WindowPaths {
    /// How many consecutive ranks are on each node. With 0, none has a node.
    pub node_size: u8,
    /// Maps the memory that windows allocate.
    pub maps: bool,
    /// Maps the program's own memory too.
    pub maps_any: bool,
    /// Copies within a node, as a kernel does.
    pub copies: bool,
    /// Copies between nodes, some time after it is asked to.
    pub network: bool,
    /// Refuses some allocations, mappings, registrations and copies.
    pub refusals: bool,
    /// Fails every copy between nodes once it has started.
    pub broken_network: bool,
}

impl Default for WindowPaths {
    fn default() -> Self {
        Self {
            node_size: u8::MAX,
            maps: true,
            maps_any: false,
            copies: true,
            network: true,
            refusals: false,
            broken_network: false,
        }
    }
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line([u8; 64]);

struct State {
    random: Rng,
    /// By their addresses.
    blocks: BTreeMap<usize, Vec<Line>>,
    mappings: usize,
    /// Each has its owner, and where it lies.
    registrations: BTreeMap<Key, (u32, Key)>,
    /// Each has its origin and its token.
    copies: Vec<(u32, RemoteCopy, u32)>,
    ended: Vec<VecDeque<(u32, bool)>>,
}

/// The memory of all ranks' windows.
pub(super) struct Memory {
    paths: WindowPaths,
    turns: Rc<Turns>,
    state: RefCell<State>,
}

/// `place` is an address and a size.
unsafe fn copy_at([start, size]: Key, copy: &RemoteCopy, len: usize) {
    assert!(copy.offset + copy.len as u64 <= size, "a copy goes past its window");
    let remote = with_exposed_provenance_mut::<u8>((start + copy.offset) as usize);
    let (to, from) = if copy.is_put { (remote, copy.local) } else { (copy.local, remote) };
    // SAFETY: the engine vouches for both ranges.
    unsafe { to.copy_from(from, len) }
}

impl Memory {
    pub(super) fn new(paths: WindowPaths, turns: &Rc<Turns>, random: Rng) -> Self {
        let (blocks, mappings, registrations, copies) = Default::default();
        let ended = vec![VecDeque::new(); turns.bells.len()];
        let state = State { random, blocks, mappings, registrations, copies, ended };
        Self { paths, turns: turns.clone(), state: state.into() }
    }

    fn agrees(&self, is_able: bool) -> bool {
        is_able && !(self.paths.refusals && self.state.borrow_mut().random.u8(..6) == 0)
    }

    /// How many blocks, mappings and registrations the ranks have.
    pub(super) fn held(&self) -> usize {
        let state = self.state.borrow();
        state.blocks.len() + state.mappings + state.registrations.len()
    }

    /// Ends one of the network's copies, and says whether it did. Unless that `is_due`, it mostly
    /// lets packets overtake them.
    pub(super) fn tick(&self, is_due: bool) -> bool {
        let state = &mut *self.state.borrow_mut();
        let index = state.random.choice(0..state.copies.len());
        let Some(index) = index.filter(|_| is_due || state.random.u8(..8) == 0) else {
            return false;
        };
        let (origin, copy, token) = state.copies.swap_remove(index);
        let (_, place) = state.registrations.get(&copy.key).expect("a copy outlives its window");
        let works = !self.paths.broken_network;
        // SAFETY: the origin lends its bytes until it is told.
        unsafe { copy_at(*place, &copy, if works { copy.len } else { 0 }) };
        state.ended[origin as usize].push_back((token, works));
        self.turns.bells[origin as usize].ring();
        self.turns.helpers.get(origin as usize).inspect(|helper| _ = helper.bell.ring());
        true
    }
}

/// One rank's way to the memory.
pub(super) struct Reach {
    pub rank: u32,
    pub memory: Rc<Memory>,
}

impl Reach {
    pub(super) fn node_rank(&self, peer: u32) -> Option<u32> {
        let node = |rank: u32| rank.checked_div(self.memory.paths.node_size.into());
        (node(peer)? == node(self.rank)?).then_some(peer)
    }

    pub(super) fn take_ended(&self) -> Option<(u32, bool)> {
        self.memory.state.borrow_mut().ended[self.rank as usize].pop_front()
    }
}

// SAFETY: there is one address space, and a key is an address and a size.
unsafe impl NodeMemory for Reach {
    fn allocate(&mut self, len: usize) -> Option<NonNull<u8>> {
        let memory = &self.memory;
        memory.agrees(memory.paths.maps && len < 1 << 30).then(|| {
            let mut block = vec![Line([JUNK; _]); len / size_of::<Line>() + 1];
            let start = NonNull::from(&mut block[..]).cast::<u8>();
            memory.state.borrow_mut().blocks.insert(start.addr().get(), block);
            start
        })
    }

    unsafe fn free(&mut self, start: NonNull<u8>, _len: usize) {
        let block = self.memory.state.borrow_mut().blocks.remove(&start.addr().get());
        block.expect("no such block").iter_mut().for_each(|line| line.0.fill(JUNK));
    }

    fn key(&self, start: *mut u8, len: usize) -> Key {
        [start.expose_provenance() as u64, len as u64]
    }

    fn map(&mut self, rank: u32, [start, size]: Key, len: usize) -> Option<NonNull<u8>> {
        assert!(self.node_rank(rank).is_some() && len as u64 == size, "no such memory");
        let (memory, start) = (&self.memory, start as usize);
        let is_in = |(first, block): (&usize, &Vec<Line>)| start < first + size_of_val(&block[..]);
        let is_block = memory.state.borrow().blocks.range(..=start).next_back().is_some_and(is_in);
        memory.agrees(is_block || memory.paths.maps_any).then_some(())?;
        memory.state.borrow_mut().mappings += 1;
        NonNull::new(with_exposed_provenance_mut(start))
    }

    unsafe fn unmap(&mut self, _start: NonNull<u8>, _len: usize) {
        self.memory.state.borrow_mut().mappings -= 1;
    }

    unsafe fn copy(&mut self, rank: u32, copy: &RemoteCopy) -> bool {
        assert!(self.node_rank(rank).is_some(), "rank {rank} is on another node");
        self.memory.turns.preempt();
        let works = self.memory.agrees(self.memory.paths.copies);
        // SAFETY: the caller's contract.
        unsafe { copy_at(copy.key, copy, if works { copy.len } else { copy.len / 2 }) };
        works
    }
}

// SAFETY: a copy is made once, before its end is reported.
unsafe impl NetworkMemory for Reach {
    fn register(&mut self, start: *mut u8, len: usize) -> Option<Key> {
        self.memory.agrees(self.memory.paths.network).then(|| {
            let state = &mut *self.memory.state.borrow_mut();
            let key = [state.random.u64(..), state.random.u64(..)];
            state.registrations.insert(key, (self.rank, self.key(start, len)));
            key
        })
    }

    fn unregister(&mut self, key: Key) {
        let registration = self.memory.state.borrow_mut().registrations.remove(&key);
        assert!(registration.is_some_and(|(owner, _)| owner == self.rank), "no such registration");
    }

    unsafe fn start(&mut self, peer: u32, copy: &RemoteCopy, token: u32) -> bool {
        let (starts, state) = (self.memory.agrees(true), &mut *self.memory.state.borrow_mut());
        let registration = state.registrations.get(&copy.key);
        assert!(registration.is_some_and(|(owner, _)| *owner == peer), "no such registration");
        state.copies.extend(starts.then_some((self.rank, *copy, token)));
        starts
    }
}
