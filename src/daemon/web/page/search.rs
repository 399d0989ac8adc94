//! What a search found, and the pages for when there is nothing to show.

use axum::http::StatusCode;
use jiff::Timestamp;
use maud::{Markup, html};

use super::Page;
use super::parts::{command, deadline, row, unread};
use crate::model::text::{counted, printable, quoted, shortened};
use crate::query::lookup::LONGEST_NAME;
use crate::report::{List, Row};

pub(in crate::daemon::web) fn matches(
    text: &str,
    list: &List,
    unlisted: usize,
    now: Timestamp,
    flags: &str,
) -> Page {
    let content = html! {
        h1 { (counted(list.groups.len() + unlisted, "group")) " for “" (printable(text)) "”" }

        div.list {
            @for it in &list.groups { (row(&it.id, &it.about, &it.kinds, it.space, standing(it, now))) }
            @if unlisted > 0 {
                // After `--`, a name that begins with a dash is no flag.
                @let all = format!("oc-watchdog list{flags} -- {}", quoted(text));
                div.more { (command(&format!("and {unlisted} more"), &all, "")) }
            }
        }
    };
    answer(StatusCode::OK, text, content)
}

fn standing(row: &Row, now: Timestamp) -> Markup {
    html! {
        span.tag.(row.verdict) { (row.verdict) } " "
        @if row.due_at.is_some() { (deadline(row.due_at, row.code().unwrap_or_default(), now)) }
        @if let Some(reason) = &row.reason { p.muted { (reason.title()) } }
    }
}

fn answer(status: StatusCode, text: &str, content: Markup) -> Page {
    Page { status, query: text.to_owned(), ..Page::new(text, content) }
}

fn help() -> Markup {
    html! {
        p {
            "The search takes part of a workflow's or a creator's name, in any case and with or without accents; the id of "
            "a group, a booking or an execution; the beginning of a group's id; or the whole name of a resource that a run has left behind."
        }
        p { a href="./" { "Back to the front page" } }
    }
}

pub(in crate::daemon::web) fn no_match(text: &str) -> Page {
    let content = html! {
        h1 { "Nothing is known as “" (printable(text)) "”" }
        p { "No record, resource or entry in the journal has that name." }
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
    let content =
        html! { h1 { "“" (printable(text)) "” cannot be looked up" } (unread(&[error], flags)) };
    answer(StatusCode::SERVICE_UNAVAILABLE, text, content)
}

pub(in crate::daemon::web) fn busy(text: &str, has_settings: bool) -> Page {
    let content = html! {
        h1 { "“" (printable(text)) "” cannot be looked up just now" }
        @match has_settings {
            true => p { "The watchdog is busy, or MongoDB is slow. This page tries again by itself." },
            false => p { "The watchdog is idle until its settings are corrected. The " a href="./" { "front page" } " says what is wrong." },
        }
    };
    answer(StatusCode::SERVICE_UNAVAILABLE, text, content)
}
