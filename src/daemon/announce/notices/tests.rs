//! What is sent when, and how a message reads, without any server.

use std::time::Duration;

use jiff::Timestamp;
use proptest::prelude::*;
use serde_json::Value;

use super::message::Message;
use super::notice::{Notice, Topic};
use super::pending::{OngoingProblems, PendingNotices, Timing};
use super::sent::SentNotices;
use crate::backend::Backend;
use crate::daemon::status::scan_kind::ScanKind;
use crate::daemon::status::state::DaemonState;
use crate::daemon::tests::{line, scanned, settings, whole};
use crate::model::{About, GroupId, Kind};
use crate::plan::Reason;
use crate::report::{Group, Line, Report};
use crate::testing::seeded;

const ID: &str = "6f1c0b0e-8a3d-4c57-9d3e-2b7a51e0c9aa";
const HOUR: i64 = 60;
const TIMING: Timing =
    Timing { ahead: Duration::from_hours(24), alert_delay: Duration::from_mins(11) };

fn at(minute: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + minute * 60).unwrap()
}

fn retained(of: Kind, minute: i64) -> Line {
    let reason = Reason::Retained { of, until: at(minute), is_warning: false };
    Line { due_at: Some(at(minute)), ..line(of, "name", Some(reason)) }
}

fn marked(kind: Kind, minute: i64) -> Line {
    let reason = Reason::KeepMarker { on: kind, name: "name".to_owned(), until: Some(at(minute)) };
    Line { reason: Some(reason), ..retained(kind, minute) }
}

/// An instance, without what has been sent, which instances share.
struct Daemon(DaemonState, OngoingProblems);

impl Daemon {
    fn new() -> Self {
        let mut state = DaemonState::new(true, String::new());
        state.use_settings(&settings());
        Self(state, OngoingProblems::default())
    }

    /// The topics that are sent after both scans have given this report.
    fn after(&mut self, report: &Report, sent: &mut SentNotices, minute: i64) -> Vec<Topic> {
        let Self(state, ongoing) = self;
        for kind in ScanKind::ALL {
            scanned(state, kind, report.clone());
            ongoing.note(state, !report.errors.is_empty(), TIMING.alert_delay, at(minute));
        }
        let pending = PendingNotices::gather(state, ongoing, sent, TIMING, at(minute));
        sent.mark(pending.marks);
        pending.notices.iter().map(|notice| notice.topic).collect()
    }
}

/// Each minute, of every tenth in four days, at which something is sent of a run that has these lines.
fn sent_for(lines: impl Fn(i64) -> Vec<Line>) -> Vec<(i64, Topic)> {
    let (mut daemon, mut sent) = (Daemon::new(), SentNotices::default());
    let each = (0..96 * HOUR).step_by(10).flat_map(|minute| {
        let standing =
            lines(minute).into_iter().filter(|line| line.due_at.is_none_or(|due| at(minute) < due));
        let topics = daemon.after(&whole([(ID, standing.collect())]), &mut sent, minute);
        topics.into_iter().map(move |topic| (minute, topic))
    });
    each.collect()
}

fn from(start: i64, lines: Vec<Line>) -> impl Fn(i64) -> Vec<Line> {
    move |minute| if minute < start { Vec::new() } else { lines.clone() }
}

#[test]
fn a_deadline_waits_for_the_digest_that_leaves_half_of_the_time() {
    let lines = vec![retained(Kind::Namespace, 25 * HOUR), retained(Kind::Bucket, 80 * HOUR)];
    assert_eq!(
        sent_for(from(HOUR, lines)),
        [12 * HOUR, 60 * HOUR].map(|it| (it, Topic::HoldEnding))
    );
}

#[test]
fn a_deadline_that_the_digest_would_announce_too_late_is_sent_at_once_whichever_hold_ends() {
    let soon = [retained, marked]
        .map(|held| vec![held(Kind::Namespace, 23 * HOUR), held(Kind::Bucket, 23 * HOUR)]);
    for lines in soon {
        assert_eq!(sent_for(from(HOUR, lines)), [(HOUR, Topic::HoldEnding)]);
    }
}

#[test]
fn a_deadline_that_slides_is_sent_once_and_a_keep_gets_a_reminder_of_its_own() {
    assert_eq!(
        sent_for(|minute| vec![retained(Kind::Bucket, minute + 5 * HOUR)]),
        [(0, Topic::HoldEnding)]
    );
    let kept = |minute| {
        vec![if minute < HOUR {
            retained(Kind::Bucket, 2 * HOUR)
        } else {
            marked(Kind::Bucket, 4 * HOUR)
        }]
    };
    assert_eq!(sent_for(kept), [0, HOUR].map(|it| (it, Topic::HoldEnding)));
}

#[test]
fn a_reason_that_stops_the_clean_up_is_sent_once_it_has_lasted_and_only_once() {
    let failing = |minute| match minute {
        0..10 | 100..2000 => {
            vec![line(Kind::Node, "node", Some(Reason::Failed("denied".to_owned())))]
        }
        2100.. => vec![line(Kind::Node, "node", Some(Reason::DeleteDenied))],
        _ => Vec::new(),
    };
    assert_eq!(sent_for(failing), [(120, Topic::NeedsAttention)]);
}

#[test]
fn scans_that_fail_on_and_off_are_sent_once_and_so_is_their_recovery_with_two_instances() {
    let working = whole::<&str>([]);
    let failing =
        Report { errors: vec![Backend::MongoDb.error("write", "refused")], ..working.clone() };
    let (mut unwell, mut well, mut sent, mut all) =
        (Daemon::new(), Daemon::new(), SentNotices::default(), Vec::new());
    for minute in 0..200 {
        let fails = minute == 5 || ((50..100).contains(&minute) && minute % 4 == 0);
        let mut topics = unwell.after(if fails { &failing } else { &working }, &mut sent, minute);
        topics.extend(well.after(&working, &mut sent, minute));
        all.extend(topics.into_iter().map(|topic| (minute, topic)));
    }
    assert_eq!(all, [(56, Topic::ScansFailing), (109, Topic::ScansRecovered)]);
}

fn about_group(topic: Topic, text: &str) -> Notice {
    let about = About {
        creator_name: None,
        workflow: Some(text.to_owned()),
        creator: Some(text.to_owned()),
        ended_at: None,
    };
    let (group, held) = (Group { about, ..Group::default() }, line(Kind::Bucket, "name", None));
    Notice::about_group(
        topic,
        &GroupId::of_record(ID),
        &group,
        &Reason::Failed(text.to_owned()),
        &[&held],
    )
}

fn paused(text: &str) -> Notice {
    Notice { by: Some(text.to_owned()), ..Notice::about_site(Topic::Paused, Some(text)) }
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn outside_text_changes_nothing_outside_its_code_span(
        text in r"(`|<!channel>|@here|&lt;|\*|\[a\]\(b\)|\n|\r| |\\|.){0,12}",
    ) {
        let message = |text: &str| {
            let notices = vec![paused(text), about_group(Topic::InUse, text), about_group(Topic::HoldEnding, text)];
            Message::new(notices, None, text, true).text()
        };
        let outside = |message: &str| message.split('`').step_by(2).collect::<String>();
        let (odd, plain) = (message(&text), message("plain"));
        prop_assert_eq!(outside(&odd), outside(&plain));
        prop_assert_eq!(odd.lines().count(), plain.lines().count());
        prop_assert!(!odd.contains(['<', '>', '@', '&']) && !odd.contains("``"));
    }
}

#[test]
fn a_creator_gets_one_command_for_all_of_theirs_if_their_name_can_stand_in_it() {
    let text = |creator| {
        Message::new(
            Vec::from_iter((0..5).map(|_| about_group(Topic::HoldEnding, creator))),
            None,
            "host",
            true,
        )
        .text()
    };
    assert!(
        text("Équipe climat").contains("`oc-watchdog keep --creator='Équipe climat' --for 30d`")
    );
    assert!(text("ada").contains("and 2 more"));
    assert!(
        !text("@here").contains("--creator")
            && text("@here").contains(&format!("`oc-watchdog keep {ID} --for 30d`"))
    );
}

#[test]
fn a_flood_fits_in_a_message_is_counted_and_does_not_crowd_out_a_pause() {
    let long = |number: usize| format!("{number} {}", "\"@".repeat(2000));
    let topics = [Topic::InUse, Topic::Stuck, Topic::HoldEnding];
    let flood = topics
        .into_iter()
        .flat_map(|topic| (0..1000).map(move |number| about_group(topic, &long(number))));
    let json =
        Message::new(flood.chain([paused("the breaker")]).collect(), None, "host", true).json();
    let message: Value = serde_json::from_str(&json).unwrap();
    let text = message["text"].as_str().unwrap();
    assert!(json.len() < 300_000 && text.len() < 16_000, "{} and {} bytes", json.len(), text.len());
    assert!(
        text.contains("paused by `the breaker`") && text.matches("(1000 runs)").count() == 3,
        "{text}"
    );
    assert_eq!(
        [&message["counts"]["stuck"], &message["notices"][0]["topic"]],
        [&Value::from(1000), &"paused".into()]
    );
}
