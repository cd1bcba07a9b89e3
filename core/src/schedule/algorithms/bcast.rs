//! Broadcasts. None writes to the root's buffer, which may be read-only.

use super::{allgather, gather, node_tree};
use crate::schedule::cut::Cut;
use crate::schedule::script::{Script, pieces};
use crate::schedule::team::{Levels, Team, wrap};
use crate::schedule::tree::Tree;
use crate::schedule::{Algorithm, MAX_STEPS, Span, Step};

/// Broadcasts in the whole group.
pub(super) fn run(s: &mut Script, root: u32, data: Span) {
    let (choice, spread) = (s.choice, s.call.nodes.count() > 1);
    match choice.algorithm {
        Algorithm::TwoLevel => two_level(s, root, data),
        Algorithm::ScatterRingAllgatherShm => scatter_ring_shm(s, root, data),
        Algorithm::Pipelined if spread => pipelined_nodes(s, root, data),
        algorithm => {
            let factor = if spread { choice.inter_factor } else { choice.intra_factor };
            within(s, &Team::all(s.call), algorithm, factor, root, data);
        }
    }
}

/// Broadcasts in one team, without regard to nodes.
fn within(s: &mut Script, team: &Team, algorithm: Algorithm, factor: u8, root: u32, data: Span) {
    match algorithm {
        Algorithm::Flat => flat(s, team, root, data),
        Algorithm::Shmem => shmem(s, team, root, data),
        Algorithm::Tree => node_tree::bcast(s, data),
        Algorithm::Knomial => Tree::new(team, root, factor.into()).descend(s, team, |_| data),
        Algorithm::Pipelined => pipelined(s, team, root, data, None),
        Algorithm::ZeroCopy => zero_copy(s, team, root, data),
        Algorithm::ScatterRingAllgather => {
            let blocks = scatter(s, team, root, data);
            allgather::ring(s, team, blocks.mine, |member| blocks.cut.block(member), blocks.tree);
        }
        Algorithm::ScatterDoublingAllgather => scatter(s, team, root, data).doubling(s, team),
        _ => binomial(s, team, root, data),
    }
}

/// The root sends the whole message to each member.
#[inline]
pub(super) fn flat(s: &mut Script, team: &Team, root: u32, data: Span) {
    gather::flat_scatter(s, team, root, data, |_| data);
}

pub(super) fn binomial(s: &mut Script, team: &Team, root: u32, data: Span) {
    Tree::binomial(team, root).descend(s, team, |_| data);
}

/// The root writes each segment once, and all members read it.
#[inline]
pub(super) fn shmem(s: &mut Script, team: &Team, root: u32, data: Span) {
    if team.readers().is_none() {
        return flat(s, team, root, data);
    }
    let segment = s.segment(s.choice.shmem_segment, data.len);
    match s.long_rounds(pieces(data.len, segment)).map(|index| data.piece(index, segment)) {
        Some(piece) if team.me == root => s.publish(team, piece),
        Some(piece) => s.recv(team, root, piece),
        None => {}
    }
}

/// The last part of a two-level form, in which a node's lowest rank hands out the result. It goes back
/// down the tree if the node has come together along that.
pub(super) fn from_leader(s: &mut Script, node: &Team, data: Span) {
    match s.choice.intra {
        Algorithm::Tree => node_tree::bcast(s, data),
        _ => shmem(s, node, 0, data),
    }
}

/// Deals the message out in blocks down a binomial tree, for an allgather to put together.
fn scatter(
    s: &mut Script,
    team: &Team,
    root: u32,
    data: Span,
) -> allgather::AdjacentBlocks<'static> {
    let (tree, cut) = (Tree::binomial(team, root), Cut::split(data, team.size, 1));
    tree.descend(s, team, |members| cut.run(members));
    allgather::AdjacentBlocks { cut, mine: cut.block(team.me), tree: Some(tree) }
}

/// The leaders scatter and run the ring, and each publishes a block on its node in the round
/// after it arrives. A pass has a segment for each node, so that every block is written once.
fn scatter_ring_shm(s: &mut Script, root: u32, data: Span) {
    let levels = Levels::around(s.call, root);
    let (leaders, root_node) = (&levels.leaders, s.call.nodes.node(root));
    let pass = s.choice.shmem_segment * u64::from(leaders.size);
    s.repeat(pieces(data.len, pass), |s, index| {
        let data = data.piece(index, pass);
        let tree = levels.leads().then(|| scatter(s, leaders, root_node, data).tree).flatten();
        let block = |node| Cut::split(data, leaders.size, 1).block(node);
        let Some(turn) = s.rounds(leaders.size) else { return };
        let arrived = block(leaders.before(turn));
        if !levels.leads() {
            return s.recv(&levels.node, levels.leader, arrived);
        }
        if turn + 1 < leaders.size {
            allgather::ring_turn(s, leaders, turn, arrived, block, tree);
        }
        s.publish(&levels.node, arrived);
    });
}

/// Segments flow down a complete binary tree, in which no member sends more than twice the
/// message. Each is also published to `readers`.
fn pipelined(s: &mut Script, team: &Team, root: u32, data: Span, readers: Option<&Team>) {
    let place = team.before(root);
    let member = |place| wrap(root + place, team.size);
    let parent = place.checked_sub(1).map(|place| member(place / 2));
    let children = (2 * place + 1..team.size.min(2 * place + 3)).map(member);
    pipeline(s, team, parent, data, 1, |s, _, piece| {
        children.clone().for_each(|child| s.send(team, child, piece));
        readers.into_iter().for_each(|node| s.publish(node, piece));
    });
}

/// The pipeline joins the leaders, and each node reads a segment as soon as its leader has it.
fn pipelined_nodes(s: &mut Script, root: u32, data: Span) {
    let levels = Levels::around(s.call, root);
    if levels.leads() {
        pipelined(s, &levels.leaders, s.call.nodes.node(root), data, Some(&levels.node));
    } else {
        pipeline(s, &levels.node, Some(levels.leader), data, 1, |_, _, _| {});
    }
}

/// Segments flow down a k-nomial tree, and children read them from their parent's buffer.
fn zero_copy(s: &mut Script, team: &Team, root: u32, data: Span) {
    const BATCH: usize = MAX_STEPS - 1;
    let tree = Tree::new(team, root, s.choice.zero_copy_factor.into());
    let branch = tree.branch(team.me);
    let children = (0..branch.height).rev().flat_map(|level| tree.children(team.me, level));
    let batches = pieces(children.clone().count() as u64, BATCH as u64);
    pipeline(s, team, branch.parent, data, batches, |s, batch, from| {
        for (child, _) in children.clone().skip(batch as usize * BATCH).take(BATCH) {
            s.push(Step::Send { to: team.rank(child), from, direct: true });
        }
    });
}

/// Receives each segment while the one before it is passed on, which takes `batches` rounds.
fn pipeline(
    s: &mut Script,
    team: &Team,
    parent: Option<u32>,
    data: Span,
    batches: u64,
    pass_on: impl Fn(&mut Script, u64, Span),
) {
    let segment = s.choice.segment_size;
    let segments = pieces(data.len, segment);
    let Some(round) = s.long_rounds((segments + 1) * batches) else { return };
    let (index, batch) = (round / batches, round % batches);
    if index > 0 {
        pass_on(s, batch, data.piece(index - 1, segment));
    }
    if let Some(parent) = parent.filter(|_| batch == 0 && index < segments) {
        s.recv(team, parent, data.piece(index, segment));
    }
}

/// The root hands over to its node's leader, the leaders broadcast, and then each node does. A
/// root that is no leader serves the rest of its own node, while its leader serves the others.
fn two_level(s: &mut Script, root: u32, data: Span) {
    let (nodes, choice) = (s.call.nodes, s.choice);
    if choice.intra == Algorithm::Tree {
        // The root leads its own node, as it is the root of that node's tree.
        let levels = Levels::around(s.call, root);
        if levels.leads() {
            within(s, &levels.leaders, choice.inter, choice.inter_factor, nodes.node(root), data);
        }
        return node_tree::bcast(s, data);
    }
    let Levels { node, leaders, .. } = Levels::new(s.call);
    let source = if nodes.node(root) == leaders.me { nodes.place(root) } else { 0 };
    let on_node = |s: &mut Script, team: &Team, source| {
        within(s, team, choice.intra, choice.intra_factor, source, data);
    };
    if leaders.size == 1 {
        return on_node(s, &node, source);
    }
    if source != 0 && s.round() {
        match node.me {
            0 => s.recv(&node, source, data),
            me if me == source => s.send(&node, 0, data),
            _ => {}
        }
    }
    if node.me == 0 {
        within(s, &leaders, choice.inter, choice.inter_factor, nodes.node(root), data);
    }
    if source == 0 {
        on_node(s, &node, 0);
    } else if node.me != 0 {
        on_node(s, &node.rest(), source - 1);
    }
}
