//! A message round the ring of ranks, by each protocol.

use rondo_core::runtime::Route;
use rondo_core::seam::{Shell, Transport};
use rondo_core::{Collectives, Error, Tag};

use super::{Checks, Item, SINGLE_COPY_MIN, item};

pub(super) const MOST_ITEMS: usize = 2 * SINGLE_COPY_MIN as usize / size_of::<Item>();

const PROTOCOLS: [(&str, &[Route]); 3] = [
    ("eager", &[Route::Eager, Route::EagerFragments]),
    ("pipelined", &[Route::Pipelined]),
    ("single-copy", &[Route::SingleCopy]),
];

impl<S: Shell> Checks<'_, '_, S> {
    pub(super) fn protocols(&mut self) -> Result<(), Error> {
        let (runtime, size) = (self.world.raw().0, self.world.size());
        let limits = runtime.with_transport(|it| it.limits((self.world.rank() + 1) % size))?;
        let credit = runtime.settings().memory.eager_share(size);
        for (name, routes) in PROTOCOLS {
            let bytes = |len| (len * size_of::<Item>()) as u64;
            let lens = (0..=MOST_ITEMS.ilog2()).map(|bits| (1 << bits) - 1);
            let lens =
                lens.filter(|&len| routes.contains(&Route::choose(bytes(len), &limits, credit)));
            let (Some(least), Some(most)) = (lens.clone().min(), lens.clone().max()) else {
                self.verdict(format_args!("{name}: the settings leave no size for it"), false)?;
                continue;
            };
            let mut passed = true;
            for len in lens {
                passed &= self.ring(len, name != "eager")?;
            }
            self.verdict(
                format_args!("{name}: {} to {} bytes", bytes(least), bytes(most)),
                passed,
            )?;
        }
        Ok(())
    }

    /// Says whether `len` items arrive and no more, and whether a send that `waits` for its
    /// receive did so.
    fn ring(&mut self, len: usize, waits: bool) -> Result<bool, Error> {
        let (rank, size) = (self.world.rank(), self.world.size());
        let left = (rank + size - 1) % size;
        self.prepare(len, len + 1);
        let (early, status) = self.world.scope(|scope| {
            let mut send = scope.send(&self.input[..len], (rank + 1) % size, Tag(1))?;
            let early = send.test()?.is_some();
            self.world.barrier()?;
            Ok((early, self.world.recv(&mut self.output[..=len], left, Tag(1))?))
        })?;
        let expected = (0..len).map(|index| item(left as usize, index)).chain([[0; 2]]);
        let arrived =
            status.count::<Item>() == len && expected.eq(self.output[..=len].iter().copied());
        Ok(arrived && !(waits && early))
    }
}
