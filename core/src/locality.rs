//! Where the members of a communicator run: on which nodes, and in which domains of this rank's node.

use spin::Once;

use crate::Error;
use crate::grid::Location;
use crate::group::Group;
use crate::rank::{Peer, Rank};
use crate::schedule::{Domains, Nodes, Pieces};
use crate::settings::Settings;
use crate::store::{Array, Heap, Shared};

/// The pieces of hardware of the peers on this rank's node, in the order of the peers. It is empty if they are
/// not known.
pub(crate) type NodePieces = [(u32, Pieces)];

/// The pieces that the shell has `found`, unless the setting `machine` describes the inside of a node.
pub(crate) fn node_pieces(
    heap: Heap,
    (own, size): (u32, u32),
    node_of: impl Fn(u32) -> u32,
    found: &NodePieces,
    settings: &Settings,
) -> Result<Array<(u32, Pieces)>, Error> {
    let Some(machine) = settings.grid.machine.as_ref().filter(|it| it.has_inside()) else {
        return Ok(heap.array(found.iter().copied())?);
    };
    let ranks = (0..size).filter(|&rank| node_of(rank) == node_of(own));
    let described = |rank| {
        let Location { node, socket, cache } = machine.locate(rank, size);
        (rank, [node, socket, cache])
    };
    Ok(heap.collect(ranks.map(described))?)
}

/// A communicator whose members are all alike has none.
#[derive(Debug)]
pub(crate) struct Locality {
    heap: Heap,
    size: u32,
    /// The words of [`Nodes`], which are few if the layout is regular, and of [`Domains`].
    nodes: Option<Array<u32>>,
    domains: Option<Array<u32>>,
    /// The tables of a regular layout, once a program has asked for them.
    listed: Once<Option<Array<u32>>>,
}

impl Locality {
    /// `node_of` gives the node of each peer, unless all are on one.
    pub(crate) fn new(
        heap: Heap,
        (group, own): (&Group, Rank),
        node_of: Option<impl Fn(Peer) -> u32>,
        pieces: &NodePieces,
    ) -> Result<Option<Shared<Self>>, Error> {
        let (size, peer) = (group.size(), |rank| group.member(Rank(rank)).unwrap_or(Peer(0)));
        let nodes = node_of.map(|node_of| shortest(heap, size, |rank| node_of(peer(rank))));
        let nodes = nodes.transpose()?.filter(|words| Nodes::view(words).count() > 1);

        let layout = nodes.as_deref().map_or(Nodes::ONE, Nodes::view);
        let members = layout.members(layout.node(own.0), size);
        let pieces_of = |place| {
            let found =
                pieces.binary_search_by_key(&peer(members.rank(place)).0, |&(peer, _)| peer);
            found.ok().map(|index| pieces[index].1)
        };
        let mut domains = None;
        let is_divided = pieces.windows(2).any(|pair| pair[0].1 != pair[1].1);
        // A virtual node may span real ones. Each of its ranks then lacks some pieces, so all do without.
        if is_divided && (0..members.len()).all(|place| pieces_of(place).is_some()) {
            let all =
                heap.array((0..members.len()).map(|place| pieces_of(place).unwrap_or_default()))?;
            let mut words = heap.filled(0, Domains::words(members.len()))?;
            let used = Domains::build(&mut words, members.len(), |place| all[place as usize]);
            domains = (used != 0).then(|| heap.array(words[..used].iter().copied())).transpose()?;
        }
        if nodes.is_none() && domains.is_none() {
            return Ok(None);
        }
        Ok(Some(heap.share(Self { heap, size, nodes, domains, listed: Once::new() })?))
    }

    #[inline(always)]
    pub(crate) fn nodes(&self) -> Nodes<'_> {
        self.nodes.as_deref().map_or(Nodes::ONE, Nodes::view)
    }

    #[inline(always)]
    pub(crate) fn domains(&self) -> Domains<'_> {
        self.domains.as_deref().map_or(Domains::NONE, Domains::view)
    }

    /// The same nodes with their tables, which [`Nodes::ranks`] needs, unless there is no memory for those.
    pub(crate) fn listed_nodes(&self) -> Nodes<'_> {
        let nodes = self.nodes();
        let list = || tables(self.heap, self.size, |rank| nodes.node(rank)).ok();
        let listed = nodes.is_regular().then(|| self.listed.call_once(list).as_deref());
        listed.flatten().map_or(nodes, Nodes::view)
    }
}

/// The words of [`Nodes`] in the shortest form that fits: a formula, a word for each node, or the tables.
fn shortest(heap: Heap, size: u32, node_of: impl Fn(u32) -> u32) -> Result<Array<u32>, Error> {
    if let Some(formula) = Nodes::regular(size, &node_of) {
        return Ok(heap.array(formula.into_iter())?);
    }
    // The tables number the nodes in the order of their leaders, which may bring a formula to light.
    let words = tables(heap, size, node_of)?;
    let nodes = Nodes::view(&words);
    let short = match Nodes::regular(size, |rank| nodes.node(rank)) {
        Some(formula) => Some(heap.array(formula.into_iter())?),
        None => nodes.runs(size).map(|runs| heap.collect(runs)).transpose()?,
    };
    Ok(short.unwrap_or(words))
}

fn tables(heap: Heap, size: u32, node_of: impl Fn(u32) -> u32) -> Result<Array<u32>, Error> {
    let mut words = heap.filled(0, Nodes::words(size))?;
    Nodes::build(&mut words, size, node_of);
    Ok(words)
}
