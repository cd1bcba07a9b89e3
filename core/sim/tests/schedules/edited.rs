//! Schedules that are written out, so that a test can damage them.

use rondo_core::schedule::{Call, Plan, Round, Schedule, Step};
use rondo_core::settings::Collectives;
use rondo_sim::cost::rounds;

pub struct Edited {
    pub scratch: u64,
    pub rounds: Vec<Vec<Step>>,
}

impl Edited {
    pub fn of(call: &Call, settings: &Collectives) -> Self {
        let plan = Plan::select(call, settings);
        let rounds = rounds(call, plan).map(|round| round.to_vec()).collect();
        Self { scratch: plan.scratch(call), rounds }
    }

    pub fn steps(&mut self) -> impl Iterator<Item = &mut Step> {
        self.rounds.iter_mut().flatten()
    }
}

impl Schedule for Edited {
    fn scratch(&self, _: &Call) -> u64 {
        self.scratch
    }

    fn next(&mut self, _: &Call, round: &mut Round) -> bool {
        let more = !self.rounds.is_empty();
        if more {
            round.extend(self.rounds.remove(0));
        }
        more
    }
}
