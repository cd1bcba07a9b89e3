//! Signals to the launcher, and the steps by which it ends a job.

use std::time::{Duration, Instant};

use libc::c_int;

use super::{JobStage, Supervisor};
use crate::job::hang::Reason;
use crate::job::launch::failure::JobFailure;
use crate::job::launch::group;
use crate::job::launch::signals::{self, Signals};

/// How long the other ranks run on after a failure. When all ranks meet the same error, the one
/// that prints it is often not the first to exit.
const LINGER: Duration = Duration::from_millis(150);

impl Supervisor {
    pub(super) fn forward_signals(&mut self) {
        while let Some(signal) = self.signals.as_ref().and_then(Signals::next) {
            match signal {
                libc::SIGHUP | libc::SIGINT | libc::SIGTERM
                    if self.stage < JobStage::Terminating =>
                {
                    self.failure.get_or_insert(JobFailure::Signalled(signal));
                    self.terminate(signal);
                    if signal != libc::SIGINT {
                        // A batch system warns in this way, and the ranks may write a checkpoint.
                        let end = Instant::now() + self.launch.settings.job.grace_period;
                        self.deadline = self.deadline.max(Some(end));
                    }
                }
                libc::SIGINT => self.kill(),
                libc::SIGTSTP => {
                    self.signal_ranks(libc::SIGSTOP);
                    signals::suspend();
                }
                libc::SIGQUIT if self.rounds.reason() == Reason::Routine => {
                    self.begin_round(Reason::Request);
                }
                libc::SIGPIPE | libc::SIGQUIT => {}
                _ => self.signal_ranks(signal),
            }
        }
    }

    fn signal_ranks(&self, signal: c_int) {
        for world in self.worlds.values() {
            for (index, rank) in world.ranks.iter().enumerate() {
                let started = rank.exit.is_none().then_some(rank.process.child.id());
                let joined = world.server.process(index).and_then(group::of);
                let groups = started.into_iter().chain(joined.filter(|it| Some(*it) != started));
                groups.for_each(|group| group::signal(group, signal));
            }
        }
    }

    pub(super) fn fail(&mut self, failure: JobFailure) {
        if let Some(number) = failure.culprit() {
            let rank = self.locate(number).1;
            if self.refuse_order(number - rank, |world| {
                failure.explain_at_start(&world.name(rank), world.end(rank).1)
            }) {
                return;
            }
        }
        self.failure.get_or_insert(failure);
        if self.stage == JobStage::Running {
            (self.stage, self.deadline) = (JobStage::Lingering, Some(Instant::now() + LINGER));
        }
    }

    pub(super) fn expire(&mut self) {
        match self.stage {
            JobStage::Running => {
                let limit = self.launch.settings.job.timeout.unwrap_or_default();
                self.inquire(JobFailure::TimedOut(limit), Reason::Timeout);
            }
            JobStage::Inquiring | JobStage::Lingering => self.terminate(libc::SIGTERM),
            JobStage::Terminating | JobStage::Killed => self.kill(),
        }
    }

    pub(super) fn terminate(&mut self, signal: c_int) {
        self.signal_ranks(signal);
        // A stopped rank can only act on the signal once it runs.
        self.signal_ranks(libc::SIGCONT);
        self.stage = JobStage::Terminating;
        self.deadline = Some(Instant::now() + self.launch.settings.job.kill_delay);
    }

    fn kill(&mut self) {
        self.signal_ranks(libc::SIGKILL);
        (self.stage, self.deadline) = (JobStage::Killed, None);
    }
}
