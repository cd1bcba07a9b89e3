//! Who is behind the waiting.
//!
//! A rank's own figures name the peer that it waited for, which in a collective or a halo exchange was often
//! waiting too. At each instant that all ranks have sampled, this follows the chain to its end.
//!
//! ```text
//!   rank 2, in MPI_Barrier ---> rank 0, in MPI_Barrier ---> rank 3, computing: it is behind both waits
//! ```

use std::collections::BTreeMap;

use rondo::profile::samples::Doing;
use rondo::profile::stored::Cause;

use super::ranks::JobProfile;
use super::sites::Sites;

/// Bounds the work for a large job. Further instants are left out evenly.
const MOST_SAMPLES: u64 = 1 << 18;
/// With fewer samples of a site's waiting, the ranks' own figures are the better guess.
const FEWEST_SAMPLES: u64 = 16;

/// The ranks' samples, at the instants that they have in common.
pub(super) struct Instants {
    pub seconds_apart: f64,
    /// For each instant, what each of the profile's ranks was doing.
    pub doings: Vec<Vec<Doing>>,
}

impl Instants {
    pub fn of(profile: &JobProfile) -> Option<Self> {
        let parse = |it: &rondo::profile::samples::Samples| Some((it.shift, it.first, it.parse()?));
        let all = profile.ranks.iter().map(|rank| rank.samples.as_ref().and_then(parse));
        let all: Vec<_> = all.map(|it| it.filter(|(.., list)| !list.is_empty())).collect();
        let spans = all.iter().flatten().map(|(shift, first, list)| {
            (*shift, first << shift, (first + list.len() as u64).saturating_mul(1 << shift))
        });
        let (shift, start, end) =
            spans.reduce(|a, b| (a.0.max(b.0), a.1.min(b.1), a.2.max(b.2)))?;
        let instants = start.div_ceil(1 << shift)..end.div_ceil(1 << shift);
        let count = (instants.end - instants.start).saturating_mul(all.len() as u64);
        let stride = count.div_ceil(MOST_SAMPLES).max(1);
        let at = |instant: u64| {
            let of_rank = |samples: &Option<(u32, u64, Vec<Doing>)>| {
                let (own_shift, first, list) = samples.as_ref()?;
                list.get((instant << (shift - own_shift)).checked_sub(*first)? as usize).copied()
            };
            all.iter().map(|samples| of_rank(samples).unwrap_or(Doing::Unknown)).collect()
        };
        let seconds_apart = stride as f64 * (1_u64 << shift) as f64 / 1e9;
        Some(Self { seconds_apart, doings: instants.step_by(stride as usize).map(at).collect() })
    }
}

/// The end of a chain of waits.
#[derive(Clone, Copy)]
enum End {
    /// The ranks wait for each other, or the last is already at work on the same exchange. Nobody is late.
    UnderWay,
    /// A rank, and what it does instead.
    Late(u32, Doing),
}

/// What one rank has to answer for, of the waiting at one site for one cause.
#[derive(Default)]
pub(super) struct Culprit {
    /// Its share of that waiting.
    pub share: f64,
    /// For how long somebody waited there because of it.
    pub seconds: f64,
    /// How often it was found doing what: its site, and whether it was in that call.
    doings: BTreeMap<(u32, bool), u64>,
    samples: u64,
    last_instant: Option<usize>,
}

impl Culprit {
    /// Whether most of its samples say nothing, as when it was slow to leave `MPI_Init`.
    pub fn was_unrecorded(&self) -> bool {
        2 * self.doings.values().sum::<u64>() < self.samples
    }

    /// Its site at which it was found most often, and whether it was in that call or on its way there.
    pub fn site(&self) -> Option<(u32, bool)> {
        self.doings.iter().max_by_key(|(_, count)| **count).map(|(doing, _)| *doing)
    }
}

/// The waiting at one site for one cause.
#[derive(Default)]
pub(super) struct Verdict {
    pub culprits: BTreeMap<u32, Culprit>,
    samples: u64,
    under_way: u64,
}

/// By the number of the row, and the cause.
pub(super) type Verdicts = BTreeMap<(usize, Cause), Verdict>;

/// Finds the culprits and enters them in the rows. Waiting for which nobody turns out to be late becomes transfer.
pub(super) fn assign(
    profile: &JobProfile,
    sites: &mut Sites,
    instants: Option<&Instants>,
) -> Verdicts {
    let mut verdicts = instants.map(|it| sample(profile, sites, it)).unwrap_or_default();
    for (number, row) in sites.rows.iter_mut().enumerate() {
        let by_peers: f64 = row.waiting.lateness();
        for cause in Cause::ALL.into_iter().filter(|it| it.is_lateness()) {
            if row.waiting.of(cause) == 0.0 {
                continue;
            }
            let verdict = verdicts.entry((number, cause)).or_default();
            if verdict.samples < FEWEST_SAMPLES {
                let late = row.peers.iter().filter(|(_, peer)| peer.late > 0.0);
                let culprit = |late| Culprit { share: late / by_peers, ..Culprit::default() };
                verdict.culprits = late.map(|(rank, peer)| (*rank, culprit(peer.late))).collect();
            } else {
                let (late, all) = (verdict.samples - verdict.under_way, verdict.samples);
                let parts = row.parts.values_mut().map(|part| &mut part.waiting);
                for waiting in parts.chain([&mut row.waiting]) {
                    let moved = waiting.of(cause) * verdict.under_way as f64 / all as f64;
                    waiting.0[cause as usize] -= moved;
                    waiting.0[Cause::Transfer as usize] += moved;
                }
                let culprits = verdict.culprits.values_mut();
                culprits.for_each(|culprit| culprit.share = culprit.samples as f64 / late as f64);
            }
            for (rank, culprit) in &verdict.culprits {
                *row.waited_for.entry(*rank).or_default() += culprit.share * row.waiting.of(cause);
            }
        }
        row.peers.retain(|_, peer| peer.messages > 0);
    }
    verdicts
}

fn sample(profile: &JobProfile, sites: &Sites, instants: &Instants) -> Verdicts {
    let ranks = Vec::from_iter(profile.ranks.iter().map(|rank| rank.rank));
    let mut verdicts = Verdicts::new();
    for (instant, doings) in instants.doings.iter().enumerate() {
        let is_same_call = |[a, b]: [(usize, u32); 2]| {
            let name = |(at, site): (usize, u32)| &profile.ranks[at].sites[site as usize].name;
            name(a) == name(b)
        };
        for (at, end) in ends(&ranks, doings, is_same_call).into_iter().enumerate() {
            let (Doing::Waiting(site, _, cause), Some(end)) = (doings[at], end) else { continue };
            if !cause.is_lateness() {
                continue;
            }
            let verdict = verdicts.entry((sites.number(ranks[at], site), cause)).or_default();
            verdict.samples += 1;
            let End::Late(rank, doing) = end else {
                verdict.under_way += 1;
                continue;
            };
            let culprit = verdict.culprits.entry(rank).or_default();
            culprit.samples += 1;
            if culprit.last_instant.replace(instant) != Some(instant) {
                culprit.seconds += instants.seconds_apart;
            }
            if let Some(site) = doing.site() {
                *culprit.doings.entry((site, doing != Doing::Before(site))).or_default() += 1;
            }
        }
    }
    verdicts
}

/// The end of the chain of each rank that waits for a peer. `is_same_call` compares the sites of two places
/// in `ranks`.
fn ends(
    ranks: &[u32],
    doings: &[Doing],
    is_same_call: impl Fn([(usize, u32); 2]) -> bool,
) -> Vec<Option<End>> {
    let (mut ends, mut chain) = (vec![None; ranks.len()], Vec::new());
    for first in 0..ranks.len() {
        let mut at = first;
        let end = loop {
            let Doing::Waiting(site, Some(peer), cause) = doings[at] else { break End::UnderWay };
            if let Some(end) = ends[at] {
                break end;
            }
            // So it stays if the chain comes back here.
            ends[at] = Some(End::UnderWay);
            chain.push(at);
            let Ok(next) = ranks.binary_search(&peer) else {
                break End::Late(peer, Doing::Unknown);
            };
            match doings[next] {
                Doing::Waiting(_, Some(_), _) => at = next,
                Doing::Inside(theirs, other) | Doing::Waiting(theirs, other, _)
                    if other == Some(ranks[at])
                        || cause == Cause::LateArrival
                            && is_same_call([(at, site), (next, theirs)]) =>
                {
                    break End::UnderWay;
                }
                doing => break End::Late(peer, doing),
            }
        };
        chain.drain(..).for_each(|at| ends[at] = Some(end));
    }
    ends
}

#[cfg(test)]
mod tests {
    use super::*;

    fn culprits(doings: &[Doing]) -> Vec<Option<u32>> {
        let ranks = Vec::from_iter(0..doings.len() as u32);
        let late = |end| if let Some(End::Late(rank, _)) = end { Some(rank) } else { None };
        ends(&ranks, doings, |[a, b]| a.1 == b.1).into_iter().map(late).collect()
    }

    #[test]
    fn a_chain_ends_at_the_rank_that_does_something_else() {
        let waits = |peer| Doing::Waiting(0, Some(peer), Cause::LateArrival);
        let chain = |last| culprits(&[waits(3), waits(2), waits(0), last]);
        assert_eq!(chain(Doing::Before(0)), [Some(3), Some(3), Some(3), None]);
        assert_eq!(chain(Doing::Inside(1, None)), [Some(3), Some(3), Some(3), None]);
        for under_way in [Doing::Inside(0, None), Doing::Inside(1, Some(0)), waits(1)] {
            assert_eq!(chain(under_way), [None; 4]);
        }
    }
}
