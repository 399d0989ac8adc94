//! Builds terminal output. All text passes through [`Text::line`], which escapes it before it is
//! styled, so nothing from a database or a cluster can steer the terminal.

use std::fmt;

use console::Style;

use crate::model::text::printable;

#[derive(Default)]
pub struct Text(String);

impl Text {
    /// One line made of styled pieces. Styles apply only when standard output is a terminal.
    pub fn line<'a>(&mut self, pieces: impl IntoIterator<Item = (Style, &'a str)>) {
        for (style, piece) in pieces.into_iter().filter(|(_, piece)| !piece.is_empty()) {
            self.0 += &style.apply_to(printable(piece)).to_string();
        }
        self.0.truncate(self.0.trim_end_matches(' ').len());
        self.0.push('\n');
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

    /// An empty line, unless nothing precedes it.
    pub fn gap(&mut self) {
        if !self.0.is_empty() {
            self.0.push('\n');
        }
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
