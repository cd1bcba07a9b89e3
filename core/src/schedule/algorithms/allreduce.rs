//! Reductions to all. Either one member computes an element for everyone, or all members compute
//! the same expression, so floating-point results have the same bits everywhere.

use super::fold::Fold;
use super::operands::{Operands, Relay, Slots};
use super::{allgather, bcast, exchange, node_tree, reduce, reduce_scatter};
use crate::schedule::Algorithm;
use crate::schedule::cut::Cut;
use crate::schedule::script::Script;
use crate::schedule::team::{Levels, Team};

pub(super) fn run(s: &mut Script, team: &Team, algorithm: Algorithm, data: Operands) {
    let (ways, body): (u32, fn(&mut Script, &Team, Operands)) = match algorithm {
        Algorithm::TwoLevel => return two_level(s, data),
        _ if team.size == 1 => return s.copy_round(data.input, data.output),
        Algorithm::Flat if team.size == 2 => return pair(s, team, data),
        Algorithm::Central => return central(s, team, data),
        Algorithm::Tree => {
            reduce::run(s, team, algorithm, 0, data);
            return node_tree::bcast(s, data.output);
        }
        Algorithm::Flat => (1, flat),
        Algorithm::Rabenseifner => (team.size, rabenseifner),
        Algorithm::Ring => (team.size, ring),
        Algorithm::Pairwise | Algorithm::FlatSplit => {
            return data.in_segments(s, team.size, |s, data| split(s, team, algorithm, data));
        }
        _ => (1, recursive_doubling),
    };
    data.in_segments(s, ways, |s, data| body(s, team, data));
}

/// The flat form for two members, which reduces straight from the message unless it is in place.
/// Only one of them may be, so both cut the same segments.
#[inline]
pub(super) fn pair(s: &mut Script, team: &Team, data: Operands) {
    data.in_segments(s, 1, |s, data| {
        if data.input == data.output {
            flat(s, team, data);
        } else if s.round() {
            s.send(team, team.me ^ 1, data.input);
            s.combine(team, team.me ^ 1, data.input, data.output);
        }
    });
}

/// Everyone sends to everyone, then reduces in rank order.
fn flat(s: &mut Script, team: &Team, data: Operands) {
    let slots = Slots::reserve(s, team, data.input);
    exchange::share(s, team, data.input, |member| slots.of(member));
    slots.reduce(s, team, data.output);
}

/// Member 0 reduces, and everyone reads its result.
fn central(s: &mut Script, team: &Team, data: Operands) {
    reduce::run(s, team, Algorithm::Flat, 0, data);
    bcast::shmem(s, team, 0, data.output);
}

/// Partners at doubling distances swap their partial results, and both reduce.
fn recursive_doubling(s: &mut Script, team: &Team, data: Operands) {
    let fold = Fold::new(team, 0);
    let relay = match fold.mate() {
        Some(_) => Relay::filled(s, data.output, fold.levels),
        None => Relay::new(s, data, fold.levels),
    };
    fold.fold_in(s, data.input, relay.after(0));
    if fold.is_active()
        && let Some(level) = s.rounds(fold.levels)
    {
        s.send(team, fold.partner(level), relay.after(level));
        s.combine(team, fold.partner(level), relay.after(level), relay.after(level + 1));
    }
    fold.fold_out(s, data.output);
}

/// Recursive halving, then recursive doubling, with the output as the only workspace.
fn rabenseifner(s: &mut Script, team: &Team, Operands { input, output }: Operands) {
    let fold = Fold::new(team, 0);
    let cut = Cut::split(output, 1 << fold.levels, s.call.element);
    fold.halve(s, input, output, |vector, parts| cut.of(vector).run(parts));
    fold.double(s, true, |parts| cut.run(parts));
    fold.fold_out(s, output);
}

/// Each block goes round the ring once to be reduced, and once more to be copied. Blocks start at
/// different members, so the operation must be commutative.
fn ring(s: &mut Script, team: &Team, data: Operands) {
    let input = Cut::split(data.input, team.size, s.call.element);
    let output = input.of(data.output);
    if let Some(turn) = s.rounds(team.size - 1) {
        let (sent, received) = (team.before(turn + 1), team.before(turn + 2));
        s.send(team, team.after(1), if turn == 0 { input } else { output }.block(sent));
        s.combine(team, team.before(1), input.block(received), output.block(received));
    }
    allgather::ring(s, team, output.block(team.me), |member| output.block(member), None);
}

/// Each member reduces one block, by a flat or a pairwise reduce-scatter, and everyone reads it.
fn split(s: &mut Script, team: &Team, algorithm: Algorithm, data: Operands) {
    let input = Cut::split(data.input, team.size, s.call.element);
    let output = input.of(data.output);
    let mine = output.block(team.me);
    let block = |member| input.block(member);
    match algorithm {
        Algorithm::Pairwise => reduce_scatter::pairwise(s, team, block, mine),
        _ => reduce_scatter::flat(s, team, block, mine),
    }
    exchange::share(s, team, mine, |member| output.block(member));
}

/// Each node reduces to its leader, the leaders allreduce, and each node reads the result.
fn two_level(s: &mut Script, data: Operands) {
    let levels = Levels::new(s.call);
    let partial = if levels.node.size > 1 { data.output } else { data.input };
    reduce::run(s, &levels.node, s.choice.intra, 0, Operands { output: partial, ..data });
    if levels.leads() {
        run(s, &levels.leaders, s.choice.inter, Operands { input: partial, ..data });
    }
    bcast::from_leader(s, &levels.node, data.output);
}
