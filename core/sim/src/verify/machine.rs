//! Carries out steps on symbolic data, and judges the results.

use std::collections::HashMap;

use rondo_core::schedule::{Collective, Order, Place, Span, Step};

use super::contract::{self, Wanted};
use super::failure::{Fault, Finding, ensure};
use super::lockstep::{Observer, Site};
use super::memory::{Memory, Stretch};
use super::rules;
use super::term::{Source, Term, Terms};
use crate::case::Calls;

pub(super) struct Machine<'a> {
    calls: &'a Calls<'a>,
    element: u64,
    memories: Vec<Memory>,
    wanted: Vec<Vec<Wanted>>,
    terms: Terms,
    /// Only for a barrier.
    news: Vec<News>,
}

/// Which ranks a rank knows to have entered a barrier. Only a receive tells it anything, because
/// a real send may end before its receive has begun.
#[derive(Clone)]
struct News {
    /// As of the start of its round, which is what the round's sends can pass on.
    sendable: Vec<bool>,
    heard: Vec<bool>,
}

impl<'a> Machine<'a> {
    pub fn new(calls: &'a Calls<'a>) -> Self {
        let case = calls.case();
        let (mut memories, mut wanted) = (Vec::new(), Vec::new());
        for rank in calls.ranks() {
            let (call, mut memory) = (calls.call(rank), Memory::default());
            for contract::Given { span, block } in call.iter().flat_map(contract::given) {
                let term = Term::Input(Source { rank, block });
                memory.provide(span, false);
                memory.write(span, &[Stretch { len: span.len, term, origin: 0 }]);
            }
            let results = call.map_or(Vec::new(), |call| contract::wanted(calls, rank, &call));
            results.iter().for_each(|result| memory.provide(result.span, true));
            memories.push(memory);
            wanted.push(results);
        }
        let news = calls.ranks().filter(|_| case.collective == Collective::Barrier).map(|rank| {
            let heard: Vec<bool> = calls.ranks().map(|other| other == rank).collect();
            News { sendable: heard.clone(), heard }
        });
        let element = if case.collective.is_reduction() { case.element } else { 1 };
        Self { calls, element, memories, wanted, terms: Terms::default(), news: news.collect() }
    }

    fn read(&mut self, rank: u32, span: Span) -> Result<Vec<Stretch>, Finding> {
        let runs = self.memories[rank as usize].read(span);
        runs.map_err(|gap| Finding(Fault::Undefined, format!("nothing has written {gap}")))
    }

    /// Applies the operation to two operands of equal length.
    fn combine(&mut self, left: &[Stretch], right: &[Stretch]) -> Result<Vec<Stretch>, Finding> {
        let (mut left, mut right) = (left.iter().copied(), right.iter().copied());
        let (mut next, mut result) = ((left.next(), right.next()), Vec::new());
        while let (Some(a), Some(b)) = next {
            let (first, second) = (a.origin, b.origin);
            ensure!(
                first == second,
                Mismatch,
                "it combines byte {first} of an input with byte {second} of another"
            );
            let len = a.len.min(b.len);
            result.push(Stretch { len, term: self.terms.op(a.term, b.term), origin: first });
            let rest = |run: Stretch| (run.len > len).then(|| run.part(len, run.len - len));
            next = (rest(a).or_else(|| left.next()), rest(b).or_else(|| right.next()));
        }
        Ok(result)
    }

    /// Carries out a step that writes. `received` is the message, if it takes one.
    fn perform(
        &mut self,
        Site { rank, step, .. }: Site,
        received: Vec<Stretch>,
    ) -> Result<(), Finding> {
        let (into, runs) = match step {
            Step::Recv { into, .. } => (into, received),
            Step::Copy { from, into } => (into, self.read(rank, from)?),
            Step::Reduce { left, right, into } => {
                let (left, right) = (self.read(rank, left)?, self.read(rank, right)?);
                (into, self.combine(&left, &right)?)
            }
            Step::RecvReduce { with, into, order, .. } => {
                let with = self.read(rank, with)?;
                match order {
                    Order::ReceivedLeft => (into, self.combine(&received, &with)?),
                    Order::ReceivedRight => (into, self.combine(&with, &received)?),
                }
            }
            _ => return Ok(()),
        };
        self.memories[rank as usize].write(into, &runs);
        Ok(())
    }

    /// Checks what all ranks have once their schedules have ended.
    pub fn judge(mut self) -> Result<(), Finding> {
        let mut accepted = HashMap::new();
        for (rank, results) in (0..).zip(std::mem::take(&mut self.wanted)) {
            for wanted in &results {
                self.judge_result(rank, wanted, &mut accepted)?;
            }
        }
        for (rank, news) in (0..).zip(&self.news) {
            for other in self.calls.sources(rank) {
                let heard = news.heard[other as usize];
                ensure!(heard, LeftEarly, "rank {rank} may leave before rank {other} has entered");
            }
        }
        match self.calls.case().collective {
            Collective::Allreduce => self.judge_agreement(),
            _ => Ok(()),
        }
    }

    /// `accepted` has the ranks that terms have been found to reduce, to save doing that again.
    fn judge_result(
        &mut self,
        rank: u32,
        wanted: &Wanted,
        accepted: &mut HashMap<Term, std::ops::Range<u32>>,
    ) -> Result<(), Finding> {
        let runs = self.memories[rank as usize].read(wanted.span).map_err(|gap| {
            Finding(Fault::WrongResult, format!("rank {rank} ends without having written {gap}"))
        })?;
        let source = |rank| Source { rank, block: wanted.block };
        let mut offset = 0;
        for Stretch { len, term, origin } in runs {
            let right_inputs = match term {
                Term::Input(only) => wanted.ranks.len() == 1 && only == source(wanted.ranks.start),
                Term::Op(_) if accepted.get(&term) == Some(&wanted.ranks) => true,
                Term::Op(_) => {
                    let inputs = self.terms.inputs(term).take(wanted.ranks.len() + 1);
                    let mut inputs: Vec<_> = inputs.collect();
                    if self.calls.case().commutative {
                        inputs.sort_unstable();
                    }
                    accepted.insert(term, wanted.ranks.clone());
                    inputs.into_iter().eq(wanted.ranks.clone().map(source))
                }
            };
            ensure!(
                right_inputs && origin == wanted.origin + offset,
                WrongResult,
                "rank {rank} ends with {} = {} from byte {origin}\nbut it should be {} from byte {}\n\
                 (xN is the input of rank N)",
                wanted.span.part(offset, len),
                self.terms.show(term),
                describe(wanted),
                wanted.origin + offset,
            );
            offset += len;
        }
        Ok(())
    }

    /// Checks that each rank of a group has the same expressions as the rank before it.
    fn judge_agreement(&mut self) -> Result<(), Finding> {
        let case = self.calls.case();
        let output = Span::new(Place::Output, 0, case.bytes);
        for rank in self.calls.ranks().filter(|&rank| rank != 0 && rank != case.size) {
            for ours in self.read(rank, output)? {
                let span = output.part(ours.origin, ours.len);
                for theirs in self.read(rank - 1, span)? {
                    ensure!(
                        ours.term == theirs.term,
                        Diverges,
                        "in {}, rank {} has {}\nbut rank {rank} has {}",
                        output.part(theirs.origin, theirs.len),
                        rank - 1,
                        self.terms.show(theirs.term),
                        self.terms.show(ours.term),
                    );
                }
            }
        }
        Ok(())
    }
}

fn describe(Wanted { ranks, block, .. }: &Wanted) -> String {
    let [first, last] = [ranks.start, ranks.end - 1].map(|rank| Source { rank, block: *block });
    match ranks.len() {
        1 => first.to_string(),
        2 => format!("{first} op {last}"),
        _ => format!("{first} op ... op {last}"),
    }
}

impl Observer for Machine<'_> {
    fn start(&mut self, rank: u32, scratch: u64) {
        self.memories[rank as usize].provide(Span::new(Place::Scratch, 0, scratch), true);
    }

    fn round(&mut self, rank: u32, round: u64, steps: &[Step]) -> Result<(), Finding> {
        if let Some(News { sendable, heard }) = self.news.get_mut(rank as usize) {
            sendable.clone_from(heard);
        }
        let sites = steps.iter().map(|&step| Site { rank, round, step });
        for site in sites.clone() {
            let memory = &self.memories[rank as usize];
            rules::check_step(&site.step, memory, self.element).map_err(|found| found.at(site))?;
        }
        for (index, site) in sites.enumerate() {
            Step::check_apart(steps, index).map_err(|breach| Finding::from(breach).at(site))?;
            if matches!(site.step, Step::Copy { .. } | Step::Reduce { .. }) {
                self.perform(site, Vec::new()).map_err(|found| found.at(site))?;
            }
        }
        Ok(())
    }

    fn transfer(&mut self, send: Site, receive: Site) -> Result<(), Finding> {
        let (from, into) = match (send.step, receive.step) {
            (Step::Send { from, .. }, Step::RecvReduce { into, .. })
            | (Step::Send { from, .. } | Step::SendMany { from, .. }, Step::Recv { into, .. }) => {
                (from, into)
            }
            _ => {
                let detail = format!("{send} meets\n{receive}, but needs a plain receive");
                return Err(Finding(Fault::Mismatch, detail));
            }
        };
        ensure!(
            from.len == into.len,
            Mismatch,
            "{send} meets\n{receive}, which has another length"
        );
        if let Ok([sender, receiver]) =
            self.news.get_disjoint_mut([send.rank, receive.rank].map(|rank| rank as usize))
        {
            receiver
                .heard
                .iter_mut()
                .zip(&sender.sendable)
                .for_each(|(heard, sent)| *heard |= sent);
        }
        let message = self.read(send.rank, from).map_err(|found| found.at(send))?;
        self.perform(receive, message).map_err(|found| found.at(receive))
    }
}
