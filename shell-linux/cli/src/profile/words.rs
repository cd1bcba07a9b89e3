//! Figures, ranks and places, as a report writes them.

use std::path::Path;

use rondo::profile::stored::{Cause, Location};

use super::ranks::Measure;

/// A list names at most so many runs of ranks.
const MOST_RUNS: usize = 4;

pub(super) fn time(seconds: f64) -> String {
    Measure::Time.number((seconds * 1e9) as u64)
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

/// A rounded size: "96 B", "4 KiB" or "1.5 MiB".
pub(super) fn bytes(bytes: u64) -> String {
    let power = bytes.max(1).ilog(1024);
    let (unit, value) = (1_u64 << (10 * power), bytes as f64 / 1024_f64.powi(power as i32));
    let decimals = usize::from(!bytes.is_multiple_of(unit) && value < 100.0);
    let name = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power as usize];
    format!("{value:.decimals$} {name}")
}

/// "rank 3", "ranks 0-2, 5", or "ranks 0, 2, 4, 6 and 28 more".
pub(super) fn ranks(ranks: impl IntoIterator<Item = u32>) -> String {
    let mut ranks = Vec::from_iter(ranks.into_iter().map(|rank| rank as usize));
    ranks.sort();
    let named = ranks.chunk_by(|a, b| a + 1 == *b).take(MOST_RUNS).map(<[_]>::len).sum();
    let more = (named < ranks.len()).then(|| format!(" and {} more", ranks.len() - named));
    rondo::job::list_ranks(&ranks[..named]) + &more.unwrap_or_default()
}

/// "solve (heat.c:12)", "solve+0x4f (heat)" or "heat+0x11a0". Names may hold anything, so they are escaped.
pub(super) fn location(location: Option<&Location>) -> String {
    let Some(Location { object, function, file, line, after_line, offset }) = location else {
        return "an unknown caller".into();
    };
    let (file, offset) = (file.as_deref().map(Path::new), offset.unwrap_or(0));
    let after = if line.is_none() { "after " } else { "" };
    let line = file.and_then(Path::file_name).zip(line.or(*after_line));
    let line = line.map(|(file, line)| format!("{after}{}:{line}", file.display()));
    printable(&match (function, line) {
        (Some(function), Some(line)) => format!("{function} ({line})"),
        (None, Some(line)) => line,
        (Some(function), None) => format!("{function}+{offset:#x} ({object})"),
        (None, None) => format!("{object}+{offset:#x}"),
    })
}

/// Text of the user's, which cannot steer a terminal.
pub(super) fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

pub(super) fn cause(cause: Cause) -> &'static str {
    match cause {
        Cause::LateSender => "late sender",
        Cause::LateReceiver => "late receiver",
        Cause::LateArrival => "late arrival",
        Cause::Transfer => "transfer",
        Cause::Other => "other wait",
    }
}

pub(super) fn capital(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_have_units_and_long_lists_are_cut() {
        let sizes = [0, 1023, 4096, 1536 << 10, 200_000, u64::MAX].map(bytes);
        assert_eq!(sizes, ["0 B", "1023 B", "4 KiB", "1.5 MiB", "195 KiB", "16.0 EiB"]);
        assert_eq!(ranks([5, 0, 2, 1]), "ranks 0-2, 5");
        assert_eq!(ranks((0..32).map(|it| 2 * it)), "ranks 0, 2, 4, 6 and 28 more");
    }
}
