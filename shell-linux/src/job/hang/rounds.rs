//! The launcher's queries to the ranks, and what it concludes from them.

use std::time::Instant;

use super::{Answer, Query, TICK};

/// Why the launcher asks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reason {
    /// To see whether all ranks sleep.
    Routine,
    Deadlock,
    Timeout,
    /// The user has asked, and the job goes on.
    Request,
}

/// The current round of queries.
pub(crate) struct Rounds {
    round: u64,
    reason: Reason,
    answers: Vec<Option<Answer>>,
    /// The ranks that have finished and exited. They give no answer, and will wake nobody.
    exited: Vec<bool>,
    missing: usize,
    /// The words of the round before, if all ranks were asleep.
    words: Option<Vec<u32>>,
    /// When a report is made with the answers that there are.
    deadline: Option<Instant>,
}

impl Rounds {
    pub fn new(ranks: usize) -> Self {
        let (reason, answers) = (Reason::Routine, vec![None; ranks]);
        let exited = vec![false; ranks];
        Self { round: 0, reason, answers, exited, missing: ranks, words: None, deadline: None }
    }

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
    pub fn begin(&mut self, reason: Reason) -> Vec<Option<Answer>> {
        self.missing = self.exited.iter().filter(|exited| !**exited).count();
        (self.round, self.reason) = (self.round + 1, reason);
        // The ranks of a deadlock are sure to answer, however loaded the machine is.
        let patience = if reason == Reason::Deadlock { TICK * 25 } else { TICK * 2 };
        self.deadline = (reason != Reason::Routine).then(|| Instant::now() + patience);
        std::mem::replace(&mut self.answers, vec![None; self.exited.len()])
    }

    /// A new process has become this rank, so what an earlier one said no longer holds.
    pub fn forget(&mut self, rank: usize) {
        let had_exited = std::mem::take(&mut self.exited[rank]);
        self.missing += usize::from(self.answers[rank].take().is_some() || had_exited);
        self.words = None;
    }

    /// The rank has finished and exited, while others may go on in sessions of their own.
    pub fn note_exit(&mut self, rank: usize) {
        self.forget(rank);
        (self.exited[rank], self.missing) = (true, self.missing - 1);
    }

    pub fn record(&mut self, rank: usize, round: u64, state: Answer) {
        if round == self.round && self.answers[rank].replace(state).is_none() {
            self.missing -= 1;
        }
    }

    pub fn is_over(&self) -> bool {
        self.missing == 0 || self.deadline.is_some_and(|deadline| deadline <= Instant::now())
    }

    /// Ends a routine round: whether all ranks sleep on the same words as in the one before.
    pub fn finds_deadlock(&mut self) -> bool {
        let present = self.answers.iter().zip(&self.exited).filter(|(_, exited)| !**exited);
        let words: Option<Vec<_>> = present.map(|(answer, _)| answer.as_ref()?.asleep_on).collect();
        let before = std::mem::replace(&mut self.words, words.filter(|words| !words.is_empty()));
        before.is_some() && before == self.words
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_words_twice_running_are_a_deadlock() {
        let mut rounds = Rounds::new(2);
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
