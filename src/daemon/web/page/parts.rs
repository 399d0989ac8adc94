//! The pieces that the pages share.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use maud::{Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::daemon::status::about::About;
use crate::daemon::status::backlog::Item;
use crate::model::text::{counted, printable, size, span, time};
use crate::model::{GroupId, Kind};
use crate::plan::elapsed;

/// A group, what it has, and something that is `said` of it.
pub(super) fn row(item: &Item, said: Markup) -> Markup {
    html! {
        div.row {
            (group(&item.group, &item.about))
            (resources(item.kinds.iter().copied(), item.bytes))
            div { (said) @if let Some(text) = &item.command { (command(text)) } }
        }
    }
}

/// A link to the group's page, and who ran what.
pub(super) fn group(id: &GroupId, about: &About) -> Markup {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');
    html! {
        div {
            a href={ "group?id=" (utf8_percent_encode(id.as_str(), ESCAPED)) } { code.id { (printable(id.as_str())) } }
            p.about {
                @if let Some(workflow) = &about.workflow { b { (printable(workflow)) } " " }
                @if let Some(creator) = &about.creator { span.muted { "by " (printable(creator)) } }
                @if let Some(ended) = about.ended_at { " " span.muted.ended { "ended " (ended.strftime("%F")) } }
            }
        }
    }
}

/// As in `namespace, 2 volumes · 1.5 GiB`.
pub(super) fn resources(kinds: impl Iterator<Item = Kind>, bytes: Option<u64>) -> Markup {
    let mut counts = BTreeMap::new();
    kinds.for_each(|kind| *counts.entry(kind).or_insert(0) += 1);
    let named = counts.into_iter().map(|(kind, count)| {
        if count == 1 { kind.to_string() } else { counted(count, kind.into()) }
    });
    html! { div.muted { (named.collect::<Vec<_>>().join(", ")) (sized(bytes)) } }
}

pub(super) fn sized(bytes: Option<u64>) -> Markup {
    html! { @if let Some(bytes) = bytes { " · " span.size { (size(bytes)) } } }
}

/// One click selects all of it.
pub(super) fn command(text: &str) -> Markup {
    html! { p { code.command { (text) } } }
}

pub(super) fn ago(then: Timestamp, now: Timestamp) -> Markup {
    html! { time datetime=(time(then)) title=(time(then)) { (between(then, now)) " ago" } }
}

pub(super) fn between(earlier: Timestamp, later: Timestamp) -> String {
    span(elapsed(earlier, later).max(Duration::from_secs(1)))
}
