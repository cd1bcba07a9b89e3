//! A picture with a line for each rank and an arrow for each message.

use std::fmt::{self, Formatter};

use rondo_core::schedule::{Call, Schedule, Step};
use rondo_core::settings::ShowBytes;

use crate::case::{Calls, Case};
use crate::verify::lockstep::{self, Observer, Site};
use crate::verify::{Failure, Fault, Finding};

const MAX_RANKS: u32 = 256;
const MAX_ARROWS: usize = 10_000;

const LEFT: u32 = 130;
const TOP: u32 = 110;
const ROW: u32 = 26;
const COLUMN: u32 = 90;
const LEAST_WIDTH: u32 = 760;

/// The class, colour and meaning of each kind of arrow. The colours are Okabe and Ito's.
const KINDS: [(&str, &str, &str); 4] = [
    ("local", "#0072b2", "inside a node"),
    ("remote", "#d55e00", "between nodes"),
    ("shared", "#009e73", "written once"),
    ("direct", "#cc79a7", "read in place"),
];

/// Why there is no picture.
#[derive(Clone)]
#[non_exhaustive]
pub enum PictureError {
    /// It would have too many ranks or arrows to read.
    TooLarge,
    /// The schedules cannot be run.
    Broken(Failure),
}

impl fmt::Display for PictureError {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLarge => write!(
                f,
                "a picture has room for {MAX_RANKS} ranks and {MAX_ARROWS} messages; try fewer \
                 ranks, fewer bytes or larger segments"
            ),
            Self::Broken(failure) => failure.fmt(f),
        }
    }
}

rondo_core::impl_error!(PictureError);

struct Arrow {
    send: Site,
    receive: Site,
    column: u32,
}

/// Puts each message in the first column in which both its ranks have begun its round.
struct Layout {
    /// For each rank, the column in which its round began and the one in which it ends.
    rounds: Vec<(u32, u32)>,
    arrows: Vec<Arrow>,
}

impl Observer for Layout {
    fn round(&mut self, rank: u32, _: u64, _: &[Step]) -> Result<(), Finding> {
        let (begun, ends) = &mut self.rounds[rank as usize];
        *begun = *ends;
        Ok(())
    }

    fn transfer(&mut self, send: Site, receive: Site) -> Result<(), Finding> {
        let ranks = [send.rank as usize, receive.rank as usize];
        let column = self.rounds[ranks[0]].0.max(self.rounds[ranks[1]].0);
        ranks.iter().for_each(|&rank| self.rounds[rank].1 = self.rounds[rank].1.max(column + 1));
        self.arrows.push(Arrow { send, receive, column });
        if self.arrows.len() > MAX_ARROWS {
            Err(Finding(Fault::BadEnd, String::new()))
        } else {
            Ok(())
        }
    }
}

/// Draws the messages of the schedules that `make` gives the ranks of a case, as an SVG document.
pub fn svg<S: Schedule>(
    case: &Case,
    title: &str,
    make: impl Fn(&Call) -> S,
) -> Result<String, PictureError> {
    let broken = |finding: Finding| PictureError::Broken(finding.in_case(case));
    let calls = case.calls().map_err(|error| broken(error.into()))?;
    if calls.ranks().end > MAX_RANKS {
        return Err(PictureError::TooLarge);
    }
    let mut layout = Layout { rounds: vec![(0, 0); calls.ranks().len()], arrows: Vec::new() };
    match lockstep::run(&calls, make, &mut layout) {
        Ok(()) => Ok(Picture { calls: &calls, title, arrows: &layout.arrows }.to_string()),
        Err(_) if layout.arrows.len() > MAX_ARROWS => Err(PictureError::TooLarge),
        Err(finding) => Err(broken(finding)),
    }
}

struct Picture<'a> {
    calls: &'a Calls<'a>,
    title: &'a str,
    arrows: &'a [Arrow],
}

fn length(arrow: &Arrow) -> u64 {
    match arrow.send.step {
        Step::Send { from, .. } | Step::SendMany { from, .. } => from.len,
        _ => 0,
    }
}

impl fmt::Display for Picture<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let columns = self.arrows.iter().map(|arrow| arrow.column + 1).max().unwrap_or(0);
        let right = LEFT + columns * COLUMN;
        let (width, height) = (LEAST_WIDTH.max(right + 30), TOP + self.calls.ranks().end * ROW);
        writeln!(
            f,
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12">"#
        )?;
        writeln!(f, r#"<rect width="100%" height="100%" fill="white"/>"#)?;
        self.heading(f)?;
        // Ranks are sorted by node, so that a node is one band.
        let mut order: Vec<u32> = self.calls.ranks().collect();
        order.sort_by_key(|&rank| self.calls.node(rank));
        let y =
            |rank| TOP + ROW * order.iter().position(|&other| other == rank).unwrap_or(0) as u32;
        for ranks in order.chunk_by(|&a, &b| self.calls.node(a) == self.calls.node(b)) {
            let (top, tall, node) =
                (y(ranks[0]), ranks.len() as u32 * ROW - 4, self.calls.node(ranks[0]));
            writeln!(
                f,
                r##"<rect x="10" y="{}" width="{}" height="{tall}" rx="4" fill="#f1f3f5"/><text x="16" y="{}" fill="#666">node {node}</text>"##,
                top + 2 - ROW / 2,
                right + 5,
                top + 4,
            )?;
        }
        for rank in self.calls.ranks() {
            let y = y(rank);
            writeln!(
                f,
                r##"<text x="{}" y="{}" text-anchor="end">rank {rank}</text><path d="M{LEFT} {y}H{right}" stroke="#ccc"/>"##,
                LEFT - 6,
                y + 4,
            )?;
        }
        for column in 0..columns {
            let largest =
                self.arrows.iter().filter(|arrow| arrow.column == column).map(length).max();
            writeln!(
                f,
                r##"<text x="{}" y="{}" text-anchor="middle" fill="#666">{}</text>"##,
                LEFT + column * COLUMN + COLUMN / 2,
                TOP - 20,
                ShowBytes(largest.unwrap_or(0)),
            )?;
        }
        writeln!(f, r##"<text x="16" y="{}" fill="#666">largest, in bytes</text>"##, TOP - 20)?;
        self.arrows.iter().try_for_each(|arrow| self.arrow(f, arrow, &y))?;
        writeln!(f, "</svg>")
    }
}

impl Picture<'_> {
    fn heading(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let title = self.title.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        writeln!(f, r#"<text x="10" y="22" font-size="15" font-weight="bold">{title}</text>"#)?;
        writeln!(f, r#"<text x="10" y="42">{}</text>"#, self.calls.case())?;
        for (x, (class, colour, meaning)) in (10..).step_by(130).zip(KINDS) {
            writeln!(
                f,
                r#"<marker id="{class}" markerWidth="6" markerHeight="5" refX="6" refY="2.5" orient="auto"><path d="M0 0L6 2.5L0 5z" fill="{colour}"/></marker>"#
            )?;
            writeln!(
                f,
                "<style>.{class}{{stroke:{colour};stroke-width:1.3;marker-end:url(#{class})}}</style>"
            )?;
            writeln!(
                f,
                r#"<path class="{class}" d="M{x} 61h24"/><text x="{}" y="65">{meaning}</text>"#,
                x + 30
            )?;
        }
        writeln!(
            f,
            r#"<circle cx="540" cy="61" r="3"/><text x="550" y="65">reduced on arrival</text>"#
        )
    }

    fn arrow(&self, f: &mut Formatter<'_>, arrow: &Arrow, y: &impl Fn(u32) -> u32) -> fmt::Result {
        let Arrow { send, receive, column } = *arrow;
        let [local, remote, shared, direct] = KINDS.map(|(class, ..)| class);
        let class = match send.step {
            _ if self.calls.node(send.rank) != self.calls.node(receive.rank) => remote,
            Step::SendMany { .. } => shared,
            Step::Send { direct: true, .. } => direct,
            _ => local,
        };
        let (start, end) = (LEFT + column * COLUMN + 5, LEFT + (column + 1) * COLUMN - 5);
        let (from, to) = (y(send.rank), y(receive.rank));
        writeln!(
            f,
            r#"<path class="{class}" d="M{start} {from}L{end} {to}"><title>{send}&#10;{receive}</title></path>"#
        )?;
        match receive.step {
            Step::RecvReduce { .. } => writeln!(f, r#"<circle cx="{}" cy="{to}" r="3"/>"#, end + 3),
            _ => Ok(()),
        }
    }
}
