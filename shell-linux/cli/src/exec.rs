//! `rondo exec`.

use std::convert::Infallible;
use std::ffi::OsString;
use std::fs::File;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use rondo::job::JobError;

use crate::launch::{App, handover};
use crate::{Result, prefix};

/// Runs one rank on Rondo under another launcher, as in: srun --mpi=pmi2 rondo exec ./program
#[derive(clap::Args)]
#[group(id = "exec")]
pub(crate) struct Args {
    /// The arguments describe a job that `rondo run` has handed to that launcher
    #[arg(long, hide = true)]
    handed_over: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    #[arg(value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

pub(crate) fn run(Args { handed_over, command }: Args) -> Result<ExitCode> {
    if handed_over {
        return handover::become_rank(&command);
    }
    match become_app(&App { command, ..App::default() }, [None, None])? {}
}

/// Replaces this process with a program that loads Rondo, and that may print to files.
pub(crate) fn become_app(app: &App, [output, errors]: [Option<File>; 2]) -> Result<Infallible> {
    let program = app.program();
    let file = program.locate()?;
    let mut command = Command::new(&file);
    command.arg0(&app.command[0]).args(&app.command[1..]).envs(app.variables.iter().cloned());
    command.envs(prefix::environment(&file, |name| program.variable(name))?);
    if let Some(directory) = &app.directory {
        command.current_dir(directory);
    }
    if let Some(output) = output {
        command.stdout(output);
    }
    if let Some(errors) = errors {
        command.stderr(errors);
    }
    let error = command.exec();
    Err(JobError::new(format!("cannot run {}: {error}", file.display())).with_status(126).into())
}
