//! Every collective, in each of its three forms. The reductions do not commute.

use core::ops::Range;

use rondo_core::schedule::Collective::{self, *};
use rondo_core::seam::Shell;
use rondo_core::{Collectives, Error, Sum, Tag};

use super::{Checks, Item, item};

/// About the items in a long vector: enough for the algorithms that divide it among the ranks.
const LONG: usize = 6000;

#[derive(Clone, Copy)]
enum CallMode {
    Blocking,
    NonBlocking,
    Persistent,
}

/// Applies one map and then the other: associative, and not commutative.
fn compose([a, b]: Item, [c, d]: Item) -> Item {
    [a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d)]
}

fn reduced(ranks: Range<usize>, index: usize) -> Item {
    ranks.map(|rank| item(rank, index)).reduce(compose).unwrap_or_default()
}

pub(super) fn most_items(ranks: usize) -> usize {
    LONG + 4 * ranks
}

/// One rank's part in one collective.
#[derive(Clone, Copy)]
struct Case {
    collective: Collective,
    rank: usize,
    size: usize,
    root: usize,
    each: usize,
}

impl Case {
    /// The length of block `nth`, which varies in the collectives that take counts.
    fn block(&self, nth: usize) -> usize {
        let varies = [Gatherv, Scatterv, Allgatherv, Alltoallv, ReduceScatter];
        self.each + if varies.contains(&self.collective) { nth % 3 } else { 0 }
    }

    fn start(&self, nth: usize) -> usize {
        (0..nth).map(|nth| self.block(nth)).sum()
    }

    /// The lengths of the input and the output.
    fn lens(&self) -> (usize, usize) {
        let (own, all) = (self.block(self.rank), self.start(self.size));
        match self.collective {
            Gather | Gatherv | Allgather | Allgatherv => (own, all),
            Scatter | Scatterv | ReduceScatter | ReduceScatterBlock => (all, own),
            Alltoallv => (all, own * self.size),
            _ => (all, all),
        }
    }

    /// Whether `output` is what a serial program would get. Zeros are items that were left alone.
    fn is_right(&self, output: &[Item]) -> bool {
        let Self { rank, size, root, .. } = *self;
        let (first, mut output) = (self.start(rank), output.iter().copied());
        let mut is = |expected: &dyn Fn(usize) -> Item| {
            (0..).zip(&mut output).all(|(at, it)| it == expected(at))
        };
        match self.collective {
            Reduce | Gather | Gatherv if rank != root => is(&|_| [0; 2]),
            Bcast => is(&|at| item(root, at)),
            Reduce | Allreduce => is(&|at| reduced(0..size, at)),
            Scan => is(&|at| reduced(0..rank + 1, at)),
            Exscan => is(&|at| reduced(0..rank, at)),
            Scatter | Scatterv => is(&|at| item(root, first + at)),
            ReduceScatter | ReduceScatterBlock => is(&|at| reduced(0..size, first + at)),
            Alltoall | Alltoallv => {
                let len = self.block(rank);
                is(&|at| item(at / len, first + at % len))
            }
            _ => output
                .eq((0..size).flat_map(|from| (0..self.block(from)).map(move |at| item(from, at)))),
        }
    }

    fn call<'b, C: Collectives<'b>>(
        &self,
        on: &C,
        input: &'b [Item],
        output: &'b mut [Item],
        (blocks, own): (&[usize], &[usize]),
    ) -> Result<C::Output, Error> {
        let root = self.root as u32;
        match self.collective {
            Bcast => on.bcast(output, root),
            Reduce => on.reduce(input, output, &compose, root),
            Allreduce => on.allreduce(input, output, &compose),
            Scan => on.scan(input, output, &compose),
            Exscan => on.exscan(input, output, &compose),
            Gather => on.gather(input, output, root),
            Gatherv => on.gatherv(input, output, blocks, root),
            Scatter => on.scatter(input, output, root),
            Scatterv => on.scatterv(input, blocks, output, root),
            Allgather => on.allgather(input, output),
            Allgatherv => on.allgatherv(input, output, blocks),
            Alltoall => on.alltoall(input, output),
            Alltoallv => on.alltoallv(input, blocks, output, own),
            ReduceScatter => on.reduce_scatter(input, output, blocks, &compose),
            ReduceScatterBlock => on.reduce_scatter_block(input, output, &compose),
            other => panic!("{} has no check", other.name()),
        }
    }
}

impl<S: Shell> Checks<'_, '_, S> {
    pub(super) fn collectives(&mut self) -> Result<(), Error> {
        let (rank, size) = (self.world.rank() as usize, self.world.size() as usize);
        // The halo exchange is the check of the neighbourhood collectives.
        for &collective in Collective::ALL.iter().filter(|&&it| it != Neighbor) {
            let mut passed = true;
            for form in [CallMode::Blocking, CallMode::NonBlocking, CallMode::Persistent] {
                for (each, root) in [(1, size - 1), (LONG.div_ceil(size), size / 2)] {
                    passed &= match collective {
                        Barrier => self.barrier(form, root as u32)?,
                        _ => self.collective(form, Case { collective, rank, size, root, each })?,
                    };
                }
            }
            self.verdict(format_args!("{}", collective.name()), passed)?;
        }
        let passed = self.vector_sum()?;
        self.verdict(format_args!("allreduce of doubles in the vector units"), passed)
    }

    fn collective(&mut self, form: CallMode, case: Case) -> Result<bool, Error> {
        let (inputs, outputs) = case.lens();
        self.prepare(inputs, outputs);
        let (input, output) = (&mut self.input[..inputs], &mut self.output[..outputs]);
        if case.collective == Bcast && case.rank == case.root {
            output.copy_from_slice(input);
        }
        let (blocks, own) = self.counts.split_at_mut(case.size);
        blocks.iter_mut().zip(0..).for_each(|(count, nth)| *count = case.block(nth));
        own.fill(case.block(case.rank));
        let (world, counts) = (self.world, (&*blocks, &*own));
        match form {
            CallMode::Blocking => case.call(world, input, output, counts),
            CallMode::NonBlocking => {
                world.scope(|on| case.call(&on, input, output, counts).map(drop))
            }
            CallMode::Persistent => world
                .persistent(input, output, |on, input, output| {
                    case.call(&on, input, output, counts)
                })?
                .run(),
        }?;
        Ok(case.is_right(output))
    }

    /// Every rank reports to `late` as it leaves the barrier, and `late` listens before it enters.
    fn barrier(&self, form: CallMode, late: u32) -> Result<bool, Error> {
        let (world, mut early) = (self.world, false);
        world.barrier()?;
        for _ in 0..if world.rank() == late { 100 } else { 0 } {
            early |= world.try_probe(None, Tag(2))?.is_some();
        }
        match form {
            CallMode::Blocking => world.barrier(),
            CallMode::NonBlocking => world.scope(|on| on.barrier().map(drop)),
            CallMode::Persistent => {
                world.persistent::<u8>(&mut [], &mut [], |on, _, _| on.barrier())?.run()
            }
        }?;
        if world.rank() != late {
            return world.send::<u8>(&[], late, Tag(2)).and(Ok(true));
        }
        (1..world.size()).try_for_each(|_| world.recv::<u8>(&mut [], None, Tag(2)).map(drop))?;
        Ok(!early)
    }

    /// A predefined operation runs the widest kernel that the core has been allowed.
    fn vector_sum(&mut self) -> Result<bool, Error> {
        let (rank, size) = (f64::from(self.world.rank()), f64::from(self.world.size()));
        let [input, output] = [&mut *self.input, self.output]
            .map(|it| &mut bytemuck::cast_slice_mut::<_, f64>(it)[..LONG + 1]);
        input.iter_mut().zip(0..).for_each(|(it, at)| *it = f64::from(at) + rank / 2.0);
        self.world.allreduce(&*input, output, Sum)?;
        Ok(output
            .iter()
            .zip(0..)
            .all(|(it, at)| *it == size * (f64::from(at) + (size - 1.0) / 4.0)))
    }
}
