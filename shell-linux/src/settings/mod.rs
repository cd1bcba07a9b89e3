//! Where settings come from: a TOML file, the environment and the command line.

mod error;
mod file;
mod open_mpi;
pub mod own;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fmt};

use rondo_core::settings::{Setting, Settings};

use error::Problem;
pub use error::SettingsError;
pub use file::to_toml;
pub use open_mpi::{MCA_PREFIX, mca_counterpart};

/// What the environment variable of every setting begins with.
pub const PREFIX: &str = "RONDO_";
/// The environment variable that names a settings file.
const FILE_VARIABLE: &str = "RONDO_SETTINGS";
/// It has the prefix, but is for building Rondo.
const BUILD_VARIABLE: &str = "RONDO_LIBMPI";

/// Where a setting got its value.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum SettingSource {
    /// Nothing changed it.
    Default,
    /// A settings file.
    File(PathBuf),
    /// The environment variable of this name.
    Variable(String),
    /// An option of the command, or an argument of the test runner.
    CommandLine,
}

impl fmt::Display for SettingSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => f.write_str("default"),
            Self::File(path) => path.display().fmt(f),
            Self::Variable(name) => f.write_str(name),
            Self::CommandLine => f.write_str("command line"),
        }
    }
}

/// A value for every setting, and the source of each.
#[derive(Clone, Debug, Default)]
pub struct Chosen {
    settings: Settings,
    sources: BTreeMap<&'static str, SettingSource>,
    warnings: Vec<String>,
}

impl Chosen {
    /// The defaults, overridden by `file` (or else the file that `RONDO_SETTINGS` names), then by
    /// those of Open MPI's variables that have a counterpart, and then by `RONDO_<NAME>`.
    pub fn load(file: Option<&Path>) -> Result<Self, SettingsError> {
        Self::load_from(file, env::vars_os())
    }

    /// As [`load`](Self::load), with these variables for the environment. The last of a name wins.
    pub fn load_from(
        file: Option<&Path>,
        variables: impl Iterator<Item = (OsString, OsString)>,
    ) -> Result<Self, SettingsError> {
        let ours = variables.filter(|(name, _)| is_read(&name.to_string_lossy()));
        let mut variables: BTreeMap<_, _> = ours.collect();
        // As elsewhere in Unix, an empty variable counts as unset.
        variables.retain(|name, value| !value.is_empty() && name != BUILD_VARIABLE);
        let named = variables.remove(OsStr::new(FILE_VARIABLE)).map(PathBuf::from);
        let mut chosen = Self::default();
        if let Some(path) = file.or(named.as_deref()) {
            chosen.read_file(path)?;
        }
        chosen.read_mca(&variables);
        for (variable, value) in variables {
            let variable = variable.to_string_lossy();
            let Some(name) = variable.strip_prefix(PREFIX) else { continue };
            let source = SettingSource::Variable(variable.to_string());
            chosen.set(name, &value.to_string_lossy(), source)?;
        }
        Ok(chosen)
    }

    /// Applies `name=value` from the command line.
    pub fn assign(&mut self, assignment: &str) -> Result<(), SettingsError> {
        match assignment.split_once('=') {
            Some((name, value)) => self.set(name, value, SettingSource::CommandLine),
            None => Err(Problem::NoValue(assignment.into()).at(SettingSource::CommandLine)),
        }
    }

    /// Gives the setting `name` the value that `value` spells.
    pub fn set(
        &mut self,
        name: &str,
        value: &str,
        source: SettingSource,
    ) -> Result<(), SettingsError> {
        let Some(row) = Settings::find(name) else {
            return Err(Problem::Unknown(name.into()).at(source));
        };
        if !row.set(&mut self.settings, value) {
            return Err(Problem::Invalid(row, value.into()).at(source));
        }
        self.sources.insert(row.name(), source);
        Ok(())
    }

    /// Prints a line on standard error for each thing that was read, and may not do what its
    /// author meant.
    pub fn warn(&self) {
        for warning in &self.warnings {
            let _ = writeln!(io::stderr(), "rondo: warning: {warning}");
        }
    }

    /// The values.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Where `row` got its value.
    pub fn source(&self, row: &Setting) -> &SettingSource {
        self.sources.get(row.name()).unwrap_or(&SettingSource::Default)
    }
}

impl From<Settings> for Chosen {
    fn from(settings: Settings) -> Self {
        Self { settings, ..Self::default() }
    }
}

/// Whether an environment variable has a say in the settings.
fn is_read(variable: &str) -> bool {
    variable.starts_with(PREFIX) || open_mpi::setting_of(variable).is_some()
}

/// The rows whose value in `settings` is not the default, each with that value.
pub fn changes(settings: &Settings) -> impl Iterator<Item = (&'static Setting, String)> {
    let defaults = Settings::default();
    let values = Settings::rows().map(|row| (row, row.value(settings).to_string()));
    values.filter(move |(row, value)| *value != row.value(&defaults).to_string())
}

/// The variables to remove and to set, in this order, so that a child has exactly `settings`.
#[doc(hidden)]
pub fn environment(settings: &Settings) -> Vec<(String, Option<String>)> {
    let inherited = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let removed = inherited.filter(|name| is_read(name)).map(|name| (name, None));
    let set = changes(settings)
        .map(|(row, value)| (format!("{PREFIX}{}", row.name().to_uppercase()), Some(value)));
    removed.chain(set).collect()
}

/// A line `name=value` for each value that is not the default.
pub(crate) fn assignments(settings: &Settings) -> String {
    changes(settings).map(|(row, value)| format!("{}={value}\n", row.name())).collect()
}

/// The [`assignments`] that two jobs must have in common in order to connect.
pub(crate) fn common_assignments(own: &Settings) -> String {
    let (mut common, defaults) = (own.clone(), Settings::default());
    (common.job, common.connections, common.profile) =
        (defaults.job, defaults.connections, defaults.profile);
    common.job.check_collectives = own.job.check_collectives;
    common.job.check_types = own.job.check_types;
    assignments(&common)
}

/// Checks a rank's settings against the `assignments` of rank 0.
pub(crate) fn agree(own: &Settings, assignments: &str) -> Result<(), SettingsError> {
    let mut first = Chosen::default();
    assignments.lines().try_for_each(|assignment| first.assign(assignment))?;
    if *own == first.settings {
        return Ok(());
    }
    Settings::rows().try_for_each(|row| {
        let values = [own, &first.settings].map(|settings| row.value(settings).to_string());
        if values[0] == values[1] { Ok(()) } else { Err(Problem::Differs(row, values).into()) }
    })
}
