//! A user's schedule, written out and checked before its call starts.
//!
//! A run then takes its rounds from the listing, in place of a plan. So a flaw is found before
//! anything is sent, the steps that run are the very ones that were checked, and the user's code is
//! never called inside the guard or by the helper.

use super::operation::Operation;
use crate::Error;
use crate::schedule::{Breach, Call, Flaw, MAX_ROUNDS, Peers, Place, Round, Schedule, Span, Step};
use crate::store::{Growing, Heap};

/// A step, or `None` at the end of a round.
pub(super) type Entry = Option<Step>;

/// All the rounds of one rank that are not empty.
pub(super) struct Listing {
    pub scratch: u64,
    pub entries: Growing<Entry>,
}

impl Listing {
    /// Runs `schedule` to its end. `call` is that of `operation`.
    pub(super) fn new(
        heap: Heap,
        operation: &Operation,
        call: &Call,
        schedule: &mut dyn Schedule,
    ) -> Result<Self, Error> {
        let bounds = Bounds { operation, call, scratch: schedule.scratch(call) };
        let flaw = |round, step, breach| Error::Schedule(Flaw { round, step, breach });
        let (mut entries, mut round) = (Growing::default(), Round::new());
        for number in 0..=MAX_ROUNDS {
            round.clear();
            match (schedule.next(call, &mut round), round.is_empty()) {
                (false, true) => return Ok(Self { scratch: bounds.scratch, entries }),
                (false, false) => return Err(flaw(number, None, Breach::StepsAtEnd)),
                (true, true) => continue,
                (true, false) => {}
            }
            for (index, step) in round.iter().enumerate() {
                let checked = bounds.check(step).and_then(|()| Step::check_apart(&round, index));
                checked.map_err(|breach| flaw(number, Some(index as u8), breach))?;
                entries.push(heap, Some(*step))?;
            }
            entries.push(heap, None)?;
        }
        Err(flaw(MAX_ROUNDS, None, Breach::Endless))
    }
}

/// Moves the first round of `entries` to `round`, which is empty.
#[cold]
pub(super) fn next_round(entries: &mut &[Entry], round: &mut Round) {
    let mut rest = entries.iter();
    round.extend(rest.by_ref().map_while(|entry| *entry));
    *entries = rest.as_slice();
}

impl core::fmt::Debug for Listing {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_list().entries(self.entries.iter()).finish()
    }
}

/// The ranks and the buffers that a step may name.
struct Bounds<'a> {
    operation: &'a Operation,
    call: &'a Call<'a>,
    scratch: u64,
}

impl Bounds<'_> {
    fn check(&self, step: &Step) -> Result<(), Breach> {
        self.check_peer(step)?;
        step.spans().try_for_each(|span| self.check_span(span))?;
        let is_input = |span: &Span| matches!(span.place, Place::Input | Place::InputBlock(_));
        if let Some(span) = step.written().filter(|span| is_input(span) && span.len > 0) {
            return Err(Breach::ReadOnly(span));
        }
        if let Step::Reduce { into, .. } | Step::RecvReduce { into, .. } = step {
            // An operation on elements of no size has no bytes to combine.
            let reduction = self.operation.reduction.as_ref();
            if reduction.is_none_or(|reduction| reduction.element() == 0 && into.len > 0) {
                return Err(Breach::NoOperation);
            }
        }
        step.check_spans(self.call.element)
    }

    fn check_peer(&self, step: &Step) -> Result<(), Breach> {
        let (call, ranks) = (self.call, self.call.size + self.call.remote_size);
        let rank = match *step {
            Step::Send { to, .. } => to,
            Step::Recv { from, .. } | Step::RecvReduce { from, .. } => from,
            Step::SendMany { to: Peers::Children, .. }
                if call.collective.is_rooted() && call.root >= call.size =>
            {
                return Err(Breach::TreeAcrossGroups);
            }
            Step::SendMany { .. } | Step::Reduce { .. } | Step::Copy { .. } => return Ok(()),
        };
        match rank {
            _ if rank >= ranks => Err(Breach::NoPeer { rank, ranks }),
            _ if rank == call.rank => Err(Breach::OwnRank(rank)),
            _ => Ok(()),
        }
    }

    /// An empty span may name an input, an output or scratch that is absent.
    fn check_span(&self, span: Span) -> Result<(), Breach> {
        let room = match span.place {
            Place::Scratch => self.scratch,
            place => self.operation.buffer(place).ok_or(Breach::NoBuffer(span))?.bytes(),
        };
        match span.offset.checked_add(span.len) {
            Some(end) if end <= room => Ok(()),
            _ if room == 0 => Err(Breach::NoBuffer(span)),
            _ => Err(Breach::PastEnd { span, room }),
        }
    }
}
