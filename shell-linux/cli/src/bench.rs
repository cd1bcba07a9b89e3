//! `rondo bench`. The command launches itself, and the copies that are ranks do the measuring.

use std::env;
use std::ffi::OsString;
use std::process::ExitCode;

use clap::ValueEnum;
use rondo::job::Program;
use rondo_loops::{Bench, BenchCase};
use serde_json::Value;

use crate::args::{self, SettingsArgs};
use crate::table::{FormatArgs, Table};
use crate::{Result, run};

/// The most bytes in one rank's buffer. Larger cases are left out, with a note.
const LARGEST_BUFFER: u64 = 1 << 30;

/// Measures latency, bandwidth and the times of collectives on this machine
#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to measure [default: everything]
    #[arg(value_enum, ignore_case = true)]
    cases: Vec<BenchCase>,
    /// The number of ranks. Ping-pong and stream use the first two, while the others sleep
    #[arg(short = 'n', long, value_name = "N", default_value_t = 2, value_parser = run::ranks)]
    ranks: u32,
    /// The bytes in each message, or in each rank's block. Rounded up to a multiple of 8
    #[arg(long, value_delimiter = ',', value_parser = size, default_value = "8,256,4K,32K,256K,4M")]
    sizes: Vec<u64>,
    /// Uses buffers that all ranks have mapped, as those from MPI_Alloc_mem are
    #[arg(long)]
    node_buffers: bool,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    settings: SettingsArgs,
    /// This process is one of the ranks
    #[arg(long, hide = true)]
    as_rank: bool,
}

fn size(text: &str) -> std::result::Result<u64, &'static str> {
    let bytes = args::size(text)?;
    (bytes <= LARGEST_BUFFER).then(|| bytes.next_multiple_of(8)).ok_or("the largest size is 1G")
}

pub(crate) fn check_ranks(ranks: u32) -> Result<()> {
    if ranks < 2 { Err("a benchmark needs at least 2 ranks".into()) } else { Ok(()) }
}

/// The ranks of a benchmark with these arguments.
pub(crate) fn program(
    ranks: u32,
    arguments: impl IntoIterator<Item: Into<OsString>>,
) -> Result<Program> {
    Ok(Program::new(ranks, env::current_exe()?)
        .args(["bench", "--as-rank"])
        .args(arguments.into_iter().map(Into::<OsString>::into)))
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    if args.as_rank {
        return measure(&args);
    }
    check_ranks(args.ranks)?;
    let launch = rondo::job::Launch::new(args.settings.load()?.settings().clone());
    Ok(launch.program(program(args.ranks, env::args_os().skip(2))?).run()?.report())
}

fn measure(args: &Args) -> Result<ExitCode> {
    let world = rondo::init()?;
    let mut table = Table::new(["case", "ranks", "bytes", "microseconds", "MB/s", "hop_ns"]);
    for &case in if args.cases.is_empty() { BenchCase::value_variants() } else { &args.cases } {
        for &bytes in if case == BenchCase::Barrier { &[0][..] } else { &args.sizes } {
            if bytes * case.blocks(world.size()) > LARGEST_BUFFER {
                if world.rank() == 0 {
                    eprintln!(
                        "rondo: {case} of {bytes} bytes needs a buffer of more than 1G, and is left out"
                    );
                }
                continue;
            }
            let mut bench = Bench::new(&world, case, bytes, args.node_buffers);
            let sample = rondo_loops::median(&world, &mut bench)?;
            let round = |value: f64, scale: f64| Value::from((value * scale).round() / scale);
            let rate = (bytes != 0).then(|| round(bytes as f64 / sample.seconds / 1e6, 10.0));
            let (name, ranks) = (case.to_string().into(), world.size().into());
            let hop = sample.hop.map(|hop| (hop * 1e9).round() as u64);
            table.push([
                name,
                ranks,
                bytes.into(),
                round(sample.seconds * 1e6, 1e3),
                rate.into(),
                hop.into(),
            ]);
        }
    }
    if world.rank() == 0 {
        table.print(args.format.format)?;
    }
    Ok(ExitCode::SUCCESS)
}
