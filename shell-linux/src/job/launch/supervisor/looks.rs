//! The supervisor's part in finding and reporting hangs.

use std::fs;
use std::io::{self, Write};

use super::{Stage, Supervisor};
use crate::job::hang::{self, Occasion, Standing, State};
use crate::job::launch::failure::Failure;
use crate::job::launch::server::Phase;

impl Supervisor<'_> {
    pub(super) fn look_at(&self, rank: usize) {
        let look = self.rounds.look();
        if look.full || self.launch.settings.job.deadlock_detection && self.stage == Stage::Running
        {
            self.server.tell(rank, &look.emit());
        }
    }

    /// Returns the answers to the round before.
    pub(super) fn begin_round(&mut self, occasion: Occasion) -> Vec<Option<State>> {
        let answers = self.rounds.begin(occasion);
        (0..self.size).for_each(|rank| self.look_at(rank));
        answers
    }

    /// Ends a job that has hung, once its ranks have said what they are doing.
    pub(super) fn inquire(&mut self, failure: Failure, occasion: Occasion) {
        (self.stage, self.deadline) = (Stage::Inquiring, None);
        self.failure.get_or_insert(failure);
        self.begin_round(occasion);
    }

    pub(super) fn end_round(&mut self) {
        let occasion = self.rounds.occasion();
        if occasion == Occasion::Routine
            && self.rounds.finds_deadlock()
            && self.stage == Stage::Running
        {
            return self.inquire(Failure::Deadlock, Occasion::Deadlock);
        }
        let answers = self.begin_round(Occasion::Routine);
        match occasion {
            Occasion::Routine => {}
            Occasion::Request => {
                let _ =
                    writeln!(io::stderr(), "rondo: the job is running{}", self.describe(answers));
            }
            Occasion::Deadlock | Occasion::Timeout if self.stage == Stage::Inquiring => {
                self.report = self.describe(answers);
                self.terminate(libc::SIGTERM);
            }
            Occasion::Deadlock | Occasion::Timeout => {}
        }
    }

    fn describe(&self, answers: Vec<Option<State>>) -> String {
        let standing = |(rank, answer): (usize, Option<State>)| {
            answer
                .map_or_else(|| Standing::Silent(self.seen_from_outside(rank)), Standing::Answered)
        };
        let ranks: Vec<_> = answers.into_iter().enumerate().map(standing).collect();
        hang::report(&ranks, &self.launch.settings)
    }

    fn seen_from_outside(&self, rank: usize) -> &'static str {
        let Some(started) = self.ranks.get(rank) else { return "not started yet" };
        let process = self.server.process(rank).unwrap_or(started.process.child.id());
        match self.server.phase(rank) {
            _ if !self.lives(rank) => "exited",
            _ if is_stopped(process) => "stopped by a signal or a debugger",
            _ if self.server.waiting().contains(&rank) => "in MPI_Init",
            Phase::Absent => "running, and has not called MPI_Init",
            Phase::Joined => "running, and not waiting in MPI",
            Phase::Finalized => "running after MPI_Finalize",
        }
    }
}

fn is_stopped(process: libc::pid_t) -> bool {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    status.lines().any(|line| line.starts_with("State:") && line.contains("stop"))
}
