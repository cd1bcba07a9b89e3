//! A page that needs no other file and runs no script. Every text passes through [`escape`].

use std::fmt::Write;

use rondo::counters::Count;
use rondo::profile::stored::Phases;

use super::ranks::Measure;
use crate::table::Table;

/// The phases' colours and then the program's, which people with any colour vision can tell apart.
pub(super) const COLOURS: [[u8; 3]; 6] = [
    [0x00, 0x72, 0xb2],
    [0xe6, 0x9f, 0x00],
    [0x00, 0x9e, 0x73],
    [0xcc, 0x79, 0xa7],
    [0xd5, 0x5e, 0x00],
    [0xc4, 0xc8, 0xcc],
];

pub(super) fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// Each of the parts, with its colour in CSS.
fn parts() -> impl Iterator<Item = (&'static str, String)> {
    let colours = COLOURS.map(|[red, green, blue]| format!("#{red:02x}{green:02x}{blue:02x}"));
    Phases::NAMES.into_iter().chain(["program"]).zip(colours)
}

/// The markup so far, and the notes that will end it.
pub(super) struct Page(String, Vec<String>);

impl Page {
    pub fn new(title: &str, headline: &str, notes: &[String]) -> Self {
        let (title, style) = (escape(title), include_str!("report.css"));
        let mut page = Self(
            format!(
                "<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width\">\n\
             <title>{title}</title>\n<style>\n{style}</style>\n<h1>{title}</h1>\n"
            ),
            notes.into(),
        );
        page.text("p", headline);
        page
    }

    pub fn finish(mut self) -> String {
        std::mem::take(&mut self.1).iter().for_each(|note| self.text("aside", note));
        self.0 + "</html>\n"
    }

    /// Adds markup, in which all text has been escaped.
    pub fn markup(&mut self, markup: std::fmt::Arguments) {
        self.0.write_fmt(markup).expect("a string takes any text");
    }

    pub fn text(&mut self, tag: &str, text: &str) {
        self.markup(format_args!("<{tag}>{}</{tag}>\n", escape(text)));
    }

    /// Adds a section that is closed until its title is clicked.
    pub fn folded(&mut self, title: &str, content: impl FnOnce(&mut Self)) {
        self.markup(format_args!("<details>"));
        self.text("summary", title);
        content(self);
        self.markup(format_args!("</details>\n"));
    }

    pub fn table(&mut self, table: &Table) {
        self.markup(format_args!("<div class=\"scrolls\"><table>"));
        for (row, cells) in table.texts().into_iter().enumerate() {
            let tag = if row == 0 { "th" } else { "td" };
            self.markup(format_args!("<tr>"));
            for (column, cell) in cells.iter().enumerate() {
                let class = if table.is_figure(column) { "" } else { " class=\"text\"" };
                self.markup(format_args!("<{tag}{class}>{}", escape(cell)));
            }
            self.markup(format_args!("\n"));
        }
        self.markup(format_args!("</table></div>\n"));
    }

    /// Names the colours of the first `count` parts.
    pub fn key(&mut self, count: usize) {
        self.key_of(parts().take(count));
    }

    pub fn key_of(&mut self, colours: impl Iterator<Item = (&'static str, String)>) {
        self.markup(format_args!("<p class=\"key\">"));
        for (name, colour) in colours {
            self.markup(format_args!("<i style=\"background:{colour}\"></i>{name}"));
        }
        self.markup(format_args!("</p>\n"));
    }

    /// A bar for each row, of its phases and the program end to end.
    pub fn bars(&mut self, rows: &[(String, Vec<Count>)], measure: Measure) {
        let count = rows.first().map_or(0, |(_, counts)| counts.len());
        self.bars_of(&Vec::from_iter(parts().take(count)), rows, measure);
    }

    /// The same for other parts, each with its colour. A single part needs no key.
    pub fn bars_of(
        &mut self,
        parts: &[(&'static str, String)],
        rows: &[(String, Vec<Count>)],
        measure: Measure,
    ) {
        let total = |counts: &[Count]| counts.iter().copied().sum::<Count>();
        let longest =
            rows.iter().filter_map(|(_, counts)| total(counts).value()).max().unwrap_or(0);
        if parts.len() > 1 {
            self.key_of(parts.iter().cloned());
        }
        self.markup(format_args!("<div class=\"bars\">"));
        for (label, counts) in rows {
            self.markup(format_args!("<span title=\"{0}\">{0}</span>", escape(label)));
            self.markup(format_args!("<div>"));
            for ((name, colour), count) in parts.iter().zip(counts) {
                let width = 100.0 * count.value().unwrap_or(0) as f64 / longest.max(1) as f64;
                let tip = escape(&measure.show(*count));
                self.markup(format_args!("<i title=\"{name}: {tip}\" style=\"width:{width:.2}%;background:{colour}\"></i>"));
            }
            self.markup(format_args!("</div>"));
            self.text("span", &measure.show(total(counts)));
        }
        self.markup(format_args!("</div>\n"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_everywhere() {
        let text = "<script a=\"&\">";
        let (mut page, mut table) = (Page::new(text, text, &[text.into()]), Table::new([text]));
        table.push([text]);
        page.folded(text, |page| page.table(&table));
        page.bars(&[(text.into(), vec![Count::AtLeast(1)])], Measure::Column(text));
        let page = page.finish();
        assert!(!page.contains("<script"));
        assert_eq!(page.matches("&lt;script a=&quot;&amp;&quot;&gt;").count(), 9);
    }
}
