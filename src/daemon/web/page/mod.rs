//! The pages for the person on call. Each is one self-contained document with no script, and the
//! template escapes all text. Links are relative, so that a proxy may serve them under any path.

mod chart;
mod overview;
mod parts;

use maud::{DOCTYPE, Markup, PreEscaped, html};

pub(super) use overview::overview;

use self::parts::{ago, command, row};
use super::search::Matches;
use super::status::Summary;
use crate::daemon::status::explainer::Answer;
use crate::model::GroupId;
use crate::model::text::{printable, quoted, time};

/// What differs between the pages, apart from their content.
#[derive(Default)]
struct Frame<'a> {
    title: &'a str,
    refresh_seconds: Option<u32>,
    query: &'a str,
}

pub(super) fn search(status: &Summary, query: &str, matches: &Matches) -> Markup {
    let content = html! {
        h1 { "Groups that match “" (query) "”" }
        @if matches.first.is_empty() {
            p { "None in the last scans, which know a healthy group only by its id. To ask the database:" }
            (command(&format!("oc-watchdog explain -- {}", quoted(&printable(query)))))
        } @else {
            div.list {
                @for item in &matches.first { (row(item, html! { (printable(&item.why)) })) }
                @if matches.are_more { p.more { "There are more. Try a longer search." } }
            }
        }
    };
    document(status, Frame { title: query, query, ..Frame::default() }, content)
}

/// It does not refresh itself, since each reading of it may cost the backends an `explain`.
pub(super) fn group(status: &Summary, answer: &Answer) -> Markup {
    let mut paragraphs = answer.text.split("\n\n").filter(|paragraph| !paragraph.is_empty());
    let content = html! {
        h1 { code { (printable(answer.group.as_str())) } }
        p.muted { "What " code { "oc-watchdog explain" } " said " (ago(answer.at, status.now)) "." }
        @if !answer.errors.is_empty() {
            section.card.alarm.bad {
                h2 { "Not everything could be read" }
                @for error in &answer.errors { p.detail { (error) } }
                (command("oc-watchdog doctor"))
            }
        }
        @if let Some(verdict) = paragraphs.next() {
            pre.card { (verdict.trim_start_matches(answer.group.as_str()).trim_start()) }
        }
        @for paragraph in paragraphs {
            @match paragraph.split_once('\n') {
                Some((heading, lines)) if !lines.is_empty() => { h2 { (heading) } pre.card { (lines) } }
                _ => p { (paragraph) },
            }
        }
    };
    document(status, Frame { title: answer.group.as_str(), ..Frame::default() }, content)
}

pub(super) fn busy(status: &Summary, group: &GroupId) -> Markup {
    let content = html! {
        h1 { code { (printable(group.as_str())) } }
        p { "The watchdog cannot look this group up just now. This page will try again shortly." }
    };
    document(status, Frame { title: "busy", refresh_seconds: Some(5), query: "" }, content)
}

fn document(status: &Summary, frame: Frame<'_>, content: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                @if let Some(seconds) = frame.refresh_seconds { meta http-equiv="refresh" content=(seconds); }
                link rel="icon" href="data:,";
                title { "oc-watchdog: " (frame.title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                header {
                    p.brand {
                        a href="./" { "oc-watchdog" } " " (status.version)
                        @if !status.instance.is_empty() { " on " (status.instance) }
                        @if status.dry_run { " " span.tag { "dry run: nothing is written" } }
                    }
                    form action="search" role="search" {
                        input type="search" name="q" value=(frame.query) required
                            placeholder="Id, workflow, creator or resource" aria-label="Search the groups";
                        button { "Search" }
                    }
                }
                main { (pauses(status)) (content) }
                footer {
                    "As of " (time(status.now)) ". "
                    a href="status" { "JSON" } " · " a href="metrics" { "Metrics" }
                }
            }
        }
    }
}

/// A pause leads every page.
fn pauses(status: &Summary) -> Markup {
    html! {
        @if status.paused {
            section.card.alarm.pause role="alert" {
                @for pause in &status.pauses {
                    p.big {
                        "Paused by " (printable(&pause.by))
                        @if let Some(why) = &pause.why { ": " (printable(why)) }
                    }
                    p.muted {
                        "Given " (ago(pause.at, status.now))
                        @if let Some(until) = pause.until { ", until " (time(until)) } "."
                    }
                }
                p { "Nothing is expired or deleted. Scans go on, and show what is waiting. To end it:" }
                (command("oc-watchdog resume"))
            }
        }
    }
}
