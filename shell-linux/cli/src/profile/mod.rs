//! `rondo profile`. The ranks record, and this module reads and presents what they stored.

mod analysis;
mod blame;
mod findings;
mod html;
mod knees;
mod overview;
mod plot;
mod ranks;
mod report;
mod sites;
mod summary;
mod sweep;
mod symbols;
mod timeline;
mod trace;
mod words;
mod workload;

use std::ffi::OsString;
use std::fs;
use std::path::{self, Path, PathBuf};
use std::process::ExitCode;

use rondo::counters::{Metric, Setup};
use rondo::job::Program;
use rondo::settings::{self, Chosen};
use rondo_core::pmu::{Cpu, Source};

use self::analysis::Analysis;
pub(crate) use self::ranks::{JobProfile, Measure};
use crate::args::SettingsArgs;
use crate::counting::{self, SourceArgs};
use crate::{Result, run};

/// What each rank's timeline may take under `--trace`, unless the setting says.
const TRACE_MEMORY: &str = "8M";
/// How long the ranks of a job that is stopped may take to store their profiles, unless the setting says.
const KILL_DELAY: &str = "10s";

/// Shows where an MPI program's time goes, and which ranks the others wait for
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
    /// Also writes a timeline, which Perfetto opens
    #[arg(long, value_name = "FILE", conflicts_with = "sweep")]
    trace: Option<PathBuf>,
    /// Ends the job after this time, such as 90 or 10m, and reports on it so far
    #[arg(long, value_name = "TIME", conflicts_with_all = ["sweep", "from"])]
    timeout: Option<String>,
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
    for file in args.trace.as_deref().into_iter().chain([output]) {
        check_writable(file).map_err(cannot_write(file))?;
    }
    if args.trace.as_ref().map(path::absolute).transpose()? == Some(path::absolute(output)?) {
        return Err("the trace and the report need different files".into());
    }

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
        let analysis = Analysis::of(profile);
        if args.json {
            counting::print_json(analysis.json())?
        } else {
            summary::print(&analysis)?
        }
        if let Some(file) = &args.trace {
            let written = fs::File::create(file).and_then(|file| trace::write(&analysis, file));
            written.map_err(cannot_write(file))?;
            eprintln!("rondo: the trace is in {}", file.display());
        }
        (report::page(&analysis, &title)?, status)
    };
    fs::write(output, page).map_err(cannot_write(output))?;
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
            let mut profile = JobProfile::load(directory)?;
            profile.locate();
            if self.trace.is_some() {
                profile.load_traces(directory)?;
                if profile.traces.is_empty() {
                    let remedy = format!("run the job with RONDO_TRACE_MEMORY={TRACE_MEMORY}");
                    return Err(format!("{} holds no trace; {remedy}", directory.display()).into());
                }
            }
            return Ok((profile, directory.display().to_string(), ExitCode::SUCCESS));
        }
        let (mut chosen, events) = self.chosen()?;
        // A mistake is reported once here, and not by every rank.
        let is_stepped = setup(&chosen, &events, Source::Time)?.source == Source::Step;
        if is_stepped && self.trace.is_some() {
            return Err("a trace needs times, which the source step does not have".into());
        }
        let (settings, defaults) = (chosen.settings(), rondo_core::settings::Settings::default());
        let wants_memory = self.trace.is_some() && settings.profile.trace_memory == 0;
        for (name, value) in [
            ("timeout", self.timeout.as_deref()),
            ("trace_memory", wants_memory.then_some(TRACE_MEMORY)),
            (
                "kill_delay",
                (settings.job.kill_delay == defaults.job.kill_delay).then_some(KILL_DELAY),
            ),
        ] {
            value
                .map(|it| chosen.set(name, it, settings::SettingSource::CommandLine))
                .transpose()?;
        }
        let program = Program::new(self.ranks, &self.command[0]).args(&self.command[1..]);
        let (profile, status) =
            counting::diverting(self.json, || record(chosen, program, None, &events))?;
        Ok((profile, self.command.join(" ".as_ref()).display().to_string(), status))
    }
}

fn cannot_write(file: &Path) -> impl Fn(std::io::Error) -> String {
    move |error| format!("cannot write {}: {error}", file.display())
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
            true => "no rank lived to store a profile",
            false => "there is no profile, because the program did not start MPI with Rondo",
        };
        return Err(rondo::job::JobError::new(reason).with_status(outcome.status.max(1)).into());
    }
    let mut profile = JobProfile::load(scratch.path())?;
    profile.locate();
    profile.load_traces(scratch.path())?;
    if !kept.as_os_str().is_empty() {
        profile.store(&kept).map_err(|error| format!("profile_dir {}: {error}", kept.display()))?;
    }
    Ok((profile, status))
}
