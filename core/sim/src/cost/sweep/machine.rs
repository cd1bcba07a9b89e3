//! Nodes that are all alike, each with a run of ranks.

use rondo_core::schedule::{Domains, Nodes};

use crate::cost::transfer::Place;

pub(super) struct Machine {
    places: Vec<Place>,
    nodes: Vec<u32>,
    /// Those of any node.
    domains: Vec<u32>,
}

impl Machine {
    /// `sharing` is as for [`Case::share`](crate::case::Case::share).
    pub fn new(each: u32, count: u32, [cache, numa, socket]: [u32; 3]) -> Self {
        let place = |rank: u32| Place {
            node: rank / each,
            pieces: [socket, numa, cache].map(|ranks| rank % each / ranks.max(1)),
        };
        let size = each * count;
        let (mut nodes, mut domains) = (vec![0; Nodes::words(size)], vec![0; Domains::words(each)]);
        Nodes::build(&mut nodes, size, |rank| place(rank).node);
        let used = Domains::build(&mut domains, each, |rank| place(rank).pieces);
        domains.truncate(used);
        Self { places: (0..size).map(place).collect(), nodes, domains }
    }

    pub fn places(&self) -> &[Place] {
        &self.places
    }

    pub fn nodes(&self) -> Nodes<'_> {
        Nodes::view(&self.nodes)
    }

    pub fn domains(&self) -> Domains<'_> {
        Domains::view(&self.domains)
    }
}
