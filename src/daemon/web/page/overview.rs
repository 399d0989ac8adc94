//! The front page, in the order of a reader's questions: does anything need me, what is about to be
//! deleted, what is being kept, and what has been done.

use std::time::Duration;

use jiff::Timestamp;
use maud::{Markup, html};

use super::chart::chart;
use super::parts::{ago, between, command, group, resources, row, sized};
use super::{Frame, document};
use crate::daemon::status::backlog::{Backlog, Item, Listing};
use crate::daemon::status::problems::Problem;
use crate::daemon::web::status::{Scan, Summary};
use crate::model::text::{counted, printable, span, time};
use crate::plan::Reason;

const REFRESH_SECONDS: u32 = 30;
/// A listing shows this many rows, and folds the rest.
const UNFOLDED: usize = 5;
/// The reasons whose groups are all under "Deleted next", and so not again under "Kept".
const ONLY_DELAYS: [&str; 4] = ["booked", "retained", "cap_reached", "paused"];

pub(in crate::daemon::web) fn overview(status: &Summary) -> Markup {
    let backlog = &status.backlog;
    let content = html! {
        @match status.problems.split_first() {
            Some((worst, others)) => {
                h1.bad { (worst.summary) }
                section.card.alarm.bad { (remedy(worst)) }
                @for problem in others { section.card.alarm.bad { h2 { (problem.summary) } (remedy(problem)) } }
            }
            None => h1.(mood(status)) { (status.site_summary) },
        }
        @if !status.restart_needed_for.is_empty() {
            p.warn { "A restart is needed for the new " (status.restart_needed_for.join(", ")) "." }
        }
        @if backlog.attention.groups > 0 {
            section #attention {
                @for (code, listing) in &backlog.attention.reasons { (held(code, listing)) }
            }
        }
        @if !status.scans.is_empty() {
            (upcoming(backlog, status.now))
            (kept(backlog))
            section #activity {
                h2 { "Activity" }
                div.cards {
                    @for one in &status.scans { (scan(one, status.now)) }
                    (chart(&status.activity))
                }
            }
            (recent(status))
        }
    };
    let frame =
        Frame { title: &status.headline, refresh_seconds: Some(REFRESH_SECONDS), query: "" };
    document(status, frame, content)
}

fn mood(status: &Summary) -> &'static str {
    if status.paused || status.backlog.attention.groups > 0 { "warn" } else { "good" }
}

fn remedy(problem: &Problem) -> Markup {
    html! {
        p { (problem.advice) }
        @if let Some(text) = problem.command { (command(text)) }
        @for detail in &problem.details { p.detail { (printable(detail)) } }
    }
}

fn upcoming(backlog: &Backlog, now: Timestamp) -> Markup {
    let expiries = backlog.planned.expiries;
    html! {
        section #upcoming {
            h2 { "Deleted next" }
            @if backlog.in_progress.groups + backlog.upcoming.groups == 0 { p.muted { "Nothing is due." } }
            @for listing in backlog.in_progress.reasons.values() {
                (list(listing, None, |item| html! { (printable(&item.why)) }))
            }
            @if backlog.upcoming.groups > 0 { (list(&backlog.upcoming, None, |item| due(item, now))) }
            @if expiries > 0 { p { (counted(expiries, "overdue booking")) " would be expired now." } }
            @if backlog.deferred_bookings > 0 {
                p { "Left for later scans to expire: " (counted(backlog.deferred_bookings, "overdue booking")) "." }
            }
        }
    }
}

fn due(item: &Item, now: Timestamp) -> Markup {
    html! {
        @match item.due_at {
            Some(_) if item.code == Reason::CapReached.code() => b { "In a later scan" },
            Some(due) if due > now => b { time datetime=(time(due)) title=(time(due)) { "In " (between(now, due)) } },
            Some(_) => b { "At the next scan" },
            None => b { "Not before a hold or the pause ends" },
        }
        " " span.muted { (printable(&item.why)) }
    }
}

fn kept(backlog: &Backlog) -> Markup {
    let lasting = backlog.held.reasons.iter().filter(|(code, _)| !ONLY_DELAYS.contains(code));
    html! {
        section #kept {
            h2 { "Kept" }
            @for (code, listing) in lasting { (held(code, listing)) }
            p.muted { (counted(backlog.live_groups, "healthy live group")) " left alone." }
        }
    }
}

fn held(code: &str, listing: &Listing) -> Markup {
    // The heading has just given the code.
    let prefix = format!("{}: ", code.replace('_', " "));
    list(listing, Some(code), |item| html! { (printable(item.why.trim_start_matches(&prefix))) })
}

fn list(listing: &Listing, code: Option<&str>, say: impl Fn(&Item) -> Markup) -> Markup {
    let (shown, folded) = listing.first.split_at(listing.first.len().min(UNFOLDED));
    let unlisted = listing.groups.saturating_sub(listing.first.len());
    let for_all = listing.command.as_ref().filter(|text| {
        listing.groups > 1 && listing.first.iter().any(|item| item.command.as_ref() != Some(text))
    });
    html! {
        div.list {
            div.heading {
                h3 { (listing.title) }
                span.muted {
                    (counted(listing.groups, "group"))
                    @if listing.resources > 0 { " · " (counted(listing.resources, "resource")) }
                    (sized(listing.bytes))
                    @if let Some(code) = code { " · " code { (code) } }
                }
                @if let Some(text) = for_all { (command(text)) }
            }
            @for item in shown { (row(item, say(item))) }
            @if !folded.is_empty() {
                details {
                    summary { "Show " (folded.len()) " more" }
                    @for item in folded { (row(item, say(item))) }
                }
            }
            @if unlisted > 0 {
                p.more { "and " (unlisted) " more; " code { "oc-watchdog scan" } " lists them all" }
            }
        }
    }
}

fn scan(scan: &Scan, now: Timestamp) -> Markup {
    html! {
        section.card {
            h3 { (scan.name) " scan" }
            @match &scan.last {
                Some(last) => {
                    p.big.bad[!last.succeeded] {
                        @if last.succeeded { "Succeeded " } @else { "Failed " }
                        (ago(last.ended_at, now))
                    }
                    p.muted {
                        "Took " (span(Duration::from_secs_f64(last.seconds))) ". "
                        @if scan.running {
                            "Running now."
                        } @else if let Some(next) = scan.next_at {
                            "Next in " (between(now, next)) "."
                        }
                    }
                    @for warning in last.warnings.iter().take(UNFOLDED) { p.warn { (printable(warning)) } }
                }
                None => p.big { "Running now" },
            }
        }
    }
}

fn recent(status: &Summary) -> Markup {
    html! {
        section #recent {
            h2 { "Recent teardowns" }
            @if status.recent_teardowns.is_empty() {
                p.muted {
                    "None since this process started " (ago(status.started_at, status.now)) ". "
                    code { "oc-watchdog history" } " has earlier ones."
                }
            } @else {
                div.list {
                    @for teardown in &status.recent_teardowns {
                        div.row {
                            (group(&teardown.group, &teardown.about))
                            (resources(teardown.gone.iter().map(|id| id.kind), teardown.bytes))
                            div { (ago(teardown.at, status.now)) }
                        }
                    }
                }
            }
        }
    }
}
