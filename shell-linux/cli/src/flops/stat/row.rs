//! One count, from a line of text or a JSON object.
//!
//! In every text form a line is `[time] [place [cpus]] count [unit] event [cgroup] ...`, so the
//! reader looks for an event that it wants, and then demands a count in front of it.

use rondo_core::pmu::CoreKind;
use serde_json::{Map, Value};

use super::number::{decimal, is_digits, whole_number};

/// The separators of `-x` that are tried on any line, and the space of the plain form.
const MARKS: [char; 5] = [';', '|', ',', '\t', ' '];
/// Further separators, which are also tried if a line has one for each field of `-x`.
const RARE_MARKS: [char; 8] = [':', '@', '!', '~', '^', '&', '$', '*'];
const FEWEST_MARKS: usize = 4;

/// Why an event is of interest.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum EventRole {
    FloatingPoint,
    /// It is the length of the run.
    Duration,
    /// It names a kind of core, so it tells how long the program was there.
    Presence,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Figure {
    Number(u64),
    NotCounted,
    NotSupported,
}

#[derive(Clone, Debug)]
pub(super) struct StatRow {
    /// The end of its interval, in seconds.
    pub time: Option<f64>,
    /// The CPU, core, socket or thread.
    pub place: String,
    pub cgroup: String,
    /// Its name in lower case.
    pub event: String,
    /// Its name as the file has it.
    pub written: String,
    pub role: EventRole,
    pub figure: Figure,
    /// The percentage of the time in which the event had a counter, if perf gave it.
    pub share: Option<f64>,
}

impl StatRow {
    pub fn number(&self) -> Option<u64> {
        if let Figure::Number(number) = self.figure { Some(number) } else { None }
    }

    pub fn kind(&self) -> Option<CoreKind> {
        CoreKind::named_by(&self.event)
    }

    /// What two rows share if they count the same thing.
    pub fn key(&self) -> (Option<u64>, &str, &str, &str) {
        (self.time.map(f64::to_bits), &self.place, &self.cgroup, &self.event)
    }
}

/// Gives the role of an event, by its name in lower case.
pub(super) type EventRoles<'a> = dyn FnMut(&str) -> Option<EventRole> + 'a;

/// perf writes a thread as its name, a hyphen and its id.
pub(super) fn is_thread(place: &str) -> bool {
    place.rsplit_once('-').is_some_and(|(name, id)| !name.is_empty() && is_digits(id))
}

fn is_time(field: &str) -> bool {
    let parts = field.split_once(['.', ',']);
    parts.is_some_and(|(seconds, nanos)| is_digits(seconds) && is_digits(nanos) && nanos.len() == 9)
}

/// A CPU, core, cache, die, socket or node.
fn is_hardware(field: &str) -> bool {
    field.starts_with(char::is_alphabetic) && field.ends_with(|last: char| last.is_ascii_digit())
}

/// The event in `field` and its role, if the field is one event and nothing else, which a line cut
/// at the wrong mark is not. `NAME [cpu_core]` becomes `cpu_core/NAME/`.
fn event(field: &str, roles: &mut EventRoles) -> Option<(String, EventRole)> {
    let name = match field.strip_suffix(']').and_then(|field| field.rsplit_once('[')) {
        Some((name, _)) if name.contains('/') => name.trim_end().to_owned(),
        Some((name, pmu)) => format!("{pmu}/{}/", name.trim_end()),
        None => field.to_owned(),
    };
    let head = name.split('/').next().unwrap_or_default();
    let is_name = head.starts_with(|letter: char| letter.is_ascii_alphabetic())
        && head.chars().all(|letter| letter.is_ascii_alphanumeric() || "_.:-=".contains(letter));
    let role = is_name.then(|| roles(&name.to_ascii_lowercase())).flatten()?;
    Some((name, role))
}

pub(super) fn from_json(
    object: &Map<String, Value>,
    roles: &mut EventRoles,
) -> Result<Option<StatRow>, String> {
    let get = |key: &str| {
        let (_, value) = object.iter().find(|(name, _)| name.eq_ignore_ascii_case(key))?;
        Some(value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned()))
    };
    let Some((written, role)) = get("event").and_then(|name| event(&name, roles)) else {
        return Ok(None);
    };
    let place = ["cpu", "core", "cache", "cluster", "die", "socket", "node", "thread"];
    let figure = figure(&get("counter-value").unwrap_or_default(), &written, role)?;
    Ok(figure.map(|figure| StatRow {
        time: get("interval").and_then(|time| decimal(&time)),
        place: place.into_iter().filter_map(get).collect(),
        cgroup: get("cgroup").unwrap_or_default(),
        share: get("pcnt-running").and_then(|share| decimal(&share)),
        event: written.to_ascii_lowercase(),
        written,
        role,
        figure,
    }))
}

pub(super) fn from_text(line: &str, roles: &mut EventRoles) -> Result<Option<StatRow>, String> {
    let data = without_comment(line).replace(" [cpu", "[cpu").replace(" [CPU", "[CPU");
    let rare = RARE_MARKS.into_iter().filter(|mark| data.matches(*mark).count() >= FEWEST_MARKS);
    for mark in MARKS.into_iter().filter(|mark| data.contains(*mark)).chain(rare) {
        let fields = fields(&data, mark);
        let mut events = fields.iter().enumerate().filter(|(_, field)| !is_thread(field));
        let found = events.find_map(|(at, field)| Some((at, event(field, roles)?)));
        let Some((at, (written, role))) = found else { continue };
        let (before, after) = (&fields[..at], &fields[at + 1..]);
        if is_prose(before, after) {
            return Ok(None);
        }
        let (time, place, figures) = in_front(before);
        // Only in the plain form can the mark between fields also be the one between thousands.
        if mark != ' ' && figures.len() > 1 && role != EventRole::Presence {
            let figures = figures.join(&mark.to_string());
            return Err(format!(
                "`{figures}` in front of {written} is several fields, not a count"
            ));
        }
        let figure = figure(&figures.join(" "), &written, role)?;
        let is_cgroup = |field: &&String| {
            !field.starts_with(['(', '[']) && decimal(field.trim_end_matches('%')).is_none()
        };
        let cgroup = after.first().filter(is_cgroup).cloned().unwrap_or_default();
        let share = closing_share(line).or_else(|| share_among(after, mark));
        let event = written.to_ascii_lowercase();
        let row = |figure| StatRow { time, place, cgroup, event, written, role, figure, share };
        return Ok(figure.map(row));
    }
    Ok(None)
}

/// A `#` with no space in front is part of a name, as in the thread `GC Thread#0`.
fn without_comment(line: &str) -> &str {
    let data = line.split(" # ").next().unwrap_or_default().trim_end();
    if data.trim_start().starts_with('#') { "" } else { data }
}

/// Whether the event stands in a sentence, as it does in perf's warnings and with `-v`.
fn is_prose(before: &[String], after: &[String]) -> bool {
    let is_word = |field: &String| {
        !field.contains(|letter: char| letter.is_ascii_digit() || "<>".contains(letter))
    };
    match before {
        [] => after.first().is_some_and(|next| next == "->" || (is_word(next) && after.len() > 1)),
        [first, .., last] => is_word(first) && is_word(last) && !is_filler(last),
        [_] => false,
    }
}

/// The unit of the duration, or what `--summary` prints in the place of a time.
fn is_filler(field: &str) -> bool {
    ["ns", "summary"].iter().any(|filler| field.eq_ignore_ascii_case(filler))
}

/// Divides the fields in front of an event into the time, the place and those of the count.
fn in_front(fields: &[String]) -> (Option<f64>, String, Vec<&str>) {
    let fields = fields.iter().map(String::as_str);
    let mut fields: Vec<_> = fields.filter(|field| !is_filler(field)).collect();
    let time = fields.first().is_some_and(|first| is_time(first)).then(|| fields.remove(0));
    let before_last = &fields[..fields.len().saturating_sub(1)];
    let thread_end = before_last.iter().rposition(|field| is_thread(field));
    let (place, skipped) = match (thread_end, before_last.first()) {
        // The name of a thread may have any number of spaces and separators in it.
        (Some(end), _) => (end + 1, 0),
        // All but a CPU are followed by their number of CPUs.
        (None, Some(first)) if is_hardware(first) => {
            let has_cpus = first.strip_prefix(['s', 'n', 'S', 'N']).and_then(|rest| rest.get(..1));
            (1, usize::from(has_cpus.is_some_and(is_digits)))
        }
        _ => (0, 0),
    };
    (time.and_then(decimal), fields[..place].join(" "), fields.split_off(place + skipped))
}

/// The plain form ends with the share, as `(49.99%)`, or in old versions `[49.99%]`.
fn closing_share(line: &str) -> Option<f64> {
    let line = line.trim_end().strip_suffix([')', ']'])?.strip_suffix('%')?;
    decimal(line.rsplit_once(['(', '['])?.1)
}

/// The share on a line that holds only a further metric of the event above it.
pub(super) fn continued_share(line: &str) -> Option<Option<f64>> {
    let (data, _) = line.split_once(" # ")?;
    let is_bare = |word| is_time(word) || is_hardware(word) || is_thread(word);
    data.split_whitespace().all(is_bare).then(|| closing_share(line))
}

/// `-x` has `[variance%] running-time share` after the event and its cgroup.
fn share_among(after: &[String], mark: char) -> Option<f64> {
    let is_variance = |field: &String| field.strip_suffix('%').and_then(decimal).is_some();
    let start = after.iter().take(3).position(is_variance).map_or(0, |at| at + 1);
    let mut numbers = after[start..].iter().filter(|field| decimal(field).is_some()).skip(1);
    let share = numbers.next()?;
    // perf does not quote a decimal comma.
    match numbers.next().filter(|next| mark == ',' && is_digits(share) && next.len() == 2) {
        Some(hundredths) => decimal(&format!("{share}.{hundredths}")),
        None => decimal(share),
    }
}

/// The fields of a line that are not empty.
fn fields(line: &str, mark: char) -> Vec<String> {
    if mark == ' ' {
        return line.split_whitespace().map(str::to_owned).collect();
    }
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(mark as u8)
        .has_headers(false)
        .from_reader(line.trim_start_matches(' ').as_bytes());
    let record = reader.records().next().and_then(Result::ok).unwrap_or_default();
    let is_modifiers =
        |field: &str| field.chars().all(|letter| "ukhgpsdwbUKHGPSDWB/".contains(letter));
    let mut fields = Vec::<String>::new();
    for field in record.iter().map(str::trim).filter(|field| !field.is_empty()) {
        match fields.last_mut() {
            // perf does not quote the commas of cpu/event=0xc7,umask=0x10/.
            Some(open) if open.contains('=') && open.matches('/').count() == 1 => {
                *open += &format!(",{field}")
            }
            // Nor the colon of NAME:u.
            Some(name)
                if mark == ':' && is_modifiers(field) && name.starts_with(char::is_alphabetic) =>
            {
                *name += &format!(":{field}")
            }
            _ => fields.push(field.to_owned()),
        }
    }
    fields
}

/// Reads a count. One that is not needed for the total is dropped if it cannot be read.
fn figure(text: &str, event: &str, role: EventRole) -> Result<Option<Figure>, String> {
    match (&*text.to_ascii_lowercase(), whole_number(text)) {
        // Some versions give the duration for one CPU, and a blank for each of the others.
        ("<not counted>" | "<not supported>", _) | (_, Some(0)) if role == EventRole::Duration => {
            Ok(None)
        }
        ("<not counted>", _) => Ok(Some(Figure::NotCounted)),
        ("<not supported>", _) => Ok(Some(Figure::NotSupported)),
        (_, Some(number)) => Ok(Some(Figure::Number(number))),
        _ if role == EventRole::Presence => Ok(None),
        ("", _) => Err(format!("there is no count in front of {event}")),
        _ => Err(format!(
            "`{text}` in front of {event} is not a count; give all its digits, as perf prints them"
        )),
    }
}
