//! What some of a job's ranks run.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::path::{self, PathBuf};
use std::{env, io};

use crate::job::error::{Cannot, JobError};
use crate::job::os::child::Image;

/// A command, and the number of ranks that run it.
#[derive(Clone, Debug)]
pub struct Program {
    pub(crate) ranks: u32,
    name: PathBuf,
    args: Vec<OsString>,
    variables: Vec<(OsString, OsString)>,
    directory: Option<PathBuf>,
    /// The info keys of a spawn that say where the ranks run.
    pub(crate) places: Vec<(&'static str, String)>,
}

impl Program {
    /// A name without a slash is looked for in `PATH`, and then in the working directory.
    pub fn new(ranks: u32, name: impl Into<PathBuf>) -> Self {
        let (args, variables, directory, places) = Default::default();
        Self { ranks, name: name.into(), args, variables, directory, places }
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Adds a variable to the environment, which is otherwise the launcher's.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// Sets the working directory. A relative program is looked for there first.
    pub fn directory(self, directory: impl Into<PathBuf>) -> Self {
        Self { directory: Some(directory.into()), ..self }
    }

    /// For a spawn: the value of the info key `host` or `hostfile`.
    pub fn place(mut self, key: &'static str, value: String) -> Self {
        self.places.push((key, value));
        self
    }

    /// Its directory, its own variables and its command, for a launcher that takes only text.
    pub(crate) fn as_text(&self) -> Result<(String, Vec<String>, Vec<String>), JobError> {
        let text = |word: OsString| {
            word.into_string().map_err(|word| JobError::new(format!("{word:?} is not UTF-8")))
        };
        let variables =
            self.variables.iter().map(|(name, value)| [&**name, value].join("=".as_ref()));
        // A program that this node lacks may still be on the hosts that are named.
        let file = self
            .locate()
            .or_else(|error| self.places.first().map(|_| self.name.clone()).ok_or(error))?;
        Ok((
            text(self.directory.clone().unwrap_or_default().into())?,
            variables.map(text).collect::<Result<_, _>>()?,
            [file.into()]
                .into_iter()
                .chain(self.args.clone())
                .map(text)
                .collect::<Result<_, _>>()?,
        ))
    }

    /// For a launcher whose working directory is not `here`.
    pub(crate) fn relative_to(self, here: &path::Path) -> Self {
        Self { directory: Some(here.join(self.directory.unwrap_or_default())), ..self }
    }

    /// The value that the ranks will find in a variable.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        let own = self.variables.iter().rfind(|(own, _)| own == name);
        own.map(|(_, value)| value.clone()).or_else(|| env::var_os(name))
    }

    /// The file that will be run.
    pub fn locate(&self) -> Result<PathBuf, JobError> {
        if let Some(directory) = self.directory.as_ref().filter(|directory| !directory.is_dir()) {
            return Err(JobError::new(format!("there is no directory {}", directory.display())));
        }
        let bare = !self.name.as_os_str().as_encoded_bytes().contains(&b'/');
        let search = self.variable("PATH").filter(|_| bare);
        let places = search.iter().flat_map(env::split_paths).chain(self.directory.clone());
        let mut unfit = false;
        for file in places.chain([PathBuf::new()]).map(|place| place.join(&self.name)) {
            match file.metadata() {
                Ok(found) if found.is_file() && found.permissions().mode() & 0o111 != 0 => {
                    return path::absolute(file).cannot("find the working directory");
                }
                found => unfit |= found.is_ok(),
            }
        }
        let (status, reason) = match (unfit, bare) {
            (true, _) => (126, "it is not an executable file"),
            (false, true) => (127, "it is neither in PATH nor in the working directory"),
            (false, false) => (127, "there is no such file"),
        };
        Err(JobError::new(format!("cannot run {}: {reason}", self.name.display()))
            .with_status(status))
    }

    /// How many ranks it has and what they run, with these last changes to their environment. `None` removes a variable.
    pub(crate) fn image(
        &self,
        changes: &[(String, Option<String>)],
    ) -> Result<(u32, Image), JobError> {
        let mut variables: BTreeMap<_, _> = env::vars_os().chain(self.variables.clone()).collect();
        for (name, value) in changes {
            match value {
                Some(value) => variables.insert(name.into(), value.into()),
                None => variables.remove(OsStr::new(name)),
            };
        }
        let text = |text: OsString| {
            CString::new(text.into_encoded_bytes())
                .map_err(io::Error::from)
                .cannot(format_args!("run {}", self.name.display()))
        };
        let arguments = [self.name.clone().into()].into_iter().chain(self.args.clone());
        let environment = variables.into_iter().map(|pair| <[_; 2]>::from(pair).join("=".as_ref()));
        let image = Image {
            file: text(self.locate()?.into())?,
            arguments: arguments.map(text).collect::<Result<_, _>>()?,
            environment: environment.map(text).collect::<Result<_, _>>()?,
            directory: self.directory.clone().map(|path| text(path.into())).transpose()?,
        };
        Ok((self.ranks, image))
    }
}
