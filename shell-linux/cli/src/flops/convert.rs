//! From a file of perf's output to the FLOPs of each run in it.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use rondo::counters::Count;
use rondo_core::pmu::{CoreKind, Cpu, Error, EventSelect, Formula, Model, Quantity};

use super::stat::{self, PerfRun};
use super::weigh::{self, Weighed, model_for};
use super::{FlopTotal, FlopsReport, TOTALS};
use crate::Result;

const LARGEST_FILE: u64 = 64 << 20;
const MOST_EVENTS: usize = 256;

/// How the blocks of a file are added up. The counts are added either way.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Sum {
    /// They ran side by side, and the time is the longest
    Ranks,
    /// They ran one after another, and their times are added
    Runs,
}

/// Whether `model` has the floating-point event `name`, be it of any use or not.
fn has(model: &'static Model, name: &str) -> bool {
    let weigh = |model| EventSelect::parse(name, model).and_then(|select| model.weigh(select));
    let weight = model_for(name, model).map(weigh);
    matches!(weight, Some(Ok(_) | Err(Error::MixedWidths | Error::CountsCycles)))
}

fn is_floating_point(name: &str) -> bool {
    let (pmu, event) = name.split_once('/').unwrap_or(("cpu", name));
    // The same codes count other things in the PMUs of caches and memory.
    (pmu == "cpu" || CoreKind::named_by(name).is_some())
        && (event.starts_with("fp_arith") || Model::all().any(|model| has(model, name)))
}

pub(super) fn convert(
    file: &Path,
    model: Option<&'static Model>,
    seconds: Option<f64>,
    sum: Option<Sum>,
) -> Result<FlopsReport> {
    let in_file = |what: String| format!("{}: {what}", file.display());
    let text = read(file).map_err(|error| in_file(error.to_string()))?;
    let stat::Stat { mut runs, model: named } =
        stat::parse(&text, is_floating_point).map_err(in_file)?;
    runs.iter_mut().for_each(|run| run.seconds = seconds.or(run.seconds));
    let events: HashSet<_> =
        runs.iter().flat_map(|run| &run.events).map(|counted| &*counted.event).collect();
    if !(1..=MOST_EVENTS).contains(&events.len()) {
        return Err(in_file(format!(
            "it has {} floating-point events, and needs 1 to {MOST_EVENTS}. It must be what `perf stat` \
             prints on standard error, in UTF-8; `rondo event encode flops` names the events",
            events.len()
        ))
        .into());
    }
    let is_hybrid = events.iter().any(|event| CoreKind::named_by(event).is_some());
    let (model, guessed) =
        model.or(named).map_or_else(|| guess(&events, is_hybrid), |model| (model, None));
    let mut answer = answer(model, is_hybrid, &runs, sum).map_err(|error| {
        in_file(
            [error.to_string()].into_iter().chain(guessed.clone()).collect::<Vec<_>>().join("\n"),
        )
    })?;
    answer.notes.extend(guessed);
    Ok(answer)
}

fn read(file: &Path) -> io::Result<String> {
    let input: Box<dyn Read> =
        if file == "-" { Box::new(io::stdin()) } else { Box::new(File::open(file)?) };
    let mut bytes = Vec::new();
    if input.take(LARGEST_FILE + 1).read_to_end(&mut bytes)? as u64 > LARGEST_FILE {
        return Err(io::Error::other(format!("it is longer than {} MiB", LARGEST_FILE >> 20)));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// This machine's model, or the oldest that knows more of the events by name. A raw code is no
/// evidence, because it counts something on every CPU.
fn guess(events: &HashSet<&str>, is_hybrid: bool) -> (&'static Model, Option<String>) {
    let host = Cpu::host().of_kind(CoreKind::Performance).model;
    let is_raw = |name: &str| {
        !is_hybrid && Model::all().all(|model| EventSelect::parse(name, model).is_ok())
    };
    let names: Vec<_> = events.iter().filter(|name| !is_raw(name)).collect();
    let unknown = |model: &&'static Model| names.iter().filter(|name| !has(model, name)).count();
    let models = [host].into_iter().chain(Model::all());
    let fitting = models.filter(|model| !is_hybrid || model.kind() == Some(CoreKind::Performance));
    let model = fitting.min_by_key(unknown).unwrap_or(host);
    let which = if model == host { "this machine's CPU" } else { "the oldest CPU that has them" };
    let title = title(model, is_hybrid);
    let note = format!(
        "the events were read as those of {title}, {which}; if perf ran on another, give --cpu"
    );
    (model, Some(note))
}

fn title(model: &Model, is_hybrid: bool) -> &'static str {
    if is_hybrid { model.cpu_title() } else { model.title }
}

fn answer(
    model: &'static Model,
    is_hybrid: bool,
    runs: &[PerfRun],
    sum: Option<Sum>,
) -> Result<FlopsReport> {
    if !is_hybrid {
        Formula::measuring(model, Quantity::Flops)?;
    }
    if sum != Some(Sum::Ranks) && runs.iter().any(|run| run.is_mixed) {
        return Err("the lines of several ranks seem to be mixed, and cannot be told apart; add \
                    them all with --sum ranks, or label them, as `rondo run -l` does"
            .into());
    }
    let weighed = runs.iter().map(|run| weigh::weigh(model, run)).collect::<Result<Vec<_>>>()?;
    let cpu = title(model, is_hybrid).to_owned();
    if weighed.iter().all(|run| run.counts.is_empty()) {
        let reasons: String = weighed[0].events.iter().map(weigh::WeighedEvent::reason).collect();
        return Err(format!("no event gives FLOPs on {cpu}:{reasons}").into());
    }
    let sums = sum.filter(|_| runs.len() > 1).map(|sum| sums(runs, &weighed, sum)).transpose()?;

    let mut answer = FlopsReport { cpu, source: "perf stat".to_owned(), ..FlopsReport::default() };
    let mut said = HashSet::new();
    for ((run, name), mut weighed) in runs.iter().zip(names(runs)).zip(weighed) {
        if weighed.counts.is_empty() {
            weighed.counts.push((Quantity::Flops, Count::Unavailable));
        }
        answer.events.extend(weighed.events.into_iter().map(|event| event.of_run(&name)));
        answer.totals.extend(weighed.counts.into_iter().map(|(quantity, count)| FlopTotal {
            run: name.clone(),
            ..FlopTotal::new(None, quantity.name(), count, run.seconds)
        }));
        let place = name.map(|name| format!("{name}: ")).unwrap_or_default();
        answer.notes.extend(weighed.warnings.iter().map(|warning| format!("{place}{warning}")));
        answer.notes.extend(weighed.notes.into_iter().filter(|note| said.insert(note.clone())));
    }
    match sums {
        Some(sums) => answer.totals.extend(sums),
        None if runs.len() > 1 => answer.notes.push(format!(
            "the file has {} blocks; add them with --sum ranks if they ran side by side, or with \
             --sum runs if one after another",
            runs.len()
        )),
        None => {}
    }
    Ok(answer)
}

/// What tells each run from the others, if there are others.
fn names(runs: &[PerfRun]) -> Vec<Option<String>> {
    let mut sharing = HashMap::<_, usize>::new();
    runs.iter().for_each(|run| *sharing.entry((&run.label, &run.cgroup)).or_default() += 1);
    let mut numbers = HashMap::<_, usize>::new();
    let mut names = Vec::new();
    for run in runs {
        let key = (&run.label, &run.cgroup);
        let number = *numbers.entry(key).and_modify(|number| *number += 1).or_insert(1);
        let label = Some(run.label.clone()).filter(|label| !label.is_empty());
        let cgroup = run.cgroup.as_ref().map(|cgroup| format!("cgroup {cgroup}"));
        let needs_number = sharing[&key] > 1 || (label.is_none() && cgroup.is_none());
        let parts = [label, cgroup, needs_number.then(|| format!("run {number}"))];
        let name = parts.into_iter().flatten().collect::<Vec<_>>().join(", ");
        names.push((runs.len() > 1).then_some(name));
    }
    names
}

fn sums(runs: &[PerfRun], weighed: &[Weighed], sum: Sum) -> Result<Vec<FlopTotal>> {
    // The runs of one rank follow one another, and one with no label is a rank of its own.
    let mut times = HashMap::<_, Option<f64>>::new();
    for (at, run) in runs.iter().enumerate() {
        let rank = (sum == Sum::Ranks)
            .then(|| (&run.label, &run.cgroup, run.label.is_empty().then_some(at)));
        let time = times.entry(rank).or_insert(Some(0.0));
        *time = time.zip(run.seconds).map(|(so_far, more)| so_far + more);
    }
    let seconds = times.into_values().try_fold(0.0, |longest, time| Some(time?.max(longest)));
    let mut totals = Vec::new();
    for quantity in TOTALS {
        let counts = weighed.iter().map(|run| run.counts.iter().find(|(of, _)| *of == quantity));
        if counts.clone().any(|count| count.is_some()) {
            let count =
                weigh::total(counts.map(|count| count.map_or(Count::Unavailable, |of| of.1)))?;
            let total = FlopTotal::new(None, quantity.name(), count, seconds);
            totals.push(FlopTotal { run: Some("sum".to_owned()), ..total });
        }
    }
    Ok(totals)
}
