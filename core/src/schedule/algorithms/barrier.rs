//! Barriers. Every message is empty.

use super::{bcast, exchange, gather, node_tree};
use crate::schedule::script::{NOTHING, Script};
use crate::schedule::team::{Levels, Team};
use crate::schedule::{Algorithm, cut::Cut};

#[inline]
pub(super) fn run(s: &mut Script, team: &Team, algorithm: Algorithm) {
    match algorithm {
        Algorithm::Flat => exchange::share(s, team, NOTHING, |_| NOTHING),
        Algorithm::Central => {
            arrive(s, team, Algorithm::Flat);
            bcast::shmem(s, team, 0, NOTHING);
        }
        Algorithm::Tree => {
            node_tree::arrive(s);
            node_tree::bcast(s, NOTHING);
        }
        Algorithm::TwoLevel => two_level(s),
        _ => dissemination(s, team),
    }
}

/// Tells member 0 that all members have arrived.
pub(super) fn arrive(s: &mut Script, team: &Team, algorithm: Algorithm) {
    match algorithm {
        Algorithm::Tree => node_tree::arrive(s),
        _ => gather::gather(s, team, algorithm, 0, NOTHING, Cut::even(NOTHING, 0)),
    }
}

/// After round k, a member has heard of the 2^k members before it.
fn dissemination(s: &mut Script, team: &Team) {
    if let Some(level) = s.rounds(team.doublings()) {
        s.send(team, team.after(1 << level), NOTHING);
        s.recv(team, team.before(1 << level), NOTHING);
    }
}

fn two_level(s: &mut Script) {
    let levels = Levels::new(s.call);
    arrive(s, &levels.node, s.choice.intra);
    if levels.leads() {
        run(s, &levels.leaders, s.choice.inter);
    }
    bcast::from_leader(s, &levels.node, NOTHING);
}
