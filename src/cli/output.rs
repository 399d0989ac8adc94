//! Prints results in the form that was asked for.

use std::io::{BufWriter, ErrorKind, Write};
use std::sync::OnceLock;

use console::style;
use serde::Serialize;

use super::Failure;
use crate::model::text::{counted, printable, steers};
use crate::report::{Report, Status, Text, csv, with_flags};

/// The flags that chose this command's settings. A printed command that lacked them would be
/// pasted into another site.
pub(super) static SITE_FLAGS: OnceLock<String> = OnceLock::new();

fn site_flags() -> &'static str {
    SITE_FLAGS.get().map_or("", String::as_str)
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
}

#[derive(clap::Args)]
pub(super) struct Output {
    /// Output format
    #[arg(long, short, value_enum, default_value = "table", value_name = "FORMAT")]
    output: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum RowsFormat {
    Table,
    Json,
    Csv,
}

/// For a result that also has rows for a spreadsheet.
#[derive(clap::Args)]
pub(super) struct RowsOutput {
    /// Output format
    #[arg(long, short, value_enum, default_value = "table", value_name = "FORMAT")]
    output: RowsFormat,
}

impl RowsOutput {
    pub fn is_csv(&self) -> bool {
        matches!(self.output, RowsFormat::Csv)
    }

    pub fn print<T: Serialize>(
        &self,
        result: &T,
        table: impl FnOnce(&T) -> Text,
        rows: impl Iterator<Item = Vec<String>>,
    ) -> Result<(), Failure> {
        match self.output {
            RowsFormat::Table => Output { output: Format::Table }.print(result, table),
            RowsFormat::Json => Output { output: Format::Json }.print(result, table),
            RowsFormat::Csv => to_stdout(|stdout| csv(rows, stdout)),
        }
    }
}

/// Escapes the characters that JSON allows in a string and that would steer a terminal.
struct Inert<W>(W);

impl<W: Write> Write for Inert<W> {
    /// serde_json writes whole characters.
    fn write(&mut self, json: &[u8]) -> std::io::Result<usize> {
        let is_unsafe = |c: char| c != '\n' && steers(c);
        for part in String::from_utf8_lossy(json).split_inclusive(is_unsafe) {
            match part.chars().next_back().filter(|last| is_unsafe(*last)) {
                Some(last) => {
                    write!(self.0, "{}\\u{:04x}", part.trim_end_matches(last), u32::from(last))?
                }
                None => self.0.write_all(part.as_bytes())?,
            }
        }
        Ok(json.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.0.flush()
    }
}

impl Output {
    pub fn print<T: Serialize>(
        &self,
        result: &T,
        table: impl FnOnce(&T) -> Text,
    ) -> Result<(), Failure> {
        match self.output {
            Format::Table => self.aside(&table(result)),
            Format::Json => to_stdout(|stdout| {
                serde_json::to_writer_pretty(Inert(&mut *stdout), result)?;
                writeln!(stdout)
            }),
        }
    }

    /// Text that accompanies a table, and is left out of JSON.
    pub fn aside(&self, text: &Text) -> Result<(), Failure> {
        match self.output {
            Format::Table => to_stdout(|stdout| {
                text.render(columns(), site_flags()).try_for_each(|line| write!(stdout, "{line}"))
            }),
            Format::Json => Ok(()),
        }
    }

    pub fn remark(&self, remark: &str) -> Result<(), Failure> {
        let mut text = Text::default();
        text.plain(remark);
        self.aside(&text)
    }
}

/// The width of the terminal. Lines written to a pipe are not wrapped, for `grep`, unless `COLUMNS`
/// is set.
pub(super) fn columns() -> usize {
    let given = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let measured = || console::Term::stdout().size_checked().map(|(_, columns)| columns.into());
    given.or_else(measured).map_or(usize::MAX, |columns: usize| columns.max(20))
}

pub(super) fn write(bytes: &[u8]) -> Result<(), Failure> {
    to_stdout(|stdout| stdout.write_all(bytes))
}

/// A reader that has seen enough, such as `head`, is not a failure.
fn to_stdout(write: impl FnOnce(&mut dyn Write) -> std::io::Result<()>) -> Result<(), Failure> {
    let mut stdout = BufWriter::new(std::io::stdout().lock());
    match write(&mut stdout).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::Site(vec![format!("cannot write the result: {error}")]))
        }
        _ => Ok(()),
    }
}

pub(super) fn complain(severity: &str, problem: &str) {
    let label = style(format!("{severity}:")).for_stderr().bold();
    let label = if severity == "error" { label.red() } else { label.yellow() };
    // The journal takes a line's priority from this prefix.
    let priority = match (crate::daemon::stderr_is_the_journal(), severity) {
        (false, _) => "",
        (true, "error") => "<3>",
        (true, _) => "<4>",
    };
    // If standard error is closed, there is nowhere to report that.
    let _ = writeln!(
        std::io::stderr(),
        "{priority}{label} {}",
        with_flags(&printable(problem), site_flags())
    );
}

/// Prints the report's warnings, and fails with its errors.
pub(super) fn conclude(report: &Report) -> Result<(), Failure> {
    report.warnings.iter().for_each(|warning| complain("warning", warning));
    if report.succeeded() {
        return Ok(());
    }
    let mut problems: Vec<_> = report.errors.iter().map(ToString::to_string).collect();
    let reasons = report
        .lines()
        .map(|(_, line)| &line.reason)
        .chain(report.expiries().map(|(_, line)| &line.reason));
    if let Some(first) = reasons.flatten().find(|reason| reason.status() == Status::Failed) {
        problems.push(format!(
            "{} failed; the first: {first}",
            counted(report.count(Status::Failed), "step")
        ));
    }
    if problems.is_empty() {
        problems.push("the scan was stopped before its end".to_owned());
    }
    Err(Failure::Site(problems))
}
