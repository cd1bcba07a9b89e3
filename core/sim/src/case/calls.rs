//! Each rank's view of a case.

use std::collections::BTreeMap;
use std::fmt::{self, Formatter};
use std::ops::Range;

use rondo_core::schedule::{self, Call, Collective, Domains, Edge, Nodes};

use super::{Case, InPlace, scramble};

/// The most ranks in a group of a [`Case`].
pub const MAX_RANKS: u32 = 1 << 22;
/// An alltoallv has a table of sizes for every rank.
const MAX_ALLTOALLV_RANKS: u64 = 1 << 12;
const MAX_BYTES: u64 = 1 << 38;

/// Why a [`Case`] describes no call.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum CaseError {
    /// A number is outside what can be simulated.
    OutOfRange {
        /// What it counts.
        what: &'static str,
        /// Its value.
        value: u64,
        /// The values that are allowed.
        allowed: Range<u64>,
    },
    /// A rank's call breaks a rule of MPI.
    Call(schedule::Error),
}

impl fmt::Display for CaseError {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::OutOfRange { what, value, allowed: Range { start, end } } => {
                write!(f, "{what} is {value}, and must be from {start} to {}", end - 1)
            }
            Self::Call(error) => error.fmt(f),
        }
    }
}

rondo_core::impl_error!(CaseError);

/// The arrays that a [`Call`] borrows.
#[derive(Default)]
struct Tables {
    inputs: Vec<u64>,
    outputs: Vec<u64>,
    edges: Vec<Edge>,
    /// For each output block of a neighbourhood collective, the sender and its input block.
    origins: Vec<(u32, u32)>,
}

/// The calls of all ranks of a [`Case`]. Here the second group's ranks follow the first group's.
pub struct Calls<'a> {
    case: &'a Case,
    nodes: Vec<u32>,
    /// The words of each node's [`Domains`], or nothing.
    domains: Vec<Vec<u32>>,
    /// One for each rank if their tables differ, and otherwise one for each group.
    tables: Vec<Tables>,
}

impl Case {
    /// Checks the case, and works out what each rank is told.
    pub fn calls(&self) -> Result<Calls<'_>, CaseError> {
        self.check_ranges()?;
        let mut calls =
            Calls { case: self, nodes: Vec::new(), domains: Vec::new(), tables: Vec::new() };
        if !self.nodes.is_empty() {
            calls.nodes.resize(Nodes::words(self.size), 0);
            Nodes::build(&mut calls.nodes, self.size, |rank| self.nodes[rank as usize]);
        }
        calls.domains = calls.domains_of_nodes();
        calls.tables = match self.collective {
            Collective::Neighbor => calls.neighbor_tables(),
            Collective::Alltoallv => calls.ranks().map(|rank| calls.tables_of(rank)).collect(),
            _ => [0, self.size].map(|rank| calls.tables_of(rank)).into(),
        };
        let mut samples = [self.root, self.size].into_iter().filter_map(|rank| calls.call(rank));
        samples.try_for_each(|call| call.check()).map_err(CaseError::Call)?;
        Ok(calls)
    }

    fn check_ranges(&self) -> Result<(), CaseError> {
        let within = |what, value, allowed: Range<u64>| match allowed.contains(&value) {
            true => Ok(()),
            false => Err(CaseError::OutOfRange { what, value, allowed }),
        };
        let size = u64::from(self.size);
        let is_alltoallv = self.collective == Collective::Alltoallv;
        let most = if is_alltoallv { MAX_ALLTOALLV_RANKS } else { MAX_RANKS.into() };
        within("the number of ranks", size, 1..most + 1)?;
        within("the number of remote ranks", self.remote_size.into(), 0..most + 1)?;
        within("the root", self.root.into(), 0..size)?;
        within("the number of bytes", self.bytes, 0..MAX_BYTES + 1)?;
        within("the size of an element", self.element, 1..MAX_BYTES + 1)?;
        if self.collective.is_reduction() && !self.bytes.is_multiple_of(self.element) {
            let (bytes, element) = (self.bytes, self.element);
            return Err(CaseError::Call(schedule::Error::CutElement { bytes, element }));
        }
        if !self.nodes.is_empty() {
            within("the length of the list of nodes", self.nodes.len() as u64, size..size + 1)?;
        }
        if !self.pieces.is_empty() {
            within("the length of the list of pieces", self.pieces.len() as u64, size..size + 1)?;
        }
        let mut ends = self.edges.iter().map(|&(from, to)| from.max(to));
        ends.try_for_each(|end| within("the end of an edge", end.into(), 0..size))
    }
}

impl Calls<'_> {
    /// The case.
    pub fn case(&self) -> &Case {
        self.case
    }

    /// All ranks of both groups.
    pub fn ranks(&self) -> Range<u32> {
        0..self.case.size + self.case.remote_size
    }

    /// What a rank is told, unless it takes no part.
    pub fn call(&self, rank: u32) -> Option<Call<'_>> {
        let (case, own) = (self.case, self.group(rank));
        let (collective, first) = (case.collective, rank < case.size);
        let beside_root = collective.is_rooted() && first && rank != case.root;
        if !own.contains(&rank) || beside_root && case.remote_size > 0 {
            return None;
        }
        let mut call = Call::new(collective, rank - own.start, own.len() as u32);
        call.remote_size = self.ranks().end - call.size;
        call.root = if first { case.root } else { call.size + case.root };
        call.bytes = self.bytes_of(rank);
        let facing = if call.remote_size > 0 { self.sources(rank).start } else { rank };
        call.remote_bytes = self.bytes_of(facing);
        if collective.is_reduction() {
            (call.element, call.commutative) = (case.element, case.commutative);
        }
        let may = !beside_root
            && !matches!(
                collective,
                Collective::Barrier | Collective::Bcast | Collective::Neighbor
            );
        call.in_place = may
            && match case.in_place {
                InPlace::Nowhere => false,
                InPlace::Everywhere => true,
                InPlace::OddRanks => rank % 2 == 1,
            };
        call.crowded = case.crowded;
        if first {
            call.nodes = Nodes::view(&self.nodes);
            if !self.domains.is_empty() {
                call.domains = Domains::view(&self.domains[call.nodes.node(rank) as usize]);
            }
        }
        if !collective.is_rooted() || rank == case.root {
            let tables = self.tables(rank);
            let has_input = !call.in_place || collective == Collective::Scatterv;
            call.input_blocks = if has_input { &tables.inputs } else { &[] };
            (call.output_blocks, call.edges) = (&tables.outputs, &tables.edges);
        }
        Some(call)
    }

    /// The rank that a step of `rank` means by `peer`, if there is one.
    pub(crate) fn resolve(&self, rank: u32, peer: u32) -> Option<u32> {
        let total = self.ranks().end;
        (peer < total).then(|| (self.group(rank).start + peer) % total)
    }

    /// The node of a rank. The second group has one of its own.
    pub(crate) fn node(&self, rank: u32) -> u32 {
        let nodes = Nodes::view(&self.nodes);
        if rank < self.case.size { nodes.node(rank) } else { nodes.count() }
    }

    /// The ranks whose data `rank` gets.
    pub(crate) fn sources(&self, rank: u32) -> Range<u32> {
        let second = rank < self.case.size && self.case.remote_size > 0;
        self.group(if second { self.case.size } else { 0 })
    }

    /// The sender and input block behind each output block of a neighbourhood collective.
    pub(crate) fn origins(&self, rank: u32) -> &[(u32, u32)] {
        &self.tables(rank).origins
    }

    fn domains_of_nodes(&self) -> Vec<Vec<u32>> {
        let mut by_node = BTreeMap::<u32, Vec<[u32; 3]>>::new();
        for (rank, &pieces) in (0..).zip(&self.case.pieces) {
            by_node.entry(self.node(rank)).or_default().push(pieces);
        }
        let build = |pieces: Vec<[u32; 3]>| {
            let mut words = vec![0; Domains::words(pieces.len() as u32)];
            let used = Domains::build(&mut words, pieces.len() as u32, |it| pieces[it as usize]);
            words[..used].to_vec()
        };
        by_node.into_values().map(build).collect()
    }

    fn group(&self, rank: u32) -> Range<u32> {
        if rank < self.case.size { 0..self.case.size } else { self.case.size..self.ranks().end }
    }

    fn tables(&self, rank: u32) -> &Tables {
        match self.case.collective {
            Collective::Neighbor | Collective::Alltoallv => &self.tables[rank as usize],
            _ => &self.tables[usize::from(rank >= self.case.size)],
        }
    }

    fn bytes_of(&self, rank: u32) -> u64 {
        use Collective::*;
        let case = self.case;
        match case.collective {
            Barrier | Alltoallv | Neighbor => 0,
            Gatherv | Scatterv | Allgatherv => case.block((rank, rank)),
            Allgather | Alltoall if case.remote_size > 0 => case.block((self.group(rank).start, 0)),
            ReduceScatter => case.bytes * u64::from(case.size),
            // Both groups must supply vectors of one length.
            ReduceScatterBlock if case.remote_size > 0 => {
                case.bytes * self.sources(rank).len() as u64
            }
            _ => case.bytes,
        }
    }

    fn tables_of(&self, rank: u32) -> Tables {
        let case = self.case;
        let sizes = |size: &dyn Fn(u32) -> u64| self.sources(rank).map(size).collect();
        // In place, two ranks swap blocks of one size.
        let block = |from: u32, to: u32| match case.in_place {
            InPlace::Nowhere => case.block((from, to)),
            _ => case.block((from.min(to), from.max(to))),
        };
        let (inputs, outputs) = match case.collective {
            Collective::Scatterv => (sizes(&|peer| self.bytes_of(peer)), Vec::new()),
            Collective::Gatherv | Collective::Allgatherv => {
                (Vec::new(), sizes(&|peer| self.bytes_of(peer)))
            }
            Collective::Alltoallv => {
                (sizes(&|to| block(rank, to)), sizes(&|from| block(from, rank)))
            }
            Collective::ReduceScatter => (Vec::new(), self.shares(rank)),
            _ => Default::default(),
        };
        Tables { inputs, outputs, ..Tables::default() }
    }

    /// Cuts the vector of a reduce-scatter into a share for each rank of a group.
    fn shares(&self, rank: u32) -> Vec<u64> {
        let (case, group) = (self.case, self.group(rank));
        let (elements, count) = (self.bytes_of(rank) / case.element, group.len() as u128);
        let end = |member: u32| match case.uneven {
            Some(seed) if member + 1 < group.end => scramble(seed, (member, 0)) % (elements + 1),
            _ => (u128::from(elements) * u128::from(member - group.start + 1) / count) as u64,
        };
        let mut ends: Vec<u64> = group.clone().map(end).chain([0]).collect();
        ends.sort_unstable();
        ends.windows(2).map(|pair| (pair[1] - pair[0]) * case.element).collect()
    }

    fn neighbor_tables(&self) -> Vec<Tables> {
        let mut tables: Vec<Tables> = self.ranks().map(|_| Tables::default()).collect();
        for (index, &(from, to)) in (0..).zip(&self.case.edges) {
            let (len, sender, receiver) = (self.case.block((index, 0)), from as usize, to as usize);
            let (sent, filled) = (tables[sender].inputs.len(), tables[receiver].outputs.len());
            tables[sender].inputs.push(len);
            tables[receiver].outputs.push(len);
            tables[receiver].origins.push((from, sent as u32));
            let mut ends = [
                (sender, Edge { peer: to, block: sent as u32, outgoing: true }),
                (receiver, Edge { peer: from, block: filled as u32, outgoing: false }),
            ];
            // Either end of a loop may be listed first.
            ends.rotate_left(index as usize % 2);
            ends.into_iter().for_each(|(rank, edge)| tables[rank].edges.push(edge));
        }
        tables
    }
}
