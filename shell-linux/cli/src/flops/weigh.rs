//! From the counts of one run to FLOPs.

use std::collections::{BTreeMap, BTreeSet};

use rondo::counters::Count;
use rondo_core::pmu::{Contradiction, CoreKind, EventSelect, Formula, Model, Observed, Quantity};
use serde::Serialize;

use super::TOTALS;
use super::stat::{EventCount, PerfRun};
use crate::Result;
use crate::counting::{grouped, marked};
use crate::table::Table;

/// An event of the file, and what became of it.
#[derive(Serialize)]
pub(super) struct WeighedEvent {
    /// Its run, if the file has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    run: Option<String>,
    /// Its name in lower case, for programs.
    event: String,
    /// Its name as the file has it, for people.
    #[serde(skip)]
    written: String,
    count: Count,
    /// The FLOPs in one count, if it is in the total.
    weight: Option<u8>,
    /// Why it is not.
    left_out: Option<String>,
}

impl WeighedEvent {
    pub fn of_run(self, run: &Option<String>) -> Self {
        Self { run: run.clone(), ..self }
    }

    /// Why it is left out, as a line of a list.
    pub fn reason(&self) -> String {
        format!("\n  {}: {}", self.written, self.left_out.as_deref().unwrap_or_default())
    }
}

pub(super) fn table(events: &[WeighedEvent]) -> Table {
    let first = usize::from(events.iter().all(|event| event.run.is_none()));
    let columns = ["run", "event", "count", "weight", "FLOPs", ""];
    let mut table = Table::new(columns[first..].to_vec()).with_figures(2 - first..5 - first);
    for WeighedEvent { run, written, count, weight, left_out, .. } in events {
        let cells = [
            run.clone().unwrap_or_default(),
            written.clone(),
            marked(*count, grouped),
            weight.map(|weight| weight.to_string()).unwrap_or_default(),
            weight.map(|weight| marked(weighted(*count, weight), grouped)).unwrap_or_default(),
            left_out.as_ref().map(|why| format!("left out: {why}")).unwrap_or_default(),
        ];
        table.push(cells[first..].to_vec());
    }
    table
}

fn weighted(count: Count, weight: u8) -> Count {
    count.map(|value| value.saturating_mul(weight.into()))
}

pub(super) fn total(counts: impl IntoIterator<Item = Count>) -> Result<Count> {
    match counts.into_iter().sum::<Count>() {
        sum if sum.value() == Some(u64::MAX) => Err("the total does not fit in 64 bits".into()),
        sum => Ok(sum),
    }
}

/// The model of the cores whose PMU `event` names, if the CPU of `model` has them.
pub(super) fn model_for(event: &str, model: &'static Model) -> Option<&'static Model> {
    CoreKind::named_by(event).map_or(Some(model), |kind| model.of_kind(kind))
}

/// A run's FLOPs, and how they were reached.
#[derive(Default)]
pub(super) struct Weighed {
    pub events: Vec<WeighedEvent>,
    /// The totals that any event adds to.
    pub counts: Vec<(Quantity, Count)>,
    /// What is wrong with this run's counts.
    pub warnings: Vec<String>,
    /// What may be as true of other runs.
    pub notes: Vec<String>,
}

/// The events of one PMU that have counts, each with its position among the run's.
type Selects = Vec<(usize, EventSelect)>;

pub(super) fn weigh(model: &'static Model, run: &PerfRun) -> Result<Weighed> {
    let own_kind = CoreKind::ALL.iter().copied().find(|kind| model.of_kind(*kind) == Some(model));
    let own_kind = own_kind.unwrap_or(CoreKind::Performance);
    let (mut weighed, mut busy) = (Weighed::default(), run.kinds.clone());
    let mut pmus: BTreeMap<_, _> = busy.iter().map(|kind| (*kind, Selects::new())).collect();
    for (at, counted) in run.events.iter().enumerate() {
        let named = CoreKind::named_by(&counted.event);
        busy.extend(named.is_none().then_some(own_kind));
        let selects = pmus.entry(named.unwrap_or(own_kind)).or_default();
        selects.extend(weighed.add_event(model, counted).map(|select| (at, select)));
    }
    for (kind, selects) in &pmus {
        weighed.find_contradictions(model.of_kind(*kind).unwrap_or(model), selects);
    }
    for quantity in TOTALS {
        weighed.add_total(model, quantity, &pmus, &busy)?;
    }
    weighed.add_notes(model, run);
    Ok(weighed)
}

impl Weighed {
    /// Lists an event as left out, until a total takes it. Gives its word if it has a count.
    fn add_event(&mut self, model: &'static Model, counted: &EventCount) -> Option<EventSelect> {
        let EventCount { event, written, count, repeated } = counted;
        let parsed = model_for(event, model).map(|model| (model, EventSelect::parse(event, model)));
        let left_out = match parsed.map(|(model, select)| model.weigh(select?)) {
            None => format!("{model} has no such PMU"),
            Some(Err(error)) => error.to_string(),
            Some(Ok(_)) if *count == Count::Unavailable => {
                "perf did not count it; count fewer events at once, on a machine with a PMU".into()
            }
            Some(Ok(_)) => "it overlaps another event".into(),
        };
        let (count, left_out) = (*count, Some(left_out));
        self.notes.extend(repeated.then(|| {
            format!("{written} is in one run more than once, and its first count was used")
        }));
        let (event, written) = (event.clone(), written.clone());
        self.events.push(WeighedEvent { run: None, event, written, count, weight: None, left_out });
        parsed?.1.ok().filter(|_| count != Count::Unavailable)
    }

    fn find_contradictions(&mut self, model: &'static Model, selects: &Selects) {
        let observe = |&(at, select): &(usize, EventSelect)| match self.events[at].count {
            Count::Exact(count) => Some((at, Observed::new(select, count, false))),
            Count::Scaled(count) => Some((at, Observed::new(select, count, true))),
            Count::AtLeast(_) | Count::Unavailable => None,
        };
        let (positions, counts): (Vec<_>, Vec<_>) = selects.iter().filter_map(observe).unzip();
        let show = |at: &usize| {
            let WeighedEvent { written, count, .. } = &self.events[positions[*at]];
            format!("{written} ({})", marked(*count, grouped))
        };
        let mut told = BTreeSet::new();
        for whole in 0..counts.len() {
            let Some(found) = Contradiction::find(model, &counts, whole) else { continue };
            // Two spellings of one event each contradict the other.
            if told.insert(found.parts().iter().copied().chain([whole]).collect::<BTreeSet<_>>()) {
                self.warnings.push(format!(
                    "these counts cannot all be right, so do not trust the totals: {} {} {}. \
                     `rondo event selftest` checks a machine's counters",
                    show(&whole),
                    if found.is_whole() { "should equal" } else { "should be at least" },
                    found.parts().iter().map(show).collect::<Vec<_>>().join(" + "),
                ));
            }
        }
    }

    /// Sums `quantity` over the PMUs. What a `busy` one lacks makes the sum a lower bound.
    fn add_total(
        &mut self,
        model: &'static Model,
        quantity: Quantity,
        pmus: &BTreeMap<CoreKind, Selects>,
        busy: &BTreeSet<CoreKind>,
    ) -> Result<()> {
        let (mut terms, mut lacks) = (Vec::new(), Vec::new());
        for (kind, selects) in pmus {
            let words: Vec<_> = selects.iter().map(|(_, select)| *select).collect();
            let formula = (model.of_kind(*kind).zip(quantity.precision()))
                .and_then(|(model, precision)| Formula::flops(model, precision, &words).ok());
            let used = formula.iter().flat_map(Formula::terms);
            terms.extend(used.map(|term| (selects[term.index].0, term.weight)));
            match formula {
                _ if !busy.contains(kind) => {}
                Some(formula) => {
                    lacks.extend(formula.missing().iter().map(|event| event.name.to_owned()))
                }
                None => {
                    lacks.push(format!("the work on {}, which has no events for it", kind.pmu()))
                }
            }
        }
        if terms.is_empty() {
            return Ok(());
        }
        let counts = terms.iter().map(|&(at, weight)| weighted(self.events[at].count, weight));
        let gap = (!lacks.is_empty()).then_some(Count::Unavailable);
        self.counts.push((quantity, total(counts.chain(gap))?));
        if quantity == Quantity::Flops {
            for (at, weight) in terms {
                (self.events[at].weight, self.events[at].left_out) = (Some(weight), None);
            }
            let note = format!(">= and n/a mark a total that lacks some of {}", lacks.join(", "));
            self.notes.extend(gap.map(|_| note));
        }
        Ok(())
    }

    fn add_notes(&mut self, model: &'static Model, run: &PerfRun) {
        let is_scaled = self.events.iter().any(|event| matches!(event.count, Count::Scaled(_)));
        let named: BTreeSet<_> =
            run.events.iter().map(|of| CoreKind::named_by(&of.event)).collect();
        let notes = [
            (is_scaled && !run.is_scaled_back).then_some(
                "~ marks what perf scaled up from the time in which the event had a counter",
            ),
            run.is_scaled_back.then_some(
                "perf scales a program's count on each kind of core up to the whole time. ~ marks \
                 a count that was scaled back to the time on its kind, and >= one for which the \
                 file does not give that time; bind the program to one kind for exact counts",
            ),
            (model.kind().is_some() && named.len() == 1).then_some(
                "the events are those of one kind of core, and do not count work on another",
            ),
            run.is_mixed
                .then_some("the lines of several ranks are mixed, so only their sum is given"),
            model.caveat(Quantity::Flops),
            run.seconds.is_none().then_some("the file has no time; --seconds gives a rate"),
        ];
        self.notes.extend(notes.into_iter().flatten().map(str::to_owned));
    }
}
