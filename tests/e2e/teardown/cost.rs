//! A scan costs what there is to do. These tests count calls, bytes, documents and lines; the
//! benchmark measures time and memory.

use mongodb::bson::Document;

use crate::prelude::*;

const JOURNAL: &str = "oc_watchdog_journal";

/// The GETs of one applying scan.
fn reads(site: &Site, proxy: &Proxy) -> Vec<Call> {
    let earlier = proxy.calls().len();
    site.watchdog("scan --apply").exits(0);
    proxy.calls().into_iter().skip(earlier).filter(|call| call.method == "GET").collect()
}

#[test]
fn a_backlog_waits_behind_todays_no_shows_and_is_one_number() {
    let site = site_with_own_cluster();
    site.set("limits.expiries_per_scan", 20);
    site.insert_many("booking", (0..3000).map(|_| site.run().booking_document(Draft, -90 * DAY)));
    let no_shows = several(12, || site.run().booking(Scheduled).namespace());

    let table = site.watchdog("scan").exits(0).prints("deferred");
    assert!(table.stdout.lines().count() < 200, "{table}");
    let profile = site.profile(|| {
        let report = site.json("scan --apply").exits(0).json();
        assert_eq!([&report["deferred_bookings"], &report["totals"]["deferred"]], [2992, 2992]);
        assert_eq!(report["groups"].as_array().unwrap().len(), 20);
    });
    assert_eq!(count_intact(&no_shows), 0);
    assert!(profile.sum("nreturned") < 1000, "{} documents", profile.sum("nreturned"));

    site.set("bookings.start_grace", "1s");
    site.set("limits.expiries_per_scan", 1);
    let daemon = site.daemon();
    daemon.until_logged("deferred");
    daemon.until_scanned(1);
    let log = daemon.stop().exits(0).stderr;
    assert!(log.lines().count() < 200, "{log:.3000}");
}

#[test]
fn the_closed_records_of_live_groups_stay_on_the_server() {
    let site = site_for_crowds();
    let runs = several(12, || site.run().running().namespace());
    let bytes_read = || {
        let scan = || assert_eq!(site.json("scan --apply").exits(0).json()["live_groups"], 12);
        site.profile(scan).sum("responseLength")
    };
    let young = bytes_read();
    let history = |record: fn(&Run, State, i64) -> Document| {
        runs.iter().flat_map(move |run| (1..=100).map(move |day| record(run, Success, -day * DAY)))
    };
    site.insert_many("booking", history(Run::booking_document));
    site.insert_many("workflow_execution", history(Run::execution_document));
    let aged = bytes_read();
    assert!(aged < young + 12 * 1000, "{young} bytes, and {aged} with 2,400 closed records");
}

#[test]
fn many_groups_are_read_in_one_walk_or_in_several_indexed_queries_to_the_same_end() {
    let site = site_with_own_cluster();
    site.set("limits.expiries_per_scan", 1500);
    let mut runs = Vec::from_iter((0..1200).map(|_| site.run()));
    runs.sort_by(|one, other| one.id.cmp(&other.id));
    site.insert_many("booking", runs.iter().map(|run| run.booking_document(Draft, -90 * DAY)));
    // It is unreadable, and holds a run in the first batch and one in the last.
    let both = doc! { "executions_id": [&runs[0].id, &runs[1199].id] };
    site.run().booking_with(Success, -10, both);

    let scan = || {
        let mut groups = Value::Null;
        let profile = site.profile(|| groups = site.json("scan").exits(0).json()["groups"].take());
        let is_find = |it: &&Document| it.get_str("op").unwrap() == "query";
        (groups, profile.0.iter().filter(is_find).count())
    };
    let (walked, walks) = scan();
    site.watchdog("doctor --create-indexes").exits(0);
    let (indexed, queries) = scan();
    assert_eq!(
        queries,
        walks + 4,
        "a second batch of both collections, for expiry and for the plan"
    );
    assert_eq!(walked.as_array().unwrap().len(), 1200);
    assert!(walked == indexed);
}

#[test]
fn a_live_run_costs_its_names_even_beside_a_kept_group() {
    let site = site_with_own_cluster();
    let kept = site.run().finished().namespace().dead_node().keep("namespace", "true");
    assert_eq!(site.settle().lines(&kept)[0], "namespace kept keep_marker");
    let meter = site.meter_cluster();
    let bytes = || {
        ["bookings", "infra"].map(|scan| {
            meter.bytes_of(|| drop(site.json(&format!("scan --apply --only {scan}")).exits(0)))
        })
    };
    let before = bytes();
    several(25, || site.run().running().workload());
    let after = bytes();
    let [bookings, infra] = [0, 1].map(|scan| (after[scan] - before[scan]) / 25);
    assert!(bookings <= 250 && infra <= 800, "{bookings} and {infra} bytes for each live run");

    let reads = reads(&site, &site.proxy_cluster());
    for kind in ["namespaces", "persistentvolumes", "nodes", "clusterrolebindings"] {
        let list = reads.iter().find(|call| call.is("GET", &format!("/{kind}?"))).unwrap();
        assert!(list.accept.contains("as=Table"), "{list:?}");
    }
    for call in reads.iter().filter(|call| !call.accept.contains("as=Table")) {
        let is_the_clusters_identity = call.path.ends_with("/namespaces/kube-system");
        assert!(
            is_the_clusters_identity || call.path.contains(&kept.id),
            "only the kept group needs details: {call:?}"
        );
    }
}

#[test]
fn a_marker_on_a_volume_or_a_secret_costs_the_bookings_scan_no_list_of_leftovers() {
    // With controllers, which bind the claims.
    let site = Site::on(Mongo::shared(), Cluster::start(ClusterOptions::default()));
    let kept = ["volume", "kubeconfig"]
        .map(|kind| site.run().finished().namespace().target().volume().claim().keep(kind, "true"));
    let proxy = site.proxy_cluster();
    site.log_in(&proxy.url, User::SecretReader);
    let lists_volumes = || {
        let earlier = proxy.calls().len();
        site.watchdog("scan --apply --only bookings").exits(0);
        proxy.calls()[earlier..].iter().any(|call| call.is("GET", "/persistentvolumes?"))
    };
    assert!(lists_volumes(), "they have newly finished");
    assert!(!lists_volumes());
    kept.iter().for_each(Run::assert_intact);
    site.run().finished().namespace().volume().claim();
    assert!(lists_volumes());
}

#[test]
fn an_unsettled_expiry_adds_no_read_of_its_runs_history() {
    let site = site_for_crowds();
    let run = site.run().booking(Scheduled);
    site.watchdog("scan --apply").exits(0);
    site.insert_many("booking", (1..=1000).map(|day| run.booking_document(Success, -day * DAY)));
    site.update(JOURNAL, doc! { "group": &run.id }, doc! { "outcome": "open" });
    let returned = site.profile(|| drop(site.watchdog("scan --apply").exits(0))).sum("nreturned");
    assert_eq!(run.journal()[0].get_str("outcome").unwrap(), "done");
    assert!(
        returned < 2500,
        "{returned} documents: more than once for expiry and once for the plan"
    );
}

#[test]
fn many_stuck_namespaces_take_a_handful_of_lists() {
    let site = site_with_own_cluster();
    site.set("kubernetes.stuck_after", "0s");
    let proxy = site.proxy_cluster();
    let [some, more] = [(); 2].map(|()| {
        let runs = finished_namespaces(&site, 12);
        site.watchdog("scan --apply").exits(0);
        assert_eq!(site.json("scan").exits(0).lines(&runs[0]), ["namespace pending stuck"]);
        reads(&site, &proxy)
    });
    assert_eq!(some.len(), more.len(), "{more:#?}");
    assert!(more.len() <= 20, "{more:#?}");
}

#[test]
fn history_and_explain_find_a_name_in_a_long_journal_by_an_index() {
    let site = site_for_crowds();
    let run = site.run().booking(Scheduled).dead_node();
    site.settle();
    let entries = run.journal();
    site.insert_many(
        JOURNAL,
        entries.iter().cycle().take(3000).map(|entry| {
            let (mut other, id) = (entry.clone(), new_id());
            other.extend(doc! { "_id": &id, "group": &id });
            match other.get_document_mut("resource") {
                Ok(resource) => resource.insert("name", id),
                Err(_) => other.insert("booking", id),
            };
            other
        }),
    );
    let node = run.node_name();
    for command in [format!("history {node}"), format!("explain {node}"), "history".to_owned()] {
        let examined = site.profile(|| drop(site.watchdog(&command).exits(0))).sum("docsExamined");
        assert!(examined < 500, "{command} examined {examined} documents");
    }
}

#[test]
fn sizes_cost_a_scan_with_nothing_to_do_nothing() {
    let site = Site::shared().with_storage(Minio::start());
    site.set("kubernetes.enabled", false);
    let run = site.run().running().bucket();
    let proxy = site.proxy_storage();
    let asks_for_sizes =
        || reads(&site, &proxy).iter().filter(|call| call.is("GET", "accountinfo")).count();
    assert_eq!(asks_for_sizes(), 0);
    run.turn(Success);
    assert_eq!(asks_for_sizes(), 1);
}

#[test]
fn a_bookings_scan_takes_no_look_at_a_waiting_group_until_it_is_due() {
    let site = site_with_own_cluster().with_default_waits();
    let plain = site.run().ended(3).workload();
    plain.end_pod();
    let with_data = site.run().ended(3).erasable_volume("1Gi");
    let (proxy, time) = (site.proxy_cluster(), site.shift_time());
    let scan_at = |minutes| {
        time.set(minutes);
        let earlier = proxy.calls().len();
        let idle = site.json("scan --apply --only bookings").exits(0).json()["idle_groups"].take();
        let calls = proxy.calls().split_off(earlier);
        let looked_at =
            [&plain, &with_data].map(|run| calls.iter().any(|it| it.path.contains(&run.id)));
        (idle, looked_at)
    };
    assert_eq!(scan_at(0), (json!(0), [true, true]));
    assert_eq!(scan_at(DAY - 10), (json!(2), [false, false]));
    assert_eq!(scan_at(DAY + 10), (json!(1), [true, false]));
    assert_eq!([plain.is_intact(), with_data.is_intact()], [false, true]);
    scan_at(7 * DAY + 10);
    assert!(!with_data.is_intact());
}

#[test]
fn a_teardown_reads_no_secret_and_asks_nothing_again_about_what_is_gone() {
    let site = site_with_own_cluster();
    let runs = several(12, || site.run().finished().namespace().target().dead_node());
    let reads = reads(&site, &site.proxy_cluster());
    for run in &runs {
        assert_eq!(run.left(), ["namespace…", "kubeconfig"]);
        let of = |kind| reads.iter().filter(|call| call.path == run.path(kind)).count();
        assert_eq!(["kubeconfig", "target", "node"].map(of), [0, 0, 0]);
    }
}

#[test]
fn groups_beyond_one_batch_are_all_planned_and_share_one_cap() {
    let site = site_with_own_cluster();
    site.set("limits.teardowns_per_scan", 3);
    let runs = several(2010, || site.run().dead_node());
    site.insert_many("booking", runs.iter().map(|run| run.booking_document(Success, -DAY)));
    let stored = site.run().finished().bucket();
    let totals = site.json("scan --apply").exits(0).json()["totals"].take();
    assert_eq!([&totals["gone"], &totals["deferred"]], [3, 2008]);
    stored.assert_intact();
}
