//! The HTML report on a job.

use std::collections::BTreeMap;

use rondo::counters::Count;
use rondo::profile::stored::{Cause, Rank};

use super::analysis::Analysis;
use super::html::{Page, escape};
use super::ranks::{self, CallRow, JobProfile, Measure};
use super::sites::Row;
use super::{plot, summary, timeline, words};
use crate::Result;
use crate::counting::grouped;
use crate::table::Table;

const MOST_BARS: usize = 16;
const MOST_PLOTS: usize = 6;
const MOST_REGIONS: usize = 1000;
const MOST_SITES: usize = 1000;
const MOST_CULPRITS: usize = 8;
/// Those of the causes of waiting, and then that of the rest of a call.
const CAUSE_COLOURS: [&str; 6] = ["#d55e00", "#e69f00", "#cc79a7", "#56b4e9", "#8a9096", "#0072b2"];
/// In a larger job, neighbouring ranks share a bar, and a row and a column of the matrix.
const MOST_BLOCKS: u32 = 64;
/// A larger matrix has no room for figures.
const MOST_LABELLED: u32 = 12;

pub(super) fn page(analysis: &Analysis, title: &str) -> Result<String> {
    let profile = &analysis.profile;
    let mut page = Page::new(&format!("Profile of {title}"), &profile.headline(), &profile.notes());
    let (measures, blocks) = (profile.measures(), RankGroups::of(profile));
    let groups = || profile.ranks.chunk_by(|a, b| blocks.index(a.rank) == blocks.index(b.rank));
    headline(&mut page, analysis);
    for &measure in &measures {
        let rows = analysis.sites.by(&profile.ranks, measure);
        if !rows.is_empty() {
            page.text("h2", &format!("Call sites, by {} over all ranks", measure.name()));
            by_site(&mut page, &rows, measure);
        }
    }
    culprits(&mut page, analysis);
    if let Some(instants) = analysis.instants.as_ref().filter(|it| !it.doings.is_empty()) {
        page.text("h2", "The run over time");
        let rows = groups().map(|ranks| (blocks.title(ranks[0].rank), ranks.len()));
        timeline::draw(&mut page, instants, &Vec::from_iter(rows));
    }
    for &measure in &measures {
        let lines = ranks::lines(&profile.ranks, measure);
        page.text("h2", &format!("Where the {} went", measure.name()));
        page.text(
            "h3",
            if blocks.each == 1 { "By rank" } else { "By rank, as the mean of each group" },
        );
        let bar = |ranks: &[Rank]| {
            let (split, program) = ranks::parts(ranks, measure);
            let mean = |count: Count| count.map(|sum| sum / ranks.len() as u64);
            (blocks.title(ranks[0].rank), split.into_iter().chain([program]).map(mean).collect())
        };
        page.bars(&Vec::from_iter(groups().map(bar)), measure);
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
    page.text("h2", "Totals over all ranks");
    page.table(&summary::totals(profile));
    page.text("h2", "Traffic");
    page.text(
        "p",
        "Bytes from the rank of the row to the rank of the column, those of collectives included.",
    );
    matrix(&mut page, profile, blocks);
    page.text("h2", "Each rank");
    for ranks in groups() {
        page.folded(&words::capital(&blocks.title(ranks[0].rank)), |page| {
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

    /// "rank 3" or "ranks 16–31", for the group of `rank`.
    fn title(self, rank: u32) -> String {
        format!("rank{} {}", if self.each == 1 { "" } else { "s" }, self.label(self.index(rank)))
    }

    fn label(self, index: u32) -> String {
        let first = index * self.each;
        let last = first.saturating_add(self.each).min(self.size) - 1;
        if first == last { first.to_string() } else { format!("{first}–{last}") }
    }
}

fn headline(page: &mut Page, analysis: &Analysis) {
    let Some(overview) = &analysis.overview else { return };
    page.markup(format_args!("<div class=\"figures\">"));
    for figure in overview.figures() {
        let [name, figure, remark] = figure.map(|text| escape(&text));
        page.markup(format_args!("<div>{name}<b>{figure}</b><small>{remark}</small></div>"));
    }
    page.markup(format_args!("</div>\n"));
    for finding in &analysis.findings {
        let [title, text, advice] = [&finding.title, &finding.text, finding.advice].map(escape);
        page.markup(format_args!(
            "<p class=\"finding\"><b>{title}</b>{text}<i>Try: {advice}</i></p>\n"
        ));
    }
}

fn nanos(seconds: f64) -> Count {
    Count::Exact((seconds * 1e9) as u64)
}

fn by_site(page: &mut Page, rows: &[(&Row, Count)], measure: Measure) {
    let names = Cause::ALL.map(words::cause).into_iter().chain(["not waiting"]);
    let mut parts = Vec::from_iter(names.zip(CAUSE_COLOURS.map(str::to_owned)));
    let bar = |(row, total): &(&Row, Count)| {
        let rest = row.seconds - row.waiting.0.iter().sum::<f64>();
        let times = row.waiting.0.into_iter().chain([rest]).map(nanos);
        (row.full_title(), if measure == Measure::Time { times.collect() } else { vec![*total] })
    };
    if measure != Measure::Time {
        parts = vec![("total", CAUSE_COLOURS[5].to_owned())];
    }
    page.bars_of(&parts, &Vec::from_iter(rows.iter().take(MOST_BARS).map(bar)), measure);
    let shown = &rows[..rows.len().min(MOST_SITES)];
    let title = format!("Sizes, peers and waits of the {} costliest sites", shown.len());
    page.folded(&title, |page| page.table(&summary::sites(shown, measure, true)));
}

fn culprits(page: &mut Page, analysis: &Analysis) {
    let mut caused = BTreeMap::<u32, f64>::new();
    for (rank, seconds) in analysis.sites.rows.iter().flat_map(|row| &row.waited_for) {
        *caused.entry(*rank).or_default() += seconds;
    }
    let mut caused = Vec::from_iter(caused);
    caused.sort_by(|a, b| b.1.total_cmp(&a.1));
    let bar = |(rank, seconds): &(u32, f64)| (format!("rank {rank}"), vec![nanos(*seconds)]);
    let bars = Vec::from_iter(caused.iter().take(MOST_CULPRITS).map(bar));
    if !bars.is_empty() {
        page.text("h2", "The ranks that the others waited for longest");
        page.bars_of(&[("waiting", CAUSE_COLOURS[0].to_owned())], &bars, Measure::Time);
    }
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
            let figure = if is_dense { String::new() } else { words::bytes(bytes) };
            page.markup(format_args!(
                "<td title=\"{tip}\" style=\"background:rgba(0,114,178,{depth:.2}){ink}\">{figure}"
            ));
        }
    }
    page.markup(format_args!("</table>\n"));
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
