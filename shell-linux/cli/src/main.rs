//! The `rondo` command. A subcommand is a module with a `clap::Args` struct called `Args`, and a
//! function `run(Args) -> Result<ExitCode>`.

#[macro_use]
mod output;

mod args;
mod bench;
mod collective;
mod completions;
mod counting;
mod dims;
mod event;
mod exec;
mod flops;
mod info;
mod launch;
mod mpiexec;
mod prefix;
mod profile;
mod run;
mod shell_env;
mod table;
mod tune;

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, FromArgMatches, Parser};
use rondo::job::JobError;

use collective::{schedule, simulate, verify};

/// The outcome of a subcommand. `main` prints an error as one sentence after `rondo:`.
type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

macro_rules! subcommands {
    ($($name:ident => $module:ident,)*) => {
        /// Launches, measures and explains MPI programs.
        #[derive(Parser)]
        #[command(name = "rondo", version)]
        enum Command {
            $($name($module::Args),)*
        }

        impl Command {
            fn run(self) -> Result<ExitCode> {
                match self {
                    $(Self::$name(args) => $module::run(args),)*
                }
            }
        }
    };
}

subcommands! {
    Dims => dims,
    Run => run,
    Exec => exec,
    Env => shell_env,
    Info => info,
    Bench => bench,
    Tune => tune,
    Profile => profile,
    Flops => flops,
    Event => event,
    Prefix => prefix,
    Schedule => schedule,
    Simulate => simulate,
    Verify => verify,
    Completions => completions,
}

/// Setting up every subcommand's options would add a millisecond to each launch, so a valid `run` is
/// parsed on its own.
fn parse(words: Vec<OsString>) -> std::result::Result<Command, clap::Error> {
    if words.get(1).is_some_and(|word| word == "run")
        && let Ok(found) =
            run::Args::augment_args(clap::Command::new("run")).try_get_matches_from(&words[1..])
    {
        return run::Args::from_arg_matches(&found).map(Command::Run);
    }
    Command::try_parse_from(words)
}

/// Prints the help or the version that was asked for, or what is wrong with the command line.
fn answer(reply: clap::Error) -> Result<ExitCode> {
    match reply.print() {
        Err(error) if !reply.use_stderr() => Err(output::name_stdout(error).into()),
        _ => Ok((reply.exit_code() as u8).into()),
    }
}

fn main() -> ExitCode {
    // A closed pipe ends the command quietly, as it does other Unix tools.
    // SAFETY: restoring a signal's default action runs none of our code.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    let mut words: Vec<_> = env::args_os().collect();
    let name = PathBuf::from(words.first().cloned().unwrap_or_default());
    let outcome = match name.file_stem().and_then(OsStr::to_str) {
        Some("mpiexec" | "mpirun") => mpiexec::run(&words[1..]),
        _ => {
            // MPI users type `-np 4` from habit, which clap would read as `-n p`.
            if let Some(first_option) = words.get_mut(2).filter(|word| *word == "-np") {
                *first_option = "-n".into();
            }
            parse(words).map_or_else(answer, Command::run)
        }
    };
    // What is still in the buffer would be dropped at exit, with no word of a failure.
    let outcome = outcome.and_then(|status| Ok(output::Stdout.flush().map(|()| status)?));
    outcome.unwrap_or_else(|error| {
        eprintln!("rondo: {error}");
        error.downcast_ref().map_or(1, JobError::status).into()
    })
}
