//! The front page, in the order of a reader's questions: is all well, does anything need me, what is
//! about to be deleted, what is being kept, and what has been done.

use std::time::Duration;

use maud::{Markup, html};

use super::glance::glance;
use super::parts::{Format, ago, between, choices, command, deadlines, prose, row, sized};
use super::{Page, chart};
use crate::daemon::status::backlog::{Category, Item};
use crate::daemon::status::scan_kind::ScanKind;
use crate::daemon::web::status::{Scan, Summary};
use crate::model::journal::Cause;
use crate::model::text::{self, counted, printable, span};

/// A list shows this many rows, and folds the rest.
const UNFOLDED: usize = 5;
/// The reasons whose runs are all under "To be deleted", and so not again under "Kept".
const ONLY_DELAYS: [&str; 4] = ["booked", "retained", "cap_reached", "paused"];

type Section = (&'static str, &'static str, fn(&Summary) -> Markup);

const SECTIONS: [Section; 5] = [
    ("attention", "Needs attention", attention),
    ("upcoming", "To be deleted", upcoming),
    ("kept", "Kept", kept),
    ("recent", "Deleted", recent),
    ("activity", "Scans", scans),
];

pub(in crate::daemon::web) fn overview(status: &Summary) -> Page {
    let content = html! {
        (glance(status))
        @if !status.first_scan_running {
            nav { @for (id, heading, _) in SECTIONS { a href={ "#" (id) } { (heading) } } }
            @for (id, heading, content) in SECTIONS { section #(id) { h2 { (heading) } (content(status)) } }
        }
    };
    Page::new(
        if status.paused || !status.problems.is_empty() { "Status" } else { &status.headline },
        content,
    )
}

fn attention(status: &Summary) -> Markup {
    let reasons = &status.backlog.attention.reasons;
    html! {
        @if reasons.is_empty() { p.muted { "No run needs attention." } }
        @for (code, listing) in reasons { (held(status, code, listing)) }
    }
}

fn upcoming(status: &Summary) -> Markup {
    let (backlog, expiries) = (&status.backlog, status.backlog.planned.expiries);
    let due = |item: &Item| {
        html! {
            (due_dates(item, status))
            p.muted { (why(&item.why)) }
        }
    };
    html! {
        @if backlog.outlook.days.iter().any(|day| day.groups > 0) { (chart::deadlines(&backlog.outlook, status.site_time)) }
        @if backlog.in_progress.groups + backlog.upcoming.groups == 0 {
            p.muted { @if status.outlook_known { "Nothing is due." } @else { "Not known yet." } }
        }
        @for (name, listing) in &backlog.in_progress.reasons {
            (list(status, name, listing, "", |item| html! { p.muted { (why(&item.why)) } }))
        }
        @if backlog.upcoming.groups > 0 { (list(status, "due", &backlog.upcoming, "", due)) }
        @if expiries > 0 { p { (counted(expiries, "overdue booking")) " would be expired now." } }
        @if backlog.deferred_bookings > 0 {
            p { "Left for later scans to expire: " (counted(backlog.deferred_bookings, "overdue booking")) "." }
        }
    }
}

fn kept(status: &Summary) -> Markup {
    let reasons = status.backlog.held.reasons.iter();
    let lasting = Vec::from_iter(reasons.filter(|(code, _)| !ONLY_DELAYS.contains(code)));
    html! {
        @if lasting.is_empty() { p.muted { "Nothing is protected by the keep command or by a keep marker." } }
        @for (code, listing) in lasting { (held(status, code, listing)) }
    }
}

fn held(status: &Summary, code: &str, listing: &Category) -> Markup {
    // The heading has just said as much.
    let prefix = format!("{}: ", code.replace('_', " "));
    let say = |item: &Item| {
        html! {
            @if item.due_at.is_some() { (due_dates(item, status)) }
            p { (why(item.why.trim_start_matches(&prefix))) }
        }
    };
    list(status, code, listing, &format!(" --reason {code}"), say)
}

fn due_dates(item: &Item, status: &Summary) -> Markup {
    deadlines(&item.kinds, [item.due_at, item.data_due_at], item.code, status.site_time)
}

fn why(text: &str) -> Markup {
    html! { span.sentence { (prose(text, Format::Moment)) } }
}

/// `filter` makes `list` show the same runs.
fn list(
    status: &Summary,
    name: &str,
    listing: &Category,
    filter: &str,
    say: impl Fn(&Item) -> Markup,
) -> Markup {
    let flags = &status.site_flags;
    let rows = listing.first.iter().map(|item| {
        row(
            &item.group,
            &item.about,
            &item.kinds,
            item.space,
            html! { (say(item)) (choices(&item.choices, flags)) },
        )
    });
    let mut listed = Vec::from_iter(listing.first.iter().map(|item| &item.group));
    listed.sort();
    listed.dedup();
    let unlisted = listing.groups.saturating_sub(listed.len());
    let for_all =
        listing.command.as_ref().filter(|text| listing.groups > 1 && text.contains(" --all "));
    html! {
        div.list {
            div.heading {
                h3 { (listing.title) }
                span.muted {
                    (counted(listing.groups, "run"))
                    @if listing.resources > 0 { " · " (counted(listing.resources, "resource")) }
                    (sized(listing.space))
                }
            }
            (folded(name, rows.collect()))
            @if unlisted > 0 || for_all.is_some() {
                div.more {
                    @if unlisted > 0 { (command(&format!("To see {unlisted} more"), &format!("oc-watchdog list{filter}"), flags)) }
                    @if let Some(text) = for_all {
                        (command("To preview deleting all of them", text, flags))
                        (command("To delete all of them now, except their results, which stay for their retention period", &format!("{text} --apply"), flags))
                    }
                }
            }
        }
    }
}

/// `name` lets a refresh open again what the reader had opened.
fn folded(name: &str, rows: Vec<Markup>) -> Markup {
    let (shown, folded) = rows.split_at(rows.len().min(UNFOLDED));
    html! {
        @for row in shown { (row) }
        @if !folded.is_empty() {
            details #{ "more-" (name) } { summary { "Show " (folded.len()) " more" } @for row in folded { (row) } }
        }
    }
}

fn recent(status: &Summary) -> Markup {
    let rows = status.recent_teardowns.iter().map(|teardown| {
        let kinds = Vec::from_iter(teardown.gone.iter().map(|id| id.kind));
        let said =
            html! {
            p { "Deleted " (ago(teardown.at, status.site_time)) ": " (text::kinds(kinds.iter().copied())) }
            p.muted { "Why it was left behind: " (cause(teardown.cause)) }
        };
        row(&teardown.group, &teardown.about, &[], teardown.freed, said)
    });
    html! {
        div.cards { (chart::freed(&status.activity_by_day)) (chart::actions(&status.activity)) }
        @if status.recent_teardowns.is_empty() {
            p.muted { "Nothing has been deleted yet." }
        } @else {
            div.list {
                div.heading { h3 { "Recently deleted" } span.muted { "by any instance or command" } }
                (folded("teardowns", rows.collect()))
                div.more { (command("For totals by creator and by cause", "oc-watchdog report", &status.site_flags)) }
            }
        }
    }
}

fn cause(cause: Cause) -> &'static str {
    match cause {
        Cause::DoneEventLost => "its “done” event was lost",
        Cause::TeardownMissed => "it ended, and OpenCloud did not clean it up",
        Cause::NeverStarted => "it never started",
        Cause::Stale => "its records were never closed",
        Cause::Unclaimed => "it had no records",
        Cause::Unknown => "not known",
    }
}

fn scans(status: &Summary) -> Markup {
    html! { div.cards { @for one in &status.scans { (scan(one, status)) } } }
}

fn scan(scan: &Scan, Summary { now, .. }: &Summary) -> Markup {
    html! {
        div.card {
            h3 { (scan.name) " scan" }
            p.muted {
                @match scan.name {
                    ScanKind::Bookings => "Expires overdue bookings, and deletes what is due.",
                    ScanKind::Infra => "The full scan: checks every run that has resources.",
                }
            }
            @match &scan.last {
                Some(last) => {
                    p.big.bad[!last.succeeded] {
                        @if last.succeeded { "Succeeded " } @else { "Failed " }
                        (ago(last.ended_at, *now))
                    }
                    p.muted {
                        "Took " (span(Duration::from_secs_f64(last.seconds))) ". "
                        @if scan.running {
                            "Running now."
                        } @else if let Some(next) = scan.next_at {
                            "Next in " (between(*now, next)) "."
                        }
                    }
                    @for warning in last.warnings.iter().take(UNFOLDED) { p.warn { (printable(warning)) } }
                }
                None => p.big { "Running now" },
            }
        }
    }
}
