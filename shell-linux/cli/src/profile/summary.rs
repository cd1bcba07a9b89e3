//! A profile's tables, and the short form that is printed.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rondo::counters::Count;
use rondo::profile::stored::{Cause, Phases, Rank};

use super::analysis::Analysis;
use super::ranks::{self, CallRow, JobProfile, Measure};
use super::sites::Row;
use super::words;
use crate::Result;
use crate::counting::{self, grouped};
use crate::table::{Format, Table};

/// The most sites, calls and regions that are printed.
const MOST_ROWS: usize = 10;
/// A site's row names the ranks that have at least this share of its lateness.
const NOTABLE: f64 = 0.2;

pub(super) fn print(analysis: &Analysis) -> Result<()> {
    let profile = &analysis.profile;
    println!("{}", profile.headline());
    if let Some(overview) = &analysis.overview {
        println!();
        for [name, figure, remark] in overview.figures() {
            println!("{name:<24} {figure:>8}  {remark}");
        }
    }
    for finding in &analysis.findings {
        println!("\n{}\n  {}\n  Try: {}", finding.title, finding.text, finding.advice);
    }
    if let Some(&measure) = profile.measures().first() {
        let rows = analysis.sites.by(&profile.ranks, measure);
        if !rows.is_empty() {
            println!("\nThe costliest call sites, by {} over all ranks:", measure.name());
            sites(&rows[..rows.len().min(MOST_ROWS)], measure, false).print(Format::Table)?;
        }
        let lines = ranks::lines(&profile.ranks, measure);
        println!("\nThe costliest calls, by {}:", measure.name());
        calls(&lines[..lines.len().min(MOST_ROWS)], measure).print(Format::Table)?;
        if let Some(table) = regions(&profile.ranks, measure, MOST_ROWS) {
            println!("\nThe costliest regions, by {}:", measure.name());
            table.print(Format::Table)?;
        }
        println!("\nTotals over all ranks:");
        totals(profile).print(Format::Table)?;
    }
    counting::print_notes(&profile.notes());
    Ok(())
}

/// A row for each site. The `wide` form has a column for each cause of waiting, and one for the peers.
pub(super) fn sites(rows: &[(&Row, Count)], measure: Measure, wide: bool) -> Table {
    let causes: &[Cause] = if wide && measure == Measure::Time { &Cause::ALL } else { &[] };
    let cells = |(row, total): &(&Row, Count)| {
        let size = (row.bytes > 0).then(|| words::bytes(row.bytes / row.calls.max(1)));
        let mut cells = vec![
            ("call", row.call.clone()),
            ("caller", words::location(row.location.as_ref())),
            ("communicator", row.communicator.clone().unwrap_or_default()),
            ("calls", grouped(row.calls)),
            ("mean size", size.unwrap_or_default()),
            ("total", measure.show(*total)),
        ];
        cells.extend(causes.iter().map(|it| (words::cause(*it), words::time(row.waiting.of(*it)))));
        if measure == Measure::Time {
            cells.extend((!wide).then(|| ("others late", words::time(row.waiting.lateness()))));
            cells.push(("waited for", waited_for(row)));
        }
        let peers = (!row.peers.is_empty()).then(|| words::ranks(row.peers.keys().copied()));
        cells.extend(wide.then(|| ("peers", peers.unwrap_or_default())));
        cells
    };
    let names = cells(&(&Row::default(), Count::Exact(0))).into_iter().map(|(name, _)| name);
    let figures = 6 + causes.len() + usize::from(!wide && measure == Measure::Time);
    let mut table = Table::new(names).with_figures(3..figures);
    rows.iter().for_each(|row| table.push(cells(row).into_iter().map(|(_, cell)| cell)));
    table
}

/// Who was late for a site, if that is a notable part of its time.
fn waited_for(row: &Row) -> String {
    let late = row.waiting.lateness();
    let notable = row.waited_for.iter().filter(|(_, seconds)| **seconds >= NOTABLE * late);
    match Vec::from_iter(notable.map(|(rank, _)| *rank)) {
        _ if late <= NOTABLE * row.seconds || row.waited_for.is_empty() => String::new(),
        ranks if ranks.is_empty() => format!("{} ranks", row.waited_for.len()),
        ranks => words::ranks(ranks),
    }
}

/// A table with `labels`, which are text up to `figures`, and then a column for each phase.
pub(super) fn by_phase(labels: &[&str], figures: usize) -> Table {
    Table::new(labels.iter().copied().chain(Phases::NAMES)).with_figures(figures..)
}

pub(super) fn totals(profile: &JobProfile) -> Table {
    let mut table = by_phase(&["", "program"], 1);
    for measure in profile.measures() {
        let (split, program) = ranks::parts(&profile.ranks, measure);
        let counts = [program].into_iter().chain(split).map(|count| measure.show(count));
        table.push([measure.name().to_owned()].into_iter().chain(counts));
    }
    table
}

pub(super) fn size_class(limit: Option<u64>) -> String {
    limit.map(counting::with_unit).unwrap_or_default()
}

pub(super) fn calls(lines: &[CallRow], measure: Measure) -> Table {
    let mut table = by_phase(&["call", "size up to", "calls", "total"], 1);
    for line in lines {
        let counts = [line.total()].into_iter().chain(line.split).map(|count| measure.show(count));
        let labels = [line.name.to_owned(), size_class(line.size_class), grouped(line.calls)];
        table.push(labels.into_iter().chain(counts));
    }
    table
}

/// The `most` costliest regions, if the program marked any.
pub(super) fn regions(ranks: &[Rank], measure: Measure, most: usize) -> Option<Table> {
    let mut sums = BTreeMap::<&str, (u64, [Count; Phases::NAMES.len() + 1])>::new();
    for rank in ranks {
        for region in rank.regions.iter().filter(|region| !region.name.is_empty()) {
            let (split, program) = ranks::parts_of(rank, region, measure);
            let (entries, counts) = sums.entry(&region.name).or_insert((0, [Count::Exact(0); _]));
            *entries = entries.saturating_add(region.entries);
            let more = [program].into_iter().chain(split);
            counts.iter_mut().zip(more).for_each(|(sum, more)| *sum = *sum + more);
        }
    }
    let mut rows = Vec::from_iter(sums);
    rows.sort_by_cached_key(|(_, (_, counts))| {
        Reverse(counts.iter().copied().sum::<Count>().value())
    });
    let mut table = by_phase(&["region", "entries", "program"], 1);
    for (name, (entries, counts)) in rows.iter().take(most) {
        let labels = [name.escape_debug().to_string(), grouped(*entries)];
        table.push(labels.into_iter().chain(counts.iter().map(|count| measure.show(*count))));
    }
    (!rows.is_empty()).then_some(table)
}
