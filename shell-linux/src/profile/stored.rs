//! A rank's profile as it is stored, in TOML. A field with a default is absent from older files.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::samples::Samples;
use crate::counters::{Column, Count, Usage};

/// The version of the format. It changes when a reader of the last one would misread this one.
pub const FORMAT: u32 = 1;

/// The name of a rank's file in `profile_dir`.
pub fn file_name(rank: u32) -> String {
    format!("rank-{rank}.toml")
}

/// All that one rank recorded.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rank {
    /// [`FORMAT`].
    pub format: u32,
    /// Its rank in the world.
    pub rank: u32,
    /// The size of the world.
    pub size: u32,
    /// The microarchitecture.
    pub cpu: String,
    /// The source of the counts.
    pub source: String,
    /// What the counts of each [`Cost`] are.
    pub columns: Vec<Column>,
    /// The time from initializing to finalizing.
    pub seconds: f64,
    /// What the operating system counted for the whole process.
    pub usage: Usage,
    /// Its regions. One with the empty name holds what is outside the others.
    pub regions: Vec<Region>,
    /// What it sent, the messages of collectives included.
    pub sent: Vec<Traffic>,
    /// Whether some node had more ranks than cores.
    #[serde(default)]
    pub crowded: bool,
    /// For how long it was ready to run and had no core, if Linux says.
    #[serde(default)]
    pub seconds_without_core: Option<f64>,
    /// The recorded time of the thread that was longest in MPI.
    #[serde(default)]
    pub main_thread: Option<Span>,
    /// The files that its calls came from.
    #[serde(default)]
    pub objects: Vec<Object>,
    /// Its calls by where they came from. Several of these may turn out to be one line of the program.
    #[serde(default)]
    pub sites: Vec<Site>,
    /// What that thread was doing at some instants.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub samples: Option<Samples>,
    /// Where it was, if it stored this before the end of MPI.
    #[serde(default)]
    pub ending: Option<Unfinished>,
    /// How many events its timeline had no room for, if it has a timeline.
    #[serde(default)]
    pub dropped_events: Option<u64>,
}

impl Rank {
    /// Writes its file in `directory`.
    pub fn store(&self, directory: &Path) -> io::Result<()> {
        let text = toml::to_string(self).map_err(io::Error::other)?;
        replace(&directory.join(file_name(self.rank)), |mut file| file.write_all(text.as_bytes()))
    }
}

/// Writes a file so that a rank which is killed meanwhile leaves the earlier one whole.
pub(super) fn replace(
    path: &Path,
    write: impl FnOnce(fs::File) -> io::Result<()>,
) -> io::Result<()> {
    let part = path.with_added_extension("part");
    write(fs::File::create(&part)?)?;
    fs::rename(part, path)
}

/// A thread's time, in nanoseconds.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Span {
    /// Between calls.
    pub program: u64,
    /// In calls.
    pub mpi: u64,
}

/// Why a profile was stored before the end of MPI.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// The rank was sent a signal, as in a time-out, a deadlock or an interrupt.
    Signal,
    /// It aborted.
    Abort,
    /// It exited.
    Exit,
    /// It was still running. If there is no later profile, it was killed without notice.
    Snapshot,
}

/// Where a rank's main thread was when its profile was stored.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Unfinished {
    /// Why it was stored.
    pub how: Ending,
    /// The site of its last call.
    pub site: Option<u32>,
    /// Whether it was still in that call.
    pub in_call: bool,
    /// For how long it had been in the call, or out of it.
    pub nanos: u64,
}

/// An executable or a library.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Object {
    /// Its absolute path.
    pub path: String,
    /// Its size and the second of its last change, which show that it has been rebuilt since.
    pub version: Option<(u64, i64)>,
}

impl Object {
    /// The file that is there now.
    pub fn at(path: &Path) -> Self {
        let version = fs::metadata(path).ok().map(|file| (file.len(), file.mtime()));
        Self { path: path.to_string_lossy().into(), version }
    }
}

/// Why a call has waited.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cause {
    /// A message had not been sent.
    LateSender,
    /// A send had to wait for its receiver.
    LateReceiver,
    /// Another rank had not come so far in a collective.
    LateArrival,
    /// All peers were ready, and the bytes were on their way.
    Transfer,
    /// A test or a probe found nothing, a window, a file or a partition was busy, or the call never ended.
    Other,
}

impl Cause {
    /// In the order of [`Site::waiting`].
    pub const ALL: [Self; 5] =
        [Self::LateSender, Self::LateReceiver, Self::LateArrival, Self::Transfer, Self::Other];

    /// Whether another rank was late.
    pub fn is_lateness(self) -> bool {
        self < Self::Transfer
    }
}

/// The calls that come from one place, on one communicator. Its times are in nanoseconds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Site {
    /// The name of the function.
    pub name: String,
    /// Return addresses, from the innermost: a place in [`Rank::objects`], and an address in that file.
    pub frames: Vec<(u32, u64)>,
    /// What a report has found for those.
    pub location: Option<Location>,
    /// What all members call the communicator.
    pub communicator: Option<String>,
    /// The name that the program had given it.
    pub communicator_name: Option<String>,
    /// How many calls there were.
    pub calls: u64,
    /// The sum of their payloads.
    pub bytes: u64,
    /// The sum of their costs.
    pub cost: Cost,
    /// The part of their time that they waited, for each [`Cause`].
    pub waiting: [u64; Cause::ALL.len()],
    /// The program's own time between the call before and each of these.
    pub before: u64,
    /// The site of the call before, if one is that for most of this time.
    pub follows: Option<u32>,
    /// The ranks that they had most to do with.
    pub peers: Vec<Peer>,
}

/// A place in a program.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Location {
    /// The name of the executable or the library.
    pub object: String,
    /// The function.
    pub function: Option<String>,
    /// The source file, where there is debug information.
    pub file: Option<String>,
    /// The line in that.
    pub line: Option<u32>,
    /// Where the compiler has left the call without a line, that of the code before it.
    pub after_line: Option<u32>,
    /// Without a line, the distance from the start of the function, or else the address in the object.
    pub offset: Option<u64>,
}

/// What a site has had to do with one rank.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Peer {
    /// Its rank in the world.
    pub rank: u32,
    /// The messages to it and from it that the calls started or completed, without those of collectives.
    pub messages: u64,
    /// The sum of their payloads.
    pub bytes: u64,
    /// For how long the calls waited because it was late.
    pub late: u64,
}

/// What happened in a region, but not in the regions within it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Region {
    /// The names of the open regions, from the outermost, between slashes.
    pub name: String,
    /// How often it was entered.
    pub entries: u64,
    /// The program's own work, outside MPI.
    pub program: Cost,
    /// Its calls, by name and size class.
    pub calls: Vec<Call>,
}

/// The calls of one name and size class.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    /// The name of the function.
    pub name: String,
    /// The payload rounded up to a power of two, if the call has one.
    pub size_class: Option<u64>,
    /// How many there were.
    pub calls: u64,
    /// The sum of their payloads.
    pub bytes: u64,
    /// The sum of their costs.
    pub phases: Phases,
}

/// A cost for each phase of a call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Phases {
    /// Matching, packets, schedules and bookkeeping.
    pub protocol: Cost,
    /// Moving payload bytes.
    pub copy: Cost,
    /// Applying a reduction operation.
    pub reduction: Cost,
    /// Polling in vain, yielding and sleeping.
    pub wait: Cost,
    /// In the file system. It is absent if the calls never were.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<Cost>,
}

impl Phases {
    /// The names of what [`each`](Self::each) gives.
    pub const NAMES: [&str; 5] = ["protocol", "copy", "reduction", "wait", "file"];

    /// The costs. One that is absent is zero.
    pub fn each(&self) -> [Option<&Cost>; 5] {
        let Self { protocol, copy, reduction, wait, file } = self;
        [Some(protocol), Some(copy), Some(reduction), Some(wait), file.as_ref()]
    }
}

/// Time and counts, without those of the probes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cost {
    /// The time, unless stepping made it meaningless.
    pub nanos: Option<u64>,
    /// A count for each of the rank's columns.
    pub counts: Vec<Count>,
}

/// What a rank sent to another.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Traffic {
    /// The receiver's rank in the world.
    pub to: u32,
    /// The number of messages.
    pub messages: u64,
    /// The sum of their payloads.
    pub bytes: u64,
}
