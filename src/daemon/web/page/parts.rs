//! The pieces that the pages share.

use std::sync::LazyLock;
use std::time::Duration;

use jiff::Timestamp;
use maud::{Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use regex::Regex;

use crate::model::text::{kinds, printable, span, time};
use crate::model::{About, GroupId, Kind, Space};
use crate::plan::{Choice, Reason, elapsed};

/// How the page's script writes a time in the reader's zone.
#[derive(Clone, Copy)]
pub(super) enum Format {
    Day,
    Moment,
    Long,
}

/// A run with a link to its page, what it has, and something that is `said` of it.
pub(super) fn row(id: &GroupId, about: &About, all: &[Kind], space: Space, said: Markup) -> Markup {
    html! {
        div.row {
            div.about {
                a href={ "group?id=" (in_url(id.as_str())) } {
                    @if let Some(workflow) = &about.workflow { b { (printable(workflow)) } }
                    code.id { (printable(id.as_str())) }
                }
                p.muted { (whose(about)) }
            }
            div {
                @if let Some(space) = space.known() { p { b { (space) } } }
                p.muted { (kinds(all.iter().copied())) }
            }
            div { (said) }
        }
    }
}

pub(super) fn in_url(text: &str) -> PercentEncode<'_> {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');
    utf8_percent_encode(text, ESCAPED)
}

/// As in `by ada · last run Fri 25 Dec`.
pub(super) fn whose(about: &About) -> Markup {
    html! {
        @if let Some(owner) = about.owner() { "by " (printable(owner)) }
        @if let Some(at) = about.ended_at {
            @if about.owner().is_some() { " · " }
            "last run " (at_time(at, Format::Day))
        }
    }
}

pub(super) fn sized(space: Space) -> Markup {
    html! { @if let Some(space) = space.known() { " · " span.size { (space) } } }
}

/// A command that can be pasted as it is. The watchdog's own get the `flags` that name its settings.
pub(super) fn command(label: &str, text: &str, flags: &str) -> Markup {
    html! {
        div.choice {
            @if !label.is_empty() { span.muted { (label) ":" } }
            span.line {
                code.command { (printable(text)) @if text.starts_with("oc-watchdog ") { (flags) } }
                button.copy type="button" hidden { "Copy" }
            }
        }
    }
}

pub(super) fn choices(all: &[Choice], flags: &str) -> Markup {
    html! { @for choice in all { (command(choice.label, &choice.command, flags)) } }
}

/// Text that was written for a terminal, with its times as dates and its commands as code.
pub(super) fn prose(text: &str, format: Format) -> Markup {
    static SPECIAL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"`[^`]+`|\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ").expect("a constant pattern")
    });
    let text = printable(text);
    let mut special = SPECIAL.find_iter(&text).map(|found| found.as_str());
    html! {
        @for plain in SPECIAL.split(&text) {
            (plain)
            @match special.next().map(|it| (it, it.parse())) {
                Some((_, Ok(at))) => (at_time(at, format)),
                Some((other, Err(_))) => code.command { (other.trim_matches('`')) },
                None => {}
            }
        }
    }
}

/// When something is deleted that waits for the reason with this code.
pub(super) fn deadline(due_at: Option<Timestamp>, code: &str, now: Timestamp) -> Markup {
    html! {
        @match due_at {
            Some(_) if code == Reason::CapReached.code() => b { "in a later scan" },
            Some(due) if due > now => { b { "in " (between(now, due)) } " " span.muted { (when(due)) } },
            Some(_) => b { "due now" },
            None => b { "no deadline" },
        }
    }
}

/// The deadlines of resources of these kinds: the data's, and the first of the others if that is sooner.
pub(super) fn deadlines(
    all: &[Kind],
    [first, of_data]: [Option<Timestamp>; 2],
    code: &str,
    now: Timestamp,
) -> Markup {
    let others = || all.iter().copied().filter(|kind| !kind.is_data());
    let has_data = all.iter().any(|kind| kind.is_data());
    html! {
        @if has_data { p { "Results are deleted: " (deadline(of_data, code, now)) } }
        @if let Some(kind) = others().find(|it| *it == Kind::Namespace).or(others().next()) {
            @if first.is_some() && first != of_data { p { "The " (kind) " is deleted: " (deadline(first, code, now)) } }
        }
    }
}

pub(super) fn when(at: Timestamp) -> Markup {
    at_time(at, Format::Moment)
}

/// Without the script, the time is in UTC.
pub(super) fn at_time(at: Timestamp, format: Format) -> Markup {
    let (name, pattern) = match format {
        Format::Day => ("day", "%a %-d %b"),
        Format::Moment => ("moment", "%a %-d %b %Y, %H:%M UTC"),
        Format::Long => ("long", "%A %-d %B %Y at %H:%M UTC"),
    };
    html! { time datetime=(time(at)) data-format=(name) { (at.strftime(pattern)) } }
}

pub(super) fn ago(then: Timestamp, now: Timestamp) -> Markup {
    html! { time datetime=(time(then)) title=(time(then)) { (between(then, now)) " ago" } }
}

pub(super) fn between(earlier: Timestamp, later: Timestamp) -> String {
    span(elapsed(earlier, later).max(Duration::from_secs(1)))
}
