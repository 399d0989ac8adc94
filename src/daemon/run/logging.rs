//! Logs on standard error, in the form that suits where they go. Each event is one line, whatever
//! text a record or a server put in its fields.
//!
//! A thread of its own does the writing, so a log that nobody reads stalls nothing. Lines that do
//! not fit in its queue are dropped and counted.

use std::fmt;
use std::io::IsTerminal;
use std::os::unix::fs::MetadataExt;

use tracing::{Event, Level, Subscriber};
use tracing_appender::non_blocking::{ErrorCounter, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::{FormatEvent, FormatFields, Writer, debug_fn};
use tracing_subscriber::fmt::{FmtContext, FormattedFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use crate::config::{Log, LogFormat};
use crate::model::text::printable;

/// Room for the first scan of a neglected site, in about 2 MiB.
const QUEUED_LINES: usize = 8192;

/// Dropping this writes out what is queued, waiting a second at most.
pub struct Logging {
    pub dropped: ErrorCounter,
    _flush: WorkerGuard,
}

pub fn init(log: Log) -> Logging {
    let queue = NonBlockingBuilder::default().lossy(true).buffered_lines_limit(QUEUED_LINES);
    let (writer, flush) = queue.finish(std::io::stderr());
    let logging = Logging { dropped: writer.error_counter(), _flush: flush };
    let layer = tracing_subscriber::fmt::layer().with_writer(writer).log_internal_errors(false);
    let layer = match log.format {
        LogFormat::Json => {
            layer.json().flatten_event(true).with_span_list(false).with_target(false).boxed()
        }
        format => {
            let for_journal = format == LogFormat::Journald
                || (format == LogFormat::Auto && stderr_is_the_journal());
            let fields = debug_fn(|writer, field, value| {
                write_field(writer, field.name(), &format!("{value:?}"))
            });
            layer.fmt_fields(fields.delimited(" ")).event_format(Line { for_journal }).boxed()
        }
    };
    // Only our own events: the SDKs' debug logs include credentials.
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), log.level);
    tracing_subscriber::registry().with(layer.with_filter(ours)).init();
    // The usual hook writes to standard error itself, and could block there.
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
    logging
}

/// `JOURNAL_STREAM` being set is not enough, since a process whose standard error was redirected
/// inherits it too. So the file that it names is compared with standard error.
pub fn stderr_is_the_journal() -> bool {
    use std::os::fd::AsFd;
    let stream = std::io::stderr()
        .as_fd()
        .try_clone_to_owned()
        .and_then(|fd| std::fs::File::from(fd).metadata());
    stream.is_ok_and(|stream| {
        std::env::var("JOURNAL_STREAM") == Ok(format!("{}:{}", stream.dev(), stream.ino()))
    })
}

fn write_field(writer: &mut Writer<'_>, name: &str, value: &str) -> fmt::Result {
    // Text fields arrive quoted already; the quotes stay only where they are needed.
    let bare = value.strip_prefix('"').and_then(|value| value.strip_suffix('"')).unwrap_or(value);
    match name {
        "message" => writer.write_str(&printable(value)),
        _ if bare.contains([' ', '"', '=']) => write!(writer, "{name}={bare:?}"),
        _ => write!(writer, "{name}={}", printable(bare)),
    }
}

struct Line {
    for_journal: bool,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static>
    FormatEvent<S, N> for Line
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut writer: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let level = *event.metadata().level();
        let (priority, style) = match level {
            Level::ERROR => (3, console::Style::new().red()),
            Level::WARN => (4, console::Style::new().yellow()),
            Level::INFO => (6, console::Style::new().green()),
            _ => (7, console::Style::new().dim()),
        };
        if self.for_journal {
            // The journal stamps the time itself, and takes the priority from this prefix.
            write!(writer, "<{priority}>")?;
        } else {
            let style = style
                .force_styling(std::io::stderr().is_terminal() && console::colors_enabled_stderr());
            write!(writer, "{:.3} {:<5} ", jiff::Timestamp::now(), style.apply_to(level))?;
        }
        context.format_fields(writer.by_ref(), event)?;
        for span in context.event_scope().into_iter().flatten() {
            span.extensions()
                .get::<FormattedFields<N>>()
                .map_or(Ok(()), |fields| write!(writer, " {fields}"))?;
        }
        writeln!(writer)
    }
}
