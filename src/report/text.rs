//! Builds terminal output. All text passes through [`Text::line`], which escapes it before it is
//! styled, so nothing from a database or a cluster can steer the terminal.

use console::{Style, measure_text_width};

use crate::model::Order;
use crate::model::text::printable;

#[derive(Default)]
pub struct Text(Vec<Vec<(Style, String)>>);

impl Text {
    /// One line made of styled pieces. Styles apply only when standard output is a terminal.
    pub fn line<'a>(&mut self, pieces: impl IntoIterator<Item = (Style, &'a str)>) {
        self.0.push(
            pieces
                .into_iter()
                .map(|(style, piece)| (style, printable(piece).into_owned()))
                .collect(),
        );
    }

    pub fn plain(&mut self, text: &str) {
        self.line([(Style::new(), text)]);
    }

    pub fn dim(&mut self, text: &str) {
        self.line([(Style::new().dim(), text)]);
    }

    pub fn heading(&mut self, text: &str) {
        self.gap();
        self.line([(Style::new().bold(), text)]);
    }

    /// An empty line, unless nothing or an empty line precedes it.
    pub fn gap(&mut self) {
        if self.0.last().is_some_and(|line| !line.is_empty()) {
            self.0.push(Vec::new());
        }
    }

    /// Output that begins with the pauses in force, so that nobody can miss them.
    pub fn under(pauses: &[Order]) -> Self {
        let mut text = Self::default();
        for pause in pauses {
            text.line([(Style::new().red().bold(), &*format!("PAUSED {}", pause.signature()))]);
        }
        text.gap();
        text
    }

    /// A line that is wider than `columns` goes on below, further in.
    pub fn render(&self, columns: usize) -> String {
        let mut all = String::new();
        for pieces in &self.0 {
            let first = pieces.first().map_or("", |(_, piece)| piece);
            let indent = (first.len() - first.trim_start().len() + 4).min(columns / 2);
            let (mut column, mut spaces) = (0, 0);
            for (style, piece) in pieces {
                let mut run = String::new();
                for (index, word) in piece.split(' ').enumerate() {
                    spaces += usize::from(index > 0);
                    for part in parts_within(word, columns - indent) {
                        let width = measure_text_width(part);
                        if column > 0 && column + spaces + width > columns {
                            run.push('\n');
                            (column, spaces) = (0, indent);
                        }
                        run.extend(std::iter::repeat_n(" ", spaces).chain([part]));
                        (column, spaces) = (column + spaces + width, 0);
                    }
                }
                all += &style.apply_to(run).to_string();
            }
            all.push('\n');
        }
        all
    }
}

/// A word in parts of at most `bytes`, which no terminal draws wider than that.
fn parts_within(mut word: &str, bytes: usize) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let part;
        (part, word) = word.split_at(word.floor_char_boundary(bytes.max(4)));
        (!part.is_empty()).then_some(part)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_is_folded_to_the_width_and_loses_nothing() {
        let mut text = Text::default();
        text.line([
            (Style::new(), "  kept  "),
            (Style::new(), "bucket abcdefghijklmnopqrstuvwxyz 日本語 is held  "),
        ]);
        assert_eq!(
            text.render(usize::MAX),
            "  kept  bucket abcdefghijklmnopqrstuvwxyz 日本語 is held\n"
        );
        assert_eq!(
            text.render(20),
            "  kept  bucket\n      abcdefghijklmn\n      opqrstuvwxyz\n      日本語 is held\n"
        );
    }
}
