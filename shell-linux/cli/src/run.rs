//! `rondo run`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use rondo::job::{JobOutcome, Launch, Program, RankSetup};
use rondo::settings::{Chosen, SettingSource};

use crate::args::SettingsArgs;
use crate::launch::handover::OtherLauncher;
use crate::launch::placement::PlacementOptions;
use crate::launch::{App, JobSpec, Reader, hosts};
use crate::{Result, prefix};

/// What `--check` stands for.
pub(crate) const CHECK: [(&str, &str); 4] = [
    ("synchronous_sends", "on"),
    ("check_collectives", "on"),
    ("check_types", "on"),
    ("send_empty_blocks", "on"),
];

const PLACES: &str = "Where the ranks run";
const STREAMS: &str = "Input and output";

/// Runs an MPI program, on this machine or through Hydra or srun on others
#[derive(clap::Args)]
#[group(id = "run")]
pub(crate) struct Args {
    /// The number of ranks [default: by --ranks-per-node or ppr, the hosts' slots, or 1]
    #[arg(short = 'n', long, visible_alias = "np", value_name = "N")]
    #[arg(allow_negative_numbers = true, value_parser = ranks)]
    ranks: Option<u32>,
    /// Makes every standard send synchronous, and compares collective calls and type signatures
    #[arg(long)]
    check: bool,
    /// Prints what each rank is doing and ends the job after this long: 90, 500ms, 10m, 2h
    #[arg(long, value_name = "TIME")]
    timeout: Option<String>,
    #[command(flatten)]
    settings: SettingsArgs,
    /// The hosts and their slots, as in a:4,b:4
    #[arg(short = 'H', long, alias = "host", value_name = "LIST", help_heading = PLACES)]
    hosts: Vec<String>,
    /// Reads them from a file
    #[arg(long, value_name = "FILE", conflicts_with = "hosts", help_heading = PLACES)]
    hostfile: Option<PathBuf>,
    /// Hands the job to srun, on the nodes of this Slurm allocation
    #[arg(long, help_heading = PLACES)]
    slurm: bool,
    /// Hands the job to mpiexec.hydra, even if all hosts are this machine
    #[arg(long, conflicts_with = "slurm", help_heading = PLACES)]
    hydra: bool,
    /// The ranks on each node
    #[arg(long, visible_alias = "ppn", value_name = "N", help_heading = PLACES)]
    ranks_per_node: Option<String>,
    /// What takes ranks in turn: slot, node, core, socket, numa, or as in ppr:2:socket:PE=4
    #[arg(long, value_name = "WHAT", help_heading = PLACES)]
    map_by: Option<String>,
    /// The order of their numbers: slot, node, fill, or a kind of hardware
    #[arg(long, value_name = "WHAT", help_heading = PLACES)]
    rank_by: Option<String>,
    /// What each is confined to: core, hwthread, socket, numa, l1cache, l2cache, l3cache or none
    #[arg(long, value_name = "WHAT", help_heading = PLACES)]
    bind_to: Option<String>,
    /// Lets ranks share the cores that PE gives them
    #[arg(long, help_heading = PLACES)]
    oversubscribe: bool,
    /// Prints the CPUs of each rank
    #[arg(long, help_heading = PLACES)]
    report_bindings: bool,
    /// Puts the rank in front of each line of output
    #[arg(short, long, help_heading = STREAMS)]
    label: bool,
    /// The rank that gets standard input, or none
    #[arg(long, value_name = "RANK", default_value = "0", help_heading = STREAMS)]
    #[arg(value_parser = Reader::parse)]
    stdin: Reader,
    /// Sends standard output to files: %r is the rank, and %h the host
    #[arg(long, value_name = "PATTERN", help_heading = STREAMS)]
    stdout: Option<String>,
    /// The same for standard error
    #[arg(long, value_name = "PATTERN", help_heading = STREAMS)]
    stderr: Option<String>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    #[arg(value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let mut chosen = args.settings.load()?;
    let options = (args.label.then_some(("label_output", "on")).into_iter())
        .chain(args.timeout.as_deref().map(|limit| ("timeout", limit)))
        .chain(CHECK.into_iter().filter(|_| args.check));
    for (name, value) in options {
        chosen.set(name, value, SettingSource::CommandLine)?;
    }
    let hosts = match &args.hostfile {
        Some(file) => hosts::read(file)?,
        None if args.hosts.is_empty() => Vec::new(),
        None => hosts::parse(&args.hosts.join(",")).map_err(|error| format!("--hosts: {error}"))?,
    };
    let job = JobSpec {
        placement: args.placement()?,
        apps: vec![App { ranks: args.ranks, hosts, command: args.command, ..App::default() }],
        reader: args.stdin,
        files: [args.stdout, args.stderr],
        launcher: (args.slurm.then_some(OtherLauncher::Srun))
            .or(args.hydra.then_some(OtherLauncher::Hydra)),
        hydra_options: Vec::new(),
    };
    job.start(chosen)
}

impl Args {
    fn placement(&self) -> Result<PlacementOptions> {
        let mut placement = PlacementOptions::default();
        placement.oversubscribe = self.oversubscribe.then_some(true);
        placement.reports_bindings = self.report_bindings;
        let mut read = |option, text: &Option<String>, read: fn(&mut _, &str) -> Result<()>| {
            let read = text.iter().try_for_each(|text| read(&mut placement, text));
            read.map_err(|error| format!("{option}: {error}"))
        };
        read("--ranks-per-node", &self.ranks_per_node, PlacementOptions::set_per_node)?;
        read("--map-by", &self.map_by, PlacementOptions::map_by)?;
        read("--rank-by", &self.rank_by, PlacementOptions::rank_by)?;
        read("--bind-to", &self.bind_to, PlacementOptions::bind_to)?;
        Ok(placement)
    }
}

/// Reads a number of ranks. The launcher checks it against its limit.
pub(crate) fn ranks(text: &str) -> std::result::Result<u32, String> {
    let advice = "the number of ranks is a whole number from 1 to the setting max_ranks";
    text.parse().ok().filter(|ranks| *ranks > 0).ok_or(advice.into())
}

/// Runs programs as one job, so that each loads Rondo whichever MPI it was built against.
pub(crate) fn launch(chosen: &Chosen, programs: Vec<Program>) -> Result<JobOutcome> {
    launch_with(chosen, programs, RankSetup::default())
}

/// As [`launch`], with the CPUs and streams that a command line has asked for.
pub(crate) fn launch_with(
    chosen: &Chosen,
    programs: Vec<Program>,
    setup: RankSetup,
) -> Result<JobOutcome> {
    let mut launch = Launch::new(chosen.settings().clone()).setup(setup);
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
