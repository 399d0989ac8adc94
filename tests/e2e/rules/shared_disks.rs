//! A disk that something else also uses or names is never erased, and its volume is not deleted.
//!
//! With the policy Delete, deleting the namespace is what hands the disk over to be erased.

use crate::prelude::*;

fn csi_disk() -> Value {
    json!({ "csi": { "driver": "sandbox.example", "volumeHandle": new_id() } })
}

fn volume_name(run: &Run) -> &str {
    run.path("volume").rsplit('/').next().unwrap()
}

/// A finished run with a namespace, a claim, and the volume `scratch-<id>` on this disk.
fn finished_on(site: &Site, reclaim_policy: &str, disk: &Value) -> Run {
    let run = site.run().ended(3).namespace();
    let name = format!("scratch-{}", run.id);
    run.volume_on(&name, reclaim_policy, disk).claim_naming(&name)
}

/// Applies a scan now, and another when every retention period has passed.
fn scan_a_month_later(site: &Site, time: &TimeShift) -> Outcome {
    site.watchdog("scan --apply").exits(0);
    time.set(30 * DAY);
    site.json("scan --apply").exits(0)
}

#[track_caller]
fn assert_shared_with(result: &Outcome, run: &Run, kind: &str, other: &str) {
    let line = result.resource(run, kind);
    assert_eq!(line["reason"]["code"], "shared_disk", "{line}");
    assert!(line["reason"]["message"].as_str().unwrap().contains(other), "no {other} in {line}");
    assert_eq!(line["due_at"], Value::Null, "{line}");
}

#[track_caller]
fn assert_namespace_kept(result: &Outcome, run: &Run, other: &str) {
    run.assert_intact();
    assert_shared_with(result, run, "namespace", other);
    assert_shared_with(result, run, "volume", other);
}

/// Without controllers, the claim of a deleted namespace has to be removed by hand.
#[track_caller]
fn assert_only_volume_kept(site: &Site, run: Run, other: &str) {
    let run = run.remove("claim");
    let result = site.json("scan --apply").exits(0);
    assert_eq!(run.left(), ["namespace…", "volume"]);
    assert_shared_with(&result, &run, "volume", other);
}

#[test]
fn a_disk_whose_csi_handle_a_live_runs_volume_has_too_is_kept_naming_that_volume() {
    let site = site_for_crowds().with_default_waits();
    let disks = [csi_disk(), csi_disk()];
    let erasable = site.run().ended(3).claimed_volume_on("Delete", &disks[0]);
    let retained = finished_on(&site, "Retain", &disks[1]);
    let live = disks.each_ref().map(|disk| site.run().running().claimed_volume_on("Retain", disk));
    let mut on_another_driver = disks[0].clone();
    on_another_driver["csi"]["driver"] = json!("other.example");
    let unshared = finished_on(&site, "Delete", &on_another_driver);

    let result = scan_a_month_later(&site, &site.shift_time());
    assert_namespace_kept(&result, &erasable, volume_name(&live[0]));
    assert_only_volume_kept(&site, retained, volume_name(&live[1]));
    assert_eq!(unshared.left()[0], "namespace…");
    live.iter().for_each(Run::assert_intact);
}

#[test]
fn a_volume_that_a_claim_in_another_namespace_names_is_kept_naming_that_claim() {
    let site = site_for_crowds().with_default_waits();
    let runs = ["Delete", "Retain"].map(|policy| finished_on(&site, policy, &csi_disk()));
    let others = runs.each_ref().map(|run| {
        let team = site.run_named(&format!("team-{}", &new_id()[..8]));
        team.namespace().claim_naming(volume_name(run))
    });
    let result = scan_a_month_later(&site, &site.shift_time());
    let [erasable, retained] = runs;
    assert_namespace_kept(&result, &erasable, &format!("{}/data", others[0].id));
    assert_only_volume_kept(&site, retained, &format!("{}/data", others[1].id));
}

#[test]
fn a_volume_that_is_named_for_another_run_is_kept_if_that_run_has_records_or_a_namespace() {
    let site = site_for_crowds().with_default_waits();
    let using_the_volume_of = |other: &Run, policy| {
        let name = format!("scratch-{}", other.id);
        site.run().ended(3).namespace().volume_on(&name, policy, &csi_disk()).claim_naming(&name)
    };
    let others = [site.run().running(), site.run().namespace()];
    let erasable = others.each_ref().map(|other| using_the_volume_of(other, "Delete"));
    let live = site.run().running();
    let retained = using_the_volume_of(&live, "Retain");
    let of_no_run = using_the_volume_of(&site.run(), "Delete");

    let result = scan_a_month_later(&site, &site.shift_time());
    for (run, other) in erasable.iter().zip(&others) {
        assert_namespace_kept(&result, run, &other.id);
    }
    assert_only_volume_kept(&site, retained, &live.id);
    assert_eq!(of_no_run.left()[0], "namespace…");
}

#[test]
fn a_directory_that_a_provisioner_would_erase_is_shared_only_on_the_same_server_or_node() {
    let site = site_for_crowds().with_default_waits();
    let on_node = |kind: &str, path: &str, node: &str| {
        let is_node =
            json!({ "key": "kubernetes.io/hostname", "operator": "In", "values": [node] });
        let terms = json!({ "nodeSelectorTerms": [{ "matchExpressions": [is_node] }] });
        json!({ kind: { "path": path }, "nodeAffinity": { "required": terms } })
    };
    let cases = ["nfs", "local", "hostPath"].map(|kind| {
        let path = format!("/data/{}", new_id());
        let disk = |host| match kind {
            "nfs" => json!({ "nfs": { "server": host, "path": path } }),
            _ => on_node(kind, &path, host),
        };
        let [shared, unshared] = ["one.example", "two.example"]
            .map(|host| site.run().ended(3).claimed_volume_on("Delete", &disk(host)));
        (shared, unshared, site.run().running().claimed_volume_on("Retain", &disk("one.example")))
    });
    let result = scan_a_month_later(&site, &site.shift_time());
    for (shared, unshared, live) in &cases {
        assert_namespace_kept(&result, shared, volume_name(live));
        assert_eq!(unshared.left()[0], "namespace…");
    }
}

#[test]
fn no_release_deletes_a_shared_disk() {
    let site = site_for_crowds().with_default_waits();
    let disks = [csi_disk(), csi_disk()];
    let erasable = site.run().stale().claimed_volume_on("Delete", &disks[0]).dead_node();
    let retained = site.run().stale().claimed_volume_on("Retain", &disks[1]);
    let live = disks.each_ref().map(|disk| site.run().running().claimed_volume_on("Retain", disk));
    let release = format!("release {} {} --now --with-volumes --apply", erasable.id, retained.id);
    let result = site.json(&release).exits(0);
    assert_shared_with(&result, &erasable, "namespace", volume_name(&live[0]));

    let retained = retained.remove("claim");
    let status = json!({ "status": { "phase": "Released" } });
    site.cluster.patch(&format!("{}/status", retained.path("volume")), status);
    let result = site.json(&format!("release {} --now --with-volumes", retained.id));
    assert_shared_with(&result, &retained, "volume", volume_name(&live[1]));
    scan_a_month_later(&site, &site.shift_time());
    assert_eq!(erasable.left(), ["namespace", "volume", "claim"]);
    assert_eq!(retained.left(), ["namespace…", "volume"]);
}

#[test]
fn once_the_other_user_has_gone_the_disk_is_deleted_only_after_a_days_warning() {
    let (site, disk) = (site_for_crowds().with_default_waits(), csi_disk());
    let (run, time) = (site.run().ended(3).claimed_volume_on("Delete", &disk), site.shift_time());
    let live = site.run().running().claimed_volume_on("Retain", &disk);
    assert_namespace_kept(&scan_a_month_later(&site, &time), &run, volume_name(&live));

    live.remove("volume");
    let result = site.json("scan --apply").exits(0).prints("warning period");
    assert_eq!(due_in(&result, &run, "namespace"), Some(31 * 24));
    run.assert_intact();
    time.set(31 * DAY + 10);
    site.watchdog("scan --apply").exits(0);
    assert_eq!(run.left()[0], "namespace…");
}

#[test]
fn a_disk_that_gets_another_user_just_before_the_delete_is_kept() {
    let (site, disk) = (site_for_crowds().with_default_waits(), csi_disk());
    let run = site.run().ended(3).claimed_volume_on("Delete", &disk);
    let (proxy, live) = (site.proxy_cluster(), site.run().running());
    before_the_retry(&proxy, move || {
        drop(live.volume_on(&format!("import-{}", &new_id()[..8]), "Retain", &disk))
    });
    let result = scan_a_month_later(&site, &site.shift_time());
    assert_eq!(result.resource(&run, "namespace")["reason"]["code"], "shared_disk");
    run.assert_intact();
    assert_eq!(proxy.count("DELETE", run.path("namespace")), 1);
}
