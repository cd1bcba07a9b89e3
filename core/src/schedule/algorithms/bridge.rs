//! The collectives of an intercommunicator, where each group gets the data of the other
//! (MPI 4.1, section 6.2.2).
//!
//! Blocks that differ from rank to rank go straight to their owner. Everything else crosses once,
//! between the ranks 0 of the two groups, with a binomial tree on either side.

use super::exchange::Tournament;
use super::operands::Operands;
use super::{
    barrier, bcast, gather, input, input_block, operands, output, output_block, reduce, shares,
};
use crate::schedule::Algorithm::Binomial;
use crate::schedule::cut::Cut;
use crate::schedule::script::{NOTHING, Script};
use crate::schedule::team::Team;
use crate::schedule::{Call, Collective, Span};

pub(super) fn run(s: &mut Script) {
    let call = s.call;
    let groups = Groups { local: Team::all(call), remote: Team::remote(call) };
    if call.collective.is_reduction() {
        return groups.reduction(s, call);
    }
    match call.collective.is_rooted() {
        true if call.rank == call.root => groups.root(s, call),
        true => groups.facing_root(s, call, call.root - call.size),
        false => groups.symmetric(s, call),
    }
}

struct Groups<'a> {
    local: Team<'a>,
    remote: Team<'a>,
}

impl Groups<'_> {
    fn root(&self, s: &mut Script, call: &Call) {
        let (remote, bytes) = (&self.remote, call.bytes);
        let (sent, received) = (input(call, bytes, remote.size), output(bytes, remote.size));
        let steps = if call.collective == Collective::Bcast { 1 } else { remote.size };
        s.each(steps, |s, peer| match call.collective {
            Collective::Bcast => s.send(remote, peer, received.block(0)),
            Collective::Scatter => s.send(remote, peer, sent.block(peer)),
            Collective::Scatterv => s.send(remote, peer, input_block(call, peer)),
            Collective::Gatherv => s.recv(remote, peer, output_block(call, peer)),
            _ => s.recv(remote, peer, received.block(peer)),
        });
    }

    fn facing_root(&self, s: &mut Script, call: &Call, root: u32) {
        let (mine, result) = (input(call, call.bytes, 1).whole, output(call.bytes, 1).whole);
        let (takes_part, sent) = match call.collective {
            Collective::Bcast => (self.local.me == 0, None),
            Collective::Gather | Collective::Gatherv => (true, Some(mine)),
            _ => (true, None),
        };
        if takes_part && s.round() {
            match sent {
                Some(sent) => s.send(&self.remote, root, sent),
                None => s.recv(&self.remote, root, result),
            }
        }
        if call.collective == Collective::Bcast {
            bcast::binomial(s, &self.local, 0, result);
        }
    }

    fn symmetric(&self, s: &mut Script, call: &Call) {
        let Self { local, remote } = self;
        let (mine, blocks) =
            (input(call, call.bytes, 1).whole, output(call.remote_bytes, remote.size));
        let tournament = Tournament::across(remote, local.size);
        let apart = |peer| output_block(call, peer);
        match call.collective {
            Collective::Barrier => {
                barrier::arrive(s, local, Binomial);
                self.swap_and_spread(s, NOTHING, NOTHING);
            }
            Collective::Allgather => {
                let gathered = self.reserve_at_leader(s, u64::from(local.size) * mine.len);
                gather::gather(s, local, Binomial, 0, mine, Cut::even(gathered, mine.len));
                self.swap_and_spread(s, gathered, blocks.whole);
            }
            Collective::Alltoall => {
                let sent = input(call, call.bytes, remote.size);
                tournament.exchange(s, |peer| sent.block(peer), |peer| blocks.block(peer), None);
            }
            Collective::Allgatherv => tournament.exchange(s, |_| mine, apart, None),
            Collective::Alltoallv => {
                tournament.exchange(s, |peer| input_block(call, peer), apart, None);
            }
            _ => {}
        }
    }

    /// A segment at a time, because the ranks 0 keep their groups' results in scratch.
    fn reduction(&self, s: &mut Script, call: &Call) {
        let Self { local, remote } = self;
        match call.collective {
            Collective::Reduce => operands(call).in_segments(s, 1, |s, data| {
                let reduced = (call.rank != call.root).then(|| self.reduce(s, data.input));
                match reduced {
                    None if s.round() => s.recv(remote, 0, data.output),
                    Some(reduced) if local.me == 0 && s.round() => {
                        s.send(remote, call.root - call.size, reduced);
                    }
                    _ => {}
                }
            }),
            Collective::Allreduce => operands(call).in_segments(s, 1, |s, data| {
                let reduced = self.reduce(s, data.input);
                self.swap_and_spread(s, reduced, data.output);
            }),
            Collective::ReduceScatter | Collective::ReduceScatterBlock => {
                let shares = shares(call);
                let whole = Operands { input: shares.whole, output: shares.whole };
                whole.in_segments(s, 1, |s, data| self.scatter_segment(s, shares, data.input));
            }
            _ => {}
        }
    }

    /// Reduces a segment of the input, and hands each rank of the other group its part of that.
    fn scatter_segment(&self, s: &mut Script, shares: Cut, segment: Span) {
        let (reduced, theirs) = (self.reduce(s, segment), self.reserve_at_leader(s, segment.len));
        self.swap(s, reduced, theirs);
        // The part of one range of the input that another covers, as a part of `like`.
        let overlap = |like: Span, of: Span, with: Span| {
            let start = with.offset.saturating_sub(of.offset);
            like.part(
                start,
                (with.offset + with.len).saturating_sub(of.offset).saturating_sub(start),
            )
        };
        let mine = shares.block(self.local.me);
        let result = overlap(output(mine.len, 1).whole, mine, segment);
        gather::flat_scatter(s, &self.local, 0, result, |member| {
            overlap(theirs, segment, shares.block(member))
        });
    }

    fn reserve_at_leader(&self, s: &mut Script, len: u64) -> Span {
        s.reserve(if self.local.me == 0 { len } else { 0 })
    }

    /// Reduces this group's inputs, and says where rank 0 has the result.
    fn reduce(&self, s: &mut Script, input: Span) -> Span {
        let alone = self.local.size == 1;
        let output = if alone { input } else { self.reserve_at_leader(s, input.len) };
        reduce::run(s, &self.local, Binomial, 0, Operands { input, output });
        output
    }

    fn swap(&self, s: &mut Script, ours: Span, theirs: Span) {
        if self.local.me == 0 && s.round() {
            s.send(&self.remote, 0, ours);
            s.recv(&self.remote, 0, theirs);
        }
    }

    fn swap_and_spread(&self, s: &mut Script, ours: Span, theirs: Span) {
        self.swap(s, ours, theirs);
        bcast::binomial(s, &self.local, 0, theirs);
    }
}
