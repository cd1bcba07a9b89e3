//! `rondo completions`.

use std::io::Write;
use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;

use crate::output::Stdout;
use crate::{Command, Result};

/// Prints the script with which a shell completes this command: source <(rondo completions bash)
#[derive(clap::Args)]
#[group(id = "completions")]
pub(crate) struct Args {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Command::command(), "rondo", &mut script);
    Stdout.write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
