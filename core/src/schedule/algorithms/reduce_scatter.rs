//! Reductions that leave each member one block. All keep rank order when they must.

use super::exchange::{Tournament, WIDEST};
use super::fold::Fold;
use super::operands::Slots;
use crate::schedule::cut::Cut;
use crate::schedule::script::{Script, pieces};
use crate::schedule::team::Team;
use crate::schedule::{Algorithm, Order, Place, Span, Step};

/// Works on one segment of every block at a time, so that scratch does not grow with the blocks.
pub(super) fn run(s: &mut Script, team: &Team, input: Cut) {
    let longest = input.longest(team.size);
    let segment = s.segment(s.choice.reduce_segment, longest);
    let (passes, output) =
        (pieces(longest, segment), Span::new(Place::Output, 0, input.block(team.me).len));
    s.repeat(passes, |s, pass| {
        let block = |member| input.block(member).piece(pass, segment);
        let (mine, output) = (block(team.me), output.piece(pass, segment));
        // In place, the result would overwrite blocks that have yet to be sent. Once they have
        // been, it overwrites only segments of this pass and of earlier ones.
        let result = if s.call.in_place && mine != output { s.reserve(mine.len) } else { output };
        match s.choice.algorithm {
            _ if team.size == 1 => s.copy_round(mine, result),
            Algorithm::Flat => flat(s, team, block, result),
            Algorithm::Pairwise => pairwise(s, team, block, result),
            _ if passes == 1 => recursive_halving(s, team, input, result),
            _ => {
                // Halving sends runs of blocks, so their segments have to lie side by side.
                let together = input.pieces(team.size, (pass, segment), |len| s.reserve(len));
                s.each(team.size, |s, member| s.copy(block(member), together.block(member)));
                recursive_halving(s, team, together, result);
            }
        }
        s.copy_round(result, output);
    });
}

/// An all-to-all into scratch, then local reductions. `result` may be this member's block.
pub(super) fn flat(s: &mut Script, team: &Team, block: impl Fn(u32) -> Span, result: Span) {
    let slots = Slots::reserve(s, team, block(team.me));
    Tournament::new(team, WIDEST).exchange(s, block, |from| slots.of(from), None);
    slots.reduce(s, team, result);
}

/// In turn i, a member sends to the i-th member up the ring, and reduces the operand of the i-th
/// one down as it arrives. `result` may be this member's block.
pub(super) fn pairwise(s: &mut Script, team: &Team, block: impl Fn(u32) -> Span, result: Span) {
    let (mine, last) = (block(team.me), team.size - 1);
    // Higher members come in descending order, so where order matters they are reduced apart.
    let higher = (!s.call.commutative && last - team.me > 1).then(|| s.reserve(mine.len));
    if let Some(turn) = s.rounds(last) {
        let (to, from) = (team.after(turn + 1), team.before(turn + 1));
        s.send(team, to, block(to));
        match higher.filter(|_| from > team.me) {
            None => s.combine(team, from, if turn == 0 { mine } else { result }, result),
            Some(into) if from == last => s.recv(team, from, into),
            Some(into) => {
                let (from, order) = (team.rank(from), Order::ReceivedLeft);
                s.push(Step::RecvReduce { from, with: into, into, order });
            }
        }
    }
    if let Some(right) = higher
        && s.round()
    {
        let left = if team.me == 0 { mine } else { result };
        s.push(Step::Reduce { left, right, into: result });
    }
}

/// Halves as Rabenseifner's algorithm does, then hands each block to its owner.
fn recursive_halving(s: &mut Script, team: &Team, input: Cut, result: Span) {
    let fold = Fold::new(team, 0);
    let work = input.of(s.reserve(if fold.is_active() { input.whole.len } else { 0 }));
    fold.halve(s, input.whole, work.whole, |vector, positions| {
        input.of(vector).run(fold.members(positions))
    });
    if s.round() {
        // Reversing bits is its own inverse: this position has the blocks of the position that has
        // its own.
        let opposite = fold.kept(fold.position(team.me), fold.levels);
        if fold.is_active() {
            for owner in fold.members(opposite.clone()).filter(|&owner| owner != team.me) {
                s.send(team, owner, work.block(owner));
            }
        }
        match fold.active(opposite.start) {
            holder if holder == team.me => s.copy(work.block(holder), result),
            holder => s.recv(team, holder, result),
        }
    }
}
