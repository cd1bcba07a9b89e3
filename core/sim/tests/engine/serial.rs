//! What each rank gives to a collective and should get from it, worked out by plain loops.

use arbitrary::{Arbitrary, Result, Unstructured};
use rondo_core::schedule::Collective::{self, *};
use rondo_core::schedule::Edge;

use crate::setup::{Shape, noise};

/// A reduction, with the way in which the engine is given it.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub enum Rule {
    /// A predefined sum of `u32`.
    Sum,
    /// A closure that composes affine maps of `u64`, and so does not commute.
    Affine,
    /// A user's function that does the same to a byte and a vector of bytes, of any size.
    UserAffine,
}

pub fn affine([a, b]: [u64; 2], [c, d]: [u64; 2]) -> [u64; 2] {
    [a.wrapping_mul(c), a.wrapping_mul(d).wrapping_add(b)]
}

impl Rule {
    /// `right = left op right`, on one element.
    pub fn apply(self, left: &[u8], right: &mut [u8]) {
        use bytemuck::{bytes_of, pod_read_unaligned as read};
        match self {
            Self::Sum => {
                let sum = read::<u32>(left).wrapping_add(read(right));
                right.copy_from_slice(bytes_of(&sum));
            }
            Self::Affine => {
                let composed = affine(read(left), read(right));
                right.copy_from_slice(bytes_of(&composed));
            }
            Self::UserAffine => {
                for (index, byte) in right.iter_mut().enumerate() {
                    let shift = if index == 0 { 0 } else { left[index] };
                    *byte = left[0].wrapping_mul(*byte).wrapping_add(shift);
                }
            }
        }
    }
}

/// One collective call, as all its ranks see it.
#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub collective: Collective,
    pub rule: Rule,
    pub shape: Shape,
    pub count: usize,
    /// Taken modulo the number of ranks.
    pub root: u32,
    pub in_place: bool,
    /// Decides the sizes of uneven blocks, and the neighbours.
    pub seed: u64,
}

/// One rank's blocks of packed bytes.
#[derive(Default)]
pub struct Part {
    pub input: Vec<Vec<u8>>,
    pub output: Vec<Vec<u8>>,
    pub edges: Vec<Edge>,
}

impl Case {
    pub fn choose(input: &mut Unstructured, collective: Collective) -> Result<Self> {
        let rule = input.arbitrary()?;
        let size = match rule {
            Rule::Sum => 4,
            Rule::Affine => 16,
            Rule::UserAffine => *input.choose(&[3, 1, 8, 24, 100, 128])?,
        };
        let shape = Shape { size, gap: *input.choose(&[0, 0, 4])? };
        let most = *input.choose(&[3, 20, 1200 / size])?;
        let count = input.int_in_range(0..=most)?;
        let (root, in_place, seed): (u8, _, u16) = input.arbitrary()?;
        Ok(Self { collective, rule, shape, count, root: root.into(), in_place, seed: seed.into() })
    }

    /// The block that `from` has for `to` in the `turn`th run of the call.
    fn block(&self, from: u32, to: u32, turn: u64) -> Vec<u8> {
        let draw = |key: u32| fastrand::Rng::with_seed(self.seed << 32 | u64::from(key));
        let count = match self.collective {
            Gatherv | Allgatherv => draw(from).usize(..=self.count),
            Scatterv | ReduceScatter => draw(to).usize(..=self.count),
            Alltoallv if self.in_place => draw(from + to).usize(..=self.count),
            Alltoallv | Neighbor => draw(from << 16 | to).usize(..=self.count),
            _ => self.count,
        };
        // Odd factors keep every operand visible in a product.
        let bytes = noise(draw(from << 16 | to).u64(..) ^ turn, count * self.shape.size);
        bytes.into_iter().map(|byte| byte | 1).collect()
    }

    pub fn part(&self, rank: u32, size: u32, turn: u64) -> Part {
        let root = self.root % size;
        let block = |from, to| self.block(from, to, turn);
        let from_all = |to| (0..size).map(|from| block(from, to)).collect();
        let to_all = || (0..size).map(|to| block(rank, to)).collect();
        let fold = |ranks: u32, to| {
            let combine = |left: Vec<u8>, mut right: Vec<u8>| {
                let pairs = left.chunks(self.shape.size).zip(right.chunks_mut(self.shape.size));
                pairs.for_each(|(left, right)| self.rule.apply(left, right));
                right
            };
            Vec::from_iter((0..ranks).map(|from| block(from, to)).reduce(combine))
        };
        let at_root = |blocks| if rank == root { blocks } else { Vec::new() };
        let own = vec![block(rank, 0)];
        let (input, output) = match self.collective {
            Barrier => Default::default(),
            Bcast => (at_root(own), vec![block(root, 0)]),
            Reduce => (own, at_root(fold(size, 0))),
            Allreduce => (own, fold(size, 0)),
            Scan => (own, fold(rank + 1, 0)),
            Exscan => (own, fold(rank, 0)),
            Gather | Gatherv => (own, at_root(from_all(0))),
            Scatter | Scatterv => (at_root(to_all()), vec![block(root, rank)]),
            Allgather | Allgatherv => (own, from_all(0)),
            Alltoall | Alltoallv => (to_all(), from_all(rank)),
            ReduceScatter | ReduceScatterBlock => (to_all(), fold(size, rank)),
            _ => return self.neighbours(rank, size, turn),
        };
        Part { input, output, edges: Vec::new() }
    }

    /// A random graph, which may have loops and parallel edges.
    fn neighbours(&self, rank: u32, size: u32, turn: u64) -> Part {
        let (mut part, mut random) = (Part::default(), fastrand::Rng::with_seed(self.seed));
        for edge in 0..random.u64(..=6 * u64::from(size)) {
            let (from, to) = (random.u32(..size), random.u32(..size));
            for (end, peer, outgoing) in [(from, to, true), (to, from, false)] {
                let blocks = if outgoing { &mut part.input } else { &mut part.output };
                if end == rank {
                    part.edges.push(Edge { peer, block: blocks.len() as u32, outgoing });
                    blocks.push(self.block(from, to, turn | edge << 8));
                }
            }
        }
        part
    }
}
