//! The launcher's event loop: it starts the ranks, notices the first failure, and ends the job.

mod ending;
mod queries;

use std::io;
use std::os::unix::net::UnixListener;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use libc::pid_t;

use super::failure::{JobFailure, with_lost_output};
use super::group::{self, Lifeline};
use super::relay::{OutputRelay, Relayed};
use super::server::{Membership, Notification, Server};
use super::signals::Signals;
use super::spawn::{RankProcess, Spawner};
use super::{JobOutcome, Launch};
use crate::job::error::{Cannot, JobError};
use crate::job::hang::Rounds;
use crate::job::os::poller::Poller;
use crate::job::os::socket;

/// How often processes are checked whose end the kernel cannot announce.
const REAP_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Clone, Copy)]
enum LauncherEvent {
    Caller,
    Request(usize),
    Exit(usize),
    Signal,
}

/// Each stage but the last gives way to the next at its deadline.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum JobStage {
    Running,
    /// The job has hung, and the ranks are asked what they do. It lasts as long as that round.
    Inquiring,
    Lingering,
    Terminating,
    Killed,
}

struct StartedRank {
    process: RankProcess,
    /// How the process ended.
    exit: Option<ExitStatus>,
    /// Whether it ended before the launcher sent it a signal to.
    unprompted: bool,
    /// The process that last joined as this rank. It joins anew each time that it starts MPI.
    joined: Option<pid_t>,
}

pub(super) struct Supervisor<'a> {
    launch: &'a Launch,
    size: usize,
    spawner: Spawner<'a>,
    listener: UnixListener,
    poller: Poller<LauncherEvent>,
    server: Server,
    /// Those that have been started.
    ranks: Vec<StartedRank>,
    relay: Option<OutputRelay>,
    signals: Option<Signals>,
    stage: JobStage,
    deadline: Option<Instant>,
    failure: Option<JobFailure>,
    rounds: Rounds,
    /// What the ranks were doing when the job hung.
    report: String,
}

impl<'a> Supervisor<'a> {
    pub fn new(launch: &'a Launch, size: u32) -> Result<Self, JobError> {
        let (listener, port) = socket::listen().cannot("listen for the ranks")?;
        let spawner = Spawner::new(launch, size, &port)?;
        let set_up = || {
            let mut poller = Poller::new()?;
            listener.set_nonblocking(true)?;
            poller.add(&listener, LauncherEvent::Caller)?;
            let signals = (!launch.embedded).then(Signals::take).transpose()?;
            signals.iter().try_for_each(|signals| poller.add(signals, LauncherEvent::Signal))?;
            let relayed = launch.embedded || launch.settings.job.label_output;
            Ok((poller, signals, relayed.then(|| OutputRelay::start(launch.embedded)).transpose()?))
        };
        let (poller, signals, relay) = set_up().cannot("set up the launcher")?;
        Ok(Self {
            launch,
            size: size as usize,
            server: Server::new(spawner.programs()),
            spawner,
            listener,
            poller,
            ranks: Vec::new(),
            relay,
            signals,
            stage: JobStage::Running,
            deadline: launch.settings.job.timeout.map(|limit| Instant::now() + limit),
            failure: None,
            rounds: Rounds::new(size as usize),
            report: String::new(),
        })
    }

    pub fn run(mut self) -> Result<JobOutcome, JobError> {
        while self.starting() || (0..self.ranks.len()).any(|rank| self.lives(rank)) {
            if self.starting() {
                self.start_next()?;
            }
            self.turn().cannot("watch the ranks")?;
        }
        let end = |rank: usize| {
            (
                self.server.membership(rank),
                self.ranks[rank].exit.filter(|_| self.ranks[rank].unprompted),
            )
        };
        let explained = self.failure.take().map(|failure| failure.explain(end));
        let mut explained = explained.map(|(status, failure)| (status, failure + &self.report));
        let joined = (0..self.size).any(|rank| self.server.membership(rank) != Membership::Absent);
        // What the ranks left behind dies here, and the launcher can be interrupted again.
        drop((self.ranks, self.signals));
        let relayed =
            self.relay.map(OutputRelay::finish).transpose().cannot("pass on the output")?;
        let Relayed { captured, lost } = relayed.unwrap_or_default();
        if let Some(lost) = lost {
            explained = Some(with_lost_output(explained, lost));
        }
        let (status, failure) = explained.unzip();
        Ok(JobOutcome { status: status.unwrap_or(0), failure, joined, output: captured })
    }

    fn starting(&self) -> bool {
        self.stage == JobStage::Running && self.ranks.len() < self.size
    }

    /// A rank may outlive its wrapper. Once killed it is not waited for, because a daemon that it
    /// has forked may hold its connection open.
    fn lives(&self, rank: usize) -> bool {
        self.ranks[rank].exit.is_none()
            || self.stage != JobStage::Killed && self.server.connection(rank).is_some()
    }

    fn start_next(&mut self) -> Result<(), JobError> {
        let rank = self.ranks.len();
        let process = self.spawner.spawn(rank, self.relay.as_mut())?;
        if let Some(ended) = &process.ended {
            self.poller.add(ended, LauncherEvent::Exit(rank)).cannot("watch a rank")?;
        }
        self.ranks.push(StartedRank { process, exit: None, unprompted: false, joined: None });
        Ok(())
    }

    /// Waits for events or a deadline, and acts on them.
    fn turn(&mut self) -> io::Result<()> {
        let unannounced = |rank: &StartedRank| rank.exit.is_none() && rank.process.ended.is_none();
        let must_reap = self.ranks.iter().any(unannounced);
        let pause =
            self.starting().then_some(Duration::ZERO).or(must_reap.then_some(REAP_INTERVAL));
        let wake = pause
            .map(|pause| Instant::now() + pause)
            .into_iter()
            .chain(self.deadline)
            .chain(self.rounds.deadline())
            .min();
        for event in self.poller.wait(wake)? {
            match event {
                LauncherEvent::Caller => self.admit()?,
                LauncherEvent::Request(connection) => self.serve(connection)?,
                LauncherEvent::Exit(rank) => self.reap(rank)?,
                LauncherEvent::Signal => self.forward_signals(),
            }
        }
        if must_reap {
            (0..self.ranks.len()).try_for_each(|rank| self.reap(rank))?;
        }
        if !self.server.waiting().is_empty()
            && let Some(rank) = (0..self.ranks.len()).find(|rank| !self.lives(*rank))
        {
            self.fail(JobFailure::Ended(rank));
        }
        if self.rounds.is_over() {
            self.end_round();
        }
        if self.deadline.is_some_and(|deadline| deadline <= Instant::now()) {
            self.expire();
        }
        Ok(())
    }

    fn admit(&mut self) -> io::Result<()> {
        match socket::accept(&self.listener) {
            Ok((stream, process)) => {
                // A rank that never reads must not hold up the launcher.
                stream.set_nonblocking(true)?;
                self.poller.add(&stream, LauncherEvent::Request(self.server.next_connection()))?;
                let connection = self.server.admit(stream, process);
                self.serve(connection)
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn serve(&mut self, connection: usize) -> io::Result<()> {
        while let Some((rank, notification)) = self.server.serve(connection) {
            match notification {
                Notification::Joined(process) => {
                    self.adopt(rank, process)?;
                    self.rounds.forget(rank);
                    self.send_query(rank);
                }
                Notification::Answered(round, state) => self.rounds.record(rank, round, state),
                Notification::Aborted { status, panicked } => {
                    self.fail(JobFailure::Aborted { rank, status, panicked });
                }
                Notification::Lost => self.fail(JobFailure::Ended(rank)),
            }
        }
        Ok(())
    }

    /// Ties a rank to the launcher if a wrapper such as `timeout` has moved it to another group.
    fn adopt(&mut self, rank: usize, joined: pid_t) -> io::Result<()> {
        if let Some(StartedRank { process, joined: last, .. }) = self.ranks.get_mut(rank)
            && last.replace(joined) != Some(joined)
            && let Some(group) = group::of(joined).filter(|group| *group != process.child.id())
        {
            let lifeline = Lifeline::new()?;
            // This fails only if the group has ended.
            let _ = lifeline.tie(group);
            process.lifelines.push(lifeline);
        }
        Ok(())
    }

    fn reap(&mut self, rank: usize) -> io::Result<()> {
        let entry = &mut self.ranks[rank];
        let Some(exit) = entry.process.child.try_wait()?.filter(|_| entry.exit.is_none()) else {
            return Ok(());
        };
        (entry.exit, entry.unprompted) = (Some(exit), self.stage < JobStage::Terminating);
        entry.process.ended = None;
        // Its last words may be an abort.
        self.server.connection(rank).map_or(Ok(()), |connection| self.serve(connection))?;
        if self.server.membership(rank) == Membership::Finalized {
            self.rounds.note_exit(rank);
        }
        let own_process = self.server.process(rank) == Some(self.ranks[rank].process.child.id());
        match self.server.membership(rank) {
            _ if exit.success() && !own_process => {}
            // No rank depends on this one any longer, so the others may finish their work.
            Membership::Finalized if exit.signal().is_none() => {
                self.failure.get_or_insert(JobFailure::Ended(rank));
            }
            _ => self.fail(JobFailure::Ended(rank)),
        }
        Ok(())
    }
}
