//! Gather and scatter, which are mirror images.

use core::ops::Range;

use crate::schedule::cut::Cut;
use crate::schedule::script::Script;
use crate::schedule::team::Team;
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
    if algorithm == Algorithm::Flat {
        return flat_gather(s, team, root, mine, |member| blocks.block(member));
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
    if algorithm == Algorithm::Flat {
        return flat_scatter(s, team, root, mine, |member| blocks.block(member));
    }
    let tree = Tree::binomial(team, root);
    let store = subtree_store(s, team, &tree, mine, blocks);
    tree.descend(s, team, &store);
    s.copy_round(store(team.me..team.me + 1), mine);
}

/// Where a member keeps the equal blocks of its subtree: the root and the leaves in the caller's
/// buffers, and the others in scratch.
fn subtree_store<'a>(
    s: &mut Script,
    team: &Team,
    tree: &Tree,
    mine: Span,
    blocks: Cut<'a>,
) -> impl Fn(Range<u32>) -> Span + use<'a> {
    let branch = tree.branch(team.me);
    let store = match (branch.parent, branch.covers.len() as u64) {
        (None, _) => blocks,
        (_, 1) => Cut::even(mine, mine.len),
        (_, members) => Cut::even(s.reserve(members * mine.len), mine.len),
    };
    let first = branch.covers.start;
    move |members| store.run(members.start - first..members.end - first)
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
