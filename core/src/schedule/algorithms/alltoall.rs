//! All-to-all exchanges.

use super::exchange::{Tournament, WIDEST};
use crate::schedule::cut::Cut;
use crate::schedule::script::Script;
use crate::schedule::team::Team;
use crate::schedule::{Algorithm, Span};

/// Sends each block straight to its member: to one partner a round if the algorithm is pairwise,
/// and otherwise to as many as fit.
#[inline]
pub(super) fn direct(
    s: &mut Script,
    team: &Team,
    sent: impl Fn(u32) -> Span,
    received: impl Fn(u32) -> Span,
) {
    let window = if s.choice.algorithm == Algorithm::Pairwise { 1 } else { WIDEST };
    let tournament = Tournament::new(team, window);
    if s.call.in_place {
        let longest = s.call.output_blocks.iter().copied().fold(received(0).len, u64::max);
        tournament.swap(s, received, longest);
    } else {
        let own = Some((sent(team.me), received(team.me)));
        tournament.exchange(s, sent, received, own);
    }
}

/// The block at place i has to travel i members up the ring. At level k, all blocks whose place
/// has bit k set travel 2^k members in one message.
pub(super) fn bruck(s: &mut Script, team: &Team, input: Cut, output: Cut) {
    let Team { me, size, .. } = *team;
    let places = output.of(s.reserve(output.whole.len));
    let half = places.run(0..size / 2).len;
    let (outgoing, incoming) = (output.of(s.reserve(half)), output.of(s.reserve(half)));
    if s.round() {
        s.copy(input.run(me..size), places.run(0..size - me));
        s.copy(input.run(0..me), places.run(size - me..size));
    }
    for width in (0..team.doublings()).map(|level| 1 << level) {
        let runs = (size - width).div_ceil(2 * width);
        let moving = |run: u32| places.run((2 * run + 1) * width..size.min((2 * run + 2) * width));
        let packed = |cut: Cut, run| cut.run(run * width..size).part(0, moving(run).len);
        let len = places.run(0..(runs - 1) * width).len + moving(runs - 1).len;
        s.each(runs, |s, run| s.copy(moving(run), packed(outgoing, run)));
        if s.round() {
            s.send(team, team.after(width), outgoing.whole.part(0, len));
            s.recv(team, team.before(width), incoming.whole.part(0, len));
        }
        s.each(runs, |s, run| s.copy(packed(incoming, run), moving(run)));
    }
    s.each(size, |s, place| s.copy(places.block(place), output.block(team.before(place))));
}
