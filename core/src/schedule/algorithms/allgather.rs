//! Allgathers. The first round sends from the input while the member's own block is copied.

use core::ops::Range;

use super::{bcast, exchange, gather};
use crate::schedule::cut::Cut;
use crate::schedule::script::Script;
use crate::schedule::team::{Levels, Team};
use crate::schedule::tree::Tree;
use crate::schedule::{Algorithm, Call, MAX_STEPS, Place, Span};

/// Leaves each member's `mine` in its block of `cut`, on all members.
pub(super) fn run(s: &mut Script, team: &Team, algorithm: Algorithm, mine: Span, cut: Cut) {
    let blocks = AdjacentBlocks { cut, mine, tree: None };
    match algorithm {
        Algorithm::TwoLevel => two_level(s, mine, cut),
        _ if team.size == 1 => s.copy_round(mine, cut.block(0)),
        Algorithm::Flat => exchange::share(s, team, mine, |member| cut.block(member)),
        Algorithm::Ring => ring(s, team, mine, |member| cut.block(member), None),
        Algorithm::RecursiveDoubling => blocks.doubling(s, team),
        _ => blocks.bruck(s, team),
    }
}

/// The v form, whose blocks are apart. Bruck's algorithm sends runs, so it works in scratch.
pub(super) fn run_apart(s: &mut Script, team: &Team, mine: Span, block: impl Fn(u32) -> Span) {
    match s.choice.algorithm {
        // All earlier rounds are over, so the wanted one is the first that is declared.
        _ if s.unpacked.0 != 0 => {
            s.ahead = 0;
            unpack(s, block);
        }
        Algorithm::Bruck => {
            let sizes = s.call.output_blocks;
            let packed = Cut::listed(s.reserve(sizes.iter().sum()), sizes);
            run(s, team, Algorithm::Bruck, mine, packed);
            unpack(s, block);
        }
        Algorithm::TwoLevel => two_level_apart(s, mine, block),
        Algorithm::Ring if team.size > 1 => ring(s, team, mine, block, None),
        _ => exchange::share(s, team, mine, block),
    }
}

/// The last rounds of a v form, which copy the blocks out of the start of the scratch. They lie there in the order
/// of the ranks, or in a two-level form sorted by node.
fn unpack(s: &mut Script, block: impl Fn(u32) -> Span) {
    const BATCH: u32 = MAX_STEPS as u32;
    let (Call { nodes, size, .. }, (first, mut offset)) = (*s.call, s.unpacked);
    if s.rounds((size - first).div_ceil(BATCH)).is_some() {
        let end = size.min(first + BATCH);
        for index in first..end {
            let into = block(if s.choice.algorithm == Algorithm::TwoLevel {
                nodes.rank_at(index)
            } else {
                index
            });
            s.copy(Span::new(Place::Scratch, offset, into.len), into);
            offset += into.len;
        }
        s.unpacked = (end, offset);
    }
}

/// Whether a member still needs some blocks, after a scatter down `tree` left it its subtree's.
fn lacks(tree: Option<Tree>, member: u32, blocks: &Range<u32>) -> bool {
    let held = tree.map_or(0..0, |tree| tree.branch(member).covers);
    !blocks.is_empty() && (blocks.start < held.start || blocks.end > held.end)
}

/// Each member passes on the block that it got last.
pub(super) fn ring(
    s: &mut Script,
    team: &Team,
    mine: Span,
    block: impl Fn(u32) -> Span,
    tree: Option<Tree>,
) {
    match s.rounds(team.size - 1) {
        Some(0) => {
            ring_turn(s, team, 0, mine, &block, tree);
            s.copy(mine, block(team.me));
        }
        Some(turn) => ring_turn(s, team, turn, block(team.before(turn)), block, tree),
        None => {}
    }
}

/// The steps of one turn of the ring. `latest` is the block that was got last.
pub(super) fn ring_turn(
    s: &mut Script,
    team: &Team,
    turn: u32,
    latest: Span,
    block: impl Fn(u32) -> Span,
    tree: Option<Tree>,
) {
    let (sent, received) = (team.before(turn), team.before(turn + 1));
    if lacks(tree, team.after(1), &(sent..sent + 1)) {
        s.send(team, team.after(1), latest);
    }
    if lacks(tree, team.me, &(received..received + 1)) {
        s.recv(team, team.before(1), block(received));
    }
}

/// Consecutive blocks, which the logarithmic algorithms send in runs.
pub(super) struct AdjacentBlocks<'a> {
    pub cut: Cut<'a>,
    /// Where this member's block is at the start.
    pub mine: Span,
    /// The tree that scattered the blocks, if one did.
    pub tree: Option<Tree>,
}

impl AdjacentBlocks<'_> {
    /// Partners at doubling distances swap all they have. That needs a power of two, and other
    /// sizes take Bruck's partners, at the same cost.
    pub fn doubling(&self, s: &mut Script, team: &Team) {
        if !team.size.is_power_of_two() {
            return self.bruck(s, team);
        }
        if let Some(level) = s.rounds(team.doublings()) {
            let (width, partner) = (1 << level, team.me ^ (1 << level));
            let start = |member: u32| member & !(width - 1);
            self.trade(s, team, width, (partner, start(team.me)), (partner, start(partner)));
            self.keep_own(s, team, level);
        }
    }

    /// A member has the blocks from its own on, and doubles their number from the member that
    /// has the next ones. They stay in their final places, so nothing is rotated afterwards.
    fn bruck(&self, s: &mut Script, team: &Team) {
        if let Some(level) = s.rounds(team.doublings()) {
            let distance = 1 << level;
            let (count, source) = (distance.min(team.size - distance), team.after(distance));
            self.trade(s, team, count, (team.before(distance), team.me), (source, source));
            self.keep_own(s, team, level);
        }
    }

    fn keep_own(&self, s: &mut Script, team: &Team, level: u32) {
        if level == 0 {
            s.copy(self.mine, self.cut.block(team.me));
        }
    }

    /// Sends `count` blocks and receives as many. Each pair is a peer and the first block. A run
    /// that passes the last block goes on from the first, as a second message.
    fn trade(&self, s: &mut Script, team: &Team, count: u32, to: (u32, u32), from: (u32, u32)) {
        let runs = |receiver, first: u32| {
            [first..team.size.min(first + count), 0..(first + count).saturating_sub(team.size)]
                .into_iter()
                .filter(move |run| lacks(self.tree, receiver, run))
        };
        let own = team.me..team.me + 1;
        for run in runs(to.0, to.1) {
            s.send(team, to.0, if run == own { self.mine } else { self.cut.run(run) });
        }
        for run in runs(team.me, from.1) {
            s.recv(team, from.0, self.cut.run(run));
        }
    }
}

/// Each node gathers at its leader, the leaders allgather, and each node reads the result. If the
/// ranks of a node are scattered, the leaders work in scratch that is sorted by node.
fn two_level(s: &mut Script, mine: Span, output: Cut) {
    let (levels, nodes) = (Levels::new(s.call), s.call.nodes);
    let staged = levels.leads() && !nodes.consecutive();
    let sorted = if staged { output.of(s.reserve(output.whole.len)) } else { output };
    let by_node = Cut::by_node(sorted.whole, nodes, mine.len);
    let ours = by_node.block(levels.leaders.me);
    gather::gather(s, &levels.node, s.choice.intra, 0, mine, output.of(ours));
    if levels.leads() {
        run(s, &levels.leaders, s.choice.inter, ours, by_node);
    }
    if staged {
        s.each(s.call.size, |s, rank| {
            s.copy(sorted.block(nodes.position(rank)), output.block(rank))
        });
    }
    bcast::shmem(s, &levels.node, 0, output.whole);
}

/// The same for the v form. All ranks get the blocks in scratch, sorted by node, and unpack them.
fn two_level_apart(s: &mut Script, mine: Span, block: impl Fn(u32) -> Span) {
    let Call { nodes, size, output_blocks: sizes, .. } = *s.call;
    let levels = Levels::new(s.call);
    let by_node = Cut::listed_by_node(s.reserve(sizes.iter().sum()), nodes, sizes);
    let ours = by_node.block(levels.leaders.me);
    let members = nodes.members(levels.leaders.me, size);
    gather::gather(s, &levels.node, s.choice.intra, 0, mine, Cut::of_members(ours, members, sizes));
    if levels.leads() {
        run(s, &levels.leaders, s.choice.inter, ours, by_node);
    }
    bcast::shmem(s, &levels.node, 0, by_node.whole);
    unpack(s, block);
}
