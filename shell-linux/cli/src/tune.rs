//! `rondo tune`: tries each threshold in turn with `rondo bench`, and keeps what is clearly faster.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use indicatif::{ProgressBar, ProgressStyle};
use rondo::job::Launch;
use rondo::settings::{Chosen, SettingSource, to_toml};
use rondo_core::settings::Settings;
use serde::Deserialize;

use crate::args::SettingsArgs;
use crate::table::{Format, Table};
use crate::{Result, bench, run};

/// A value must take at most this share of the time to replace the current one: less is noise.
const CLEARLY_FASTER: f64 = 0.95;
/// Timings are compared only if the cache-line hop changed by less than this factor between them.
const SAME_DISTANCE: f64 = 1.5;

/// A setting, the values to try, and the cases and sizes on which they differ.
struct Knob(&'static str, &'static str, &'static str, &'static str);

/// The copy routine comes first, because all the others depend on it.
const KNOBS: &[Knob] = &[
    Knob("copy_string_min", "512 2K 1T", "pingpong", "1K,4K,32K,1M"),
    Knob("copy_prefetch", "0 1K 4K", "pingpong halo", "16K,1M"),
    Knob("copy_stream_min", "2M 8M 1T", "pingpong", "2M,8M,32M"),
    Knob("far_latency", "never 90 0", "pingpong halo", "8K,64K,1M"),
    Knob("max_send_size", "8K 16K 32K 64K", "pingpong halo", "16K,64K,1M"),
    Knob("piece_size", "2K 4K off", "pingpong", "8K,32K"),
    Knob("bulk_size", "256K 1M 4M", "pingpong halo", "256K,4M"),
    Knob("eager_limit", "8K 64K 256K", "pingpong halo", "16K,64K,256K"),
    Knob("single_copy_min", "never 64K 1M", "pingpong halo", "256K,1M,8M"),
    Knob("flat_ranks", "2 8 32", "barrier allreduce allgather", "8,256"),
    Knob("tiny_block", "64 512 4K", "allgather alltoall", "256,2K"),
    Knob("short_block", "4K 32K 256K", "bcast allgather alltoall", "16K,128K"),
    Knob("short_reduction", "512 4K 32K", "reduce allreduce", "2K,16K"),
    Knob("pair_reduction", "4K 32K 1M", "allreduce", "16K,256K"),
    Knob("reduce_segment", "64K 256K off", "allreduce", "1M,8M"),
];

/// Measures protocols and algorithms on this machine, and writes a settings file
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The number of ranks that your jobs have on a node
    #[arg(short = 'n', long, value_name = "N", default_value_t = 2, value_parser = run::ranks)]
    ranks: u32,
    /// The file to write, which must not exist
    #[arg(short, long, value_name = "FILE", default_value = "rondo.toml")]
    output: PathBuf,
    /// Tunes only these settings
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = knob)]
    only: Vec<usize>,
    /// How often each value is timed
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..=100))]
    rounds: u64,
    #[command(flatten)]
    settings: SettingsArgs,
}

fn knob(name: &str) -> std::result::Result<usize, String> {
    let name = Settings::find(name).map(|row| row.name());
    let names = || KNOBS.iter().map(|knob| knob.0).collect::<Vec<_>>().join(", ");
    KNOBS
        .iter()
        .position(|knob| Some(knob.0) == name)
        .ok_or_else(|| format!("tune tries {}", names()))
}

/// A row of `rondo bench --format json`.
#[derive(Deserialize)]
struct Timing {
    microseconds: f64,
    hop_ns: Option<f64>,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let (mut chosen, path) = (args.settings.load()?, &args.output);
    bench::check_ranks(args.ranks)?;
    let cannot_write = |error: io::Error| {
        format!("cannot write {}: {error}; choose another file with -o", path.display())
    };
    // The file is tried now, so that a minute of measuring is not lost to it.
    File::create_new(path).and_then(|_| std::fs::remove_file(path)).map_err(cannot_write)?;

    let wanted = KNOBS
        .iter()
        .enumerate()
        .filter(|(index, _)| args.only.is_empty() || args.only.contains(index));
    let knobs: Vec<&Knob> = wanted.map(|(_, knob)| knob).collect();
    let runs: usize = knobs.iter().map(|knob| 1 + knob.1.split(' ').count()).sum();
    let bar = ProgressBar::new(runs as u64 * args.rounds)
        .with_style(ProgressStyle::with_template("{bar:40} {eta:>4} {msg}")?);
    let mut table = Table::new(["setting", "was", "now", "speed-up"]);
    for knob in knobs {
        bar.set_message(knob.0);
        let show = |chosen: &Chosen| {
            Settings::find(knob.0).map(|row| row.value(chosen.settings()).to_string())
        };
        let before = show(&chosen);
        let (best, share) = fastest(knob, &chosen, &args, &bar)?;
        chosen = best;
        table.push([
            knob.0.into(),
            before.into(),
            show(&chosen).into(),
            serde_json::Value::from((100.0 / share).round() / 100.0),
        ]);
    }
    bar.finish_and_clear();

    File::create_new(path)
        .and_then(|mut file| file.write_all(to_toml(chosen.settings()).as_bytes()))
        .map_err(cannot_write)?;
    table.print(Format::Table)?;
    writeln!(
        crate::output::Stdout,
        "\nWrote {}. Use it with --settings, or name it in RONDO_SETTINGS.",
        path.display()
    )?;
    Ok(ExitCode::SUCCESS)
}

/// The settings with the knob's best value, and the share of the current time that they take.
fn fastest(knob: &Knob, current: &Chosen, args: &Args, bar: &ProgressBar) -> Result<(Chosen, f64)> {
    let mut trials = Vec::new();
    for value in knob.1.split(' ') {
        let mut trial = current.clone();
        trial.set(knob.0, value, SettingSource::CommandLine)?;
        trials.push((trial, Vec::new()));
    }
    // The values take turns, so that a slow spell of the machine does not fall on one of them.
    for _ in 0..args.rounds {
        let baseline = time(knob, current, args.ranks)?;
        bar.inc(1);
        for (trial, shares) in &mut trials {
            if trial.settings() != current.settings() {
                shares.extend(share_of(&time(knob, trial, args.ranks)?, &baseline));
            }
            bar.inc(1);
        }
    }
    // A value is judged by its worst round.
    let judged = trials
        .into_iter()
        .filter_map(|(trial, shares)| Some((trial, shares.into_iter().reduce(f64::max)?)));
    let best =
        judged.filter(|(_, share)| *share <= CLEARLY_FASTER).min_by(|a, b| a.1.total_cmp(&b.1));
    Ok(best.unwrap_or_else(|| (current.clone(), 1.0)))
}

fn time(Knob(_, _, cases, sizes): &Knob, chosen: &Chosen, ranks: u32) -> Result<Vec<Timing>> {
    let program =
        bench::program(ranks, cases.split(' ').chain(["--format", "json", "--sizes", sizes]))?;
    let outcome = Launch::new(chosen.settings().clone()).program(program).embedded().run()?;
    let output = String::from_utf8_lossy(&outcome.output);
    serde_json::from_str(&output).map_err(|_| format!("a benchmark failed:\n{output}").into())
}

/// The geometric mean of the ratios of the times that are comparable, if any are.
fn share_of(trial: &[Timing], baseline: &[Timing]) -> Option<f64> {
    let comparable = |(a, b): &(&Timing, &Timing)| {
        a.hop_ns.zip(b.hop_ns).is_none_or(|(a, b)| a.max(b) <= a.min(b) * SAME_DISTANCE)
    };
    let logs: Vec<f64> = trial
        .iter()
        .zip(baseline)
        .filter(comparable)
        .map(|(a, b)| (a.microseconds / b.microseconds).ln())
        .collect();
    (!logs.is_empty()).then(|| (logs.iter().sum::<f64>() / logs.len() as f64).exp())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_value_that_is_tried_is_valid() {
        for Knob(name, values, ..) in KNOBS {
            for value in values.split(' ') {
                assert!(
                    Settings::find(name).unwrap().set(&mut Settings::default(), value),
                    "{name}={value}"
                );
            }
        }
    }

    #[test]
    fn timings_at_another_distance_are_left_out() {
        let timing = |microseconds, hop| Timing { microseconds, hop_ns: Some(hop) };
        let baseline = [timing(8.0, 70.0), timing(2.0, 70.0), timing(1.0, 70.0)];
        let trial = [timing(1.0, 80.0), timing(4.0, 60.0), timing(9.0, 220.0)];
        assert!((share_of(&trial, &baseline).unwrap() - 0.5).abs() < 1e-12);
        assert_eq!(share_of(&trial[2..], &baseline[2..]), None);
    }
}
