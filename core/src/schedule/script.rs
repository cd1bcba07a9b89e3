//! How an algorithm is written: as straight-line code that declares its rounds in order.
//!
//! The code is run from the top for every round. [`Script::rounds`] steps over any number of
//! rounds with one subtraction, and only the wanted round pushes steps. A schedule's state
//! is therefore little more than the number of its next round, and algorithms compose by calling one another.

use super::select::Selection;
use super::team::Team;
use super::{Call, MAX_STEPS, Order, Place, Round, Span, Step};

/// The span of a message that carries no data.
pub(super) const NOTHING: Span = Span::new(Place::Scratch, 0, 0);

/// A position before the first round. A run that starts here only counts rounds and scratch.
pub(super) const DRY: i64 = -1;

/// More rounds than could ever run, and few enough that their sums do not overflow.
const MAX_ROUNDS: i64 = 1 << 56;

/// How many parts of `each` it takes to cover `len`, and at least one. Small sizes do not divide.
#[inline]
pub(super) fn pieces(len: u64, each: u64) -> u64 {
    if len <= each { 1 } else { len.div_ceil(each) }
}

/// One run of an algorithm's code.
pub(super) struct Script<'a> {
    pub call: &'a Call<'a>,
    pub choice: &'a Selection,
    pub round: &'a mut Round,
    /// The rounds still to step over before the wanted one. Negative once that is behind.
    pub ahead: i64,
    /// The scratch reserved so far.
    pub scratch: u64,
    /// The rounds after the wanted one whose steps it has taken on as well.
    pub merged: u32,
    /// The blocks and bytes that earlier rounds have unpacked. Working that out again in each would take a pass
    /// over all the blocks.
    pub unpacked: (u32, u64),
}

impl Script<'_> {
    /// Declares `count` rounds, and says which of them is wanted, if any.
    #[inline]
    pub fn long_rounds(&mut self, count: u64) -> Option<u64> {
        let index = self.ahead as u64;
        self.ahead -= count as i64;
        (index < count).then_some(index)
    }

    /// [`Script::long_rounds`] for a count of ranks or levels.
    #[inline]
    pub fn rounds(&mut self, count: u32) -> Option<u32> {
        self.long_rounds(count.into()).map(|index| index as u32)
    }

    /// Declares one round, and says whether it is wanted.
    #[inline]
    pub fn round(&mut self) -> bool {
        self.long_rounds(1).is_some()
    }

    /// Declares `count` independent steps, in as few rounds as hold them.
    #[inline]
    pub fn each(&mut self, count: u32, step: impl Fn(&mut Self, u32)) {
        const BATCH: u32 = MAX_STEPS as u32;
        if let Some(batch) = self.rounds(count.div_ceil(BATCH)) {
            (batch * BATCH..count.min((batch + 1) * BATCH)).for_each(|index| step(self, index));
        }
    }

    /// The segmenting adapter: declares `passes` runs of `body`, which share their scratch. No pass
    /// may have more rounds than the first, or more scratch than both the first and the last.
    pub fn repeat(&mut self, passes: u64, body: impl Fn(&mut Self, u64)) {
        if passes == 1 {
            return body(self, 0);
        }
        let (ahead, scratch_before) = (self.ahead, self.scratch);
        self.ahead = DRY;
        body(self, 0);
        let (per_pass, scratch_of_first) = (DRY - self.ahead, self.scratch);
        self.scratch = scratch_before;
        body(self, passes - 1);
        let scratch_after = self.scratch.max(scratch_of_first);
        let total = per_pass.saturating_mul(passes as i64).min(MAX_ROUNDS);
        if (0..total).contains(&ahead) {
            (self.ahead, self.scratch) = (ahead % per_pass, scratch_before);
            body(self, (ahead / per_pass) as u64);
        }
        (self.ahead, self.scratch) = (ahead - total, scratch_after);
    }

    /// The size of the segments of `len` bytes: `wanted`, rounded to whole elements.
    #[inline]
    pub fn segment(&self, wanted: u64, len: u64) -> u64 {
        let element = self.call.element;
        if len <= wanted { wanted } else { (wanted - wanted % element).max(element) }
    }

    /// Reserves scratch. Call it outside the rounds, so that every run reserves the same.
    #[inline]
    pub fn reserve(&mut self, len: u64) -> Span {
        self.scratch += len;
        Span::new(Place::Scratch, self.scratch - len, len)
    }

    /// Declares a round that copies, unless the data is where it belongs.
    #[inline]
    pub fn copy_round(&mut self, from: Span, into: Span) {
        if from != into && self.round() {
            self.copy(from, into);
        }
    }

    #[inline(always)]
    pub fn push(&mut self, step: Step) {
        // A sparse v form has mostly empty blocks. Both ends know which, so neither mentions them.
        if self.choice.skips_empty && step.is_empty() {
            return;
        }
        assert!(self.round.push(step).is_ok(), "an algorithm overfilled its round");
    }

    #[inline(always)]
    pub fn send(&mut self, team: &Team, to: u32, from: Span) {
        self.push(Step::Send { to: team.rank(to), from, direct: false });
    }

    #[inline(always)]
    pub fn recv(&mut self, team: &Team, from: u32, into: Span) {
        self.push(Step::Recv { from: team.rank(from), into });
    }

    /// Receives and reduces, with the lower member's operand on the left.
    #[inline(always)]
    pub fn combine(&mut self, team: &Team, from: u32, with: Span, into: Span) {
        let order = if from < team.me { Order::ReceivedLeft } else { Order::ReceivedRight };
        self.push(Step::RecvReduce { from: team.rank(from), with, into, order });
    }

    /// Sends to all other members of a team that is a node or the whole group, in one step.
    #[inline]
    pub fn publish(&mut self, team: &Team, from: Span) {
        match team.readers() {
            Some(to) => self.push(Step::SendMany { to, from }),
            None => team.others().for_each(|member| self.send(team, member, from)),
        }
    }

    /// Copies, unless the data is where it belongs.
    #[inline(always)]
    pub fn copy(&mut self, from: Span, into: Span) {
        if from != into {
            self.push(Step::Copy { from, into });
        }
    }
}
