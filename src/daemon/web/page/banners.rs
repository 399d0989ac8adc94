//! What every page and its title say before anything else: an outage, wrong settings, a pause, a dry
//! run, and figures that are out of date.

use maud::{Markup, html};

use super::parts::{Format, ago, command, prose, when};
use crate::daemon::status::problems::Problem;
use crate::daemon::web::status::Summary;
use crate::model::text::printable;

/// The state of the watchdog in a few words, unless all is normal.
pub(super) fn for_title(status: &Summary) -> Option<String> {
    let all = [
        status.problems.first().map(|worst| format!("⚠ {}", worst.summary)),
        status.paused.then(|| "Paused".to_owned()),
        status.dry_run.then(|| "Dry run".to_owned()),
    ];
    all.into_iter().flatten().reduce(|all, one| format!("{all} · {one}"))
}

pub(super) fn banners(status: &Summary) -> Markup {
    html! {
        div #banners {
            @for problem in &status.problems { (self::problem(problem, &status.site_flags)) }
            @if status.paused { (pauses(status)) }
            @if status.dry_run {
                p #dry-run .card.alarm.info {
                    b { "Dry run: the watchdog deletes nothing. " }
                    "The dates show what it would do if it went live now."
                }
            }
            @if status.out_of_date && !status.first_scan_running {
                p #out-of-date .card.alarm.warn {
                    "The information about runs is out of date."
                    @if let Some(at) = status.read_at { " It was last complete " (ago(at, status.site_time)) "." }
                }
            }
            @if status.rescanning {
                p.warn { "An operator has just given a command. The dates below change when the scan ends." }
            }
        }
    }
}

fn problem(problem: &Problem, flags: &str) -> Markup {
    html! {
        div.problem.card.alarm.bad role="alert" {
            p.big { (printable(&problem.summary)) }
            p { (problem.advice) }
            @if let Some(text) = problem.command { (command("", text, flags)) }
            @for detail in &problem.details { p.detail { (prose(detail, Format::Moment)) } }
        }
    }
}

fn pauses(status: &Summary) -> Markup {
    let has_tripped = status.pauses.iter().any(|pause| pause.tripped_by > 0);
    html! {
        div #pause .card.alarm.warn role="alert" {
            @for pause in &status.pauses {
                p.big {
                    "Paused by " (printable(&pause.by))
                    @if let Some(why) = &pause.why { ": " (printable(why)) }
                }
                p.muted {
                    "The pause began " (ago(pause.at, status.site_time))
                    @if let Some(until) = pause.until { ", and ends on " (when(until)) } "."
                }
            }
            p { "Nothing is expired or deleted, and every deadline moves later by the length of the pause." }
            @if has_tripped {
                p { "The watchdog has paused itself, because the records may be wrong. If you repair them, the pause ends automatically." }
                (command("If the records are right", "oc-watchdog resume", &status.site_flags))
            } @else {
                (command("To end the pause", "oc-watchdog resume", &status.site_flags))
            }
        }
    }
}
