//! The pages for the operator and for a run's owner. Each is one self-contained document that also reads without its
//! script, and the template escapes all text. Links are relative, so that a proxy may serve them under
//! any path.

mod banners;
mod chart;
mod glance;
mod group;
mod overview;
mod parts;
mod search;

use axum::http::StatusCode;
use jiff::Timestamp;
use maud::{DOCTYPE, Markup, PreEscaped, html};

pub(super) use group::group;
pub(super) use overview::overview;
pub(super) use search::{PER_PAGE, bad_name, busy, failed, matches, no_match, wrong_address};

use self::parts::when;
use super::status::Summary;
use crate::daemon::status::state::DaemonState;
use crate::model::text::printable;

pub(super) const SCRIPT: &str = include_str!("refresh.js");

/// What differs between the pages.
pub(super) struct Page {
    pub status: StatusCode,

    title: String,
    /// The text in the search box.
    query: String,
    /// How many folders below the front page its address is.
    depth: usize,
    content: Markup,
}

/// What a page about runs needs to know of the daemon.
pub(super) struct Viewer {
    /// The flags that name the daemon's settings.
    pub flags: String,
    contact: Option<String>,
    is_dry_run: bool,
    now: Timestamp,
}

impl Viewer {
    pub fn of(state: &DaemonState) -> Self {
        let (flags, contact) = (state.site_flags.clone(), state.contact.clone());
        Self { flags, contact, is_dry_run: !state.apply, now: state.site_time() }
    }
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
                title { @if let Some(state) = banners::for_title(status) { (printable(&state)) " · " } (page.title) " · oc-watchdog" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                header {
                    p.brand {
                        a href="./" { "oc-watchdog" } " " (status.version)
                        @if !status.instance.is_empty() { " on " (printable(&status.instance)) }
                                            }
                    form action="search" role="search" {
                        input type="search" name="q" value=(printable(&page.query)) required
                            placeholder="Workflow, creator, id or resource" aria-label="Search the runs";
                        button { "Search" }
                    }
                }
                p #unreachable .card.alarm.bad role="alert" hidden {
                    "The watchdog does not answer. What this page shows is out of date. It keeps trying."
                }
                main {
                    (banners::banners(status))

                    (page.content)
                    footer {
                        "Updated " (when(status.now)) ". "
                        a href="status" { "JSON" } " · " a href="metrics" { "Metrics" }
                    }
                }
                script { (PreEscaped(SCRIPT)) }
            }
        }
    }
}
