//! One group's page: what goes when, what can be done about it, and its story. It shows what `explain` does.

use std::collections::BTreeMap;

use jiff::Timestamp;
use maud::{Markup, html};

use super::Page;
use super::parts::{choices, deadline, named, sized, when, whose};
use crate::model::journal::Authority;
use crate::model::text::printable;
use crate::model::{Kind, RecordRef};
use crate::plan::{Choice, Reason, Verdict};
use crate::report::{Explanation, Group, Line, Status};

/// The story has this many of the latest records, and the page this many resources.
const LISTED: usize = 40;

/// `read_at` is when a scan last read the run, and `was_healthy` whether it found it so.
pub(in crate::daemon::web) fn group(
    explained: &Explanation,
    was_healthy: bool,
    read_at: Option<Timestamp>,
    flags: &str,
) -> Page {
    let (id, nothing) = (printable(explained.id.as_str()), Group::default());
    let (group, workflow) =
        (explained.group().unwrap_or(&nothing), explained.about.workflow.as_deref());
    let (verdict, why) = match explained.is_only_in_the_journal() {
        true => ("gone", "only the journal still knows of it".to_owned()),
        false => (explained.verdict.label(), explained.verdict.to_string()),
    };
    let choices = choices(&all_choices(explained, group), flags);
    let content = html! {
        h1 { @if let Some(workflow) = workflow { (printable(workflow)) } code.id { (id) } }
        p.muted { (whose(&explained.about)) }
        p { span.tag.(verdict) { (verdict) } " " (printable(&why)) }

        section #next { h2 { "What happens next" } div.card { (outlook(explained, group, was_healthy)) (choices) } }
        @if !group.resources.is_empty() {
            section #resources { h2 { "Resources" } div.list { (resources(group, explained.now)) } }
        }
        @if explained.disks_left().next().is_some() {
            section #disks {
                h2 { "Data that still exists, although its volume was deleted" }
                div.card { @for (volume, disk) in explained.disks_left() { p { (printable(&format!("{volume}: {disk}"))) } } }
            }
        }
        @if !explained.is_only_in_the_journal() {
            section #retention {
                h2 { "Retention periods" }
                div.card { @for period in &explained.retention { p { (printable(&period.to_string())) } } }
            }
        }
        section #story {
            h2 { "Story" }
            div.list { (story(explained, group)) }
            @if explained.group().is_some() { p.muted { "Activity: " (printable(&explained.signs_of_life())) "." } }
            @if let Some(at) = read_at { p.muted { "Last read by the scan of " (when(at)) "." } }
        }
    };
    Page::new(workflow.unwrap_or(&id), content)
}

/// The resources that share a deadline, soonest first, and then those that have none.
fn outlook(explained: &Explanation, group: &Group, was_healthy: bool) -> Markup {
    let mut together = BTreeMap::<_, Vec<&Line>>::new();
    for line in &group.resources {
        let is_going = line.status == Status::Pending;
        together.entry((!is_going, line.due_at.unwrap_or(Timestamp::MAX))).or_default().push(line);
    }
    html! {
        @for line in &group.expiries {
            p {
                "Booking " code { (printable(&line.booking.to_string())) }
                @match &line.reason {
                    Some(reason) => { " is overdue, and is not expired yet: " (printable(&reason.to_string())) },
                    None => { " is overdue, and the next scan makes it " (line.to) },
                }
            }
        }
        @for lines in together.values() {
            @let (first, kinds) = (lines[0], Vec::from_iter(lines.iter().map(|line| line.id.kind)));
            p.next {
                (fate(first, explained.now)) ": " (named(&kinds)) (sized(lines.iter().map(|line| line.space()).sum()))
            }
        }
        @if group.resources.is_empty() {
            p {
                @if explained.verdict.is_healthy() {
                    "Nothing is deleted while it is running or still to come."
                } @else if was_healthy {
                    "It was running at the last scan. The next scan decides."
                } @else if explained.report.succeeded() {
                    "The last scan found no resources of it here."
                } @else {
                    "That is not known until a scan has read everything."
                }
            }
        }
    }
}

fn fate(line: &Line, now: Timestamp) -> Markup {
    match line.status {
        Status::Pending => html! { b { "Being deleted" } },
        _ => deadline(line.due_at, line.reason.as_ref().map_or("", Reason::code), now),
    }
}

fn all_choices(explained: &Explanation, group: &Group) -> Vec<Choice> {
    let (id, reasons) = (&explained.id, group.reasons());
    let stands = group.resources.iter().any(|line| line.status != Status::Pending);
    let is_to_come = matches!(explained.verdict, Verdict::Live { .. });
    let is_kept =
        reasons.iter().any(|it| matches!(it, Reason::KeepOrder(_) | Reason::KeepMarker { .. }));
    let is_kept_for_good =
        reasons.iter().any(|it| matches!(it, Reason::KeepOrder(order) if order.until.is_none()));
    let mut all = Vec::new();
    if id.can_own_resources() && (stands || is_to_come) && !is_kept_for_good {
        all.push(Choice::keep(id));
    }
    if id.can_own_resources() && stands && !is_kept && !explained.verdict.is_healthy() {
        all.push(Choice::new("To see what a release would delete", format!("release {id}")));
        all.push(Choice::new("If it is over", format!("release {id} --apply")));
    }
    // This page is what `explain` would show, and a pause has its own command above.
    let others =
        reasons.iter().filter(|it| !matches!(it, Reason::Paused(_))).flat_map(|it| it.choices(id));
    for choice in others.filter(|choice| !choice.command.contains(" explain ")) {
        if !all.iter().any(|other| other.command == choice.command) {
            all.push(choice);
        }
    }
    all
}

fn resources(group: &Group, now: Timestamp) -> Markup {
    html! {
        @for line in group.resources.iter().take(LISTED) {
            div.row {
                div { b { (line.id.kind) } (sized(line.space())) code.id { (printable(&line.id.name)) } }
                div { (fate(line, now)) }
                div {
                    @if let Some(reason) = &line.reason { (printable(&reason.to_string())) }
                    @for blocker in &line.blockers {
                        p { (printable(&blocker.to_string())) }
                        p.muted { "To clear it: " (with_code(&blocker.remedy(&line.id.name))) "." }
                    }
                }
            }
        }
        @if group.resources.len() > LISTED { p.more { "and " (group.resources.len() - LISTED) " more" } }
    }
}

/// Text whose commands are in backticks.
fn with_code(text: &str) -> Markup {
    html! {
        @for (index, part) in printable(text).split('`').enumerate() {
            @if index % 2 == 1 { code.command { (part) } } @else { (part) }
        }
    }
}

/// Records, resources, orders and what the watchdog did, oldest first.
fn story(explained: &Explanation, group: &Group) -> Markup {
    let records = &explained.records;
    let mut readable = Vec::from_iter(records.iter());
    readable.sort_by_key(|record| record.start);
    let earlier = readable.len().saturating_sub(LISTED);
    let record = |record: &RecordRef| {
        let end = record.end.map(|end| format!(", booked until {}", end.strftime("%-d %b %H:%M")));
        (record.start, format!("{record}{}", end.unwrap_or_default()))
    };
    let mut events = Vec::from_iter(readable[earlier..].iter().map(record));
    events.extend(records.unreadable.iter().take(LISTED).map(|record| (None, record.to_string())));
    let major = group
        .resources
        .iter()
        .filter(|line| line.id.kind == Kind::Namespace || line.id.kind.is_data());
    events.extend(
        major
            .take(LISTED)
            .filter_map(|line| Some((Some(line.created_at?), format!("{} was made", line.id)))),
    );
    for order in explained.history.iter().flat_map(|history| &history.orders) {
        let why = order.why.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
        let ended = order.ended.map(|ending| format!(" ({ending})")).unwrap_or_default();
        events.push((
            Some(order.at),
            format!("{} gave the order to {}{why}{ended}", order.by, order.directive),
        ));
    }
    for entry in explained.history.iter().flat_map(|history| &history.entries) {
        let outcome = match (entry.outcome, &entry.detail) {
            (outcome, Some(detail)) => format!("{outcome}: {detail}"),
            (outcome, None) => outcome.to_string(),
        };
        let why = match entry.intent.authority {
            Authority::Verdict => format!("because {}", entry.intent.why),
            Authority::Operator => "on an operator's release".to_owned(),
        };
        events.push((Some(entry.at), format!("{}, {why}: {outcome}", entry.intent.action)));
    }
    events.sort_by_key(|(at, _)| *at);
    html! {
        @if earlier > 0 { p.more { (earlier) " earlier records are left out." } }
        @for (at, text) in &events {
            div.event { span.muted { @match at { Some(at) => (when(*at)), None => "no date" } } span { (printable(text)) } }
        }
    }
}
