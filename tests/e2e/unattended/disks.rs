//! `volumes.erase_retained`, and the disks that stay.

use crate::prelude::*;

fn policy_of(run: &Run) -> Value {
    run.object("volume")["spec"]["persistentVolumeReclaimPolicy"].take()
}

fn freed(site: &Site) -> Value {
    site.json("report").exits(0).json()["freed"]["bytes"].take()
}

#[test]
fn a_retain_volume_is_handed_to_its_provisioner_after_a_new_warning_and_counts_once_it_is_gone() {
    let site = site_with_own_cluster().with_default_waits();
    site.cluster.allow_erasing();
    let (run, time) = (site.run().ended(3).released_volume("4Gi"), site.shift_time());
    let shared = site.run().ended(3).volume_named("datasets", "Retain");
    let named = site.run().ended(3).volume();
    site.settle();
    time.set(30 * DAY);
    assert_eq!(site.json("scan --apply").exits(0).lines(&run), ["volume kept foreign_volume"]);
    assert_eq!(policy_of(&named), "Retain", "it has no provisioner");

    site.set("volumes.erase_retained", true);
    let result = site.json("scan --apply").exits(0);
    assert!(due_in(&result, &run, "volume") >= Some(31 * 24), "{result}");
    time.set(38 * DAY);
    site.watchdog("scan --apply").exits(0);
    assert_eq!([policy_of(&run), policy_of(&shared)], ["Delete", "Retain"]);
    assert_eq!(
        site.json("scan --apply").exits(0).lines(&run),
        ["volume pending left_to_provisioner"]
    );
    assert_eq!((run.left(), freed(&site)), (vec!["volume".to_owned()], json!(0)));

    run.remove("volume");
    site.watchdog("scan --apply").exits(0).prints("4.0 GiB volume capacity freed");
    assert_eq!(freed(&site), 4 * GIB);
    site.watchdog("report --disks").exits(0).prints("no volume");
}

#[test]
fn switching_it_on_gives_a_new_warning_also_to_a_volume_that_had_a_deadline() {
    let site = site_with_own_cluster().with_default_waits();
    site.cluster.allow_erasing();
    let (run, time) = (site.run().ended(3).released_volume("4Gi"), site.shift_time());
    site.watchdog(&format!("release {} --with-volumes --apply", run.id)).exits(0);
    time.set(7 * DAY + 10);
    site.set("volumes.erase_retained", true);
    assert_eq!(due_in(&site.settle(), &run, "volume"), Some(8 * 24));
    assert_eq!(policy_of(&run), "Retain");
}

#[test]
fn a_release_erases_only_with_the_setting_and_the_flag_and_its_preview_says_which() {
    let site = site_with_own_cluster();
    site.cluster.allow_erasing();
    site.set("retention.volume", "7d");
    let run = site.run().finished().dead_node().released_volume("4Gi");
    let release = format!("release {} --now --with-volumes", run.id);
    let preview = site.watchdog(&release).exits(0).prints("are not erased");
    assert!(!preview.mentions("destroys data") && !preview.mentions("would be freed"), "{preview}");

    site.set("volumes.erase_retained", true);
    site.watchdog(&release).exits(0).prints("destroys data").prints("capacity would be freed");
    site.watchdog(&format!("release {} --now --apply", run.id)).exits(0);
    assert_eq!((run.left(), policy_of(&run)), (vec!["volume".to_owned()], json!("Retain")));
    site.watchdog(&format!("{release} --apply")).exits(0);
    assert_eq!(policy_of(&run), "Delete");
}

#[test]
fn the_admission_policy_allows_that_one_change_and_only_with_the_optional_right() {
    let site = site_with_own_cluster();
    site.set("volumes.erase_retained", true);
    let run = site.run().finished().released_volume("4Gi");
    let bound = site.run().running().provisioned_volume("Retain", "1Gi");
    let may_patch = |run: &Run, spec: Value| {
        let (name, patch) = (run.made().last().unwrap().1, json!({ "spec": spec }).to_string());
        let mut kubectl = site.cluster.kubectl();
        kubectl.args([
            "--as",
            User::Watchdog.name(),
            "patch",
            "pv",
            name,
            "--dry-run=server",
            "-p",
            &patch,
        ]);
        kubectl.output().unwrap().status.success()
    };
    let erase = json!({ "persistentVolumeReclaimPolicy": "Delete" });
    eventually("the policy is enforced", || !may_patch(&run, erase.clone()));
    site.watchdog("doctor")
        .exits(1)
        .prints("needs erase persistentvolumes")
        .prints("rbac-erase.yaml");
    assert_eq!(site.json("scan --apply").exits(1).lines(&run), ["volume failed failed"]);

    site.cluster.allow_erasing();
    eventually("the right is granted", || may_patch(&run, erase.clone()));
    assert!(!may_patch(&bound, erase));
    assert!(!may_patch(
        &run,
        json!({ "persistentVolumeReclaimPolicy": "Delete", "claimRef": null })
    ));
    assert!(!may_patch(
        &run,
        json!({ "persistentVolumeReclaimPolicy": "Delete", "storageClassName": "x" })
    ));
    site.watchdog("doctor").exits(0);
    site.watchdog("scan --apply").exits(0);
    assert_eq!(policy_of(&run), "Delete");
}

/// A volume that is named for the run and has no provisioner.
fn static_volume(run: Run, policy: &str, mut spec: Value) -> Run {
    spec["capacity"] = json!({ "storage": "2Gi" });
    spec["accessModes"] = json!(["ReadWriteMany"]);
    spec["persistentVolumeReclaimPolicy"] = json!(policy);
    spec["claimRef"] = json!({ "namespace": run.id, "name": "data" });
    let volume = json!({ "metadata": { "name": format!("scratch-{}", run.id) }, "spec": spec });
    run.with("volume", "/api/v1/persistentvolumes", volume)
}

#[test]
fn disks_that_stay_are_listed_with_where_they_are_and_their_entries_never_expire() {
    let site = Site::shared();
    let on_node =
        json!({ "key": "kubernetes.io/hostname", "operator": "In", "values": ["worker-3"] });
    let affinity =
        json!({ "required": { "nodeSelectorTerms": [{ "matchExpressions": [on_node] }] } });
    let finished = || site.run().finished().described("=tides", "ada").dead_node();
    let runs = [
        static_volume(
            finished(),
            "Retain",
            json!({ "nfs": { "server": "nas", "path": "/runs/a" } }),
        ),
        static_volume(
            finished(),
            "Delete",
            json!({ "hostPath": { "path": "/data/b" }, "nodeAffinity": affinity }),
        ),
        finished().volume(),
    ];
    site.settle();
    runs.iter().for_each(Run::assert_gone);
    for entry in runs.iter().flat_map(Run::journal) {
        let is_volume = entry.get_str("_id").unwrap().starts_with("volume/");
        assert_eq!(entry.get_datetime("expires_at").is_err(), is_volume, "{entry}");
    }

    let listed = site.json("report --disks").exits(0).json();
    let place = |run: &Run| {
        let disk = listed["disks"].as_array().unwrap().iter().find(|it| it["group"] == *run.id);
        ["type", "host", "path"].map(|field| disk.unwrap()[field].as_str().unwrap()).join(" ")
    };
    let handle = format!("csi sandbox.example disk-scratch-{}", runs[2].id);
    assert_eq!(
        runs.each_ref().map(place),
        ["nfs nas /runs/a", "hostPath worker-3 /data/b", &handle]
    );
    assert_eq!((&listed["capacity_bytes"], freed(&site)), (&json!(5 * GIB), json!(0)));
    site.watchdog("report --disks")
        .exits(0)
        .prints("worker-3")
        .prints("3 disks, with a capacity of 5.0 GiB");
    site.watchdog("report --disks -o csv")
        .exits(0)
        .prints(r#""'=tides","ada""#)
        .prints(r#""nas","/runs/a""#);

    let exists = "nfs /runs/a on nas";
    site.watchdog(&format!("explain {}", runs[0].id))
        .exits(0)
        .prints("still exists")
        .prints(exists);
    let daemon = site.daemon();
    daemon.until_scanned(1);
    assert!(daemon.get(&format!("/group?id={}", runs[0].id)).text().contains(exists));
}

#[test]
fn the_first_applying_scan_makes_the_volume_entries_of_format_1_permanent() {
    let site = Site::shared();
    let run = static_volume(
        site.run().finished(),
        "Delete",
        json!({ "hostPath": { "path": "/data/b" } }),
    );
    site.settle();
    let then = doc! { "v": 1, "expires_at": minutes_from_now(DAY), "erased_bytes": 2_i64 << 30 };
    site.update("oc_watchdog_journal", doc! { "group": &run.id }, then);
    wait(site.collection("oc_watchdog_retention").drop()).unwrap();

    site.settle();
    assert!(run.journal()[0].get_datetime("expires_at").is_err());
    site.watchdog("report --disks").exits(0).prints("/data/b");
    assert_eq!(freed(&site), 0);
}

#[test]
fn the_page_offers_a_release_only_for_a_volume_that_a_release_covers() {
    let site = site_with_own_cluster();
    let covered = site.run().finished().released_volume("1Gi");
    let shared = site.run().finished().volume_named("datasets", "Retain");
    let daemon = site.daemon();
    daemon.until_scanned(1);
    let items =
        daemon.get("/status").json()["attention"]["reasons"]["foreign_volume"]["first"].take();
    let choices = |run: &Run| {
        items.as_array().unwrap().iter().find(|it| it["group"] == *run.id).unwrap()["choices"]
            .clone()
    };
    assert_eq!(choices(&shared), json!([]));
    let command = choices(&covered)[1]["command"].take();
    site.watchdog(command.as_str().unwrap().trim_start_matches("oc-watchdog")).exits(0);
    assert_eq!(covered.left(), ["volume…"]);
}

#[test]
fn a_volume_that_somebody_has_prepared_for_another_claim_is_not_erased_and_needs_attention() {
    let site = site_with_own_cluster();
    site.cluster.allow_erasing();
    site.set("volumes.erase_retained", true);
    let run = site.run().finished().released_volume("4Gi");
    site.cluster.patch(run.path("volume"), json!({ "spec": { "claimRef": { "uid": null } } }));
    assert_eq!(site.json("scan --apply").exits(0).lines(&run), ["volume kept foreign_volume"]);
    assert_eq!(policy_of(&run), "Retain");
}

#[test]
fn a_disk_that_gets_another_user_just_before_it_is_erased_is_kept() {
    let site = site_with_own_cluster();
    site.cluster.allow_erasing();
    site.set("volumes.erase_retained", true);
    let run = site.run().finished().released_volume("4Gi");
    let disk = json!({ "csi": run.object("volume")["spec"]["csi"] });
    let (proxy, live) = (site.proxy_cluster(), site.run().running());
    before_the_retry(&proxy, move || drop(live.volume_on("rescued", "Retain", &disk)));
    assert_eq!(site.json("scan --apply").exits(0).lines(&run), ["volume kept shared_disk"]);
    assert_eq!(policy_of(&run), "Retain");
}
