//! Everyone talks to everyone: the pattern under the flat and pairwise algorithms.

use core::ops::Range;

use crate::schedule::script::{Script, pieces};
use crate::schedule::team::{Team, wrap};
use crate::schedule::{MAX_STEPS, Span};

/// The most partners in one round: a send and a receive for each, and room for a copy.
pub(super) const WIDEST: u32 = (MAX_STEPS as u32 - 1) / 2;

/// A round-robin tournament: in each turn the members pair off, and every two of them meet once.
/// Because a member sends to the partner that it receives from, an exchange in place needs
/// scratch only for the partners of one round.
#[derive(Clone, Copy)]
pub(super) struct Tournament<'a> {
    team: &'a Team<'a>,
    /// The number of turns, and of the members that rotate.
    turns: u32,
    across_groups: bool,
    /// The most partners in one round.
    window: u32,
}

impl<'a> Tournament<'a> {
    #[inline]
    pub fn new(team: &'a Team<'a>, window: u32) -> Self {
        Self { team, turns: (team.size - 1) | 1, across_groups: false, window }
    }

    /// Every rank of a group of `own_size` meets every member of the remote team.
    pub fn across(remote: &'a Team<'a>, own_size: u32) -> Self {
        Self { team: remote, turns: remote.size.max(own_size), across_groups: true, window: WIDEST }
    }

    /// Sends `sent(member)` to each other member, and receives `received(member)` from it. The
    /// first round also copies `own`, from its first span to its second.
    #[inline]
    pub fn exchange(
        self,
        s: &mut Script,
        sent: impl Fn(u32) -> Span,
        received: impl Fn(u32) -> Span,
        own: Option<(Span, Span)>,
    ) {
        // Each turn is declared as a round, and the wanted one takes on as many as fit. A partner with
        // nothing to send or receive takes no room. All members go through the turns in one order, so they
        // need not agree on where their rounds end.
        let Some(first) = s.rounds(self.turns) else { return };
        let mut end = self.turns.min(first + self.window);
        if s.choice.skips_empty {
            let mut busy = self
                .partners(first..self.turns)
                .filter(|&(_, it)| sent(it).len | received(it).len != 0);
            let partners: heapless::Vec<_, { WIDEST as usize }> =
                busy.by_ref().take(self.window as usize).collect();
            end = busy.next().map_or(self.turns, |(seat, _)| first + seat);
            self.meet(s, partners.iter().copied(), |_, partner| sent(partner), received);
        } else {
            self.meet(s, self.partners(first..end), |_, partner| sent(partner), received);
        }
        s.merged = end - first - 1;
        if let (0, Some((from, into))) = (first, own) {
            s.copy(from, into);
        }
    }

    /// Swaps `block(member)` with each other member. No block is longer than `longest`.
    pub fn swap(self, s: &mut Script, block: impl Fn(u32) -> Span, longest: u64) {
        let saved = s.reserve(u64::from(self.window.min(self.turns)) * longest);
        let slot = |seat: u32, partner| saved.part(u64::from(seat) * longest, block(partner).len);
        let turns = |round: u32| round * self.window..self.turns.min((round + 1) * self.window);
        match s.rounds(2 * pieces(self.turns.into(), self.window.into()) as u32) {
            Some(half) if half % 2 == 0 => self
                .partners(turns(half / 2))
                .for_each(|(seat, partner)| s.copy(block(partner), slot(seat, partner))),
            Some(half) => self.meet(s, self.partners(turns(half / 2)), slot, &block),
            None => {}
        }
    }

    #[inline]
    fn meet(
        self,
        s: &mut Script,
        partners: impl Iterator<Item = (u32, u32)> + Clone,
        sent: impl Fn(u32, u32) -> Span,
        received: impl Fn(u32) -> Span,
    ) {
        for (seat, partner) in partners.clone() {
            s.send(self.team, partner, sent(seat, partner));
        }
        for (_, partner) in partners {
            s.recv(self.team, partner, received(partner));
        }
    }

    /// The partners of some turns, each with the place of its turn among those.
    #[inline]
    fn partners(self, turns: Range<u32>) -> impl Iterator<Item = (u32, u32)> + Clone {
        let first = turns.start;
        turns.filter_map(move |turn| Some((turn - first, self.partner(turn)?)))
    }

    /// Two rotating members meet when their numbers add up to the turn. Whoever would meet itself
    /// takes the last member of an even team, which does not rotate.
    #[inline]
    fn partner(self, turn: u32) -> Option<u32> {
        let (me, turns) = (self.team.me, self.turns);
        if me == turns {
            return Some(if turn.is_multiple_of(2) { turn / 2 } else { (turn + turns) / 2 });
        }
        let opposite = wrap(turn + turns - me, turns);
        let partner = if opposite == me && !self.across_groups { turns } else { opposite };
        (partner < self.team.size).then_some(partner)
    }
}

/// Sends `mine` to every member, and leaves each member's in `block(member)`. Where the team
/// allows, that takes one round for each segment, and the segment is written once.
#[inline]
pub(super) fn share(s: &mut Script, team: &Team, mine: Span, block: impl Fn(u32) -> Span) {
    if team.readers().is_none() || team.size as usize >= MAX_STEPS {
        let own = Some((mine, block(team.me)));
        return Tournament::new(team, WIDEST).exchange(s, |_| mine, block, own);
    }
    let longest = (0..team.size).fold(0, |longest, member| block(member).len.max(longest));
    let segment = s.segment(s.choice.shmem_segment, longest);
    if let Some(index) = s.long_rounds(pieces(longest, segment)) {
        s.publish(team, mine.piece(index, segment));
        for member in team.others() {
            s.recv(team, member, block(member).piece(index, segment));
        }
        s.copy(mine.piece(index, segment), block(team.me).piece(index, segment));
    }
}
