//! The time of each algorithm in one team, in nanoseconds.
//!
//! An algorithm is left out where it is never much faster than another, or where its time is too
//! uneven for a formula. Of two with the same time, the first is taken.

use super::Best;
use super::message::{FRAGMENT, copies, plain, reduced, reduction, segments};
use super::patterns::{SEGMENT, Team, doublings};
use crate::schedule::Algorithm::*;
use crate::schedule::Collective;

/// The default `reduce_segment`.
const REDUCE_SEGMENT: u64 = 256 << 10;

/// Halving a vector of up to this size gains a little where the halves fit in a cell, but doubles the
/// messages.
const TOO_SMALL_TO_HALVE: u64 = 512;

impl Team {
    /// Offers `best` the algorithms of a collective that take no notice of nodes.
    pub fn offer(&self, collective: Collective, bytes: u64, best: &mut Best) {
        match collective {
            Collective::Barrier => self.barrier(best),
            Collective::Bcast => self.bcast(bytes, best),
            Collective::Reduce => self.reduce(bytes, [0; 2], best),
            Collective::Allreduce => self.allreduce(bytes, best),
            Collective::Scan => self.scan(bytes, 0, best),
            Collective::Exscan => self.scan(bytes, 1, best),
            Collective::Gather => self.gather(bytes, best),
            Collective::Scatter => self.scatter(bytes, best),
            Collective::Allgather => self.allgather(bytes, 0, best),
            Collective::Allgatherv => {
                self.allgather(bytes, copies(self.size, self.size * bytes), best)
            }
            Collective::Alltoall => self.alltoall(bytes, best),
            _ => self.reduce_scatter(bytes, best),
        }
    }

    fn is_local(&self) -> bool {
        self.nodes() == 1
    }

    /// Whether it is one node, or has one rank on each. Trees over more than that do no better than
    /// their two-level forms.
    fn is_one_level(&self) -> bool {
        self.is_local() || self.alike == 1
    }

    /// One member's part of a vector.
    fn part(&self, bytes: u64) -> u64 {
        bytes.next_multiple_of(8 * self.size) / self.size
    }

    /// The sum of `round` over the distances of an allgather, and the bytes that it sends at each.
    fn doubling(&self, block: u64, round: impl Fn(u64, u64) -> u64) -> u64 {
        doublings(self.size).map(|it| round(it, block * it.min(self.size - it))).sum()
    }

    fn halving(&self, bytes: u64) -> u64 {
        self.folding([reduced(bytes)], |it| [Some(reduced(self.kept(bytes, it))), None])
    }

    fn barrier(&self, best: &mut Best) {
        best.offer(Flat, self.share(0));
        if self.is_local() {
            best.offer(Tree, self.up_tree(plain(0)) + self.down_tree(0));
        }
        if self.is_one_level() {
            best.offer(
                Dissemination,
                self.doubling(0, |it, _| self.shift(it, plain(0))) + self.skew(0),
            );
        }
    }

    fn bcast(&self, bytes: u64, best: &mut Best) {
        let part = self.part(bytes);
        let scatter = self.descend(2, &|members| members * part);
        if self.is_local() {
            best.offer(Shmem, self.publish(bytes));
            best.offer(Tree, self.down_tree(bytes));
        }
        if self.is_one_level() {
            best.offer(Flat, self.fan_out(bytes));
            best.offer(Binomial, self.descend(2, &|_| bytes));
            for factor in [4, 8] {
                best.offer_knomial(factor, self.descend(factor.into(), &|_| bytes));
            }
            if bytes > SEGMENT {
                best.offer(Pipelined, self.pipeline(bytes, 0));
            }
            let allgather = self.doubling(part, |it, bytes| self.swap(it, plain(bytes), true));
            best.offer(ScatterDoublingAllgather, scatter + allgather);
        }
        best.offer(ScatterRingAllgather, scatter + self.ring(plain(part)));
    }

    /// The broadcasts among leaders in which each passes every segment to its `node` at once.
    pub fn overlapped_bcast(&self, node: &Team, bytes: u64, best: &mut Best) {
        let (count, segment) = segments(bytes, SEGMENT);
        let (read, writing) = node.published(segment);
        let readers = self.pipeline(segment, 0) + (count - 1) * read.receive;
        best.offer(
            Pipelined,
            self.pipeline(bytes, writing).max(readers) + writing + read.beyond(read.send),
        );

        let (nodes, (passes, pass)) = (self.size, segments(bytes, FRAGMENT * self.size));
        let block = pass.div_ceil(nodes);
        let ((read, writing), far) = (node.published(block), self.farthest(plain(block)));
        let scatter = self.descend(2, &|members| members * block);
        let first = scatter + (nodes - 1) * far.time.max(far.both_ways() + writing);
        // Among so few, no message waits for its receive, and so the passes overlap.
        let next = match nodes {
            ..4 => (2 * (nodes - 1) * far.port)
                .max(2 * (nodes - 1) * far.send + nodes * writing)
                .max(nodes * (far.receive + writing) + 2 * (nodes - 2) * far.send),
            _ => first,
        };
        let time = (first + (passes - 1) * next).max(scatter + passes * nodes * read.receive);
        best.offer(ScatterRingAllgatherShm, time + writing + read.beyond(read.send));
    }

    /// `after` is added to the time of the tree, and to those of the others.
    pub fn reduce(&self, bytes: u64, after: [u64; 2], best: &mut Best) {
        let part = self.part(bytes);
        if self.is_local() {
            best.offer(Tree, self.up_tree(reduced(bytes)) + after[0]);
        }
        best.offer(Flat, self.fan_in(reduced(bytes)) + after[1]);
        if self.is_one_level() {
            best.offer(Binomial, self.ascend(&|_| reduced(bytes)) + after[1]);
        }
        best.offer(Pairwise, self.pairwise(reduced(part)) + self.fan_in(plain(part)) + after[1]);
        if bytes <= TOO_SMALL_TO_HALVE {
            return;
        }
        let collect = |distance| {
            let it = self.message(self.apart(distance, true), plain(self.kept(bytes, distance)));
            // The root's node is among the first, of which half the ranks may sit out.
            it.time.max(self.alike.div_ceil(self.size.div_ceil(self.folded())) * it.port)
        };
        let halving = self.halving(bytes);
        best.offer(
            Rabenseifner,
            halving + doublings(self.folded()).map(collect).sum::<u64>() + after[1],
        );
    }

    fn allreduce(&self, bytes: u64, best: &mut Best) {
        let (part, others) = (self.part(bytes), self.size - 1);
        let folds = [reduced(bytes), plain(bytes)];
        let halves = |it| [reduced, plain].map(|load| Some(load(self.kept(bytes, it))));
        if self.is_local() {
            best.offer(Tree, self.up_tree(reduced(bytes)) + self.down_tree(bytes));
        }
        best.offer(
            Flat,
            if others == 1 {
                self.swap(1, reduced(bytes), false)
            } else {
                self.share(bytes) + others * reduction(bytes)
            },
        );
        best.offer(RecursiveDoubling, self.folding(folds, |_| [Some(reduced(bytes)), None]));
        if bytes > TOO_SMALL_TO_HALVE {
            best.offer(Rabenseifner, self.folding(folds, halves));
        }
        best.offer(Ring, self.ring(reduced(part)) + self.ring(plain(part)));
        best.offer(Pairwise, self.pairwise(reduced(part)) + self.share(part));
        best.offer(FlatSplit, self.exchange(part) + others * reduction(part) + self.share(part));
    }

    /// An exclusive scan has one of `shifts` first.
    fn scan(&self, bytes: u64, shifts: u64, best: &mut Best) {
        let (passes, pass) = segments(bytes, REDUCE_SEGMENT);
        // At the last distance, only the first few send, and they have been ready for long.
        let round = |distance: u64| match self.message(distance, reduced(pass)) {
            _ if 2 * distance <= self.size => self.shift(distance, reduced(pass)),
            it => it.inflow().max(it.port * self.alike.min(self.size - distance)),
        };
        let skew =
            if self.nodes() == 2 && self.size.is_power_of_two() { 0 } else { self.skew(pass) };
        let shifting = shifts * self.farthest(plain(pass)).time;
        best.offer(
            RecursiveDoubling,
            passes * (doublings(self.size - shifts).map(round).sum::<u64>() + skew + shifting),
        );
        if bytes >= 2 * SEGMENT {
            let (count, segment) =
                if self.size > 2 { segments(bytes, SEGMENT) } else { (passes, pass) };
            let load = reduced(segment);
            let pace = if self.size > 2 { self.pace(load) } else { self.farthest(load).time };
            best.offer(
                Chain,
                self.relay(reduced(if self.size > 2 { SEGMENT } else { pass }))
                    + (count - 1) * pace * (2 + shifts * (self.size - 2).min(2)) / 2,
            );
        }
    }

    fn gather(&self, bytes: u64, best: &mut Best) {
        best.offer(Flat, self.fan_in(plain(bytes)));
        let binomial = self.ascend(&|members| plain(members * bytes)) + copies(1, bytes);
        if self.is_one_level() || self.together > 1 && self.together.is_power_of_two() {
            best.offer(Binomial, binomial);
        } else if self.nodes() == 2 && bytes > 128 {
            // Its subtrees span the two nodes, but the second need not gather all before it sends.
            best.offer(Binomial, binomial + binomial / 12);
        }
    }

    fn scatter(&self, bytes: u64, best: &mut Best) {
        best.offer(Flat, self.fan_out(bytes));
        if self.is_one_level() {
            best.offer(Binomial, self.descend(2, &|members| members * bytes) + copies(1, bytes));
        }
    }

    /// `unpacking` is what Bruck's algorithm takes more if the blocks are apart.
    pub fn allgather(&self, bytes: u64, unpacking: u64, best: &mut Best) {
        best.offer(Flat, self.share(bytes));
        best.offer(Ring, self.ring(plain(bytes)));
        // A run that passes the last block is two messages.
        let second =
            |distance| if distance > 1 { self.message(distance, plain(0)).send } else { 0 };
        let rounds = self.doubling(bytes, |it, bytes| self.shift(it, plain(bytes)) + second(it));
        best.offer(Bruck, rounds + self.skew(bytes * self.together.div_ceil(4)) + unpacking);
        if self.size.is_power_of_two() {
            best.offer(
                RecursiveDoubling,
                self.doubling(bytes, |it, bytes| self.swap(it, plain(bytes), true)),
            );
        }
    }

    fn alltoall(&self, bytes: u64, best: &mut Best) {
        best.offer(Flat, self.exchange(bytes));
        let round = |width: u64| {
            let runs = (self.size - width).div_ceil(2 * width);
            let blocks =
                self.size / (2 * width) * width + (self.size % (2 * width)).saturating_sub(width);
            self.shift(width, plain(blocks * bytes)) + 2 * copies(runs, blocks * bytes)
        };
        let (all, rounds) = (self.size * bytes, doublings(self.size).map(round).sum::<u64>());
        best.offer(Bruck, copies(self.size, 2 * all) + rounds + self.skew(all / 2));
    }

    fn reduce_scatter(&self, bytes: u64, best: &mut Best) {
        let ((passes, pass), all) = (segments(bytes, REDUCE_SEGMENT), self.size * bytes);
        best.offer(Flat, passes * (self.exchange(pass) + (self.size - 1) * reduction(pass)));
        best.offer(Pairwise, passes * self.pairwise(reduced(pass)));
        let owned = plain(all / self.folded());
        let handing_over = if self.size > 2 { self.swap(self.size - 1, owned, false) } else { 0 };
        let gathering = if passes > 1 { copies(self.size, all) } else { 0 };
        best.offer(RecursiveHalving, self.halving(all) + handing_over + gathering);
    }
}
