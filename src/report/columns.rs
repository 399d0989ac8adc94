//! Rows of cells, as aligned columns or as CSV. In both, outside text stays text.

use console::{Alignment, Style, measure_text_width, pad_str};

use super::Text;
use crate::model::text::printable;

/// The columns that contain figures, which are aligned to the right.
const FIGURES: [&str; 6] = ["SIZE", "RUNS", "RESOURCES", "BUCKETS", "VOLUME CAPACITY", "CAPACITY"];

impl Text {
    /// The rows under their headings, each column as wide as its widest cell.
    pub(super) fn columns<const N: usize>(
        &mut self,
        indent: &str,
        headings: [&str; N],
        rows: &[[String; N]],
    ) {
        let widths = widths(headings, rows);
        let line = |cells: [&str; N]| {
            let cells = (0..N).map(|column| {
                let side = if FIGURES.contains(&headings[column]) {
                    Alignment::Right
                } else {
                    Alignment::Left
                };
                pad_str(&printable(cells[column]), widths[column], side, None).into_owned()
            });
            format!("{indent}{}", Vec::from_iter(cells).join("  "))
        };
        self.line([(Style::new().dim(), &*line(headings))]);
        rows.iter().for_each(|row| self.plain(&line(row.each_ref().map(String::as_str))));
    }
}

pub(super) fn widths<const N: usize>(headings: [&str; N], rows: &[[String; N]]) -> [usize; N] {
    std::array::from_fn(|column| {
        let cells = rows.iter().map(|row| measure_text_width(&printable(&row[column])));
        cells.fold(headings[column].len(), usize::max)
    })
}

/// A spreadsheet takes a cell that begins with `=`, `+`, `-` or `@` for a formula, unless an
/// apostrophe comes first. Text is always quoted, since some also split a row at a semicolon.
pub fn csv(
    rows: impl Iterator<Item = Vec<String>>,
    to: impl std::io::Write,
) -> std::io::Result<()> {
    let mut writer =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(to);
    let inert = |cell: &String| match cell.trim_start().starts_with(['=', '+', '-', '@']) {
        true => format!("'{}", printable(cell)),
        false => printable(cell).into_owned(),
    };
    for row in rows {
        writer.write_record(row.iter().map(inert)).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => std::io::Error::other(format!("{other:?}")),
        })?;
    }
    writer.flush()
}

/// A cell that is empty where nothing is known.
pub(super) fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
