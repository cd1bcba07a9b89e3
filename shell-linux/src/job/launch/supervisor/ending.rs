//! Signals to the launcher, and the steps by which it ends a job.

use std::time::{Duration, Instant};

use libc::c_int;

use super::{Stage, Supervisor};
use crate::job::hang::Occasion;
use crate::job::launch::failure::Failure;
use crate::job::launch::group;
use crate::job::launch::signals::{self, Signals};

/// How long the other ranks run on after a failure. When all ranks meet the same error, the one
/// that prints it is often not the first to exit.
const LINGER: Duration = Duration::from_millis(150);

impl Supervisor<'_> {
    pub(super) fn forward_signals(&mut self) {
        while let Some(signal) = self.signals.as_ref().and_then(Signals::next) {
            match signal {
                libc::SIGHUP | libc::SIGINT | libc::SIGTERM if self.stage < Stage::Terminating => {
                    self.failure.get_or_insert(Failure::Signalled(signal));
                    self.terminate(signal);
                }
                libc::SIGINT => self.kill(),
                libc::SIGTSTP => {
                    self.signal_ranks(libc::SIGSTOP);
                    signals::suspend();
                }
                libc::SIGQUIT if self.rounds.occasion() == Occasion::Routine => {
                    self.begin_round(Occasion::Request);
                }
                libc::SIGPIPE | libc::SIGQUIT => {}
                _ => self.signal_ranks(signal),
            }
        }
    }

    fn signal_ranks(&self, signal: c_int) {
        for (index, rank) in self.ranks.iter().enumerate() {
            let started = rank.exit.is_none().then_some(rank.process.child.id());
            let joined = self.server.process(index).and_then(group::of);
            let groups = started.into_iter().chain(joined.filter(|group| Some(*group) != started));
            groups.for_each(|group| group::signal(group, signal));
        }
    }

    pub(super) fn fail(&mut self, failure: Failure) {
        self.failure.get_or_insert(failure);
        if self.stage == Stage::Running {
            (self.stage, self.deadline) = (Stage::Lingering, Some(Instant::now() + LINGER));
        }
    }

    pub(super) fn expire(&mut self) {
        match self.stage {
            Stage::Running => {
                let limit = self.launch.settings.job.timeout.unwrap_or_default();
                self.inquire(Failure::TimedOut(limit), Occasion::Timeout);
            }
            Stage::Inquiring | Stage::Lingering => self.terminate(libc::SIGTERM),
            Stage::Terminating | Stage::Killed => self.kill(),
        }
    }

    pub(super) fn terminate(&mut self, signal: c_int) {
        self.signal_ranks(signal);
        // A stopped rank can only act on the signal once it runs.
        self.signal_ranks(libc::SIGCONT);
        self.stage = Stage::Terminating;
        self.deadline = Some(Instant::now() + self.launch.settings.job.kill_delay);
    }

    fn kill(&mut self) {
        self.signal_ranks(libc::SIGKILL);
        (self.stage, self.deadline) = (Stage::Killed, None);
    }
}
