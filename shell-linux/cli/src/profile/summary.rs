//! A profile's tables, and the short form that is printed.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rondo::counters::Count;
use rondo::profile::stored::{Phases, Rank};
use rondo_core::settings::ShowBytes;

use super::ranks::{self, CallRow, JobProfile, Measure};
use crate::Result;
use crate::counting::{self, grouped};
use crate::table::{Format, Table};

/// The most calls, and the most regions, that are printed.
const MOST_ROWS: usize = 10;

pub(super) fn print(profile: &JobProfile) -> Result<()> {
    println!("{}", profile.headline());
    if let Some(&measure) = profile.measures().first() {
        println!("\nTotals over all ranks:");
        totals(profile).print(Format::Table)?;
        let lines = ranks::lines(&profile.ranks, measure);
        println!("\nThe costliest calls, by {}:", measure.name());
        calls(&lines[..lines.len().min(MOST_ROWS)], measure).print(Format::Table)?;
        if let Some(table) = regions(&profile.ranks, measure, MOST_ROWS) {
            println!("\nThe costliest regions, by {}:", measure.name());
            table.print(Format::Table)?;
        }
    }
    counting::print_notes(&profile.notes());
    Ok(())
}

/// A table with `labels`, which are text up to `figures`, and then a column for each phase.
pub(super) fn by_phase(labels: &[&str], figures: usize) -> Table {
    Table::new(labels.iter().copied().chain(Phases::NAMES)).with_figures(figures..)
}

pub(super) fn totals(profile: &JobProfile) -> Table {
    let mut table = by_phase(&["", "program"], 1);
    for measure in profile.measures() {
        let (split, program) = ranks::parts(&profile.ranks, measure, |_| true);
        let counts = [program].into_iter().chain(split).map(|count| measure.show(count));
        table.push([measure.name().to_owned()].into_iter().chain(counts));
    }
    table
}

pub(super) fn size_class(limit: Option<u64>) -> String {
    limit.map(|limit| ShowBytes(limit).to_string()).unwrap_or_default()
}

pub(super) fn calls(lines: &[CallRow], measure: Measure) -> Table {
    let mut table = by_phase(&["call", "bytes up to", "calls", "total"], 1);
    for line in lines {
        let counts = [line.total()].into_iter().chain(line.split).map(|count| measure.show(count));
        let labels = [line.name.to_owned(), size_class(line.size_class), grouped(line.calls)];
        table.push(labels.into_iter().chain(counts));
    }
    table
}

/// The `most` costliest regions, if the program marked any.
pub(super) fn regions(ranks: &[Rank], measure: Measure, most: usize) -> Option<Table> {
    let all = || ranks.iter().flat_map(|rank| &rank.regions);
    let names: BTreeSet<_> =
        all().map(|region| &*region.name).filter(|name| !name.is_empty()).collect();
    let row = |name| {
        let (split, program) = ranks::parts(ranks, measure, |region| region == name);
        (name, Vec::from_iter([program].into_iter().chain(split)))
    };
    let mut rows: Vec<_> = names.into_iter().map(row).collect();
    rows.sort_by_key(|(_, counts)| Reverse(counts.iter().copied().sum::<Count>().value()));
    let mut table = by_phase(&["region", "entries", "program"], 1);
    for (name, counts) in rows.iter().take(most) {
        let entries = all().filter(|region| region.name == *name).map(|region| region.entries);
        let labels =
            [name.escape_debug().to_string(), grouped(entries.fold(0, u64::saturating_add))];
        table.push(labels.into_iter().chain(counts.iter().map(|count| measure.show(*count))));
    }
    (!rows.is_empty()).then_some(table)
}
