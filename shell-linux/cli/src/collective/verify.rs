//! `rondo verify`.

use std::num::NonZero;
use std::process::ExitCode;
use std::sync::Mutex;
use std::thread;

use indicatif::{ProgressBar, ProgressStyle};
use rondo_core::schedule::Collective;
use rondo_sim::verify::{Builtin, Failure};

use super::collective;
use crate::Result;

/// The work for one number of ranks grows with its cube, and takes hours at this one.
const MOST_RANKS: i64 = 1024;

/// Proves the collective algorithms right on symbolic data, for every root and awkward size
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The collectives to check [default: all]
    #[arg(value_parser = collective)]
    collectives: Vec<Collective>,
    /// The largest number of ranks
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = clap::value_parser!(u32).range(1..=MOST_RANKS))]
    max_ranks: u32,
    /// The smallest number of ranks
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=MOST_RANKS))]
    min_ranks: u32,
    /// The number of threads [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZero<u8>>,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let (least, most) = (args.min_ranks, args.max_ranks);
    if least > most {
        return Err(format!("--min-ranks is {least}, but --max-ranks only {most}").into());
    }
    let cores = thread::available_parallelism()?.get();
    let threads = args.jobs.map_or(cores, |jobs| jobs.get().into());
    let wanted = |c: &Collective| args.collectives.is_empty() || args.collectives.contains(c);
    let builtins: Vec<_> =
        Collective::ALL.iter().copied().filter(wanted).flat_map(Builtin::all).collect();
    let bar = ProgressBar::new(builtins.len() as u64 * u64::from(most - least + 1))
        .with_style(ProgressStyle::with_template("{bar:40} {elapsed:>4} {msg}")?);

    let (mut cases, mut failed) = (0, 0);
    for builtin in &builtins {
        bar.set_message(builtin.to_string());
        let sizes = Mutex::new(least..=most);
        let next = || sizes.lock().expect("taking a number cannot panic").next();
        let check = |size| builtin.verify(size).inspect(|_| bar.inc(1));
        let outcome = in_parallel(threads, || std::iter::from_fn(next).map(check).sum());
        bar.suspend(|| match &outcome {
            Ok(count) => println!("ok      {count:>8} cases  {builtin}"),
            Err(failure) => println!("FAILED  {builtin}\n{failure}"),
        });
        (cases, failed) = outcome.map_or((cases, failed + 1), |count| (cases + count, failed));
    }
    bar.finish_and_clear();
    if failed > 0 {
        return Err(format!("{failed} of {} checks failed", builtins.len()).into());
    }
    println!("{} checks passed, in {cases} cases of {least} to {most} ranks", builtins.len());
    Ok(ExitCode::SUCCESS)
}

type Outcome = std::result::Result<u64, Failure>;

/// The cases that all threads counted, or the counterexample with the fewest ranks.
fn in_parallel(threads: usize, work: impl Fn() -> Outcome + Sync) -> Outcome {
    let mut outcomes: Vec<Outcome> = thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(&work)).collect();
        workers.into_iter().map(|worker| worker.join().expect("the verifier panicked")).collect()
    });
    outcomes.sort_by_key(|outcome| outcome.as_ref().err().map(|failure| failure.case.size));
    outcomes.into_iter().sum()
}
