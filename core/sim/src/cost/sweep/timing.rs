//! Times one algorithm at one point, as cheaply as will do.

use std::collections::HashMap;
use std::fmt::{self, Formatter};

use rondo_core::schedule::Collective::{self, *};
use rondo_core::schedule::{Algorithm, Call, Plan};
use rondo_core::settings::{Collectives, Settings};

use super::machine::Machine;
use super::{Point, Sweep, WORD};
use crate::cost::Model;
use crate::cost::estimate::estimate;
use crate::cost::rounds::{Bounds, Stop, Timeline};
use crate::cost::transfer::Job;

/// An algorithm is not simulated if even its estimate is this many times above the limit.
const ESTIMATE_MARGIN: f64 = 1.5;
/// The estimate rules out nothing on one node, or with at most this many ranks.
const FEW_RANKS: u32 = 32;

/// Where a time comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Method {
    /// A simulation of all ranks.
    AllRanks,
    /// The sum of one for the leaders and one for a node.
    Parts,
    Estimate,
}

#[derive(Clone, Debug)]
pub struct Timed {
    /// The algorithm, with its levels and factors.
    pub name: String,
    pub nanoseconds: f64,
    pub method: Method,
    /// What the time would have been without a simulation of all ranks.
    pub estimate: f64,
    steps: u64,
}

/// An algorithm, with its factor if it is k-nomial and otherwise 0.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Level {
    pub algorithm: Algorithm,
    pub factor: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Candidate {
    One(Level),
    /// Among the leaders, and inside a node.
    Two([Level; 2]),
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.algorithm.fmt(f)?;
        if self.factor == 0 { Ok(()) } else { write!(f, " {}", self.factor) }
    }
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::One(level) => level.fmt(f),
            Self::Two([inter, intra]) => write!(f, "two-level ({inter} over {intra})"),
        }
    }
}

impl Candidate {
    fn of(plan: Plan, call: &Call) -> Self {
        let level = |algorithm, factor| Level {
            algorithm,
            factor: if algorithm == Algorithm::Knomial { factor } else { 0 },
        };
        let [inter, intra] = plan.factors();
        match plan.variant(call.collective).levels {
            Some([a, b]) => Self::Two([level(a, inter), level(b, intra)]),
            None => Self::One(level(
                plan.algorithm(),
                if call.nodes.count() > 1 { inter } else { intra },
            )),
        }
    }

    fn forced(self, collective: Collective) -> Collectives {
        let mut variant = collective.variants().next().expect("every collective has one");
        let levels = match self {
            Self::One(level) => [level; 2],
            Self::Two(levels) => levels,
        };
        (variant.algorithm, variant.levels) = match self {
            Self::One(level) => (level.algorithm, None),
            Self::Two(levels) => (Algorithm::TwoLevel, Some(levels.map(|it| it.algorithm))),
        };
        let mut settings = Settings::default();
        variant.force(&mut settings);
        let mut settings = settings.collectives;
        [settings.knomial_inter_factor, settings.knomial_intra_factor] =
            levels.map(|level| Some(level.factor).filter(|&factor| factor != 0));
        settings
    }
}

/// Times calls, and remembers what it has found.
pub(super) struct Timer<'a> {
    sweep: &'a Sweep,
    model: Model,
    /// Where the ranks are, by the ranks of a node and the nodes.
    machines: HashMap<(u32, u32), Machine>,
    /// A time, or a limit that it is known to be above.
    times: HashMap<(Collective, Point, Candidate), Result<Timed, f64>>,
}

impl<'a> Timer<'a> {
    pub fn new(sweep: &'a Sweep, collective: Collective) -> Self {
        let mut model = sweep.model;
        if collective == Allgatherv {
            model.protocols.replay_limit = None;
        }
        Self { sweep, model, machines: HashMap::new(), times: HashMap::new() }
    }

    /// What the table chooses.
    pub fn choice(&mut self, collective: Collective, point: Point) -> Candidate {
        self.chosen(collective, point, &Collectives::default())
    }

    pub fn can_serve(
        &mut self,
        collective: Collective,
        point: Point,
        candidate: Candidate,
    ) -> bool {
        self.chosen(collective, point, &candidate.forced(collective)) == candidate
    }

    /// The time of a candidate that can serve the call, if it is within the limit.
    pub fn time(
        &mut self,
        collective: Collective,
        point: Point,
        candidate: Candidate,
        limit: f64,
    ) -> Option<Timed> {
        let key = (collective, point, candidate);
        if self
            .times
            .get(&key)
            .is_none_or(|known| known.as_ref().is_err_and(|&above| above < limit))
        {
            let timed = self.work_out(collective, point, candidate, limit);
            self.times.insert(key, timed.ok_or(limit));
        }
        self.times[&key].as_ref().ok().filter(|it| it.nanoseconds <= limit).cloned()
    }

    /// A two-level form runs its levels one after the other, and alike on all nodes. So it takes about
    /// as long as the leaders alone and one node alone, together. An alltoall has no leaders.
    pub fn sum_of_parts(
        &mut self,
        collective: Collective,
        point: Point,
        levels: [Level; 2],
        limit: f64,
    ) -> Option<Timed> {
        let (Point { ranks, nodes, bytes }, [inter, intra]) = (point, levels);
        let plain = |algorithm| Level { algorithm, factor: 0 };
        let leaders = |bytes| {
            // Alone, the flat forms of these would write once for all, which leaders do not.
            let alone = match collective {
                Barrier | Allreduce | Allgather => Candidate::Two([inter, plain(Algorithm::Flat)]),
                _ => Candidate::One(inter),
            };
            (collective, Point { ranks: 1, nodes, bytes }, alone)
        };
        let node = |collective, bytes, candidate| {
            (collective, Point { ranks, nodes: 1, bytes }, candidate)
        };
        let of_node = bytes * u64::from(ranks);
        let parts = match collective {
            Alltoall | Allgatherv => {
                return self.time(collective, point, Candidate::Two(levels), limit);
            }
            Allgather => vec![
                node(Bcast, of_node * u64::from(nodes), Candidate::One(plain(Algorithm::Shmem))),
                node(Gather, bytes, Candidate::One(intra)),
                leaders(of_node),
            ],
            _ => vec![
                node(collective, bytes, Candidate::Two([plain(Algorithm::Flat), intra])),
                leaders(if matches!(collective, Gather | Scatter) { of_node } else { bytes }),
            ],
        };
        let run = |it: &Self, bytes| match it.model.protocols.replay_limit {
            Some(limit) if bytes <= limit => 0.0,
            _ => it.model.run,
        };
        let (mut nanoseconds, mut method, mut steps) = (run(self, bytes), Method::Parts, 0);
        for (collective, part, candidate) in parts {
            self.can_serve(collective, part, candidate).then_some(())?;
            // The limit is rounded up, so that a part is seldom timed twice.
            let room = (limit - nanoseconds + self.model.run).max(1.0).log2().ceil().exp2();
            let timed = self.time(collective, part, candidate, room)?;
            nanoseconds += timed.nanoseconds - run(self, part.bytes);
            (method, steps) =
                (method.max(timed.method), steps + timed.steps * u64::from(nodes / part.nodes));
        }
        let name = Candidate::Two(levels).to_string();
        (nanoseconds <= limit).then_some(Timed {
            name,
            nanoseconds,
            method,
            estimate: nanoseconds,
            steps,
        })
    }

    fn work_out(
        &mut self,
        collective: Collective,
        point: Point,
        candidate: Candidate,
        limit: f64,
    ) -> Option<Timed> {
        let (size, is_part) = (point.ranks * point.nodes, point.nodes == 1 || point.ranks == 1);
        let unpacks = !matches!(candidate, Candidate::One(it) if it.algorithm != Algorithm::Bruck);
        if collective == Allgatherv && unpacks && size > FEW_RANKS {
            // It is an allgather and a copy of each block, and generating it takes time for each block too.
            let copies =
                f64::from(size) * (self.model.step + point.bytes as f64 * self.model.copy_per_byte);
            let timed = self.time(Allgather, point, candidate, limit - copies)?;
            let Timed { nanoseconds, estimate, .. } = timed;
            return Some(Timed {
                nanoseconds: nanoseconds + copies,
                estimate: estimate + copies,
                ..timed
            });
        }
        let (plan, most_steps) =
            (candidate.forced(collective), self.sweep.steps * if is_part { 8 } else { 1 });
        let (mut timed, most_steps) = match candidate {
            Candidate::Two(levels) if !is_part && !matches!(collective, Alltoall | Allgatherv) => {
                (self.sum_of_parts(collective, point, levels, 1.1 * limit)?, most_steps / 16)
            }
            _ => {
                let margin = if size <= FEW_RANKS || point.nodes == 1 {
                    f64::INFINITY
                } else {
                    ESTIMATE_MARGIN
                };
                let guess = self.with_job(collective, point, &plan, |job, plan| {
                    estimate(job, plan, [margin * limit, limit])
                })?;
                let (name, nanoseconds) = (candidate.to_string(), guess.nanoseconds);
                (
                    Timed {
                        name,
                        nanoseconds,
                        method: Method::Estimate,
                        estimate: nanoseconds,
                        steps: guess.steps,
                    },
                    most_steps,
                )
            }
        };
        if timed.steps <= most_steps {
            let bounds = Bounds { steps: 4 * most_steps, nanoseconds: limit };
            match self.with_job(collective, point, &plan, |job, plan| {
                Timeline::run(job, bounds, |_| plan)
            }) {
                Ok((prediction, _)) => {
                    (timed.nanoseconds, timed.method) = (prediction.nanoseconds, Method::AllRanks)
                }
                Err(Stop::TooSlow) => return None,
                Err(Stop::TooLong) => {}
                Err(Stop::Stuck(rank)) => {
                    panic!("rank {rank} is stuck in {collective} {candidate} at {point}")
                }
            }
        }
        Some(timed)
    }

    fn chosen(
        &mut self,
        collective: Collective,
        point: Point,
        settings: &Collectives,
    ) -> Candidate {
        let choose =
            |job: Job, plan| Candidate::of(plan, &(job.call)(0).expect("there is a rank 0"));
        self.with_job(collective, point, settings, choose)
    }

    /// Shows `then` a call, and the plan that these settings give all its ranks.
    fn with_job<R>(
        &mut self,
        collective: Collective,
        point: Point,
        settings: &Collectives,
        then: impl FnOnce(Job, Plan) -> R,
    ) -> R {
        let Point { ranks, nodes, bytes } = point;
        let sharing = self.sweep.sharing;
        let machine = &*self
            .machines
            .entry((ranks, nodes))
            .or_insert_with(|| Machine::new(ranks, nodes, sharing));
        let size = ranks * nodes;
        let blocks =
            vec![
                bytes;
                if matches!(collective, Allgatherv | Alltoallv) { size as usize } else { 0 }
            ];
        let call = |rank| {
            let mut call = Call::new(collective, rank, size);
            (call.nodes, call.domains) = (machine.nodes(), machine.domains());
            (call.bytes, call.output_blocks) = (bytes, &blocks);
            call.element = if collective.is_reduction() { WORD } else { 1 };
            if collective == Alltoallv {
                (call.bytes, call.input_blocks) = (0, &blocks);
            }
            call.remote_bytes = call.bytes;
            call
        };
        then(
            Job {
                model: &self.model,
                places: machine.places(),
                first_group: size,
                call: &|rank| Some(call(rank)),
            },
            Plan::select(&call(0), settings),
        )
    }
}
