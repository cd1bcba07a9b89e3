//! A rank's profile as it is stored, in TOML.

use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};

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
}

impl Rank {
    /// Writes its file in `directory`.
    pub fn store(&self, directory: &Path) -> io::Result<()> {
        let text = toml::to_string(self).map_err(io::Error::other)?;
        fs::write(directory.join(file_name(self.rank)), text)
    }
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
