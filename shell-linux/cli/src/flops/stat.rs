//! Reading what `perf stat` prints, among whatever else is in the file.
//!
//! In every text form a line is `[time] [place [cpus]] count [unit] event ...`, so the reader
//! looks for an event that it wants, and then demands a count in front of it.

use std::collections::HashSet;

use rondo::counters::Count;
use serde_json::{Map, Value};

const DURATION: &str = "duration_time";
const GROUP_MARKS: [char; 6] = [',', '.', ' ', '\'', '’', '_'];

/// One event's count, summed over intervals and over CPUs, cores or threads.
#[derive(Debug, PartialEq)]
pub(super) struct Counted {
    pub event: String,
    pub count: Count,
    /// Whether the file has further counts of the same thing, which were left out.
    pub repeated: bool,
}

#[derive(Debug, PartialEq)]
pub(super) struct Stat {
    pub events: Vec<Counted>,
    pub seconds: Option<f64>,
}

struct Row {
    /// The end of its interval, in seconds.
    time: Option<f64>,
    /// The CPU, core, socket or thread.
    place: String,
    event: String,
    count: Count,
}

/// Reads the counts of the events that are `wanted`, whose names it is given in lower case.
pub(super) fn parse(text: &str, mut wanted: impl FnMut(&str) -> bool) -> Result<Stat, String> {
    let mut wanted = |name: &str| name == DURATION || (is_name(name) && wanted(name));
    let blank =
        |letter: char| letter == '\u{feff}' || (letter.is_whitespace() && !letter.is_ascii());
    let text = text.replace("\r\n", "\n").replace('\r', "\n").replace(blank, " ").to_lowercase();
    let (mut rows, mut elapsed, mut start, mut read_to) = (Vec::new(), Vec::new(), 0, 0);
    for (number, line) in text.split_inclusive('\n').enumerate() {
        let at_line = |what: String| format!("line {}: {what}", number + 1);
        let rest = text[start..].trim_start_matches([' ', '\t', '[']);
        start += line.len();
        if start <= read_to
            || ["perf stat", "counter stats for"].iter().any(|title| line.contains(title))
        {
            continue;
        } else if rest.starts_with('{') {
            let mut objects = serde_json::Deserializer::from_str(rest).into_iter();
            match objects.next() {
                Some(Ok(object)) => rows.extend(json_row(&object, &mut wanted).map_err(at_line)?),
                _ if line.contains("counter-value") => {
                    return Err(at_line("it is not JSON; run perf with LC_ALL=C".into()));
                }
                _ => continue,
            }
            read_to = text.len() - rest.len() + objects.byte_offset();
        } else if let Some((before, _)) = line.split_once("seconds time elapsed") {
            let word = before.split_whitespace().next().unwrap_or_default();
            elapsed.push(decimal(word).ok_or_else(|| at_line(format!("`{word}` is not a time")))?);
        } else {
            rows.extend(text_row(line, &mut wanted).map_err(at_line)?);
        }
    }
    Ok(summed(rows, &elapsed))
}

fn summed(mut rows: Vec<Row>, elapsed: &[f64]) -> Stat {
    let last_interval = rows.iter().filter_map(|row| row.time).reduce(f64::max);
    // With --summary, the totals follow the intervals.
    if rows.iter().any(|row| row.time.is_none()) {
        rows.retain(|row| row.time.is_none());
    }
    let duration =
        rows.iter().filter(|row| row.event == DURATION).find_map(|row| row.count.value());
    let mean = (!elapsed.is_empty()).then(|| elapsed.iter().sum::<f64>() / elapsed.len() as f64);
    let (mut events, mut seen) = (Vec::<Counted>::new(), HashSet::new());
    for row in rows.iter().filter(|row| row.event != DURATION) {
        let is_new = seen.insert((row.time.map(f64::to_bits), &row.place, &row.event));
        match events.iter_mut().find(|known| known.event == row.event) {
            Some(known) if is_new => known.count = known.count + row.count,
            Some(known) => known.repeated = true,
            None => {
                events.push(Counted { event: row.event.clone(), count: row.count, repeated: false })
            }
        }
    }
    Stat { events, seconds: mean.or(last_interval).or(duration.map(|nanos| nanos as f64 / 1e9)) }
}

/// Whether `field` is one event and nothing else, which a line cut at the wrong mark is not.
fn is_name(field: &str) -> bool {
    let head = field.split('/').next().unwrap_or_default();
    head.starts_with(|letter: char| letter.is_ascii_alphabetic())
        && head.chars().all(|letter| letter.is_ascii_alphanumeric() || "_.:-=".contains(letter))
}

fn json_row(
    object: &Map<String, Value>,
    wanted: &mut impl FnMut(&str) -> bool,
) -> Result<Option<Row>, String> {
    let get = |key: &str| {
        object.get(key).map(|value| {
            value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned())
        })
    };
    let Some(event) = get("event").filter(|event| wanted(event)) else { return Ok(None) };
    let place = ["cpu", "core", "cache", "cluster", "die", "socket", "node", "thread", "cgroup"];
    let share = get("pcnt-running").and_then(|share| decimal(&share));
    Ok(Some(Row {
        time: get("interval").and_then(|time| decimal(&time)),
        place: place.into_iter().filter_map(get).collect(),
        count: count(&get("counter-value").unwrap_or_default(), share, &event)?,
        event,
    }))
}

fn text_row(line: &str, wanted: &mut impl FnMut(&str) -> bool) -> Result<Option<Row>, String> {
    let data = line.split('#').next().unwrap_or_default().trim_end();
    for mark in [';', '|', ',', '\t', ' '].into_iter().filter(|mark| data.contains(*mark)) {
        let fields = fields(data, mark);
        let Some(at) = fields.iter().position(|field| wanted(field)) else { continue };
        let (before, event, after) = (&fields[..at], fields[at].clone(), &fields[at + 1..]);
        // The plain form ends with the share of the time that was counted, and -x has it after the time.
        let in_brackets = line.trim_end().strip_suffix("%)").and_then(|line| line.rsplit_once('('));
        let share = match in_brackets {
            Some((_, share)) => decimal(share),
            None => after.iter().filter_map(|field| decimal(field)).nth(1),
        };
        let mut before = before
            .iter()
            .map(String::as_str)
            .filter(|field| !["ns", "summary"].contains(field))
            .peekable();
        let is_time =
            |field: &&str| field.rsplit_once(['.', ',']).is_some_and(|(_, nanos)| nanos.len() == 9);
        let time = before.next_if(is_time).and_then(decimal);
        let is_place = |field: &&str| {
            field.contains(char::is_alphabetic)
                && field.ends_with(|last: char| last.is_ascii_digit())
        };
        let place = if before.clone().count() > 1 { before.next_if(is_place) } else { None }
            .unwrap_or_default();
        // A socket, core or node is followed by its number of CPUs.
        if place
            .strip_prefix(['s', 'n'])
            .is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
        {
            before.next();
        }
        // Only in the plain form can the mark between fields also be the one between thousands.
        let figures = before.collect::<Vec<_>>().join(if mark == ' ' { " " } else { "|" });
        return Ok(Some(Row {
            time,
            place: place.to_owned(),
            count: count(&figures, share, &event)?,
            event,
        }));
    }
    Ok(None)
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
    let mut fields = Vec::<String>::new();
    for field in record.iter().map(str::trim).filter(|field| !field.is_empty()) {
        match fields.last_mut() {
            // perf does not quote the commas of cpu/event=0xc7,umask=0x10/.
            Some(open) if open.contains('=') && open.matches('/').count() == 1 => {
                *open += &format!(",{field}")
            }
            _ => fields.push(field.to_owned()),
        }
    }
    fields
}

fn decimal(text: &str) -> Option<f64> {
    let is_plain =
        text.trim().chars().all(|letter| letter.is_ascii_digit() || ".,".contains(letter));
    text.trim().replace(',', ".").parse().ok().filter(|number: &f64| is_plain && number.is_finite())
}

/// `share` is the percentage of the time in which the event had a counter.
fn count(text: &str, share: Option<f64>, event: &str) -> Result<Count, String> {
    match whole_number(text) {
        _ if ["<not counted>", "<not supported>"].contains(&text) => Ok(Count::Unavailable),
        Some(value) if share.is_some_and(|share| share < 100.0) => Ok(Count::Scaled(value)),
        Some(value) => Ok(Count::Exact(value)),
        None if text.is_empty() => Err(format!("there is no count in front of {event}")),
        None => Err(format!(
            "`{text}` in front of {event} is not a count; give all its digits, as perf prints them"
        )),
    }
}

/// A count has no fraction, so `1.234` and `1,234` are the same. JSON adds six decimals.
fn whole_number(text: &str) -> Option<u64> {
    let is_decimals = |digits: &str| {
        digits.bytes().all(|digit| digit.is_ascii_digit())
            && (digits.len() == 6 || (digits.len() < 3 && digits.trim_matches('0').is_empty()))
    };
    let text = text
        .rsplit_once(['.', ','])
        .filter(|(_, last)| is_decimals(last))
        .map_or(text, |(whole, _)| whole);
    let groups: Vec<_> =
        text.split(text.chars().find(|mark| GROUP_MARKS.contains(mark)).unwrap_or(',')).collect();
    // India groups by two above the thousands.
    let is_grouped = match &groups[..] {
        [first, middle @ .., last] => {
            (1..=3).contains(&first.len())
                && last.len() == 3
                && middle.iter().all(|group| (2..=3).contains(&group.len()))
        }
        _ => true,
    };
    groups.concat().parse().ok().filter(|_| is_grouped)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<(Vec<Count>, Option<f64>), String> {
        let stat = parse(text, |name| name.contains("c7") && !name.contains(';'))?;
        Ok((stat.events.iter().map(|counted| counted.count).collect(), stat.seconds))
    }

    #[test]
    fn every_form_gives_the_same_count() {
        for text in [
            "   1,234,567      r10c7     #  1.2 M/sec    ( +-  1.97% )",
            "1.234.567 R10C7\r\n",
            "\u{feff}1\u{202f}234\u{202f}567\tr10c7",
            "  1 234 567  r10c7",
            "1'234'567 r10c7",
            "12,34,567 cpu/event=0xc7,umask=0x10/u",
            "$ perf stat -e r10c7 ./a\n Performance counter stats for './a r10c7':\n1234567 r10c7",
            "1234567,,r10c7,2063039,100.00,36.509,K/sec",
            "1234567,,cpu/event=0xc7,umask=0x10/,2063039,100.00,,",
            "1234567;;r10c7;2.05%;1801529;100,00;;",
            "\"1,234,567\",\"\",\"r10c7\"",
            "CPU0,1234560,,r10c7,9,100.00\nCPU1,7,,r10c7,9,100.00",
            "S0-D0-C0,1,1234560,,r10c7,9,100.00\nS0-D0-C1,1,7,,r10c7,9,100.00",
            "S0   2   1,234,000  r10c7\nS1   2   567  r10c7",
            "1234567 r10c7\n1234567 r10c7",
            r#"{"counter-value" : "1234567.000000", "event" : "r10c7", "pcnt-running" : 100.00}"#,
            "[\n {\n  \"event\": \"r10c7\",\n  \"counter-value\": 1234567\n }\n]",
        ] {
            assert_eq!(read(text), Ok((vec![Count::Exact(1_234_567)], None)), "{text}");
        }
    }

    #[test]
    fn the_time_comes_from_any_of_three_places() {
        for text in [
            "30 r10c7\n 2,500000000 seconds time elapsed",
            "30 r10c7\n 2.5 +- 0.1 seconds time elapsed  ( +-  0.31% )",
            "30,,r10c7,9,100.00\n2500000000,ns,duration_time,9,100.00",
            "# time counts unit events\n 1.000000000  10  r10c7\n 2.500000000  20  r10c7",
            "1.000000000,10,,r10c7\n2.500000000,20,,r10c7\nsummary,30,,r10c7",
        ] {
            assert_eq!(read(text), Ok((vec![Count::Exact(30)], Some(2.5))), "{text}");
        }
    }

    #[test]
    fn partial_counts_are_marked() {
        for (text, count) in [
            ("30 r10c7  # 1 K/sec  ( +- 1.00% )  (49.99%)", Count::Scaled(30)),
            ("30,,r10c7,0.5%,999,49.99,,", Count::Scaled(30)),
            ("  <not counted>  r10c7   (0.00%)", Count::Unavailable),
            ("<NOT SUPPORTED>,,r10c7,0,100.00,,", Count::Unavailable),
            ("CPU0 30 r10c7\nCPU1 <not counted> r10c7", Count::AtLeast(30)),
        ] {
            assert_eq!(read(text), Ok((vec![count], None)), "{text}");
        }
    }

    #[test]
    fn a_damaged_count_is_refused_with_its_line() {
        for count in ["1.04E+12", "12,34", "1,234.567", "-5", "99999999999999999999", "", "many"] {
            let error = read(&format!("\n {count} r10c7")).unwrap_err();
            assert!(error.starts_with("line 2: "), "{error}");
        }
        assert!(read("1,234,567,,r10c7,9,100.00").is_err());
    }
}
