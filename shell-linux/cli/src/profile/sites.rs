//! The call sites of all ranks, with those of one line and one communicator as one.

use std::collections::BTreeMap;

use rondo::counters::Count;
use rondo::profile::stored::{Cause, Location, Rank, Site};
use serde::Serialize;

use super::ranks::{JobProfile, Measure};
use super::words;

/// Seconds of waiting, for each [`Cause`].
#[derive(Clone, Copy, Default)]
pub(super) struct Waiting(pub [f64; Cause::ALL.len()]);

impl Waiting {
    pub fn of(&self, cause: Cause) -> f64 {
        self.0[cause as usize]
    }

    pub fn lateness(&self) -> f64 {
        Cause::ALL.into_iter().filter(|it| it.is_lateness()).map(|it| self.of(it)).sum()
    }

    fn add(&mut self, site: &Site) {
        self.0.iter_mut().zip(site.waiting).for_each(|(sum, more)| *sum += seconds(more));
    }
}

impl Serialize for Waiting {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer
            .collect_map(Cause::ALL.map(|it| (words::cause(it).replace(' ', "_"), self.of(it))))
    }
}

pub(super) fn seconds(nanos: u64) -> f64 {
    nanos as f64 / 1e9
}

/// One rank's part of a row, in seconds.
#[derive(Clone, Copy, Default)]
pub(super) struct Part {
    pub calls: f64,
    pub seconds: f64,
    pub waiting: Waiting,
    /// The program's own time that led to the calls.
    pub before: f64,
    /// The rank's own number for the site before those.
    pub follows: Option<u32>,
}

/// What the calls of a row have exchanged with one rank.
#[derive(Clone, Copy, Default, Serialize)]
pub(super) struct Exchange {
    pub messages: u64,
    pub bytes: u64,
    #[serde(skip)]
    pub late: f64,
}

#[derive(Default, Serialize)]
pub(super) struct Row {
    pub call: String,
    pub location: Option<Location>,
    pub communicator: Option<String>,
    pub calls: u64,
    pub bytes: u64,
    /// The sum over all ranks, as is the waiting.
    pub seconds: f64,
    pub waiting: Waiting,
    /// The seconds of that waiting which each rank has caused.
    pub waited_for: BTreeMap<u32, f64>,
    pub peers: BTreeMap<u32, Exchange>,
    #[serde(skip)]
    pub parts: BTreeMap<u32, Part>,
}

impl Row {
    /// "MPI_Wait in solve (heat.c:12)".
    pub fn title(&self) -> String {
        format!("{} in {}", self.call, words::location(self.location.as_ref()))
    }

    /// The same, with any communicator but the world.
    pub fn full_title(&self) -> String {
        let other = self.communicator.as_deref().filter(|it| *it != "MPI_COMM_WORLD");
        self.title() + &other.map(|it| format!(" on {it}")).unwrap_or_default()
    }

    fn add(&mut self, rank: u32, site: &Site) {
        let (time, before) = (seconds(site.cost.nanos.unwrap_or(0)), seconds(site.before));
        self.calls = self.calls.saturating_add(site.calls);
        self.bytes = self.bytes.saturating_add(site.bytes);
        self.seconds += time;
        self.waiting.add(site);
        for peer in &site.peers {
            let sum = self.peers.entry(peer.rank).or_default();
            sum.messages = sum.messages.saturating_add(peer.messages);
            sum.bytes = sum.bytes.saturating_add(peer.bytes);
            sum.late += seconds(peer.late);
        }
        let part = self.parts.entry(rank).or_default();
        if before > part.before {
            part.follows = site.follows;
        }
        part.calls += site.calls as f64;
        part.seconds += time;
        part.before += before;
        part.waiting.add(site);
    }
}

pub(super) struct Sites {
    pub rows: Vec<Row>,
    /// For each rank, the row of each of its sites.
    numbers: BTreeMap<u32, Vec<usize>>,
}

impl Sites {
    pub fn of(profile: &JobProfile) -> Self {
        // A rank may have used a communicator before naming it, or never have named it.
        let all = profile.ranks.iter().flat_map(|rank| &rank.sites);
        let named =
            all.filter_map(|it| it.communicator.as_ref().zip(it.communicator_name.as_ref()));
        let names: BTreeMap<_, _> = named.collect();
        let (mut rows, mut known, mut numbers) = (Vec::new(), BTreeMap::new(), BTreeMap::new());
        for rank in &profile.ranks {
            let own: &mut Vec<_> = numbers.entry(rank.rank).or_default();
            for site in &rank.sites {
                let name =
                    site.communicator.as_ref().map(|it| names.get(it).copied().unwrap_or(it));
                let number =
                    *known.entry((&site.name, &site.location, name)).or_insert_with(|| {
                        rows.push(Row {
                            call: words::printable(&site.name),
                            location: site.location.clone(),
                            communicator: name.map(|name| words::printable(name)),
                            ..Row::default()
                        });
                        rows.len() - 1
                    });
                rows[number].add(rank.rank, site);
                own.push(number);
            }
        }
        Self { rows, numbers }
    }

    /// The row of a rank's site.
    pub fn number(&self, rank: u32, site: u32) -> usize {
        self.numbers[&rank][site as usize]
    }

    pub fn row(&self, rank: u32, site: u32) -> &Row {
        &self.rows[self.number(rank, site)]
    }

    /// The rows with their totals of `measure`, the costliest first.
    pub fn by(&self, ranks: &[Rank], measure: Measure) -> Vec<(&Row, Count)> {
        let mut rows = Vec::from_iter(self.rows.iter().map(|row| (row, Count::Exact(0))));
        for rank in ranks {
            for (site, number) in rank.sites.iter().zip(&self.numbers[&rank.rank]) {
                rows[*number].1 = rows[*number].1 + measure.of(rank, &site.cost);
            }
        }
        rows.sort_by_key(|(_, total)| std::cmp::Reverse(total.value()));
        rows
    }
}
