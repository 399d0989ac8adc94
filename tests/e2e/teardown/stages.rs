//! The parts of a scan wait for each other only where a rule needs it, and each write's outcome is
//! told as it was.

use crate::prelude::*;

#[test]
fn a_marker_set_just_before_a_delete_inside_the_namespace_saves_the_namespace() {
    for kind in ["target", "source"] {
        let site = Site::shared();
        let run = site.run().finished().namespace().target().source();
        let (proxy, racer) = (site.proxy_cluster(), run.clone());
        proxy.before("DELETE", run.path(kind), move || drop(racer.keep(kind, "true")));
        site.settle();
        let left = run.left();
        assert!(
            ["namespace", kind].iter().all(|kept| left.iter().any(|left| left == kept)),
            "{kind}: {left:?}"
        );
    }
}

#[test]
fn a_marker_set_on_a_kubeconfig_after_the_plan_saves_the_namespace() {
    let site = Site::shared();
    let run = site.run().finished().namespace().target();
    let (proxy, racer) = (site.proxy_cluster(), run.clone());
    site.log_in(&proxy.url, User::SecretReader);
    before_the_retry(&proxy, move || drop(racer.keep("kubeconfig", "true")));
    site.settle();
    run.assert_intact();
}

#[test]
fn any_conflict_inside_the_namespace_holds_it_for_that_scan_only() {
    let site = Site::shared();
    let run = site.run().finished().namespace().target();
    let (proxy, racer) = (site.proxy_cluster(), run.clone());
    proxy.before("DELETE", run.path("target"), move || {
        racer.metadata("target", json!({ "labels": { "team": "climate" } }));
    });
    site.watchdog("scan --apply").exits(0);
    assert_eq!(run.left(), ["namespace", "kubeconfig", "target"]);
    site.settle();
    run.assert_gone();
}

/// MinIO gives every call this answer, for longer than the test would wait.
fn expiry_and_namespaces_go_on(answer: fn(&Call) -> Option<Reply>) {
    let site = site_for_crowds();
    let finished = site.run().finished().namespace().bucket();
    let no_show = site.run().booking_with(Scheduled, -130, doc! {}).namespace();
    site.set("limits.call_timeout", "9m");
    let proxy = site.proxy_storage();
    proxy.meddle(answer);
    site.set("bookings.start_grace", "0s");
    let _daemon = site.daemon();
    eventually("both namespaces are deleted", || {
        finished.left() == ["namespace…", "bucket"] && no_show.left() == ["namespace…"]
    });
    assert_eq!(no_show.booking_states(), [Failure]);
}

#[test]
fn expiry_and_namespaces_do_not_wait_for_a_frozen_minio() {
    expiry_and_namespaces_go_on(|_| {
        std::thread::sleep(Duration::from_secs(600));
        None
    });
}

#[test]
fn expiry_and_namespaces_do_not_wait_for_a_minio_without_quorum() {
    expiry_and_namespaces_go_on(|_| {
        let mut reply = Reply::new(503, "<Error><Code>SlowDownRead</Code></Error>");
        reply.headers.insert("retry-after", 60.into());
        Some(reply)
    });
}

#[test]
fn a_bucket_made_again_under_its_name_is_superseded() {
    let site = Site::shared();
    let run = site.run().finished().bucket();
    let (proxy, racer, server) = (site.proxy_storage(), run.clone(), Minio::shared());
    proxy.before("GET", "uploads", move || {
        wait(server.s3.delete_bucket().bucket(&racer.id).send()).unwrap();
        racer.bucket().object_named("new result");
    });
    assert_eq!(site.json("scan --apply").exits(0).lines(&run), ["bucket superseded changed"]);
    assert_eq!(outcomes(&run), ["superseded"]);
    run.assert_intact();
}

#[test]
fn a_bucket_whose_emptying_is_stopped_halfway_is_journalled_as_partial() {
    let site = Site::shared();
    // The second key fits in no batch, so it takes a write of its own.
    let run = site.run().finished().bucket().object_named("plain").object_named("bell\u{7}");
    let server = &site.storage().server;
    site.set("minio.main.access_key", server.user_without("s3:ForceDeleteBucket"));
    let (proxy, racer) = (site.proxy_storage(), run.clone());
    proxy.before("POST", "delete", move || {
        racer.turn(Started);
        std::thread::sleep(Duration::from_secs(3));
    });
    site.watchdog("scan --apply").exits(0);
    let exists = |key| wait(server.s3.head_object().bucket(&run.id).key(key).send()).is_ok();
    assert_eq!(["plain", "bell\u{7}"].map(exists), [false, true]);
    assert_eq!(outcomes(&run), ["partial"]);
}

#[test]
fn a_retried_revocation_reads_the_policy_again() {
    let site = Site::shared();
    let run = site.run().finished().account();
    let (proxy, key) = (site.proxy_storage(), run.path("account").to_owned());
    let wider = site.storage().policy(&[&run.id, "datasets"]);
    let server = site.storage().server.clone();
    before_the_retry(&proxy, move || {
        server.mc(&["admin", "user", "svcacct", "edit", "s", &key, "--policy", &wider]);
    });
    site.watchdog("scan --apply").exits(0);
    assert_eq!(proxy.count("DELETE", "delete-service-account"), 1);
    run.assert_intact();
}

#[test]
fn a_server_that_freezes_after_its_listing_is_not_waited_for_once_for_each_bucket() {
    let site = site_for_crowds();
    let runs = several(40, || site.run().finished().bucket());
    site.set("minio.main.account_parents", json!([]));
    site.set_short_timeout("2s");
    let proxy = site.proxy_storage();
    proxy.meddle(|call| {
        if call.path.contains("tagging") || call.path.contains("replication") {
            std::thread::sleep(Duration::from_secs(600));
        }
        None
    });
    site.watchdog("scan --apply").exits(1);
    assert!((1..20).contains(&proxy.count("GET", "tagging")), "{}", proxy.count("GET", "tagging"));
    assert_eq!(count_intact(&runs), 40);
}

#[test]
fn a_group_whose_verdict_needs_a_frozen_minio_delays_no_other() {
    let site = site_for_crowds();
    let doubtful = site.run().storage_booking(Scheduled).namespace().bucket();
    let no_show = site.run().booking_with(Scheduled, -130, doc! {}).namespace();
    site.set("limits.call_timeout", "9m");
    let proxy = site.proxy_storage();
    proxy.meddle(|_| {
        std::thread::sleep(Duration::from_secs(600));
        None
    });
    site.set("bookings.start_grace", "0s");
    let _daemon = site.daemon();
    eventually("the other is torn down", || no_show.left() == ["namespace…"]);
    assert_eq!(doubtful.booking_states(), [Scheduled]);
}
