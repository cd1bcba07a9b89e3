//! The supervisor's part in finding and reporting hangs.

use std::fs;
use std::io::{self, Write};

use super::{JobStage, Supervisor};
use crate::job::hang::{self, Answer, RankStatus, Reason};
use crate::job::launch::failure::JobFailure;
use crate::job::launch::server::Membership;

impl Supervisor<'_> {
    pub(super) fn send_query(&self, rank: usize) {
        let query = self.rounds.query();
        if query.full
            || self.launch.settings.job.deadlock_detection && self.stage == JobStage::Running
        {
            self.server.tell(rank, &query.emit());
        }
    }

    /// Returns the answers to the round before.
    pub(super) fn begin_round(&mut self, reason: Reason) -> Vec<Option<Answer>> {
        let answers = self.rounds.begin(reason);
        (0..self.size).for_each(|rank| self.send_query(rank));
        answers
    }

    /// Ends a job that has hung, once its ranks have said what they are doing.
    pub(super) fn inquire(&mut self, failure: JobFailure, reason: Reason) {
        (self.stage, self.deadline) = (JobStage::Inquiring, None);
        self.failure.get_or_insert(failure);
        self.begin_round(reason);
    }

    pub(super) fn end_round(&mut self) {
        let reason = self.rounds.reason();
        if reason == Reason::Routine
            && self.rounds.finds_deadlock()
            && self.stage == JobStage::Running
        {
            return self.inquire(JobFailure::Deadlock, Reason::Deadlock);
        }
        let answers = self.begin_round(Reason::Routine);
        match reason {
            Reason::Routine => {}
            Reason::Request => {
                let _ =
                    writeln!(io::stderr(), "rondo: the job is running{}", self.describe(answers));
            }
            Reason::Deadlock | Reason::Timeout if self.stage == JobStage::Inquiring => {
                self.report = self.describe(answers);
                self.terminate(libc::SIGTERM);
            }
            Reason::Deadlock | Reason::Timeout => {}
        }
    }

    fn describe(&self, answers: Vec<Option<Answer>>) -> String {
        let status = |(rank, answer): (usize, Option<Answer>)| {
            answer.map_or_else(
                || RankStatus::Silent(self.seen_from_outside(rank)),
                RankStatus::Answered,
            )
        };
        let ranks: Vec<_> = answers.into_iter().enumerate().map(status).collect();
        hang::report(&ranks, &self.launch.settings)
    }

    fn seen_from_outside(&self, rank: usize) -> &'static str {
        let Some(started) = self.ranks.get(rank) else { return "not started yet" };
        let process = self.server.process(rank).unwrap_or(started.process.child.id());
        match self.server.membership(rank) {
            _ if !self.lives(rank) => "exited",
            _ if is_stopped(process) => "stopped by a signal or a debugger",
            _ if self.server.waiting().contains(&rank) => "in MPI_Init",
            Membership::Absent => "running, and has not called MPI_Init",
            Membership::Joined => "running, and not waiting in MPI",
            Membership::Finalized => "running after MPI_Finalize",
        }
    }
}

fn is_stopped(process: libc::pid_t) -> bool {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    status.lines().any(|line| line.starts_with("State:") && line.contains("stop"))
}
