//! Freed space is gone from the disk, seen to be so, after a delete of ours. The rest is held.

use crate::prelude::*;

/// Ends a namespace's deletion, which has no controller here.
fn finish_deleting(site: &Site, run: Run) -> Run {
    let (run, path) = (run.clone().remove("claim"), format!("{}/finalize", run.path("namespace")));
    let mut namespace = run.object("namespace");
    namespace["spec"]["finalizers"] = json!([]);
    site.cluster.admin.request("PUT", &path, &namespace);
    run
}

#[test]
fn free_deletes_nothing_when_the_space_is_in_retain_volumes_and_says_where_it_is() {
    let site = site_with_own_cluster().with_default_waits();
    let ended = || site.run().ended(3);
    let runs = [ended().released_volume("150Gi").bucket(), ended().volume().bucket()];
    let sizes = runs.each_ref().map(|run| json!({ "name": run.id, "size": 8 }));
    let (proxy, usage) = (site.proxy_storage(), json!({ "Buckets": sizes }).to_string());
    proxy.meddle(move |call| call.is("GET", "accountinfo").then(|| Reply::new(200, usage.clone())));
    site.settle();

    let free = "release --all retained --now --free 100GiB";
    assert!(!site.watchdog(free).exits(0).complains("nothing is released").mentions("--apply`"));
    site.watchdog(&format!("{free} --apply"))
        .exits(1)
        .complains("only 16 B of the 100.0 GiB")
        .complains("150.0 GiB volume capacity is in 1 volume with the policy Retain")
        .complains("1.0 GiB volume capacity is in 1 volume with no provisioner");
    assert_eq!(
        (count_intact(&runs), site.json("history").exits(0).json()["orders"].take()),
        (2, json!([]))
    );

    site.cluster.allow_erasing();
    site.set("volumes.erase_retained", true);
    site.watchdog(&format!("{free} --with-volumes --apply")).exits(0);
    assert_eq!(runs[0].object("volume")["spec"]["persistentVolumeReclaimPolicy"], "Delete");
    runs[1].assert_intact();
}

#[test]
fn a_volume_that_its_provisioner_never_erases_is_held_and_not_freed() {
    let site = site_with_own_cluster();
    let runs = [(); 2].map(|()| site.run().finished().erasable_volume("4Gi"));
    site.watchdog("scan --apply").exits(0);
    let [erased, stuck] = runs.map(|run| finish_deleting(&site, run));
    let figures = || {
        site.watchdog("scan --apply").exits(0);
        let report = site.json("report").exits(0).json();
        ["freed", "held"].map(|part| report[part]["bytes"].as_u64().unwrap() / GIB)
    };
    assert_eq!(figures(), [0, 8]);
    let erased = erased.remove("volume");
    assert_eq!(figures(), [4, 4]);
    assert_eq!([outcomes(&erased), outcomes(&stuck)], [["done", "done"], ["done", "accepted"]]);
}

#[test]
fn what_somebody_else_removes_after_our_delete_was_refused_is_not_counted() {
    let site = site_with_own_cluster();
    let (run, proxy) = (site.run().finished().erasable_volume("4Gi"), site.proxy_cluster());
    proxy.meddle(|call| refusal(422, "a policy denies it").filter(|_| call.method == "DELETE"));
    site.watchdog("scan --apply").exits(1);
    site.cluster.delete(run.path("namespace"));
    let run = finish_deleting(&site, run).remove("volume");

    assert_eq!(site.json("scan --apply").exits(0).json()["bytes"]["freed"], 0);
    assert_eq!(outcomes(&run), ["removed_by_other", "withdrawn"]);
    let freed = site.json("report").exits(0).json()["freed"].take();
    assert_eq!([&freed["resources"], &freed["bytes"]], [0, 0]);
}

#[test]
fn each_volume_is_held_for_its_own_reason_and_its_size_is_called_capacity() {
    let site = site_with_own_cluster().with_default_waits();
    let mut run = site.run().ended(3);
    for name in ["a", "b", "c"] {
        run = run.clone().volume_named(&format!("{name}-{}", run.id), "Retain");
    }
    run.keep("volume", "true");
    let held = site.json("report").exits(0).json()["held"].take();
    let by_reason = held["by_reason"].as_array().unwrap().iter();
    let by_reason = Vec::from_iter(by_reason.map(|it| json!([it["reason"], it["bytes"]])));
    assert_eq!(by_reason, [json!(["retained", 2 * GIB]), json!(["keep_marker", GIB])]);
    for command in ["report", "list", "scan"] {
        site.watchdog(command).exits(0).prints("3.0 GiB volume capacity");
    }
    let daemon = site.daemon();
    daemon.until_scanned(1);
    let gauge = |reason| daemon.metric(&format!(r#"held_bytes{{reason="{reason}"}}"#)) as u64;
    assert_eq!(["retained", "keep_marker", "stale"].map(gauge), [2 * GIB, GIB, 0]);
}
