//! `rondo profile --sweep`: a send and its receive at every size, timed in one run and counted in
//! another.

use std::process::ExitCode;

use rondo::counters::{Count, Setup};
use rondo::profile::stored::{Phases, Region};
use rondo::settings::{self, Chosen};
use rondo_core::pmu::Source;
use rondo_core::settings::Settings;
use rondo_loops::sweep::region_prefix;
use serde_json::{Map, Value, json};

use super::html::Page;
use super::knees::{self, Knee};
use super::ranks::{JobProfile, Measure, Split};
use super::workload::{self, CALLS};
use super::{plot, record};
use crate::Result;
use crate::counting::{self, with_unit};
use crate::table::{Format, Table};

/// What the sweep changes, unless the user has chosen a value.
const DEFAULTS: [(&str, &str); 4] = [
    // The plot of the copy's time starts at one byte.
    ("time_inline_copies", "on"),
    // A receiver that goes to sleep first posts a request, which is protocol work.
    ("sleep_after", "60000000"),
    // All the copies of a message of two fragments are then stepped.
    ("step_loop_limit", "10000"),
    // That is the protocol work of a few hundred fragments, and the others are like them.
    ("step_limit", "100000"),
];

/// One measure's cost of each of the [`CALLS`], at each size.
struct Series {
    /// The name of its column, unless it is time.
    column: Option<String>,
    points: [Vec<(u64, Split)>; 2],
}

impl Series {
    fn measure(&self) -> Measure<'_> {
        self.column.as_deref().map_or(Measure::Time, Measure::Column)
    }
}

pub(super) struct Sweep {
    cpu: &'static str,
    source: Source,
    settings: Settings,
    knees: Vec<Knee>,
    series: Vec<Series>,
    notes: Vec<String>,
}

impl Sweep {
    pub fn run(
        mut chosen: Chosen,
        setup: &Setup,
        events: &str,
        workload: &workload::Args,
    ) -> Result<Self> {
        DEFAULTS.into_iter().try_for_each(|default| set_default(&mut chosen, default))?;
        let settings = chosen.settings().clone();
        let knees = knees::find(&settings, workload.largest());
        let sizes = workload.sizes(&knees);
        let pass = |source, events| -> Result<JobProfile> {
            let mut chosen = chosen.clone();
            if source == Source::Step {
                // The distance to a peer is timed, so under stepping every peer would look far.
                set_default(&mut chosen, ("far_latency", "never"))?;
                // What a receiver takes piece by piece depends on when it looks.
                set_default(&mut chosen, ("piece_size", "off"))?;
            }
            let (profile, status) =
                record(chosen, workload.program(&sizes)?, Some(source), events)?;
            if status == ExitCode::SUCCESS {
                Ok(profile)
            } else {
                Err("the sweep did not finish".into())
            }
        };
        let points = |profile: &JobProfile, measure: Measure| {
            [0, 1].map(|rank| {
                sizes
                    .iter()
                    .map(|&bytes| (bytes, per_call(profile, rank, bytes, measure)))
                    .collect()
            })
        };

        let mut series =
            vec![Series { column: None, points: points(&pass(Source::Time, "")?, Measure::Time) }];
        let counted: Vec<_> =
            setup.columns.iter().filter(|column| column.unavailable.is_none()).collect();
        if !counted.is_empty() {
            if setup.source == Source::Step {
                eprintln!("rondo: stepping through {} sizes, which is slow", sizes.len());
            }
            let profile = pass(setup.source, events)?;
            series.extend(counted.iter().map(|column| Series {
                column: Some(column.name.clone()),
                points: points(&profile, Measure::Column(&column.name)),
            }));
        }
        let mut notes = counting::column_notes(&setup.columns);
        let counts = series
            .iter()
            .flat_map(|series| series.points.iter().flatten())
            .flat_map(|(_, split)| *split);
        notes.extend(counting::legend(setup.source.name(), counts));
        Ok(Self {
            cpu: setup.cpu.model.cpu_title(),
            source: setup.source,
            settings,
            knees,
            series,
            notes,
        })
    }

    fn headline(&self) -> String {
        format!(
            "CPU: {}. Source: {}. Times are from a run that counts nothing.",
            self.cpu,
            self.source.name()
        )
    }

    /// Its first column has the given name, and each knee's size as `show` gives it.
    fn knees_by(&self, column: &str, show: impl Fn(u64) -> Value) -> Table {
        let mut table = Table::new([column, "setting", "value", "change"]).with_figures(..1);
        for knee in &self.knees {
            let value =
                Settings::find(knee.setting).map(|row| row.value(&self.settings).to_string());
            table.push([show(knee.bytes), json!(knee.setting), json!(value), json!(knee.change)]);
        }
        table
    }

    fn knee_table(&self) -> Table {
        self.knees_by("from", |bytes| with_unit(bytes).into())
    }

    /// A send has no reduction and no file, so those phases are left out.
    fn table(&self, series: &Series) -> Table {
        const SHOWN: [usize; 3] = [0, 1, 3];
        let names = CALLS
            .iter()
            .flat_map(|call| SHOWN.map(|phase| format!("{call} {}", Phases::NAMES[phase])));
        let columns = ["size".to_owned()].into_iter().chain(names).chain(["knee".to_owned()]);
        let (mut table, mut below) = (Table::new(columns).with_figures(..7), 0);
        for ((bytes, send), (_, receive)) in series.points[0].iter().zip(&series.points[1]) {
            let counts = [send, receive]
                .into_iter()
                .flat_map(|split| SHOWN.map(|phase| series.measure().show(split[phase])));
            let passed = self
                .knees
                .iter()
                .filter(|knee| below > 0 && (below + 1..=*bytes).contains(&knee.bytes));
            let passed = passed.map(|knee| knee.setting).collect::<Vec<_>>().join(", ");
            table.push([with_unit(*bytes)].into_iter().chain(counts).chain([passed]));
            below = *bytes;
        }
        table
    }

    /// Prints branches if they were counted, and else the last measure.
    pub fn print(&self) -> Result<()> {
        let branches =
            self.series.iter().find(|series| series.column.as_deref() == Some("branches"));
        let series = branches.unwrap_or(&self.series[self.series.len() - 1]);
        println!("{}\n\nThe {} of one call:", self.headline(), series.measure().name());
        self.table(series).print(Format::Table)?;
        println!();
        self.knee_table().print(Format::Table)?;
        counting::print_notes(&self.notes);
        Ok(())
    }

    pub fn json(&self) -> Value {
        let point = |(bytes, split): &(u64, Split)| {
            let phases =
                Phases::NAMES.into_iter().zip(split).map(|(name, count)| (name, json!(count)));
            Value::from_iter(phases.chain([("bytes", json!(bytes))]))
        };
        let calls = |series: &Series| {
            let points =
                series.points.iter().map(|points| Value::from_iter(points.iter().map(point)));
            (series.measure().name().to_owned(), Value::from_iter(CALLS.into_iter().zip(points)))
        };
        json!({
            "cpu": self.cpu, "source": self.source.name(), "notes": self.notes,
            "knees": self.knees_by("from_bytes", Value::from),
            "per_call": self.series.iter().map(calls).collect::<Map<_, _>>(),
        })
    }

    pub fn page(&self) -> Result<String> {
        let mut page = Page::new("A send and its receive, by size", &self.headline(), &self.notes);
        page.table(&self.knee_table());
        for series in &self.series {
            page.text("h2", series.measure().name());
            page.key(Phases::NAMES.len() - 1);
            for (call, points) in CALLS.into_iter().zip(&series.points) {
                plot::by_size(&mut page, call, series.measure(), points, &self.knees)?;
            }
            page.folded("The figures", |page| page.table(&self.table(series)));
        }
        page.text("p", plot::MARKS);
        Ok(page.finish())
    }
}

fn set_default(chosen: &mut Chosen, (name, value): (&str, &str)) -> Result<()> {
    if Settings::find(name)
        .is_some_and(|row| *chosen.source(row) == settings::SettingSource::Default)
    {
        chosen.set(name, value, settings::SettingSource::CommandLine)?;
    }
    Ok(())
}

/// The cost of `rank`'s call at one size. Each phase is the median over the batches, or the least
/// if they were stepped. That drops interruptions and the odd call that has to look for space.
fn per_call(profile: &JobProfile, rank: usize, bytes: u64, measure: Measure) -> Split {
    let (stored, prefix) = (&profile.ranks[rank], region_prefix(bytes));
    let mean = |region: &Region| {
        let call = region.calls.iter().find(|call| call.name == CALLS[rank])?;
        Some(
            measure
                .split(stored, call)
                .map(|count| count.map(|sum| (sum + call.calls / 2) / call.calls)),
        )
    };
    let mut batches: Vec<_> = stored
        .regions
        .iter()
        .filter(|region| region.name.starts_with(&prefix))
        .filter_map(mean)
        .collect();
    let typical = if stored.source == Source::Step.name() { 0 } else { batches.len() / 2 };
    std::array::from_fn(|phase| {
        batches.sort_by_key(|split| split[phase].value());
        batches.get(typical).map_or(Count::Unavailable, |split| split[phase])
    })
}
