//! What a search found, and the pages for when there is nothing to show.

use axum::http::StatusCode;
use maud::{Markup, html};

use super::parts::{command, deadlines, in_url, row};
use super::{Page, Viewer};
use crate::model::text::{counted, printable, shortened};
use crate::query::lookup::LONGEST_NAME;
use crate::report::Row;

/// How many runs a page of matches has.
pub(in crate::daemon::web) const PER_PAGE: usize = 100;

/// The page with this `number`, counted from 1, of `total` matches.
pub(in crate::daemon::web) fn matches(
    text: &str,
    rows: &[Row],
    number: usize,
    total: usize,
    viewer: &Viewer,
) -> Page {
    let last = total.div_ceil(PER_PAGE);
    let link = |number: usize| format!("search?q={}&page={number}", in_url(text));
    let content = html! {
        h1 { (counted(if last > 1 { total } else { rows.len() }, "run")) " for “" (printable(text)) "”" }
        p.muted { "Newest first. Open a run to see what happens to its results." }
        div.list {
            @for it in rows { (row(&it.id, &it.about, &it.kinds, it.space, status(it, viewer))) }
        }
        @if last > 1 {
            p.pages {
                @if number > 1 { a rel="prev" href=(link(number - 1)) { "← Newer" } }
                span.muted { "Page " (number) " of " (last) }
                @if number < last { a rel="next" href=(link(number + 1)) { "Older →" } }
            }
        }
    };
    answer(StatusCode::OK, text, content)
}

fn status(row: &Row, viewer: &Viewer) -> Markup {
    let (due, code) = ([row.due_at, row.data_due_at], row.code().unwrap_or_default());
    html! {
        p {
            span.tag.(row.verdict) { (row.verdict) } " "
            span.muted { (row.reason.as_ref().map_or(if row.verdict == "gone" { "Nothing of it is left here" } else { "" }, |it| it.title())) }
        }
        (deadlines(&row.kinds, due, code, viewer.now))
    }
}

fn answer(status: StatusCode, text: &str, content: Markup) -> Page {
    Page { status, query: text.to_owned(), ..Page::new(text, content) }
}

fn help() -> Markup {
    html! {
        p {
            "You can search for part of a workflow's or a creator's name, for the id of a run, a booking or an execution, "
            "for the beginning of a run's id, or for the whole name of a bucket, volume or other resource."
        }
        p { a href="./" { "Back to the front page" } }
    }
}

pub(in crate::daemon::web) fn no_match(text: &str) -> Page {
    let content = html! {
        h1 { "No run was found for “" (printable(text)) "”" }
        p { "No record or resource has that name, and the watchdog has deleted nothing of that name lately." }
        (help())
    };
    answer(StatusCode::NOT_FOUND, text, content)
}

pub(in crate::daemon::web) fn bad_name() -> Page {
    let content = html! { h1 { "Give a name of 1 to " (LONGEST_NAME) " bytes" } (help()) };
    Page { status: StatusCode::BAD_REQUEST, ..Page::new("no name", content) }
}

pub(in crate::daemon::web) fn wrong_address(path: &str) -> Page {
    let content = html! { h1 { "There is no page at " code { (printable(&shortened(path, LONGEST_NAME))) } } (help()) };
    let depth = path.matches('/').count().saturating_sub(1);
    Page { status: StatusCode::NOT_FOUND, depth, ..Page::new("no such page", content) }
}

pub(in crate::daemon::web) fn failed(text: &str, error: &str, flags: &str) -> Page {
    let content = html! { h1 { "“" (printable(text)) "” cannot be looked up" } p.detail { (printable(error)) } (command("To find the cause", "oc-watchdog doctor", flags)) };
    answer(StatusCode::SERVICE_UNAVAILABLE, text, content)
}

pub(in crate::daemon::web) fn busy(text: &str, has_settings: bool) -> Page {
    let content = html! {
        h1 { "“" (printable(text)) "” cannot be looked up just now" }
        @match has_settings {
            true => p { "The watchdog is busy, or MongoDB is slow. This page tries again by itself." },
            false => p { "The watchdog is idle until its settings are corrected." },
        }
    };
    answer(StatusCode::SERVICE_UNAVAILABLE, text, content)
}
