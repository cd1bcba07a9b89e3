//! The ways in which a program describes a graph (MPI 4.1, 8.5.3 and 8.5.4).

use super::Error;
use crate::store::{Array, Heap};

/// A directed edge of a distributed graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    /// The rank that sends.
    pub from: u32,
    /// The rank that receives.
    pub to: u32,
    /// The weight, which is only kept for queries.
    pub weight: u32,
}

/// The neighbours of each node, in the form of `MPI_Graph_create`.
#[derive(Debug)]
pub struct Graph {
    index: Array<u32>,
    edges: Array<u32>,
}

impl Graph {
    /// Node `i` has the neighbours `edges[index[i - 1]..index[i]]`, and node 0 those before
    /// `index[0]`. There may be at most `ranks` nodes.
    pub fn new(heap: Heap, index: &[u32], edges: &[u32], ranks: u32) -> Result<Self, Error> {
        if index.len() > ranks as usize {
            return Err(Error::TooLarge { ranks });
        }
        let mut used = 0;
        for (node, &end) in index.iter().enumerate() {
            if !(used..=edges.len()).contains(&(end as usize)) {
                return Err(Error::Index(node));
            }
            used = end as usize;
        }
        let edges = &edges[..used];
        edges.iter().try_for_each(|&node| Error::check_rank(node, index.len() as u32))?;
        let copy = |list: &[u32]| heap.array(list.iter().copied());
        Ok(Self { index: copy(index)?, edges: copy(edges)? })
    }

    /// The number of nodes.
    pub fn size(&self) -> u32 {
        self.index.len() as u32
    }

    /// For each node, the edges of all nodes up to and including it.
    pub fn index(&self) -> &[u32] {
        &self.index
    }

    /// The neighbours of all nodes, one node after another.
    pub fn edges(&self) -> &[u32] {
        &self.edges
    }

    /// The neighbours of one node, with any repeats, in the order in which they were given.
    pub fn neighbors(&self, rank: u32) -> Result<&[u32], Error> {
        Error::check_rank(rank, self.size())?;
        let start = rank.checked_sub(1).map_or(0, |previous| self.index[previous as usize]);
        Ok(&self.edges[start as usize..self.index[rank as usize] as usize])
    }
}
