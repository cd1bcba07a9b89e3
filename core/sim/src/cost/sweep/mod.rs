//! Holds the selection table to the model: on many machines and at many sizes, the table's choice is
//! timed against every other algorithm. docs/scale.md says what that covers.

mod contest;
mod machine;
mod timing;

use std::collections::BTreeMap;
use std::fmt::{self, Formatter};

use rondo_core::schedule::Collective;

use self::timing::{Candidate, Timer};
pub use self::timing::{Method, Timed};
use super::{Model, SHARING};

/// Every size is a multiple of this, which is also the size of an element.
const WORD: u64 = 8;

/// What to sweep. Every combination of the three lists is a point.
#[derive(Clone, Debug)]
pub struct Sweep {
    pub model: Model,
    /// The ranks of a node, which are consecutive.
    pub ranks: Vec<u32>,
    pub nodes: Vec<u32>,
    /// Ascending. The sizes on both sides of each change of algorithm are added to them.
    pub bytes: Vec<u64>,
    /// Leaves out the sizes at which a block for each rank takes more than this.
    pub largest_buffer: u64,
    /// How many ranks share a cache, a NUMA node and a socket.
    pub sharing: [u32; 3],
    /// The most steps in one simulation, beyond which the time is estimated. It is eight times as
    /// many on one node or with one rank a node, since those times are parts of many others.
    pub steps: u64,
}

impl Default for Sweep {
    fn default() -> Self {
        Self {
            model: Model::default(),
            ranks: vec![1, 2, 4, 8, 9, 24, 64, 96, 256],
            nodes: vec![1, 2, 3, 8, 9, 32, 100, 1024],
            bytes: (0..11).map(|step| WORD << (2 * step)).collect(),
            largest_buffer: 64 << 20,
            sharing: SHARING,
            steps: 80_000,
        }
    }
}

/// A call, with its root at rank 0 and a commutative operation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Point {
    pub ranks: u32,
    pub nodes: u32,
    pub bytes: u64,
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} x {} ranks, {} bytes", self.nodes, self.ranks, self.bytes)
    }
}

/// The times at one point.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub point: Point,
    pub chosen: Timed,
    /// The algorithms that were not ruled out, the fastest first.
    pub rivals: Vec<Timed>,
}

impl Outcome {
    pub fn best(&self) -> &Timed {
        let best = self.rivals.first().filter(|it| it.nanoseconds < self.chosen.nanoseconds);
        best.unwrap_or(&self.chosen)
    }

    /// How many times as long as the best the table's choice takes.
    pub fn ratio(&self) -> f64 {
        self.chosen.nanoseconds / self.best().nanoseconds
    }
}

/// Two points that differ by one word, one rank a node or one node, and get different algorithms.
#[derive(Clone, Copy, Debug)]
pub struct Threshold<'a>(pub &'a Outcome, pub &'a Outcome);

impl<'a> Threshold<'a> {
    /// All of them. One more of a few ranks or nodes is no small step, so those do not count.
    pub fn among(outcomes: &'a [Outcome]) -> Vec<Self> {
        const FEW: u32 = 8;
        let by_point: BTreeMap<_, _> = outcomes.iter().map(|it| (it.point, it)).collect();
        let neighbours = |at: Point| {
            let larger = Some(Point { bytes: at.bytes + WORD, ..at });
            let wider = (at.ranks >= FEW).then_some(Point { ranks: at.ranks + 1, ..at });
            [larger, wider, (at.nodes >= FEW).then_some(Point { nodes: at.nodes + 1, ..at })]
        };
        let pairs = outcomes.iter().flat_map(|before| {
            let after = neighbours(before.point).into_iter().filter_map(|it| by_point.get(&it?));
            after.map(move |after| Self(before, after))
        });
        pairs.filter(|Self(before, after)| before.chosen.name != after.chosen.name).collect()
    }

    /// The longer of the two times over the shorter.
    pub fn jump(&self) -> f64 {
        let ratio = self.1.chosen.nanoseconds / self.0.chosen.nanoseconds;
        ratio.max(ratio.recip())
    }

    /// The same for the best algorithm at each: what no table could avoid.
    pub fn least_jump(&self) -> f64 {
        let ratio = self.1.best().nanoseconds / self.0.best().nanoseconds;
        ratio.max(ratio.recip())
    }
}

impl Sweep {
    /// The collectives that have a choice. With equal shares, a reduce-scatter has the rows and the
    /// schedules of its block form.
    pub fn collectives() -> impl Iterator<Item = Collective> {
        let has_choice = |it: &Collective| it.options().algorithms.len() > 1;
        Collective::ALL
            .iter()
            .copied()
            .filter(has_choice)
            .filter(|it| *it != Collective::ReduceScatter)
    }

    /// The outcome at every point, except for two ranks of one node, whose rows were measured.
    pub fn run(&self, collective: Collective) -> Vec<Outcome> {
        let (mut timer, mut outcomes) = (Timer::new(self, collective), Vec::new());
        for &nodes in &self.nodes {
            for &ranks in self.ranks.iter().filter(|&&ranks| nodes > 1 || ranks > 2) {
                let at = |bytes| Point { ranks, nodes, bytes };
                let choice = |bytes| timer.choice(collective, at(bytes));
                for bytes in self.sizes(collective, ranks * nodes, choice) {
                    outcomes.push(contest::hold(&mut timer, collective, at(bytes)));
                }
            }
        }
        outcomes
    }

    fn sizes(
        &self,
        collective: Collective,
        ranks: u32,
        mut choice: impl FnMut(u64) -> Candidate,
    ) -> Vec<u64> {
        use Collective::*;
        let largest = match collective {
            Barrier => return vec![0],
            Bcast | Reduce | Allreduce | Scan | Exscan => self.largest_buffer,
            _ => self.largest_buffer / u64::from(ranks),
        };
        let mut sizes: Vec<_> = self.bytes.iter().copied().filter(|&it| it <= largest).collect();
        let mut gaps: Vec<_> = sizes.windows(2).map(|pair| (pair[0], pair[1])).collect();
        while let Some((low, high)) = gaps.pop() {
            let middle = low.midpoint(high) / WORD * WORD;
            match choice(low) == choice(high) {
                true => {}
                false if middle <= low => sizes.extend([low, high]),
                false => gaps.extend([(low, middle), (middle, high)]),
            }
        }
        sizes.sort_unstable();
        sizes.dedup();
        sizes
    }
}
