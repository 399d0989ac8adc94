//! What the daemon makes of reports, without any server.

use std::io::{Read, Seek};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::announce::changes;
use super::announce::notices::Notices;
use super::run::workers::Workers;
use super::status::metrics::Metrics;
use super::status::scan_kind::ScanKind::{self, Bookings, Infra};
use super::status::state::DaemonState;
use super::web::{self, Server, Shared};
use crate::backend::Backend;
use crate::config::{self, Settings, Sources};
use crate::model::{GroupId, Kind, Location, ResourceId, ServerName};
use crate::plan::{Completeness, Coverage, Reason};
use crate::report::{Group, Line, Report, Status};
use crate::scan::Engine;

pub(super) fn settings() -> Settings {
    let environment = [("URL", "mongodb://127.0.0.1:1"), ("DATABASE", "unused")]
        .map(|(key, value)| (format!("OC_WATCHDOG_MONGO__{key}"), value.to_owned()));
    config::load(&Sources { environment: environment.into(), ..Sources::default() }).unwrap()
}

pub(super) fn line(kind: Kind, name: &str, reason: Option<Reason>) -> Line {
    let gone = Line::gone(ResourceId { kind, name: name.to_owned(), location: None, uid: None });
    Line {
        status: reason.as_ref().map_or(Status::Gone, Reason::status),
        reason,
        is_news: true,
        ..gone
    }
}

fn held(kind: Kind, name: &str) -> Line {
    line(kind, name, Some(Reason::LookAlike))
}

pub(super) fn whole<N: AsRef<str>>(groups: impl IntoIterator<Item = (N, Vec<Line>)>) -> Report {
    let group = |(id, resources): (N, _)| {
        (GroupId::of_record(id.as_ref()), Group { resources, ..Group::default() }.into())
    };
    Report { complete: true, groups: groups.into_iter().map(group).collect(), ..Report::default() }
}

fn cut_short(report: Report) -> Report {
    Report { complete: false, ..report }
}

pub(super) fn scanned(state: &mut DaemonState, kind: ScanKind, report: Report) {
    state.scan_ended(kind, report, Duration::ZERO, false);
}

fn standing(state: &DaemonState) -> Vec<&str> {
    let lines = state.runs.groups().flat_map(|(_, group)| &group.resources);
    lines.map(|line| &*line.id.name).collect()
}

/// The body of the reply to a GET.
async fn get(server: &Server, path: &str) -> String {
    let (address, request) = (server.address().unwrap(), format!("GET {path} HTTP/1.0\r\n\r\n"));
    let exchange = move || {
        let mut stream = std::net::TcpStream::connect(address)?;
        std::io::Write::write_all(&mut stream, request.as_bytes())?;
        std::io::read_to_string(stream)
    };
    tokio::task::spawn_blocking(exchange).await.unwrap().unwrap()
}

#[tokio::test]
async fn when_every_scan_panics_the_page_the_metrics_and_the_log_say_that_scans_fail() {
    let mut log = tempfile::tempfile().unwrap();
    let (writer, flush) = tracing_appender::non_blocking(log.try_clone().unwrap());
    let shared =
        Shared::new(DaemonState::new(true, String::new()), Metrics::new(writer.error_counter()));
    let _logging =
        tracing::subscriber::set_default(tracing_subscriber::fmt().with_writer(writer).finish());
    let (notices, stop) = (
        Notices::new(Arc::clone(&shared.state), Arc::clone(&shared.metrics)),
        CancellationToken::new(),
    );
    let workers = Workers::start(Engine::new(settings()), &shared, &notices, &stop).await.unwrap();
    let mut server = Server::new(web::routes(shared.clone()));
    server.listen_on("127.0.0.1:0".parse().ok()).await.unwrap();

    for kind in [Bookings, Infra, Infra] {
        workers.record(kind, async { panic!("a bug") }).await;
    }
    let (page, scraped) = (get(&server, "/").await, get(&server, "/metrics").await);
    assert!(page.contains("The infra scan failed: it crashed") && !page.contains("All is well"));
    assert!(scraped.contains(r#"scans_total{scan="infra",result="failure"} 2"#), "{scraped}");
    assert!(scraped.contains(r#"success_timestamp_seconds{scan="infra"} 0"#), "{scraped}");
    assert!(get(&server, "/healthz").await.ends_with("ok\n"));

    for kind in ScanKind::ALL {
        workers.record(kind, async { Report::default() }).await;
    }
    assert!(
        get(&server, "/").await.contains("The infra scan failed: it was stopped before its end")
    );
    for kind in ScanKind::ALL {
        workers.record(kind, async { Report { complete: true, ..Report::default() } }).await;
    }
    assert!(get(&server, "/").await.contains("All is well"));

    drop(flush);
    let mut text = String::new();
    log.rewind().and_then(|()| log.read_to_string(&mut text)).unwrap();
    let failures =
        text.lines().filter(|line| line.contains("ERROR") && line.contains("scan failed"));
    assert_eq!(failures.count(), 5, "{text}");
}

fn new_state() -> DaemonState {
    let mut state = DaemonState::new(true, String::new());
    state.use_settings(&settings());
    state
}

fn begun_at(second: i64, report: Report) -> Report {
    Report { started_at: Timestamp::from_second(second).unwrap(), ..report }
}

fn id(text: &str) -> GroupId {
    GroupId::of_record(text)
}

fn runs(state: &DaemonState) -> Vec<&str> {
    state.runs.groups().map(|(id, _)| id.as_str()).collect()
}

#[test]
fn statuses_do_not_grow_while_bookings_scans_never_complete() {
    let mut state = new_state();
    for round in 0..300 {
        let name = |what: &str| format!("{what}-{round}");
        let mut report = whole([
            (name("held"), vec![held(Kind::Namespace, "namespace")]),
            (name("done"), vec![line(Kind::Namespace, "gone", None)]),
        ]);
        report.live.insert(id(&name("live")));
        scanned(&mut state, Bookings, cut_short(report.clone()));
        scanned(&mut state, Infra, report);
    }
    assert_eq!((runs(&state), state.runs.count_healthy()), (vec!["held-299"], 1));
}

#[test]
fn while_infra_scans_never_complete_a_run_is_dropped_once_it_is_seen_deleted_or_healthy() {
    let mut state = new_state();
    for round in 0..300 {
        let name = |what: &str| format!("{what}-{round}");
        let found = whole(["deleted", "revived"].map(|it| (name(it), vec![held(Kind::Node, it)])));
        scanned(&mut state, Infra, cut_short(found));
        assert_eq!(runs(&state).len(), 2);
        let mut later = whole([(name("deleted"), vec![line(Kind::Node, "deleted", None)])]);
        later.live.insert(id(&name("revived")));
        scanned(&mut state, Bookings, later);
    }
    assert_eq!((runs(&state), state.runs.count_healthy()), (vec![], 1));
}

#[test]
fn a_bookings_scan_replaces_the_runs_that_it_read_and_leaves_the_others() {
    let mut state = new_state();
    let found = whole([
        ("a", vec![held(Kind::Namespace, "a"), held(Kind::Volume, "a-volume")]),
        ("b", vec![held(Kind::Node, "b-node")]),
        ("revived", vec![held(Kind::Namespace, "revived")]),
    ]);
    scanned(&mut state, Infra, found);
    let mut later = whole([("a", vec![held(Kind::Bucket, "a-bucket")])]);
    later.live.insert(id("revived"));
    scanned(&mut state, Bookings, later);
    assert_eq!((standing(&state), state.backlog.live_groups), (vec!["a-bucket", "b-node"], 1));
    scanned(&mut state, Bookings, whole::<&str>([]));
    assert_eq!(standing(&state), ["a-bucket", "b-node"]);
}

#[test]
fn a_run_is_gone_only_when_a_whole_infra_scan_has_neither_read_nor_skipped_it() {
    let (mut state, nothing) = (new_state(), whole::<&str>([]));
    scanned(&mut state, Infra, whole([("a", vec![held(Kind::Node, "node")])]));
    scanned(&mut state, Infra, cut_short(nothing.clone()));
    scanned(&mut state, Infra, Report { idle: [id("a")].into(), ..nothing.clone() });
    assert_eq!(runs(&state), ["a"]);
    scanned(&mut state, Infra, nothing);
    assert_eq!(runs(&state), [""; 0]);
}

#[test]
fn a_slow_scan_does_not_replace_what_a_later_one_has_read() {
    let mut state = new_state();
    let found = |second, name| begun_at(second, whole([("a", vec![held(Kind::Node, name)])]));
    scanned(&mut state, Bookings, found(20, "newer"));
    scanned(&mut state, Infra, found(10, "older"));
    scanned(&mut state, Infra, begun_at(15, whole::<&str>([])));
    assert_eq!(standing(&state), ["newer"]);
}

#[test]
fn what_is_on_a_server_that_cannot_be_read_stays_with_the_time_when_it_was_last_read() {
    let (mut state, mut bucket) = (new_state(), held(Kind::Bucket, "bucket"));
    bucket.id.location = Some("main".to_owned());
    let found = |second, lines| begun_at(second, whole([("a", lines)]));
    let read_at = |state: &DaemonState| state.runs.status(&id("a")).unwrap().read_at.as_second();
    scanned(&mut state, Infra, found(10, vec![held(Kind::Node, "old"), bucket]));

    let listings = [(Location::Server(ServerName::new("main")), Completeness::Incomplete)].into();
    let coverage = Coverage { listings, ..Coverage::default() };
    scanned(&mut state, Infra, Report { coverage, ..found(20, vec![held(Kind::Node, "new")]) });
    assert_eq!((standing(&state), read_at(&state)), (vec!["new", "bucket"], 10));
    scanned(&mut state, Infra, found(30, vec![held(Kind::Node, "new")]));
    assert_eq!((standing(&state), read_at(&state)), (vec!["new"], 30));
}

/// How many changes the report shows, which then becomes the state's last scan.
fn count_changes(state: &mut DaemonState, kind: ScanKind, report: &Report) -> usize {
    let count = changes::in_report(report, state).len();
    scanned(state, kind, report.clone());
    count
}

#[test]
fn a_warning_is_logged_once_for_as_long_as_scans_repeat_it() {
    let (mut state, nothing) = (new_state(), whole::<&str>([]));
    let warned = Report { warnings: ["odd".to_owned()].into(), ..nothing.clone() };
    let counts =
        [&warned, &warned, &nothing, &warned].map(|it| count_changes(&mut state, Infra, it));
    assert_eq!(counts, [1, 0, 0, 1]);
}

#[test]
fn a_lasting_reason_is_logged_again_only_after_a_whole_scan_found_it_gone() {
    let mut state = new_state();
    let mut logged = |kind, report: &Report| count_changes(&mut state, kind, report);
    let (found, nothing) = (whole([("a", vec![held(Kind::Node, "a")])]), whole::<&str>([]));
    let failed = Report { errors: vec![Backend::MongoDb.error("read", "down")], ..nothing.clone() };
    assert_eq!([logged(Infra, &found), logged(Infra, &found)], [1, 0]);
    logged(Infra, &cut_short(failed));
    assert_eq!(logged(Infra, &found), 0);
    logged(Infra, &nothing);
    assert_eq!([logged(Infra, &found), logged(Bookings, &found)], [1, 0]);
}

#[test]
fn groups_behind_the_cap_are_one_change_with_one_number() {
    let capped = || vec![line(Kind::Node, "node", Some(Reason::CapReached))];
    let (mut state, report) = (new_state(), whole((0..300).map(|it| (it.to_string(), capped()))));
    assert_eq!(count_changes(&mut state, Infra, &report), 0);
    assert_eq!(changes::deferred(&state), Some((300, 0)));
}

#[test]
fn an_id_that_is_not_a_uuid_is_never_put_in_a_command() {
    let mut state = DaemonState::new(true, String::new());
    let ids = ["6f1c0b0e-8a3d-4c57-9d3e-2b7a51e0c9aa", "a; echo b"];
    let unclaimed = || vec![line(Kind::Namespace, "name", Some(Reason::Unclaimed))];
    scanned(&mut state, Infra, whole(ids.map(|id| (id, unclaimed()))));
    let items = &state.backlog.attention.reasons["unclaimed"].first;
    let commands: Vec<_> = items.iter().map(|item| item.command.clone()).collect();
    assert_eq!(commands, [Some(format!("oc-watchdog release {}", ids[0])), None]);
}
