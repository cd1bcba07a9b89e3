//! What `rondo run` tells a rank of a job that it has handed to Hydra or `srun`.
//!
//! Those see one program, `rondo exec`, whatever the ranks run. They also take a host that their list
//! names twice for two nodes, whose ranks would then use the network.

use std::env;

use super::launcher::Launcher;

const VARIABLE: &str = "_RONDO_HANDED";

/// One rank's place in such a job.
#[derive(Clone, Copy, Debug)]
pub struct HandedRank {
    /// Its rank in the world.
    pub rank: u32,
    /// The size of the world.
    pub size: u32,
    /// The lowest rank of its node.
    pub leader: u32,
    /// How many ranks of its node come before it.
    pub place: u32,
    /// How many ranks its node has.
    pub node_ranks: u32,
    /// Which of the job's programs it runs.
    pub appnum: u32,
}

impl HandedRank {
    /// The variable that tells the rank, and its value.
    pub fn variable(&self) -> (&'static str, String) {
        let Self { rank, size, leader, place, node_ranks, appnum } = self;
        (VARIABLE, format!("{rank},{size},{leader},{place},{node_ranks},{appnum}"))
    }

    /// `None` too if the variable is left over from an outer job.
    pub(super) fn read(launcher: &dyn Launcher) -> Option<Self> {
        let text = env::var(VARIABLE).ok()?;
        let numbers: Vec<_> = text.split(',').map_while(|number| number.parse().ok()).collect();
        let [rank, size, leader, place, node_ranks, appnum] = numbers[..] else { return None };
        let is_native = launcher.pmi().is_some_and(|pmi| pmi.native);
        (!is_native && (rank, size) == (launcher.rank(), launcher.size())).then_some(Self {
            rank,
            size,
            leader,
            place,
            node_ranks,
            appnum,
        })
    }
}
