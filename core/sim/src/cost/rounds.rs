//! The timeline behind a prediction, and how it takes each rank through its rounds.
//!
//! A rank's clock says when its core is free. It runs ahead of the agenda through all that the rank
//! can do alone. Whatever ranks compete for is an event, so that they get it in the order of time.

use std::collections::BTreeMap;

use rondo_core::schedule::{Call, Round, Schedule, Step};

use super::agenda::Agenda;
use super::messages::{Event, Message};
use super::transfer::Job;
use super::{Counts, Prediction};

/// When a simulation gives up.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub steps: u64,
    pub nanoseconds: f64,
}

pub(super) enum Stop {
    TooLong,
    TooSlow,
    /// This rank waits for a message that is never sent, or names a rank that does not exist.
    Stuck(u32),
}

#[derive(Default)]
pub(super) struct RankState {
    pub clock: f64,
    /// The sends and receives of this round that have not ended, and the latest end of the others.
    pub pending: u32,
    round_end: f64,
    /// The sender of each receive that has no message yet, and whether the receive reduces.
    pub posted: Vec<(u32, bool)>,
    /// The messages that have no receive yet, by sender and then in the order sent.
    pub inbox: BTreeMap<(u32, u64), u32>,
    /// When it may take another cell.
    pub next_cell: f64,
    /// The classes of senders whose rings it polls, and when the word that all others set is free.
    pub watched: u64,
    pub word: f64,
    pub counts: Counts,
}

pub(super) struct Timeline<'a> {
    pub job: Job<'a>,
    ranks: Vec<RankState>,
    /// When each node's outgoing and incoming port are free.
    pub ports: Vec<[f64; 2]>,
    pub messages: Vec<Message<'a>>,
    /// The places in `messages` that can be used again.
    pub vacant: Vec<u32>,
    pub agenda: Agenda<(Event, u32)>,
    /// The ranks whose rounds have ended.
    ready: Vec<u32>,
    pub steps: u64,
    prediction: Prediction,
}

impl<'a> Timeline<'a> {
    /// Gives the counts of each rank too.
    pub fn run<S: Schedule>(
        job: Job<'a>,
        bounds: Bounds,
        make: impl Fn(&Call) -> S,
    ) -> Result<(Prediction, Vec<Counts>), Stop> {
        let mut timeline = Self {
            job,
            ranks: Vec::new(),
            ports: vec![
                [0.0; 2];
                job.ranks().map(|rank| job.node(rank) as usize + 1).max().unwrap_or(0)
            ],
            messages: Vec::new(),
            vacant: Vec::new(),
            agenda: Agenda::new(),
            ready: job.ranks().rev().collect(),
            steps: 0,
            prediction: Prediction::default(),
        };
        let mut schedules = Vec::new();
        for call in job.ranks().map(job.call) {
            let clock =
                if call.is_some_and(|call| job.is_run(&call)) { job.model.run } else { 0.0 };
            timeline.ranks.push(RankState { clock, ..RankState::default() });
            schedules.push(call.map(|call| make(&call)));
        }
        loop {
            while let Some(rank) = timeline.ready.pop() {
                let schedule = schedules[rank as usize].as_mut();
                if let Some((schedule, call)) = schedule.zip((job.call)(rank)) {
                    timeline.advance(rank, &call, schedule, bounds)?;
                }
            }
            match timeline.agenda.pop() {
                Some((now, _)) if now > bounds.nanoseconds => return Err(Stop::TooSlow),
                Some((now, (event, message))) => timeline.handle(now, event, message),
                None => return timeline.finish(),
            }
        }
    }

    pub fn rank(&mut self, rank: u32) -> &mut RankState {
        &mut self.ranks[rank as usize]
    }

    /// One of the sends and receives that a rank waits for ends at `time`.
    pub fn end_step(&mut self, rank: u32, time: f64) {
        let state = self.rank(rank);
        (state.pending, state.round_end) = (state.pending - 1, state.round_end.max(time));
        if state.pending == 0 {
            state.clock = state.clock.max(state.round_end);
            self.ready.push(rank);
        }
    }

    /// Starts rounds until one has to wait.
    fn advance(
        &mut self,
        rank: u32,
        call: &Call,
        schedule: &mut impl Schedule,
        bounds: Bounds,
    ) -> Result<(), Stop> {
        let mut round = Round::new();
        while self.rank(rank).pending == 0 && schedule.next(call, &mut round) {
            self.steps += u64::from(round.is_empty());
            round.iter().try_for_each(|&step| self.start(rank, call, step))?;
            round.clear();
            if self.steps > bounds.steps {
                return Err(Stop::TooLong);
            }
        }
        Ok(())
    }

    fn start(&mut self, rank: u32, call: &Call, step: Step) -> Result<(), Stop> {
        let job = self.job;
        let resolve = |peer| job.resolve(rank, peer).ok_or(Stop::Stuck(rank));
        self.steps += 1;
        match step {
            Step::Send { to, from, direct } => {
                let to = resolve(to)?;
                self.count_message(rank, to, from.len);
                self.send((rank, to), job.transfer((rank, to), from.len, direct), false);
            }
            Step::SendMany { to, from } => {
                let transfer = |to| job.transfer((rank, to), from.len, false);
                let readers = to.ranks(call).map(resolve).collect::<Result<Vec<_>, _>>()?;
                let sharing = readers.iter().filter(|&&to| transfer(to).can_repeat()).count();
                let mut is_written = false;
                for to in readers {
                    let mut transfer = transfer(to);
                    if transfer.can_repeat() {
                        transfer.readers = sharing as u32;
                    }
                    self.count_message(rank, to, from.len);
                    self.send((rank, to), transfer, is_written && transfer.can_repeat());
                    (is_written, self.steps) = (transfer.can_repeat(), self.steps + 1);
                }
            }
            Step::Recv { from, into } | Step::RecvReduce { from, into, .. } => {
                let from = resolve(from)?;
                if job.is_run(call) || !job.transfer((from, rank), into.len, false).is_short() {
                    self.rank(rank).clock += job.model.request;
                }
                self.post((from, rank), matches!(step, Step::RecvReduce { .. }));
            }
            _ => self.rank(rank).clock += job.local(step).unwrap_or(0.0),
        }
        Ok(())
    }

    fn count_message(&mut self, from: u32, to: u32, len: u64) {
        let (Prediction { intra, inter, .. }, job) = (&mut self.prediction, self.job);
        let traffic = if job.node(from) == job.node(to) { intra } else { inter };
        traffic.messages += 1;
        traffic.bytes += u128::from(len);
    }

    fn finish(self) -> Result<(Prediction, Vec<Counts>), Stop> {
        let (ranks, mut prediction) = (self.ranks, self.prediction);
        // Ranks that wait to send are mostly stuck because some receiver is.
        let receiver = ranks.iter().position(|state| !state.posted.is_empty());
        if let Some(rank) = receiver.or_else(|| ranks.iter().position(|state| state.pending != 0)) {
            return Err(Stop::Stuck(rank as u32));
        }
        for RankState { clock, counts, .. } in &ranks {
            let Prediction { nanoseconds, most, .. } = &mut prediction;
            *nanoseconds = nanoseconds.max(*clock);
            most.packets = most.packets.max(counts.packets);
            most.fences = most.fences.max(counts.fences);
            most.written = most.written.max(counts.written);
        }
        Ok((prediction, ranks.iter().map(|state| state.counts).collect()))
    }
}
