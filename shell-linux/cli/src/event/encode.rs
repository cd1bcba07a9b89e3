//! `rondo event encode`.

use rondo::counters::Metric;
use rondo_core::pmu::{Counter, EventSelect, Formula, Model, Plan, Quantity, Write};
use serde_json::json;

use super::{CpuArgs, for_perf, hex, meaning, own_event};
use crate::table::{Format, Table};
use crate::{Result, counting};

/// Gives each event its word and a counter, and lists the register writes that start them
#[derive(clap::Args)]
pub(super) struct Args {
    /// Events, such as fp_arith_inst_retired.scalar:u or r10c7, or groups, such as FLOPS_DP
    #[arg(required = true, value_name = "NAME")]
    names: Vec<String>,
    #[command(flatten)]
    cpu: CpuArgs,
}

pub(super) fn run(args: &Args, json: bool) -> Result<()> {
    let list = args.names.join(",");
    let subject = args.cpu.subject(|model| metrics(&list, model).is_ok());
    let model = subject.cpu.model;
    let (selects, mut notes) = selects(&metrics(&list, model)?, model)?;
    let plan = Plan::new(&subject.cpu, &selects)?;

    let mut events = Table::new([
        "event",
        "word",
        "perf",
        "round",
        "counter",
        "select_msr",
        "count_msr",
        "rdpmc",
        "counts",
    ]);
    for slot in plan.slots() {
        let is_general = matches!(slot.counter, Counter::General(_));
        events.push([
            json!(model.event(slot.select).map_or("unlisted", |event| event.name)),
            json!(is_general.then(|| slot.select.to_string())),
            json!(for_perf(model, slot.select)),
            json!(slot.round),
            json!(slot.counter.to_string()),
            json!(hex(slot.counter.select_msr(model.vendor()))),
            json!(hex(slot.counter.count_msr(model.vendor()))),
            json!(hex(slot.counter.rdpmc_selector())),
            json!(meaning(model, slot.select)),
        ]);
    }
    let mut writes = Table::new(["round", "msr", "value", "purpose"]);
    for round in 0..plan.rounds() {
        for write in plan.writes(round) {
            let purpose = purpose(model, write);
            writes.push([
                json!(round),
                json!(hex(write.msr)),
                json!(hex(write.value)),
                json!(purpose),
            ]);
        }
    }
    if plan.rounds() > 1 {
        notes.push(format!(
            "the events do not fit at once, and take turns in {} rounds",
            plan.rounds()
        ));
    }
    if json {
        let cpu = subject.json();
        return counting::print_json(
            json!({ "cpu": cpu, "events": events, "writes": writes, "notes": notes }),
        );
    }
    subject.print();
    events.print(Format::Table)?;
    println!("\nWrite these registers in order, on each hardware thread:\n");
    writes.print(Format::Table)?;
    counting::print_notes(&notes);
    Ok(())
}

/// Reads `list`, whose events must all be for one kind of core, because a plan is.
fn metrics(list: &str, model: &'static Model) -> Result<Vec<Metric>> {
    let metrics = Metric::parse_list(list, model)?;
    for metric in &metrics {
        if let Metric::Event(text, _) = metric {
            own_event(text, model)?;
        }
    }
    Ok(metrics)
}

/// The distinct events behind `metrics`, and what there is to say about them.
fn selects(metrics: &[Metric], model: &'static Model) -> Result<(Vec<EventSelect>, Vec<String>)> {
    let (mut selects, mut notes) = (Vec::new(), Vec::new());
    for metric in metrics {
        let (found, quantity) = match metric {
            Metric::Event(_, select) => {
                (vec![*select], model.weigh(*select).ok().map(|_| Quantity::Flops))
            }
            Metric::Portable(quantity) => match Formula::measuring(model, *quantity) {
                Ok(formula) => {
                    (formula.terms().iter().map(|term| term.select).collect(), Some(*quantity))
                }
                // A group stands in for the precision that it cannot have with the sum of all.
                Err(error)
                    if quantity.precision().is_some()
                        && !metrics.contains(&Metric::Portable(Quantity::Flops)) =>
                {
                    return Err(error.into());
                }
                Err(error) => {
                    notes.push(error.to_string());
                    continue;
                }
            },
        };
        let caveat = quantity.and_then(|quantity| model.caveat(quantity)).map(str::to_owned);
        notes.extend(caveat.filter(|caveat| !notes.contains(caveat)));
        for select in found {
            if !selects.contains(&select) {
                selects.push(select);
            }
        }
    }
    if selects.is_empty() { Err(notes.join("; ").into()) } else { Ok((selects, notes)) }
}

fn purpose(model: &Model, write: Write) -> String {
    let verb = if write.value == 0 { "stop" } else { "start" };
    match Counter::from_msr(write.msr) {
        Some((vendor, counter)) if write.msr == counter.count_msr(vendor) => {
            format!("clear {counter}")
        }
        Some((_, counter)) if write.value == EventSelect::MERGE.0 => format!("Merge on {counter}"),
        Some((_, counter)) => format!("{verb} {counter}"),
        None if write.msr == model.vendor().global_control() => {
            format!("{verb} all: the global enable")
        }
        None => format!("{verb} the fixed counters"),
    }
}
