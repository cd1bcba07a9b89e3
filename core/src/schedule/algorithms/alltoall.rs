//! All-to-all exchanges.

use super::exchange::{Tournament, WIDEST};
use crate::schedule::cut::Cut;
use crate::schedule::script::Script;
use crate::schedule::team::Team;
use crate::schedule::{Algorithm, Span};

/// Exchanges equal blocks. It works in place if the two cuts are of one span.
#[inline]
pub(super) fn run(s: &mut Script, team: &Team, algorithm: Algorithm, sent: Cut, received: Cut) {
    match algorithm {
        Algorithm::TwoLevel => two_level(s, sent, received),
        Algorithm::Bruck => bruck(s, team, sent, received),
        _ => {
            let apart = (sent.whole != received.whole).then_some(|to| sent.block(to));
            direct(s, team, algorithm, apart, |from| received.block(from));
        }
    }
}

/// Sends each block straight to its member: to one partner a round if the algorithm is pairwise,
/// and otherwise to as many as fit. With no blocks `sent`, it works in place.
#[inline]
pub(super) fn direct(
    s: &mut Script,
    team: &Team,
    algorithm: Algorithm,
    sent: Option<impl Fn(u32) -> Span>,
    received: impl Fn(u32) -> Span,
) {
    let tournament =
        Tournament::new(team, if algorithm == Algorithm::Pairwise { 1 } else { WIDEST });
    if let Some(sent) = sent {
        let own = Some((sent(team.me), received(team.me)));
        tournament.exchange(s, sent, received, own);
    } else {
        let longest = s.call.output_blocks.iter().copied().fold(received(0).len, u64::max);
        tournament.swap(s, received, longest);
    }
}

/// A block first goes to the right node, to the rank there that has its sender's place, and then to
/// its receiver. So a rank has one message for each node and one for each rank of its own node, every block
/// crosses the network once, and no leader has more to do than another rank. The nodes are of one size.
fn two_level(s: &mut Script, input: Cut, output: Cut) {
    let (nodes, all) = (s.call.nodes, s.call.size);
    let (across, node) = (Team::same_place(s.call), Team::node(s.call));
    let [a, b] = [(); 2].map(|()| output.of(s.reserve(output.whole.len)));
    let bundles = |cut: Cut, blocks| Cut::even(cut.whole, output.bytes(0..blocks));
    let by_place = |position: u32| position % node.size * across.size + position / node.size;
    let by_node = if nodes.consecutive() { input } else { b };
    if !nodes.consecutive() {
        s.each(all, |s, rank| s.copy(input.block(rank), b.block(nodes.position(rank))));
    }
    run(s, &across, s.choice.inter, bundles(by_node, node.size), bundles(a, node.size));
    s.each(all, |s, position| s.copy(a.block(position), b.block(by_place(position))));
    run(s, &node, s.choice.intra, bundles(b, across.size), bundles(a, across.size));
    s.each(all, |s, rank| s.copy(a.block(by_place(nodes.position(rank))), output.block(rank)));
}

/// The block at place i has to travel i members up the ring. At level k, all blocks whose place
/// has bit k set travel 2^k members in one message.
fn bruck(s: &mut Script, team: &Team, input: Cut, output: Cut) {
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
