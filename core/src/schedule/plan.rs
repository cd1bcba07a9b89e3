//! The built-in schedule of a call.

use core::fmt;

use super::script::{DRY, Script};
use super::select::{self, Selection};
use super::{Algorithm, Call, Collective, Round, Schedule, Variant, algorithms};
use crate::settings::Collectives;

/// The built-in schedule of a call, and how far it has got. It has the same few words for any
/// number of ranks and bytes, and a copy of a fresh plan runs the call again.
///
/// ```
/// use rondo_core::schedule::{Call, Collective, Plan, Round, Schedule};
/// use rondo_core::settings::Collectives;
///
/// let mut call = Call::new(Collective::Allreduce, 0, 2);
/// (call.bytes, call.element) = (8, 8);
/// call.check()?;
/// let mut plan = Plan::select(&call, &Collectives::default());
/// assert_eq!(plan.scratch(&call), 0);
///
/// let mut round = Round::new();
/// assert!(plan.next(&call, &mut round));
/// assert_eq!(round[0].to_string(), "send input[0..8] to 1");
/// assert_eq!(round[1].to_string(), "output[0..8] = input[0..8] op (receive from 1)");
/// assert!(!plan.next(&call, &mut Round::new()));
/// # Ok::<(), rondo_core::schedule::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    choice: Selection,
    /// The number of the next round, or `FINISHED`.
    round: i64,
    /// See [`Script::unpacked`].
    unpacked: (u32, u64),
}

const FINISHED: i64 = -1;

impl Plan {
    /// Chooses an algorithm for a call that passes [`Call::check`], from values that are the same
    /// on all ranks. A setting that forces an algorithm which cannot apply is ignored.
    #[inline]
    pub fn select(call: &Call, settings: &Collectives) -> Self {
        let round = if call.bytes == 0 && is_empty_everywhere(call) { FINISHED } else { 0 };
        Self { choice: Selection::new(call, settings), round, unpacked: (0, 0) }
    }

    /// Says what [`Plan::select`] chooses and why, and which settings it has to ignore.
    pub fn explain(call: &Call, settings: &Collectives) -> impl fmt::Display {
        fmt::from_fn(|f| select::explain(call, settings, f))
    }

    /// What the call lacks for the algorithm that the settings force, if that has to be ignored.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    pub fn obstacle(call: &Call, settings: &Collectives) -> Option<&'static str> {
        select::unmet(call, settings)
    }

    /// The algorithm.
    pub fn algorithm(&self) -> Algorithm {
        self.choice.algorithm
    }

    /// The algorithm together with those of its levels, for the collective that it was chosen for.
    pub fn variant(&self, collective: Collective) -> Variant {
        let Selection { algorithm, inter, intra, .. } = self.choice;
        let levels = (algorithm == Algorithm::TwoLevel).then_some([inter, intra]);
        Variant { collective, algorithm, levels }
    }

    /// The k-nomial factors among nodes and inside one.
    #[doc(hidden)]
    pub fn factors(&self) -> [u32; 2] {
        [self.choice.inter_factor, self.choice.intra_factor].map(u32::from)
    }

    /// Runs the algorithm's code in search of one round.
    #[inline]
    fn run<'a>(&'a self, call: &'a Call, round: &'a mut Round, ahead: i64) -> Script<'a> {
        let unpacked = if ahead == DRY { (0, 0) } else { self.unpacked };
        let mut script =
            Script { call, choice: &self.choice, round, ahead, scratch: 0, merged: 0, unpacked };
        algorithms::run(&mut script);
        script
    }
}

/// Whether a rank with no bytes knows that no rank has anything to do.
fn is_empty_everywhere(call: &Call) -> bool {
    use Collective::*;
    call.remote_size == 0
        && !matches!(
            call.collective,
            Barrier | Gatherv | Scatterv | Allgatherv | Alltoallv | Neighbor
        )
}

impl Schedule for Plan {
    #[inline]
    fn scratch(&self, call: &Call) -> u64 {
        if self.round == FINISHED { 0 } else { self.run(call, &mut Round::new(), DRY).scratch }
    }

    #[inline]
    fn next(&mut self, call: &Call, round: &mut Round) -> bool {
        while self.round != FINISHED && round.is_empty() {
            // A run also steps over the later rounds, so it finds out whether this is the last.
            let Script { ahead, merged, unpacked, .. } = self.run(call, round, self.round);
            self.unpacked = unpacked;
            let done = 1 + i64::from(merged);
            self.round = if ahead < -done { self.round + done } else { FINISHED };
        }
        !round.is_empty()
    }
}
