//! Hunts for the slowest `MPI_Dims_create`, and fails if it takes 10 ms.
//!
//! The search branches over divisors, so the candidates are the numbers below 2^31 with many: each
//! product of small primes whose exponents do not rise, alone and times one or two larger primes.
//! The argument is the least number of divisors that a candidate may have.

use std::hint::black_box;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use rondo_core::grid::{self, MAX_RANKS};

const LIMIT: Duration = Duration::from_millis(10);
const PRIMES: [u64; 9] = [2, 3, 5, 7, 11, 13, 17, 19, 23];
const LARGER: [u64; 10] = [1, 11, 13, 17, 23, 31, 43, 61, 127, 1009];

/// Collects `n`, which has `divisors`, and its multiples by `primes` to at most the power `most`.
fn smooth(n: u64, divisors: u64, primes: &[u64], most: u32, found: &mut Vec<(u64, u64)>) {
    found.push((n, divisors));
    let Some((prime, later)) = primes.split_first() else { return };
    for power in (1..=most).take_while(|&power| n * prime.pow(power) <= MAX_RANKS.into()) {
        smooth(n * prime.pow(power), divisors * u64::from(power + 1), later, power, found);
    }
}

/// The best of several runs, which leaves out interruptions.
fn time(ranks: u32, dims: usize, runs: usize) -> Duration {
    let run = |_| {
        let start = Instant::now();
        grid::balanced(black_box(ranks), black_box(&mut [0; 30][..dims])).expect("a valid request");
        start.elapsed()
    };
    (0..runs).map(run).min().unwrap_or_default()
}

fn main() -> ExitCode {
    let least = std::env::args().find_map(|arg| arg.parse().ok()).unwrap_or(200);
    let mut cores = Vec::new();
    smooth(1, 1, &PRIMES, 30, &mut cores);
    let mut candidates = vec![MAX_RANKS];
    for (a, b) in LARGER.iter().flat_map(|a| LARGER.iter().map(move |b| (a, b))) {
        let more = if *a > 1 { 2 } else { 1 } * if *b > 1 { 2 } else { 1 };
        let rich = cores.iter().filter(|(_, divisors)| divisors * more >= least);
        candidates
            .extend(rich.filter_map(|(n, _)| i32::try_from(n * a * b).ok()).map(|n| n as u32));
    }
    candidates.sort_unstable();
    candidates.dedup();

    let slowest = |candidates: &[u32], most_dims| {
        let mut cases: Vec<_> = (candidates.iter())
            .flat_map(|&ranks| (2..=most_dims).map(move |dims| (time(ranks, dims, 1), ranks, dims)))
            .collect();
        cases.sort_unstable();
        let again = cases.iter().rev().take(200).map(|&(_, n, dims)| (time(n, dims, 5), n, dims));
        let (time, ranks, dims) = again.max().expect("some candidate");
        println!("{ranks:>10} in {dims:>2} dimensions: {time:.0?}");
        time
    };
    let known = [735_134_400, 2_095_133_040].map(|ranks| slowest(&[ranks], 10));
    println!("the slowest of {} numbers in 2 to 30 dimensions:", candidates.len());
    let worst = slowest(&candidates, 30);
    if known.into_iter().fold(worst, Duration::max) < LIMIT {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
