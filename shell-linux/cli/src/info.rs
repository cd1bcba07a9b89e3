//! `rondo info`.

use std::process::ExitCode;

use rondo_core::settings::Settings;

use crate::Result;
use crate::args::SettingsArgs;
use crate::table::{FormatArgs, Table};

/// Prints the settings, and where each value comes from
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    output: FormatArgs,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let chosen = args.settings.load()?;
    let mut table = Table::new(["setting", "value", "unit", "source", "meaning"]);
    for row in Settings::rows() {
        let (value, source) = (row.value(chosen.settings()), chosen.source(row));
        table.push([
            row.name(),
            &value.to_string(),
            row.unit(),
            &source.to_string(),
            row.meaning(),
        ]);
    }
    table.print(args.output.format)?;
    Ok(ExitCode::SUCCESS)
}
