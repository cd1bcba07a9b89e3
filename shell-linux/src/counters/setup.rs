//! The choice of a source, and how it gives each metric.

use std::io;

use rondo_core::pmu::{Cpu, EventSelect, Formula, Plan, Quantity, Reading, Source};
use serde::{Deserialize, Serialize};

use super::decode::Tally;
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

/// A column's readings, by their positions, each with its weight.
type Recipe = Vec<(usize, u8)>;

/// A source of counts, and what it will count.
///
/// The readings of a setup are the operating system's, if any is wanted, and then the source's.
#[derive(Clone, Debug)]
pub struct Setup {
    /// The CPU.
    pub cpu: Cpu,
    /// The source.
    pub source: Source,
    /// One for each metric.
    pub columns: Vec<Column>,
    recipes: Vec<Recipe>,
    /// How many of the readings are the operating system's.
    pub(super) software: usize,
    pub(super) events: Vec<EventSelect>,
}

impl Setup {
    /// Prepares to count `metrics` with `source`, or else with perf if it works here and with
    /// `fallback` if it does not. It is an error to ask for a source that does not work.
    pub fn new(source: Option<Source>, fallback: Source, metrics: &[Metric]) -> io::Result<Self> {
        let cpu = Cpu::host();
        let no_perf = match source {
            None | Some(Source::Perf) => perf::check(cpu.model).err(),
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
        Self::with_source(cpu, source, metrics, &no_pmu)
    }

    pub(super) fn with_source(
        cpu: Cpu,
        source: Source,
        metrics: &[Metric],
        no_pmu: &str,
    ) -> io::Result<Self> {
        let is_software = |quantity| metrics.contains(&Metric::Portable(quantity));
        let software = if Usage::QUANTITIES.into_iter().any(is_software) { 2 } else { 0 };
        let mut setup =
            Self { cpu, source, columns: vec![], recipes: vec![], software, events: vec![] };
        for metric in metrics {
            let recipe = setup.recipe(metric, no_pmu);
            let caveat = match metric {
                Metric::Portable(quantity) if setup.uses_pmu() => cpu.model.caveat(*quantity),
                _ => None,
            };
            setup.columns.push(Column {
                name: metric.name().to_owned(),
                unavailable: recipe.clone().err(),
                caveat: caveat.map(str::to_owned),
            });
            setup.recipes.push(recipe.unwrap_or_default());
        }
        if source == Source::Msr {
            setup.plan()?;
        }
        Ok(setup)
    }

    fn uses_pmu(&self) -> bool {
        matches!(self.source, Source::Perf | Source::Msr)
    }

    fn recipe(&mut self, metric: &Metric, no_pmu: &str) -> Result<Recipe, String> {
        let among = |quantities: &[Quantity]| {
            quantities.iter().position(|quantity| *metric == Metric::Portable(*quantity))
        };
        if let Some(at) = among(&Usage::QUANTITIES) {
            return Ok(vec![(at, 1)]);
        }
        if !self.uses_pmu() {
            return match among(&Tally::QUANTITIES) {
                Some(at) if self.source == Source::Step => Ok(vec![(self.software + at, 1)]),
                Some(_) => Err(format!("{no_pmu}; --source step counts this without one, slowly")),
                None => Err(no_pmu.to_owned()),
            };
        }
        let terms = match metric {
            Metric::Event(_, select) => vec![(*select, 1)],
            Metric::Portable(quantity) => {
                let formula = Formula::measuring(self.cpu.model, *quantity);
                let formula = formula.map_err(|error| error.to_string())?;
                formula.terms().iter().map(|term| (term.select, term.weight)).collect()
            }
        };
        if self.source == Source::Perf {
            for (select, _) in &terms {
                perf::try_event(self.cpu.model, *select).map_err(|error| error.to_string())?;
            }
        }
        Ok(terms.into_iter().map(|(select, weight)| (self.position(select), weight)).collect())
    }

    /// Where the reading of `select` is. It is added if it is new.
    fn position(&mut self, select: EventSelect) -> usize {
        let known = self.events.iter().position(|event| *event == select);
        self.software
            + known.unwrap_or_else(|| {
                self.events.push(select);
                self.events.len() - 1
            })
    }

    pub(super) fn plan(&self) -> io::Result<Plan> {
        Plan::new(&self.cpu, &self.events).map_err(io::Error::other)
    }

    /// The number of its readings.
    pub(crate) fn readings(&self) -> usize {
        let stepped = if self.source == Source::Step { Tally::ZERO.readings().len() } else { 0 };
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
        let weighted = |&(at, weight): &(usize, u8)| {
            count(at, readings[at]).map(|value| value.saturating_mul(weight.into()))
        };
        let sum = |recipe: &Recipe| recipe.iter().map(weighted).reduce(|a, b| a + b);
        self.recipes.iter().map(|recipe| sum(recipe).unwrap_or(Count::Unavailable)).collect()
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
