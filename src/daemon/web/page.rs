//! The status page: one self-contained document with no script. The template escapes all text.

use std::collections::BTreeMap;

use jiff::Timestamp;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::status::{Scan, Status};
use crate::daemon::activity::Hour;
use crate::daemon::backlog::Section;
use crate::model::Kind;
use crate::model::text::{counted, span, time};
use crate::plan::elapsed;

/// A reason with more groups than this starts folded.
const OPEN_UP_TO: usize = 8;

pub(super) fn render(status: &Status) -> Markup {
    let mood = match (status.problems.is_empty(), status.backlog.attention.groups) {
        (false, _) => "bad",
        (true, 0) => "good",
        (true, _) => "warn",
    };
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { "oc-watchdog: " (status.headline) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                header {
                    p.brand {
                        b { "oc-watchdog" } " " (status.version) " on " (status.instance)
                        @if status.dry_run { " " span.tag { "dry run: nothing is written" } }
                    }
                    h1.(mood) { (status.headline) }
                }
                main {
                    @for problem in &status.problems {
                        section.card {
                            p.big.bad { (problem.summary) }
                            @for detail in &problem.details { p.muted { (detail) } }
                            p { (problem.advice) " " code { (problem.command.unwrap_or_default()) } }
                        }
                    }
                    @if !status.restart_needed_for.is_empty() {
                        p.warn { "A restart is needed for " (status.restart_needed_for.join(", ")) "." }
                    }
                    div.cards {
                        @for one in &status.scans { (scan(one, status.now)) }
                        (chart(&status.activity))
                    }
                    (section("Needs attention", "warn", &status.backlog.attention, "Nothing."))
                    (section("Kept or retained", "", &status.backlog.held, "Nothing is being held back."))
                    @if status.backlog.in_progress.groups > 0 {
                        @let title = if status.dry_run { "Would be torn down" } else { "Being torn down" };
                        (section(title, "", &status.backlog.in_progress, ""))
                    }
                    (recent(status))
                }
                footer {
                    (counted(status.backlog.live_groups, "healthy live group")) " left alone. As of " (time(status.now)) ". "
                    code { "oc-watchdog explain ID" } " tells a group's whole story. "
                    a href="status" { "JSON" } " · " a href="metrics" { "Metrics" }
                }
            }
        }
    }
}

fn scan(scan: &Scan, now: Timestamp) -> Markup {
    html! {
        section.card {
            h2 { (scan.name) " scan" }
            @match &scan.last {
                Some(last) => {
                    p.big.bad[!last.succeeded] {
                        @if last.succeeded { "Succeeded " } @else { "Failed " }
                        (ago(last.ended_at, now))
                    }
                    p.muted {
                        "Took " (span(std::time::Duration::from_secs_f64(last.seconds))) ". "
                        @if scan.running {
                            "Running now."
                        } @else if let Some(next) = scan.next_at {
                            "Next in " (seconds_between(now, next)) "."
                        }
                    }
                    @for error in last.errors.iter().take(3) { p.bad { (error) } }
                    @for warning in &last.warnings { p.warn { (warning) } }
                }
                None => p.big { "Running now" },
            }
        }
    }
}

fn chart(hours: &[Hour]) -> Markup {
    const HEIGHT: f64 = 56.0;
    let parts = |hour: &Hour| {
        [("gone", hour.tally.gone), ("expired", hour.tally.expired), ("failed", hour.tally.failed)]
    };
    let tallest = hours
        .iter()
        .map(|hour| parts(hour).iter().map(|(_, count)| count).sum::<usize>())
        .max()
        .unwrap_or(0)
        .max(1);
    let scaled = |count: usize| count as f64 / tallest as f64 * HEIGHT;
    html! {
        section.card.wide {
            h2 { "Last 24 hours" }
            @let view = format!("0 0 {} {}", hours.len() * 10, HEIGHT + 1.0);
            svg viewBox=(view) preserveAspectRatio="none" role="img" aria-label="Actions in each hour" {
                @for (column, hour) in hours.iter().enumerate() {
                    rect.axis x=(column * 10) y=(HEIGHT) width="8" height="1" {}
                    @for (layer, (name, count)) in parts(hour).into_iter().enumerate().filter(|(_, (_, count))| *count > 0) {
                        @let top: usize = parts(hour)[..=layer].iter().map(|(_, count)| count).sum();
                        rect.(name) x=(column * 10) y=(HEIGHT - scaled(top)) width="8" height=(scaled(count)) {
                            title { (count) " " (name) " in the hour from " (time(hour.from)) }
                        }
                    }
                }
            }
            p.legend {
                @for (layer, name) in ["gone", "expired", "failed"].into_iter().enumerate() {
                    span { i.(name) {} (hours.iter().map(|hour| parts(hour)[layer].1).sum::<usize>()) " " (name) }
                }
            }
        }
    }
}

fn section(title: &str, mood: &str, section: &Section, when_empty: &str) -> Markup {
    html! {
        section {
            h2 { (title) @if section.groups > 0 { " " span.count.(mood) { (section.groups) } } }
            @if section.groups == 0 { p.muted { (when_empty) } }
            @for (code, listing) in &section.reasons {
                @let name = code.replace('_', " ");
                details open[listing.groups <= OPEN_UP_TO] {
                    summary { b { (name) } " " span.muted { (counted(listing.groups, "group")) } }
                    @for item in &listing.first {
                        div.row {
                            code.id { (item.group) }
                            span.muted { (kinds(item.kinds.iter().copied())) }
                            span { (item.why.trim_start_matches(&format!("{name}: "))) }
                        }
                    }
                    @if listing.groups > listing.first.len() {
                        p.more {
                            "and " (listing.groups - listing.first.len()) " more; "
                            code { "oc-watchdog scan" } " lists them all"
                        }
                    }
                }
            }
        }
    }
}

fn recent(status: &Status) -> Markup {
    html! {
        section {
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
                            code.id { (teardown.group) }
                            span.muted { (ago(teardown.at, status.now)) }
                            span { (kinds(teardown.gone.iter().map(|id| id.kind))) }
                        }
                    }
                }
            }
        }
    }
}

fn kinds(kinds: impl Iterator<Item = Kind>) -> String {
    let mut counts = BTreeMap::new();
    kinds.for_each(|kind| *counts.entry(kind).or_insert(0) += 1);
    let named = counts.into_iter().map(|(kind, count)| {
        if count == 1 { kind.to_string() } else { counted(count, kind.into()) }
    });
    named.collect::<Vec<_>>().join(", ")
}

fn ago(then: Timestamp, now: Timestamp) -> Markup {
    html! { time datetime=(time(then)) title=(time(then)) { (seconds_between(then, now)) " ago" } }
}

fn seconds_between(earlier: Timestamp, later: Timestamp) -> String {
    span(elapsed(earlier, later).max(std::time::Duration::from_secs(1)))
}
