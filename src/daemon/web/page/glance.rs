//! The front page's first screen: whether the watchdog is well, what needs attention, and what
//! is deleted in the next day and week.

use maud::{Markup, html};

use super::parts::ago;
use crate::daemon::status::outlook::Amount;
use crate::daemon::web::status::Summary;
use crate::model::text::counted;

pub(super) fn glance(status: &Summary) -> Markup {
    let backlog = &status.backlog;
    html! {
        section #health {
            (health(status))
            @if !status.restart_needed_for.is_empty() {
                p.warn { "A restart is needed for the new " (status.restart_needed_for.join(", ")) "." }
            }

        }
        @if !status.first_scan_running {
            div.tiles {
                a.card.warn[backlog.attention.groups > 0] href="#attention" {
                    span { "Needs attention" }
                    b { (groups(backlog.attention.groups)) }
                    span {
                        @for (index, (code, listing)) in backlog.attention.reasons.iter().enumerate() {
                            @if index > 0 { ", " } (listing.groups) " " (code.replace('_', " "))
                        }
                    }
                }
                (due(status, "in the next day", backlog.outlook.next_day))
                (due(status, "in the next week", backlog.outlook.next_week))
            }
        }
    }
}

fn health(status: &Summary) -> Markup {
    let last_scan = status.read_at.filter(|_| !status.out_of_date);
    let (mood, heading) = match status.problems.first() {
        Some(_) => ("bad", "The watchdog is not healthy"),
        None if status.paused => ("warn", "The watchdog is paused"),
        None if status.first_scan_running => ("muted", "Scanning for the first time"),
        None if status.dry_run => ("info", "The watchdog is healthy, in a dry run"),
        None => ("good", "The watchdog is healthy"),
    };
    html! {
        h1.(mood) { (heading) }
        @if let Some(last_scan) = last_scan {
            p.muted {
                "The last full scan began " (ago(last_scan, status.site_time)) ". Running or scheduled, and so not deleted: "
                (counted(status.backlog.live_groups, "run")) "."
            }
        }
    }
}

fn due(status: &Summary, period: &str, amount: Amount) -> Markup {
    let is_put_off = status.pauses.iter().any(|pause| pause.until.is_none());
    html! {
        a.card href="#upcoming" {
            span { @if status.dry_run { "Would have resources deleted " } @else { "Will have resources deleted " } (period) }
            b { @if status.outlook_known { (groups(amount.groups)) } @else { "Not known" } }
            span {
                @match amount.space.known() {
                    _ if !status.outlook_known => "until the next scan has ended",
                    Some(space) => { "frees " (space) },
                    None if is_put_off => "while it is paused",
                    None => "",
                }
            }
        }
    }
}

fn groups(count: usize) -> String {
    if count == 0 { "Nothing".to_owned() } else { counted(count, "run") }
}
