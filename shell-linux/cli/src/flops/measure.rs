//! Counting the FLOPs of a whole program, or of the regions that it marks.

use std::collections::BTreeMap;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode};

use rondo::counters::{Count, Metric, Setup};
use rondo::job::Program;
use rondo::settings::Chosen;
use rondo_core::pmu::{Quantity, Source};

use super::{Args, FlopTotal, FlopsReport, PrecisionArg, TOTALS};
use crate::counting::{self, grouped};
use crate::{Result, profile};

pub(super) fn measure(args: &Args) -> Result<(FlopsReport, ExitCode)> {
    let chosen = args.source.applied_to(args.settings.load()?)?;
    let program = Program::new(args.ranks, &args.command[0]).args(&args.command[1..]);
    let file = program.locate()?;
    let (setup, mut notes) = choose(chosen.settings().profile.profile_source, args.precision)?;
    notes.extend(counting::column_notes(&setup.columns));
    let (totals, status) = if args.regions {
        regions(&setup, chosen, program, &mut notes)?
    } else {
        let mut command = Command::new(file);
        command.arg0(&args.command[0]).args(&args.command[1..]);
        whole(&setup, command, chosen.settings().profile.step_limit.into(), &mut notes)?
    };
    let (cpu, source) = (setup.cpu.model.cpu_title().to_owned(), setup.source.name().to_owned());
    Ok((FlopsReport { cpu, source, totals, notes, ..FlopsReport::default() }, status))
}

/// The source that was asked for, or else perf if it can count FLOPs here, or else stepping.
fn choose(asked: Option<Source>, precision: Option<PrecisionArg>) -> Result<(Setup, Vec<String>)> {
    let quantity = match precision {
        None => Quantity::Flops,
        Some(PrecisionArg::Double) => Quantity::FlopsDouble,
        Some(PrecisionArg::Single) => Quantity::FlopsSingle,
    };
    let mut notes = Vec::new();
    if asked != Some(Source::Step) {
        let source = asked.unwrap_or(Source::Perf);
        let reason = match Setup::new(Some(source), source, &[Metric::Portable(quantity)]) {
            Err(error) => error.to_string(),
            Ok(setup) => match setup.columns[0].unavailable.clone() {
                Some(reason) => reason,
                None => return Ok((setup, notes)),
            },
        };
        if asked.is_some() {
            return Err(reason.into());
        }
        notes.push(format!("stepping was chosen, which is exact but gives no rate. {reason}"));
    }
    let quantities = TOTALS.into_iter().filter(|total| precision.is_none() || *total == quantity);
    let metrics: Vec<_> =
        quantities.chain([Quantity::Instructions]).map(Metric::Portable).collect();
    Ok((Setup::new(Some(Source::Step), Source::Step, &metrics)?, notes))
}

fn whole(
    setup: &Setup,
    command: Command,
    limit: u64,
    notes: &mut Vec<String>,
) -> Result<(Vec<FlopTotal>, ExitCode)> {
    let name = command.get_program().display().to_string();
    if setup.source == Source::Step {
        eprintln!("rondo: stepping through up to {} instructions, which is slow", grouped(limit));
    }
    let measured =
        setup.measure(command, limit).map_err(|error| format!("cannot count {name}: {error}"))?;
    let is_partial = measured.counts.iter().any(|count| !matches!(count, Count::Exact(_)));
    match setup.source {
        Source::Step if is_partial => notes.push(format!(
            ">= and n/a mean that the program ran on uncounted after {} instructions; raise \
             step_limit, or mark a short region and use --regions",
            grouped(limit)
        )),
        source => notes.extend(counting::legend(source.name(), measured.counts.iter().copied())),
    }
    if setup.source == Source::Msr {
        notes.push("msr counts all that ran on the allowed CPUs, other programs included".into());
    }
    let status = measured.status;
    if !status.success() {
        notes.push(format!("the program failed ({status}), and these are its counts until then"));
    }
    let counts = setup.columns.iter().zip(measured.counts);
    let totals =
        counts.map(|(column, count)| FlopTotal::new(None, &column.name, count, measured.seconds));
    let code = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1);
    Ok((totals.collect(), ExitCode::from(code as u8)))
}

/// Sums each region's own work and its MPI calls over the ranks. Its time is the slowest rank's.
fn regions(
    setup: &Setup,
    chosen: Chosen,
    program: Program,
    notes: &mut Vec<String>,
) -> Result<(Vec<FlopTotal>, ExitCode)> {
    let mut names: Vec<_> = setup.columns.iter().map(|column| &*column.name).collect();
    names.retain(|name| *name != Quantity::Instructions.name());
    let (profile, status) = profile::record(chosen, program, Some(setup.source), &names.join(","))?;
    let mut sums = BTreeMap::<_, (Count, Option<u64>)>::new();
    let nothing =
        if profile.missing_ranks().is_some() { Count::AtLeast(0) } else { Count::Exact(0) };
    for rank in &profile.ranks {
        for region in rank.regions.iter().filter(|region| !region.name.is_empty()) {
            let phases = || region.calls.iter().flat_map(|call| call.phases.each()).flatten();
            let nanos =
                phases().chain([&region.program]).map(|cost| cost.nanos).sum::<Option<u64>>();
            // Only reductions do arithmetic, so a wait that was not all stepped hides none.
            let costs =
                || region.calls.iter().map(|call| &call.phases.reduction).chain([&region.program]);
            for (at, name) in names.iter().enumerate() {
                let count = costs().map(|cost| profile::Measure::Column(name).of(rank, cost)).sum();
                let sum = sums.entry((&region.name, at)).or_insert((nothing, None));
                *sum = (sum.0 + count, sum.1.max(nanos));
            }
        }
    }
    if sums.is_empty() {
        return Err(
            "the program marked no region: call MPI_Pcontrol(1) before the part to count and \
                    MPI_Pcontrol(0) after it, or use rondo::profile::region"
                .into(),
        );
    }
    notes.extend(profile.missing_ranks());
    notes.extend(counting::legend(setup.source.name(), sums.values().map(|(count, _)| *count)));
    let total = |((region, at), (count, nanos)): ((&String, usize), (Count, Option<u64>))| {
        FlopTotal::new(Some(region), names[at], count, nanos.map(|nanos| nanos as f64 / 1e9))
    };
    Ok((sums.into_iter().map(total).collect(), status))
}
