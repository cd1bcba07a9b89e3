//! `rondo profile`. The ranks record, and this module reads and presents what they stored.

mod html;
mod knees;
mod plot;
mod ranks;
mod report;
mod summary;
mod sweep;
mod workload;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use rondo::counters::{Metric, Setup};
use rondo::job::Program;
use rondo::settings::{self, Chosen};
use rondo_core::pmu::{Cpu, Source};

pub(crate) use self::ranks::{JobProfile, Measure};
use crate::args::SettingsArgs;
use crate::counting::{self, SourceArgs};
use crate::{Result, run};

/// Splits the cost of an MPI program's calls into protocol, copy, reduction and wait
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The number of ranks
    #[arg(short = 'n', long, visible_alias = "np", value_name = "N", default_value_t = 1)]
    #[arg(value_parser = run::ranks, conflicts_with_all = ["sweep", "from"])]
    ranks: u32,
    /// The groups and events to count; `rondo event list` names them [default: BRANCH]
    #[arg(short, long, value_name = "LIST")]
    events: Vec<String>,
    #[command(flatten)]
    source: SourceArgs,
    /// Where the report goes [default: rondo-profile.html, or rondo-sweep.html]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Prints all the figures as JSON, and sends the program's output to standard error
    #[arg(long)]
    json: bool,
    /// Reports on what a job stored in the directory that its setting profile_dir named
    #[arg(long, value_name = "DIRECTORY", conflicts_with_all = ["command", "sweep", "events", "source"])]
    from: Option<PathBuf>,
    /// Profiles a send and its receive at every size, and names the setting behind each knee
    #[arg(long, conflicts_with = "command")]
    sweep: bool,
    #[command(flatten)]
    workload: workload::Args,
    #[command(flatten)]
    settings: SettingsArgs,
    /// The program and its arguments
    #[arg(required_unless_present_any = ["sweep", "from", "as_rank"], trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    if args.workload.as_rank {
        return args.workload.run();
    }
    let default = if args.sweep { "rondo-sweep.html" } else { "rondo-profile.html" };
    let output = args.output.as_deref().unwrap_or(default.as_ref());
    let cannot_write = |error| format!("cannot write {}: {error}", output.display());
    check_writable(output).map_err(cannot_write)?;

    let (page, status) = if args.sweep {
        let (chosen, events) = args.chosen()?;
        let setup = setup(&chosen, &events, Source::Step)?;
        let sweep = sweep::Sweep::run(chosen, &setup, &events, &args.workload)?;
        if args.json {
            counting::print_json(sweep.json())?
        } else {
            sweep.print()?
        }
        (sweep.page()?, ExitCode::SUCCESS)
    } else {
        let (profile, title, status) = args.profile()?;
        if args.json {
            counting::print_json(&profile)?
        } else {
            summary::print(&profile)?
        }
        (report::page(&profile, &title)?, status)
    };
    fs::write(output, page).map_err(cannot_write)?;
    eprintln!("rondo: the report is in {}", output.display());
    Ok(status)
}

impl Args {
    /// The settings, and the list of events.
    fn chosen(&self) -> Result<(Chosen, String)> {
        let chosen = self.source.applied_to(self.settings.load()?)?;
        let events = match self.events.is_empty() {
            true => chosen.settings().profile.profile_events.to_string(),
            false => self.events.join(","),
        };
        Ok((chosen, events))
    }

    /// The profile, what it is of, and the status to exit with.
    fn profile(&self) -> Result<(JobProfile, String, ExitCode)> {
        if let Some(directory) = &self.from {
            return Ok((
                JobProfile::load(directory)?,
                directory.display().to_string(),
                ExitCode::SUCCESS,
            ));
        }
        let (chosen, events) = self.chosen()?;
        // A mistake is reported once here, and not by every rank.
        setup(&chosen, &events, Source::Time)?;
        let program = Program::new(self.ranks, &self.command[0]).args(&self.command[1..]);
        let (profile, status) =
            counting::diverting(self.json, || record(chosen, program, None, &events))?;
        Ok((profile, self.command.join(" ".as_ref()).display().to_string(), status))
    }
}

/// Finds out before a long job, and leaves an earlier report as it is.
fn check_writable(file: &Path) -> std::io::Result<()> {
    let existed = file.symlink_metadata().is_ok();
    fs::File::options().append(true).create(true).open(file)?;
    if existed { Ok(()) } else { fs::remove_file(file) }
}

fn setup(chosen: &Chosen, events: &str, fallback: Source) -> Result<Setup> {
    let metrics = Metric::parse_list(events, Cpu::host().model)?;
    Ok(Setup::new(chosen.settings().profile.profile_source, fallback, &metrics)?)
}

/// Runs a job that counts `events`, with `source` or else as `chosen` says. A job that fails still
/// gives what its ranks had stored.
pub(crate) fn record(
    mut chosen: Chosen,
    program: Program,
    source: Option<Source>,
    events: &str,
) -> Result<(JobProfile, ExitCode)> {
    let kept = PathBuf::from(&*chosen.settings().profile.profile_dir);
    let scratch = tempfile::tempdir()
        .map_err(|error| format!("cannot make a directory in TMPDIR: {error}"))?;
    let directory = scratch.path().to_str().ok_or("TMPDIR is not UTF-8")?;
    let events = if events.is_empty() { "default" } else { events };
    let source = source.map(|source| ("profile_source", source.name()));
    for (name, value) in
        [("profile_dir", directory), ("profile_events", events)].into_iter().chain(source)
    {
        chosen.set(name, value, settings::SettingSource::CommandLine)?;
    }
    let outcome = run::launch(&chosen, vec![program])?;
    let status = outcome.report();
    if fs::read_dir(directory)?.next().is_none() {
        let reason = match outcome.joined {
            true => "no rank stored a profile, as each does in MPI_Finalize and MPI_Pcontrol(2)",
            false => "there is no profile, because the program did not start MPI with Rondo",
        };
        return Err(rondo::job::JobError::new(reason).with_status(outcome.status.max(1)).into());
    }
    let profile = JobProfile::load(scratch.path())?;
    if !kept.as_os_str().is_empty() {
        profile.store(&kept).map_err(|error| format!("profile_dir {}: {error}", kept.display()))?;
    }
    Ok((profile, status))
}
