//! Rows of results, printed as aligned text, CSV or JSON.

use std::io::{self, Write};
use std::ops::RangeBounds;

use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::Result;
use crate::output::Stdout;

/// How a [`Table`] is printed.
#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub(crate) enum Format {
    /// Aligned columns
    #[default]
    Table,
    /// Comma-separated values under a header
    Csv,
    /// An array with an object for each row
    Json,
}

/// `--format`, for `#[command(flatten)]`.
#[derive(clap::Args)]
pub(crate) struct FormatArgs {
    /// How to print the results
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    pub format: Format,
}

/// Named columns of strings, numbers and nulls.
pub(crate) struct Table {
    columns: Vec<String>,
    rows: Vec<Vec<Value>>,
    /// The columns whose strings are aligned as numbers are.
    figures: Vec<usize>,
}

impl Table {
    pub fn new(columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let columns = columns.into_iter().map(Into::into).collect();
        Self { columns, rows: Vec::new(), figures: Vec::new() }
    }

    /// Says that these columns hold numbers that are already written out, such as `~1,024`.
    pub fn with_figures(self, columns: impl RangeBounds<usize>) -> Self {
        let figures = (0..self.columns.len()).filter(|column| columns.contains(column)).collect();
        Self { figures, ..self }
    }

    pub fn is_figure(&self, column: usize) -> bool {
        self.figures.contains(&column) || self.rows.iter().any(|row| row[column].is_number())
    }

    /// Adds a row, which has a cell for each column.
    pub fn push(&mut self, row: impl IntoIterator<Item = impl Into<Value>>) {
        let row: Vec<Value> = row.into_iter().map(Into::into).collect();
        assert_eq!(row.len(), self.columns.len(), "a row has a cell for each column");
        self.rows.push(row);
    }

    pub fn print(&self, format: Format) -> Result<()> {
        self.write(format, &mut Stdout)
    }

    pub fn write(&self, format: Format, out: &mut impl Write) -> Result<()> {
        match format {
            Format::Table => self.write_aligned(out)?,
            Format::Csv => self.write_csv(out)?,
            Format::Json => {
                serde_json::to_writer_pretty(&mut *out, self)?;
                writeln!(out)?;
            }
        }
        Ok(())
    }

    /// The header and the rows as they are shown. Fractions get three decimals.
    pub fn texts(&self) -> Vec<Vec<String>> {
        let show = |cell: &Value| match cell.as_f64() {
            Some(number) if cell.is_f64() => format!("{number:.3}"),
            _ => text(cell),
        };
        let mut lines = vec![self.columns.clone()];
        lines.extend(self.rows.iter().map(|row| row.iter().map(show).collect()));
        lines
    }

    /// Numbers go to the right.
    fn write_aligned(&self, out: &mut impl Write) -> io::Result<()> {
        let mut lines = self.texts();
        for column in 0..self.columns.len() {
            let width = lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
            let numeric = self.is_figure(column);
            for cell in lines.iter_mut().map(|line| &mut line[column]) {
                *cell = if numeric { format!("{cell:>width$}") } else { format!("{cell:width$}") };
            }
        }
        lines.iter().try_for_each(|line| writeln!(out, "{}", line.join("  ").trim_end()))
    }

    fn write_csv(&self, out: &mut impl Write) -> csv::Result<()> {
        // A spreadsheet would run text that begins like a formula.
        let inert = |cell: &Value| match cell {
            Value::String(text) if text.starts_with(['=', '+', '-', '@']) => format!("'{text}"),
            _ => text(cell),
        };
        let mut csv = csv::Writer::from_writer(out);
        csv.write_record(&self.columns)?;
        self.rows.iter().try_for_each(|row| csv.write_record(row.iter().map(inert)))?;
        Ok(csv.flush()?)
    }
}

fn text(cell: &Value) -> String {
    match cell {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

impl Serialize for Table {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_seq(self.rows.iter().map(|row| JsonRow(&self.columns, row)))
    }
}

/// A row as a JSON object, with its keys in the order of the columns.
struct JsonRow<'a>(&'a [String], &'a [Value]);

impl Serialize for JsonRow<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().zip(self.1))
    }
}
