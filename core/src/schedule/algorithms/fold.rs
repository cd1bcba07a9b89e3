//! Folding a team to a power of two, and recursive halving and doubling among those that are left.
//!
//! Neighbours pair off and distances grow from 1, so a partial result always covers a run of
//! consecutive members, and operands combine in rank order.

use core::ops::Range;

use crate::schedule::Span;
use crate::schedule::script::Script;
use crate::schedule::team::Team;

/// A power of two of positions. The first few positions are shared by two members, of which one is
/// active.
pub(super) struct Fold<'a> {
    team: &'a Team<'a>,
    /// The logarithm of the number of positions.
    pub levels: u32,
    /// The positions that are shared.
    shared: u32,
    /// A member that must be active.
    root: u32,
}

impl<'a> Fold<'a> {
    pub fn new(team: &'a Team<'a>, root: u32) -> Self {
        let levels = team.size.ilog2();
        Self { team, levels, shared: team.size - (1 << levels), root }
    }

    pub fn position(&self, member: u32) -> u32 {
        member - (member / 2 + member % 2).min(self.shared)
    }

    /// The members in a run of positions.
    pub fn members(&self, positions: Range<u32>) -> Range<u32> {
        positions.start + positions.start.min(self.shared)
            ..positions.end + positions.end.min(self.shared)
    }

    /// The active member of a position.
    pub fn active(&self, position: u32) -> u32 {
        let members = self.members(position..position + 1);
        if members.contains(&self.root) { self.root } else { members.start }
    }

    pub fn is_active(&self) -> bool {
        self.active(self.position(self.team.me)) == self.team.me
    }

    /// The member that shares this one's position.
    pub fn mate(&self) -> Option<u32> {
        (self.team.me < 2 * self.shared).then_some(self.team.me ^ 1)
    }

    /// The active member whose position differs from this one's in bit `level`.
    pub fn partner(&self, level: u32) -> u32 {
        self.active(self.position(self.team.me) ^ (1 << level))
    }

    /// Reduces the inputs of a shared position into the active member's `into`.
    pub fn fold_in(&self, s: &mut Script, input: Span, into: Span) {
        match self.mate().filter(|_| s.round()) {
            Some(mate) if self.is_active() => s.combine(self.team, mate, input, into),
            Some(mate) => s.send(self.team, mate, input),
            None => {}
        }
    }

    /// Hands the result to the member that sat out.
    pub fn fold_out(&self, s: &mut Script, result: Span) {
        match self.mate().filter(|_| s.round()) {
            Some(mate) if self.is_active() => s.send(self.team, mate, result),
            Some(mate) => s.recv(self.team, mate, result),
            None => {}
        }
    }

    /// Of a vector with a part for each position, the parts that `position` keeps after some
    /// halvings. Bit k of the position picks the half at level k, so in the end it has its
    /// bit-reversed part.
    pub fn kept(&self, position: u32, halvings: u32) -> Range<u32> {
        let choices = position & ((1 << halvings) - 1);
        let start = choices.reverse_bits().unbounded_shr(u32::BITS - self.levels);
        start..start + (1 << (self.levels - halvings))
    }

    /// Folds in, then halves until each position has one fully reduced part in `work`. `parts` cuts
    /// a run of parts out of a vector.
    pub fn halve(
        &self,
        s: &mut Script,
        input: Span,
        work: Span,
        parts: impl Fn(Span, Range<u32>) -> Span,
    ) {
        self.fold_in(s, input, work);
        if self.is_active()
            && let Some(level) = s.rounds(self.levels)
        {
            let partial = if level == 0 && self.mate().is_none() { input } else { work };
            let partner = self.partner(level);
            let kept = |vector, member| parts(vector, self.kept(self.position(member), level + 1));
            let me = self.team.me;
            s.send(self.team, partner, kept(partial, partner));
            s.combine(self.team, partner, kept(partial, me), kept(work, me));
        }
    }

    /// Retraces the halving, and so collects the parts on every position, or on the root's alone.
    pub fn double(&self, s: &mut Script, everywhere: bool, parts: impl Fn(Range<u32>) -> Span) {
        if self.is_active()
            && let Some(done) = s.rounds(self.levels)
        {
            let (me, level) = (self.team.me, self.levels - 1 - done);
            let partner = self.partner(level);
            let collects = |member| {
                everywhere || (self.position(member) ^ self.position(self.root)) >> level == 0
            };
            let kept = |member| parts(self.kept(self.position(member), level + 1));
            if collects(partner) {
                s.send(self.team, partner, kept(me));
            }
            if collects(me) {
                s.recv(self.team, partner, kept(partner));
            }
        }
    }
}
