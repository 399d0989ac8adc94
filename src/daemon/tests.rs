//! What the daemon makes of reports, without any server.

use std::io::{Read, Seek};
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::announce::changes::{Change, ChangeDetector, MAX_UNCONFIRMED};
use super::announce::notices::Notices;
use super::run::workers::Workers;
use super::status::metrics::Metrics;
use super::status::scan_kind::ScanKind::{self, Bookings, Infra};
use super::status::state::State;
use super::web::{self, Server, Shared};
use crate::backend::Backend;
use crate::config::{self, Settings, Sources};
use crate::model::{GroupId, Kind, ResourceId};
use crate::plan::Reason;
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

pub(super) fn scanned(state: &mut State, kind: ScanKind, report: Report) {
    state.scan_ended(kind, report, Duration::ZERO, false);
}

fn standing(state: &State) -> Vec<&str> {
    let lines = state.findings.groups().flat_map(|(_, group)| &group.resources);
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
    let shared = Shared::new(State::new(true, String::new()), Metrics::new(writer.error_counter()));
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
    assert!(get(&server, "/").await.contains("The infra scan failed: it was cut short"));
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

#[test]
fn findings_do_not_grow_while_infra_scans_never_complete() {
    let mut state = State::new(true, String::new());
    scanned(&mut state, Infra, whole([("old", vec![held(Kind::Node, "first")])]));
    for round in 0..1000 {
        let name = |what: &str| format!("{what}-{round}");
        let mut report = whole([
            ("old".to_owned(), vec![held(Kind::Node, &name("node"))]),
            (name("held"), vec![held(Kind::Namespace, &name("namespace"))]),
            (name("done"), vec![line(Kind::Namespace, &name("gone"), None)]),
        ]);
        report.live.insert(GroupId::of_record(&name("live")));
        scanned(&mut state, Infra, cut_short(report.clone()));
        scanned(&mut state, Bookings, report);
    }
    assert_eq!(standing(&state), ["node-999", "namespace-999"]);
    assert_eq!((state.findings.groups().count(), state.findings.live()), (2, 1));
}

#[test]
fn findings_do_not_grow_while_bookings_scans_never_complete() {
    let mut state = State::new(true, String::new());
    scanned(&mut state, Bookings, whole([("without resources", vec![])]));
    for round in 0..1000 {
        scanned(&mut state, Infra, whole([(format!("group-{round}"), vec![])]));
    }
    let groups: Vec<_> = state.findings.groups().map(|(id, _)| id.as_str()).collect();
    assert_eq!(groups, ["group-999", "without resources"]);
}

#[test]
fn a_bookings_scan_corrects_what_it_saw_and_leaves_the_rest_of_the_infra_scans_findings() {
    let mut state = State::new(true, String::new());
    let found = whole([
        ("a", vec![held(Kind::Namespace, "a"), held(Kind::Volume, "a-volume")]),
        ("b", vec![held(Kind::Node, "b-node")]),
        ("revived", vec![held(Kind::Namespace, "revived")]),
    ]);
    scanned(&mut state, Infra, found);
    let mut later = whole([("a", vec![line(Kind::Namespace, "a", None)])]);
    later.live.insert(GroupId::of_record("revived"));
    scanned(&mut state, Bookings, later);
    assert_eq!((standing(&state), state.backlog.live_groups), (vec!["a-volume", "b-node"], 1));
    scanned(&mut state, Bookings, whole::<&str>([]));
    assert_eq!(standing(&state), ["a-volume", "b-node"]);
}

#[test]
fn what_has_been_told_is_bounded_while_scans_never_complete() {
    let mut detector = ChangeDetector::default();
    for round in 0..60 {
        let warnings = (0..2000).map(|number| format!("{round} {number}")).collect();
        let report = Report { warnings, ..Report::default() };
        assert_eq!(detector.changes(Infra, &report).len(), 2000);
        assert!(detector.remembered() <= MAX_UNCONFIRMED + 2000);
    }
}

#[test]
fn a_standing_reason_is_told_again_only_after_a_whole_scan_found_it_gone() {
    let mut detector = ChangeDetector::default();
    let mut told = |kind, report: &Report| detector.changes(kind, report).len();
    let (found, nothing) = (whole([("a", vec![held(Kind::Bucket, "a")])]), whole::<&str>([]));
    let failed = Report { errors: vec![Backend::MongoDb.error("read", "down")], ..nothing.clone() };
    assert_eq!([told(Infra, &found), told(Infra, &found)], [1, 0]);
    told(Infra, &cut_short(nothing.clone()));
    told(Infra, &failed);
    assert_eq!(told(Infra, &found), 0);
    told(Infra, &nothing);
    assert_eq!([told(Infra, &found), told(Bookings, &found)], [1, 0]);
}

#[test]
fn groups_behind_the_cap_are_one_change_with_one_number() {
    let capped = || vec![line(Kind::Node, "node", Some(Reason::CapReached))];
    let report = whole((0..300).map(|number| (number.to_string(), capped())));
    let mut detector = ChangeDetector::default();
    assert!(matches!(
        detector.changes(Infra, &report)[..],
        [Change::Deferred { groups: 300, bookings: 0 }]
    ));
    assert!(detector.changes(Bookings, &report).is_empty());
}

#[test]
fn an_id_that_is_not_a_uuid_is_never_put_in_a_command() {
    let mut state = State::new(true, String::new());
    let ids = ["6f1c0b0e-8a3d-4c57-9d3e-2b7a51e0c9aa", "a; echo b"];
    let unclaimed = || vec![line(Kind::Namespace, "name", Some(Reason::Unclaimed))];
    scanned(&mut state, Infra, whole(ids.map(|id| (id, unclaimed()))));
    let items = &state.backlog.attention.reasons["unclaimed"].first;
    let commands: Vec<_> = items.iter().map(|item| item.command.clone()).collect();
    assert_eq!(commands, [Some(format!("oc-watchdog release {}", ids[0])), None]);
}
