//! `doctor`

use std::sync::atomic::{AtomicBool, Ordering};

use crate::prelude::*;

/// The checks that are not ok, as `level check`.
fn trouble(outcome: &Outcome) -> Vec<String> {
    let report = outcome.json();
    let checks = report["checks"].as_array().unwrap().iter().filter(|check| check["level"] != "ok");
    let mut trouble: Vec<_> = checks
        .inspect(|check| assert!(check["remedy"].is_string()))
        .map(|check| {
            format!("{} {}", check["level"].as_str().unwrap(), check["check"].as_str().unwrap())
        })
        .collect();
    trouble.dedup();
    trouble
}

/// Other tests' runs are in this cluster too. With no run of its own, it would look like the wrong database.
fn site_with_a_run() -> Site {
    let site = Site::shared();
    site.run().execution(Started).dead_node();
    site
}

fn sound_site() -> Site {
    let site = Site::shared();
    site.run().finished().booking(Started).dead_node();
    site.set("peer.id", LOCAL_PEER);
    let site = site.with_waits("1d");
    site.storage().account(&[]);
    // Other tests' buckets are on this server too, and have no account under this site's parent.
    site.name_buckets(&format!(
        "{}-(?<id>[0-9a-f-]{{36}})",
        site.database.name()[3..].to_lowercase()
    ));
    site.watchdog("doctor --create-indexes").exits(0);
    site
}

#[test]
fn a_sound_site_passes_and_shows_what_was_sampled() {
    let result = sound_site().json("doctor").exits(0);
    assert_eq!(trouble(&result), [""; 0]);
    result.prints("STARTED ×1, SUCCESS ×1; resource types: 3 ×1, 4 ×1");
}

#[test]
fn missing_indexes_are_a_warning_until_they_are_created() {
    let site = site_with_a_run();
    let indexes = || wait(site.collection("booking").list_index_names()).unwrap();
    site.watchdog("doctor").exits(0).prints("no index on booking (executions_id)");
    assert_eq!(indexes(), ["_id_"]);
    site.watchdog("doctor --create-indexes").exits(0);
    assert_eq!(indexes(), ["_id_", "executions_id_1", "state_1_expected_start_date_1"]);

    let hide = doc! { "name": "executions_id_1", "hidden": true };
    wait(site.database.run_command(doc! { "collMod": "booking", "index": hide })).unwrap();
    site.watchdog("doctor").exits(0).prints("no index on booking (executions_id)");
}

#[test]
fn each_backend_that_is_down_is_a_failure() {
    let (site, dead) = (sound_site(), format!("127.0.0.1:{}", free_port()));
    site.set("limits.call_timeout", "2s");
    site.set("mongo.url", format!("mongodb://{dead}"));
    site.set("minio.main.endpoint", format!("http://{dead}"));
    site.log_in(&format!("https://{dead}"), User::Watchdog);
    let failures = ["mongo", "kubernetes", "minio.main"]
        .map(|backend| format!("failure {backend}.connection"));
    assert_eq!(trouble(&site.json("doctor").exits(1)), failures);
}

#[test]
fn missing_rights_are_named() {
    let site = sound_site();
    site.set("admiralty.unstick_after", "30m");
    let withhold = |action: &str| {
        let policy = site.watchdog("doctor --minio-policy").json();
        site.set("minio.main.access_key", site.storage().server.user_with_all_but(policy, action));
    };
    withhold("admin:RemoveServiceAccount");
    let result = site
        .json("doctor")
        .exits(1)
        .prints("patch secrets")
        .prints("lacks admin:RemoveServiceAccount");
    assert_eq!(trouble(&result), ["failure kubernetes.rights", "failure minio.main.rights"]);

    site.log_in(&site.cluster.url, User::Nobody);
    site.watchdog("doctor").exits(1).prints("a scan needs list namespaces");
    site.log_in(&site.cluster.url, User::Unsticker);
    withhold("s3:ForceDeleteBucket");
    assert_eq!(trouble(&site.json("doctor").exits(0)), ["warning minio.main.rights"]);
}

#[test]
fn a_missing_collection_fails_and_a_renamed_field_gets_a_suggestion() {
    let site = site_with_a_run();
    let start = minutes_from_now(0);
    site.insert(
        "booking",
        doc! { "executions_id": new_id(), "state": 42, "timing": { "expectedStartDate": start } },
    );
    (site.watchdog("doctor").exits(0))
        .prints("set schema.fields.expected_start_date; likely: timing.expectedStartDate")
        .prints("state is 42, which is not a known state");
    site.set("schema.bookings", "bookings");
    site.watchdog("doctor").exits(1).prints("schema.bookings");
}

#[test]
fn an_unclear_peer_is_a_warning_with_the_candidates() {
    let site = sound_site();
    site.set("peer.id", Value::Null);
    site.update("peer", doc! {}, doc! { "relation": 0 });
    wait(site.collection("live_storage").drop()).unwrap();
    let result = site
        .json("doctor")
        .exits(0)
        .prints(&format!("{LOCAL_PEER} (this peer)"))
        .prints("(a partner)");
    assert_eq!(trouble(&result), ["warning mongo.storage", "warning peer"]);
}

#[test]
fn look_alikes_get_the_pattern_that_would_match_them() {
    let site = site_with_a_run();
    let run = site.run().finished();
    let id = run.id.clone();
    run.bucket_named(&format!("run-{id}"), false).volume_named(&format!("{id}-data"), "Retain");
    (site.watchdog("doctor").exits(0))
        .prints("[naming] bucket = 'run-(?<id>[0-9a-f-]{36})'")
        .prints("[naming] volume = '(?<id>[0-9a-f-]{36})-data'");
}

#[test]
fn storage_that_would_leak_is_a_warning() {
    let site = site_with_a_run();
    let run = site.run().finished();
    site.watchdog("doctor").exits(0).prints("but no MinIO server is configured");
    run.bucket();
    site.watchdog("doctor").exits(0).prints("no account is visible for").prints("account_parents");
}

#[test]
fn a_bucket_that_has_outlasted_its_account_and_a_site_without_accounts_are_no_warning() {
    let site = Site::shared().with_storage(Minio::start());
    site.set("retention.bucket", "7d");
    let is_quiet = || {
        let checks = site.json("doctor").exits(0).json()["checks"].take();
        let mut of_accounts = checks
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it.to_string().contains("minio.main.accounts"))
            .peekable();
        assert!(
            of_accounts.peek().is_some() && of_accounts.all(|it| it["remedy"].is_null()),
            "{checks:#}"
        );
    };
    is_quiet();
    let run = site.run().finished().bucket().account();
    site.settle();
    assert_eq!(run.left(), ["bucket"]);
    is_quiet();
}

#[test]
fn data_that_waits_for_under_an_hour_is_a_warning_in_words() {
    let site = sound_site();
    site.set("retention.bucket", "0s");
    assert_eq!(trouble(&site.json("doctor").exits(0)), ["warning retention.bucket"]);
    site.set("retention.bucket", "6m");
    site.set("retention.failed.volume", "59m");
    let result = site.json("doctor").exits(0).prints("it is 6 minutes");
    assert_eq!(trouble(&result), ["warning retention.bucket", "warning retention.failed.volume"]);
    site.watchdog("config").exits(0).prints("6m (6 minutes)");
}

#[test]
fn a_server_that_lists_buckets_but_refuses_a_teardowns_reads_is_a_failure() {
    let site = Site::shared();
    site.run().finished().bucket();
    let proxy = site.proxy_storage();
    let refusal = Reply::new(501, "<Error><Code>NotImplemented</Code></Error>");
    proxy.meddle(move |call| call.is("GET", "?tagging").then(|| refusal.clone()));
    let result = site.json("doctor").exits(1).prints("cannot read the tags of bucket");
    assert!(trouble(&result).contains(&"failure minio.main.buckets".to_owned()));
}

#[test]
fn absent_labels_are_mentioned_with_candidates_and_are_no_trouble() {
    let site = sound_site();
    site.run().booking_with(
        Started,
        -10,
        doc! { "workflowName": "train", "abstractobject": { "creator_id": "p" } },
    );
    let result = site.json("doctor").exits(0).prints("reports show abstractobject.creator_id");
    assert_eq!(trouble(&result), [""; 0]);
    result.prints("set schema.fields.workflow_name if it has another name; likely: workflowName");
}

#[test]
fn logins_from_0_3_still_tear_down_and_each_missing_right_is_a_warning_that_says_what_is_not_seen()
{
    let site = site_for_crowds().with_default_waits();
    let run = site.run().ended(3).namespace().dead_node().volume().bucket().account();
    let shipped = trouble(&site.json("doctor").exits(0));
    site.use_role_of("0.3.0");
    site.use_minio_policy_of("0.3.0");
    let result = site.json("doctor").exits(0);
    let mut added = trouble(&result);
    added.retain(|found| !shipped.contains(found));
    assert_eq!(added, ["warning kubernetes.activity", "warning minio.main.identity"]);
    result.finds("kubernetes.activity", "warning", "between").finds(
        "minio.main.identity",
        "warning",
        "admin:ServerInfo",
    );

    let time = site.shift_time();
    site.settle();
    time.set(7 * DAY + 10);
    site.watchdog("scan --apply").exits(0);
    assert_eq!(run.left(), ["namespace…", "volume…"]);
}

#[test]
fn a_check_whose_access_review_fails_is_never_ok() {
    let site = site_with_a_run();
    let (proxy, is_first) = (site.proxy_cluster(), AtomicBool::new(true));
    proxy.meddle(move |call| {
        // The first review tests the connection.
        let fails = call.is("POST", "accessreviews") && !is_first.swap(false, Ordering::Relaxed);
        refusal(400, "the authorizer is broken").filter(|_| fails)
    });
    let result = site.json("doctor").exits(1).finds("kubernetes.connection", "ok", "connected");
    for check in ["admiralty", "secrets", "activity", "rights"] {
        let found = result.findings(&format!("kubernetes.{check}"));
        let says_why = |it: &String| !it.starts_with("ok") && it.contains("authorizer is broken");
        assert!(!found.is_empty() && found.iter().all(says_why), "{check}: {found:?}");
    }
}
