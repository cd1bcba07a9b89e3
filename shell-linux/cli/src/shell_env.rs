//! `rondo env`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use crate::args::SettingsArgs;
use crate::output::Stdout;
use crate::{Result, prefix};

/// Prints the variables under which programs use Rondo with no launcher, or another: eval "$(rondo env)"
#[derive(clap::Args)]
#[group(id = "env")]
pub(crate) struct Args {
    /// The shell whose syntax to print
    #[arg(long, default_value = "sh", ignore_case = true)]
    shell: Syntax,
    #[command(flatten)]
    settings: SettingsArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Syntax {
    /// Also bash, dash, ksh and zsh
    #[value(aliases = ["bash", "dash", "ksh", "zsh"])]
    Sh,
    /// Also tcsh: eval "`rondo env --shell csh`"
    #[value(alias = "tcsh")]
    Csh,
    /// rondo env --shell fish | source
    Fish,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let settings = rondo::settings::environment(args.settings.load()?.settings()).into_iter();
    let mut variables: BTreeMap<_, _> =
        settings.map(|(name, value)| (name, value.map(OsString::from))).collect();
    variables.extend(prefix::shell_environment()?.into_iter().map(|it| (it.0.into(), Some(it.1))));
    // A part of the script must not be run if the rest cannot be made.
    let mut script = Vec::new();
    for (name, value) in variables {
        script.extend(args.shell.command(&name, value.as_ref().map(|value| value.as_bytes()))?);
    }
    Stdout.write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

impl Syntax {
    /// The line that sets a variable, or removes it. It ends in `;`, because csh joins the lines.
    fn command(self, name: &str, value: Option<&[u8]>) -> Result<Vec<u8>> {
        if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
            return Err(format!("a shell cannot change the variable {name:?}").into());
        }
        let (set, unset) = match self {
            Self::Sh => (format!("export {name}='"), "unset"),
            Self::Csh => (format!("setenv {name} '"), "unsetenv"),
            Self::Fish => (format!("set -gx {name} '"), "set -e"),
        };
        let Some(value) = value else { return Ok(format!("{unset} {name};\n").into()) };
        let mut line = set.into_bytes();
        for &byte in value {
            match (self, byte) {
                (Self::Csh, b'\n') => {
                    return Err(format!("csh cannot read the newline in {name}").into());
                }
                (Self::Sh | Self::Csh, b'\'') | (Self::Csh, b'!' | b'\\') => {
                    line.extend([b'\'', b'\\', byte, b'\'']);
                }
                (Self::Fish, b'\'' | b'\\') => line.extend([b'\\', byte]),
                _ => line.push(byte),
            }
        }
        line.extend(b"';\n");
        Ok(line)
    }
}
