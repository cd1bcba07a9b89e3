//! Reductions to a root. All keep rank order, and only the root's output is touched.

use super::fold::Fold;
use super::operands::Operands;
use super::{gather, node_tree, reduce_scatter};
use crate::schedule::Algorithm;
use crate::schedule::cut::Cut;
use crate::schedule::script::Script;
use crate::schedule::team::{Levels, Team};
use crate::schedule::tree::Tree;

pub(super) fn run(s: &mut Script, team: &Team, algorithm: Algorithm, root: u32, data: Operands) {
    match algorithm {
        Algorithm::TwoLevel => {
            // A leader keeps its node's partial result, so both levels take one segment together.
            let nodes = s.call.nodes.count();
            data.in_segments(s, nodes.max(team.size / nodes), |s, data| two_level(s, root, data));
        }
        _ if team.size == 1 => s.copy_round(data.input, data.output),
        // With one sender, the transport's fragments are all the segmenting there is to gain.
        Algorithm::Flat if team.size == 2 => flat(s, team, root, data),
        Algorithm::Flat => data.in_segments(s, 1, |s, data| flat(s, team, root, data)),
        Algorithm::Tree => node_tree::reduce(s, data),
        Algorithm::Pairwise => {
            data.in_segments(s, team.size, |s, data| pairwise(s, team, root, data));
        }
        Algorithm::Rabenseifner => {
            data.in_segments(s, team.size, |s, data| rabenseifner(s, team, root, data));
        }
        _ => data.in_segments(s, 1, |s, data| binomial(s, team, root, data)),
    }
}

/// Everyone sends to the root, which works outwards from its own operand: first down, then up.
#[inline]
pub(super) fn flat(s: &mut Script, team: &Team, root: u32, Operands { input, output }: Operands) {
    if team.me != root {
        if s.round() {
            s.send(team, root, input);
        }
    } else if let Some(done) = s.rounds(team.size - 1) {
        let member = if done < root { root - 1 - done } else { done + 1 };
        s.combine(team, member, if done == 0 { input } else { output }, output);
    }
}

fn binomial(s: &mut Script, team: &Team, root: u32, data: Operands) {
    let tree = Tree::binomial(team, root);
    let branch = tree.branch(team.me);
    let is_leaf = branch.covers.len() == 1;
    let work = if is_leaf { data.input } else { data.workspace(s, team.me == root) };
    if let Some(level) = s.rounds(branch.height) {
        let partial = if tree.block(team.me, level).len() == 1 { data.input } else { work };
        tree.children(team.me, level).for_each(|(child, _)| s.combine(team, child, partial, work));
    }
    if let Some(parent) = branch.parent
        && s.round()
    {
        s.send(team, parent, work);
    }
}

/// Each member reduces one block, and sends it to the root.
fn pairwise(s: &mut Script, team: &Team, root: u32, data: Operands) {
    let input = Cut::split(data.input, team.size, s.call.element);
    let output = input.of(data.output);
    let mine = Operands { input: input.block(team.me), output: output.block(team.me) };
    let reduced = mine.workspace(s, team.me == root);
    reduce_scatter::pairwise(s, team, |member| input.block(member), reduced);
    gather::flat_gather(s, team, root, reduced, |member| output.block(member));
}

/// Recursive halving, then a binomial gather.
fn rabenseifner(s: &mut Script, team: &Team, root: u32, data: Operands) {
    let fold = Fold::new(team, root);
    let work = if fold.is_active() { data.workspace(s, team.me == root) } else { data.input };
    let cut = Cut::split(work, 1 << fold.levels, s.call.element);
    fold.halve(s, data.input, work, |vector, parts| cut.of(vector).run(parts));
    fold.double(s, false, |parts| cut.run(parts));
}

/// Each node reduces to its leader, and the leaders to the root, which leads its own node.
fn two_level(s: &mut Script, root: u32, data: Operands) {
    let levels = Levels::around(s.call, root);
    let collects = levels.leads() && levels.node.size > 1;
    let partial = if collects { data.workspace(s, s.call.rank == root) } else { data.input };
    run(s, &levels.node, s.choice.intra, levels.leader, Operands { output: partial, ..data });
    if levels.leads() {
        let root_node = s.call.nodes.node(root);
        run(s, &levels.leaders, s.choice.inter, root_node, Operands { input: partial, ..data });
    }
}
