//! The stored profiles of a job's ranks, and sums over them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{fs, io};

use rondo::counters::Count;
use rondo::profile::stored::{self, Call, Cost, Phases, Rank, Region};
use rondo::profile::trace::{self, Event};
use serde::Deserialize;

use super::{symbols, words};
use crate::Result;
use crate::counting::{self, grouped, marked};

/// A count for each phase.
pub(super) type Split = [Count; Phases::NAMES.len()];

const NOTHING: Split = [Count::Exact(0); _];

/// Time, or the column with this name.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Measure<'a> {
    Time,
    Column(&'a str),
}

impl<'a> Measure<'a> {
    pub fn name(self) -> &'a str {
        match self {
            Self::Time => "time",
            Self::Column(name) => name,
        }
    }

    /// Its share of one of `rank`'s costs. Ranks on different CPUs may have different columns.
    pub fn of(self, rank: &Rank, cost: &Cost) -> Count {
        let count = match self {
            Self::Time => cost.nanos.map(Count::Exact),
            Self::Column(name) => {
                let at = rank.columns.iter().position(|column| column.name == name);
                at.and_then(|at| cost.counts.get(at).copied())
            }
        };
        count.unwrap_or(Count::Unavailable)
    }

    pub(super) fn split(self, rank: &Rank, call: &Call) -> Split {
        // What cannot be counted is not known to be zero either.
        let zero = self.of(rank, &call.phases.protocol).value().map(|_| Count::Exact(0));
        let absent = zero.unwrap_or(Count::Unavailable);
        call.phases.each().map(|cost| cost.map_or(absent, |cost| self.of(rank, cost)))
    }

    pub(super) fn number(self, value: u64) -> String {
        if self != Self::Time || value == 0 {
            return grouped(value);
        }
        // Three digits, in the largest unit that the time reaches.
        let digits = value.ilog10() as usize;
        let unit = (digits / 3).min(3);
        let decimals = if unit == 0 { 0 } else { (3 * unit + 2).saturating_sub(digits) };
        format!(
            "{:.decimals$} {}",
            value as f64 / 1e3_f64.powi(unit as i32),
            ["ns", "µs", "ms", "s"][unit]
        )
    }

    pub(super) fn show(self, count: Count) -> String {
        marked(count, |value| self.number(value))
    }
}

/// The calls of one name and size class, in all regions of some ranks.
pub(super) struct CallRow<'a> {
    pub name: &'a str,
    pub size_class: Option<u64>,
    pub calls: u64,
    pub split: Split,
}

impl CallRow<'_> {
    pub fn total(&self) -> Count {
        self.split.into_iter().sum()
    }
}

pub(super) fn sum(splits: impl IntoIterator<Item = Split>) -> Split {
    splits.into_iter().fold(NOTHING, |sum, more| std::array::from_fn(|at| sum[at] + more[at]))
}

/// The lines of `ranks`, the costliest first.
pub(super) fn lines<'a>(ranks: &'a [Rank], measure: Measure) -> Vec<CallRow<'a>> {
    let mut lines = BTreeMap::new();
    for rank in ranks {
        for call in rank.regions.iter().flat_map(|region| &region.calls) {
            let (name, size_class) = (&*call.name, call.size_class);
            let line = lines.entry((name, size_class)).or_insert(CallRow {
                name,
                size_class,
                calls: 0,
                split: NOTHING,
            });
            line.calls = line.calls.saturating_add(call.calls);
            line.split = sum([line.split, measure.split(rank, call)]);
        }
    }
    let mut lines: Vec<_> = lines.into_values().collect();
    lines.sort_by_key(|line| Reverse(line.total().value()));
    lines
}

/// The cost of a region's calls, and that of the program's own work in it.
pub(super) fn parts_of(rank: &Rank, region: &Region, measure: Measure) -> (Split, Count) {
    (
        sum(region.calls.iter().map(|call| measure.split(rank, call))),
        measure.of(rank, &region.program),
    )
}

/// The same, over all regions of some ranks.
pub(super) fn parts<'a>(
    ranks: impl IntoIterator<Item = &'a Rank>,
    measure: Measure,
) -> (Split, Count) {
    let regions = |rank: &'a Rank| rank.regions.iter().map(move |it| parts_of(rank, it, measure));
    let (calls, program): (Vec<_>, Vec<_>) = ranks.into_iter().flat_map(regions).unzip();
    (sum(calls), program.into_iter().sum())
}

/// The ranks that stored a profile, in order. There is at least one.
pub(crate) struct JobProfile {
    pub ranks: Vec<Rank>,
    /// The events of each rank, once they have been loaded.
    pub(super) traces: BTreeMap<u32, Vec<Event>>,
    /// Why some call sites have no names.
    unnamed: Vec<String>,
}

impl JobProfile {
    pub fn load(directory: &Path) -> Result<Self> {
        let mut ranks = Vec::new();
        for entry in
            fs::read_dir(directory).map_err(|error| format!("{}: {error}", directory.display()))?
        {
            let path = entry?.path();
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if name.starts_with("rank-") && name.ends_with(".toml") {
                ranks.push(
                    read(&path, &name).map_err(|error| format!("{}: {error}", path.display()))?,
                );
            }
        }
        ranks.sort_by_key(|rank| rank.rank);
        let fault = match ranks.first() {
            None => "it holds no profile, such as rank-0.toml",
            Some(first) if ranks.iter().any(|rank| rank.size != first.size) => {
                "it mixes jobs of different sizes; give each job a directory of its own"
            }
            Some(_) => return Ok(Self { ranks, traces: BTreeMap::new(), unnamed: Vec::new() }),
        };
        Err(format!("{}: {fault}", directory.display()).into())
    }

    /// Finds the function and the line of each call site.
    pub(super) fn locate(&mut self) {
        self.unnamed = symbols::locate(&mut self.ranks);
    }

    pub(super) fn load_traces(&mut self, directory: &Path) -> Result<()> {
        for rank in self.ranks.iter().filter(|rank| rank.dropped_events.is_some()) {
            let path = directory.join(trace::file_name(rank.rank));
            let is_foreign = |it: &Event| matches!(it, Event::Call(site, ..) if *site as usize >= rank.sites.len());
            let events =
                trace::read(&path).and_then(|events| match events.iter().any(is_foreign) {
                    true => Err(io::Error::other("it does not belong to the profile beside it")),
                    false => Ok(events),
                });
            let events = events.map_err(|error| format!("{}: {error}", path.display()))?;
            self.traces.insert(rank.rank, events);
        }
        Ok(())
    }

    pub(super) fn store(&self, directory: &Path) -> io::Result<()> {
        fs::create_dir_all(directory)?;
        for (rank, events) in &self.traces {
            let file = fs::File::create(directory.join(trace::file_name(*rank)))?;
            trace::write(file, events.iter().copied())?;
        }
        self.ranks.iter().try_for_each(|rank| rank.store(directory))
    }

    pub(super) fn size(&self) -> u32 {
        self.ranks[0].size
    }

    /// What some rank has figures for. Time comes first.
    pub(super) fn measures(&self) -> Vec<Measure<'_>> {
        let is_timed = self
            .ranks
            .iter()
            .flat_map(|rank| &rank.regions)
            .any(|region| region.program.nanos.is_some());
        let mut measures = Vec::from_iter(is_timed.then_some(Measure::Time));
        for column in self.ranks.iter().flat_map(|rank| &rank.columns) {
            let measure = Measure::Column(&column.name);
            if column.unavailable.is_none() && !measures.contains(&measure) {
                measures.push(measure);
            }
        }
        measures
    }

    /// The ranks, the CPUs and the sources, as a sentence.
    pub(super) fn headline(&self) -> String {
        let distinct = |field: fn(&Rank) -> &str| {
            let names: BTreeSet<_> = self.ranks.iter().map(field).collect();
            Vec::from_iter(names).join(" and ")
        };
        let (cpus, sources) = (distinct(|rank| &rank.cpu), distinct(|rank| &rank.source));
        format!("Ranks: {}. CPU: {cpus}. Source: {sources}.", self.size())
    }

    /// Why the figures are not those of the whole job.
    pub fn missing_ranks(&self) -> Option<String> {
        let (stored, size) = (self.ranks.len(), self.size());
        let early = self.ranks.iter().filter(|rank| rank.ending.is_some()).map(|rank| rank.rank);
        let early = Vec::from_iter(early);
        let faults = [
            (stored < size as usize)
                .then(|| format!("only {stored} of the {size} ranks stored a profile")),
            (!early.is_empty())
                .then(|| format!("{} did not come to the end of MPI", words::ranks(early))),
        ];
        faults.into_iter().flatten().reduce(|first, second| format!("{first}, and {second}"))
    }

    /// What is missing, and what the marks on the counts mean.
    pub(super) fn notes(&self) -> Vec<String> {
        let (source, measures) = (&self.ranks[0].source, self.measures());
        let mut notes = Vec::from_iter(self.missing_ranks());
        notes.extend(self.unnamed.iter().map(|note| words::printable(note)));
        let full = self.ranks.iter().filter(|rank| rank.dropped_events > Some(0));
        if let dropped @ 1.. =
            full.clone().flat_map(|it| it.dropped_events).fold(0, u64::saturating_add)
        {
            notes.push(format!(
                "the trace ends early on {}: {} events were dropped; raise the setting trace_memory",
                words::ranks(full.map(|rank| rank.rank)),
                grouped(dropped)
            ));
        }
        if !measures.contains(&Measure::Time) {
            notes.push(
                "time unavailable: stepping slows the program; run again with --source time".into(),
            );
        }
        notes.extend(counting::column_notes(self.ranks.iter().flat_map(|rank| &rank.columns)));
        let counts = measures.iter().flat_map(|measure| {
            let program = parts(&self.ranks, *measure).1;
            lines(&self.ranks, *measure).into_iter().flat_map(|line| line.split).chain([program])
        });
        notes.extend(counting::legend(source, counts));
        notes
    }
}

fn read(path: &Path, name: &str) -> Result<Rank> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    let text = fs::read_to_string(path)?;
    let rank = toml::from_str::<Rank>(&text);
    // A file of another format may have other fields, and its format is then the better message.
    let format = match &rank {
        Ok(rank) => rank.format,
        Err(_) => toml::from_str::<Version>(&text)?.format,
    };
    if format != stored::FORMAT {
        return Err(
            format!("it has format {format}, and this Rondo reads {}", stored::FORMAT).into()
        );
    }
    let rank = rank?;
    let peers = rank.sites.iter().flat_map(|site| &site.peers).map(|peer| peer.rank);
    let mut named = rank.sent.iter().map(|traffic| traffic.to).chain(peers).chain([rank.rank]);
    if name != stored::file_name(rank.rank) || named.any(|named| named >= rank.size) {
        return Err("its ranks do not fit its name and its job".into());
    }
    let samples = rank.samples.as_ref().map_or(Some(Vec::new()), |samples| samples.parse());
    let sampled = samples.ok_or("its samples are damaged")?.into_iter().map(|doing| doing.site());
    let others = rank.sites.iter().map(|site| site.follows).chain(rank.ending.map(|it| it.site));
    let mut objects = rank.sites.iter().flat_map(|site| &site.frames).map(|frame| frame.0);
    if sampled.chain(others).flatten().any(|site| site as usize >= rank.sites.len())
        || objects.any(|object| object as usize >= rank.objects.len())
    {
        return Err("it refers to a site or an object that it does not have".into());
    }
    Ok(rank)
}
