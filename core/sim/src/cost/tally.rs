//! What one rank's schedule does, counted.

use rondo_core::schedule::{Call, Round, Schedule, Step};

use crate::verify::lockstep::peers;

/// The totals of one rank's schedule. Sizes are in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tally {
    /// The rounds in which it sends or receives.
    pub rounds: u64,
    /// The messages that it sends, counting each receiver.
    pub messages: u64,
    /// The size of those messages.
    pub sent: u64,
    /// What it writes for the transport: once for many readers, and nothing for a direct send.
    pub staged: u64,
    /// The size of the messages that it receives.
    pub received: u64,
    /// The size of the results of its reductions.
    pub reduced: u64,
    /// What it copies between its own buffers.
    pub copied: u64,
    /// The scratch that it asks for.
    pub scratch: u64,
}

impl Tally {
    /// Counts a schedule to its end.
    pub fn of(call: &Call, schedule: impl Schedule) -> Self {
        let mut tally = Self { scratch: schedule.scratch(call), ..Self::default() };
        for round in rounds(call, schedule) {
            tally.rounds += u64::from(round.iter().any(|&step| peers(step, call).next().is_some()));
            round.iter().for_each(|&step| tally.add(call, step));
        }
        tally
    }

    fn add(&mut self, call: &Call, step: Step) {
        match step {
            Step::Send { from, .. } | Step::SendMany { from, .. } => {
                let receivers = peers(step, call).count() as u64;
                self.messages += receivers;
                self.sent += receivers * from.len;
                self.staged +=
                    if matches!(step, Step::Send { direct: true, .. }) { 0 } else { from.len };
            }
            Step::Recv { into, .. } => self.received += into.len,
            Step::RecvReduce { into, .. } => {
                self.received += into.len;
                self.reduced += into.len;
            }
            Step::Reduce { into, .. } => self.reduced += into.len,
            Step::Copy { into, .. } => self.copied += into.len,
            _ => {}
        }
    }
}

/// The rounds of one rank's schedule.
pub fn rounds(call: &Call, mut schedule: impl Schedule) -> impl Iterator<Item = Round> {
    std::iter::from_fn(move || {
        let mut round = Round::new();
        schedule.next(call, &mut round).then_some(round)
    })
}
