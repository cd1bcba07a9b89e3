//! The checks of the default image. They use only the core's API, and run on any shell.

mod collectives;
mod halo;
mod protocols;
mod window;

use core::fmt::Arguments;

use rondo_core::seam::Shell;
use rondo_core::{Collectives, Comm, Error, InPlace, Min};

/// The `single_copy_min` with which the largest message of the checks is a single copy.
pub const SINGLE_COPY_MIN: u64 = 256 << 10;

/// The map x → a·x + b, as `[a, b]`.
type Item = [u64; 2];

/// Element `index` of the data of `rank`. No two are equal, and none is zero.
fn item(rank: usize, index: usize) -> Item {
    [(2 * (rank + index) + 3) as u64, (rank << 32 | index) as u64]
}

/// How many items of memory the checks need.
pub fn items(ranks: u32) -> usize {
    2 * protocols::MOST_ITEMS.max(collectives::most_items(ranks as usize))
}

/// One rank's part in the checks.
pub struct Checks<'a, 'r, S: Shell> {
    world: &'a Comm<'r, S>,
    input: &'a mut [Item],
    output: &'a mut [Item],
    counts: &'a mut [usize],
    report: &'a mut dyn FnMut(Arguments, bool),
}

impl<'a, 'r, S: Shell> Checks<'a, 'r, S> {
    /// `memory` has [`items`] items, and `counts` two for each rank. `report` is given the name of
    /// each check, and whether it passed on all ranks.
    pub fn new(
        world: &'a Comm<'r, S>,
        memory: &'a mut [Item],
        counts: &'a mut [usize],
        report: &'a mut dyn FnMut(Arguments, bool),
    ) -> Self {
        let (input, output) = memory.split_at_mut(memory.len() / 2);
        Self { world, input, output, counts, report }
    }

    /// Runs them all.
    pub fn run(&mut self) -> Result<(), Error> {
        self.protocols()?;
        self.collectives()?;
        self.halo()?;
        self.window()
    }

    /// Fills the start of the input with this rank's items, and clears the start of the output.
    fn prepare(&mut self, inputs: usize, outputs: usize) {
        let rank = self.world.rank() as usize;
        self.input[..inputs].iter_mut().zip(0..).for_each(|(it, index)| *it = item(rank, index));
        self.output[..outputs].fill([0; 2]);
    }

    fn verdict(&mut self, name: Arguments, passed_here: bool) -> Result<(), Error> {
        let mut passed = [u32::from(passed_here)];
        self.world.allreduce(InPlace, &mut passed, Min)?;
        // A broken allreduce must not hide what this rank saw.
        (self.report)(name, passed_here && passed == [1]);
        Ok(())
    }
}
