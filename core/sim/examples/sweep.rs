//! Holds the selection table to the cost model, as docs/scale.md describes.
//!
//! ```sh
//! cargo run --release -p rondo-sim --example sweep
//! cargo run --release -p rondo-sim --example sweep -- bcast ranks=48,64 nodes=20 points
//! ```

use std::collections::BTreeMap;
use std::process::ExitCode;

use rondo_core::schedule::Collective;
use rondo_core::settings::parse_bytes;
use rondo_sim::case::MAX_RANKS;
use rondo_sim::cost::sweep::{Method, Outcome, Sweep, Threshold};

const USAGE: &str = "give any of these:
  bcast, allreduce, ...   the collectives [default: all that have a choice]
  ranks=N,...             the ranks of a node
  nodes=N,...             the numbers of nodes
  bytes=SIZE,...          the sizes, which are multiples of 8
  sharing=N,N,N           how many ranks share a cache, a NUMA node and a socket
  steps=N                 the most steps to simulate for one time
  points                  prints every point, with the algorithms that come close";

/// The table's choice may take so many times as long as the best.
const TOLERATED: f64 = 1.25;

#[derive(Default)]
struct Args {
    sweep: Sweep,
    collectives: Vec<Collective>,
    prints_points: bool,
}

impl Args {
    fn read(&mut self, word: &str) -> Option<()> {
        let Some((name, list)) = word.split_once('=') else {
            self.prints_points |= word == "points";
            let collective = Sweep::collectives().find(|it| it.name() == word);
            self.collectives.extend(collective);
            return (collective.is_some() || word == "points").then_some(());
        };
        let number = |text| parse_bytes(text).filter(|&it| it != 0);
        let mut sizes = list.split(',').map(number).collect::<Option<Vec<_>>>()?;
        let counts = sizes.iter().map(|&it| it.try_into().ok()).collect::<Option<Vec<u32>>>();
        match name {
            "ranks" => self.sweep.ranks = counts?,
            "nodes" => self.sweep.nodes = counts?,
            "sharing" => self.sweep.sharing = counts?.try_into().ok()?,
            "steps" => [self.sweep.steps] = sizes.try_into().ok()?,
            "bytes" if sizes.iter().all(|size| size.is_multiple_of(8)) => {
                sizes.sort_unstable();
                self.sweep.bytes = sizes;
            }
            _ => return None,
        }
        Some(())
    }
}

fn main() -> ExitCode {
    let mut args = Args::default();
    if let Some(word) = std::env::args().skip(1).find(|word| args.read(word).is_none()) {
        eprintln!("sweep: cannot use {word}; {USAGE}");
        return ExitCode::from(2);
    }
    let most = |counts: &[u32]| u64::from(counts.iter().copied().fold(1, u32::max));
    if most(&args.sweep.ranks) * most(&args.sweep.nodes) > MAX_RANKS.into() {
        eprintln!("sweep: a machine may have {MAX_RANKS} ranks at most");
        return ExitCode::from(2);
    }
    if args.collectives.is_empty() {
        args.collectives.extend(Sweep::collectives());
    }
    let mut misses = 0;
    for &collective in &args.collectives {
        let outcomes = args.sweep.run(collective);
        println!("{collective}");
        outcomes.iter().filter(|_| args.prints_points).for_each(print_point);
        print_summary(&outcomes);
        misses += outcomes.iter().filter(|it| it.ratio() > TOLERATED).count();
    }
    println!("{misses} choices take more than {TOLERATED} times as long as the best");
    if misses == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn print_point(outcome: &Outcome) {
    print!("  point {}: {}", outcome.point, outcome.chosen.name);
    for it in &outcome.rivals {
        print!(
            "; {} = {:.0} ns by {:?}, estimate {:.0}",
            it.name, it.nanoseconds, it.method, it.estimate
        );
    }
    println!();
}

fn print_summary(outcomes: &[Outcome]) {
    let count = |method| {
        outcomes.iter().filter(|it| it.chosen.method.max(it.best().method) == method).count()
    };
    let [all, parts, estimated] = [Method::AllRanks, Method::Parts, Method::Estimate].map(count);
    println!(
        "  {} points: {all} by all ranks, {parts} by parts, {estimated} estimated",
        outcomes.len()
    );

    let mut ranked: Vec<_> = outcomes.iter().collect();
    ranked.sort_by(|a, b| b.ratio().total_cmp(&a.ratio()));
    let misses = ranked.iter().filter(|it| it.ratio() > TOLERATED).count();
    for it in ranked.iter().take(misses.max(1)) {
        let (chosen, best) = (&it.chosen.name, &it.best().name);
        println!("  ratio {:.2} at {}: {chosen}, and the best is {best}", it.ratio(), it.point);
    }

    let mut thresholds = Threshold::among(outcomes);
    let avoidable = |it: &Threshold| it.jump() / it.least_jump();
    thresholds.sort_by(|a, b| avoidable(a).total_cmp(&avoidable(b)));
    let worst: BTreeMap<_, _> =
        thresholds.iter().map(|it| ((&it.0.chosen.name, &it.1.chosen.name), it)).collect();
    for ((before, after), it) in worst {
        let (jump, least) = (it.jump(), it.least_jump());
        println!(
            "  jump {jump:.2} (the best's {least:.2}) into {}: {before} to {after}",
            it.1.point
        );
    }
}
