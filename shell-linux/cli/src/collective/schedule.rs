//! `rondo schedule`.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use rondo_core::schedule::{Collective, Plan};
use rondo_sim::print;

use super::{CallArgs, collective, forcing};
use crate::output::Stdout;
use crate::table::{Format, Table};
use crate::{Result, args};

/// The ranks whose rounds are shown unless `--rank` names some.
const SHOWN_RANKS: u32 = 16;

/// Says which algorithm a collective call gets and why, and shows its rounds
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The collective, such as bcast or MPI_Allreduce
    #[arg(value_parser = collective, required_unless_present = "list")]
    collective: Option<Collective>,
    /// Names the algorithms of the collective, or of all
    #[arg(long, conflicts_with_all = ["svg", "algorithm"])]
    list: bool,
    /// The size of the message or vector, or of one rank's block where there are blocks
    #[arg(long, value_name = "SIZE", default_value = "8", value_parser = args::size)]
    bytes: u64,
    /// Forces an algorithm, as the collective's setting would
    #[arg(long, value_name = "NAME")]
    algorithm: Option<String>,
    /// The ranks whose rounds are shown, such as 0,5 [default: the first 16]
    #[arg(long, value_name = "RANKS", value_delimiter = ',')]
    rank: Vec<u32>,
    /// The most rounds that are shown of a rank
    #[arg(long, value_name = "N", default_value_t = 20)]
    rounds: usize,
    /// Draws all ranks' messages in this file, and prints no rounds
    #[arg(long, value_name = "FILE", conflicts_with_all = ["rank", "rounds"])]
    svg: Option<PathBuf>,
    #[command(flatten)]
    call: CallArgs,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    match args.collective {
        Some(collective) if args.list => list(&[collective]),
        Some(collective) => show(collective, args),
        None => list(Collective::ALL),
    }?;
    Ok(ExitCode::SUCCESS)
}

fn list(collectives: &[Collective]) -> Result<()> {
    let mut table = Table::new(["collective", "setting", "algorithm", "how it works"]);
    for collective in collectives {
        let levels = collective.level_options().into_iter().flatten();
        for options in [collective.options()].into_iter().chain(levels) {
            for algorithm in options.algorithms {
                let setting = options.setting.unwrap_or_default();
                table.push([collective.name(), setting, algorithm.name(), algorithm.summary()]);
            }
        }
    }
    table.print(Format::Table)
}

fn show(collective: Collective, args: Args) -> Result<()> {
    let chosen = args.call.chosen()?;
    let settings = &match &args.algorithm {
        Some(name) => forcing(&chosen, collective, name)?,
        None => chosen.settings().collectives.clone(),
    };
    let case = args.call.case(collective, args.bytes, settings)?;
    let calls = case.calls()?;
    let call = |rank| {
        let last = case.size - 1;
        calls.call(rank).ok_or(format!("--rank: there is no rank {rank}; the last is {last}"))
    };
    let all = args.rank.is_empty();
    let shown = if all { calls.ranks().take(SHOWN_RANKS as usize).collect() } else { args.rank };
    let shown = shown.into_iter().map(call).collect::<std::result::Result<Vec<_>, _>>()?;

    let (out, root) = (&mut Stdout, call(case.root)?);
    write!(out, "{case}\n{}", Plan::explain(&root, settings))?;
    if let Some(path) = args.svg {
        let title = Plan::select(&root, settings).variant(collective).to_string();
        let picture = print::svg(&case, &title, |call| Plan::select(call, settings))?;
        return Ok(fs::write(&path, picture).map_err(|why| format!("{}: {why}", path.display()))?);
    }
    for call in &shown {
        write!(out, "\n{}", print::text(call, Plan::select(call, settings), args.rounds))?;
    }
    if all && case.size > SHOWN_RANKS {
        writeln!(out, "\n{} more ranks follow; --rank shows any", case.size - SHOWN_RANKS)?;
    }
    Ok(())
}
