//! Neighbourhood collectives.

use super::{input_block, output_block};
use crate::schedule::script::Script;
use crate::schedule::team::Team;
use crate::schedule::{Edge, MAX_STEPS};

/// Walks the edges a round's worth at a time. That cannot deadlock, because all ranks walk in one
/// order: the first unfinished edge is in the current round of both its ends.
pub(super) fn run(s: &mut Script, team: &Team) {
    let call = s.call;
    let Some(round) = s.rounds(call.edges.len().div_ceil(MAX_STEPS) as u32) else { return };
    let window = call.edges.iter().enumerate().skip(round as usize * MAX_STEPS).take(MAX_STEPS);
    let is_loop = |edge: &Edge| edge.peer == team.me;
    for (_, edge) in window.clone().filter(|(_, edge)| edge.outgoing && !is_loop(edge)) {
        s.send(team, edge.peer, input_block(call, edge.block));
    }
    for (index, edge) in window.filter(|(_, edge)| !edge.outgoing) {
        let into = output_block(call, edge.block);
        if !is_loop(edge) {
            s.recv(team, edge.peer, into);
            continue;
        }
        let ends_before = call.edges[..index].iter().rev().take_while(|edge| is_loop(edge)).count();
        let other_end = if ends_before % 2 == 0 { index + 1 } else { index - 1 };
        if let Some(source) = call.edges.get(other_end) {
            s.copy(input_block(call, source.block), into);
        }
    }
}
