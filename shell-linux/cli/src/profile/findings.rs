//! What the figures say, in sentences. docs/profiling.md lists the conditions.

use std::collections::BTreeMap;

use rondo::profile::stored::{Cause, Ending, Location};
use serde::Serialize;

use super::blame::{Verdict, Verdicts};
use super::overview::Overview;
use super::ranks::JobProfile;
use super::sites::{Row, Sites, seconds};
use super::words::{self, capital, percent, time};
use crate::counting::grouped;

const MOST_FINDINGS: usize = 6;
/// A finding needs this share of the run at stake, and this many seconds.
const LEAST_SHARE: f64 = 0.1;
const LEAST_SECONDS: f64 = 0.01;
/// A call that takes or waits less than this on average is bound by latency, and nobody is late for it.
const LATENCY: f64 = 10e-6;
const SMALL_BYTES: u64 = 1 << 10;
const LARGE_BYTES: u64 = 64 << 10;

#[derive(Default, Serialize)]
pub(super) struct Finding {
    kind: &'static str,
    /// The wall time at stake.
    seconds: f64,
    /// The ranks that cause it.
    ranks: Vec<u32>,
    /// The call at which the time is lost, and the one for which the first of those ranks is late.
    location: Option<Location>,
    late_location: Option<Location>,
    pub title: String,
    pub text: String,
    pub advice: &'static str,
}

pub(super) struct Evidence<'a> {
    pub profile: &'a JobProfile,
    pub overview: &'a Overview,
    pub sites: &'a Sites,
    pub verdicts: &'a Verdicts,
}

impl Evidence<'_> {
    /// An early end comes first, and then the most time at stake.
    pub fn findings(&self) -> Vec<Finding> {
        let late = self.verdicts.iter().map(|(key, verdict)| self.lateness(*key, verdict));
        let busy = self.sites.rows.iter().map(|row| self.own_work(row));
        let all = late.chain(busy).chain([self.imbalance(), self.shared_cores()]).flatten();
        let least = (LEAST_SHARE * self.overview.recorded_seconds).max(LEAST_SECONDS);
        let mut findings: Vec<_> = all.filter(|it| it.seconds >= least).collect();
        findings.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        for finding in &mut findings {
            let share = percent(finding.seconds / self.overview.recorded_seconds);
            finding.title += &format!(": {} at stake, {share} of the run", time(finding.seconds));
        }
        self.early_end().into_iter().chain(findings).take(MOST_FINDINGS).collect()
    }

    /// Whether a rank that is behind by `seconds` is so by its own doing, and not for lack of a core.
    fn is_slow_by_itself(&self, rank: u32, seconds: f64) -> bool {
        let Some(own) = self.overview.rank(rank) else { return true };
        let others = self.overview.ranks.iter().filter(|other| other.rank != rank);
        let mean = others.clone().map(|other| other.cpu).sum::<f64>() / others.count() as f64;
        seconds > 1.5 * own.without_core || own.cpu - mean > (0.3 * mean).max(seconds / 4.0)
    }

    /// "between A and B", for the program's work that leads `rank` to the calls of `row`.
    fn stretch(&self, rank: u32, row: &Row) -> String {
        match row.parts[&rank].follows.map(|site| self.sites.row(rank, site).title()) {
            Some(earlier) if earlier != row.title() => {
                format!("between {earlier} and {}", row.title())
            }
            _ => format!("before {}", row.title()),
        }
    }

    fn lateness(&self, (number, cause): (usize, Cause), verdict: &Verdict) -> Option<Finding> {
        let row = &self.sites.rows[number];
        let longest = row.parts.values().map(|part| part.waiting.of(cause)).fold(0.0, f64::max);
        let mut waiters = row.parts.clone();
        waiters.retain(|_, part| part.waiting.of(cause) > longest / 4.0);
        let waited: f64 = waiters.values().map(|part| part.waiting.of(cause)).sum();
        let calls: f64 = waiters.values().map(|part| part.calls).sum();
        let mean = waited / waiters.len() as f64;

        let mut culprits = Vec::from_iter(&verdict.culprits);
        culprits.sort_by(|a, b| b.1.share.total_cmp(&a.1.share));
        let largest = culprits.first()?.1.share;
        // Where ranks take turns at being last, each waits about as long as the others, and none is to blame.
        culprits.retain(|(rank, culprit)| {
            let own = row.parts.get(rank).map_or(0.0, |part| part.waiting.lateness());
            let behind = culprit.seconds.max(culprit.share * mean);
            culprit.share >= largest / 4.0
                && !culprit.was_unrecorded()
                && own < mean / 2.0
                && self.is_slow_by_itself(**rank, behind)
        });
        let share: f64 = culprits.iter().map(|(_, culprit)| culprit.share).sum();
        let &(&first, culprit) = culprits.first()?;
        if waited < LATENCY * calls || share < 0.5 || culprits.len() > waiters.len().max(3) {
            return None;
        }
        let ranks = Vec::from_iter(culprits.iter().map(|(rank, _)| **rank));
        waiters.retain(|rank, _| !ranks.contains(rank));
        let mut text = format!(
            "{} waited for {} at {}.",
            capital(&words::ranks(Some(waiters).filter(|it| !it.is_empty())?.into_keys())),
            words::ranks(ranks.clone()),
            row.full_title()
        );
        let instead = culprit.site().map(|(site, in_call)| (self.sites.row(first, site), in_call));
        if let Some((row, in_call)) = instead {
            let place = match in_call {
                true => format!("still at {}", row.title()),
                false => format!("outside MPI, {}", self.stretch(first, row)),
            };
            text += &format!(" Meanwhile rank {first} was {place}.");
        }
        let (kind, advice) = match cause {
            Cause::LateSender => (
                "late_sender",
                "Send earlier, give the sender less work, or do other work between posting the receive and waiting.",
            ),
            Cause::LateReceiver => (
                "late_receiver",
                "Post the receive earlier, without blocking, or do other work between starting the send and waiting.",
            ),
            _ => (
                "late_arrival",
                "Even out the work before this call, or overlap it with the collective's non-blocking form.",
            ),
        };
        Some(Finding {
            kind,
            seconds: share * mean,
            ranks,
            location: row.location.clone(),
            late_location: instead.and_then(|(row, _)| row.location.clone()),
            title: capital(words::cause(cause)),
            text,
            advice,
        })
    }

    fn imbalance(&self) -> Option<Finding> {
        let ranks = &self.overview.ranks;
        let slowest = ranks.iter().max_by(|a, b| a.program.total_cmp(&b.program))?;
        let mean = self.overview.load_balance * slowest.program;
        let excess = slowest.program - mean;
        if !self.is_slow_by_itself(slowest.rank, excess) {
            return None;
        }
        let heavy =
            ranks.iter().filter(|it| it.program > mean + excess / 2.0 && it.rank != slowest.rank);
        let heavy = Vec::from_iter(heavy.map(|it| it.rank));
        let mut text = format!(
            "Rank {} worked for {} outside MPI, and the mean rank for {}.",
            slowest.rank,
            time(slowest.program),
            time(mean)
        );
        let surplus = |row: &Row| {
            let all: f64 = row.parts.values().map(|part| part.before).sum();
            let own = row.parts.get(&slowest.rank)?.before;
            Some(own - (all - own) / (row.parts.len() - 1).max(1) as f64)
        };
        let rows = self.sites.rows.iter().filter_map(|row| Some((row, surplus(row)?)));
        // The work of a rank that was cut short outside MPI leads to no call.
        let rows = rows.filter(|(_, surplus)| *surplus > excess / 20.0);
        let row = rows.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(row, _)| row);
        if let Some(row) = row {
            text += &format!(" The difference is largest {}.", self.stretch(slowest.rank, row));
        }
        if !heavy.is_empty() {
            text += &format!(" {} had nearly as much.", capital(&words::ranks(heavy.clone())));
        }
        Some(Finding {
            kind: "imbalance",
            seconds: excess,
            ranks: [slowest.rank].into_iter().chain(heavy).collect(),
            location: row.and_then(|row| row.location.clone()),
            title: "Load imbalance".into(),
            text,
            advice: "Divide the work more evenly among the ranks.",
            ..Finding::default()
        })
    }

    /// A site whose time goes into its own calls, and not into waiting for a late rank.
    fn own_work(&self, row: &Row) -> Option<Finding> {
        let (calls, ranks) = (row.calls.max(1), row.parts.len() as f64);
        let (size, each) = (row.bytes / calls, row.seconds / calls as f64);
        let busy = row.seconds - row.waiting.lateness() - row.waiting.of(Cause::Other);
        let counted = format!("{} was called {} times", row.full_title(), grouped(row.calls));
        let (kind, title, seconds, text, advice) = if each < LATENCY && size <= SMALL_BYTES {
            let advice =
                "Combine small messages or reductions into fewer calls, and poll less often.";
            let text = format!(
                "{counted}, with {} and for {} on average.",
                words::bytes(size),
                time(each)
            );
            ("many_calls", "Many short calls", row.seconds / ranks, text, advice)
        } else if size >= LARGE_BYTES {
            let advice =
                "Move less data, or overlap the transfer with work by a non-blocking call.";
            let (size, rate) = (words::bytes(size), words::bytes((row.bytes as f64 / busy) as u64));
            let text = format!("{counted}, with {size} on average, which moved at {rate}/s.");
            ("large_transfers", "Large transfers", busy / ranks, text, advice)
        } else {
            return None;
        };
        let (location, title) = (row.location.clone(), title.into());
        Some(Finding { kind, seconds, location, title, text, advice, ..Finding::default() })
    }

    fn shared_cores(&self) -> Option<Finding> {
        let share = self.overview.lack_of_cores()?;
        Some(Finding {
            kind: "shared_cores",
            seconds: share * self.overview.recorded_seconds,
            title: "Shared cores".into(),
            text: "For that long, the mean rank was ready to run and had no core. That lengthens all other times here."
                .into(),
            advice: "Run with a core for each rank and each of its threads, on an idle machine.",
            ..Finding::default()
        })
    }

    fn early_end(&self) -> Option<Finding> {
        let mut places = BTreeMap::<_, (Vec<u32>, f64)>::new();
        let endings = self.profile.ranks.iter().filter_map(|it| Some((it.rank, it.ending?)));
        for (rank, ending) in endings.clone() {
            let row = ending.site.map(|site| self.sites.number(rank, site));
            let (ranks, longest) = places.entry((!ending.in_call, row)).or_default();
            ranks.push(rank);
            *longest = longest.max(seconds(ending.nanos));
        }
        let title = match endings.clone().map(|(_, ending)| ending.how).max()? {
            Ending::Signal => "The job was stopped by a signal",
            Ending::Abort => "The job was aborted",
            Ending::Exit => "A rank exited before the end of MPI",
            Ending::Snapshot => {
                "A rank was killed or still runs, and its figures are from an earlier moment"
            }
        };
        let sentences =
            places.iter().take(MOST_FINDINGS).map(|((outside, row), (ranks, longest))| {
                let (who, long) = (capital(&words::ranks(ranks.clone())), time(*longest));
                match (outside, row.map(|row| self.sites.rows[row].full_title())) {
                    (false, Some(call)) => format!("{who} had been at {call} for {long}."),
                    (true, Some(call)) => {
                        format!("{who} had been outside MPI for {long}, since {call}.")
                    }
                    (_, None) => format!("{who} had made no call."),
                }
            });
        Some(Finding {
            kind: "early_end",
            seconds: places.values().map(|(_, longest)| *longest).fold(0.0, f64::max),
            ranks: endings.map(|(rank, _)| rank).collect(),
            location: places.keys().find_map(|(_, row)| self.sites.rows[(*row)?].location.clone()),
            title: title.into(),
            text: sentences.collect::<Vec<_>>().join(" "),
            advice: "If it hung, look first at a rank that was somewhere else than the others.",
            ..Finding::default()
        })
    }
}
