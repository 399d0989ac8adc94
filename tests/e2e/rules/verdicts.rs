//! What goes and what stays, by the run's records.

use crate::prelude::*;

#[test]
fn overdue_bookings_are_closed_and_their_namespaces_go() {
    let site = Site::shared();
    let transitions = [(Scheduled, Failure), (Draft, Forgotten), (Delayed, Forgotten)];
    let runs = transitions.map(|(from, to)| (site.run().booking(from).namespace(), to));
    let result = site.settle();
    for (run, closed) in runs {
        assert_eq!(run.booking_states(), [closed]);
        assert_eq!(result.lines(&run), ["booking expired", "namespace gone"]);
        run.assert_gone();
    }
}

#[test]
fn expiry_writes_the_bookings_state_and_nothing_else() {
    let site = Site::shared();
    let run = site.run().execution(Scheduled).booking(Scheduled).namespace();
    let (mut booking, executions) =
        (run.bookings().remove(0), site.find("workflow_execution", doc! {}));
    site.settle();
    booking.insert("state", Failure);
    assert_eq!(run.bookings(), [booking]);
    assert_eq!(site.find("workflow_execution", doc! {}), executions);
    run.assert_gone();
}

#[test]
fn a_booking_started_three_days_ago_is_kept_and_reported_as_stale() {
    let site = Site::shared();
    let run = site.run().booking_with(Started, -3 * DAY, doc! {}).namespace();
    assert_eq!(site.settle().lines(&run), ["namespace kept stale"]);
    assert_eq!(run.booking_states(), [Started]);
    run.assert_intact();
}

#[test]
fn healthy_live_groups_are_left_alone_and_only_counted() {
    let site = Site::shared();
    let runs = [
        site.run().booking_with(Scheduled, 30, doc! {}).namespace(),
        site.run().execution_at(Success, -DAY).execution(Started).namespace().target().dead_node(),
        site.run().execution(InPreparation).namespace().target(),
        site.run().execution_at(Delayed, 30).namespace(),
    ];
    let result = site.settle();
    assert_eq!(result.json()["live_groups"], 4);
    assert_eq!(runs[0].booking_states(), [Scheduled]);
    for run in &runs {
        assert_eq!(result.group(run), Value::Null);
        run.assert_intact();
    }
}

#[test]
fn a_finished_run_loses_everything() {
    let site = Site::shared();
    let run = site.run().finished().everything();
    let result = site.settle();
    run.assert_gone();
    let kinds = "target source namespace claim binding node volume account bucket";
    assert_eq!(
        result.lines(&run),
        Vec::from_iter(kinds.split(' ').map(|kind| format!("{kind} gone")))
    );
}

#[test]
fn a_booking_left_running_does_not_hold_a_closed_execution() {
    let site = Site::shared();
    let run = site.run().execution(Success).storage_booking(Started).namespace().bucket();
    site.settle();
    run.assert_gone();
    assert_eq!(run.booking_states(), [Started]);
}

#[test]
fn leftovers_go_without_their_namespace() {
    let site = Site::shared();
    let run = site.run().finished().dead_node().volume().bucket();
    site.settle();
    run.assert_gone();
}

#[test]
fn a_provider_with_only_a_booking_loses_its_source_and_binding() {
    let site = Site::shared();
    let run = site.run().booking(Success).namespace().source();
    site.settle();
    run.assert_gone();
}

#[test]
fn an_overrunning_step_holds_the_next_ones_expiry() {
    let site = Site::shared();
    let run = site.run().booking(Success).booking(Started).booking(Scheduled).namespace();
    assert_eq!(site.settle().lines(&run), ["booking kept overrunning"]);
    assert_eq!(run.booking_states(), [Success, Started, Scheduled]);
    run.assert_intact();
}

#[test]
fn a_running_pod_holds_an_overdue_booking() {
    let site = Site::shared();
    let run = site.run().booking_with(Scheduled, -DAY, doc! {}).namespace().pod("Running");
    assert_eq!(site.settle().lines(&run), ["booking kept signs_of_life", "namespace kept stale"]);
    assert_eq!(run.booking_states(), [Scheduled]);
    run.assert_intact();
}

#[test]
fn an_object_or_an_idle_pod_holds_an_overdue_booking_until_its_end() {
    let site = Site::shared();
    let runs = [
        site.run().storage_booking(Scheduled).bucket().object_named("partial"),
        site.run().booking(Scheduled).namespace().pod("Succeeded"),
    ];
    site.settle();
    for run in &runs {
        assert_eq!(run.booking_states(), [Scheduled]);
        run.assert_intact();
    }

    site.update("booking", doc! {}, doc! { "expected_end_date": minutes_from_now(-1) });
    site.settle();
    for run in &runs {
        assert_eq!(run.booking_states(), [Failure]);
        run.assert_gone();
    }
}

#[test]
fn resources_without_records_are_kept_and_reported_as_unclaimed() {
    let site = Site::shared();
    let run = site.run().namespace().bucket().dead_node().volume();
    let kept =
        ["namespace", "node", "volume", "bucket"].map(|kind| format!("{kind} kept unclaimed"));
    assert_eq!(site.settle().lines(&run), kept);
    run.assert_intact();
}

#[test]
fn a_ready_node_is_kept_and_reported() {
    let site = Site::shared();
    let run = site.run().finished().ready_node();
    assert_eq!(site.settle().lines(&run), ["node kept node_ready"]);
    run.assert_intact();
}

#[test]
fn a_bucket_booked_on_another_peer_is_kept() {
    let site = Site::shared();
    let elsewhere = doc! { "resource_type": 3, "dest_peer_id": new_id() };
    let run =
        site.run().execution(Success).booking_with(Success, -10, elsewhere).namespace().bucket();
    assert_eq!(site.settle().lines(&run), ["namespace gone", "bucket kept not_hosted_here"]);
    assert_eq!(run.left(), ["bucket"]);
}

#[test]
fn look_alikes_are_kept_and_reported() {
    let site = Site::shared();
    let run = site.run().finished();
    let (id, mislabelled) =
        (run.id.clone(), json!({ "multicluster.admiralty.io/target-namespace": "other" }));
    let ownerless = json!({ "metadata": { "name": format!("admiralty-source-{id}-x") }, "roleRef": { "kind": "ClusterRole", "name": "view" } });
    let run = run
        .bucket_named(&format!("backup-{id}"), false)
        .with(
            "namespace",
            "/api/v1/namespaces",
            json!({ "metadata": { "name": format!("{id}-copy") } }),
        )
        .with("binding", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", ownerless)
        .dead_node()
        .metadata("node", json!({ "labels": mislabelled }));
    let kept =
        ["namespace", "binding", "node", "bucket"].map(|kind| format!("{kind} kept look_alike"));
    assert_eq!(site.settle().lines(&run), kept);
    run.assert_intact();
}

#[test]
fn a_shared_volume_claimed_from_the_namespace_outlives_it() {
    let site = Site::shared();
    let run = site.run().finished().namespace().volume_named("shared-dataset", "Retain").claim();
    assert_eq!(
        site.settle().lines(&run),
        ["namespace gone", "claim gone", "volume kept foreign_volume"]
    );
    assert_eq!(run.left(), ["volume"]);
}

#[test]
fn an_id_that_is_not_a_uuid_owns_nothing() {
    let site = Site::shared();
    let run = site.run_named("monitoring").booking(Success).namespace();
    site.settle();
    run.assert_intact();
}

#[test]
fn a_cancelled_booking_releases_its_namespace_before_its_start() {
    let site = Site::shared();
    let run = site.run().booking_with(Cancelled, 30 * DAY, doc! {}).namespace();
    site.settle();
    run.assert_gone();
}

#[test]
fn each_scan_keeps_to_its_part() {
    let site = Site::shared();
    let overdue = site.run().booking(Scheduled).dead_node();
    let leftover = site.run().finished().dead_node();
    site.watchdog("scan --apply --only bookings").exits(0);
    overdue.assert_gone();
    leftover.assert_intact();

    let overdue = site.run().booking(Scheduled).dead_node();
    site.watchdog("scan --apply --only infra").exits(0);
    overdue.assert_intact();
    assert_eq!(overdue.booking_states(), [Scheduled]);
    leftover.assert_gone();
}

#[test]
fn a_dry_run_writes_nothing_and_neither_does_a_settled_site() {
    let site = Site::shared();
    site.set("retention.failed.bucket", "1d");
    let runs = [site.run().finished().everything(), site.run().booking(Scheduled).namespace()];
    let proxies = [site.proxy_cluster(), site.proxy_storage()];
    let writes = || proxies.each_ref().map(|proxy| proxy.writes().len());
    let database =
        || wait(site.database.run_command(doc! { "dbHash": 1 })).unwrap().remove("collections");
    let before = database();

    let plan = site.json("scan").exits(0);
    assert_eq!(plan.lines(&runs[1]), ["booking planned", "namespace planned"]);
    for command in [
        "doctor",
        "history",
        &format!("explain {}", runs[0].id),
        &format!("release {}", runs[0].id),
    ] {
        site.watchdog(command).exits(0);
    }
    let daemon = Watchdog::start(site.command("run --dry-run"));
    daemon.until_logged("would delete");
    daemon.stop().exits(0);
    assert_eq!(database(), before);
    assert_eq!(writes(), [0, 0]);

    site.settle();
    runs.iter().for_each(Run::assert_gone);
    let settled = writes();
    site.settle();
    assert_eq!(writes(), settled);
}

#[test]
fn deletes_carry_what_was_seen_and_go_in_order() {
    let site = Site::shared();
    site.run().running().namespace().target();
    let run = site.run().finished().namespace().target().dead_node();
    let (proxy, seen) = (site.proxy_cluster(), run.object("namespace")["metadata"].take());
    site.watchdog("scan --apply").exits(0);
    let deletes = proxy.writes();
    let paths: Vec<_> = deletes.iter().map(|call| call.path.trim_end_matches('?')).collect();
    assert_eq!(paths, ["target", "namespace", "node"].map(|kind| run.path(kind)));
    let preconditions = json!({ "uid": seen["uid"], "resourceVersion": seen["resourceVersion"] });
    assert_eq!(
        serde_json::from_str::<Value>(&deletes[1].body).unwrap(),
        json!({ "propagationPolicy": "Background", "preconditions": preconditions })
    );
}
