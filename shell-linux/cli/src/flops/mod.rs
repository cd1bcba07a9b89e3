//! `rondo flops`.

mod convert;
mod measure;
mod stat;
mod weigh;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use rondo::counters::Count;
use rondo_core::pmu::{Model, Quantity};
use serde::Serialize;

use crate::args::SettingsArgs;
use crate::counting::{self, SourceArgs, grouped, marked};
use crate::table::{Format, Table};
use crate::{Result, run};

/// Counts a program's floating-point operations, or works them out from the output of perf stat
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Converts what `perf stat` printed: plain, with -x or with -j. `-` is standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["command", "source", "regions", "precision"])]
    from: Option<PathBuf>,
    /// The CPU on which perf ran, such as broadwell, zen3 or "Xeon E5 v4" [default: one that has its events]
    #[arg(long, value_name = "NAME", value_parser = counting::model, conflicts_with = "command")]
    cpu: Option<&'static Model>,
    /// How long each run took, if the file does not say
    #[arg(long, value_parser = seconds, conflicts_with = "command")]
    seconds: Option<f64>,
    /// Adds up the blocks of a file that has several
    #[arg(long, value_name = "BLOCKS", value_enum, ignore_case = true, conflicts_with = "command")]
    sum: Option<convert::Sum>,
    /// Counts one precision. A PMU has too few counters to tell both apart at once
    #[arg(long, value_enum, ignore_case = true)]
    precision: Option<PrecisionArg>,
    /// Runs an MPI program, and counts the regions that it marks with MPI_Pcontrol
    #[arg(long)]
    regions: bool,
    /// The number of ranks
    #[arg(short = 'n', long, value_name = "N", default_value_t = 1, requires = "regions", value_parser = run::ranks)]
    ranks: u32,
    #[command(flatten)]
    source: SourceArgs,
    /// Prints JSON, and sends the program's output to standard error
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    settings: SettingsArgs,
    /// The program and its arguments
    #[arg(required_unless_present = "from", trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum PrecisionArg {
    Double,
    Single,
}

/// All FLOPs, and those of each precision.
const TOTALS: [Quantity; 3] = [Quantity::Flops, Quantity::FlopsDouble, Quantity::FlopsSingle];

fn seconds(text: &str) -> std::result::Result<f64, &'static str> {
    let seconds =
        text.trim().parse().ok().filter(|seconds: &f64| seconds.is_normal() && *seconds > 0.0);
    seconds.ok_or("write a number of seconds above 0, such as 12.5")
}

/// The answer, however it was reached.
#[derive(Default, Serialize)]
struct FlopsReport {
    cpu: String,
    source: String,
    /// The events of a file, and what became of each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    events: Vec<weigh::WeighedEvent>,
    totals: Vec<FlopTotal>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct FlopTotal {
    /// Its run or rank, or `sum`, if a file has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    run: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    region: Option<String>,
    quantity: String,
    count: Count,
    seconds: Option<f64>,
    /// Thousands of millions a second.
    gflops: Option<f64>,
}

impl FlopTotal {
    fn new(region: Option<&str>, quantity: &str, count: Count, seconds: Option<f64>) -> Self {
        let seconds = seconds.filter(|seconds| *seconds > 0.0);
        let is_flops = TOTALS.iter().any(|total| total.name() == quantity);
        let rate = count.value().zip(seconds).map(|(count, seconds)| count as f64 / seconds / 1e9);
        let (region, quantity) = (region.map(str::to_owned), quantity.to_owned());
        Self { run: None, region, quantity, count, seconds, gflops: rate.filter(|_| is_flops) }
    }
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let (answer, status) = match &args.from {
        Some(file) => {
            (convert::convert(file, args.cpu, args.seconds, args.sum)?, ExitCode::SUCCESS)
        }
        None => counting::diverting(args.json, || measure::measure(&args))?,
    };
    if args.json {
        counting::print_json(&answer)?
    } else {
        answer.print()?
    }
    Ok(status)
}

impl FlopsReport {
    fn print(&self) -> Result<()> {
        println!("CPU: {}. Source: {}.\n", self.cpu, self.source);
        if !self.events.is_empty() {
            weigh::table(&self.events).print(Format::Table)?;
            println!();
        }
        let has_runs = self.totals.iter().any(|total| total.run.is_some());
        let first =
            usize::from(!has_runs && self.totals.iter().all(|total| total.region.is_none()));
        let last = if self.totals.iter().any(|total| total.seconds.is_some()) { 5 } else { 3 };
        let columns =
            [if has_runs { "run" } else { "region" }, "quantity", "count", "seconds", "GFLOPS"];
        let mut table = Table::new(columns[first..last].to_vec()).with_figures(2 - first..);
        for total in &self.totals {
            let cells = [
                total.run.clone().or(total.region.clone()).unwrap_or_default(),
                total.quantity.clone(),
                marked(total.count, grouped),
                total.seconds.map(|seconds| format!("{seconds:.6}")).unwrap_or_default(),
                total
                    .gflops
                    .map(|rate| marked(total.count, |_| format!("{rate:.3}")))
                    .unwrap_or_default(),
            ];
            table.push(cells[first..last].to_vec());
        }
        table.print(Format::Table)?;
        counting::print_notes(&self.notes);
        Ok(())
    }
}
