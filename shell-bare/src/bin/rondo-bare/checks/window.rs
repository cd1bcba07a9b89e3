//! A window, in each kind of epoch.

use rondo_core::seam::Shell;
use rondo_core::{Collectives, Error, InPlace, Sum};

use super::Checks;

/// How many numbers each rank draws from the counter.
const DRAWS: u64 = 20;
/// The places in each rank's part.
const COUNTER: usize = 0;
const TOTAL: usize = 1;
const FROM_LEFT: usize = 2;
const FROM_RIGHT: usize = 3;

impl<S: Shell> Checks<'_, '_, S> {
    pub(super) fn window(&mut self) -> Result<(), Error> {
        let (rank, size) = (self.world.rank(), self.world.size());
        let (left, right) = ((rank + size - 1) % size, (rank + 1) % size);
        let (window, own) = (self.world.window(4, 0u64)?, [u64::from(rank) + 1]);

        window.fence(|epoch| epoch.put(&own, right, FROM_LEFT))?;
        window.expose(&[right], || window.access(&[left], |it| it.put(&own, left, FROM_RIGHT)))?;
        let mut drawn = [0];
        window.lock_all(|epoch| {
            (0..DRAWS).try_for_each(|_| {
                epoch.fetch_and_op(1, 0, COUNTER, Sum).map(|number| drawn[0] += number)
            })
        })?;
        // Only the lock keeps another rank from coming between the read and the write.
        window.lock(0, |epoch| epoch.swap(epoch.load(0, TOTAL)? + own[0], 0, TOTAL))?;
        self.world.allreduce(InPlace, &mut drawn, Sum)?;

        let mut part = [0; 4];
        window.lock_shared(rank, |epoch| epoch.get(&mut part, rank, 0))?;
        window.free()?;
        let (ranks, draws) = (u64::from(size), DRAWS * u64::from(size));
        let [counter, total] = if rank == 0 { [draws, (1..=ranks).sum()] } else { [0; 2] };
        let expected = [counter, total, u64::from(left) + 1, u64::from(right) + 1];
        self.verdict(
            format_args!("window: fence, post and start, locks and atomics"),
            part == expected && drawn[0] == (0..draws).sum::<u64>(),
        )
    }
}
