//! `rondo event list`.

use rondo_core::pmu::{CoreKind, Formula, Group, Quantity};
use serde_json::json;

use super::{CpuArgs, for_perf, hex, meaning};
use crate::table::{Format, Table};
use crate::{Result, counting};

/// Prints a CPU's events, and the groups that have one name on every CPU
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    cpu: CpuArgs,
}

pub(super) fn run(args: &Args, json: bool) -> Result<()> {
    let subject = args.cpu.subject(|_| true);
    let model = subject.cpu.model;
    let mut events = Table::new(["event", "code", "umask", "perf", "counters", "counts"]);
    for event in model.events() {
        events.push([
            Some(event.name.to_owned()),
            Some(hex(event.code)),
            Some(hex(event.umask)),
            for_perf(model, event.select()),
            Some(event.allowed.to_string()),
            Some(meaning(model, event.select())),
        ]);
    }
    let mut groups = Table::new(["group", "counts"]);
    for group in Group::ALL {
        let names: Vec<_> = group.quantities.iter().map(|quantity| quantity.name()).collect();
        groups.push([group.name, &names.join(",")]);
    }
    let flops = Quantity::Flops;
    let refusal = Formula::measuring(model, flops).err().map(|why| why.to_string());
    let mut notes: Vec<_> =
        refusal.into_iter().chain(model.caveat(flops).map(Into::into)).collect();
    let mut kinds = CoreKind::ALL.iter().map(|kind| subject.cpu.of_kind(*kind).model);
    notes.extend(kinds.find(|other| *other != model).map(|other| {
        format!("the other cores of this CPU have their own events: --cpu {}", other.name)
    }));
    if json {
        let cpu = subject.json();
        return counting::print_json(
            json!({ "cpu": cpu, "events": events, "groups": groups, "notes": notes }),
        );
    }
    subject.print();
    events.print(Format::Table)?;
    println!();
    groups.print(Format::Table)?;
    counting::print_notes(&notes);
    Ok(())
}
