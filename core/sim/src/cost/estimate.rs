//! A quick estimate for jobs that are too large to simulate, from the schedules of six ranks.
//!
//! Each of them is followed alone, as if its peers began every round when it does, and as if the rest
//! of its node did alike and so shared the ports with it. That is so in the symmetric algorithms, which
//! are the ones with too many messages. The nodes have equal numbers of consecutive ranks.

use rondo_core::schedule::{Algorithm, Call, MAX_STEPS, Plan, Round, Schedule, Step};

use super::transfer::{Job, Transfer};
use crate::verify::lockstep::peers;

pub(super) struct Estimate {
    pub nanoseconds: f64,
    /// About how many steps all ranks have.
    pub steps: u64,
}

/// One rank's way through its schedule.
#[derive(Default)]
struct Walk {
    clock: f64,
    work: f64,
    steps: u64,
    /// When the outgoing and the incoming port are free.
    ports: [f64; 2],
    /// The first receiver and the first sender of the last round that had one.
    partners: [Option<u32>; 2],
    /// The classes of its peers on the node that are taken to poll its rings: the first that it sends to.
    watching: u64,
    /// The last size whose mean hop was needed, and that time.
    hop: Option<(u64, f64)>,
}

struct Estimator<'a> {
    job: Job<'a>,
    /// The ranks of a node.
    each: u32,
    algorithm: Algorithm,
    only_leaders_cross: bool,
    /// When a broadcast has been scattered, and its ring can start.
    scattered: f64,
}

/// Gives `None` as soon as the estimate is above the first limit, or what one of the ranks spends on its own
/// steps is above the second. That is a lower bound of the time.
pub(super) fn estimate(job: Job, plan: Plan, limits: [f64; 2]) -> Option<Estimate> {
    let first = (job.call)(0)?;
    let (nodes, algorithm) = (first.nodes.count(), plan.algorithm());
    let each = first.size / nodes;
    let only_leaders_cross =
        matches!(algorithm, Algorithm::Pipelined | Algorithm::ScatterRingAllgatherShm);
    let half =
        |level: u32| job.transfer((0, first.size >> level), first.bytes >> level, false).alone();
    let levels = if algorithm == Algorithm::ScatterRingAllgather { first.size.ilog2() } else { 0 };
    let scattered = (1..=levels).map(half).sum();
    let estimator = Estimator { job, each, algorithm, only_leaders_cross, scattered };
    let middle = nodes / 2 * each;
    // A ring or a chain goes at the pace of the rank that is farthest from the one before it.
    let pace = |&rank: &u32| job.transfer((rank - 1, rank), 0, false).link.per_byte.to_bits();
    let farthest = (middle + 1..middle + each).max_by_key(pace).unwrap_or(middle);
    let mut ranks = vec![0, each % first.size, middle, farthest, middle + each - 1, first.size - 1];
    ranks.dedup();
    let walk = |rank| (job.call)(rank).and_then(|call| estimator.walk(&call, plan, limits));
    let walks = ranks.into_iter().map(walk).collect::<Option<Vec<_>>>()?;

    let mut busiest = walks.iter().fold(0.0, |end, it| it.end().max(end));
    if algorithm == Algorithm::ScatterRingAllgatherShm && nodes > 3 {
        // The second node's leader is a leaf of each scatter, and so has not waited for any.
        let half = |level| job.transfer((0, each), first.bytes >> level, false).alone();
        busiest = busiest.max(walks[1].end() + (1..=nodes.ilog2()).map(half).sum::<f64>());
    }
    let nanoseconds = busiest + estimator.filling(&first, plan);
    (nanoseconds <= limits[0]).then(|| Estimate {
        nanoseconds,
        steps: walks[walks.len() - 1].steps * u64::from(first.size),
    })
}

fn length(step: Step) -> Option<u64> {
    match step {
        Step::Send { from, .. } | Step::SendMany { from, .. } => Some(from.len),
        Step::Recv { into, .. } | Step::RecvReduce { into, .. } => Some(into.len),
        _ => None,
    }
}

impl Walk {
    fn end(&self) -> f64 {
        self.clock.max(self.ports[0]).max(self.ports[1])
    }
}

/// The sums and extremes of one round. Arrays are for the sends and then the receives.
#[derive(Default)]
struct Totals {
    work: f64,
    /// Unlike the work, this is a guess.
    notices: f64,
    reading: f64,
    /// The longest handshake.
    handshake: f64,
    /// When the last send has been received, and the most that a receive takes besides its reading.
    delay: [f64; 2],
    /// The time at each port of this rank's messages, and of those of its whole node.
    own_port: [f64; 2],
    node_port: [f64; 2],
    /// The most that a message takes besides its time at a port.
    beside_port: f64,
    partners: [Option<u32>; 2],
    /// The last receive's size, and whether it reduces.
    received: (u64, bool),
}

impl Estimator<'_> {
    fn walk(&self, call: &Call, mut plan: Plan, limits: [f64; 2]) -> Option<Walk> {
        let (mut walk, mut round) = (Walk::default(), Round::new());
        walk.clock = if self.job.is_run(call) { self.job.model.run } else { 0.0 };
        while plan.next(call, &mut round) {
            let mut totals = Totals::default();
            for &step in &round {
                totals.work += self.job.local(step).unwrap_or(0.0);
                self.add_messages(call, step, &mut totals, &mut walk.watching);
                walk.steps += 1;
            }
            self.end_round(call, &totals, &mut walk);
            (walk.end() <= limits[0] && walk.work <= limits[1]).then(|| round.clear())?;
        }
        Some(walk)
    }

    fn add_messages(&self, call: &Call, step: Step, totals: &mut Totals, watching: &mut u64) {
        let Some(len) = length(step) else { return };
        let (model, direct) = (self.job.model, matches!(step, Step::Send { direct: true, .. }));
        let mut is_written = false;
        for (peer, sends) in peers(step, call) {
            let mut transfer = self.job.transfer((call.rank, peer), len, direct);
            transfer.reduces = matches!(step, Step::RecvReduce { .. });
            if self.only_leaders_cross && transfer.can_repeat() {
                transfer.readers = self.each - 1;
            }
            let (side, alone) = (usize::from(!sends), transfer.alone());
            let work = match sends {
                true if transfer.is_fetched() || is_written => transfer.write_packet(0),
                true => transfer.over_fragments(Transfer::write_packet),
                false if transfer.is_fetched() => transfer.fetch(),
                false => transfer.over_fragments(Transfer::read_packet),
            };
            is_written = transfer.can_repeat();
            // Those who get a root's or a leader's message hear from few others.
            if sends
                && !call.collective.is_rooted()
                && matches!(step, Step::Send { .. })
                && let Some(time) = transfer.notice(watching, peer)
            {
                totals.notices += time * transfer.fragments() as f64;
            }
            let has_request = !transfer.is_short() || !sends && self.job.is_run(call);
            totals.work += if has_request { model.request } else { 0.0 };
            let delay =
                if sends { alone + totals.work.max(totals.own_port[0]) } else { alone - work };
            totals.work += work;
            if transfer.is_rendezvous() {
                totals.handshake = totals.handshake.max(2.0 * transfer.signal());
            }
            totals.delay[side] = totals.delay[side].max(delay);
            totals.partners[side].get_or_insert(peer);
            if !sends {
                (totals.reading, totals.received) =
                    (totals.reading + work, (len, transfer.reduces));
            }
            if !transfer.is_shared {
                totals.own_port[side] += transfer.port();
                totals.node_port[side] += transfer.port() * self.alike(call, peer);
                totals.beside_port = totals.beside_port.max(alone - transfer.port());
            }
        }
    }

    fn is_tournament(&self) -> bool {
        matches!(self.algorithm, Algorithm::Flat | Algorithm::Pairwise | Algorithm::FlatSplit)
    }

    /// How many messages like one to or from `peer` its port has time for.
    fn alike(&self, call: &Call, peer: u32) -> f64 {
        use Algorithm::{Rabenseifner, RecursiveDoubling, RecursiveHalving};
        let (nodes, distance) = (f64::from(call.nodes.count()), call.rank.abs_diff(peer));
        if self.is_tournament() {
            // It is idle in rounds in which the node's ranks meet only each other.
            let idle = if nodes > 2.0 && self.each as usize >= MAX_STEPS / 2 {
                nodes / (nodes - 1.0)
            } else {
                1.0
            };
            return f64::from(self.each) * idle;
        }
        let folds = matches!(self.algorithm, Rabenseifner | RecursiveDoubling | RecursiveHalving);
        let half_sit_out = folds && call.rank < 2 * (call.size - (1 << call.size.ilog2()));
        distance
            .min(call.size - distance)
            .min(self.each.div_ceil(1 + u32::from(half_sit_out)))
            .into()
    }

    fn end_round(&self, call: &Call, totals: &Totals, walk: &mut Walk) {
        let Totals { work, partners: [to, from], .. } = *totals;
        let crosses = totals.own_port != [0.0; 2];
        // In a tree, a message that goes one way has no like among the other ranks of its node.
        let is_tree = call.collective.is_rooted() && self.algorithm != Algorithm::Rabenseifner;
        let is_alone = self.only_leaders_cross || is_tree && to.is_some() != from.is_some();
        let busy = if is_alone { totals.own_port } else { totals.node_port };
        for side in (0..2).filter(|&side| busy[side] != 0.0) {
            walk.ports[side] = walk.ports[side].max(walk.clock) + busy[side];
        }

        // With the partners of the round before, segments stream and nothing is waited for, unless the
        // partners form a ring: what is sent there is what has just come.
        let is_new =
            |side: usize| totals.partners[side].is_some_and(|it| walk.partners[side] != Some(it));
        let is_ring = to
            .zip(from)
            .is_some_and(|(to, from)| (to + from) % call.size == 2 * call.rank % call.size);
        let is_neighbour = to == Some((call.rank + 1) % call.size) && to != from;
        if is_ring && is_neighbour {
            walk.clock = walk.clock.max(self.scattered);
        }
        let mut time = work + totals.notices + totals.handshake;
        if totals.handshake == 0.0 && is_ring && is_neighbour {
            let (len, reduces) = totals.received;
            let known = walk.hop.filter(|hop| hop.0 == len);
            time = time.max(
                walk.hop.insert(known.unwrap_or_else(|| (len, self.mean_hop(len, reduces)))).1,
            );
        } else if totals.handshake != 0.0 || is_ring || is_new(0) || is_new(1) {
            let side = usize::from(from.is_some());
            time = time.max(totals.delay[side] + totals.reading);
            if crosses {
                let own = totals.own_port[0].max(totals.own_port[1]) + totals.beside_port;
                time = time.max(own);
            }
            // A tournament's ports are busy in all rounds alike, whomever this rank meets in them.
            if crosses && !self.is_tournament() {
                time = time.max(walk.end() - walk.clock);
            }
        }
        (walk.clock, walk.work) = (walk.clock + time, walk.work + work);
        walk.partners = [to.or(walk.partners[0]), from.or(walk.partners[1])];
    }

    /// How long the first segment of a pipeline takes to reach its end, beyond the first hop.
    fn filling(&self, first: &Call, mut plan: Plan) -> f64 {
        let mut round = Round::new();
        plan.next(first, &mut round);
        let segment = round.iter().find_map(|&step| length(step)).unwrap_or(0);
        let nodes = first.nodes.count();
        match self.algorithm {
            Algorithm::Chain => {
                f64::from(first.size.saturating_sub(2)) * self.mean_hop(segment, true)
            }
            Algorithm::Pipelined if nodes > 1 => {
                // The second child waits for the first one's segment.
                let hop = self.job.transfer((0, self.each), segment, false);
                f64::from(nodes.ilog2()) * (hop.alone() + hop.port())
            }
            Algorithm::ZeroCopy => {
                let hop = |level: u32| self.job.transfer((0, 1 << level), segment, true).alone();
                (1..first.size.ilog2()).map(hop).sum()
            }
            _ => 0.0,
        }
    }

    /// The mean time of a message from a rank to the next.
    fn mean_hop(&self, len: u64, reduces: bool) -> f64 {
        let size = self.job.first_group;
        let hop = |rank| self.job.transfer((rank, (rank + 1) % size), len, false);
        let times = (0..self.each).map(|rank| Transfer { reduces, ..hop(rank) }.alone());
        times.sum::<f64>() / f64::from(self.each)
    }
}
