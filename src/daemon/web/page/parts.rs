//! The pieces that the pages share.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use maud::{Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::model::text::{counted, printable, span, time};
use crate::model::{About, GroupId, Kind, Space};
use crate::plan::{Choice, Reason, elapsed};

/// A group with a link to its page, what it has, and something that is `said` of it.
pub(super) fn row(
    id: &GroupId,
    about: &About,
    kinds: &[Kind],
    space: Space,
    said: Markup,
) -> Markup {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');
    html! {
        div.row {
            div.about {
                a href={ "group?id=" (utf8_percent_encode(id.as_str(), ESCAPED)) } {
                    @if let Some(workflow) = &about.workflow { b { (printable(workflow)) } }
                    code.id { (printable(id.as_str())) }
                }
                p.muted { (whose(about)) }
            }
            div {
                @if let Some(space) = space.known() { b { (space) } " " }
                span.muted { (named(kinds)) }
            }
            div { (said) }
        }
    }
}

/// As in `by ada · ended 25 Dec 2026`.
pub(super) fn whose(about: &About) -> String {
    let creator = about.owner().map(|creator| format!("by {}", printable(creator)));
    let ended = about.ended_at.map(|ended| format!("ended {}", ended.strftime("%-d %b %Y")));
    Vec::from_iter(creator.into_iter().chain(ended)).join(" · ")
}

/// As in `namespace, 2 volumes`.
pub(super) fn named(kinds: &[Kind]) -> String {
    let mut counts = BTreeMap::new();
    kinds.iter().for_each(|kind| *counts.entry(*kind).or_insert(0) += 1);
    let named = counts.into_iter().map(|(kind, count)| {
        if count == 1 { kind.to_string() } else { counted(count, kind.into()) }
    });
    Vec::from_iter(named).join(", ")
}

pub(super) fn sized(space: Space) -> Markup {
    html! { @if let Some(space) = space.known() { " · " span.size { (space) } } }
}

/// A command that can be pasted as it is. One click selects all of it.
pub(super) fn command(label: &str, text: &str, flags: &str) -> Markup {
    html! { p.choice { @if !label.is_empty() { span.muted { (label) ": " } } code.command { (printable(text)) (flags) } } }
}

pub(super) fn choices(all: &[Choice], flags: &str) -> Markup {
    html! { @for choice in all { (command(choice.label, &choice.command, flags)) } }
}

/// What could not be read for a page.
pub(super) fn unread(errors: &[impl ToString], flags: &str) -> Markup {
    html! {
        @if !errors.is_empty() {
            div.card.alarm.bad {
                p.big { "Not everything could be read" }
                @for error in errors { p.detail { (printable(&error.to_string())) } }
                (command("To find the cause", "oc-watchdog doctor", flags))
            }
        }
    }
}

/// When something goes that is held for the reason with this code.
pub(super) fn deadline(due_at: Option<Timestamp>, code: &str, now: Timestamp) -> Markup {
    html! {
        @match due_at {
            Some(_) if code == Reason::CapReached.code() => b { "In a later scan" },
            Some(due) if due > now => { b { "In " (between(now, due)) } " " span.muted { (when(due)) } },
            Some(_) => b { "At the next scan" },
            None => b { "No deadline" },
        }
    }
}

pub(super) fn when(at: Timestamp) -> Markup {
    html! { time datetime=(time(at)) { (at.strftime("%a %-d %b %Y, %H:%M UTC")) } }
}

pub(super) fn ago(then: Timestamp, now: Timestamp) -> Markup {
    html! { time datetime=(time(then)) title=(time(then)) { (between(then, now)) " ago" } }
}

pub(super) fn between(earlier: Timestamp, later: Timestamp) -> String {
    span(elapsed(earlier, later).max(Duration::from_secs(1)))
}
