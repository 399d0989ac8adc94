//! The pages for the person on call. Each is one self-contained document that also reads without its
//! script, and the template escapes all text. Links are relative, so that a proxy may serve them under
//! any path.

mod chart;
mod glance;
mod group;
mod overview;
mod parts;
mod search;

use axum::http::StatusCode;
use maud::{DOCTYPE, Markup, PreEscaped, html};

pub(super) use group::group;
pub(super) use overview::overview;
pub(super) use search::{bad_name, busy, failed, matches, no_match, wrong_address};

use self::parts::{ago, command, when};
use super::status::Summary;
use crate::model::text::{printable, time};

pub(super) const SCRIPT: &str = include_str!("refresh.js");

/// What differs between the pages.
pub(super) struct Page {
    pub status: StatusCode,

    title: String,
    /// What the search box holds.
    query: String,
    /// How many folders below the front page its address is.
    depth: usize,
    content: Markup,
}

impl Page {
    fn new(title: &str, content: Markup) -> Self {
        let title = printable(title).into_owned();
        Self { status: StatusCode::OK, title, query: String::new(), depth: 0, content }
    }
}

pub(super) fn document(status: &Summary, page: &Page) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                @if page.depth > 0 { base href=("../".repeat(page.depth)); }
                link rel="icon" href="data:,";
                title { "oc-watchdog: " (page.title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                header {
                    p.brand {
                        a href="./" { "oc-watchdog" } " " (status.version)
                        @if !status.instance.is_empty() { " on " (printable(&status.instance)) }
                        @if status.dry_run { " " span.tag { "dry run" } }
                    }
                    form action="search" role="search" {
                        input type="search" name="q" value=(printable(&page.query)) required
                            placeholder="Workflow, creator, id or resource" aria-label="Search the groups";
                        button { "Search" }
                    }
                }
                p #unreachable .card.alarm.bad role="alert" hidden {
                    "The watchdog does not answer. This page shows what it last said, and keeps trying."
                }
                main {
                    (pauses(status))
                    (age(status))

                    (page.content)
                    footer {
                        "As of " (time(status.now)) ". "
                        a href="status" { "JSON" } " · " a href="metrics" { "Metrics" }
                    }
                }
                script { (PreEscaped(SCRIPT)) }
            }
        }
    }
}

/// Says on every page when the runs' statuses are not current.
fn age(status: &Summary) -> Markup {
    html! {
        @if status.out_of_date && !status.first_scan_running {
            p #out-of-date .card.warn {
                "What is shown about runs is out of date, since not everything can be read."
                @if let Some(at) = status.read_at { " All of it was last read " (ago(at, status.site_time)) "." }
            }
        }
        @if status.rescanning { p.warn { "An order has just been given. What is shown follows when the scan ends." } }
    }
}

/// A pause leads every page.
fn pauses(status: &Summary) -> Markup {
    let has_tripped = status.pauses.iter().any(|pause| pause.tripped_by > 0);
    html! {
        @if status.paused {
            div #pause .card.alarm.warn role="alert" {
                @for pause in &status.pauses {
                    p.big {
                        "Paused by " (printable(&pause.by))
                        @if let Some(why) = &pause.why { ": " (printable(why)) }
                    }
                    p.muted {
                        "Given " (ago(pause.at, status.site_time))
                        @if let Some(until) = pause.until { ", until " (when(until)) } "."
                    }
                }
                @if has_tripped {
                    p { "If the records are wrong, repair them, and the pause lifts by itself." }
                    (command("If they are right", "oc-watchdog resume", &status.site_flags))
                } @else {
                    (command("To end it", "oc-watchdog resume", &status.site_flags))
                }
            }
        }
    }
}
