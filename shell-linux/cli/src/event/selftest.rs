//! `rondo event selftest`.

use std::process::ExitCode;

use rondo::counters::kernels::{KERNELS, KnownLoop, UNIT};
use rondo::counters::{Count, Metric, Setup};
use rondo::settings::Chosen;
use rondo_core::pmu::{CoreKind, Cpu, Quantity, Source};
use serde_json::json;

use crate::Result;
use crate::counting::{self, SourceArgs};
use crate::table::{Format, Table};

const QUANTITIES: [Quantity; 5] = {
    use Quantity::*;
    [Instructions, Branches, Flops, FlopsDouble, FlopsSingle]
};

/// Counts loops whose instructions, branches and FLOPs are known, with perf and by stepping
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    source: SourceArgs,
}

pub(super) fn run(args: &Args, json: bool) -> Result<ExitCode> {
    let asked = args.source.applied_to(Chosen::load(None)?)?.settings().profile.profile_source;
    let mut table =
        Table::new(["source", "kernel", "elements", "quantity", "expected", "counted", "verdict"]);
    let (mut notes, mut checked, mut wrong) = (Vec::new(), 0, 0);
    for source in asked.map_or(vec![Source::Perf, Source::Step], |source| vec![source]) {
        // One quantity at a time, so that its events need not take turns.
        let setup = |quantity| Setup::new(Some(source), source, &[Metric::Portable(quantity)]);
        let setups = match QUANTITIES.into_iter().map(setup).collect::<std::io::Result<Vec<_>>>() {
            Ok(setups) => setups,
            Err(error) if asked.is_none() => {
                notes.push(format!("not checked: {error}"));
                continue;
            }
            Err(error) => return Err(error.into()),
        };
        notes.extend(counting::column_notes(setups.iter().flat_map(|setup| &setup.columns)));
        for kernel in KERNELS {
            let trials = setups.iter().zip(QUANTITIES);
            for (setup, quantity) in
                trials.filter(|(setup, _)| setup.columns[0].unavailable.is_none())
            {
                let Some(trial) = Trial::run(setup, kernel, quantity)? else {
                    let note = format!("not checked: this CPU cannot run {}", kernel.name);
                    notes.extend(Some(note).filter(|note| !notes.contains(note)));
                    continue;
                };
                (checked, wrong) = (checked + 1, wrong + u32::from(!trial.agrees));
                table.push([
                    json!(source.name()),
                    json!(kernel.name),
                    json!(trial.elements),
                    json!(quantity.name()),
                    json!(trial.expected),
                    json!(trial.counted),
                    json!(if trial.agrees { "ok" } else { "WRONG" }),
                ]);
            }
        }
    }
    if checked == 0 {
        return Err(format!("nothing could be counted: {}", notes.join("; ")).into());
    }
    let model = Cpu::host().of_kind(CoreKind::Performance).model;
    if json {
        counting::print_json(
            json!({ "cpu": model.name, "checks": table, "wrong": wrong, "notes": notes }),
        )?;
    } else {
        table.print(Format::Table)?;
        println!("\n{} of {checked} counts are right on {}", checked - wrong, model.cpu_title());
        counting::print_notes(&notes);
    }
    Ok(if wrong == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// What a kernel's loop adds to a count when it is given more elements.
struct Trial {
    elements: u64,
    expected: u64,
    counted: Option<i64>,
    agrees: bool,
}

impl Trial {
    /// Takes the difference of two lengths, which leaves out all that surrounds the loop.
    fn run(setup: &Setup, kernel: &KnownLoop, quantity: Quantity) -> Result<Option<Self>> {
        let is_exact = setup.source == Source::Step;
        // The vectors fit the first cache, so that Sandy Bridge has no reason to reissue.
        let (units, times) = if is_exact { (4, 1) } else { (32, 20_000) };
        let (Some(mut short), Some(mut long), Some(per_unit)) =
            (kernel.work(units, times), kernel.work(2 * units, times), kernel.per_unit(quantity))
        else {
            return Ok(None);
        };
        let [short, long]: [Count; 2] = [setup.count(&mut short)?[0], setup.count(&mut long)?[0]];
        let counted =
            long.value().zip(short.value()).map(|(long, short)| long as i64 - short as i64);
        let (elements, expected) = (units * times * UNIT, units * times * per_unit);
        // A PMU counts a little more at each interrupt.
        let tolerance = if is_exact { 0 } else { expected.max(units * times) / 100 };
        let agrees = counted.is_some_and(|counted| counted.abs_diff(expected as i64) <= tolerance);
        Ok(Some(Self { elements, expected, counted, agrees }))
    }
}
