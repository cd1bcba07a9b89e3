//! From the counts in a file to FLOPs.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use rondo::counters::Count;
use rondo_core::pmu::{Cpu, Error, EventSelect, Formula, Model, Quantity};
use serde::Serialize;

use super::stat::{self, Counted};
use super::{Answer, TOTALS, Total};
use crate::Result;
use crate::counting::{grouped, marked};
use crate::table::Table;

const LARGEST_FILE: u64 = 64 << 20;
const MOST_EVENTS: usize = 256;

/// An event of the file, and what became of it.
#[derive(Serialize)]
pub(super) struct Event {
    event: String,
    count: Count,
    /// The FLOPs in one count, if it is in the total.
    weight: Option<u8>,
    /// Why it is not.
    left_out: Option<String>,
}

pub(super) fn table(events: &[Event]) -> Table {
    let mut table = Table::new(["event", "count", "weight", "FLOPs", ""]).with_figures(1..4);
    for Event { event, count, weight, left_out } in events {
        table.push([
            event.clone(),
            marked(*count, grouped),
            weight.map(|weight| weight.to_string()).unwrap_or_default(),
            weight.map(|weight| marked(weighted(*count, weight), grouped)).unwrap_or_default(),
            left_out.as_ref().map(|why| format!("left out: {why}")).unwrap_or_default(),
        ]);
    }
    table
}

fn weighted(count: Count, weight: u8) -> Count {
    count.map(|value| value.saturating_mul(weight.into()))
}

/// Whether `model` has the floating-point event `name`, be it of any use or not.
fn has(model: &'static Model, name: &str) -> bool {
    let weight = EventSelect::parse(name, model).and_then(|select| model.weigh(select));
    matches!(weight, Ok(_) | Err(Error::MixedWidths | Error::CountsCycles))
}

pub(super) fn convert(
    file: &Path,
    model: Option<&'static Model>,
    seconds: Option<f64>,
) -> Result<Answer> {
    let in_file = |what: String| format!("{}: {what}", file.display());
    let text = read(file).map_err(|error| in_file(error.to_string()))?;
    let mut known = HashMap::new();
    let wanted = |name: &str| {
        let is_floating =
            || name.starts_with("fp_arith") || Model::all().any(|model| has(model, name));
        *known.entry(name.to_owned()).or_insert_with(is_floating)
    };
    let stat = stat::parse(&text, wanted).map_err(in_file)?;
    if !(1..=MOST_EVENTS).contains(&stat.events.len()) {
        return Err(in_file(format!(
            "it has {} floating-point events, and needs 1 to {MOST_EVENTS}. It must be what `perf stat` \
             prints on standard error, in UTF-8; `rondo event encode flops` names the events",
            stat.events.len()
        ))
        .into());
    }
    let (model, guessed) = model.map_or_else(|| guess(&stat.events), |model| (model, None));
    let mut answer = answer(model, &stat.events, seconds.or(stat.seconds)).map_err(|error| {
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
fn guess(events: &[Counted]) -> (&'static Model, Option<String>) {
    let host = Cpu::host().model;
    let is_raw = |name: &str| Model::all().all(|model| EventSelect::parse(name, model).is_ok());
    let unknown = |model: &&'static Model| {
        events
            .iter()
            .filter(|counted| !is_raw(&counted.event) && !has(model, &counted.event))
            .count()
    };
    let model = [host].into_iter().chain(Model::all()).min_by_key(unknown).unwrap_or(host);
    let which = if model == host { "this machine's CPU" } else { "the oldest CPU that has them" };
    (
        model,
        Some(format!(
            "the events were read as those of {model}, {which}; if perf ran on another, give --cpu"
        )),
    )
}

fn answer(model: &'static Model, counted: &[Counted], seconds: Option<f64>) -> Result<Answer> {
    Formula::measuring(model, Quantity::Flops)?;
    let (mut events, mut selects, mut places, mut notes) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for Counted { event, count, repeated } in counted {
        let select =
            EventSelect::parse(event, model).and_then(|select| model.weigh(select).map(|_| select));
        let left_out = match select {
            Err(error) => error.to_string(),
            Ok(_) if *count == Count::Unavailable => {
                "perf did not count it; count fewer events at once, on a machine with a PMU"
                    .to_owned()
            }
            Ok(select) => {
                selects.push(select);
                places.push(events.len());
                "it overlaps another event".to_owned()
            }
        };
        events.push(Event {
            event: event.clone(),
            count: *count,
            weight: None,
            left_out: Some(left_out),
        });
        notes.extend(repeated.then(|| {
            format!("{event} is in the file more than once, and its first count was used")
        }));
    }
    if selects.is_empty() {
        let reasons = events.iter().map(|event| {
            format!("\n  {}: {}", event.event, event.left_out.as_deref().unwrap_or_default())
        });
        return Err(
            format!("no event gives FLOPs on {model}:{}", reasons.collect::<String>()).into()
        );
    }

    let mut totals = Vec::new();
    for quantity in TOTALS {
        let formula = quantity
            .precision()
            .and_then(|precision| Formula::flops(model, precision, &selects).ok());
        let Some(formula) = formula.filter(|formula| !formula.terms().is_empty()) else { continue };
        let terms = formula.terms().iter().map(|term| (places[term.index], term.weight));
        let sum: Count = terms.clone().map(|(at, weight)| weighted(events[at].count, weight)).sum();
        if sum.value() == Some(u64::MAX) {
            return Err("the total does not fit in 64 bits".into());
        }
        if quantity == Quantity::Flops {
            terms.for_each(|(at, weight)| {
                (events[at].weight, events[at].left_out) = (Some(weight), None)
            });
            let missing: Vec<_> = formula.missing().iter().map(|event| event.name).collect();
            notes.extend((!missing.is_empty()).then(|| {
                format!(">= and n/a mark a total that lacks some of {}", missing.join(", "))
            }));
        }
        let count = if formula.missing().is_empty() { sum } else { sum + Count::Unavailable };
        totals.push(Total::new(None, quantity.name(), count, seconds));
    }
    if events.iter().any(|event| matches!(event.count, Count::Scaled(_))) {
        notes.push(
            "~ marks what perf scaled up from the time in which the event had a counter".into(),
        );
    }
    notes.extend(model.caveat(Quantity::Flops).map(str::to_owned));
    notes.extend(
        seconds.is_none().then(|| "the file has no time; --seconds gives a rate".to_owned()),
    );
    Ok(Answer {
        cpu: model.title.to_owned(),
        source: "perf stat".to_owned(),
        events,
        totals,
        notes,
    })
}
