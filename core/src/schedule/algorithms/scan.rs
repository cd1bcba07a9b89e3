//! Prefix reductions.

use super::operands::{Operands, Relay};
use crate::schedule::Algorithm;
use crate::schedule::script::Script;
use crate::schedule::team::Team;

pub(super) fn run(s: &mut Script, team: &Team, exclusive: bool, data: Operands) {
    let is_chain = s.choice.algorithm == Algorithm::Chain;
    let inclusive = if is_chain { chain } else { recursive_doubling };
    // A pipeline fills sooner with short segments. Ranks that take turns on a core gain nothing.
    let is_pipeline = is_chain && team.size > 2 && !s.call.crowded;
    let segment = if is_pipeline { s.choice.segment_size } else { s.choice.reduce_segment };
    data.in_passes(s, s.segment(segment, data.input.len), |s, data| {
        if !exclusive {
            inclusive(s, team, data);
        } else if let Some(shifted) = shift(s, team, data) {
            inclusive(s, &team.rest(), shifted);
        }
    });
}

/// Moves each operand one member up. A scan of those is the exclusive scan of the originals.
fn shift(s: &mut Script, team: &Team, Operands { input, output }: Operands) -> Option<Operands> {
    let (sends, receives) = (team.me + 1 < team.size, team.me > 0);
    let shifted = if sends && receives && input == output { s.reserve(input.len) } else { output };
    if s.round() {
        if sends {
            s.send(team, team.me + 1, input);
        }
        if receives {
            s.recv(team, team.me - 1, shifted);
        }
    }
    receives.then_some(Operands { input: shifted, output })
}

/// Each member extends the prefix and passes it on. Segments make that a pipeline.
fn chain(s: &mut Script, team: &Team, Operands { input, output }: Operands) {
    if team.me > 0 && s.round() {
        s.combine(team, team.me - 1, input, output);
    }
    if s.round() {
        let prefix = if team.me == 0 { input } else { output };
        if team.me + 1 < team.size {
            s.send(team, team.me + 1, prefix);
        }
        s.copy(prefix, output);
    }
}

/// After round k, a member's partial result covers the 2^k members up to itself.
fn recursive_doubling(s: &mut Script, team: &Team, data: Operands) {
    let updates = u32::BITS - team.me.leading_zeros();
    let relay = Relay::new(s, data, updates);
    if let Some(level) = s.rounds(team.doublings()) {
        let (distance, partial) = (1 << level, relay.after(level));
        if team.me + distance < team.size {
            s.send(team, team.me + distance, partial);
        }
        if level < updates {
            s.combine(team, team.me - distance, partial, relay.after(level + 1));
        }
    }
    s.copy_round(relay.after(updates), data.output);
}
