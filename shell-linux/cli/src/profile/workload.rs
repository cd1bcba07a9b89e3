//! The two ranks of a sweep. The command launches itself to run them.

use std::env;
use std::process::ExitCode;

use rondo::job::Program;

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

    pub fn run(&self) -> Result<ExitCode> {
        rondo_loops::sweep::run(&self.sizes, self.late)?;
        Ok(ExitCode::SUCCESS)
    }
}
