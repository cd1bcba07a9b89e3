//! Going up and down the tree of a node, in which no rank has more than a logarithmic share of the work.
//!
//! Its root is the call's root if that is on the node, and otherwise the node's lowest rank.

use super::operands::Operands;
use crate::schedule::domains::Family;
use crate::schedule::script::{NOTHING, Script, pieces};
use crate::schedule::team::Team;
use crate::schedule::{Peers, Span, Step};

/// A parent writes each segment once for all its children, while it receives the next.
pub(super) fn bcast(s: &mut Script, data: Span) {
    let Family { parent, children } = Family::of(s.call);
    let segment = s.segment(s.choice.shmem_segment, data.len);
    let segments = pieces(data.len, segment);
    let lag = u64::from(parent.is_some() && !children.is_empty());
    let Some(round) = s.long_rounds(segments + lag) else { return };
    if round >= lag && !children.is_empty() {
        s.push(Step::SendMany { to: Peers::Children, from: data.piece(round - lag, segment) });
    }
    if let Some(from) = parent.filter(|_| round < segments) {
        s.push(Step::Recv { from, into: data.piece(round, segment) });
    }
}

/// Tells the root that all ranks have arrived.
pub(super) fn arrive(s: &mut Script) {
    let (Family { parent, children }, all) = (Family::of(s.call), &Team::all(s.call));
    s.each(children.len() as u32, |s, child| s.recv(all, children[child as usize], NOTHING));
    if let Some(parent) = parent
        && s.round()
    {
        s.send(all, parent, NOTHING);
    }
}

/// Reduces to the root, a segment at a time.
pub(super) fn reduce(s: &mut Script, data: Operands) {
    let (Family { parent, children }, all) = (Family::of(s.call), &Team::all(s.call));
    data.in_segments(s, 1, |s, data| {
        let work =
            if children.is_empty() { data.input } else { data.workspace(s, parent.is_none()) };
        if let Some(done) = s.rounds(children.len() as u32) {
            s.combine(
                all,
                children[done as usize],
                if done == 0 { data.input } else { work },
                work,
            );
        }
        if let Some(parent) = parent
            && s.round()
        {
            s.send(all, parent, work);
        }
    });
}
