//! The two ranks of a sweep. The command launches itself to run them.

use std::process::ExitCode;
use std::time::Duration;
use std::{env, thread};

use rondo::job::Program;
use rondo::{Tag, profile};
use rondo_core::pmu::Source;

use super::knees::Knee;
use crate::{Result, args};

/// The calls that are measured, by rank.
pub(super) const CALLS: [&str; 2] = ["send", "recv"];

#[derive(clap::Args)]
#[group(id = "workload")]
pub(super) struct Args {
    /// The sweep's sizes [default: powers of two from 1 to 64M, and both sides of each knee]
    #[arg(long, value_delimiter = ',', value_parser = size, conflicts_with_all = ["command", "from"])]
    sizes: Vec<u64>,
    /// Makes the sweep's sender this many milliseconds late for every message
    #[arg(long, value_name = "MS", default_value_t = 0, conflicts_with_all = ["command", "from"])]
    #[arg(value_parser = clap::value_parser!(u64).range(..=10_000))]
    late: u64,
    /// This process is one of a sweep's ranks
    #[arg(long, hide = true)]
    pub as_rank: bool,
}

fn size(text: &str) -> std::result::Result<u64, &'static str> {
    Some(args::size(text)?)
        .filter(|bytes| (1..=1 << 30).contains(bytes))
        .ok_or("a size is from 1 to 1G")
}

/// The name of the regions in which messages of this size are sent, up to the number of the batch.
pub(super) fn region_prefix(bytes: u64) -> String {
    format!("{bytes} bytes, batch ")
}

impl Args {
    pub fn largest(&self) -> u64 {
        self.sizes.iter().copied().max().unwrap_or(64 << 20)
    }

    pub fn sizes(&self, knees: &[Knee]) -> Vec<u64> {
        let mut sizes = self.sizes.clone();
        if sizes.is_empty() {
            sizes.extend((0..=self.largest().ilog2()).map(|power| 1 << power));
            // Against so many fragments, one byte more or less shows nothing.
            let sharp = knees.iter().filter(|knee| knee.bytes <= 1 << 20);
            sizes.extend(sharp.flat_map(|knee| [knee.bytes - 1, knee.bytes]));
        }
        sizes.sort_unstable();
        sizes.dedup();
        sizes
    }

    pub fn program(&self, sizes: &[u64]) -> Result<Program> {
        let sizes = sizes.iter().map(|bytes| format!("--sizes={bytes}"));
        let program = Program::new(2, env::current_exe()?).args(["profile", "--as-rank"]);
        Ok(program.args(sizes).args([format!("--late={}", self.late)]))
    }

    /// Rank 1 answers each message with an empty one, so only one is ever under way.
    pub fn run(&self) -> Result<ExitCode> {
        let world = rondo::init()?;
        let is_stepped = world.raw().0.settings().profile.profile_source == Some(Source::Step);
        let mut buffer = vec![1u8; self.largest() as usize];
        let mut exchange = |bytes: u64, late: u64| {
            let message = &mut buffer[..bytes as usize];
            if world.rank() == 0 {
                if late > 0 {
                    thread::sleep(Duration::from_millis(late));
                }
                world.send(message, 1, Tag(0))?;
                world.recv::<u8>(&mut [], 1, Tag(0)).map(drop)
            } else {
                world.recv(message, 0, Tag(0))?;
                world.send::<u8>(&[], 0, Tag(0))
            }
        };
        for &bytes in &self.sizes {
            let (batches, repeats) = match is_stepped || self.late > 0 {
                true => (if bytes <= 128 << 10 { 3 } else { 1 }, 1),
                false => (5, ((4 << 20) / bytes).clamp(1, 200)),
            };
            profile::set_recording(false);
            (0..repeats).try_for_each(|_| exchange(bytes, 0))?;
            profile::set_recording(true);
            for batch in 0..batches {
                let _region = profile::region(&format!("{}{batch}", region_prefix(bytes)));
                (0..repeats).try_for_each(|_| exchange(bytes, self.late))?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
