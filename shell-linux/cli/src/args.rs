//! The arguments that several subcommands share.

use std::path::PathBuf;

use rondo::settings::{Chosen, SettingsError};

/// `--set` and `--settings`, for `#[command(flatten)]`.
#[derive(clap::Args)]
pub(crate) struct SettingsArgs {
    /// Changes a setting; `rondo info` lists them
    #[arg(long, value_name = "NAME=VALUE")]
    pub set: Vec<String>,
    /// Reads settings from a TOML file [default: $RONDO_SETTINGS]
    #[arg(long, value_name = "FILE")]
    pub settings: Option<PathBuf>,
}

impl SettingsArgs {
    /// The defaults, overridden by the file, then the environment, then `--set`. It prints any
    /// warnings about them.
    pub fn load(&self) -> Result<Chosen, SettingsError> {
        let mut chosen = Chosen::load(self.settings.as_deref())?;
        self.set.iter().try_for_each(|assignment| chosen.assign(assignment))?;
        chosen.warn();
        Ok(chosen)
    }
}

/// The `value_parser` of a size such as `40K`.
pub(crate) fn size(text: &str) -> Result<u64, &'static str> {
    rondo_core::settings::parse_bytes(text).ok_or("write a size such as 512, 40K or 16MiB")
}
