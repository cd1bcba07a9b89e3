//! The launcher's queries to the ranks, and what it concludes from them.

use std::collections::BTreeMap;
use std::time::Instant;

use super::{Answer, Query, TICK};

/// Why the launcher asks.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Reason {
    /// To see whether all ranks sleep.
    #[default]
    Routine,
    Deadlock,
    Timeout,
    /// The user has asked, and the job goes on.
    Request,
}

/// The current round of queries.
#[derive(Default)]
pub(crate) struct Rounds {
    round: u64,
    reason: Reason,
    /// By their numbers, the ranks that may yet wake another.
    answers: BTreeMap<usize, Option<Answer>>,
    missing: usize,
    /// The words of the round before, if all ranks were asleep.
    words: Option<Vec<u32>>,
    /// When a report is made with the answers that there are.
    deadline: Option<Instant>,
}

impl Rounds {
    pub fn reason(&self) -> Reason {
        self.reason
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    /// What every rank is to be sent in this round.
    pub fn query(&self) -> Query {
        Query { round: self.round, full: self.reason != Reason::Routine }
    }

    /// Starts another round, and returns the answers to this one.
    pub fn begin(&mut self, reason: Reason) -> BTreeMap<usize, Option<Answer>> {
        self.missing = self.answers.len();
        (self.round, self.reason) = (self.round + 1, reason);
        // The ranks of a deadlock are sure to answer, however loaded the machine is.
        let patience = if reason == Reason::Deadlock { TICK * 25 } else { TICK * 2 };
        self.deadline = (reason != Reason::Routine).then(|| Instant::now() + patience);
        self.answers.iter_mut().map(|(rank, answer)| (*rank, answer.take())).collect()
    }

    /// A new process has become this rank, so what an earlier one said no longer holds.
    pub fn forget(&mut self, rank: usize) {
        self.missing +=
            usize::from(self.answers.insert(rank, None).is_none_or(|old| old.is_some()));
        self.words = None;
    }

    /// The rank has finished and exited, while others may go on.
    pub fn note_exit(&mut self, rank: usize) {
        self.missing -= usize::from(self.answers.remove(&rank).is_some_and(|old| old.is_none()));
        self.words = None;
    }

    pub fn record(&mut self, rank: usize, round: u64, state: Answer) {
        if let Some(answer) = self.answers.get_mut(&rank).filter(|_| round == self.round) {
            self.missing -= usize::from(answer.replace(state).is_none());
        }
    }

    pub fn is_over(&self) -> bool {
        self.missing == 0 || self.deadline.is_some_and(|deadline| deadline <= Instant::now())
    }

    /// Ends a routine round: whether all ranks sleep on the same words as in the one before.
    pub fn finds_deadlock(&mut self) -> bool {
        let words = self.answers.values().map(|answer| answer.as_ref()?.asleep_on);
        let words = words.collect::<Option<Vec<_>>>().filter(|words| !words.is_empty());
        let before = std::mem::replace(&mut self.words, words);
        before.is_some() && before == self.words
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_words_twice_running_are_a_deadlock() {
        let mut rounds = Rounds::default();
        (0..2).for_each(|rank| rounds.forget(rank));
        for (words, expected) in [
            ([Some(1), Some(3)], false),
            ([Some(1), Some(5)], false),
            ([Some(1), None], false),
            ([Some(1), None], false),
            ([Some(1), Some(5)], false),
            ([Some(1), Some(5)], true),
        ] {
            let round = rounds.query().round;
            for (rank, asleep_on) in words.into_iter().enumerate() {
                rounds.record(1, round.wrapping_sub(1), Answer::default());
                assert!(!rounds.is_over());
                rounds.record(rank, round, Answer { asleep_on, ..Answer::default() });
            }
            assert!(rounds.is_over());
            assert_eq!(rounds.finds_deadlock(), expected, "{words:?}");
            rounds.begin(Reason::Routine);
        }
    }
}
