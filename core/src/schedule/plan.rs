//! The built-in schedule of a call.

use super::{Call, Collective::*, Place, Round, Schedule, Span, Step};
use crate::settings::Collectives;

/// The built-in schedule of a call, and how far it has got.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    round: u32,
}

impl Plan {
    /// Chooses an algorithm.
    pub fn select(_call: &Call, _settings: &Collectives) -> Self {
        Self { round: 0 }
    }
}

fn share(call: &Call, rank: u32) -> (u64, u64) {
    let blocks = call.output_blocks;
    match call.collective {
        ReduceScatter => (blocks[..rank as usize].iter().sum(), blocks[rank as usize]),
        ReduceScatterBlock => (u64::from(rank) * call.bytes, call.bytes),
        _ => (0, call.bytes),
    }
}

impl Schedule for Plan {
    fn scratch(&self, call: &Call) -> u64 {
        match call.collective {
            Reduce | Allreduce | Scan | Exscan | ReduceScatter | ReduceScatterBlock => {
                u64::from(call.size) * call.bytes
            }
            Alltoall if call.in_place => call.bytes,
            Alltoallv if call.in_place => call.output_blocks.iter().copied().max().unwrap_or(0),
            _ => 0,
        }
    }

    fn next(&mut self, call: &Call, round: &mut Round) -> bool {
        let Call { rank, size, root, bytes, in_place, .. } = *call;
        let span = |place, offset, len| Span { place, offset, len };
        let block = |place, index: u32| span(place, u64::from(index) * bytes, bytes);
        let sent =
            |index: u32| span(Place::InputBlock(index), 0, call.input_blocks[index as usize]);
        let got =
            |index: u32| span(Place::OutputBlock(index), 0, call.output_blocks[index as usize]);
        let source = if in_place { Place::Output } else { Place::Input };
        let own = || share(call, rank).1;
        let slot = |index: u32| span(Place::Scratch, u64::from(index) * own(), own());
        let (turn, second) = (self.round / 2, self.round % 2 == 1);
        self.round += 1;
        if turn >= size {
            let operands = match call.collective {
                Reduce if rank == root => size,
                Allreduce | ReduceScatter | ReduceScatterBlock => size,
                Scan => rank + 1,
                Exscan => rank,
                _ => 0,
            };
            let index = self.round - 1 - 2 * size;
            if index >= operands {
                return false;
            }
            let into = span(Place::Output, 0, own());
            round.extend([match index {
                0 => Step::Copy { from: slot(0), into },
                _ => Step::Reduce { left: into, right: slot(index), into },
            }]);
            return true;
        }
        let peer = (turn + size - rank) % size;
        let (up, down) = (peer == root, rank == root);
        let mine = |in_output| if in_place { in_output } else { block(Place::Input, 0) };
        let (from, into) = match call.collective {
            Bcast => (down.then(|| block(Place::Output, 0)), up.then(|| block(Place::Output, 0))),
            Gather => (
                up.then(|| mine(block(Place::Output, rank))),
                down.then(|| block(Place::Output, peer)),
            ),
            Gatherv => (
                up.then(|| if in_place { got(rank) } else { block(Place::Input, 0) }),
                down.then(|| got(peer)),
            ),
            Scatter => (
                down.then(|| block(Place::Input, peer)),
                (up && !in_place).then(|| block(Place::Output, 0)),
            ),
            Scatterv => {
                (down.then(|| sent(peer)), (up && !in_place).then(|| block(Place::Output, 0)))
            }
            Allgather => (Some(mine(block(Place::Output, rank))), Some(block(Place::Output, peer))),
            Allgatherv => (Some(mine(got(rank))), Some(got(peer))),
            Alltoall => (Some(block(source, peer)), Some(block(Place::Output, peer))),
            Alltoallv => (Some(if in_place { got(peer) } else { sent(peer) }), Some(got(peer))),
            Reduce => (up.then(|| block(source, 0)), down.then(|| slot(peer))),
            _ => (Some(span(source, share(call, peer).0, share(call, peer).1)), Some(slot(peer))),
        };
        let swap = in_place && matches!(call.collective, Alltoall | Alltoallv);
        let staged = from.map(|from| if swap { span(Place::Scratch, 0, from.len) } else { from });
        match (from, into) {
            (Some(from), Some(into)) if peer == rank && second && from != into => {
                round.extend([Step::Copy { from, into }])
            }
            _ if peer == rank => {}
            (Some(from), _) if !second && swap => {
                round.extend(staged.map(|into| Step::Copy { from, into }))
            }
            _ if !second => {}
            _ => {
                round.extend(staged.map(|from| Step::Send { to: peer, from, direct: false }));
                round.extend(into.map(|into| Step::Recv { from: peer, into }));
            }
        }
        true
    }
}
