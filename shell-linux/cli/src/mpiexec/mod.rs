//! The command under the names `mpiexec` and `mpirun`.
//!
//! clap cannot read this command line: long options have one dash or two, and `:` starts another
//! program with options of its own.

mod config;
mod parameters;

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::ExitCode;
use std::{env, slice};

use rondo::settings::{Chosen, MCA_PREFIX, PREFIX, SettingSource, mca_counterpart};

use crate::launch::handover::OtherLauncher;
use crate::launch::{App, JobSpec, Reader, Variable, hosts};
use crate::output::Stdout;
use crate::{Result, run};

/// The options that hold for the whole job.
#[derive(Default)]
struct Global {
    job: JobSpec,
    settings: Vec<(String, String)>,
    settings_file: Option<OsString>,
    setting_variables: Vec<Variable>,
    variables: Vec<Variable>,
    /// Those of `-x` so far.
    exported: Vec<Variable>,
    directory: Option<OsString>,
    config_file: Option<OsString>,
    /// That of `--output-filename`.
    output_directory: Option<String>,
    /// A batch system that Hydra is told to use, and that has hosts of its own.
    batch_system: Option<String>,
    /// What to print instead of running a job.
    answer: Option<&'static str>,
}

pub(crate) fn run(words: &[OsString]) -> Result<ExitCode> {
    let mut global = Global::default();
    if let Some(limit) = env::var("MPIEXEC_TIMEOUT").ok().filter(|limit| !limit.is_empty()) {
        global.set_timeout(&limit);
    }
    if let Some(size) = env::var("MPIEXEC_UNIVERSE_SIZE").ok().filter(|size| !size.is_empty()) {
        global.set("universe_size", &size);
    }
    for part in words.split(|word| word == ":") {
        let app = global.read(part, App::default())?;
        global.job.apps.push(app);
    }
    if let Some(answer) = global.answer {
        Stdout.write_all(answer.as_bytes())?;
        return Ok(ExitCode::SUCCESS);
    }
    if let Some(file) = global.config_file.clone() {
        let read = global.read_config(file.as_ref());
        read.map_err(|error| format!("{}: {error}", file.display()))?;
    }
    let chosen = global.chosen()?;
    global.finish()?.start(chosen)
}

impl Global {
    /// Reads the words between two colons, as changes to `app`.
    fn read(&mut self, words: &[OsString], mut app: App) -> Result<App> {
        let (mut rest, placement) = (words.iter(), self.job.placement.clone());
        let (shared_hosts, mut from_file) = (std::mem::take(&mut app.hosts), None);
        while rest.as_slice().first().is_some_and(|word| word.as_bytes().starts_with(b"-"))
            && let Some(word) = rest.next().filter(|word| *word != "--")
        {
            let (name, attached) = assignment(word).map_or((&**word, None), |(a, b)| (a, Some(b)));
            let name = name.to_string_lossy();
            let mut values = OptionValues { attached, rest: &mut rest };
            let applied = match name.trim_start_matches('-') {
                "host" | "hosts" | "H" => add_hosts(&mut app, &mut from_file, false, &mut values),
                "f" | "hostfile" | "machinefile" | "machine" | "default-hostfile" => {
                    add_hosts(&mut app, &mut from_file, true, &mut values)
                }
                option => self.apply(option, &mut values, &mut app),
            };
            applied.map_err(|error| format!("{name}: {error}"))?;
            if values.attached.is_some() {
                return Err(format!("{name}: it takes no value").into());
            }
        }
        if !self.job.apps.is_empty() && !self.job.placement.places_like(&placement) {
            return Err("the options that map, rank and bind hold for the whole job: give them \
                        before the first program"
                .into());
        }
        if app.hosts.is_empty() {
            app.hosts = shared_hosts;
        }
        app.command = rest.cloned().collect();
        if !app.command.is_empty() {
            app.variables.splice(..0, self.exported.iter().cloned());
        }
        Ok(app)
    }

    /// The options of the command line, and of a line with no program, hold for the lines that follow.
    fn read_config(&mut self, file: &Path) -> Result<()> {
        let mut common = (self.job.apps.pop())
            .filter(|app| app.command.is_empty() && self.job.apps.is_empty())
            .ok_or("the programs are in this file, so the command line can have none")?;
        self.config_file = None;
        for (number, words) in config::read(file)? {
            let mut base = common.clone();
            // Later programs go on where the first has left off among the hosts.
            if self.job.apps.first().is_some_and(|first| first.hosts == base.hosts) {
                base.hosts.clear();
            }
            let app = self.read(&words, base).map_err(|error| format!("line {number}: {error}"))?;
            if self.config_file.is_some() {
                return Err(format!("line {number}: it cannot name another such file").into());
            }
            match app.command.is_empty() {
                true if !self.job.apps.is_empty() => {
                    return Err(format!("line {number}: a program is missing").into());
                }
                true => common = app,
                false => self.job.apps.push(app),
            }
        }
        if self.job.apps.is_empty() { Err("it names no program".into()) } else { Ok(()) }
    }

    fn apply(&mut self, option: &str, values: &mut OptionValues, app: &mut App) -> Result<()> {
        let placement = &mut self.job.placement;
        match option {
            "n" | "np" | "c" => app.ranks = Some(run::ranks(&values.text()?)?),
            "env" => app.variables.push(values.pair()?),
            "genv" => {
                let variable = self.unless_setting(values.pair()?);
                self.variables.extend(variable);
            }
            // A name alone asks for what every rank inherits anyway.
            "x" => {
                let variable = assignment(values.next()?).map(|(a, b)| (a.into(), b.into()));
                let variable = variable.and_then(|variable| self.unless_setting(variable));
                self.exported.extend(variable);
            }
            "wdir" | "wd" => app.directory = Some(values.next()?.into()),
            "gwdir" => self.directory = Some(values.next()?.into()),
            "configfile" | "app" => self.config_file = Some(values.next()?.into()),

            "map-by" => placement.map_by(&values.text()?)?,
            "rank-by" => placement.rank_by(&values.text()?)?,
            "bind-to" => placement.bind_to(&values.text()?)?,
            "ppn" | "perhost" | "grr" | "ranks-per-node" => {
                placement.set_per_node(&values.text()?)?
            }
            "N" | "npernode" => placement.map_by(&format!("ppr:{}:node", values.text()?))?,
            "npersocket" => placement.map_by(&format!("ppr:{}:socket", values.text()?))?,
            "pernode" => placement.map_by("ppr:1:node")?,
            "ppr" => placement.map_by(&format!("ppr:{}", values.text()?))?,
            "cpus-per-proc" | "cpus-per-rank" => {
                placement.map_by(&format!(":pe={}", values.text()?))?
            }
            "bynode" | "byslot" | "bycore" | "bysocket" => placement.map_by(&option[2..])?,
            "rr" => placement.map_by("node")?,
            "bind-to-core" | "bind-to-socket" | "bind-to-none" => {
                placement.bind_to(&option[8..])?
            }
            "use-hwthread-cpus" => placement.map_by(":hwtcpus")?,
            "oversubscribe" | "nooversubscribe" => placement.map_by(&format!(":{option}"))?,
            "report-bindings" | "display-map" | "print-rank-map" => {
                placement.reports_bindings = true
            }
            "cpu-set" | "cpu-list" | "cpu-bind" | "rankfile" | "rf" | "rankmap" | "binding" => {
                return Err("Rondo takes no list of places: see --map-by, --bind-to and -f, or \
                            choose the CPUs with `taskset -c LIST mpiexec`"
                    .into());
            }

            "slurm" => self.job.launcher = Some(OtherLauncher::Srun),
            "hydra" => self.job.launcher = Some(OtherLauncher::Hydra),
            "launcher" | "bootstrap" | "rmk" => self.set_launcher(option, values.text()?),
            "launcher-exec" | "iface" => {
                self.job.hydra_options.extend([format!("-{option}"), values.text()?]);
            }

            "stdin" | "s" => self.job.reader = Reader::parse(&values.text()?)?,
            "outfile-pattern" | "stdout" => self.job.files[0] = Some(values.path()?),
            "errfile-pattern" | "stderr" => self.job.files[1] = Some(values.path()?),
            "output-filename" => self.output_directory = Some(values.path()?),
            "l" | "label" | "prepend-rank" | "tag-output" => self.set("label_output", "on"),

            "timeout" => self.set_timeout(&values.text()?),
            "usize" => self.set("universe_size", &values.text()?),
            "check" => run::CHECK.iter().for_each(|(name, value)| self.set(name, value)),
            "set" => {
                let (name, value) = values.pair()?;
                self.set(&name.to_string_lossy(), &value.to_string_lossy());
            }
            "settings" => self.settings_file = Some(values.next()?.into()),
            "mca" | "gmca" | "omca" | "prtemca" => {
                self.set_mca(&values.text()?, &values.text()?)?
            }
            "allow-run-as-root" | "genvall" | "envall" | "q" | "quiet" => {}
            "h" | "help" => self.answer = Some(include_str!("usage.txt")),
            "V" | "version" => {
                self.answer = Some(concat!("mpiexec (Rondo) ", env!("CARGO_PKG_VERSION"), "\n"));
            }
            _ => return Err("there is no such option; `mpiexec --help` lists them".into()),
        }
        Ok(())
    }

    fn set_launcher(&mut self, option: &str, name: String) {
        match &*name {
            "slurm" | "srun" => return self.job.launcher = Some(OtherLauncher::Srun),
            "fork" | "ssh" | "rsh" | "user" => {}
            _ => self.batch_system = Some(name.clone()),
        }
        let option = if option == "rmk" { "-rmk" } else { "-launcher" };
        self.job.hydra_options.extend([option.into(), name]);
    }

    /// A setting in `-genv` or `-x` is the job's, as it would be in the launcher's environment.
    fn unless_setting(&mut self, variable: Variable) -> Option<Variable> {
        let name = variable.0.to_string_lossy();
        if !name.starts_with(PREFIX)
            && name.strip_prefix(MCA_PREFIX).and_then(mca_counterpart).is_none()
        {
            return Some(variable);
        }
        self.setting_variables.push(variable);
        None
    }

    fn set(&mut self, name: &str, value: &str) {
        self.settings.push((name.into(), value.into()));
    }

    /// To other launchers, a timeout of 0 is none.
    fn set_timeout(&mut self, limit: &str) {
        self.set("timeout", if limit == "0" { "never" } else { limit });
    }

    fn set_mca(&mut self, name: &str, value: &str) -> Result<()> {
        match (mca_counterpart(name), parameters::apply_mca(&mut self.job.placement, name, value)) {
            (Some(setting), _) => self.set(setting.name(), value),
            (None, Some(applied)) => applied.map_err(|error| format!("{name}: {error}"))?,
            (None, None) => parameters::warn_of_ignored(&format!("--mca {name}")),
        }
        Ok(())
    }

    fn chosen(&self) -> Result<Chosen> {
        let variables = env::vars_os().chain(self.setting_variables.iter().cloned());
        let mut chosen = Chosen::load_from(self.settings_file.as_ref().map(Path::new), variables)?;
        for (name, value) in &self.settings {
            chosen.set(name, value, SettingSource::CommandLine)?;
        }
        chosen.warn();
        Ok(chosen)
    }

    /// The job, once all options are known.
    fn finish(self) -> Result<JobSpec> {
        let mut job = self.job;
        for app in &mut job.apps {
            if app.command.is_empty() {
                return Err("a program is missing; see `mpiexec --help`".into());
            }
            app.directory = app.directory.take().or(self.directory.clone());
            app.variables.splice(..0, self.variables.iter().cloned());
        }
        if let Some(system) = self.batch_system.filter(|_| job.apps[0].hosts.is_empty()) {
            return Err(
                format!("Rondo cannot ask {system} for its hosts: name them with -f").into()
            );
        }
        job.placement = job.placement.or(parameters::read_variables(&job.apps)?);
        if let Some(directory) = self.output_directory {
            // Open MPI 4 gives each rank as many digits as the job's size has.
            let size: Option<u64> = job.apps.iter().map(|app| app.ranks.map(u64::from)).sum();
            let digits = size.map_or(1, |size| size.ilog10() + 1).min(9);
            let folder = format!("{}/1/rank.%{digits}r", directory.replace('%', "%%"));
            job.files = ["stdout", "stderr"].map(|stream| Some(format!("{folder}/{stream}")));
        }
        Ok(job)
    }
}

/// Adds a list or a file of hosts. To Open MPI, a list beside a file would select from it.
fn add_hosts(
    app: &mut App,
    from_file: &mut Option<bool>,
    is_file: bool,
    values: &mut OptionValues,
) -> Result<()> {
    if from_file.replace(is_file) == Some(!is_file) {
        return Err("name the hosts in a list or in a file, and not in both".into());
    }
    let hosts =
        if is_file { hosts::read(values.next()?.as_ref()) } else { hosts::parse(&values.text()?) };
    app.hosts.extend(hosts?);
    Ok(())
}

/// The values of an option, of which the first may be attached to it with `=`.
struct OptionValues<'a, 'b> {
    attached: Option<&'a OsStr>,
    rest: &'b mut slice::Iter<'a, OsString>,
}

impl<'a> OptionValues<'a, '_> {
    fn next(&mut self) -> Result<&'a OsStr> {
        Ok(self.attached.take().or_else(|| Some(self.rest.next()?)).ok_or("a value is missing")?)
    }

    fn text(&mut self) -> Result<String> {
        Ok(self.next()?.to_string_lossy().into())
    }

    fn path(&mut self) -> Result<String> {
        Ok(self.next()?.to_str().ok_or("the path is not UTF-8")?.into())
    }

    /// `NAME VALUE` or `NAME=VALUE`.
    fn pair(&mut self) -> Result<Variable> {
        let first = self.next()?;
        let (name, value) =
            assignment(first).map_or_else(|| self.next().map(|v| (first, v)), Ok)?;
        Ok((name.into(), value.into()))
    }
}

fn assignment(word: &OsStr) -> Option<(&OsStr, &OsStr)> {
    let mut halves = word.as_bytes().splitn(2, |byte| *byte == b'=').map(OsStr::from_bytes);
    halves.next().zip(halves.next())
}
