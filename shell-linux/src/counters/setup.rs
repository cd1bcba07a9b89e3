//! The choice of a source, and how it gives each metric.

use std::io;

use rondo_core::pmu::{CoreKind, Cpu, EventSelect, Plan, Quantity, Reading, Source};
use serde::{Deserialize, Serialize};

use super::decode::StepCounts;
use super::pmu::{self, CorePmu};
use super::{Count, Meter, Metric, Steps, Usage, perf, step};

/// A metric as it appears in results.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    /// The name of the metric.
    pub name: String,
    /// Why it cannot be counted, and the remedy.
    pub unavailable: Option<String>,
    /// How its counts differ from what the name suggests.
    pub caveat: Option<String>,
}

/// What a reading, given by its position, adds to a column.
#[derive(Clone, Copy, Debug)]
enum ColumnTerm {
    /// Its count, times this weight.
    Weighted(usize, u8),
    /// It is of a PMU that cannot count the column, so any time in it makes the sum a lower bound.
    Gap(usize),
}

/// How a column is counted.
#[derive(Clone, Debug, Default)]
struct Recipe {
    terms: Vec<ColumnTerm>,
    caveat: Option<String>,
}

/// Whether the kernel accepts an event on a PMU.
type Accepts = fn(&CorePmu, EventSelect) -> io::Result<()>;

/// A source of counts, and what it will count.
///
/// The readings of a setup are the operating system's, if any is wanted, and then the source's.
#[derive(Clone, Debug)]
pub struct Setup {
    /// The CPU. Of a hybrid one, these are the P-cores.
    pub cpu: Cpu,
    /// The source.
    pub source: Source,
    /// One for each metric.
    pub columns: Vec<Column>,
    recipes: Vec<Vec<ColumnTerm>>,
    /// How many of the readings are the operating system's.
    pub(super) software: usize,
    pub(super) pmus: Vec<CorePmu>,
    /// Each with the index of its PMU.
    pub(super) events: Vec<(usize, EventSelect)>,
}

impl Setup {
    /// Prepares to count `metrics` with `source`, or else with perf if it works here and with
    /// `fallback` if it does not. It is an error to ask for a source that does not work.
    pub fn new(source: Option<Source>, fallback: Source, metrics: &[Metric]) -> io::Result<Self> {
        let cpu = Cpu::host().of_kind(CoreKind::Performance);
        let pmus = match source {
            Some(Source::Step | Source::Time) => vec![CorePmu::only(cpu)],
            _ => CorePmu::find(pmu::DEVICES.as_ref(), cpu)?,
        };
        let no_perf = match source {
            None | Some(Source::Perf) => pmus.iter().try_for_each(perf::check).err(),
            _ => None,
        };
        let source = match (source, &no_perf) {
            (Some(_), Some(error)) => return Err(io::Error::other(format!("perf: {error}"))),
            (None, Some(_)) => fallback,
            _ => source.unwrap_or(Source::Perf),
        };
        let no_pmu = match no_perf {
            Some(error) => error.to_string(),
            None => format!("the source {} does not use the PMU; try --source perf", source.name()),
        };
        Self::with_source(pmus, source, metrics, &no_pmu, perf::try_event)
    }

    pub(super) fn with_source(
        pmus: Vec<CorePmu>,
        source: Source,
        metrics: &[Metric],
        no_pmu: &str,
        accepts: Accepts,
    ) -> io::Result<Self> {
        let is_software = |quantity| metrics.contains(&Metric::Portable(quantity));
        let software = if Usage::QUANTITIES.into_iter().any(is_software) { 2 } else { 0 };
        let (cpu, columns, recipes, events) = (pmus[0].cpu, vec![], vec![], vec![]);
        let mut setup = Self { cpu, source, columns, recipes, software, pmus, events };
        for metric in metrics {
            let recipe = setup.recipe(metric, no_pmu, accepts);
            let unavailable = recipe.as_ref().err().cloned();
            let Recipe { terms, caveat } = recipe.unwrap_or_default();
            setup.columns.push(Column { name: metric.name().to_owned(), unavailable, caveat });
            setup.recipes.push(terms);
        }
        if source == Source::Msr {
            (0..setup.pmus.len()).try_for_each(|pmu| setup.plan(pmu).map(drop))?;
        }
        Ok(setup)
    }

    fn recipe(
        &mut self,
        metric: &Metric,
        no_pmu: &str,
        accepts: Accepts,
    ) -> Result<Recipe, String> {
        let among = |quantities: &[Quantity]| {
            quantities.iter().position(|quantity| *metric == Metric::Portable(*quantity))
        };
        let only = |at| Ok(Recipe { terms: vec![ColumnTerm::Weighted(at, 1)], caveat: None });
        if let Some(at) = among(&Usage::QUANTITIES) {
            return only(at);
        }
        match (self.source, among(&StepCounts::QUANTITIES)) {
            (Source::Perf, _) => self.recipe_of_events(metric, accepts),
            (Source::Msr, _) => self.recipe_of_events(metric, |_, _| Ok(())),
            (Source::Step, Some(at)) => only(self.software + at),
            (Source::Step, None) => Err(no_pmu.to_owned()),
            // One reason for all, so that a report gives it once.
            _ => Err(format!(
                "{no_pmu}; --source step counts instructions, branches and FLOPs without one, slowly"
            )),
        }
    }

    /// The sum of what each PMU counts of `metric`.
    fn recipe_of_events(&mut self, metric: &Metric, accepts: Accepts) -> Result<Recipe, String> {
        let terms_on = |pmu: &CorePmu| {
            let terms = pmu.terms(metric).map_err(|error| error.to_string())?;
            let accepted = terms.iter().try_for_each(|(select, _)| accepts(pmu, *select));
            accepted.map(|()| terms).map_err(|error| error.to_string())
        };
        let found: Vec<Result<_, String>> = self.pmus.iter().map(terms_on).collect();
        let refusal = found.iter().find_map(|terms| terms.clone().err());
        let counting = (self.pmus.iter().zip(&found))
            .filter(|(_, terms)| terms.as_ref().is_ok_and(|terms| !terms.is_empty()));
        let threads: Vec<_> = counting.map(|(pmu, _)| pmu.thread_list()).collect();
        if threads.is_empty() {
            return Err(refusal.unwrap_or_else(|| "this machine has no such PMU".to_owned()));
        }
        let caveat = match (refusal, metric) {
            (Some(reason), _) => Some(format!(
                "only CPUs {} count it, so time on the others makes it a lower bound; bind the \
                 program to them with taskset -c. On the others: {reason}",
                threads.join(",")
            )),
            (None, Metric::Portable(quantity)) => self.cpu.model.caveat(*quantity).map(Into::into),
            (None, Metric::Event(..)) => None,
        };
        let mut terms = Vec::new();
        for (pmu, found) in found.into_iter().enumerate() {
            match found {
                Ok(found) => terms.extend(found.into_iter().map(|(select, weight)| {
                    ColumnTerm::Weighted(self.position(pmu, select), weight)
                })),
                Err(_) => {
                    terms.push(ColumnTerm::Gap(self.position(pmu, self.pmus[pmu].instructions())))
                }
            }
        }
        Ok(Recipe { terms, caveat })
    }

    /// Where the reading of `select` on a PMU is. It is added if it is new.
    fn position(&mut self, pmu: usize, select: EventSelect) -> usize {
        let known = self.events.iter().position(|event| *event == (pmu, select));
        self.software
            + known.unwrap_or_else(|| {
                self.events.push((pmu, select));
                self.events.len() - 1
            })
    }

    /// The events of a PMU, each with its position among the source's readings.
    pub(super) fn events_of(&self, pmu: usize) -> impl Iterator<Item = (usize, EventSelect)> {
        let own = self.events.iter().enumerate().filter(move |(_, (of, _))| *of == pmu);
        own.map(|(at, (_, select))| (at, *select))
    }

    pub(super) fn plan(&self, pmu: usize) -> io::Result<Plan> {
        let events: Vec<_> = self.events_of(pmu).map(|(_, select)| select).collect();
        Plan::new(&self.pmus[pmu].cpu, &events).map_err(io::Error::other)
    }

    /// The number of its readings.
    pub(crate) fn readings(&self) -> usize {
        let stepped =
            if self.source == Source::Step { StepCounts::ZERO.readings().len() } else { 0 };
        self.software + stepped + self.events.len()
    }

    /// The count for each column.
    pub(crate) fn counts(&self, readings: &[Reading]) -> Vec<Count> {
        let has_gaps =
            self.source == Source::Step && readings.last().is_some_and(|gaps| gaps.value > 0);
        let count = |at: usize, reading: Reading| match reading.scaled() {
            _ if has_gaps && at >= self.software => Count::at_least(reading.value),
            _ if reading.is_whole() => Count::Exact(reading.value),
            scaled => scaled.map_or(Count::Unavailable, Count::Scaled),
        };
        let part = |term: &ColumnTerm| match *term {
            ColumnTerm::Weighted(at, weight) => {
                count(at, readings[at]).map(|value| value.saturating_mul(weight.into()))
            }
            ColumnTerm::Gap(at) if readings[at] == Reading::default() => Count::Exact(0),
            ColumnTerm::Gap(_) => Count::Unavailable,
        };
        let sum = |terms: &Vec<ColumnTerm>| terms.iter().map(part).reduce(|a, b| a + b);
        self.recipes.iter().map(|terms| sum(terms).unwrap_or(Count::Unavailable)).collect()
    }

    /// Counts what the calling thread does in `work`, and a constant few instructions around it.
    #[inline(never)]
    pub fn count(&self, work: &mut dyn FnMut()) -> io::Result<Vec<Count>> {
        let mut meter = Meter::open(self)?;
        let mut readings = vec![Reading::default(); self.readings()];
        meter.start()?;
        if meter.allow_steps(&readings, Steps::Total(u64::MAX)) {
            step::resume();
        }
        work();
        step::pause();
        meter.stop(&mut readings)?;
        Ok(self.counts(&readings))
    }
}
