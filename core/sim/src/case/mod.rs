//! A collective call as all its ranks make it, for the verifier, the cost model and the printer.

mod awkward;
mod calls;

use std::fmt::{self, Formatter};

use rondo_core::schedule::Collective;

pub use calls::{Calls, CaseError, MAX_RANKS};

/// Which ranks pass `MPI_IN_PLACE`, of those that may.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InPlace {
    /// None.
    Nowhere,
    /// All.
    Everywhere,
    /// The odd ranks. MPI forbids that, and Rondo's own schedules tolerate it.
    OddRanks,
}

/// A collective call as all its ranks make it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Case {
    /// The operation.
    pub collective: Collective,
    /// The number of ranks.
    pub size: u32,
    /// The ranks in the second group of an intercommunicator, or 0. They follow the first group's.
    pub remote_size: u32,
    /// The root, a rank of the first group.
    pub root: u32,
    /// The size of the vector or message, or of one rank's block where there are blocks.
    pub bytes: u64,
    /// The size of an element of a reduction.
    pub element: u64,
    /// Whether a reduction may combine its operands out of rank order.
    pub commutative: bool,
    /// Which ranks work in place.
    pub in_place: InPlace,
    /// Whether there are more ranks than cores.
    pub crowded: bool,
    /// The node of each rank of the first group, or nothing if all are on one.
    pub nodes: Vec<u32>,
    /// The socket, NUMA node and last-level cache of each rank of the first group, or nothing if all the ranks of
    /// a node are alike. The numbers only tell apart the pieces of one node.
    pub pieces: Vec<[u32; 3]>,
    /// A seed that gives the blocks sizes from 0 to twice `bytes`, wherever MPI lets them differ.
    pub uneven: Option<u64>,
    /// The sender and receiver of each transfer of a neighbourhood collective.
    pub edges: Vec<(u32, u32)>,
}

impl Case {
    /// A commutative call of 1-byte elements, rooted at rank 0, on one node.
    pub fn new(collective: Collective, size: u32, bytes: u64) -> Self {
        Self {
            collective,
            size,
            remote_size: 0,
            root: 0,
            bytes,
            element: 1,
            commutative: true,
            in_place: InPlace::Nowhere,
            crowded: false,
            nodes: Vec::new(),
            pieces: Vec::new(),
            uneven: None,
            edges: Vec::new(),
        }
    }

    /// Sets `pieces` so that this many ranks of each node share a cache, a NUMA node and a socket, in
    /// the order of the ranks. A count of 0 is taken for 1.
    pub fn share(&mut self, [cache, numa, socket]: [u32; 3]) {
        let mut seen = std::collections::BTreeMap::new();
        let pieces = (0..self.size as usize).map(|rank| {
            let place = *seen.entry(self.nodes.get(rank)).and_modify(|it| *it += 1).or_insert(0u32);
            [socket, numa, cache].map(|ranks| place / ranks.max(1))
        });
        self.pieces = pieces.collect();
    }

    /// The size of a block that MPI lets differ from the others.
    fn block(&self, name: (u32, u32)) -> u64 {
        let Some(seed) = self.uneven else { return self.bytes };
        match scramble(seed, name) {
            draw if draw.is_multiple_of(4) => 0,
            draw => draw / 4 % (2 * self.bytes + 1),
        }
    }
}

/// A number that looks random, and depends only on the arguments.
fn scramble(seed: u64, name: (u32, u32)) -> u64 {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    BuildHasherDefault::<DefaultHasher>::new().hash_one((seed, name))
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let collective = self.collective;
        write!(f, "{collective}, ranks {}", self.size)?;
        if self.remote_size > 0 {
            write!(f, " and {}", self.remote_size)?;
        }
        if collective != Collective::Barrier {
            write!(f, ", bytes {}", self.bytes)?;
        }
        if collective.is_rooted() {
            write!(f, ", root {}", self.root)?;
        }
        if collective.is_reduction() {
            let not = if self.commutative { "" } else { "not " };
            write!(f, ", element {}, {not}commutative", self.element)?;
        }
        if let Some(seed) = self.uneven {
            write!(f, ", uneven blocks (seed {seed})")?;
        }
        match self.nodes.iter().max() {
            Some(_) if self.nodes.len() <= 16 => write!(f, ", nodes {:?}", self.nodes)?,
            Some(last) => write!(f, ", nodes {}", u64::from(*last) + 1)?,
            None => {}
        }
        if (1..=16).contains(&self.pieces.len()) {
            write!(f, ", sockets, NUMA nodes and caches {:?}", self.pieces)?;
        }
        f.write_str(match self.in_place {
            InPlace::Nowhere => "",
            InPlace::Everywhere => ", in place",
            InPlace::OddRanks => ", odd ranks in place",
        })?;
        f.write_str(if self.crowded { ", crowded" } else { "" })
    }
}
