//! `rondo run`.

use std::ffi::OsString;
use std::process::ExitCode;

use rondo::job::{JobOutcome, Launch, Program};
use rondo::settings::{Chosen, SettingSource};

use crate::args::SettingsArgs;
use crate::{Result, prefix};

/// What `--check` stands for.
pub(crate) const CHECK: [(&str, &str); 4] = [
    ("synchronous_sends", "on"),
    ("check_collectives", "on"),
    ("check_types", "on"),
    ("send_empty_blocks", "on"),
];

/// Runs an MPI program on this machine
#[derive(clap::Args)]
#[group(id = "run")]
pub(crate) struct Args {
    /// The number of ranks
    #[arg(short = 'n', long, visible_alias = "np", value_name = "N", default_value_t = 1)]
    #[arg(allow_negative_numbers = true, value_parser = ranks)]
    ranks: u32,
    /// Puts the rank in front of each line of output
    #[arg(short, long)]
    label: bool,
    /// Makes every standard send synchronous, and compares collective calls and type signatures
    #[arg(long)]
    check: bool,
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
    Ok(args.launch(&[])?.report())
}

impl Args {
    /// Runs the job, with `extra` settings on top of those that the user gave.
    pub fn launch(&self, extra: &[(&str, &str)]) -> Result<JobOutcome> {
        let mut chosen = self.settings.load()?;
        let options = (self.label.then_some(("label_output", "on")).into_iter())
            .chain(self.timeout.as_deref().map(|limit| ("timeout", limit)))
            .chain(CHECK.into_iter().filter(|_| self.check));
        for (name, value) in options.chain(extra.iter().copied()) {
            chosen.set(name, value, SettingSource::CommandLine)?;
        }
        launch(&chosen, vec![Program::new(self.ranks, &self.command[0]).args(&self.command[1..])])
    }
}

/// Reads a number of ranks. The launcher checks it against its limit.
pub(crate) fn ranks(text: &str) -> std::result::Result<u32, String> {
    let advice = "the number of ranks is a whole number from 1 to the setting max_ranks";
    text.parse().ok().filter(|ranks| *ranks > 0).ok_or(advice.into())
}

/// Runs programs as one job, so that each loads Rondo whichever MPI it was built against.
pub(crate) fn launch(chosen: &Chosen, programs: Vec<Program>) -> Result<JobOutcome> {
    let mut launch = Launch::new(chosen.settings().clone());
    for mut program in programs {
        let file = program.locate()?;
        // The launcher takes an outer one's descriptor away from the ranks.
        let inherited = |name: &str| program.variable(name).filter(|_| name != "PMI_FD");
        let variables = prefix::environment(&file, inherited);
        // A Rust program has Rondo built in, so the job may well work.
        let warn =
            |error: &_| eprintln!("rondo: warning: only Rust programs will use Rondo: {error}");
        for (name, value) in variables.inspect_err(warn).unwrap_or_default() {
            program = program.env(name, value);
        }
        launch = launch.program(program);
    }
    Ok(launch.run()?)
}
