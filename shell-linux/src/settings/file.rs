//! The settings file: TOML with a format version.

use std::fmt::Write;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use rondo_core::settings::Settings;
use toml::{Table, Value};

use super::error::Fault;
use super::{Chosen, SettingsError, Source, changes};

/// The format that is written, and that a file without a `version` is taken to have.
const VERSION: &str = "1";
/// Far more than every setting with a comment on each needs.
const MAX_BYTES: u64 = 1 << 20;

impl Chosen {
    pub(super) fn read_file(&mut self, path: &Path) -> Result<(), SettingsError> {
        let source = Source::File(path.into());
        let entries = read(path)
            .and_then(|text| parse(&text))
            .map_err(|problem| Fault::File(problem).at(source.clone()))?;
        for (name, value) in entries {
            if Settings::find(&name).is_some_and(|row| *self.source(row) == source) {
                return Err(Fault::File(format!("{name} is set twice: keep one")).at(source));
            }
            self.set(&name, &value, source.clone())?;
        }
        Ok(())
    }
}

fn read(path: &Path) -> Result<String, String> {
    match File::open(path).and_then(|file| io::read_to_string(file.take(MAX_BYTES + 1))) {
        Ok(text) if text.len() as u64 <= MAX_BYTES => Ok(text),
        Ok(_) => Err("a settings file cannot be larger than 1 MiB".into()),
        Err(error) => Err(format!("cannot read the settings file: {error}")),
    }
}

/// The names and values of a file. A section's heading only groups them for the reader.
fn parse(text: &str) -> Result<Vec<(String, String)>, String> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " ");
    let quoted: String = text.lines().map(|line| quote_bare_value(line) + "\n").collect();
    let mut entries = Vec::new();
    for (name, value) in quoted.parse::<Table>().map_err(|error| error.to_string())? {
        match value {
            Value::Table(rows) => entries.extend(rows.into_iter().map(spell)),
            value => entries.push(spell((name, value))),
        }
    }
    let (versions, entries): (Vec<_>, _) =
        entries.into_iter().partition(|(name, _)| name.eq_ignore_ascii_case("version"));
    match versions.iter().find(|(_, version)| version != VERSION) {
        Some((_, version)) => {
            Err(format!("the file has version {version}, and this Rondo reads version {VERSION}"))
        }
        None => Ok(entries),
    }
}

fn spell((name, value): (String, Value)) -> (String, String) {
    (name, value.as_str().map_or_else(|| value.to_string(), Into::into))
}

/// People write `eager_limit = 32K` as they do on the command line, where TOML wants quotes.
fn quote_bare_value(line: &str) -> String {
    let uncommented = line.split('#').next().unwrap_or(line);
    match uncommented.split_once('=').map(|(name, value)| (name, value.trim())) {
        Some((name, value))
            if value.starts_with(char::is_alphanumeric) && value.parse::<Value>().is_err() =>
        {
            format!("{name}= {}", Value::from(value))
        }
        _ => line.into(),
    }
}

/// A settings file that holds the values that are not the default.
pub fn to_toml(settings: &Settings) -> String {
    changes(settings).fold(format!("version = {VERSION}\n"), |mut text, (row, value)| {
        let _ = write!(text, "\n# {}\n{} = {}\n", row.meaning(), row.name(), Value::from(value));
        text
    })
}
