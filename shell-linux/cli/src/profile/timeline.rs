//! A picture of the whole run, from the ranks' samples.

use rondo::profile::samples::Doing;

use super::blame::Instants;
use super::html::{Page, escape};
use super::words;

const COLUMNS: usize = 160;
/// The shares in MPI between the shades. The outer shades are narrow, so that one rank among 16 shows.
const LIMITS: [usize; 4] = [3, 33, 67, 97];
const COLOURS: [&str; 5] = ["#e4e7ea", "#b0ccdf", "#74add0", "#3a8fc1", "#005a8f"];

/// Draws a row for each label, of so many of the profile's ranks.
pub(super) fn draw(page: &mut Page, instants: &Instants, rows: &[(String, usize)]) {
    let count = instants.doings.len();
    let (columns, height) = (count.min(COLUMNS), (384 / rows.len()).clamp(6, 24));
    let (left, width, bottom) = (130.0, 980.0, height * rows.len());
    let x = |column: usize| left + width * column as f64 / columns as f64;
    let shares = ["not in MPI", "up to a third", "up to two thirds", "most", "all of the time"];
    page.key_of(shares.into_iter().zip(COLOURS.map(str::to_owned)));
    page.markup(format_args!("<svg class=\"timeline\" viewBox=\"0 -6 1140 {}\">", bottom + 28));
    let mut first = 0;
    for (row, (label, ranks)) in rows.iter().enumerate() {
        let shade = |column: usize| {
            let during = &instants.doings[column * count / columns..(column + 1) * count / columns];
            let doings = during.iter().flat_map(|doings| &doings[first..first + ranks]);
            let known = doings.filter(|doing| **doing != Doing::Unknown);
            let inside = known.clone().filter(|doing| !matches!(doing, Doing::Before(_))).count();
            let known = known.count();
            let percent = (100 * inside).checked_div(known)?;
            Some(LIMITS.partition_point(|limit| *limit <= percent))
        };
        let (shades, y) = (Vec::from_iter((0..columns).map(shade)), row * height);
        let mut column = 0;
        for run in shades.chunk_by(|a, b| a == b) {
            let (from, to) = (x(column), x(column + run.len()));
            if let Some(shade) = run[0] {
                page.markup(format_args!(
                    "<rect x=\"{from:.1}\" y=\"{y}\" width=\"{:.1}\" height=\"{}\" fill=\"{}\"/>",
                    to - from + 0.3,
                    height - usize::from(height > 8),
                    COLOURS[shade]
                ));
            }
            column += run.len();
        }
        if row % 14_usize.div_ceil(height) == 0 {
            let (y, label) = (y + height / 2 + 5, escape(label));
            page.markup(format_args!(
                "<text x=\"122\" y=\"{y}\" text-anchor=\"end\">{label}</text>"
            ));
        }
        first += ranks;
    }
    for tick in 0..=4 {
        let share = f64::from(tick) / 4.0;
        let time = words::time(share * count as f64 * instants.seconds_apart);
        let (x, y) = (left + share * width, bottom + 17);
        page.markup(format_args!("<text x=\"{x}\" y=\"{y}\" text-anchor=\"middle\">{time}</text>"));
    }
    page.markup(format_args!("</svg>\n"));
}
