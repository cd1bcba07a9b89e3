//! Runs all ranks' schedules with no buffering: a send ends only when it meets its receive.

use std::fmt::{self, Formatter};

use rondo_core::schedule::{Call, MAX_ROUNDS, Round, Schedule, Step};

use super::failure::{Fault, Finding, ensure};
use crate::case::Calls;

/// The waits that a report of a deadlock lists.
const SHOWN_WAITS: usize = 6;

/// A step, and where it stands.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    pub rank: u32,
    pub round: u64,
    pub step: Step,
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "rank {}, round {}, `{}`", self.rank, self.round, self.step)
    }
}

/// What is told about a run.
pub(crate) trait Observer {
    /// A rank has chosen its schedule.
    fn start(&mut self, _rank: u32, _scratch: u64) {}

    /// A rank begins a round.
    fn round(&mut self, rank: u32, round: u64, steps: &[Step]) -> Result<(), Finding>;

    /// A send meets its receive.
    fn transfer(&mut self, send: Site, receive: Site) -> Result<(), Finding>;
}

/// One end of a message that has not met the other.
#[derive(Clone, Copy)]
struct End {
    peer: u32,
    outgoing: bool,
    site: Site,
}

pub(crate) fn run<S: Schedule>(
    calls: &Calls,
    make: impl Fn(&Call) -> S,
    observer: &mut impl Observer,
) -> Result<(), Finding> {
    let start = |rank| {
        let call = calls.call(rank)?;
        let schedule = make(&call);
        observer.start(rank, schedule.scratch(&call));
        Some((call, schedule, 0))
    };
    let mut running: Vec<_> = calls.ranks().map(start).collect();
    let mut open: Vec<Vec<End>> = vec![Vec::new(); running.len()];
    let mut ready: Vec<u32> = calls.ranks().rev().collect();

    while let Some(rank) = ready.pop() {
        let Some((call, schedule, rounds)) = &mut running[rank as usize] else { continue };
        let (round, mut steps) = (*rounds, Round::new());
        if !schedule.next(call, &mut steps) {
            ensure!(steps.is_empty(), BadEnd, "rank {rank} ends, and yet pushes `{}`", steps[0]);
            continue;
        }
        ensure!(
            round < u64::from(MAX_ROUNDS),
            BadEnd,
            "rank {rank} has not ended after {round} rounds"
        );
        *rounds += 1;
        observer.round(rank, round, &steps)?;
        for site in steps.into_iter().map(|step| Site { rank, round, step }) {
            for (named, outgoing) in peers(site.step, call) {
                let Some(peer) = calls.resolve(rank, named).filter(|&peer| peer != rank) else {
                    let detail = format!("{site}: {named} is not another rank");
                    return Err(Finding(Fault::BadPeer, detail));
                };
                let waiting = &mut open[peer as usize];
                match waiting.iter().position(|end| end.peer == rank && end.outgoing != outgoing) {
                    Some(index) => {
                        let other = waiting.remove(index).site;
                        let (send, receive) = if outgoing { (site, other) } else { (other, site) };
                        observer.transfer(send, receive)?;
                        ready.extend(waiting.is_empty().then_some(peer));
                    }
                    None => open[rank as usize].push(End { peer, outgoing, site }),
                }
            }
        }
        ready.extend(open[rank as usize].is_empty().then_some(rank));
    }
    open.iter().flatten().next().map_or(Ok(()), |&stuck| Err(deadlock(&open, stuck)))
}

/// The ranks that a step talks to, and whether it sends to them.
pub(crate) fn peers(step: Step, call: &Call) -> impl Iterator<Item = (u32, bool)> {
    let (one, many) = match step {
        Step::Send { to, .. } => (Some((to, true)), None),
        Step::SendMany { to, .. } => (None, Some(to.ranks(call))),
        Step::Recv { from, .. } | Step::RecvReduce { from, .. } => (Some((from, false)), None),
        _ => (None, None),
    };
    one.into_iter().chain(many.into_iter().flatten().map(|peer| (peer, true)))
}

/// Follows the waits from one stuck step to a cycle, or to a rank that has ended.
fn deadlock(open: &[Vec<End>], stuck: End) -> Finding {
    let mut chain = vec![stuck];
    let outcome = loop {
        let awaited = chain[chain.len() - 1].peer;
        if let Some(start) = chain.iter().position(|end| end.site.rank == awaited) {
            chain.drain(..start);
            break format!("so {} ranks wait for each other", chain.len());
        }
        match open[awaited as usize].first() {
            Some(&next) => chain.push(next),
            None => {
                chain.drain(..chain.len() - 1);
                break format!("but rank {awaited} has ended");
            }
        }
    };
    let wait = |end: &End| format!("{} waits for rank {}\n", end.site, end.peer);
    let waits: String = chain.iter().take(SHOWN_WAITS).map(wait).collect();
    let more = if chain.len() > SHOWN_WAITS { "...\n" } else { "" };
    Finding(Fault::Deadlock, format!("{waits}{more}{outcome}"))
}
