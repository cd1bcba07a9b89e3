//! The timeline, in the Trace Event Format that Perfetto opens.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::{fmt, fs};

use rondo::profile::trace::{Event, Message};
use serde_json::Value;

use super::analysis::Analysis;
use super::words;

/// All tracks are threads of one process, because Perfetto keeps only those in order. It shows each number
/// beside the name, where a small one would be taken for a rank.
const PROCESS: u64 = 1_000_000;

/// The sender, the receiver, the context and the tag. Such messages are received in the order of their sends.
type Channel = (u32, u32, u64, u32);

/// One end of a message.
struct End {
    order: u64,
    /// Its thread and its time, unless recording was off.
    place: Option<(u32, u64)>,
}

/// Nanoseconds, as the microseconds of the format.
struct Micros(u64);

impl fmt::Display for Micros {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

struct Writer<'a> {
    out: BufWriter<fs::File>,
    analysis: &'a Analysis,
    /// The time of the first call.
    origin: u64,
    /// The most threads of any rank.
    threads: u64,
    /// The name and the constant arguments of each row, in JSON.
    rows: Vec<String>,
    /// The sends and the receives.
    channels: BTreeMap<Channel, [Vec<End>; 2]>,
}

pub(super) fn write(analysis: &Analysis, file: fs::File) -> io::Result<()> {
    let traces = &analysis.profile.traces;
    let begin =
        |event: &Event| if let Event::Call(_, _, [begin, _]) = event { Some(*begin) } else { None };
    let rows = analysis.sites.rows.iter().map(|row| {
        let name = Value::from(&*row.call);
        let caller = Value::from(words::location(row.location.as_ref()));
        let communicator = row.communicator.as_deref().map(Value::from);
        let communicator =
            communicator.map(|it| format!(r#""communicator":{it},"#)).unwrap_or_default();
        format!(r#""name":{name},"args":{{"caller":{caller},{communicator}"#)
    });
    let threads = |events: &Vec<Event>| events.iter().filter(|it| **it == Event::Thread).count();
    let mut writer = Writer {
        threads: traces.values().map(threads).max().unwrap_or(1) as u64,
        out: BufWriter::new(file),
        analysis,
        origin: traces.values().flatten().filter_map(begin).min().unwrap_or(0),
        rows: rows.collect(),
        channels: BTreeMap::new(),
    };
    write!(writer.out, r#"{{"displayTimeUnit":"ns","traceEvents":["#)?;
    let name = r#""name":"process_name","args":{"name":"MPI job"}"#;
    write!(writer.out, r#"{{"ph":"M","pid":{PROCESS},{name}}}"#)?;
    traces.iter().try_for_each(|(rank, events)| writer.rank(*rank, events))?;
    writer.arrows()?;
    writeln!(writer.out, "\n]}}")?;
    writer.out.flush()
}

impl Writer<'_> {
    fn event(
        &mut self,
        (rank, thread): (u32, u32),
        time: u64,
        rest: fmt::Arguments,
    ) -> io::Result<()> {
        let time = Micros(time.saturating_sub(self.origin));
        let tid = PROCESS + u64::from(rank) * self.threads + u64::from(thread);
        write!(self.out, ",\n{{\"pid\":{PROCESS},\"tid\":{tid},\"ts\":{time},{rest}}}")
    }

    fn rank(&mut self, rank: u32, events: &[Event]) -> io::Result<()> {
        let mut last = (0, self.origin);
        for (thread, events) in (0..).zip(events.split(|event| *event == Event::Thread).skip(1)) {
            if !events.is_empty() {
                let other = if thread == 0 { String::new() } else { format!(", thread {thread}") };
                let name = format!("rank {rank}{other}");
                let rest =
                    format_args!(r#""ph":"M","name":"thread_name","args":{{"name":"{name}"}}"#);
                self.event((rank, thread), 0, rest)?;
            }
            let mut free = 0;
            for call in
                events.split_inclusive(|it| matches!(it, Event::Call(..) | Event::Unrecorded))
            {
                free = self.call((rank, thread), call, free)?;
            }
            last = if free > last.1 { (thread, free) } else { last };
        }
        let stored = self.analysis.profile.ranks.iter().find(|it| it.rank == rank);
        if let Some(dropped @ 1..) = stored.and_then(|it| it.dropped_events) {
            let name = format!("{dropped} later events were dropped");
            self.event(
                (rank, last.0),
                last.1,
                format_args!(r#""ph":"i","s":"t","name":"{name}""#),
            )?;
        }
        Ok(())
    }

    /// Writes a call and its waits, on a track that is `free` from this time. Gives the next such time.
    fn call(&mut self, track: (u32, u32), events: &[Event], free: u64) -> io::Result<u64> {
        let mut times = None;
        if let Some(&Event::Call(site, bytes, [begin, end])) = events.last() {
            // The first and the last nanosecond are the call's own, for its arrows.
            let begin = begin.max(free);
            let end = end.max(begin.saturating_add(2));
            let row = self.rows[self.analysis.sites.number(track.0, site)].clone();
            let length = Micros(end - begin);
            let rest =
                format_args!(r#""ph":"X","cat":"call","dur":{length},{row}"bytes":{bytes}}}"#);
            self.event(track, begin, rest)?;
            // Perfetto turns an arrow round if the slice at its head begins before the one at its tail.
            if events.iter().any(|event| matches!(event, Event::Receive(_))) {
                let rest =
                    format_args!(r#""ph":"X","cat":"message","dur":0.001,"name":"received""#);
                self.event(track, end - 1, rest)?;
            }
            times = Some((begin, end));
        }
        let mut waited = times.map_or(0, |(begin, _)| begin.saturating_add(1));
        for event in events {
            let mut note = |channel, side: usize, message: Message, time: Option<u64>| {
                let end = End { order: message.order, place: time.map(|time| (track.1, time)) };
                self.channels.entry(channel).or_default()[side].push(end);
            };
            match (*event, times) {
                (Event::Send(it), _) => {
                    note((track.0, it.peer, it.context, it.tag), 0, it, times.map(|it| it.0));
                }
                (Event::Receive(it), _) => {
                    note((it.peer, track.0, it.context, it.tag), 1, it, times.map(|it| it.1 - 1));
                }
                (Event::Wait(cause, peer, [from, to]), Some((_, end))) => {
                    let (from, to) = (from.max(waited), to.min(end.saturating_sub(2)));
                    if from < to {
                        let (length, cause) = (Micros(to - from), words::cause(cause));
                        let rest = format_args!(
                            r#""ph":"X","cat":"wait","dur":{length},"name":"{cause}","args":{{"rank":{peer}}}"#
                        );
                        self.event(track, from, rest)?;
                        waited = to;
                    }
                }
                _ => {}
            }
        }
        Ok(times.map_or(free, |(_, end)| end))
    }

    fn arrows(&mut self) -> io::Result<()> {
        let mut id = 0_u64;
        for ((from, to, ..), mut ends) in std::mem::take(&mut self.channels) {
            ends.iter_mut().for_each(|side| side.sort_by_key(|end| end.order));
            let pairs = ends[0].iter().zip(&ends[1]).filter_map(|(a, b)| a.place.zip(b.place));
            for ((sender, sent), (receiver, received)) in pairs {
                id += 1;
                let arrow = format!(r#""cat":"message","name":"message","id":{id}"#);
                self.event((from, sender), sent, format_args!(r#""ph":"s",{arrow}"#))?;
                self.event((to, receiver), received, format_args!(r#""ph":"f","bp":"e",{arrow}"#))?;
            }
        }
        Ok(())
    }
}
