//! The buffers of a reduction, and the ways in which algorithms move a partial result among them.

use crate::schedule::script::{Script, pieces};
use crate::schedule::team::Team;
use crate::schedule::{Span, Step};

/// A member's operand and the place for its result: the same span, or two that are apart.
#[derive(Clone, Copy)]
pub(super) struct Operands {
    pub input: Span,
    pub output: Span,
}

impl Operands {
    /// Runs `body` on one segment of the vector after another, so that a partial result is used
    /// while it is in cache and scratch stays small. `body` divides a segment `ways` ways.
    pub fn in_segments(self, s: &mut Script, ways: u32, body: impl Fn(&mut Script, Self)) {
        let segment = s.segment(s.choice.reduce_segment, self.input.len);
        self.in_passes(s, segment.saturating_mul(ways.into()), body);
    }

    /// Runs `body` on `pass` bytes at a time, which are whole elements.
    pub fn in_passes(self, s: &mut Script, pass: u64, body: impl Fn(&mut Script, Self)) {
        let Self { input, output } = self;
        s.repeat(pieces(input.len, pass), |s, index| {
            body(s, Self { input: input.piece(index, pass), output: output.piece(index, pass) });
        });
    }

    /// Where a member builds a partial result: only the root has an output.
    pub fn workspace(self, s: &mut Script, is_root: bool) -> Span {
        if is_root { self.output } else { s.reserve(self.input.len) }
    }
}

/// A partial result that is sent and updated in the same rounds. A round may not write what it
/// sends, so the result alternates between the output and scratch, and ends in the output.
pub(super) struct Relay {
    /// Where the result is before the first update.
    start: Span,
    /// Where it is when an even, and an odd, number of updates are left.
    places: [Span; 2],
    updates: u32,
}

impl Relay {
    /// A relay that starts from the input.
    pub fn new(s: &mut Script, data: Operands, updates: u32) -> Self {
        if data.input == data.output && updates % 2 == 1 {
            let relay = Self::filled(s, data.output, updates);
            s.copy_round(data.input, relay.start);
            return relay;
        }
        let spare = s.reserve(if updates > 1 { data.input.len } else { 0 });
        Self { start: data.input, places: [data.output, spare], updates }
    }

    /// A relay whose first value the caller puts in `after(0)`.
    pub fn filled(s: &mut Script, output: Span, updates: u32) -> Self {
        let places = [output, s.reserve(output.len)];
        Self { start: places[updates as usize % 2], places, updates }
    }

    /// Where the result is after `rounds` rounds, the first of which update it.
    pub fn after(&self, rounds: u32) -> Span {
        match rounds.min(self.updates) {
            0 => self.start,
            done => self.places[(self.updates - done) as usize % 2],
        }
    }
}

/// Room for one operand of each member. This member's own stays where it is.
#[derive(Clone, Copy)]
pub(super) struct Slots {
    mine: Span,
    me: u32,
    others: Span,
}

impl Slots {
    pub fn reserve(s: &mut Script, team: &Team, mine: Span) -> Self {
        Self { mine, me: team.me, others: s.reserve(u64::from(team.size - 1) * mine.len) }
    }

    pub fn of(&self, member: u32) -> Span {
        if member == self.me {
            return self.mine;
        }
        self.others.piece((member - u32::from(member > self.me)).into(), self.mine.len)
    }

    /// Reduces the operands from left to right. A partial result replaces its right operand, as
    /// a user's function would have it, unless that is this member's input.
    pub fn reduce(&self, s: &mut Script, team: &Team, output: Span) {
        let up_to = |member: u32| match member {
            last if last == team.size - 1 => output,
            own if own == self.me => self.of(own.saturating_sub(1)),
            other => self.of(other),
        };
        if let Some(done) = s.rounds(team.size - 1) {
            let (left, right, into) = (up_to(done), self.of(done + 1), up_to(done + 1));
            s.push(Step::Reduce { left, right, into });
        }
    }
}
