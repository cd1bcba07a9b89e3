//! The HTML report on a job.

use std::collections::BTreeMap;
use std::slice;

use rondo::profile::stored::Rank;

use super::html::{Page, escape};
use super::ranks::{self, CallRow, JobProfile, Measure};
use super::{plot, summary};
use crate::Result;
use crate::counting::grouped;
use crate::table::Table;

const MOST_BARS: usize = 16;
const MOST_PLOTS: usize = 6;
const MOST_REGIONS: usize = 1000;
/// In a larger job, neighbouring ranks share a bar, and a row and a column of the matrix.
const MOST_BLOCKS: u32 = 64;
/// A larger matrix has no room for figures.
const MOST_LABELLED: u32 = 12;

pub(super) fn page(profile: &JobProfile, title: &str) -> Result<String> {
    let mut page = Page::new(&format!("Profile of {title}"), &profile.headline(), &profile.notes());
    let (measures, blocks) = (profile.measures(), RankGroups::of(profile));
    page.table(&summary::totals(profile));
    for &measure in &measures {
        let lines = ranks::lines(&profile.ranks, measure);
        page.text("h2", &format!("Where the {} went", measure.name()));
        page.text("h3", "By rank");
        by_rank(&mut page, profile, blocks, measure);
        page.text("h3", "By call and size, over all ranks");
        let bar = |line: &CallRow| {
            let size = line
                .size_class
                .map(|_| format!(", up to {}", summary::size_class(line.size_class)));
            (format!("{}{}", line.name, size.unwrap_or_default()), line.split.to_vec())
        };
        page.bars(&lines.iter().take(MOST_BARS).map(bar).collect::<Vec<_>>(), measure);
        page.folded("All calls", |page| page.table(&summary::calls(&lines, measure)));
        plots(&mut page, &lines, measure)?;
        if let Some(table) = summary::regions(&profile.ranks, measure, MOST_REGIONS) {
            page.text("h3", "By region");
            page.table(&table);
        }
    }
    page.text("h2", "Traffic");
    page.text(
        "p",
        "Bytes from the rank of the row to the rank of the column, those of collectives included.",
    );
    matrix(&mut page, profile, blocks);
    page.text("h2", "Each rank");
    for ranks in profile.ranks.chunk_by(|a, b| blocks.index(a.rank) == blocks.index(b.rank)) {
        page.folded(&format!("Rank {}", blocks.label(blocks.index(ranks[0].rank))), |page| {
            page.table(&usage(ranks));
            for &measure in &measures {
                page.text("h3", measure.name());
                page.table(&summary::calls(&ranks::lines(ranks, measure), measure));
            }
        });
    }
    Ok(page.finish())
}

/// Runs of neighbouring ranks that are shown as one.
#[derive(Clone, Copy)]
struct RankGroups {
    size: u32,
    each: u32,
}

impl RankGroups {
    fn of(profile: &JobProfile) -> Self {
        Self { size: profile.size(), each: profile.size().div_ceil(MOST_BLOCKS) }
    }

    fn count(self) -> u32 {
        self.size.div_ceil(self.each)
    }

    fn index(self, rank: u32) -> u32 {
        rank / self.each
    }

    fn label(self, index: u32) -> String {
        let first = index * self.each;
        let last = first.saturating_add(self.each).min(self.size) - 1;
        if first == last { first.to_string() } else { format!("{first}–{last}") }
    }
}

fn by_rank(page: &mut Page, profile: &JobProfile, blocks: RankGroups, measure: Measure) {
    let bar = |ranks: &[Rank]| {
        let (split, program) = ranks::parts(ranks, measure, |_| true);
        let label = format!("rank {}", blocks.label(blocks.index(ranks[0].rank)));
        (label, [&split, slice::from_ref(&program)].concat())
    };
    let groups = profile.ranks.chunk_by(|a, b| blocks.index(a.rank) == blocks.index(b.rank));
    page.bars(&groups.map(bar).collect::<Vec<_>>(), measure);
}

/// Plots the costliest of the calls that were made with several sizes.
fn plots(page: &mut Page, lines: &[CallRow], measure: Measure) -> Result<()> {
    let mut plotted = Vec::new();
    for name in lines.iter().map(|line| line.name) {
        let point = |line: &CallRow| {
            let mean = line.split.map(|count| count.map(|sum| sum / line.calls.max(1)));
            Some((line.size_class.filter(|bytes| *bytes > 0)?, mean))
        };
        let mut points: Vec<_> =
            lines.iter().filter(|line| line.name == name).filter_map(point).collect();
        if points.len() > 1 && plotted.len() < MOST_PLOTS && !plotted.contains(&name) {
            points.sort_by_key(|(bytes, _)| *bytes);
            plot::by_size(page, name, measure, &points, &[])?;
            plotted.push(name);
        }
    }
    Ok(())
}

fn matrix(page: &mut Page, profile: &JobProfile, blocks: RankGroups) {
    let mut cells = BTreeMap::<_, (u64, u64)>::new();
    for rank in &profile.ranks {
        for traffic in &rank.sent {
            let cell =
                cells.entry((blocks.index(rank.rank), blocks.index(traffic.to))).or_default();
            *cell = (cell.0.saturating_add(traffic.messages), cell.1.saturating_add(traffic.bytes));
        }
    }
    let most = cells.values().map(|(_, bytes)| *bytes).max().unwrap_or(0).max(1);
    let is_dense = blocks.count() > MOST_LABELLED;
    page.markup(format_args!(
        "<table class=\"matrix{}\"><tr><th>",
        if is_dense { " dense" } else { "" }
    ));
    (0..blocks.count()).for_each(|to| page.text("th", &(to * blocks.each).to_string()));
    for from in 0..blocks.count() {
        page.markup(format_args!("<tr>"));
        page.text("th", &blocks.label(from));
        for to in 0..blocks.count() {
            let Some(&(messages, bytes)) = cells.get(&(from, to)) else {
                page.markup(format_args!("<td>"));
                continue;
            };
            let [from, to] = [from, to].map(|index| blocks.label(index));
            let tip = escape(&format!(
                "{from} to {to}: {} bytes in {} messages",
                grouped(bytes),
                grouped(messages)
            ));
            let depth = 0.12 + 0.88 * (bytes as f64 / most as f64).sqrt();
            let ink = if depth > 0.6 { ";color:#fff" } else { "" };
            let figure = if is_dense { String::new() } else { rounded(bytes) };
            page.markup(format_args!(
                "<td title=\"{tip}\" style=\"background:rgba(0,114,178,{depth:.2}){ink}\">{figure}"
            ));
        }
    }
    page.markup(format_args!("</table>\n"));
}

fn rounded(bytes: u64) -> String {
    match bytes.max(1).ilog(1024) {
        0 => bytes.to_string(),
        power => format!(
            "{:.1}{}",
            bytes as f64 / (1u64 << (10 * power)) as f64,
            &"KMGTPE"[power as usize - 1..][..1]
        ),
    }
}

fn usage(ranks: &[Rank]) -> Table {
    let mut table =
        Table::new(["rank", "seconds", "CPU seconds", "page faults", "context switches"]);
    for Rank { rank, seconds, usage, .. } in ranks {
        let row: [serde_json::Value; 5] = [
            (*rank).into(),
            (*seconds).into(),
            usage.cpu_seconds.into(),
            usage.page_faults.into(),
            usage.context_switches.into(),
        ];
        table.push(row);
    }
    table
}
