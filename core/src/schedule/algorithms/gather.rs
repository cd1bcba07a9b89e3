//! Gather and scatter, which are mirror images.

use core::ops::Range;

use crate::schedule::cut::Cut;
use crate::schedule::script::Script;
use crate::schedule::team::{Levels, Team};
use crate::schedule::tree::Tree;
use crate::schedule::{Algorithm, Span};

/// Collects each member's `mine` in the root's `blocks`.
pub(super) fn gather(
    s: &mut Script,
    team: &Team,
    algorithm: Algorithm,
    root: u32,
    mine: Span,
    blocks: Cut,
) {
    match algorithm {
        Algorithm::Flat => return flat_gather(s, team, root, mine, |member| blocks.block(member)),
        Algorithm::TwoLevel => return two_level_gather(s, root, mine, blocks),
        _ => {}
    }
    let tree = Tree::binomial(team, root);
    let store = subtree_store(s, team, &tree, mine, blocks);
    s.copy_round(mine, store(team.me..team.me + 1));
    tree.ascend(s, team, store);
}

/// Hands each of the root's `blocks` to its member's `mine`.
pub(super) fn scatter(
    s: &mut Script,
    team: &Team,
    algorithm: Algorithm,
    root: u32,
    mine: Span,
    blocks: Cut,
) {
    match algorithm {
        Algorithm::Flat => return flat_scatter(s, team, root, mine, |member| blocks.block(member)),
        Algorithm::TwoLevel => return two_level_scatter(s, root, mine, blocks),
        _ => {}
    }
    let tree = Tree::binomial(team, root);
    let store = subtree_store(s, team, &tree, mine, blocks);
    tree.descend(s, team, &store);
    s.copy_round(store(team.me..team.me + 1), mine);
}

/// Where a member keeps the blocks of its subtree: the root and the leaves in the caller's
/// buffers, and the others in scratch.
fn subtree_store<'a>(
    s: &mut Script,
    team: &Team,
    tree: &Tree,
    mine: Span,
    blocks: Cut<'a>,
) -> impl Fn(Range<u32>) -> Span + use<'a> {
    let branch = tree.branch(team.me);
    let store = match (branch.parent, branch.covers.len()) {
        (None, _) => blocks.whole,
        (_, 1) => mine,
        _ => s.reserve(blocks.bytes(branch.covers.clone())),
    };
    let first = branch.covers.start;
    move |members| store.part(blocks.bytes(first..members.start), blocks.bytes(members))
}

/// Where the blocks lie between the two levels of a gather or a scatter. The root leads its own node.
struct Stages<'a> {
    levels: Levels<'a>,
    /// This rank's block.
    mine: Span,
    /// On a leader, those of its node.
    ours: Cut<'a>,
    /// On the root, those of all nodes.
    by_node: Cut<'a>,
    /// On the root, if the ranks of a node are scattered: the same bytes, which are then scratch, cut by rank.
    sorted: Option<Cut<'a>>,
}

impl<'a> Stages<'a> {
    fn new(s: &mut Script<'a>, root: u32, mine: Span, all: Span) -> Self {
        let blocks = Cut::even(all, mine.len);
        let (levels, nodes, is_root) =
            (Levels::around(s.call, root), s.call.nodes, s.call.rank == root);
        let sorted =
            (is_root && !nodes.consecutive()).then(|| blocks.of(s.reserve(blocks.whole.len)));
        let by_node = Cut::by_node(sorted.unwrap_or(blocks).whole, nodes, mine.len);
        let ours = match by_node.block(levels.leaders.me) {
            ours if is_root || !levels.leads() => ours,
            _ if levels.node.size == 1 => mine,
            ours => s.reserve(ours.len),
        };
        // In place, the root's block is among the others, and is sorted with them.
        let mine =
            sorted.filter(|_| s.call.in_place).map_or(mine, |it| it.block(nodes.position(root)));
        Self { levels, mine, ours: blocks.of(ours), by_node, sorted }
    }
}

/// Each node gathers at its leader, and the leaders at the root.
fn two_level_gather(s: &mut Script, root: u32, mine: Span, blocks: Cut) {
    let (nodes, choice) = (s.call.nodes, s.choice);
    let Stages { levels, ours, by_node, sorted, .. } = Stages::new(s, root, mine, blocks.whole);
    gather(s, &levels.node, choice.intra, levels.leader, mine, ours);
    if levels.leads() {
        gather(s, &levels.leaders, choice.inter, nodes.node(root), ours.whole, by_node);
    }
    if let Some(sorted) = sorted {
        s.each(s.call.size, |s, rank| {
            s.copy(sorted.block(nodes.position(rank)), blocks.block(rank))
        });
    }
}

fn two_level_scatter(s: &mut Script, root: u32, mine: Span, blocks: Cut) {
    let (nodes, choice) = (s.call.nodes, s.choice);
    let Stages { levels, mine, ours, by_node, sorted } = Stages::new(s, root, mine, blocks.whole);
    if let Some(sorted) = sorted {
        s.each(s.call.size, |s, rank| {
            s.copy(blocks.block(rank), sorted.block(nodes.position(rank)))
        });
    }
    if levels.leads() {
        scatter(s, &levels.leaders, choice.inter, nodes.node(root), ours.whole, by_node);
    }
    scatter(s, &levels.node, choice.intra, levels.leader, mine, ours);
}

/// The root receives from everyone at once. Only the root calls `block`.
#[inline]
pub(super) fn flat_gather(
    s: &mut Script,
    team: &Team,
    root: u32,
    mine: Span,
    block: impl Fn(u32) -> Span,
) {
    if team.me == root {
        s.each(team.size, |s, index| match team.after(index + 1) {
            member if member == root => s.copy(mine, block(root)),
            member => s.recv(team, member, block(member)),
        });
    } else if s.round() {
        s.send(team, root, mine);
    }
}

/// The root sends to everyone at once. Only the root calls `block`.
#[inline]
pub(super) fn flat_scatter(
    s: &mut Script,
    team: &Team,
    root: u32,
    mine: Span,
    block: impl Fn(u32) -> Span,
) {
    if team.me == root {
        s.each(team.size, |s, index| match team.after(index + 1) {
            member if member == root => s.copy(block(root), mine),
            member => s.send(team, member, block(member)),
        });
    } else if s.round() {
        s.recv(team, root, mine);
    }
}
