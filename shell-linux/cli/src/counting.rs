//! What `rondo event`, `rondo flops` and `rondo profile` share.

use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd};

use rondo::counters::{Column, Count};
use rondo::settings::{Chosen, SettingSource};
use rondo_core::pmu::Model;
use serde::Serialize;

use crate::Result;

/// The version of these commands' JSON. It changes when a reader of the last would misread it.
const FORMAT: u32 = 1;

/// `--source`, for `#[command(flatten)]`.
#[derive(clap::Args)]
pub(crate) struct SourceArgs {
    /// Where counts come from [default: the best that works here, but never msr]
    #[arg(long, ignore_case = true, value_parser = ["auto", "perf", "msr", "step", "time"])]
    source: Option<String>,
}

impl SourceArgs {
    /// `chosen` with this source, if one was given.
    pub fn applied_to(&self, mut chosen: Chosen) -> Result<Chosen> {
        if let Some(source) = &self.source {
            chosen.set("profile_source", source, SettingSource::CommandLine)?;
        }
        Ok(chosen)
    }
}

/// The `value_parser` of `--cpu`.
pub(crate) fn model(name: &str) -> std::result::Result<&'static Model, rondo_core::pmu::Error> {
    Model::named(name)
}

/// Prints an object with the fields of `body` and the version of the format.
pub(crate) fn print_json(body: impl Serialize) -> Result<()> {
    #[derive(Serialize)]
    struct Versioned<T> {
        format: u32,
        #[serde(flatten)]
        body: T,
    }
    let mut out = io::BufWriter::new(crate::output::Stdout);
    serde_json::to_writer_pretty(&mut out, &Versioned { format: FORMAT, body })?;
    writeln!(out)?;
    Ok(out.flush()?)
}

/// Runs `work`. If `divert` is set, what it and its children print goes to standard error, which
/// leaves standard output to the JSON.
pub(crate) fn diverting<T>(divert: bool, work: impl FnOnce() -> Result<T>) -> Result<T> {
    if !divert {
        return work();
    }
    // SAFETY: the descriptor is open, and standard output is never left closed.
    let print_to = |fd| unsafe { libc::dup2(fd, libc::STDOUT_FILENO) };
    let saved = io::stdout().as_fd().try_clone_to_owned()?;
    print_to(libc::STDERR_FILENO);
    let outcome = work();
    print_to(saved.as_raw_fd());
    outcome
}

/// A number with commas between the thousands.
pub(crate) fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// A count with its mark, where `number` writes its value.
pub(crate) fn marked(count: Count, number: impl FnOnce(u64) -> String) -> String {
    match count {
        Count::Exact(value) => number(value),
        Count::Scaled(value) => format!("~{}", number(value)),
        Count::AtLeast(value) => format!(">={}", number(value)),
        Count::Unavailable => "n/a".to_owned(),
    }
}

/// A size in the largest unit that gives it exactly: `8 B`, `3 KiB`, `16,385 B`.
pub(crate) fn with_unit(bytes: u64) -> String {
    const UNITS: [&str; 5] = ["B", "KiB", "MiB", "GiB", "TiB"];
    let unit = (bytes.max(1).trailing_zeros() as usize / 10).min(UNITS.len() - 1);
    format!("{} {}", grouped(bytes >> (10 * unit)), UNITS[unit])
}

/// What the marks on `counts` mean, and the remedies, when they come from the source so named.
pub(crate) fn legend(source: &str, counts: impl IntoIterator<Item = Count>) -> Vec<String> {
    let (mut scaled, mut partial) = (false, false);
    for count in counts {
        scaled |= matches!(count, Count::Scaled(_));
        partial |= matches!(count, Count::AtLeast(_) | Count::Unavailable);
    }
    let meanings = match source {
        "step" => [
            "~ is an estimate from the first bytes or fragments of a call; raise step_limit and \
             step_loop_limit to step them all",
            ">= and n/a mean that not all was stepped. Stepping leaves out the program's own work \
             outside regions, and stops at step_limit, at step_loop_limit, and at a fork, a new \
             thread or a change of signal handling",
        ],
        _ => [
            "~ is scaled up from the time in which the event had a counter; count fewer events",
            ">= and n/a mean that an event never had a counter; count fewer events, or run longer",
        ],
    };
    let needed = meanings.into_iter().zip([scaled, partial]).filter(|(_, needed)| *needed);
    needed.map(|(meaning, _)| meaning.to_owned()).collect()
}

/// Why some columns have no counts, and how the counts of others mislead. Each reason comes once.
pub(crate) fn column_notes<'a>(columns: impl IntoIterator<Item = &'a Column>) -> Vec<String> {
    let mut reasons: Vec<(String, Vec<&str>)> = Vec::new();
    for column in columns {
        let unavailable = column.unavailable.as_ref().map(|why| format!(" unavailable: {why}"));
        let Some(reason) = unavailable.or(column.caveat.as_ref().map(|how| format!(": {how}")))
        else {
            continue;
        };
        match reasons.iter_mut().find(|(known, _)| *known == reason) {
            Some((_, names)) if names.contains(&&*column.name) => {}
            Some((_, names)) => names.push(&column.name),
            None => reasons.push((reason, vec![&column.name])),
        }
    }
    reasons.into_iter().map(|(reason, names)| names.join(", ") + &reason).collect()
}

/// Prints each note on a line of its own, after an empty one.
pub(crate) fn print_notes(notes: &[String]) {
    if !notes.is_empty() {
        println!();
    }
    notes.iter().for_each(|note| println!("note: {note}"));
}
