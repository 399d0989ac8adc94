//! Builds terminal output. All text passes through [`Text::line`], which escapes it before it is
//! styled, so nothing from a database or a cluster can steer the terminal.

use std::borrow::Cow;
use std::sync::LazyLock;

use console::{Style, measure_text_width};
use regex::{Captures, Regex};

use crate::model::Order;
use crate::model::text::printable;

/// A command in backticks, or after an arrow.
static COMMAND: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("`[^`]+`|→ oc-watchdog .*").expect("a constant pattern"));
/// One of a command's words, with its quotes.
static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:'[^']*'|\\.|[^ ])+").expect("a constant pattern"));

/// Adds `flags` to each of the watchdog's commands in `text`, so that it is about the same site.
pub fn with_flags<'a>(text: &'a str, flags: &str) -> Cow<'a, str> {
    COMMAND.replace_all(text, |command: &Captures<'_>| match command[0].strip_suffix('`') {
        Some(open) if open.starts_with("`oc-watchdog ") => format!("{open}{flags}`"),
        Some(_) => command[0].to_owned(),
        None => format!("{}{flags}", &command[0]),
    })
}

type Piece = (Style, Box<str>);

#[derive(Default)]
pub struct Text(Vec<Box<[Piece]>>);

impl Text {
    /// One line made of styled pieces. Styles apply only when standard output is a terminal.
    pub fn line<'a>(&mut self, pieces: impl IntoIterator<Item = (Style, &'a str)>) {
        self.0.push(
            pieces.into_iter().map(|(style, piece)| (style, printable(piece).into())).collect(),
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
            self.0.push(Box::default());
        }
    }

    /// Output that begins with the pauses in effect, so that nobody can miss them.
    pub fn under(pauses: &[Order]) -> Self {
        let mut text = Self::default();
        for pause in pauses {
            text.line([(Style::new().red().bold(), &*format!("PAUSED {}", pause.signature()))]);
        }
        text.gap();
        text
    }

    /// A line that is wider than `columns` continues below, indented. A command continues after a
    /// backslash and never within a word, so that it can be pasted. `flags` are
    /// [added](with_flags).
    pub fn render(&self, columns: usize, flags: &str) -> impl Iterator<Item = String> {
        self.0.iter().map(move |pieces| {
            let first = pieces.first().map_or("", |(_, piece)| piece);
            let indent = (first.len() - first.trim_start().len() + 4).min(columns / 2);
            let mut fold = Fold { columns, indent, column: 0, spaces: 0 };
            let styled = pieces.iter().map(|(style, piece)| {
                style.apply_to(fold.piece(&with_flags(piece, flags))).to_string()
            });
            styled.chain(["\n".to_owned()]).collect()
        })
    }
}

/// Where a line has got to.
struct Fold {
    columns: usize,
    indent: usize,
    column: usize,
    /// Written only if a word follows on the same line.
    spaces: usize,
}

impl Fold {
    fn piece(&mut self, piece: &str) -> String {
        let (mut run, mut commands) = (String::new(), COMMAND.find_iter(piece));
        for prose in COMMAND.split(piece) {
            for (index, word) in prose.split(' ').enumerate() {
                self.spaces += usize::from(index > 0);
                parts_within(word, self.columns - self.indent)
                    .for_each(|part| self.word(&mut run, part, "", 0));
            }
            let words = commands.next().into_iter().flat_map(|it| WORD.find_iter(it.as_str()));
            for (index, word) in words.enumerate() {
                self.spaces += usize::from(index > 0);
                self.word(&mut run, word.as_str(), if index > 0 { " \\" } else { "" }, 2);
            }
        }
        run
    }

    /// `line_end` comes before a break, and `margin` is the room to leave for the next one.
    fn word(&mut self, run: &mut String, word: &str, line_end: &str, margin: usize) {
        let width = measure_text_width(word);
        if self.column > 0 && self.column + self.spaces + width + margin > self.columns {
            run.extend([line_end, "\n"]);
            (self.column, self.spaces) = (0, self.indent);
        }
        run.extend(std::iter::repeat_n(" ", self.spaces).chain([word]));
        (self.column, self.spaces) = (self.column + self.spaces + width, 0);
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
            String::from_iter(text.render(usize::MAX, "")),
            "  kept  bucket abcdefghijklmnopqrstuvwxyz 日本語 is held\n"
        );
        assert_eq!(
            String::from_iter(text.render(20, "")),
            "  kept  bucket\n      abcdefghijklmn\n      opqrstuvwxyz\n      日本語 is held\n"
        );
    }

    #[test]
    fn a_folded_command_can_be_pasted_and_names_the_same_settings() {
        let mut text = Text::default();
        text.plain("Run `oc-watchdog scan --plan 'a plan with spaces'` or `mc ls`.");
        assert_eq!(
            String::from_iter(text.render(24, " --config b")),
            "Run `oc-watchdog scan \\\n    --plan \\\n    'a plan with spaces' \\\n    --config b` or `mc \\\n    ls`.\n"
        );
    }
}
