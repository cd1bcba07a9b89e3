//! Machines, and where on one a rank runs.

use core::fmt;
use core::str::FromStr;

use bytemuck::{Pod, Zeroable};

use super::{Axis, Cartesian, Error, Few, MAX_RANKS};
use crate::store::Heap;

/// Where a rank runs. The numbers only tell parts apart, and need not be dense.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct Location {
    /// The node. On a mesh or torus, nodes are numbered from 0 in row-major order.
    pub node: u32,
    /// The socket within the node.
    pub socket: u32,
    /// The last-level cache within the socket.
    pub cache: u32,
}

impl Location {
    /// Stands for a socket or cache that is unknown, or that the rank may leave.
    pub const ANYWHERE: u32 = u32::MAX;

    pub(super) const LEVELS: usize = 3;

    /// The node, socket and cache.
    pub(super) fn path(self) -> [u32; Self::LEVELS] {
        [self.node, self.socket, self.cache]
    }
}

/// A description of a machine, made by parsing text.
///
/// | Text | Machine |
/// |---|---|
/// | `2x4x1` or `mesh:2x4x1` | a mesh of nodes |
/// | `torus:4x4x4` | a torus of nodes |
/// | `torus:4x4x4/2x16` | the same, with 2 sockets of 16 cores in each node |
/// | `tree:4x16` | 4 nodes on a switch, with 16 cores each |
/// | `tree:4x2x4x8` | nodes × sockets × shared caches × cores |
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Machine {
    /// The axes of the network. Nodes on a switch have one.
    nodes: heapless::Vec<Axis, 8>,
    switched: bool,
    /// The levels within a node, of which the last is its cores.
    inside: heapless::Vec<u32, { Location::LEVELS }>,
}

impl Machine {
    pub(crate) const SYNTAX: &str = "a machine such as 2x4x1, torus:4x4x4, mesh:8x8/2x16 or \
        tree:4x2x8, with at most 8 axes, 3 levels inside a node and 2^31 - 1 cores";

    /// The hierarchy that ranks at these locations form. A level is left out if it has one part,
    /// or if its parts have unequal numbers of ranks.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    pub fn occupied_by(heap: Heap, locations: &[Location]) -> Result<Self, Error> {
        let ranks = u32::try_from(locations.len()).unwrap_or(u32::MAX);
        if !(1..=MAX_RANKS).contains(&ranks) {
            return Err(Error::Ranks(ranks));
        }
        let mut sorted = heap.array(locations.iter().map(|location| location.path()))?;
        sorted.sort_unstable();
        let (mut levels, mut each) = (Few::new(), ranks);
        for depth in 1..=Location::LEVELS {
            let mut parts = sorted.chunk_by(|a, b| a[..depth] == b[..depth]).map(<[_]>::len);
            let first = parts.next().unwrap_or(1);
            if parts.all(|len| len == first) && first < each as usize {
                levels.extend([each / first as u32]);
                each = first as u32;
            }
        }
        levels.extend((each > 1 || levels.is_empty()).then_some(each));
        Self::new(&levels[..1], &levels[1..], true, false)
    }

    fn new(nodes: &[u32], inside: &[u32], switched: bool, periodic: bool) -> Result<Self, Error> {
        let cores = nodes.iter().chain(inside).try_fold(1, |all: u32, &len| all.checked_mul(len));
        let mut axes = heapless::Vec::new();
        let fits = nodes.iter().all(|&len| axes.push(Axis { len, periodic }).is_ok());
        match (cores, heapless::Vec::from_slice(inside)) {
            (Some(1..=MAX_RANKS), Ok(inside)) if fits => Ok(Self { nodes: axes, switched, inside }),
            _ => Err(Error::Machine),
        }
    }

    /// The number of nodes.
    pub fn nodes(&self) -> u32 {
        Cartesian::of_valid(&self.nodes).size()
    }

    /// The number of cores in all nodes. A node whose inside is not described has one.
    pub fn cores(&self) -> u32 {
        self.nodes() * self.inside.iter().product::<u32>()
    }

    /// Where `rank` of a job of `ranks` runs, if the job fills the cores in order. Where there are
    /// too few, consecutive ranks share each.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    pub fn locate(&self, rank: u32, ranks: u32) -> Location {
        let mut core = rank / ranks.div_ceil(self.cores()).max(1);
        let mut path = [0; Location::LEVELS + 1];
        for (level, len) in self.inside.iter().enumerate().rev() {
            (core, path[level + 1]) = (core / len, core % len);
        }
        path[self.inside.len()] = 0;
        Location { node: core, socket: path[1], cache: path[2] }
    }

    /// Whether this only says how the `nodes` of a job are wired, so that its ranks are where they
    /// were found and not where [`Machine::locate`] puts them.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    pub fn only_wires(&self, nodes: u32) -> bool {
        self.inside.is_empty() && (2..=self.nodes()).contains(&nodes)
    }

    pub(crate) fn has_inside(&self) -> bool {
        !self.inside.is_empty()
    }

    /// The links between the nodes, unless a switch puts all equally far apart.
    pub(super) fn network(&self) -> Option<Cartesian<'_>> {
        (!self.switched).then(|| Cartesian::of_valid(&self.nodes))
    }

    /// The lengths that make the machine's shape: a network's axes, or a hierarchy's levels.
    pub(super) fn outline(&self) -> Few<u32> {
        let levels = if self.switched { &self.inside[..] } else { &[] };
        self.nodes.iter().map(|axis| axis.len).chain(levels.iter().copied()).collect()
    }
}

/// Reads numbers separated by `x`, `×`, `*`, commas or spaces, such as `4x2x8`.
#[cfg_attr(not(rondo_all_items), doc(hidden))]
pub fn parse_lengths(text: &str) -> impl Iterator<Item = Result<u32, Error>> {
    text.split(['x', 'X', '×', '*', ','])
        .flat_map(|part| part.split_whitespace().chain(part.trim().is_empty().then_some("")))
        .map(|number| number.parse().map_err(|_| Error::Lengths))
}

impl FromStr for Machine {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let list = |text| {
            parse_lengths(text).try_fold(Few::new(), |mut list, len| {
                len.ok().and_then(|len| list.push(len).ok()).map(|()| list).ok_or(Error::Machine)
            })
        };
        let text = text.trim();
        let (kind, lengths) =
            text.split_at(text.bytes().take_while(u8::is_ascii_alphabetic).count());
        let lengths = lengths.trim_start();
        let lengths = lengths.strip_prefix([':', '=']).unwrap_or(lengths);
        let (mut nodes, mut inside) = match lengths.split_once('/') {
            Some((nodes, inside)) => (list(nodes)?, list(inside)?),
            None => (list(lengths)?, Few::new()),
        };
        let is = |names: &[&str]| names.iter().any(|name| kind.eq_ignore_ascii_case(name));
        let switched = is(&["tree", "hierarchy"]);
        if switched && inside.is_empty() {
            inside.extend(nodes.drain(1..));
        }
        if (switched && nodes.len() == 1) || is(&["", "mesh", "torus"]) {
            Self::new(&nodes, &inside, switched, is(&["torus"]))
        } else {
            Err(Error::Machine)
        }
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, border) = match (self.switched, self.nodes[0].periodic) {
            (true, _) => ("tree:", "x"),
            (false, true) => ("torus:", "/"),
            (false, false) => ("mesh:", "/"),
        };
        for (index, axis) in self.nodes.iter().enumerate() {
            write!(f, "{}{}", if index == 0 { kind } else { "x" }, axis.len)?;
        }
        for (index, len) in self.inside.iter().enumerate() {
            write!(f, "{}{len}", if index == 0 { border } else { "x" })?;
        }
        Ok(())
    }
}
