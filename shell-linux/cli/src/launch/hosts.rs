//! Lists and files of hosts, as Hydra, Open MPI and Intel MPI write them.

use std::fs;
use std::net::IpAddr;
use std::path::Path;

use crate::{Result, run};

/// One entry of a list.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Host {
    pub name: String,
    /// The ranks that it takes before the next host gets any. Only [`Host::this_machine`] has no count.
    pub slots: Option<u32>,
    pub max_slots: Option<u32>,
}

impl Host {
    /// For a job that names no host.
    pub fn this_machine() -> Self {
        Self { name: "localhost".into(), slots: None, max_slots: None }
    }

    pub fn is_local(&self) -> bool {
        if let Ok(address) = self.name.trim_matches(['[', ']']).parse::<IpAddr>() {
            return address.is_loopback();
        }
        let short = |name: &str| name.split('.').next().unwrap_or(name).trim().to_lowercase();
        let own = || fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        short(&self.name) == "localhost" || short(&self.name) == short(&own())
    }

    /// Reads `NAME`, `NAME:4` or `NAME slots=4 max_slots=8`.
    fn parse(entry: &str) -> Result<Self> {
        let entry = Vec::from_iter(entry.split('=').map(str::trim)).join("=");
        let mut words = entry.split_whitespace();
        let (name, count) = split_count(words.next().unwrap_or_default());
        let is_name = name.starts_with(|first: char| first.is_ascii_alphanumeric())
            && name.chars().all(|it| it.is_ascii_alphanumeric() || "._-@".contains(it));
        if !is_name && name.trim_matches(['[', ']']).parse::<IpAddr>().is_err() {
            return Err("it is no host's name; write each host out, as NAME or NAME:SLOTS".into());
        }
        let (mut slots, mut max_slots) = (count.map(run::ranks).transpose()?, None);
        for word in words {
            let (key, value) = word.split_once('=').unwrap_or((word, ""));
            let field = match &*key.to_lowercase().replace('-', "_") {
                "slots" | "cpu" | "count" => &mut slots,
                "max_slots" | "slots_max" => &mut max_slots,
                _ => return Err(format!("{word} is neither slots=N nor max_slots=N").into()),
            };
            if field.replace(run::ranks(value)?).is_some() {
                return Err("it has two counts".into());
            }
        }
        Ok(Self { name: name.into(), slots: slots.or(max_slots).or(Some(1)), max_slots })
    }
}

/// The host and the count in `HOST:COUNT`. An IPv6 address has a count only if it is in brackets.
fn split_count(word: &str) -> (&str, Option<&str>) {
    match word.rsplit_once(':') {
        Some((host, count)) if !host.contains(':') || host.ends_with(']') => (host, Some(count)),
        _ => (word, None),
    }
}

/// Reads hosts between commas or lines.
pub(crate) fn parse(list: &str) -> Result<Vec<Host>> {
    let lines = list.trim_start_matches('\u{feff}').split(['\n', '\r']);
    let entries = lines.flat_map(|line| line.split('#').next().unwrap_or(line).split(','));
    let host = |entry| Host::parse(entry).map_err(|error| format!("{entry:?}: {error}").into());
    let hosts = entries.map(str::trim).filter(|entry| !entry.is_empty()).map(host);
    let hosts = hosts.collect::<Result<Vec<_>>>()?;
    if hosts.is_empty() { Err("no host is named".into()) } else { Ok(hosts) }
}

pub(crate) fn read(file: &Path) -> Result<Vec<Host>> {
    let hosts = fs::read_to_string(file).map_err(Into::into).and_then(|list| parse(&list));
    Ok(hosts.map_err(|error| format!("{}: {error}", file.display()))?)
}
