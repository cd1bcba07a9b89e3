//! The supervisor's part in finding and reporting hangs.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};

use super::world::World;
use super::{JobStage, Supervisor};
use crate::job::UNWATCHED;
use crate::job::hang::{self, Answer, RankStatus, Reason};
use crate::job::launch::failure::JobFailure;
use crate::job::launch::server::Membership;

impl Supervisor {
    pub(super) fn send_query(&self, number: usize) {
        let query = self.rounds.query();
        if query.full
            || self.launch.settings.job.deadlock_detection && self.stage == JobStage::Running
        {
            let (world, rank) = self.locate(number);
            world.server.tell(rank, &query.emit());
        }
    }

    /// Returns the answers to the round before.
    pub(super) fn begin_round(&mut self, reason: Reason) -> BTreeMap<usize, Option<Answer>> {
        let answers = self.rounds.begin(reason);
        answers.keys().for_each(|number| self.send_query(*number));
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

    /// In a report, the ranks of spawned jobs are numbered on from those of the first.
    fn describe(&self, mut answers: BTreeMap<usize, Option<Answer>>) -> String {
        let numbers: Vec<_> =
            self.worlds.values().flat_map(|world| world.numbers.clone()).collect();
        let place = |number: u32| {
            numbers.binary_search(&(number as usize)).map_or(UNWATCHED, |it| it as u32)
        };
        let status = |number: &usize| match answers.remove(number).flatten() {
            Some(answer) => RankStatus::Answered(answer.renumbered(place)),
            None => RankStatus::Silent(self.seen_from_outside(self.locate(*number))),
        };
        let ranks: Vec<_> = numbers.iter().map(status).collect();
        let legend = self.worlds.values().filter_map(|world| {
            let first = place(world.numbers.start as u32) as usize;
            let ranks = hang::list(&Vec::from_iter(first..first + world.numbers.len()));
            Some(format!("\nIn this report, {} is {ranks}.", world.title(0)?))
        });
        legend.collect::<String>() + &hang::report(&ranks, &self.launch.settings)
    }

    fn seen_from_outside(&self, (world, rank): (&World, usize)) -> &'static str {
        let Some(started) = world.ranks.get(rank) else {
            return if world.spawner.is_some() {
                "not started yet"
            } else {
                "running, and not waiting in MPI"
            };
        };
        let process = world.server.process(rank).unwrap_or(started.process.child.id());
        match world.server.membership(rank) {
            _ if !world.lives(rank, self.stage == JobStage::Killed) => "exited",
            _ if is_stopped(process) => "stopped by a signal or a debugger",
            _ if world.server.waiting().contains(&rank) => "in MPI_Init",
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
