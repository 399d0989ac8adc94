//! What the daemon shows: metrics, the status page, and Kubernetes Events.

use crate::prelude::*;

#[test]
fn metrics_status_and_page_tell_the_same_story_also_with_a_backend_down() {
    let site = site_with_own_cluster();
    site.set("kubernetes.stuck_after", "0s");
    site.run().booking(Started).namespace();
    let stale = site.run().booking_with(Started, -3 * DAY, doc! {}).namespace();
    let stuck = site.run().finished().namespace().dead_node();
    let kept = site.run().finished().dead_node().keep("node", "2999-01-01");
    site.run().finished().dead_node().keep("node", "<script>alert(1)</script>");
    let daemon = site.daemon();
    eventually("it is stuck", || daemon.metric("oldest_stuck_age_seconds") >= 1.0);
    daemon.until_scanned(2);

    for (series, value) in [
        ("live_groups", 1.0),
        (r#"actions_total{kind="node",outcome="gone"}"#, 1.0),
        (r#"actions_total{kind="namespace",outcome="gone"}"#, 0.0),
        (r#"backlog_groups{reason="stale"}"#, 1.0),
        (r#"backlog_groups{reason="stuck"}"#, 1.0),
        (r#"backlog_groups{reason="unclaimed"}"#, 0.0),
        (&format!(r#"build_info{{version="{}",dry_run="false"}}"#, env!("CARGO_PKG_VERSION")), 1.0),
    ] {
        assert_eq!(daemon.metric(series), value, "{series}");
    }
    assert!(daemon.metric(r#"scan_duration_seconds_count{scan="infra"}"#) >= 2.0);
    assert!(daemon.metric(r#"scan_last_success_timestamp_seconds{scan="bookings"}"#) > 1.7e9);
    assert!(!daemon.get("/metrics").text().contains(&stale.id));

    let status = daemon.get("/status").json();
    assert_eq!(status["headline"], "3 runs need attention");
    assert_eq!(status["attention"]["reasons"]["stuck"]["first"][0]["group"], stuck.id);
    assert_eq!(status["held"]["reasons"]["keep_marker"]["first"][0]["group"], kept.id);
    assert_eq!(status["recent_teardowns"][0]["gone"][0]["name"], stuck.node_name());
    let page = daemon.get("/").text();
    assert!(
        [&stale.id, &stuck.id, &kept.id, "&lt;script&gt;"].iter().all(|text| page.contains(text))
    );
    assert!(
        page.matches("<script").count() == 1
            && !page.contains("http://")
            && !page.contains("https://")
    );
    assert_eq!(
        Client::new(&daemon.url(), None).request("POST", "/status", &Value::Null).status,
        405
    );

    site.cluster.api_server.kill();
    eventually("it is unready", || daemon.get("/readyz").text().contains("Kubernetes"));
    assert!(daemon.get("/").text().contains(&stale.id));
}

#[test]
fn the_page_lists_a_bounded_number_of_groups_and_counts_the_rest() {
    let site = site_with_own_cluster();
    in_parallel(&[(); 130], |()| drop(site.run().namespace()));
    let daemon = site.daemon();
    daemon.until_scanned(1);
    let page = daemon.get("/").text();
    assert_eq!(page.matches(r#"<code class="id">"#).count(), 100);
    assert!(page.contains("130 runs need attention") && page.contains("To see 30 more"));
}

#[test]
fn events_tell_of_teardowns_failures_and_stuck_namespaces_once() {
    let site = Site::shared();
    site.set("kubernetes.stuck_after", "0s");
    let stuck = site
        .run()
        .finished()
        .namespace()
        .metadata("namespace", json!({ "finalizers": ["example.org/hold"] }));
    let failing = site.run().finished().dead_node();
    let proxy = site.proxy_cluster();
    proxy
        .meddle(|call| refusal(500, &"long ".repeat(500)).filter(|_| call.is("DELETE", "/nodes/")));
    let reasons = |run: &Run| {
        let events = format!(
            "/apis/events.k8s.io/v1/namespaces/default/events?fieldSelector=regarding.name={}",
            run.id
        );
        let mut reasons: Vec<_> =
            site.cluster.list(&events).iter().map(|event| event["reason"].to_string()).collect();
        reasons.sort();
        reasons.join(" ").replace('"', "")
    };
    let daemon = site.daemon();
    eventually("they are published", || {
        reasons(&stuck).contains("Stuck") && !reasons(&failing).is_empty()
    });
    daemon.until_scanned(3);
    assert_eq!(
        [reasons(&stuck), reasons(&failing)],
        ["TeardownStuck TearingDown", "TeardownFailed"]
    );
}

#[test]
fn teardowns_do_not_wait_for_events() {
    let site = Site::shared();
    site.set("limits.call_timeout", "5m");
    let proxy = site.proxy_cluster();
    proxy.before("POST", "/events", || std::thread::sleep(Duration::from_secs(600)));
    let _daemon = site.daemon();
    for _ in 0..2 {
        let run = site.run().finished().dead_node();
        eventually("the node is gone", || run.is_gone() && proxy.count("POST", "/events") == 1);
    }
}

#[test]
fn every_alert_is_tested_and_links_to_its_runbook_entry() {
    let read = |path: &str| std::fs::read_to_string(format!("{PROJECT}/{path}")).unwrap();
    let (rules, tests) = (read("deploy/alerts.yaml"), read("deploy/alerts-test.yaml"));
    let runbook = read("docs/alerts.md");
    let rules: Vec<_> = rules.split("- alert: ").skip(1).collect();
    assert_eq!(rules.len(), runbook.matches("\n## ").count());
    for rule in rules {
        let name = rule.lines().next().unwrap();
        let link = format!("runbook_url: docs/alerts.md#{}\n", name.to_lowercase());
        assert!(rule.contains(&link) && runbook.contains(&format!("\n## {name}\n")), "{name}");
        assert!(tests.contains(&format!("alertname=\"{name}\"")), "{name}");
    }
}
