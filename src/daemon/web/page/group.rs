//! One run's page. It begins with what its owner wants to know, and the details for operators follow.

use jiff::Timestamp;
use maud::{Markup, html};

use super::parts::{Format, at_time, choices, deadline, prose, sized, when, whose};
use super::{Page, Viewer};
use crate::model::journal::{Action, Authority, Entry, Outcome};
use crate::model::text::{printable, time};
use crate::model::{Kind, RecordRef};
use crate::plan::{Choice, Reason};
use crate::report::{Explanation, Group, Line, Status};

/// The story has this many of the latest records, and the page this many resources.
const LISTED: usize = 40;

/// `read_at` is when a scan last read the run, and `was_healthy` whether it found it so.
pub(in crate::daemon::web) fn group(
    explained: &Explanation,
    was_healthy: bool,
    read_at: Option<Timestamp>,
    viewer: &Viewer,
) -> Page {
    let (id, nothing) = (printable(explained.id.as_str()), Group::default());
    let (group, about) = (explained.group().unwrap_or(&nothing), &explained.about);
    let (verdict, why) = match explained.is_only_in_the_journal() {
        true => ("gone", "it has no records and no resources any more".to_owned()),
        false => (explained.verdict.label(), explained.verdict.to_string()),
    };
    let content = html! {
        h1 { @if let Some(workflow) = &about.workflow { (printable(workflow)) } code.id { (id) } }
        p.muted { (whose(about)) }
        section #results .card { (for_the_owner(explained, group, was_healthy, viewer)) }

        h2.divider { "Details for operators" }
        p { span.tag.(verdict) { (verdict) } " " (printable(&why)) }
        @if let Some(creator) = about.creator.as_ref().filter(|_| about.creator_name.is_some()) {
            p.muted { "Its creator is the peer with the id " code { (printable(creator)) } "." }
        }
        @if explained.group().is_some() { p.muted { "Pods or other activity seen in the last scan: " (printable(&explained.activity())) ". The watchdog cannot see downloads." } }
        @if let Some(at) = read_at { p.muted { "Last scanned on " (when(at)) "." } }
        section #next { (notes(group)) (choices(&all_choices(explained, group), &viewer.flags)) }
        @if !group.resources.is_empty() {
            section #resources { h2 { "Resources" } div.list { (resources(group, viewer)) } }
        }
        @if !explained.is_only_in_the_journal() {
            section #retention {
                h2 { "Retention periods" }
                div.card { @for period in &explained.retention { p { (printable(&period.to_string())) } } }
                p.muted { "These are today's settings. Lowering a setting does not shorten the deadlines of a run that has already finished." }
            }
        }
        section #story { h2 { "History" } div.list { (story(explained, group)) } }
    };
    Page::new(about.workflow.as_deref().unwrap_or(&id), content)
}

/// What happens to the results, how to keep them longer, and whom to ask.
fn for_the_owner(
    explained: &Explanation,
    group: &Group,
    was_healthy: bool,
    viewer: &Viewer,
) -> Markup {
    let sentences =
        match was_healthy && !explained.verdict.is_healthy() && explained.group().is_none() {
            true => vec![
                "This run was still running at the last scan, so its results have no deadline yet."
                    .to_owned(),
            ],
            false => explained.about_results(viewer.is_dry_run),
        };
    let has_no_end = |it: &Reason| it.is_keep() && it.until().is_none();
    let data = Vec::from_iter(group.resources.iter().filter(|line| line.id.kind.is_data()));
    let is_kept_for_good = match data.is_empty() {
        true => group.reasons().iter().any(has_no_end),
        false => data.iter().all(|line| line.reason.as_ref().is_some_and(has_no_end)),
    };
    let has_something = group.resources.iter().any(|line| line.status != Status::Pending);
    let can_be_kept = explained.id.can_own_resources()
        && (has_something || was_healthy || explained.verdict.is_healthy())
        && !is_kept_for_good;
    let of_kind = |kind| group.resources.iter().filter(move |line| line.id.kind == kind);
    let bucket_due = of_kind(Kind::Bucket).filter_map(|line| line.due_at).max();
    let account_due = (of_kind(Kind::Account).filter_map(|line| line.due_at).min())
        .filter(|due| Some(*due) < bucket_due && !viewer.is_dry_run);
    let contact = printable(viewer.contact.as_deref().unwrap_or("the operator of this site"));
    html! {
        @for (index, sentence) in sentences.iter().enumerate() { p.big[index == 0] { (prose(sentence, Format::Long)) } }
        @if let Some(due) = account_due {
            p { "Its MinIO credentials (the account) are deleted sooner, on " (at_time(due, Format::Long)) ". After that, only an operator can fetch its bucket." }
        }
        @for (volume, disk) in explained.disks_left() {
            p { "The data of " (printable(&volume.to_string())) " is here: " code { (printable(&disk.to_string())) } }
        }
        p.ask {
            @if can_be_kept { "To keep the results longer, ask: " } @else { "For questions, ask: " }
            b { (contact) }
        }
        @if can_be_kept {
            (choices(&[Choice { label: "An operator can keep them for 30 days from now with", ..Choice::keep(&explained.id) }], &viewer.flags))
            p.muted {
                "This page is about the watchdog only. OpenCloud itself can delete a run sooner, when it is told that the run is done."
                @if account_due.is_none() { " If the run's credentials are already deleted, an operator can still fetch its bucket." }
            }
        }
    }
}

/// What is said of the run as a whole, and of its bookings.
fn notes(group: &Group) -> Markup {
    html! {
        @for note in &group.notes { p.warn.sentence { (prose(&note.to_string(), Format::Moment)) } }
        @for line in &group.expiries {
            p {
                "Booking " code { (printable(&line.booking.to_string())) }
                @match &line.reason {
                    Some(reason) => { " is overdue, and is not expired yet: " (prose(&reason.to_string(), Format::Moment)) },
                    None => { " is overdue, and the next scan changes it to " (line.to) },
                }
            }
        }
    }
}

fn fate(line: &Line, viewer: &Viewer) -> Markup {
    html! {
        @match (line.status, line.due_at) {
            (Status::Pending, _) => b { "Being deleted" },
            (_, None) => b { "No deadline" },
            (_, due_at) => { @if viewer.is_dry_run { "Would be deleted: " } @else { "To be deleted: " } (deadline(due_at, line.code(), viewer.now)) },
        }
    }
}

fn all_choices(explained: &Explanation, group: &Group) -> Vec<Choice> {
    let (id, reasons) = (&explained.id, group.reasons());
    let has_something = group.resources.iter().any(|line| line.status != Status::Pending);
    let is_kept = reasons.iter().any(Reason::is_keep);
    let mut all = Vec::new();
    if id.can_own_resources() && has_something && !is_kept && !explained.verdict.is_healthy() {
        all.push(Choice::new("To preview deleting it now", format!("release {id}")));
        all.extend(Reason::Unclaimed.choices(id).pop());
    }
    // This page is what `explain` would show, and a pause has its own command above.
    let others =
        reasons.iter().filter(|it| !matches!(it, Reason::Paused(_))).flat_map(|it| it.choices(id));
    for choice in
        others.filter(|choice| !choice.command.contains(" explain ") && *choice != Choice::keep(id))
    {
        if !all.iter().any(|other| other.command == choice.command) {
            all.push(choice);
        }
    }
    all
}

fn resources(group: &Group, viewer: &Viewer) -> Markup {
    html! {
        @for line in group.resources.iter().take(LISTED) {
            div.row {
                div { b { (line.id.kind) } (sized(line.space())) code.id { (printable(&line.id.name)) } }
                div { (fate(line, viewer)) }
                div {
                    @if let Some(reason) = &line.reason { p.sentence { (prose(&reason.to_string(), Format::Moment)) } }
                    @for blocker in &line.blockers {
                        p { (printable(&blocker.to_string())) }
                        p.muted { "To clear it: " (prose(&blocker.remedy(&line.id.name), Format::Moment)) "." }
                    }
                }
            }
        }
        @if group.resources.len() > LISTED { p.more { "and " (group.resources.len() - LISTED) " more" } }
    }
}

/// Records, resources, orders and what the watchdog did, oldest first.
fn story(explained: &Explanation, group: &Group) -> Markup {
    let records = &explained.records;
    let mut readable = Vec::from_iter(records.iter());
    readable.sort_by_key(|record| record.start);
    let earlier = readable.len().saturating_sub(LISTED);
    let record = |record: &RecordRef| {
        let end = record.end.map(|end| format!(", booked until {}", time(end)));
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
            .filter_map(|line| Some((Some(line.created_at?), format!("{} was created", line.id)))),
    );
    for order in explained.history.iter().flat_map(|history| &history.orders) {
        let why = order.why.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
        let ended = order.ended.map(|ending| format!(" ({ending})")).unwrap_or_default();
        events.push((
            Some(order.at),
            format!("{} gave the order to {}{why}{ended}", order.by, order.directive),
        ));
    }
    let entries = explained.history.iter().flat_map(|history| &history.entries);
    events.extend(entries.map(|entry| (Some(entry.updated_at), describe(entry))));
    events.sort_by_key(|(at, _)| *at);
    html! {
        @if earlier > 0 { p.more { (earlier) " earlier records are left out." } }
        @for (at, text) in &events {
            div.event { span.muted { @match at { Some(at) => (when(*at)), None => "no date" } } span.sentence { (prose(text, Format::Moment)) } }
        }
    }
}

fn describe(Entry { intent, outcome, detail, .. }: &Entry) -> String {
    let why = match intent.authority {
        Authority::Verdict => format!("Reason: {}", intent.why),
        Authority::Operator => "An operator had released the run".to_owned(),
    };
    let what = match (&intent.action, outcome, detail) {
        (Action::Delete { resource }, Outcome::Done, _) => format!("{resource} was deleted"),
        (Action::Delete { resource }, Outcome::Accepted, _) => {
            format!("{resource} is being deleted")
        }
        (Action::Expire { booking, to, .. }, Outcome::Done, _) => {
            format!("booking {booking} was changed to {to}")
        }
        (action, outcome, Some(detail)) => format!("tried to {action}; {outcome}: {detail}"),
        (action, outcome, None) => format!("tried to {action}; {outcome}"),
    };
    format!("{what}. {why}.")
}
