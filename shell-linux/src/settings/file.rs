//! The settings file: TOML with a format version.

use std::fmt::Write;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use rondo_core::settings::{Setting, Settings};
use toml::{Table, Value};

use super::error::Problem;
use super::{Chosen, SettingSource, SettingsError, changes};

/// The format that is written, and that a file without a `version` is taken to have.
const VERSION: &str = "1";
/// Far more than every setting with a comment on each needs.
const MAX_BYTES: u64 = 1 << 20;
/// Settings for messages within a node, each with its like for messages between nodes.
const NETWORK_TWINS: [(&str, &str); 3] = [
    ("eager_limit", "network_eager_limit"),
    ("max_send_size", "network_fragment"),
    ("single_copy_min", "network_direct_min"),
];

/// One line of the file.
struct FileLine {
    heading: Option<String>,
    name: String,
    value: String,
}

impl FileLine {
    fn new(heading: Option<&str>, (name, value): (String, Value)) -> Self {
        let value = value.as_str().map_or_else(|| value.to_string(), Into::into);
        Self { heading: heading.map(Into::into), name, value }
    }

    fn setting(&self) -> Option<&'static Setting> {
        Settings::find(&self.name)
    }

    /// Why the heading suggests another meaning than the line has. A heading of the user's own
    /// making does so only above a setting that has a twin.
    fn misleading_heading(&self) -> Option<String> {
        let (heading, name) = (self.heading.as_deref()?, self.setting()?.name());
        let is_heading = |section: &str| section.eq_ignore_ascii_case(heading.trim());
        let (home, _) =
            Settings::TABLE.iter().find(|(_, rows)| rows.iter().any(|row| row.name() == name))?;
        let start = format!("{name} belongs under [{home}], and [{heading}] does not change it");
        match NETWORK_TWINS.iter().find(|(within, _)| *within == name) {
            _ if is_heading(home) => None,
            Some((_, twin)) => {
                Some(format!("{start}: it applies within a node, and {twin} between nodes"))
            }
            None => Settings::TABLE.iter().any(|(section, _)| is_heading(section)).then_some(start),
        }
    }
}

impl Chosen {
    pub(super) fn read_file(&mut self, path: &Path) -> Result<(), SettingsError> {
        let source = SettingSource::File(path.into());
        let entries = read(path)
            .and_then(|text| parse(&text))
            .map_err(|problem| Problem::File(problem).at(source.clone()))?;
        for entry in &entries {
            if let Some(row) = entry.setting().filter(|row| *self.source(row) == source) {
                let same =
                    |other: &&FileLine| other.setting().is_some_and(|it| it.name() == row.name());
                let misleading_heading =
                    entries.iter().filter(same).find_map(FileLine::misleading_heading);
                let misleading_heading = misleading_heading
                    .map(|misleading_heading| format!(" ({misleading_heading})"))
                    .unwrap_or_default();
                let problem = format!("{} is set twice: keep one{misleading_heading}", entry.name);
                return Err(Problem::File(problem).at(source));
            }
            self.set(&entry.name, &entry.value, source.clone())?;
            self.warnings.extend(
                entry
                    .misleading_heading()
                    .map(|misleading_heading| format!("{source}: {misleading_heading}")),
            );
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
fn parse(text: &str) -> Result<Vec<FileLine>, String> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " ");
    let quoted: String = text.lines().map(|line| quote_bare_value(line) + "\n").collect();
    let mut entries = Vec::new();
    for (name, value) in quoted.parse::<Table>().map_err(|error| error.to_string())? {
        match value {
            Value::Table(rows) => {
                entries.extend(rows.into_iter().map(|row| FileLine::new(Some(&name), row)))
            }
            value => entries.push(FileLine::new(None, (name, value))),
        }
    }
    let (versions, entries): (Vec<_>, _) =
        entries.into_iter().partition(|entry| entry.name.eq_ignore_ascii_case("version"));
    match versions.iter().map(|entry| &entry.value).find(|version| *version != VERSION) {
        Some(version) => {
            Err(format!("the file has version {version}, and this Rondo reads version {VERSION}"))
        }
        None => Ok(entries),
    }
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
