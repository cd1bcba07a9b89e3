//! The discrete-event timeline behind a prediction. Ranks act in the order of their clocks, so
//! that they queue fairly for their node's ports.

use std::collections::BTreeMap;

use rondo_core::schedule::{Call, Round, Schedule, Step};

use super::agenda::Agenda;
use super::{Error, Link, MAX_SIMULATED_STEPS, Model, Prediction};
use crate::case::Calls;
use crate::verify::lockstep::peers;

#[derive(Default)]
struct RankState {
    clock: f64,
    /// When its port inside the node is free.
    port: f64,
    /// When the last byte of this round's sends has left.
    drained: f64,
    /// The receives left in this round, the next one last.
    receives: Vec<Receive>,
    /// Whether the next receive has no message yet.
    blocked: bool,
    /// When each unreceived message starts to arrive, by sender and then in the order sent.
    inbox: BTreeMap<(u32, u32), f64>,
}

#[derive(Clone, Copy)]
struct Receive {
    from: u32,
    len: u64,
    reduces: bool,
}

struct Timeline<'a> {
    model: &'a Model,
    calls: &'a Calls<'a>,
    ranks: Vec<RankState>,
    /// When each node's outgoing and incoming port are free.
    ports: Vec<[f64; 2]>,
    agenda: Agenda,
    prediction: Prediction,
}

pub(super) fn simulate<S: Schedule>(
    model: &Model,
    calls: &Calls,
    make: impl Fn(&Call) -> S,
) -> Result<Prediction, Error> {
    let mut schedules: Vec<_> =
        calls.ranks().map(|rank| calls.call(rank).map(|call| make(&call))).collect();
    let mut timeline = Timeline {
        model,
        calls,
        ranks: calls.ranks().map(|_| RankState::default()).collect(),
        ports: vec![[0.0; 2]; calls.node(calls.case().size) as usize + 1],
        agenda: Agenda::new(calls.ranks().end),
        prediction: Prediction::default(),
    };
    let (mut round, mut steps) = (Round::new(), 0);
    while let Some((time, rank)) = timeline.agenda.pop() {
        let state = &mut timeline.ranks[rank as usize];
        state.clock = time;
        if let Some(receive) = state.receives.pop() {
            timeline.receive(rank, receive);
        } else if let (Some(schedule), Some(call)) =
            (&mut schedules[rank as usize], calls.call(rank))
            && schedule.next(&call, &mut round)
        {
            timeline.begin(rank, &call, &round)?;
            steps += round.len().max(1) as u64;
            round.clear();
            if steps > MAX_SIMULATED_STEPS {
                return Err(Error::TooLong);
            }
        } else {
            timeline.prediction.nanoseconds = state.clock;
            continue;
        }
        timeline.plan_next(rank);
    }
    let stuck = timeline.ranks.iter().position(|rank| rank.blocked);
    stuck.map_or(Ok(timeline.prediction), |rank| Err(Error::Stuck(rank as u32)))
}

/// Passes a message through a port, no earlier than `ready`, and says when it starts.
fn occupy(port: &mut f64, link: &Link, ready: f64, len: u64) -> f64 {
    let start = port.max(ready);
    *port = start + link.gap.max(len as f64 * link.per_byte);
    start
}

impl Timeline<'_> {
    /// Does a round's sends and local work, and notes its receives.
    fn begin(&mut self, rank: u32, call: &Call, round: &Round) -> Result<(), Error> {
        for &step in round {
            let (len, work) = match step {
                Step::Send { from, .. } | Step::SendMany { from, .. } => (from.len, 0.0),
                Step::Recv { into, .. } | Step::RecvReduce { into, .. } => (into.len, 0.0),
                Step::Reduce { into, .. } => (into.len, self.model.reduce_per_byte),
                Step::Copy { into, .. } => (into.len, self.model.copy_per_byte),
                _ => continue,
            };
            self.ranks[rank as usize].clock += len as f64 * work;
            let mut published = None;
            for (peer, outgoing) in peers(step, call) {
                let peer = self.calls.resolve(rank, peer).ok_or(Error::Stuck(rank))?;
                if !outgoing {
                    let reduces = matches!(step, Step::RecvReduce { .. });
                    self.ranks[rank as usize].receives.push(Receive { from: peer, len, reduces });
                    continue;
                }
                let crosses = self.calls.node(rank) != self.calls.node(peer);
                let arrival = if crosses {
                    self.send(rank, true, len)
                } else {
                    let staged =
                        if matches!(step, Step::Send { direct: true, .. }) { 0 } else { len };
                    *published.get_or_insert_with(|| self.send(rank, false, staged))
                };
                let Prediction { intra, inter, .. } = &mut self.prediction;
                let traffic = if crosses { inter } else { intra };
                traffic.messages += 1;
                traffic.bytes += u128::from(len);
                self.deliver(rank, peer, arrival);
            }
        }
        self.ranks[rank as usize].receives.reverse();
        Ok(())
    }

    /// Charges a rank for a message, and says when that starts to arrive.
    fn send(&mut self, rank: u32, crosses: bool, len: u64) -> f64 {
        let RankState { clock, port, drained, .. } = &mut self.ranks[rank as usize];
        let (link, port) = match crosses {
            true => (&self.model.inter, &mut self.ports[self.calls.node(rank) as usize][0]),
            false => (&self.model.intra, port),
        };
        *clock += link.overhead;
        let start = occupy(port, link, *clock, len);
        *drained = drained.max(start + len as f64 * link.per_byte);
        start + link.latency
    }

    fn deliver(&mut self, from: u32, to: u32, arrival: f64) {
        let Prediction { intra, inter, .. } = self.prediction;
        let receiver = &mut self.ranks[to as usize];
        receiver.inbox.insert((from, (intra.messages + inter.messages) as u32), arrival);
        if receiver.blocked && receiver.receives.last().is_some_and(|next| next.from == from) {
            self.plan_next(to);
        }
    }

    /// Takes a message that has started to arrive.
    fn receive(&mut self, rank: u32, Receive { from, len, reduces }: Receive) {
        let (node, model) = (self.calls.node(rank), self.model);
        let RankState { clock, port, .. } = &mut self.ranks[rank as usize];
        let (link, port) = match node != self.calls.node(from) {
            true => (&model.inter, &mut self.ports[node as usize][1]),
            false => (&model.intra, port),
        };
        let per_byte = link.per_byte + if reduces { model.reduce_per_byte } else { 0.0 };
        *clock = occupy(port, link, *clock, len) + len as f64 * per_byte + link.overhead;
    }

    /// Puts a rank's next receive or round on the agenda, unless it must wait for a sender.
    fn plan_next(&mut self, rank: u32) {
        let state = &mut self.ranks[rank as usize];
        let ready = match state.receives.last() {
            Some(&Receive { from, .. }) => {
                let first =
                    state.inbox.extract_if((from, 0)..=(from, u32::MAX), |_, _| true).next();
                first.map(|(_, arrival)| arrival)
            }
            None => Some(state.drained),
        };
        state.blocked = ready.is_none();
        if let Some(ready) = ready {
            self.agenda.push(ready.max(state.clock), rank);
        }
    }
}
