//! The launcher's event loop: it starts the ranks, notices the first failure, and ends the job.

mod ending;
mod queries;
mod spawning;
mod world;

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::os::unix::net::UnixListener;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use libc::pid_t;

use self::world::{StartedRank, World};
use super::failure::{JobFailure, with_lost_output};
use super::group::{self, Lifeline};
use super::relay::{OutputRelay, Relayed};
use super::server::{Membership, Notification};
use super::signals::Signals;
use super::spawn::Spawner;
use super::{JobOutcome, Launch};
use crate::job::error::{Cannot, JobError};
use crate::job::hang::Rounds;
use crate::job::os::poller::Poller;
use crate::job::os::socket;

/// How often processes are checked whose end the kernel cannot announce.
const REAP_INTERVAL: Duration = Duration::from_millis(10);

/// A world is named by the number of its rank 0.
#[derive(Clone, Copy)]
enum LauncherEvent {
    Caller(usize),
    /// In a world, on a connection.
    Request(usize, usize),
    Order(usize),
    /// In a world, of a rank.
    Exit(usize, usize),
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

pub(super) struct Supervisor {
    launch: Launch,
    poller: Poller<LauncherEvent>,
    /// The first is never removed.
    worlds: BTreeMap<usize, World>,
    /// How many ranks and how many worlds there have been.
    next_number: usize,
    spawned: usize,
    relay: Option<OutputRelay>,
    /// The files that the ranks' output has gone to.
    files: HashSet<PathBuf>,
    signals: Option<Signals>,
    stage: JobStage,
    deadline: Option<Instant>,
    failure: Option<JobFailure>,
    rounds: Rounds,
    /// What the ranks were doing when the job hung.
    report: String,
}

impl Supervisor {
    /// Without a spawner, the first world is the calling process, which joins as its rank 0.
    pub fn new(
        launch: Launch,
        listener: UnixListener,
        spawner: Option<Spawner>,
    ) -> Result<Self, JobError> {
        let set_up = || {
            let mut poller = Poller::new()?;
            let signals =
                (!launch.embedded && spawner.is_some()).then(Signals::take).transpose()?;
            signals.iter().try_for_each(|signals| poller.add(signals, LauncherEvent::Signal))?;
            let relayed = launch.embedded || launch.settings.job.label_output;
            let mut supervisor = Self {
                poller,
                worlds: BTreeMap::new(),
                next_number: 0,
                spawned: 0,
                relay: relayed.then(|| OutputRelay::start(launch.embedded)).transpose()?,
                files: HashSet::new(),
                signals,
                stage: JobStage::Running,
                deadline: launch.settings.job.timeout.map(|limit| Instant::now() + limit),
                failure: None,
                rounds: Rounds::default(),
                report: String::new(),
                launch,
            };
            supervisor.add_world(listener, spawner).and(Ok(supervisor))
        };
        set_up().cannot("set up the launcher")
    }

    pub fn run(mut self) -> Result<JobOutcome, JobError> {
        while self.has_work() {
            self.start_next()?;
            self.turn().cannot("watch the ranks")?;
        }
        let explained = self.failure.take().map(|failure| {
            failure.explain(|number| {
                let (world, rank) = self.locate(number);
                (world.name(rank), world.end(rank))
            })
        });
        let mut explained = explained.map(|(status, failure)| (status, failure + &self.report));
        let first = &self.worlds[&0];
        let joined =
            first.numbers.clone().any(|rank| first.server.membership(rank) != Membership::Absent);
        // What the ranks left behind dies here, and the launcher can be interrupted again.
        drop((self.worlds, self.signals));
        let relayed =
            self.relay.map(OutputRelay::finish).transpose().cannot("pass on the output")?;
        let Relayed { captured, lost } = relayed.unwrap_or_default();
        if let Some(lost) = lost {
            explained = Some(with_lost_output(explained, lost));
        }
        let (status, failure) = explained.unzip();
        Ok(JobOutcome { status: status.unwrap_or(0), failure, joined, output: captured })
    }

    fn has_work(&self) -> bool {
        let is_wanted = |world: &World| match self.stage {
            JobStage::Running => world.is_starting() || world.is_host,
            JobStage::Inquiring => world.is_host,
            _ => false,
        };
        self.worlds.values().any(|it| is_wanted(it) || it.has_life(self.stage == JobStage::Killed))
    }

    /// The world of the rank with this number, which must not have been removed, and its rank there.
    fn locate(&self, number: usize) -> (&World, usize) {
        let (first, world) = self.worlds.range(..=number).next_back().expect("world 0 stays");
        (world, number - first)
    }

    fn is_starting(&self) -> bool {
        self.stage == JobStage::Running && self.worlds.values().any(World::is_starting)
    }

    fn start_next(&mut self) -> Result<(), JobError> {
        let mut starting = self.worlds.iter_mut().filter(|_| self.stage == JobStage::Running);
        let Some((&first, world)) = starting.find(|(_, world)| world.is_starting()) else {
            return Ok(());
        };
        let rank = world.ranks.len();
        let name = match world.serial {
            0 => rank.to_string(),
            serial => format!("{serial}.{rank}"),
        };
        let label = if self.launch.settings.job.label_output {
            format!("[{name}] ")
        } else {
            String::new()
        };
        let is_reader = world.serial == 0 && self.launch.setup.reader == Some(rank as u32);
        let reads = is_reader && !self.launch.embedded;
        let output = self.relay.as_mut().map(|relay| (relay, &*label));
        let Some(spawner) = &world.spawner else { return Ok(()) };
        let files = self.launch.setup.open(&name, &mut self.files);
        let process = files.and_then(|files| spawner.spawn(rank, reads, files, output));
        let started = process.and_then(|process| {
            if let Some(ended) = &process.ended {
                self.poller
                    .add_for_changes(ended, LauncherEvent::Exit(first, rank))
                    .cannot("watch a rank")?;
            }
            world.ranks.push(StartedRank { process, exit: None, unprompted: false, joined: None });
            Ok(())
        });
        started.or_else(|error| {
            self.refuse_order(first, |_| error.to_string()).then_some(()).ok_or(error)
        })
    }

    /// Waits for events or a deadline, and acts on them.
    fn turn(&mut self) -> io::Result<()> {
        let unannounced: Vec<_> = (self.worlds.iter())
            .flat_map(|(&first, world)| world.ranks.iter().enumerate().map(move |it| (first, it)))
            .filter(|(_, (_, started))| started.exit.is_none() && started.process.ended.is_none())
            .map(|(first, (rank, _))| LauncherEvent::Exit(first, rank))
            .collect();
        let reaping = unannounced.first().map(|_| REAP_INTERVAL);
        let wake = (self.is_starting().then_some(Duration::ZERO).or(reaping))
            .map(|pause| Instant::now() + pause)
            .into_iter()
            .chain(self.deadline)
            .chain(self.rounds.deadline())
            .min();
        for event in self.poller.wait(wake)?.into_iter().chain(unannounced) {
            match event {
                LauncherEvent::Caller(first) => self.admit(first)?,
                LauncherEvent::Request(first, connection) => self.serve(first, connection)?,
                LauncherEvent::Order(first) => self.hear_order(first),
                LauncherEvent::Exit(first, rank) => self.reap(first, rank)?,
                LauncherEvent::Signal => self.forward_signals(),
            }
        }
        let is_killed = self.stage == JobStage::Killed;
        let missed = self.worlds.iter().find_map(|(first, world)| {
            let awaited = if world.server.waiting().is_empty() { 0 } else { world.ranks.len() };
            (0..awaited).find(|rank| !world.lives(*rank, is_killed)).map(|rank| first + rank)
        });
        missed.into_iter().for_each(|number| self.fail(JobFailure::Ended(number)));
        self.remove_ended_worlds();
        if self.rounds.is_over() {
            self.end_round();
        }
        if self.deadline.is_some_and(|deadline| deadline <= Instant::now()) {
            self.expire();
        }
        Ok(())
    }

    fn admit(&mut self, first: usize) -> io::Result<()> {
        let Some(world) = self.worlds.get_mut(&first) else { return Ok(()) };
        match socket::accept(&world.listener) {
            Ok((stream, process)) => {
                // A rank that never reads must not hold up the launcher.
                stream.set_nonblocking(true)?;
                self.poller.add_for_changes(
                    &stream,
                    LauncherEvent::Request(first, world.server.next_connection()),
                )?;
                let connection = world.server.admit(stream, process);
                self.serve(first, connection)
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn serve(&mut self, first: usize, connection: usize) -> io::Result<()> {
        while let Some(world) = self.worlds.get_mut(&first)
            && let Some((rank, notification)) = world.server.serve(connection)
        {
            let number = first + rank;
            match notification {
                Notification::Joined(process) => {
                    // A wrapper may have moved it out of reach of the signal that ends the job.
                    if self.stage == JobStage::Terminating
                        && world.ranks.get(rank).is_some_and(|started| started.joined.is_none())
                    {
                        group::of(process).inspect(|group| group::signal(*group, libc::SIGTERM));
                    }
                    world.ranks.get_mut(rank).map_or(Ok(()), |started| adopt(started, process))?;
                    self.rounds.forget(number);
                    self.send_query(number);
                }
                Notification::Answered(round, state) => self.rounds.record(number, round, state),
                Notification::Ordered(order, programs) => self.take_order(order, programs),
                Notification::Aborted { status, panicked } => {
                    self.fail(JobFailure::Aborted { number, status, panicked });
                }
                Notification::Lost if world.is_host => {
                    world.is_host = false;
                    self.rounds.note_exit(number);
                }
                Notification::Lost => self.fail(JobFailure::Ended(number)),
            }
        }
        Ok(())
    }

    fn reap(&mut self, first: usize, rank: usize) -> io::Result<()> {
        let Some(world) = self.worlds.get_mut(&first) else { return Ok(()) };
        let entry = &mut world.ranks[rank];
        let Some(exit) = entry.process.child.try_wait()?.filter(|_| entry.exit.is_none()) else {
            return Ok(());
        };
        (entry.exit, entry.unprompted) = (Some(exit), self.stage < JobStage::Terminating);
        entry.process.ended = None;
        // Its last words may be an abort.
        world.server.connection(rank).map_or(Ok(()), |connection| self.serve(first, connection))?;
        let Some(world) = self.worlds.get_mut(&first) else { return Ok(()) };
        let (number, membership) = (first + rank, world.server.membership(rank));
        if membership == Membership::Finalized {
            self.rounds.note_exit(number);
        }
        let own_process = world.server.process(rank) == Some(world.ranks[rank].process.child.id());
        match membership {
            // The spawn would wait for it in vain.
            Membership::Absent if world.order.is_some() => self.fail(JobFailure::Ended(number)),
            Membership::Finalized if world.is_on_order() != Some(false) => {
                self.fail(JobFailure::Ended(number));
            }
            _ if exit.success() && !own_process => {}
            // No rank depends on this one any longer, so the others may finish their work.
            Membership::Finalized if exit.signal().is_none() => {
                self.failure.get_or_insert(JobFailure::Ended(number));
            }
            _ => self.fail(JobFailure::Ended(number)),
        }
        Ok(())
    }
}

/// Ties a rank to the launcher if a wrapper such as `timeout` has moved it to another group.
fn adopt(started: &mut StartedRank, joined: pid_t) -> io::Result<()> {
    if started.joined.replace(joined) != Some(joined)
        && let Some(group) = group::of(joined).filter(|group| *group != started.process.child.id())
    {
        let lifeline = Lifeline::new()?;
        // This fails only if the group has ended.
        let _ = lifeline.tie(group);
        started.process.lifelines.push(lifeline);
    }
    Ok(())
}
