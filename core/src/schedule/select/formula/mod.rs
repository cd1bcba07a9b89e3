//! Choosing by formulas for the time of each algorithm.
//!
//! Which algorithm is fastest depends on the ranks of a node, the nodes and the size together, and
//! some two hundred rows would be needed to say it. The formulas approximate the cost model of
//! `rondo_sim`, whose sweep holds their choice to it. They use whole numbers, so all ranks choose alike.

mod algorithms;
mod correction;
mod message;
mod patterns;

use self::correction::Shape;
use self::message::{FRAGMENT, copies, plain};
use self::patterns::Team;
use super::table::{PLAIN, Row};
use super::{Level, condition, obstacle};
use crate::schedule::{Algorithm, Call, Collective};

/// Larger calls are chosen for as if they were of this size, at which no sum can overflow.
const MOST_ON_NODE: u64 = 1 << 12;
const MOST_RANKS: u64 = 1 << 22;
const MOST_BYTES: u64 = 1 << 30;
const MOST_IN_ALL_BLOCKS: u64 = 1 << 40;

/// The fastest of the algorithms that have been offered for one level of a call, and can serve it.
struct Best<'a> {
    call: &'a Call<'a>,
    level: Level,
    shape: Shape,
    algorithm: Algorithm,
    factor: u8,
    time: u64,
}

impl<'a> Best<'a> {
    fn new(call: &'a Call, level: Level, shape: Shape) -> Self {
        Self {
            call,
            level,
            shape,
            algorithm: PLAIN.algorithm,
            factor: PLAIN.factors[0],
            time: u64::MAX,
        }
    }

    /// Says whether it is the fastest so far.
    fn offer(&mut self, algorithm: Algorithm, time: u64) -> bool {
        let time = match self.level {
            Level::Whole => {
                percent(time, correction::one_level(self.call.collective, algorithm, self.shape))
            }
            _ => time,
        };
        let is_best = time < self.time && obstacle(self.call, self.level, algorithm).is_none();
        if is_best {
            (self.algorithm, self.factor, self.time) = (algorithm, PLAIN.factors[0], time);
        }
        is_best
    }

    fn offer_knomial(&mut self, factor: u8, time: u64) {
        if self.offer(Algorithm::Knomial, time) {
            self.factor = factor;
        }
    }
}

fn percent(time: u64, percent: u64) -> u64 {
    (u128::from(time) * u128::from(percent) / 100).try_into().unwrap_or(u64::MAX)
}

/// Whether there is anything to choose, from what all ranks know. With `two_level`, it is the levels.
pub(super) fn has_choice(call: &Call, two_level: bool) -> bool {
    use Collective::*;
    !matches!(call.collective, Gatherv | Scatterv | Alltoallv | Neighbor)
        && (!two_level || (2..call.size).contains(&call.nodes.count()))
}

/// The algorithm with the least time, among the two-level ones alone if `two_level` is set.
pub(super) fn fastest(call: &Call, two_level: bool) -> Row {
    use Collective::*;
    let (collective, count) = (call.collective, u64::from(call.nodes.count()));
    let each = u64::from(call.size).div_ceil(count).min(MOST_ON_NODE);
    let nodes = count.min(MOST_RANKS / each);
    let size = u64::from(call.size).min(nodes * each);
    let is_vector = matches!(collective, Bcast | Reduce | Allreduce | Scan | Exscan);
    let bytes = condition::block(call).min(MOST_BYTES);
    let bytes = if is_vector { bytes } else { bytes.min(MOST_IN_ALL_BLOCKS / size) };
    let is_run = bytes > FRAGMENT || collective.has_tables();

    let together = if call.nodes.consecutive() { each } else { 1 };
    let shape = Shape { nodes, together };
    let mut whole = Best::new(call, Level::Whole, shape);
    if !two_level {
        Team { size, together, alike: each, is_run, shares: true }
            .offer(collective, bytes, &mut whole);
    }
    let node = Team { size: each, together: each, alike: each, is_run, shares: true };
    let leaders = Team { size: nodes, together: 1, alike: 1, is_run, shares: false };
    if collective == Bcast && nodes > 1 && !two_level {
        leaders.overlapped_bcast(&node, bytes, &mut whole);
    }
    let one_level = Row { algorithm: whole.algorithm, factors: [whole.factor; 2], ..PLAIN };
    if nodes == 1 || each == 1 || collective.level_options().is_none() {
        return one_level;
    }

    let [mut inter, mut intra] =
        [Level::Inter, Level::Intra].map(|level| Best::new(call, level, shape));
    let (of_node, all) = (each * bytes, size * bytes);
    let mut rest = 0;
    match collective {
        Barrier => {
            leaders.offer(collective, 0, &mut inter);
            intra.offer(Algorithm::Tree, node.up_tree(plain(0)) + node.down_tree(0));
            intra.offer(Algorithm::Flat, node.fan_in(plain(0)) + node.publish(0));
        }
        Allreduce => {
            leaders.offer(collective, bytes, &mut inter);
            node.reduce(bytes, [node.down_tree(bytes), node.publish(bytes)], &mut intra);
        }
        Allgather | Allgatherv => {
            leaders.allgather(of_node, 0, &mut inter);
            node.offer(Gather, bytes, &mut intra);
            rest = node.publish(all) + if collective == Allgatherv { copies(size, all) } else { 0 };
        }
        Alltoall => {
            Team { alike: each, ..leaders }.offer(collective, of_node, &mut inter);
            node.offer(collective, nodes * bytes, &mut intra);
            rest = 2 * copies(size, all);
        }
        _ => {
            leaders.offer(collective, if is_vector { bytes } else { of_node }, &mut inter);
            node.offer(collective, bytes, &mut intra);
        }
    }
    let (levels, factors) = ([inter.algorithm, intra.algorithm], [inter.factor, intra.factor]);
    let correction = correction::two_levels((collective, bytes), levels, whole.algorithm, shape);
    if !whole.offer(Algorithm::TwoLevel, percent(inter.time + intra.time + rest, correction)) {
        return one_level;
    }
    Row { algorithm: Algorithm::TwoLevel, levels, factors, ..PLAIN }
}
