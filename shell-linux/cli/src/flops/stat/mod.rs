//! Reading what `perf stat` prints, among whatever else is in the file.
//!
//! The lines are sorted by [`label`], and each that has a count becomes a [`row`]. The rows are
//! divided into one [`block`] for each run, and [`tally`] adds up each block.

mod block;
mod label;
mod number;
mod row;
mod tally;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};

use rondo::counters::Count;
use rondo_core::pmu::{CoreKind, Model};

use block::{PerfTarget, StatBlock, StatLine};
use label::LabelledLines;
use number::{decimal, is_digits};
use row::{EventRole, EventRoles};

const TITLE: &str = "counter stats for";
const STARTED: &str = "# started on";

/// The words of lines that name events and have no counts: the command, and what `-v` adds.
const REMARKS: [&str; 6] =
    ["perf stat", "metric expr", "parsing metric", "matched metric", "found event", "adding "];

/// One event's count, summed over intervals and over CPUs, cores or threads.
#[derive(Debug, PartialEq)]
pub(super) struct EventCount {
    /// Its name in lower case.
    pub event: String,
    /// Its name as the file has it.
    pub written: String,
    pub count: Count,
    /// Whether the run has further counts of the same thing, which were left out.
    pub repeated: bool,
}

/// What one perf printed.
#[derive(Debug, Default)]
pub(super) struct PerfRun {
    /// The rank or host in front of its lines, or nothing.
    pub label: String,
    /// Its cgroup, if perf counted several.
    pub cgroup: Option<String>,
    pub events: Vec<EventCount>,
    pub seconds: Option<f64>,
    /// The kinds of core on which it spent time, as far as its events name them.
    pub kinds: BTreeSet<CoreKind>,
    /// Whether perf's counts were cut down to the time on each kind of core.
    pub is_scaled_back: bool,
    /// Whether it is really the sum of several runs, whose lines cannot be told apart.
    pub is_mixed: bool,
}

#[derive(Default)]
pub(super) struct Stat {
    pub runs: Vec<PerfRun>,
    /// The CPU, which `-v` names.
    pub model: Option<&'static Model>,
}

/// Reads the runs that count any event that is `wanted`, whose names it is given in lower case.
pub(super) fn parse(text: &str, wanted: impl Fn(&str) -> bool) -> Result<Stat, String> {
    let mut known = HashMap::new();
    let mut roles = |name: &str| {
        *known.entry(name.to_owned()).or_insert_with(|| match name.split(':').next() {
            Some("duration_time") => Some(EventRole::Duration),
            _ if wanted(name) => Some(EventRole::FloatingPoint),
            _ => CoreKind::named_by(name).map(|_| EventRole::Presence),
        })
    };
    let blank =
        |letter: char| letter == '\u{feff}' || (letter.is_whitespace() && !letter.is_ascii());
    let text = text.replace("\r\n", "\n").replace('\r', "\n").replace(blank, " ");
    let cpuid = text.lines().find_map(|line| split_at_phrase(line, "using cpuid "));
    let model = cpuid.and_then(|(_, cpuid)| Model::named(cpuid).ok());
    let mut stat = Stat { model: model.filter(|model| !model.is_generic()), ..Stat::default() };
    // With `-v`, `Opening: EVENT` looks like a line with a label.
    let is_output = |stream: &LabelledLines| !stream.label.eq_ignore_ascii_case("opening");
    for stream in label::streams(&text).filter(is_output) {
        let blocks = block::blocks(lines(&stream, &mut roles)?)?;
        stat.runs.extend(runs(&blocks).map(|run| PerfRun { label: stream.label.clone(), ..run }));
    }
    Ok(stat)
}

/// Splits `line` around `phrase`, which is in lower case, whatever case the line has it in.
fn split_at_phrase<'a>(line: &'a str, phrase: &str) -> Option<(&'a str, &'a str)> {
    let at = line.to_ascii_lowercase().find(phrase)?;
    Some((&line[..at], &line[at + phrase.len()..]))
}

fn is_heading(line: &str) -> bool {
    split_at_phrase(line, TITLE).is_some() || line.trim_start().starts_with("# ")
}

fn is_columns(line: &str) -> bool {
    let first = line.trim_start().strip_prefix('#').and_then(|line| line.split_whitespace().next());
    first.is_some_and(|word| word.eq_ignore_ascii_case("time"))
}

/// Whether the line names an event without giving its result. `-v` prints the raw reading of each
/// event first, as `EVENT: count enabled running`.
fn is_remark(line: &str) -> bool {
    let line = line.to_ascii_lowercase();
    let mut words = line.split_whitespace().rev();
    let is_reading = words.by_ref().take(3).all(is_digits)
        && words.next().is_some_and(|word| word.ends_with(':'));
    is_reading
        || line.trim_start().starts_with("opening: ")
        || REMARKS.iter().any(|words| line.contains(words))
}

fn lines(stream: &LabelledLines, roles: &mut EventRoles) -> Result<Vec<StatLine>, String> {
    let text = &stream.text;
    let (mut lines, mut start, mut read_to, mut follows_row) = (Vec::new(), 0, 0, false);
    for (line, number) in text.split_inclusive('\n').zip(&stream.numbers) {
        let at_line = |what: String| format!("line {number}: {what}");
        let rest = text[start..].trim_start_matches([' ', '\t', '[']);
        let may_continue = std::mem::take(&mut follows_row);
        start += line.len();
        if start <= read_to {
            continue;
        } else if let Some((_, subject)) = split_at_phrase(line, TITLE) {
            lines.push(StatLine::Title(match subject.trim_start().to_ascii_lowercase() {
                subject if subject.starts_with("'system wide") => PerfTarget::AllCpus,
                subject if subject.starts_with("'cpu(s) ") => PerfTarget::SomeCpus,
                _ => PerfTarget::Program,
            }));
        } else if split_at_phrase(line, STARTED).is_some() {
            lines.push(StatLine::Started);
        } else if is_columns(line) {
            lines.push(StatLine::Columns);
        } else if rest.starts_with('{') {
            let (rows, length) = objects(rest, roles).map_err(at_line)?;
            lines.extend(rows);
            read_to = text.len() - rest.len() + length;
        } else if let Some((before, _)) = split_at_phrase(line, "seconds time elapsed") {
            let word = before.split_whitespace().next().unwrap_or_default();
            let seconds =
                decimal(word).ok_or_else(|| at_line(format!("`{word}` is not a time")))?;
            lines.push(StatLine::Elapsed(seconds));
        } else if let Some(share) = row::continued_share(line) {
            if let Some(StatLine::StatRow(row)) = lines.last_mut().filter(|_| may_continue) {
                (row.share, follows_row) = (share.or(row.share), true);
            }
        } else if !is_remark(line)
            && let Some(row) = row::from_text(line, roles).map_err(at_line)?
        {
            lines.push(StatLine::StatRow(row));
            follows_row = true;
        }
    }
    Ok(lines)
}

/// The rows of the JSON objects that begin on the first line of `text`, and the length of the text
/// that they take up.
fn objects(text: &str, roles: &mut EventRoles) -> Result<(Vec<StatLine>, usize), String> {
    let has_count = |line| split_at_phrase(line, "counter-value").is_some();
    let (mut rows, mut rest) = (Vec::new(), text);
    while rest.starts_with('{') {
        let mut objects = serde_json::Deserializer::from_str(rest).into_iter();
        match objects.next() {
            Some(Ok(object)) => rows.extend(row::from_json(&object, roles)?.map(StatLine::StatRow)),
            _ if rest.lines().next().is_some_and(has_count) => {
                return Err("it is not JSON; run perf with LC_ALL=C".into());
            }
            _ => break,
        }
        rest = rest[objects.byte_offset()..].trim_start_matches([' ', '\t', ',']);
    }
    Ok((rows, text.len() - rest.len()))
}

/// With `--summary`, a run's totals follow its intervals, and take their place.
fn runs(blocks: &[StatBlock]) -> impl Iterator<Item = PerfRun> {
    let (mut runs, mut follows_intervals) = (Vec::<PerfRun>::new(), false);
    for block in blocks {
        let mut run = PerfRun { cgroup: block.cgroup.clone(), ..tally::tally(block) };
        if run.events.is_empty() {
            continue;
        }
        let has_intervals = block.last_time().is_some();
        let is_summary =
            |last: &mut PerfRun| follows_intervals && !has_intervals && run.sums_up(last);
        if let Some(intervals) = runs.pop_if(is_summary) {
            run.seconds = intervals.seconds.filter(|_| block.elapsed.is_empty()).or(run.seconds);
        }
        runs.push(run);
        follows_intervals = has_intervals;
    }
    runs.into_iter()
}

impl PerfRun {
    /// Whether it has the counts of `intervals`. Estimates differ, as each interval has its own.
    fn sums_up(&self, intervals: &Self) -> bool {
        let agree = |(total, sum): (&EventCount, &EventCount)| {
            let is_within = |a: u64, b: u64, percent| a.abs_diff(b) <= a.max(b) / 100 * percent;
            total.event == sum.event
                && match (total.count, sum.count) {
                    (Count::Exact(a), Count::Exact(b)) => is_within(a, b, 1),
                    (Count::Scaled(a), Count::Scaled(b)) => is_within(a, b, 50),
                    _ => true,
                }
        };
        self.events.len() == intervals.events.len()
            && self.events.iter().zip(&intervals.events).all(agree)
    }
}
