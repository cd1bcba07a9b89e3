//! The events of a rank's timeline, and the file that holds them.
//!
//! The file has a line with its version, and then four little-endian 64-bit words for each event.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use super::stored::Cause;

/// Its number changes when a reader of the last format would misread this one.
const HEADER: &[u8] = b"rondo trace 1\n";

/// The memory that an event takes.
pub(super) const EVENT_BYTES: u64 = 32;
const _: () = assert!(size_of::<Event>() as u64 == EVENT_BYTES);

/// The name of a rank's file in `profile_dir`.
pub fn file_name(rank: u32) -> String {
    format!("rank-{rank}.trace")
}

/// A message of the program's, at one of its ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Message {
    /// The world rank at the other end.
    pub peer: u32,
    /// Its tag.
    pub tag: u32,
    /// The context of its communicator.
    pub context: u64,
    /// Sorts the messages that are otherwise alike, as MPI matches them.
    pub order: u64,
}

/// A call comes after its messages and its waits. Each pair of times is a beginning and an end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    /// The events from here on are another thread's.
    Thread,
    /// The call starts a send.
    Send(Message),
    /// It completes a receive.
    Receive(Message),
    /// It waits for this rank.
    Wait(Cause, u32, [u64; 2]),
    /// The call itself: its site, its size and its times.
    Call(u32, u64, [u64; 2]),
    /// Stands for a call while recording was off, whose messages still have to be counted.
    Unrecorded,
}

impl Event {
    /// The same, with sites numbered from `first_site` and with times for ticks.
    pub(super) fn stored(self, first_site: u32, time: impl Fn(u64) -> u64) -> Self {
        match self {
            Self::Wait(cause, peer, ticks) => Self::Wait(cause, peer, ticks.map(time)),
            Self::Call(site, bytes, ticks) => Self::Call(first_site + site, bytes, ticks.map(time)),
            other => other,
        }
    }

    fn emit(self) -> [u64; 4] {
        let head = |kind: u64, number: u32| kind << 32 | u64::from(number);
        match self {
            Self::Thread => [head(0, 0), 0, 0, 0],
            Self::Send(it) => [head(1, it.peer), it.tag.into(), it.context, it.order],
            Self::Receive(it) => [head(2, it.peer), it.tag.into(), it.context, it.order],
            Self::Wait(cause, peer, [from, to]) => [head(3, peer), cause as u64, from, to],
            Self::Call(site, bytes, [from, to]) => [head(4, site), bytes, from, to],
            Self::Unrecorded => [head(5, 0), 0, 0, 0],
        }
    }

    fn parse([head, first, second, third]: [u64; 4]) -> Option<Self> {
        let number = head as u32;
        let message = Message { peer: number, tag: first as u32, context: second, order: third };
        Some(match head >> 32 {
            0 => Self::Thread,
            1 => Self::Send(message),
            2 => Self::Receive(message),
            3 => Self::Wait(*Cause::ALL.get(first as usize)?, number, [second, third]),
            4 => Self::Call(number, first, [second, third]),
            5 => Self::Unrecorded,
            _ => return None,
        })
    }
}

/// Writes a rank's file. Each thread's events begin with [`Event::Thread`].
pub fn write(file: fs::File, events: impl Iterator<Item = Event>) -> io::Result<()> {
    let mut out = BufWriter::new(file);
    out.write_all(HEADER)?;
    for event in events {
        out.write_all(bytemuck::bytes_of(&event.emit()))?;
    }
    out.flush()
}

/// Reads a rank's file.
pub fn read(path: &Path) -> io::Result<Vec<Event>> {
    let bytes = fs::read(path)?;
    let events = bytes.strip_prefix(HEADER).and_then(|bytes| {
        let (events, []) = bytes.as_chunks::<32>() else { return None };
        events.iter().map(|event| Event::parse(bytemuck::cast(*event))).collect()
    });
    events.ok_or_else(|| io::Error::other("it is damaged, or no trace of format 1"))
}
