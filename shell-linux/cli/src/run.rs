//! `rondo run`.

use std::ffi::OsString;
use std::process::ExitCode;

use rondo::job::{Launch, Program};
use rondo::settings::Source;

use crate::Result;
use crate::args::SettingsArgs;

/// Runs an MPI program on this machine
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The number of ranks
    #[arg(short = 'n', long, value_name = "N", default_value_t = 1)]
    ranks: u32,
    /// Puts the rank in front of each line of output
    #[arg(short, long)]
    label: bool,
    /// Prints what each rank is doing and ends the job after this long: 90, 500ms, 10m, 2h
    #[arg(long, value_name = "TIME")]
    timeout: Option<String>,
    #[command(flatten)]
    settings: SettingsArgs,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let mut chosen = args.settings.load()?;
    let options =
        [("label_output", args.label.then_some("on")), ("timeout", args.timeout.as_deref())];
    for (name, value) in options {
        value.map_or(Ok(()), |value| chosen.set(name, value, Source::CommandLine))?;
    }
    let program = Program::new(args.ranks, &args.command[0]).args(&args.command[1..]);
    Ok(Launch::new(chosen.settings().clone()).program(program).run()?.report())
}
