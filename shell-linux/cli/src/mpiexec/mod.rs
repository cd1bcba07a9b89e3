//! The command under the names `mpiexec` and `mpirun`.
//!
//! clap cannot read this command line: long options have one dash or two, and `:` starts another
//! program with options of its own.

mod hosts;

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::ExitCode;
use std::{env, fs, slice};

use rondo::job::Program;
use rondo::settings::{Chosen, MCA_PREFIX, PREFIX, SettingSource, mca_counterpart};

use crate::output::Stdout;
use crate::{Result, run};

type Variable = (OsString, OsString);

/// The options that hold for the whole job.
#[derive(Default)]
struct Global {
    settings: Vec<(String, String)>,
    settings_file: Option<OsString>,
    setting_variables: Vec<Variable>,
    variables: Vec<Variable>,
    /// Those of `-x` so far.
    exported: Vec<Variable>,
    directory: Option<OsString>,
    ranks_per_node: Option<u32>,
    slots: Option<u32>,
    /// What to print instead of running a job.
    answer: Option<&'static str>,
}

/// One program and its options.
#[derive(Default)]
struct Local<'a> {
    ranks: Option<u32>,
    variables: Vec<Variable>,
    directory: Option<OsString>,
    command: &'a [OsString],
}

pub(crate) fn run(words: &[OsString]) -> Result<ExitCode> {
    let mut global = Global::default();
    if let Some(limit) = env::var("MPIEXEC_TIMEOUT").ok().filter(|limit| !limit.is_empty()) {
        global.set_timeout(&limit);
    }
    if let Some(size) = env::var("MPIEXEC_UNIVERSE_SIZE").ok().filter(|size| !size.is_empty()) {
        global.set("universe_size", &size);
    }
    let parts = words.split(|word| word == ":");
    let parts: Vec<_> = parts.map(|part| global.read(part)).collect::<Result<_>>()?;
    if let Some(answer) = global.answer {
        Stdout.write_all(answer.as_bytes())?;
        return Ok(ExitCode::SUCCESS);
    }
    global.warn_of_mca_variables(&parts);
    let programs = parts.into_iter().map(|part| global.program(part)).collect::<Result<_>>()?;
    Ok(run::launch(&global.chosen()?, programs)?.report())
}

impl Global {
    /// Reads the words between two colons.
    fn read<'a>(&mut self, words: &'a [OsString]) -> Result<Local<'a>> {
        let (mut local, mut rest) = (Local::default(), words.iter());
        while rest.as_slice().first().is_some_and(|word| word.as_bytes().starts_with(b"-"))
            && let Some(word) = rest.next().filter(|word| *word != "--")
        {
            let (name, attached) = assignment(word).map_or((&**word, None), |(a, b)| (a, Some(b)));
            let name = name.to_string_lossy();
            self.apply(
                name.trim_start_matches('-'),
                OptionValues { attached, rest: &mut rest },
                &mut local,
            )
            .map_err(|error| format!("{name}: {error}"))?;
        }
        local.variables.splice(..0, self.exported.iter().cloned());
        Ok(Local { command: rest.as_slice(), ..local })
    }

    fn apply(&mut self, option: &str, mut values: OptionValues, local: &mut Local) -> Result<()> {
        match option {
            "n" | "np" | "c" => local.ranks = Some(run::ranks(&values.text()?)?),
            "env" => local.variables.push(values.pair()?),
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
            "wdir" | "wd" => local.directory = Some(values.next()?.into()),
            "gwdir" => self.directory = Some(values.next()?.into()),
            "bind-to" => self.set("bind", binding(&values.text()?)?),
            "l" | "label" | "prepend-rank" | "tag-output" => self.set("label_output", "on"),
            "timeout" => self.set_timeout(&values.text()?),
            "usize" => self.set("universe_size", &values.text()?),
            "check" => run::CHECK.iter().for_each(|(name, value)| self.set(name, value)),
            "set" => {
                let (name, value) = values.pair()?;
                self.set(&name.to_string_lossy(), &value.to_string_lossy());
            }
            "settings" => self.settings_file = Some(values.next()?.into()),
            "mca" | "gmca" | "omca" | "prtemca" => self.set_mca(&values.text()?, &values.text()?),
            "host" | "hosts" | "H" => self.slots = Some(hosts::slots(&values.text()?)?),
            "f" | "hostfile" | "machinefile" => {
                self.slots = Some(hosts::slots(&fs::read_to_string(values.next()?)?)?);
            }
            "ppn" | "N" | "npernode" => self.ranks_per_node = Some(run::ranks(&values.text()?)?),
            "map-by" | "rank-by" | "launcher" | "iface" => drop(values.next()?),
            "oversubscribe" | "allow-run-as-root" | "use-hwthread-cpus" | "genvall" | "envall"
            | "q" | "quiet" => {}
            "h" | "help" => self.answer = Some(include_str!("usage.txt")),
            "V" | "version" => {
                self.answer = Some(concat!("mpiexec (Rondo) ", env!("CARGO_PKG_VERSION"), "\n"));
            }
            _ => return Err("there is no such option; `mpiexec --help` lists them".into()),
        }
        Ok(())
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

    fn set_mca(&mut self, name: &str, value: &str) {
        match mca_counterpart(name) {
            Some(setting) => self.set(setting.name(), value),
            None => warn_of_ignored(&format!("--mca {name}")),
        }
    }

    /// A variable of Open MPI is treated as its `--mca` option is.
    fn warn_of_mca_variables(&self, parts: &[Local]) {
        let given = parts.iter().flat_map(|part| &part.variables).chain(&self.variables).cloned();
        let names = env::vars_os().chain(given).filter_map(|(name, _)| name.into_string().ok());
        for name in names.collect::<BTreeSet<_>>() {
            if name.strip_prefix(MCA_PREFIX).is_some_and(|name| mca_counterpart(name).is_none()) {
                warn_of_ignored(&name);
            }
        }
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

    fn program(&self, local: Local) -> Result<Program> {
        let (name, args) =
            local.command.split_first().ok_or("a program is missing; see `mpiexec --help`")?;
        let ranks = local.ranks.or(self.ranks_per_node).or(self.slots).unwrap_or(1);
        let mut program = Program::new(ranks, name).args(args);
        if let Some(directory) = local.directory.or(self.directory.clone()) {
            program = program.directory(directory);
        }
        let variables = self.variables.iter().cloned().chain(local.variables);
        Ok(variables.fold(program, |program, (name, value)| program.env(name, value)))
    }
}

fn warn_of_ignored(parameter: &str) {
    eprintln!("rondo: warning: {parameter} has no counterpart, and is ignored");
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

/// The value of the setting `bind` for `core`, `core:overload-allowed` and the like.
fn binding(target: &str) -> Result<&'static str> {
    match target.to_lowercase().split(':').next() {
        Some("none") => Ok("none"),
        Some("core" | "hwthread") => Ok("core"),
        Some("socket" | "package" | "numa" | "l1cache" | "l2cache" | "l3cache") => Ok("auto"),
        _ => Err(format!("{target:?} is none of core, hwthread, socket, numa and none").into()),
    }
}
